/* The steps of a poll that ask the API. The list of workspaces has most of the news. Lists of runs
 * are limited to 30 a minute, so they are asked for only when due, and are put off rather than
 * waited for. */
#include "poll.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/log.h"

#define WORKSPACE_INCLUDE TFC_FACTS_INCLUDE ",organization,current_run,current_assessment_result"
#define RUN_INCLUDE "created_by"
#define RUN_LIST_INTERVAL (10 * SECOND) /* while no workspace has a new current run */
#define MAX_RUN_PAGES 100
#define FEW_RUNS 3            /* up to so many unfinished runs are asked for one by one */
#define MAX_SINGLE_RUNS 200   /* in a poll */
#define QUIET_POOLS_AT_ONCE 5 /* the others wait for their turn */

/* What a step asks of the API, and what becomes of the answer. The functions are optional. */
struct question {
    const char *what; /* for the log, as in "listing runs" */
    const char *include;
    bool (*page)(struct poll *poll, const struct tfc_reply *reply);
    void (*end)(struct poll *poll, const struct tfc_reply *reply);
};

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
        poll_complain(poll, question->what, reply->error);
    if (question->end)
        question->end(poll, reply);
    if (poll->now.diff->baseline && !poll->now.saw_workspaces)
        poll_give_up(poll, question->what, reply->error); /* half a list is no baseline */
    else if (failed)
        poll_next_step(poll);
    else
        poll_next_item(poll);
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
        poll_complain(poll, poll->now.question->what, reply->error);
}

bool poll_list_workspaces(struct poll *poll)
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

bool poll_read_assessments(struct poll *poll)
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
bool poll_read_missing_workspaces(struct poll *poll)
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

bool poll_list_latest_runs(struct poll *poll)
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
bool poll_list_moved_runs(struct poll *poll)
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
bool poll_list_unfinished_runs(struct poll *poll)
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
bool poll_read_missing_runs(struct poll *poll)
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

bool poll_list_pools(struct poll *poll)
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
        poll_complain(poll, poll->now.question->what, reply->error);
    poll->refuses_ping_filter |= tfc_reply_is_rejection(reply);
}

bool poll_list_agents(struct poll *poll)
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
