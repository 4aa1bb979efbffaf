/* What a poll reads from the store and writes to it. */
#include "poll_store.h"

#include <string.h>

#include "tfbell/gateway/clock.h"
#include "tfbell/rules/history.h"

#define NOTES_AT_ONCE 250
#define SUBJECTS_AT_ONCE 50
#define ENTRIES_AT_ONCE 20
#define CLOCK_SLACK (10 * MINUTE) /* between the server's and ours */

static const char *notes_prefix(struct arena *arena, const struct poll *poll)
{
    return tfc_path(arena, "poll/%s/%s/", poll->source, poll->organization);
}

static bool failed(struct poll *poll, const struct store_reply *reply, const char *what)
{
    if (reply->status != STORE_OK)
        poll_give_up(poll, what, reply->error);
    return reply->status != STORE_OK;
}

static void on_notes(const struct store_reply *reply, void *context)
{
    struct poll *poll = context;
    if (failed(poll, reply, "reading the cursors"))
        return;
    const struct store_record *records = reply->records.items;
    size_t count = reply->records.count;
    for (size_t i = 0; i < count; i++)
        notes_restore(&poll->memory->notes, records[i].key + strlen(poll->prefix),
                      records[i].value);
    poll->memory->loaded = count < NOTES_AT_ONCE;
    poll->after = poll->memory->loaded ? NULL : arena_strdup(poll->arena, records[count - 1].key);
    poll_next_item(poll);
}

void poll_load_notes(struct poll *poll)
{
    poll->prefix = notes_prefix(poll->arena, poll);
    if (poll->memory->loaded)
        poll_next_step(poll);
    else
        store_list(poll->db->store, poll->prefix, poll->after, NOTES_AT_ONCE, on_notes, poll);
}

/* Open problems */

static void on_subjects(const struct store_reply *reply, void *context)
{
    struct poll *poll = context;
    if (failed(poll, reply, "reading open problems"))
        return;
    for (size_t i = 0; i < reply->records.count; i++) {
        const struct store_record *record = &reply->records.items[i];
        struct arena *scratch = arena_new();
        const struct subject *subject = subject_decode(scratch, record->key, record->value);
        for (size_t j = 0; j < subject->problems.count; j++)
            diff_problem(poll->diff, &subject->problems.items[j]);
        arena_free(scratch);
    }
    if (reply->records.count < SUBJECTS_AT_ONCE)
        poll_next_step(poll);
    else
        poll_next_item(poll);
}

static void on_index(const struct store_reply *reply, void *context)
{
    struct poll *poll = context;
    if (failed(poll, reply, "reading open problems"))
        return;
    poll->ids = (struct strings){0};
    for (size_t i = 0; i < reply->records.count; i++)
        strings_add(poll->arena, &poll->ids,
                    arena_printf(poll->arena, SUBJECT_PREFIX "%s",
                                 reply->records.items[i].key + strlen(PROBLEM_INDEX)));
    if (poll->ids.count == 0 || poll->abandoned) {
        poll_next_step(poll);
        return;
    }
    poll->after = arena_strdup(poll->arena, reply->records.items[poll->ids.count - 1].key);
    store_get(poll->db->store, &poll->ids, on_subjects, poll);
}

/* A webhook may have told of an assessment that no poll saw, and may have come at any time. */
void poll_review_problems(struct poll *poll)
{
    if (poll->item == 0) {
        struct tf_event anywhere = tf_event_of(KIND_DRIFT_DETECTED);
        anywhere.source = poll->source;
        anywhere.organization = poll->diff->organization;
        poll->prefix =
            arena_printf(poll->arena, PROBLEM_INDEX "%s", decide_lane(poll->arena, &anywhere));
        poll->after = NULL;
    }
    store_list(poll->db->store, poll->prefix, poll->after, SUBJECTS_AT_ONCE, on_index, poll);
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
    struct poll *poll = context;
    if (failed(poll, reply, "searching the history"))
        return;
    const struct tf_event *event = &poll->events.items[poll->item];
    bool found = has_event(reply, event->id);
    if (!found && reply->cursor && !poll->abandoned) {
        poll->search.cursor = reply->cursor;
        store_search(poll->db->store, poll->search, on_history, poll);
        return;
    }
    if (!found)
        poll->events.items[poll->kept++] = *event;
    poll_next_item(poll);
}

