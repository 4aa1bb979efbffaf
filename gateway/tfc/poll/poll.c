/* A poll is a row of steps, each of which waits for one thing at a time, from the API or from the
 * store. Events are durable before the notes say that they were yielded, so a crash in between can
 * only yield them again, under the same ids.
 *
 * The list of workspaces has most of the news. Lists of runs are limited to 30 a minute, so they
 * are asked for only when due, and are put off rather than waited for. */
#include "poll.h"

#include <event2/event.h>
#include <stdlib.h>
#include <string.h>

#include "diff.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/intake.h"
#include "tfbell/gateway/log.h"
#include "tfbell/rules/history.h"

#define WORKSPACE_INCLUDE TFC_FACTS_INCLUDE ",organization,current_run,current_assessment_result"
#define RUN_INCLUDE "created_by"
#define RUN_LIST_INTERVAL (10 * SECOND) /* while no workspace has a new current run */
#define MAX_RUN_PAGES 100
#define FEW_RUNS 3            /* up to so many unfinished runs are asked for one by one */
#define MAX_SINGLE_RUNS 200   /* in a poll */
#define QUIET_POOLS_AT_ONCE 5 /* the others wait for their turn */
#define NOTES_AT_ONCE 250
#define SUBJECTS_AT_ONCE 50
#define ENTRIES_AT_ONCE 20
#define CLOCK_SLACK (10 * MINUTE) /* between the server's and ours */

/* What a step asks of the API, and what becomes of the answer. The functions are optional. */
struct question {
    const char *what; /* for the log, as in "listing runs" */
    const char *include;
    bool (*page)(struct poll *poll, const struct tfc_reply *reply);
    void (*end)(struct poll *poll, const struct tfc_reply *reply);
};

struct poll {
    const struct poll_source *source; /* NULL if it was freed while it waited for the store */
    char *organization;
    struct event *timer;
    int64_t started; /* the latest poll, by clock_elapsed */
    int64_t last_good;
    char *logged_trouble;
    struct tfc_calls calls;

    struct notes notes;
    bool has_notes;
    int64_t runs_due; /* when to list them again, by clock_elapsed */
    size_t pool_turn;
    struct table warned; /* the set of reasons for which "polling in part" has been logged */
    bool refuses_ping_filter;

    /* The poll that is under way; all zeroes between polls. */
    struct poll_progress {
        struct arena *arena;
        const char *prefix; /* of the notes in the store */
        struct diff *diff;
        const char *trouble;
        int requests;
        size_t accepted;

        size_t step, item; /* `item` counts the answers that the present step has had */
        const struct question *question;
        struct strings ids; /* what the present step works through */
        const char *after;  /* the last record that it has listed */
        bool saw_workspaces, lists_runs, lacks_run_list, saw_all_runs, saw_unfinished;
        size_t run_pages;
        ARRAY(struct diff_pool) pools;
        struct tf_events events;
        size_t kept;
        struct store_search search;
        bool fenced_off;
    } now;
};

/* A step either starts to wait and gives true, and is run again with the next item when the answer
 * has come; or it has no more to do, and gives false. */
typedef bool poll_step(struct poll *poll);

static void advance(struct poll *poll);
static void finish(struct poll *poll);

static void next_item(struct poll *poll)
{
    poll->now.item++;
    advance(poll);
}

static void next_step(struct poll *poll)
{
    poll->now.step++;
    poll->now.item = 0;
    poll->now.after = NULL;
    advance(poll);
}

static void complain(struct poll *poll, const char *what, const char *why)
{
    if (!poll->now.trouble)
        poll->now.trouble =
            arena_printf(poll->now.arena, "%s: %s", what, text_or(why, "it failed"));
}

/* Ends the poll and discards the notes, as they are ahead of the store. */
static void give_up(struct poll *poll, const char *what, const char *why)
{
    complain(poll, what, why);
    notes_clear(&poll->notes);
    poll->has_notes = false;
    finish(poll);
}

static void warn(const struct poll *poll, const char *reason)
{
    log_warning("polling in part", "source", poll->source->name, "organization", poll->organization,
                "reason", reason);
}

static void warn_once(struct poll *poll, const char *reason)
{
    if (!table_put(&poll->warned, reason, poll))
        warn(poll, reason);
}

/* Asking the API */

/* Whether asking again would be no use: the server or the token is not up to it. */
static bool is_unavailable(const struct tfc_reply *reply)
{
    return tfc_reply_is_denial(reply) || tfc_reply_is_rejection(reply);
}

