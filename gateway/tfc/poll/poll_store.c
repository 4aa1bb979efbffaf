/* What a round reads from the store and writes to it. */
#include "poll_store.h"

#include <string.h>

#include "tfbell/gateway/clock.h"
#include "tfbell/rules/history.h"

#define NOTES_AT_ONCE 250
#define SUBJECTS_AT_ONCE 50
#define ENTRIES_AT_ONCE 20
#define CLOCK_SLACK (10 * MINUTE) /* between the server's and ours */

static const char *notes_prefix(struct arena *arena, const struct round *round)
{
    return tfc_path(arena, "poll/%s/%s/", round->source, round->organization);
}

static bool failed(struct round *round, const struct store_reply *reply, const char *what)
{
    if (reply->status != STORE_OK)
        round_give_up(round, what, reply->error);
    return reply->status != STORE_OK;
}

static void on_notes(const struct store_reply *reply, void *context)
{
    struct round *round = context;
    if (failed(round, reply, "reading the cursors"))
        return;
    const struct store_record *records = reply->records.items;
    size_t count = reply->records.count;
    for (size_t i = 0; i < count; i++)
        notes_restore(&round->memory->notes, records[i].key + strlen(round->prefix),
                      records[i].value);
    round->memory->loaded = count < NOTES_AT_ONCE;
    round->after =
        round->memory->loaded ? NULL : arena_strdup(round->arena, records[count - 1].key);
    round_next_item(round);
}

void round_load_notes(struct round *round)
{
    round->prefix = notes_prefix(round->arena, round);
    if (round->memory->loaded)
        round_next_step(round);
    else
        store_list(round->depot->store, round->prefix, round->after, NOTES_AT_ONCE, on_notes,
                   round);
}

/* Open problems */

static void on_subjects(const struct store_reply *reply, void *context)
{
    struct round *round = context;
    if (failed(round, reply, "reading open problems"))
        return;
    for (size_t i = 0; i < reply->records.count; i++) {
        const struct store_record *record = &reply->records.items[i];
        struct arena *scratch = arena_new();
        const struct subject *subject = subject_decode(scratch, record->key, record->value);
        for (size_t j = 0; j < subject->problems.count; j++)
            census_problem(round->census, &subject->problems.items[j]);
        arena_free(scratch);
    }
    if (reply->records.count < SUBJECTS_AT_ONCE)
        round_next_step(round);
    else
        round_next_item(round);
}

static void on_index(const struct store_reply *reply, void *context)
{
    struct round *round = context;
    if (failed(round, reply, "reading open problems"))
        return;
    round->ids = (struct strings){0};
    for (size_t i = 0; i < reply->records.count; i++)
        strings_add(round->arena, &round->ids,
                    arena_printf(round->arena, SUBJECT_PREFIX "%s",
                                 reply->records.items[i].key + strlen(PROBLEM_INDEX)));
    if (round->ids.count == 0 || round->abandoned) {
        round_next_step(round);
        return;
    }
    round->after = arena_strdup(round->arena, reply->records.items[round->ids.count - 1].key);
    store_get(round->depot->store, &round->ids, on_subjects, round);
}

/* A webhook may have told of an assessment that no poll saw, and may have come at any time. */
void round_review_problems(struct round *round)
{
    if (round->item == 0) {
        struct tf_event anywhere = tf_event_of(KIND_DRIFT_DETECTED);
        anywhere.source = round->source;
        anywhere.organization = round->census->organization;
        round->prefix =
            arena_printf(round->arena, PROBLEM_INDEX "%s", decide_lane(round->arena, &anywhere));
        round->after = NULL;
    }
    store_list(round->depot->store, round->prefix, round->after, SUBJECTS_AT_ONCE, on_index, round);
}

/* Repeats */