/* The earliest that a webhook can have brought it. A poll cannot tell when a deletion was. */
static int64_t earliest_arrival(const struct tf_event *event)
{
    return event->kind == KIND_WORKSPACE_DELETED ? 0 : event->time - CLOCK_SLACK;
}

static bool outlived_claim(const struct poll *poll, const struct tf_event *event)
{
    return event->workspace && clock_now() - earliest_arrival(event) > poll->dedup_window;
}

/* Intake knows a duplicate only within dedup.window. The history remembers for longer. */
void poll_drop_repeats(struct poll *poll)
{
    struct tf_events *events = &poll->events;
    while (poll->item < events->count && !outlived_claim(poll, &events->items[poll->item]))
        events->items[poll->kept++] = events->items[poll->item++];
    if (poll->item == events->count) {
        events->count = poll->kept;
        poll_next_step(poll);
        return;
    }
    const struct tf_event *event = &events->items[poll->item];
    poll->search = (struct store_search){
        .since = earliest_arrival(event), .oldest_first = true, .limit = ENTRIES_AT_ONCE};
    strings_add(poll->arena, &poll->search.terms,
                event->run_id
                    ? arena_printf(poll->arena, HISTORY_RUN "%s", event->run_id)
                    : arena_printf(poll->arena, HISTORY_WORKSPACE "%s", event->workspace));
    if (event->kind == KIND_WORKSPACE_DELETED)
        strings_add(poll->arena, &poll->search.terms, HISTORY_KIND "workspace.deleted");
    store_search(poll->db->store, poll->search, on_history, poll);
}

/* Writing */

static void on_submitted(const struct intake_result *result, void *context)
{
    struct poll *poll = context;
    poll->accepted = result->accepted;
    if (result->error)
        poll_give_up(poll, "storing events", result->error);
    else
        poll_next_step(poll);
}

void poll_submit(struct poll *poll)
{
    if (poll->events.count > 0)
        intake_submit(poll->intake, poll->events.items, poll->events.count, on_submitted, poll);
    else
        poll_next_step(poll);
}

static void write_notes(struct ledger *ledger, struct store_commit *commit, void *context)
{
    (void)commit;
    struct poll *poll = context;
    poll->fenced_off = !leader_token_holds(&poll->leader, ledger);
    size_t first = poll->item * NOTES_AT_ONCE;
    for (size_t i = first; !poll->fenced_off && i < first + NOTES_AT_ONCE && i < poll->ids.count;
         i++) {
        const char *key = poll->ids.items[i];
        ledger_put(ledger, arena_printf(ledger->arena, "%s%s", poll->prefix, key),
                   notes_get(&poll->memory->notes, key), 0);
    }
}

static void on_written(const struct store_reply *reply, void *context)
{
    struct poll *poll = context;
    if (failed(poll, reply, "saving the cursors"))
        return;
    if (poll->fenced_off)
        poll_give_up(poll, "saving the cursors", "another replica has taken over");
    else
        poll_next_item(poll);
}

void poll_save_notes(struct poll *poll)
{
    if (poll->item == 0) {
        poll->prefix = notes_prefix(poll->arena, poll);
        poll->ids = notes_take_changes(poll->arena, &poll->memory->notes);
    }
    if (poll->item * NOTES_AT_ONCE < poll->ids.count)
        db_transact(poll->db, write_notes, on_written, poll);
    else
        poll_next_step(poll);
}
