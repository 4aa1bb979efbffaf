/* Times are kept rather than a count, so that an event's number does not depend on when it came. */
#include "reports.h"

#include <string.h>

#define REMEMBERED_REPORTS 10

static void drop_first(struct reports *reports, size_t count)
{
    reports->times.count -= count;
    memmove(reports->times.items, reports->times.items + count,
            reports->times.count * sizeof(int64_t));
}

static size_t listed_until(const struct reports *reports, int64_t time)
{
    size_t count = 0;
    while (count < reports->times.count && reports->times.items[count] <= time)
        count++;
    return count;
}

void reports_add(struct arena *arena, struct reports *reports, int64_t time)
{
    size_t at = listed_until(reports, time), later = reports->times.count - at;
    *ARRAY_ADD(arena, &reports->times) = time;
    memmove(reports->times.items + at + 1, reports->times.items + at, later * sizeof(int64_t));
    reports->times.items[at] = time;
    if (reports->times.count <= REMEMBERED_REPORTS)
        return;
    drop_first(reports, 1);
    reports->earlier += reports->earlier != COUNT_UNKNOWN;
}

bool reports_have(const struct reports *reports, int64_t time)
{
    return listed_until(reports, time) > listed_until(reports, time - 1);
}

int64_t reports_next(const struct reports *reports, int64_t time)
{
    size_t at = listed_until(reports, time - 1);
    bool is_known = at < reports->times.count && (at > 0 || reports->earlier == 0);
    return is_known ? reports->times.items[at] : time;
}

void reports_forget_before(struct reports *reports, int64_t time)
{
    size_t count = listed_until(reports, time - 1);
    if (count == 0)
        return;
    drop_first(reports, count);
    reports->earlier = 0;
}

int64_t reports_until(const struct reports *reports, int64_t time)
{
    if (reports->earlier == COUNT_UNKNOWN)
        return COUNT_UNKNOWN;
    int64_t count = reports->earlier + (int64_t)listed_until(reports, time);
    return count > 0 ? count : 1;
}

void reports_number(struct arena *arena, struct problem *problem)
{
    problem->event.reports = reports_until(&problem->reports, problem->event.time);
    for (size_t i = 0; i < problem->owed.count; i++) {
        const struct tf_event *cause = problem->owed.items[i]->cause;
        if (!cause || cause->reports == reports_until(&problem->reports, cause->time))
            continue;
        struct tf_event numbered = *cause;
        numbered.reports = reports_until(&problem->reports, cause->time);
        problem_replace_cause(problem, cause, tf_event_keep(arena, &numbered));
    }
}
