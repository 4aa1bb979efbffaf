/* The beginning and the end of a diff. Its cursor, the horizon, is in the server's time and moves
 * only when a run is created, so it owes nothing to the local clock and costs a quiet organization
 * no write. */
#include "diff_internal.h"

#include <stdlib.h>

/* A run may show in a list somewhat later than one that was created after it. */
#define OVERLAP (10 * MINUTE)

static const struct note_field cursor_fields[] = {NOTE_FIELD("horizon", NUMBER, diff, horizon),
                                                  {0}};

struct finding *diff_yield(struct diff *diff, const struct tf_event *event, const char *identity)
{
    struct finding *finding = ARRAY_ADD(diff->arena, &diff->findings);
    finding->number = diff->findings.count;
    finding->event = tf_event_copy(diff->arena, event);
    tf_event_admit(diff->arena, &finding->event, diff->source, identity, diff->now);
    return finding;
}

static void clear(void *resource)
{
    struct diff *diff = resource;
    arena_free(diff->scratch);
    table_clear(&diff->seen, NULL);
    table_clear(&diff->listed, NULL);
    table_clear(&diff->formerly, NULL);
    table_clear(&diff->newcomers, NULL);
    table_clear(&diff->backlogs, NULL);
}

struct diff *diff_begin(struct arena *arena, struct notes *notes, const char *source,
                        const char *organization, const struct tfc_settings *settings, int64_t now)
{
    struct diff *diff = ARENA_NEW(arena, struct diff);
    *diff = (struct diff){.arena = arena,
                          .notes = notes,
                          .source = source,
                          .organization = organization,
                          .settings = settings,
                          .began = now};
    diff->baseline = !notes_read(arena, notes, NOTE_CURSOR, NULL, cursor_fields, diff);
    diff_resume(diff, now);
    arena_defer(arena, clear, diff);
    return diff;
}

void diff_resume(struct diff *diff, int64_t now)
{
    arena_free(diff->scratch);
    diff->scratch = arena_new();
    diff->now = now;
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
    if (diff->baseline)
        diff->horizon = diff->newest_run + 1;
    else if (saw_all_runs && diff->newest_run - OVERLAP > diff->horizon)
        diff->horizon = diff->newest_run - OVERLAP;
    notes_write(diff->notes, NOTE_CURSOR, NULL, cursor_fields, diff);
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
