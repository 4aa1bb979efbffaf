/* The end of a diff: the cursor moves, and the findings are put in order.
 *
 * The cursor is in the server's time and moves only when a run is created, so it owes nothing to
 * the local clock and costs a quiet organization no write. */
#include "diff_internal.h"

#include <stdlib.h>

#include "tfbell/base/timestamp.h"

/* A run may show in a list somewhat later than one that was created after it. */
#define OVERLAP (10 * MINUTE)

static void move_horizon(struct diff *diff, bool saw_all_runs)
{
    if (diff->baseline)
        diff->horizon = diff->newest_run + 1;
    else if (saw_all_runs && diff->newest_run - OVERLAP > diff->horizon)
        diff->horizon = diff->newest_run - OVERLAP;

    struct buffer text = {0};
    json_open(&text, NULL, '{');
    json_put_int(&text, "horizon", diff->horizon);
    json_close(&text, '}');
    diff_note(diff, NOTE_CURSOR, NULL, &text);
}

static int by_age(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    if (a->event.time != b->event.time)
        return a->event.time < b->event.time ? -1 : 1;
    if (a->run_created != b->run_created)
        return a->run_created < b->run_created ? -1 : 1;
    return a->number < b->number ? -1 : a->number > b->number;
}

struct tf_events diff_finish(struct diff *diff, bool saw_all_runs)
{
    move_horizon(diff, saw_all_runs);
    diff_settle_runs(diff);

    size_t count = diff->findings.count;
    if (count == 0)
        return (struct tf_events){0};
    qsort(diff->findings.items, count, sizeof(struct finding), by_age);
    struct tf_event *events = arena_alloc(diff->arena, count * sizeof *events);
    for (size_t i = 0; i < count; i++)
        events[i] = diff->findings.items[i].event;
    return (struct tf_events){events, count, count};
}
