/* A poll is a row of steps, each of which waits for one thing at a time, from the API or from the
 * store. Events are durable before the notes say that they were yielded, so a crash in between can
 * only yield them again, under the same ids. The steps that ask the API are in questions.c. */
#include "poll.h"

#include <event2/event.h>
#include <stdlib.h>
#include <string.h>

#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/intake.h"
#include "tfbell/gateway/log.h"
#include "tfbell/rules/history.h"

#define NOTES_AT_ONCE 250
#define SUBJECTS_AT_ONCE 50
#define ENTRIES_AT_ONCE 20
#define CLOCK_SLACK (10 * MINUTE) /* between the server's and ours */

static void advance(struct poll *poll);
static void finish(struct poll *poll);

void poll_next_item(struct poll *poll)
{
    poll->now.item++;
    advance(poll);
}

void poll_next_step(struct poll *poll)
{
    poll->now.step++;
    poll->now.item = 0;
    poll->now.after = NULL;
    advance(poll);
}

void poll_complain(struct poll *poll, const char *what, const char *why)
{
    if (!poll->now.trouble)
        poll->now.trouble =
            arena_printf(poll->now.arena, "%s: %s", what, text_or(why, "it failed"));
}

void poll_give_up(struct poll *poll, const char *what, const char *why)
{
    poll_complain(poll, what, why);
    notes_clear(&poll->notes);
    poll->has_notes = false;
    finish(poll);
}

/* Whether the poll goes on after this reply. If not, it has ended. */
static bool survives(struct poll *poll, const struct store_reply *reply, const char *what)
{
    bool survives = reply->status == STORE_OK && poll->source;
    if (!survives)
        poll_give_up(poll, what, reply->error);
    return survives;
}

static void on_notes(const struct store_reply *reply, void *context)
{
    struct poll *poll = context;
    if (!survives(poll, reply, "reading the cursors"))
        return;
    for (size_t i = 0; i < reply->records.count; i++) {
        const struct store_record *record = &reply->records.items[i];
        notes_restore(&poll->notes, record->key + strlen(poll->now.prefix), record->value);
        if (i + 1 == NOTES_AT_ONCE)
            poll->now.after = arena_strdup(poll->now.arena, record->key);
    }
    poll->has_notes = reply->records.count < NOTES_AT_ONCE;
    poll_next_item(poll);
}

static bool load_notes(struct poll *poll)
{
    if (poll->has_notes)
        return false;
    store_list(poll->source->db->store, poll->now.prefix, poll->now.after, NOTES_AT_ONCE, on_notes,
               poll);
    return true;
}

static bool begin_diff(struct poll *poll)
{
    config_release_with(poll->now.arena, config_retain(poll->source->config));
    poll->now.diff = diff_begin(poll->now.arena, &poll->notes, poll->source->name,
                                poll->organization, poll->source->settings, clock_now());
    return false;
}

static void on_subjects(const struct store_reply *reply, void *context)
{
    struct poll *poll = context;
    if (!survives(poll, reply, "reading open problems"))
        return;
    for (size_t i = 0; i < reply->records.count; i++) {
        struct diff *diff = poll->now.diff;
        diff_resume(diff, diff->now);
        const struct store_record *record = &reply->records.items[i];
        const struct subject *subject = subject_decode(diff->scratch, record->key, record->value);
        for (size_t j = 0; j < subject->problems.count; j++)
            diff_problem(diff, &subject->problems.items[j]);
    }
    (reply->records.count < SUBJECTS_AT_ONCE ? poll_next_step : poll_next_item)(poll);
}

static void on_index(const struct store_reply *reply, void *context)
{
    struct poll *poll = context;
    if (!survives(poll, reply, "reading open problems"))
        return;
    struct arena *arena = poll->now.arena;
    poll->now.ids = (struct strings){0};
    for (size_t i = 0; i < reply->records.count; i++) {
        poll->now.after = arena_strdup(arena, reply->records.items[i].key);
        strings_add(arena, &poll->now.ids,
                    subject_record_key(arena, poll->now.after + strlen(PROBLEM_INDEX)));
    }
    if (poll->now.ids.count > 0)
        store_get(poll->source->db->store, &poll->now.ids, on_subjects, poll);
    else
        poll_next_step(poll);
}