static bool on_page(const struct tfc_reply *reply, void *context)
{
    struct poll *poll = context;
    diff_resume(poll->now.diff, clock_now());
    return poll->now.question->page(poll, reply);
}

/* After a failure the step's other items are skipped, as each would likely wait out a timeout. */
static void on_answer(const struct tfc_reply *reply, void *context)
{
    struct poll *poll = context;
    const struct question *question = poll->now.question;
    bool failed = reply->error && !is_unavailable(reply);
    diff_resume(poll->now.diff, clock_now());
    poll->now.requests += reply->requests;
    if (failed)
        complain(poll, question->what, reply->error);
    if (question->end)
        question->end(poll, reply);
    if (poll->now.diff->baseline && !poll->now.saw_workspaces)
        give_up(poll, question->what, reply->error); /* half a list is no baseline */
    else if (failed)
        next_step(poll);
    else
        next_item(poll);
}

/* `pattern` is as for tfc_path, with one argument. */
static bool ask(struct poll *poll, const struct question *question, const char *pattern,
                const char *id)
{
    poll->now.question = question;
    tfc_api_call(poll->source->api,
                 &(struct tfc_call){.path = tfc_path(poll->now.arena, pattern, id),
                                    .include = question->include,
                                    .background = true,
                                    .page = question->page ? on_page : NULL,
                                    .done = on_answer,
                                    .context = poll,
                                    .handle = &poll->calls});
    return true;
}

/* For a step with one question, about the organization. */
static bool ask_once(struct poll *poll, const struct question *question, const char *pattern)
{
    return poll->now.item == 0 && ask(poll, question, pattern, poll->organization);
}

/* For a step with a question about each of `ids`. */
static bool ask_each(struct poll *poll, const struct question *question, const char *pattern,
                     const struct strings *ids)
{
    return poll->now.item < ids->count && ask(poll, question, pattern, ids->items[poll->now.item]);
}

/* Workspaces */

static bool begin_diff(struct poll *poll)
{
    config_release_with(poll->now.arena, config_retain(poll->source->config));
    poll->now.diff = diff_begin(poll->now.arena, &poll->notes, poll->source->name,
                                poll->organization, poll->source->settings, clock_now());
    return false;
}

static bool take_workspaces(struct poll *poll, const struct tfc_reply *reply)
{
    const cJSON *workspace;
    cJSON_ArrayForEach (workspace, reply->data)
        diff_workspace(poll->now.diff, reply, workspace);
    return true;
}

static void end_workspaces(struct poll *poll, const struct tfc_reply *reply)
{
    poll->now.saw_workspaces = !reply->error;
    if (reply->error)
        complain(poll, poll->now.question->what, reply->error);
}

static bool list_workspaces(struct poll *poll)
{
    static const struct question question = {"listing workspaces", WORKSPACE_INCLUDE,
                                             take_workspaces, end_workspaces};
    return ask_once(poll, &question, "/organizations/%s/workspaces");
}

static void end_assessment(struct poll *poll, const struct tfc_reply *reply)
{
    const struct pair *unread = &poll->now.diff->unread.items[poll->now.item];
    if (!reply->error) {
        diff_assessment(poll->now.diff, unread->name, reply->data);
    } else if (is_unavailable(reply)) {
        diff_assessment_hidden(poll->now.diff, unread->name, unread->value);
        warn_once(poll, "assessments cannot be read, so only webhooks tell of them");
    }
}

static bool read_assessments(struct poll *poll)
{
    static const struct question question = {"reading an assessment", .end = end_assessment};
    const struct pairs *unread = &poll->now.diff->unread;
    return poll->now.saw_workspaces && poll->now.item < unread->count &&
           ask(poll, &question, "/assessment-results/%s", unread->items[poll->now.item].value);
}

static void end_missing_workspace(struct poll *poll, const struct tfc_reply *reply)
{
    if (reply->status == 404)
        diff_workspace_gone(poll->now.diff, poll->now.ids.items[poll->now.item]);
}

/* A list that changes between its pages can skip a workspace, so each is asked for by itself. */
static bool read_missing_workspaces(struct poll *poll)
{
    static const struct question question = {"reading a workspace", .end = end_missing_workspace};
    size_t hidden = 0;
    if (!poll->now.saw_workspaces)
        return false;
    if (poll->now.item == 0)
        poll->now.ids = diff_missing_workspaces(poll->now.diff, &hidden);
    if (hidden)
        log_warning("workspaces out of sight", "source", poll->source->name, "organization",
                    poll->organization, "count", log_number((int64_t)hidden).text, "reason",
                    "the token may have lost access to them, so their problems stay open");
    return ask_each(poll, &question, "/workspaces/%s", &poll->now.ids);
}