static bool has_event(const struct store_reply *reply, const char *id)
{
    bool found = false;
    for (size_t i = 0; i < reply->entries.count && !found; i++) {
        struct arena *scratch = arena_new();
        const cJSON *entry = json_parse_stored(scratch, reply->entries.items[i].body);
        found = text_equal(json_string(json_object(entry, "event"), "id"), id);
        arena_free(scratch);
    }
    return found;
}

static void on_history(const struct store_reply *reply, void *context)
{
    struct round *round = context;
    if (failed(round, reply, "searching the history"))
        return;
    const struct tf_event *event = &round->events.items[round->item];
    bool found = has_event(reply, event->id);
    if (!found && reply->cursor && !round->abandoned) {
        round->search.cursor = reply->cursor;
        store_search(round->depot->store, round->search, on_history, round);
        return;
    }
    if (!found)
        round->events.items[round->kept++] = *event;
    round_next_item(round);
}

/* The earliest that a webhook can have brought it. A poll cannot tell when a deletion was. */
static int64_t earliest_arrival(const struct tf_event *event)
{
    return event->kind == KIND_WORKSPACE_DELETED ? 0 : event->time - CLOCK_SLACK;
}

static bool outlived_claim(const struct round *round, const struct tf_event *event)
{
    return event->workspace && clock_now() - earliest_arrival(event) > round->dedup_window;
}

/* Intake knows a duplicate only within dedup.window. The history remembers for longer. */
void round_drop_repeats(struct round *round)
{
    struct tf_events *events = &round->events;
    while (round->item < events->count && !outlived_claim(round, &events->items[round->item]))
        events->items[round->kept++] = events->items[round->item++];
    if (round->item == events->count) {
        events->count = round->kept;
        round_next_step(round);
        return;
    }
    const struct tf_event *event = &events->items[round->item];
    round->search = (struct store_search){
        .since = earliest_arrival(event), .oldest_first = true, .limit = ENTRIES_AT_ONCE};
    strings_add(round->arena, &round->search.terms,
                event->run_id
                    ? arena_printf(round->arena, HISTORY_RUN "%s", event->run_id)
                    : arena_printf(round->arena, HISTORY_WORKSPACE "%s", event->workspace));
    if (event->kind == KIND_WORKSPACE_DELETED)
        strings_add(round->arena, &round->search.terms, HISTORY_KIND "workspace.deleted");
    store_search(round->depot->store, round->search, on_history, round);
}

/* Writing */

static void on_submitted(const struct intake_result *result, void *context)
{
    struct round *round = context;
    round->accepted = result->accepted;
    if (result->error)
        round_give_up(round, "storing events", result->error);
    else
        round_next_step(round);
}

void round_submit(struct round *round)
{
    if (round->events.count > 0)
        intake_submit(round->intake, round->events.items, round->events.count, on_submitted, round);
    else
        round_next_step(round);
}

static void write_notes(struct ledger *ledger, struct store_commit *commit, void *context)
{
    (void)commit;
    struct round *round = context;
    round->fenced_off = !lease_proof_holds(&round->lease, ledger);
    size_t first = round->item * NOTES_AT_ONCE;
    for (size_t i = first; !round->fenced_off && i < first + NOTES_AT_ONCE && i < round->ids.count;
         i++) {
        const char *key = round->ids.items[i];
        ledger_put(ledger, arena_printf(ledger->arena, "%s%s", round->prefix, key),
                   notes_get(&round->memory->notes, key), 0);
    }
}

static void on_written(const struct store_reply *reply, void *context)
{
    struct round *round = context;
    if (failed(round, reply, "saving the cursors"))
        return;
    if (round->fenced_off)
        round_give_up(round, "saving the cursors", "another replica has taken over");
    else
        round_next_item(round);
}

void round_save_notes(struct round *round)
{
    if (round->item == 0) {
        round->prefix = notes_prefix(round->arena, round);
        round->ids = notes_take_changes(round->arena, &round->memory->notes);
    }
    if (round->item * NOTES_AT_ONCE < round->ids.count)
        depot_transact(round->depot, write_notes, on_written, round);
    else
        round_next_step(round);
}
