/* When windows open and digests fall due. Each day's wall-clock times are turned into instants
 * before anything is compared, so a change of the clocks cannot open a window twice. */
#include "tfbell/rules/schedule.h"

#include "tfbell/base/timestamp.h"
#include "zone.h"

/* A weekly time can be lost to a change of the clocks, but not two weeks running. */
#define DAYS_SEARCHED 16
#define LONGEST_COUNT (366 * DAY)

static bool includes(unsigned days, int64_t day)
{
    return days >> zone_weekday(day) & 1;
}

struct span {
    int64_t opens, closes;
};

/* The first opening that has not ended by `time`. */
static struct span next_span(const struct window *window, int64_t time)
{
    int64_t today = zone_day_of(zone_to_local(window->zone, time));
    int64_t to = window->to > window->from ? window->to : window->to + DAY;

    for (int64_t day = today - 1; day < today + DAYS_SEARCHED; day++) {
        if (!includes(window->days, day))
            continue;
        int64_t closes = zone_from_local(window->zone, day * DAY + to);
        if (closes <= time)
            continue;
        int64_t opens = zone_from_local(window->zone, day * DAY + window->from);
        if (opens < closes)
            return (struct span){opens, closes};
    }
    return (struct span){NEVER, NEVER};
}

const struct window *window_for(const struct window *window, const char *team)
{
    const struct window *own =
        window && window->by_team && team ? table_get(window->by_team, team) : NULL;
    return own ? own : window;
}

int64_t window_next_open(const struct window *window, int64_t time)
{
    struct span span = next_span(window, time);
    return span.opens > time ? span.opens : time;
}

int64_t windows_next_change(const struct windows *windows, const char *team, int64_t time)
{
    int64_t next = NEVER;
    for (size_t i = 0; i < windows->count; i++) {
        struct span span = next_span(window_for(&windows->items[i], team), time);
        int64_t change = span.opens > time ? span.opens : span.closes;
        if (change < next)
            next = change;
    }
    return next;
}

bool window_is_open(const struct window *window, int64_t time)
{
    return window_next_open(window, time) == time;
}

int64_t window_add(const struct window *window, int64_t time, int64_t span)
{
    for (int64_t start = time; time - start < LONGEST_COUNT;) {
        struct span open = next_span(window, time);
        if (open.opens > time)
            time = open.opens;
        if (open.closes - time > span)
            return time + span;
        span -= open.closes - time;
        time = open.closes;
    }
    return time;
}

int64_t cadence_next(const struct cadence *cadence, int64_t time)
{
    if (cadence->interval)
        return time + cadence->interval;

    int64_t today = zone_day_of(zone_to_local(cadence->zone, time));
    for (int64_t day = today - 1; day < today + DAYS_SEARCHED; day++) {
        int64_t due = zone_from_local(cadence->zone, day * DAY + cadence->at);
        if (due > time && includes(cadence->days, day))
            return due;
    }
    return NEVER;
}