/* A webhook may have opened a problem that the notes know nothing of, and that is now over. */
static bool review_problems(struct poll *poll)
{
    const char *prefix = problem_index_of_organization(poll->now.arena, poll->source->name,
                                                       poll->now.diff->organization);
    store_list(poll->source->db->store, prefix, poll->now.after, SUBJECTS_AT_ONCE, on_index, poll);
    return true;
}

static bool collect_events(struct poll *poll)
{
    poll->now.events = diff_finish(poll->now.diff, poll->now.saw_all_runs);
    return false;
}

static void on_history(const struct store_reply *reply, void *context)
{
    struct poll *poll = context;
    if (!survives(poll, reply, "searching the history"))
        return;
    const struct tf_event *event = &poll->now.events.items[poll->now.item];
    bool found = false;
    for (size_t i = 0; i < reply->entries.count && !found; i++) {
        struct arena *scratch = arena_new();
        const cJSON *entry = json_parse_stored(scratch, reply->entries.items[i].body);
        found = text_equal(json_string(json_object(entry, "event"), "id"), event->id);
        arena_free(scratch);
    }
    if (!found && reply->cursor) {
        poll->now.search.cursor = reply->cursor;
        store_search(poll->source->db->store, poll->now.search, on_history, poll);
        return;
    }
    if (!found)
        poll->now.events.items[poll->now.kept++] = *event;
    poll_next_item(poll);
}

/* Intake knows a webhook's duplicate only within dedup.window. Older events are looked for in the
 * history, and so are deletions, whose time a poll cannot tell. */
static bool drop_repeats(struct poll *poll)
{
    for (; poll->now.item < poll->now.events.count; poll->now.item++) {
        const struct tf_event *event = &poll->now.events.items[poll->now.item];
        bool is_deletion = event->kind == KIND_WORKSPACE_DELETED;
        int64_t since = is_deletion ? 0 : event->time - CLOCK_SLACK;
        if (!event->workspace ||
            clock_now() - since <= poll->source->config->ruleset.dedup_window) {
            poll->now.events.items[poll->now.kept++] = *event;
            continue;
        }
        poll->now.search =
            (struct store_search){.since = since, .oldest_first = true, .limit = ENTRIES_AT_ONCE};
        strings_add(poll->now.arena, &poll->now.search.terms,
                    event->run_id
                        ? arena_printf(poll->now.arena, HISTORY_RUN "%s", event->run_id)
                        : arena_printf(poll->now.arena, HISTORY_WORKSPACE "%s", event->workspace));
        if (is_deletion)
            strings_add(poll->now.arena, &poll->now.search.terms, HISTORY_KIND "workspace.deleted");
        store_search(poll->source->db->store, poll->now.search, on_history, poll);
        return true;
    }
    poll->now.events.count = poll->now.kept;
    return false;
}

static void on_submitted(const struct intake_result *result, void *context)
{
    struct poll *poll = context;
    poll->now.accepted = result->accepted;
    if (result->error || !poll->source)
        poll_give_up(poll, "storing events", result->error);
    else
        poll_next_step(poll);
}

static bool submit(struct poll *poll)
{
    const struct tf_events *events = &poll->now.events;
    if (events->count == 0)
        return false;
    intake_submit(poll->source->intake, events->items, events->count, on_submitted, poll);
    return true;
}

static void write_notes(struct ledger *ledger, struct store_commit *commit, void *context)
{
    (void)commit;
    struct poll *poll = context;
    const struct strings *keys = &poll->now.ids;
    size_t first = poll->now.item * NOTES_AT_ONCE;
    poll->now.fenced_off = !poll->source || !leader_still_leads(poll->source->leader, ledger);
    for (size_t i = first; !poll->now.fenced_off && i < first + NOTES_AT_ONCE && i < keys->count;
         i++)
        ledger_put(ledger, arena_printf(ledger->arena, "%s%s", poll->now.prefix, keys->items[i]),
                   notes_get(&poll->notes, keys->items[i]), 0);
}

