/* The memory is one string of cells, the latest run last: a short hash of the run's id, and a
 * digit that holds what was seen of it. It is rewritten for every run event, so it is kept flat. */
#include "run_memory.h"

#include <string.h>

#include "tfbell/base/hash.h"

#define REMEMBERED_RUNS 40
#define ID_LENGTH 9
#define CELL ((size_t)ID_LENGTH + 1)

enum {
    SEEN_PLANNING = 1,
    SEEN_APPLYING = 2,
    SEEN_ENDED = 4,
    SEEN_GUESS = 8, /* it failed, and its phase was guessed before it was seen applying */
};

static int seen_in(enum kind kind)
{
    switch (kind) {
    case KIND_RUN_CREATED:
    case KIND_RUN_PLANNING:
    case KIND_RUN_NEEDS_ATTENTION:
        return SEEN_PLANNING;
    case KIND_RUN_APPLYING:
        return SEEN_APPLYING;
    case KIND_RUN_APPLIED:
        return SEEN_APPLYING | SEEN_ENDED;
    case KIND_RUN_NO_CHANGES:
    case KIND_RUN_PLAN_SAVED:
        return SEEN_PLANNING | SEEN_ENDED;
    default:
        return SEEN_ENDED;
    }
}

static const char *find_cell(const char *runs, const char *id)
{
    for (size_t left = strlen(runs); left >= CELL; left -= CELL, runs += CELL)
        if (memcmp(runs, id, ID_LENGTH) == 0)
            return runs;
    return NULL;
}

static void remember(struct arena *arena, struct subject *subject, const char *id, int *seen)
{
    const char *runs = text_or(subject->runs, "");
    const char *cell = find_cell(runs, id);
    struct buffer out = {0};
    if (cell) {
        *seen |= (cell[ID_LENGTH] - '0') & 15;
        buffer_add_bytes(&out, runs, (size_t)(cell - runs));
        buffer_add(&out, cell + CELL);
    } else {
        buffer_add(&out, strlen(runs) < REMEMBERED_RUNS * CELL ? runs : runs + CELL);
    }
    buffer_add_bytes(&out, id, ID_LENGTH);
    buffer_add_char(&out, (char)('0' + (*seen & SEEN_APPLYING ? *seen & ~SEEN_GUESS : *seen)));
    subject->runs = buffer_finish(&out, arena);
}

bool run_memory_note(struct arena *arena, struct subject *subject, struct tf_event *event)
{
    int seen = seen_in(event->kind);
    if (event->kind == KIND_RUN_FAILED && !event->phase)
        seen |= SEEN_GUESS;
    if (event->run_id)
        remember(arena, subject, HASH_OF(event->run_id).text, &seen);
    if (!event->phase)
        event->phase = seen & SEEN_APPLYING ? "apply" : seen & SEEN_PLANNING ? "plan" : NULL;
    return event->kind == KIND_RUN_APPLYING && (seen & SEEN_GUESS);
}

static int seen_so_far(const struct subject *subject, const struct tf_event *event)
{
    int seen = seen_in(event->kind);
    const char *cell = event->run_id && subject->runs
                           ? find_cell(subject->runs, HASH_OF(event->run_id).text)
                           : NULL;
    if (cell)
        seen |= cell[ID_LENGTH] - '0';
    return seen;
}

bool run_memory_has_planned(const struct subject *subject, const struct tf_event *event)
{
    return seen_so_far(subject, event) & SEEN_PLANNING;
}

bool run_memory_has_moved_on(const struct subject *subject, const struct tf_event *event)
{
    return seen_so_far(subject, event) & (SEEN_APPLYING | SEEN_ENDED);
}