/* Runs */

static bool may_list_runs(const struct poll *poll)
{
    const struct diff *diff = poll->now.diff;
    return diff->baseline || tfc_api_run_list_wait(poll->source->api) <= 2 * diff->settings->poll;
}

static bool take_runs(struct poll *poll, const struct tfc_reply *reply)
{
    bool wants_more = diff_run_page(poll->now.diff, reply);
    if (!wants_more || ++poll->now.run_pages < MAX_RUN_PAGES)
        return wants_more;
    warn(poll, "too many runs were missed; of older ones only current runs are told");
    return false;
}

/* A list that is not newest first would have to be read to its end each time. */
static bool take_latest_runs(struct poll *poll, const struct tfc_reply *reply)
{
    poll->now.lacks_run_list = !diff_is_newest_first(reply) && tfc_reply_has_more(reply);
    return take_runs(poll, reply) && !poll->now.lacks_run_list;
}

static void end_latest_runs(struct poll *poll, const struct tfc_reply *reply)
{
    poll->now.lacks_run_list |= is_unavailable(reply);
    poll->now.saw_all_runs = !reply->error || poll->now.lacks_run_list;
    if (poll->now.saw_all_runs)
        poll->runs_due = clock_elapsed() + RUN_LIST_INTERVAL;
    if (poll->now.lacks_run_list)
        warn_once(
            poll,
            "the organization's latest runs cannot be listed, so those of each workspace are");
}

static bool list_latest_runs(struct poll *poll)
{
    static const struct question question = {"listing runs", RUN_INCLUDE, take_latest_runs,
                                             end_latest_runs};
    if (poll->now.item > 0)
        return false;
    if (poll->now.diff->moved.count > 0)
        poll->runs_due = 0;
    poll->now.lists_runs =
        poll->now.saw_workspaces && clock_elapsed() >= poll->runs_due && may_list_runs(poll);
    return poll->now.lists_runs && ask_once(poll, &question, "/organizations/%s/runs");
}

/* For a server too old to list an organization's runs. */
static bool list_moved_runs(struct poll *poll)
{
    static const struct question question = {"listing a workspace's runs", RUN_INCLUDE, take_runs,
                                             NULL};
    return poll->now.lacks_run_list && !poll->now.diff->baseline && may_list_runs(poll) &&
           ask_each(poll, &question, "/workspaces/%s/runs", &poll->now.diff->moved);
}

static bool take_unfinished_runs(struct poll *poll, const struct tfc_reply *reply)
{
    diff_run_page(poll->now.diff, reply);
    /* A server that ignores the filter would give every run that there ever was. */
    return !diff_is_mostly_finished(reply) && ++poll->now.run_pages < MAX_RUN_PAGES;
}

static void end_unfinished_runs(struct poll *poll, const struct tfc_reply *reply)
{
    poll->now.saw_unfinished = !reply->error || is_unavailable(reply);
}

/* Runs that wait long sink far down the list, and need not be their workspace's current one. */
static bool list_unfinished_runs(struct poll *poll)
{
    static const struct question question = {"listing unfinished runs", RUN_INCLUDE,
                                             take_unfinished_runs, end_unfinished_runs};
    poll->now.run_pages = 0;
    return poll->now.lists_runs && !poll->now.lacks_run_list && may_list_runs(poll) &&
           (poll->now.diff->baseline || diff_missing_runs(poll->now.diff).count > FEW_RUNS) &&
           ask_once(poll, &question, "/organizations/%s/runs?filter%5Bstatus_group%5D=non_final");
}

static void end_missing_run(struct poll *poll, const struct tfc_reply *reply)
{
    if (!reply->error)
        diff_run(poll->now.diff, reply, reply->data);
    else if (tfc_reply_is_denial(reply))
        diff_run_gone(poll->now.diff, poll->now.ids.items[poll->now.item]);
}

/* More than a few are left to a poll that lists unfinished runs, as most are merely still waiting.
 */
static bool read_missing_runs(struct poll *poll)
{
    static const struct question question = {"reading a run", RUN_INCLUDE, .end = end_missing_run};
    if (poll->now.item == 0)
        poll->now.ids = diff_missing_runs(poll->now.diff);
    return poll->now.saw_workspaces && poll->now.item < MAX_SINGLE_RUNS &&
           (poll->now.ids.count <= FEW_RUNS || poll->now.saw_unfinished ||
            poll->now.lacks_run_list) &&
           ask_each(poll, &question, "/runs/%s", &poll->now.ids);
}

/* Agents */