static void on_written(const struct store_reply *reply, void *context)
{
    struct poll *poll = context;
    if (!survives(poll, reply, "saving the cursors"))
        return;
    if (poll->now.fenced_off)
        poll_give_up(poll, "saving the cursors", "another replica has taken over");
    else
        poll_next_item(poll);
}

static bool save_notes(struct poll *poll)
{
    if (poll->now.item == 0)
        poll->now.ids = notes_take_changes(poll->now.arena, &poll->notes);
    if (poll->now.item * NOTES_AT_ONCE >= poll->now.ids.count)
        return false;
    db_transact(poll->source->db, write_notes, on_written, poll);
    return true;
}

static void advance(struct poll *poll)
{
    static poll_step *const steps[] = {
        load_notes,
        begin_diff,
        poll_list_workspaces,
        poll_read_assessments,
        poll_list_latest_runs,
        poll_list_moved_runs,
        poll_list_unfinished_runs,
        poll_read_missing_runs,
        poll_read_missing_workspaces,
        poll_list_pools,
        poll_list_agents,
        review_problems,
        collect_events,
        drop_repeats,
        submit,
        save_notes,
    };
    if (poll->now.step == COUNT_OF(steps))
        finish(poll);
    else if (!steps[poll->now.step](poll))
        poll_next_step(poll);
}

/* The client has logged a refused token already. */
void poll_log_trouble(const struct poll_source *source, const char *organization, char **logged,
                      const char *trouble)
{
    if (tfc_api_token_is_refused(source->api) || text_equal(*logged, trouble))
        return;
    if (trouble)
        log_warning("poll failed", "source", source->name, "organization", organization, "reason",
                    trouble);
    else
        log_info("poll works again", "source", source->name, "organization", organization);
    free(*logged);
    *logged = xstrdup(trouble);
}

void poll_schedule(struct poll *poll)
{
    if (!poll->now.arena)
        clock_arm(poll->timer, poll->started + poll->source->settings->poll - clock_elapsed());
}

static void finish(struct poll *poll)
{
    struct poll_progress ended = poll->now;
    poll->now = (struct poll_progress){0};
    if (poll->source) {
        poll_log_trouble(poll->source, poll->organization, &poll->logged_trouble, ended.trouble);
        LOG_AT(ended.events.count > 0 ? LOG_LEVEL_INFO : LOG_LEVEL_DEBUG, "polled", "source",
               poll->source->name, "organization", poll->organization, "requests",
               log_number(ended.requests).text, "events",
               log_number((int64_t)ended.events.count).text, "new",
               log_number((int64_t)ended.accepted).text, "failed", ended.trouble ? "true" : NULL);
        poll->last_good = ended.trouble ? poll->last_good : clock_now();
        poll_schedule(poll);
    } else {
        notes_clear(&poll->notes);
        table_clear(&poll->warned, NULL);
        free(poll->organization);
        free(poll->logged_trouble);
        free(poll);
    }
    arena_free(ended.arena);
}

static void on_due(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct poll *poll = context;
    poll->started = clock_elapsed();
    poll->now.arena = arena_new();
    poll->now.prefix =
        tfc_path(poll->now.arena, "poll/%s/%s/", poll->source->name, poll->organization);
    advance(poll);
}

struct poll *poll_new(const struct poll_source *source, const char *organization)
{
    struct poll *poll = xmalloc(sizeof *poll);
    *poll = (struct poll){.source = source,
                          .organization = xstrdup(organization),
                          .timer = evtimer_new(source->db->base, on_due, poll)};
    CHECK(poll->timer);
    poll->started = clock_elapsed() - DAY;
    poll_schedule(poll);
    return poll;
}

/* A request to the store cannot be canceled, so a poll that waits for one is freed by its reply. */
void poll_free(struct poll *poll)
{
    bool waits_for_store = poll->now.arena && LIST_EMPTY(&poll->calls);
    tfc_api_cancel(&poll->calls);
    event_free(poll->timer);
    poll->source = NULL;
    if (!waits_for_store)
        finish(poll);
}