static bool take_pools(struct poll *poll, const struct tfc_reply *reply)
{
    const cJSON *pool;
    cJSON_ArrayForEach (pool, reply->data)
        *ARRAY_ADD(poll->now.arena, &poll->now.pools) = diff_pool(poll->now.diff, pool);
    return true;
}

/* Keeps the pools that are pressing, and a few of the others in turn. */
static void end_pools(struct poll *poll, const struct tfc_reply *reply)
{
    if (!reply->error)
        diff_missing_pools(poll->now.diff);
    else if (is_unavailable(reply))
        warn_once(poll, "the token may not list agent pools, so agents are not watched");
    struct diff_pool *pools = poll->now.pools.items;
    size_t count = poll->now.pools.count;
    poll->now.pools.count = 0;
    for (size_t i = 0; i < count; i++)
        if (pools[i].pressing || (i + poll->pool_turn) % count < QUIET_POOLS_AT_ONCE)
            pools[poll->now.pools.count++] = pools[i];
    poll->pool_turn += QUIET_POOLS_AT_ONCE;
}

static bool list_pools(struct poll *poll)
{
    static const struct question question = {"listing agent pools", NULL, take_pools, end_pools};
    return poll->now.saw_workspaces && ask_once(poll, &question, "/organizations/%s/agent-pools");
}

static bool take_agents(struct poll *poll, const struct tfc_reply *reply)
{
    const cJSON *agent;
    cJSON_ArrayForEach (agent, reply->data)
        diff_add_agent(poll->now.diff, &poll->now.pools.items[poll->now.item], agent);
    return true;
}

static void end_agents(struct poll *poll, const struct tfc_reply *reply)
{
    if (!reply->error)
        diff_judge_pool(poll->now.diff, &poll->now.pools.items[poll->now.item]);
    else if (tfc_reply_is_denial(reply))
        warn_once(poll, "the token may not list the agents of some pool, so it is not watched");
    else if (tfc_reply_is_rejection(reply) && poll->refuses_ping_filter)
        complain(poll, poll->now.question->what, reply->error);
    poll->refuses_ping_filter |= tfc_reply_is_rejection(reply);
}

static bool list_agents(struct poll *poll)
{
    static const struct question question = {"listing agents", NULL, take_agents, end_agents};
    if (poll->now.item == poll->now.pools.count)
        return false;
    const struct diff_pool *pool = &poll->now.pools.items[poll->now.item];
    const char *filter = tfc_path(poll->now.arena, "?filter%5Blast-ping-since%5D=%s",
                                  timestamp_format(pool->pinged_since / SECOND * SECOND).text);
    return ask(poll, &question,
               arena_printf(poll->now.arena, "/agent-pools/%%s/agents%s",
                            poll->refuses_ping_filter ? "" : filter),
               pool->id);
}

/* The store */

/* Whether the poll goes on after this reply. If not, it has ended. */
static bool survives(struct poll *poll, const struct store_reply *reply, const char *what)
{
    bool survives = reply->status == STORE_OK && poll->source;
    if (!survives)
        give_up(poll, what, reply->error);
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
    next_item(poll);
}

static bool load_notes(struct poll *poll)
{
    if (poll->has_notes)
        return false;
    store_list(poll->source->db->store, poll->now.prefix, poll->now.after, NOTES_AT_ONCE, on_notes,
               poll);
    return true;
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
    (reply->records.count < SUBJECTS_AT_ONCE ? next_step : next_item)(poll);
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
        next_step(poll);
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
    next_item(poll);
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
        give_up(poll, "storing events", result->error);
    else
        next_step(poll);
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
        give_up(poll, "saving the cursors", "another replica has taken over");
    else
        next_item(poll);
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

/* The order of a poll */

static void advance(struct poll *poll)
{
    static poll_step *const steps[] = {
        load_notes,           begin_diff,        list_workspaces,
        read_assessments,     list_latest_runs,  list_moved_runs,
        list_unfinished_runs, read_missing_runs, read_missing_workspaces,
        list_pools,           list_agents,       review_problems,
        collect_events,       drop_repeats,      submit,
        save_notes,
    };
    if (poll->now.step == COUNT_OF(steps))
        finish(poll);
    else if (!steps[poll->now.step](poll))
        next_step(poll);
}

/* The client has logged a refused token already. */
void poll_log_trouble(const struct poll_source *source, const char *organization, char **logged,
                      const char *trouble)
{
    if (tfc_api_health(source->api).token_refused || text_equal(*logged, trouble))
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

int64_t poll_last_good(const struct poll *poll)
{
    return poll->last_good;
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
