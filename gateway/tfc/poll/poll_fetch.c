/* What a poll asks of the API. The list of workspaces has most of it. Lists of runs are scarce, so
 * they are asked for only when due, and are put off rather than waited for. */
#include "poll_fetch.h"

#include "gateway/tfc/api/resource.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/log.h"

#define RUN_LIST_INTERVAL (10 * SECOND) /* while no workspace has a new current run */
#define MAX_RUN_PAGES 100
#define FEW_RUNS 3            /* up to so many unfinished runs are asked for one by one */
#define MAX_SINGLE_RUNS 200   /* in a poll */
#define QUIET_POOLS_AT_ONCE 5 /* the others wait for their turn */

static void list(struct poll *poll, const char *path, const char *include, tfc_page *page,
                 tfc_done *done)
{
    struct tfc_call call = {.path = path, .include = include, .background = true};
    tfc_api_list(poll->api, &call, page, done, poll);
}

static void get(struct poll *poll, const char *path, const char *include, tfc_done *done)
{
    list(poll, path, include, NULL, done);
}

static const char *in_organization(struct poll *poll, const char *pattern)
{
    return tfc_path(poll->arena, pattern, poll->organization);
}

/* Every callback starts here. */
static struct poll *resume(void *context)
{
    struct poll *poll = context;
    poll->diff->now = clock_now();
    return poll;
}

/* Whether asking again would be no use: the server or the token is not up to it. */
static bool is_unavailable(const struct tfc_reply *reply)
{
    return tfc_reply_is_denial(reply) || tfc_reply_is_rejection(reply);
}

/* Counts a call that has ended, and says whether it worked. What is unavailable is no fault. */
static bool worked(struct poll *poll, const struct tfc_reply *reply, const char *what)
{
    poll->requests += reply->requests;
    if (reply->error && !is_unavailable(reply))
        poll_complain(poll, what, reply->error);
    return !reply->error;
}

/* Once a request has failed, the next would likely wait out its timeout too. */
static void go_on(struct poll *poll, const struct tfc_reply *reply)
{
    if (reply->error && !is_unavailable(reply))
        poll_next_step(poll);
    else
        poll_next_item(poll);
}

static void tell_once(const struct poll *poll, bool *told, const char *consequence)
{
    if (!*told)
        log_warning("polling in part", "source", poll->source, "organization", poll->organization,
                    "reason", consequence);
    *told = true;
}

/* Workspaces */

static bool on_workspace_page(const struct tfc_reply *reply, void *context)
{
    struct poll *poll = resume(context);
    const cJSON *workspace;
    cJSON_ArrayForEach (workspace, reply->data)
        diff_workspace(poll->diff, reply, workspace);
    return !poll->abandoned;
}

/* Half a list is worth telling, but is no baseline. */
static void on_workspaces(const struct tfc_reply *reply, void *context)
{
    struct poll *poll = resume(context);
    poll->saw_workspaces = worked(poll, reply, "listing workspaces");
    if (reply->error)
        poll_complain(poll, "listing workspaces", reply->error);
    if (reply->error && poll->diff->baseline)
        poll_give_up(poll, "listing workspaces", reply->error);
    else
        poll_next_step(poll);
}

void poll_list_workspaces(struct poll *poll)
{
    list(poll, in_organization(poll, "/organizations/%s/workspaces"), DIFF_WORKSPACE_INCLUDE,
         on_workspace_page, on_workspaces);
}

static void on_assessment(const struct tfc_reply *reply, void *context)
{
    struct poll *poll = resume(context);
    const struct pair *unread = &poll->diff->unread.items[poll->item];
    if (worked(poll, reply, "reading an assessment")) {
        diff_assessment(poll->diff, unread->name, reply->data);
    } else if (is_unavailable(reply)) {
        diff_assessment_hidden(poll->diff, unread->name, unread->value);
        tell_once(poll, &poll->memory->told_of_assessments,
                  "assessments cannot be read, so only webhooks tell of them");
    }
    go_on(poll, reply);
}

void poll_read_assessments(struct poll *poll)
{
    const struct pairs *unread = &poll->diff->unread;
    if (poll->item < unread->count && poll->saw_workspaces)
        get(poll, tfc_path(poll->arena, "/assessment-results/%s", unread->items[poll->item].value),
            NULL, on_assessment);
    else
        poll_next_step(poll);
}

static void on_missing_workspace(const struct tfc_reply *reply, void *context)
{
    struct poll *poll = resume(context);
    if (!worked(poll, reply, "reading a workspace") && reply->status == 404)
        diff_workspace_gone(poll->diff, poll->ids.items[poll->item]);
    go_on(poll, reply);
}

/* A list that changes between its pages can skip a workspace, so each is asked for by itself. */
void poll_read_missing_workspaces(struct poll *poll)
{
    size_t hidden = 0;
    if (poll->item == 0)
        poll->ids = poll->saw_workspaces ? diff_missing_workspaces(poll->diff, &hidden)
                                         : (struct strings){0};
    if (hidden)
        log_warning("workspaces out of sight", "source", poll->source, "organization",
                    poll->organization, "count", log_number((int64_t)hidden).text, "reason",
                    "the token may have lost access to them, so their problems stay open");
    if (poll->item < poll->ids.count)
        get(poll, tfc_path(poll->arena, "/workspaces/%s", poll->ids.items[poll->item]), NULL,
            on_missing_workspace);
    else
        poll_next_step(poll);
}

/* Runs */

static bool may_list_runs(const struct poll *poll)
{
    return poll->diff->baseline || tfc_api_run_list_wait(poll->api) <= 2 * poll->settings->poll;
}

static bool on_run_page(const struct tfc_reply *reply, void *context)
{
    struct poll *poll = resume(context);
    bool wants_more = diff_run_page(poll->diff, reply) && !poll->abandoned;
    if (!wants_more || ++poll->run_pages < MAX_RUN_PAGES)
        return wants_more;
    log_warning("polling in part", "source", poll->source, "organization", poll->organization,
                "reason", "too many runs were missed; of older ones only current runs are told");
    return false;
}

/* A list in any other order would have to be read to its end each time. */
static bool on_organization_page(const struct tfc_reply *reply, void *context)
{
    struct poll *poll = context;
    bool wants_more = on_run_page(reply, poll);
    poll->lacks_run_list = !diff_is_newest_first(reply) && tfc_reply_has_more(reply);
    return wants_more && !poll->lacks_run_list;
}

static void on_runs(const struct tfc_reply *reply, void *context)
{
    struct poll *poll = resume(context);
    poll->lacks_run_list |= is_unavailable(reply);
    poll->saw_all_runs = worked(poll, reply, "listing runs") || poll->lacks_run_list;
    if (poll->saw_all_runs)
        poll->memory->runs_due = clock_elapsed() + RUN_LIST_INTERVAL;
    if (poll->lacks_run_list)
        tell_once(
            poll, &poll->memory->told_of_runs,
            "the organization's latest runs cannot be listed, so those of each workspace are");
    poll_next_step(poll);
}

void poll_list_runs(struct poll *poll)
{
    if (poll->diff->moved.count > 0)
        poll->memory->runs_due = 0;
    poll->lists_runs =
        poll->saw_workspaces && clock_elapsed() >= poll->memory->runs_due && may_list_runs(poll);
    if (poll->lists_runs)
        list(poll, in_organization(poll, "/organizations/%s/runs"), DIFF_RUN_INCLUDE,
             on_organization_page, on_runs);
    else
        poll_next_step(poll);
}

static void on_moved_runs(const struct tfc_reply *reply, void *context)
{
    struct poll *poll = resume(context);
    worked(poll, reply, "listing a workspace's runs");
    go_on(poll, reply);
}

/* For a server too old to list an organization's runs. */
void poll_list_moved_runs(struct poll *poll)
{
    const struct strings *moved = &poll->diff->moved;
    if (poll->lacks_run_list && !poll->diff->baseline && poll->item < moved->count &&
        may_list_runs(poll))
        list(poll, tfc_path(poll->arena, "/workspaces/%s/runs", moved->items[poll->item]),
             DIFF_RUN_INCLUDE, on_run_page, on_moved_runs);
    else
        poll_next_step(poll);
}

static bool on_unfinished_page(const struct tfc_reply *reply, void *context)
{
    struct poll *poll = resume(context);
    diff_run_page(poll->diff, reply);
    /* A server that ignores the filter would give every run that there ever was. */
    return !diff_is_mostly_finished(reply) && !poll->abandoned && ++poll->run_pages < MAX_RUN_PAGES;
}

static void on_unfinished(const struct tfc_reply *reply, void *context)
{
    struct poll *poll = resume(context);
    poll->saw_unfinished = worked(poll, reply, "listing unfinished runs") || is_unavailable(reply);
    poll_next_step(poll);
}

/* Runs that wait long sink far down the list, and need not be their workspace's current one. */
void poll_list_unfinished_runs(struct poll *poll)
{
    poll->run_pages = 0;
    if (poll->lists_runs && !poll->lacks_run_list && may_list_runs(poll) &&
        (poll->diff->baseline || diff_missing_runs(poll->diff).count > FEW_RUNS))
        list(poll,
             in_organization(poll, "/organizations/%s/runs?filter%5Bstatus_group%5D=non_final"),
             DIFF_RUN_INCLUDE, on_unfinished_page, on_unfinished);
    else
        poll_next_step(poll);
}

static void on_missing_run(const struct tfc_reply *reply, void *context)
{
    struct poll *poll = resume(context);
    if (worked(poll, reply, "reading a run"))
        diff_run(poll->diff, reply, reply->data);
    else if (tfc_reply_is_denial(reply))
        diff_run_gone(poll->diff, poll->ids.items[poll->item]);
    go_on(poll, reply);
}

/* Many are left to a poll that lists runs, since most of them are merely still waiting. */
void poll_read_missing_runs(struct poll *poll)
{
    if (poll->item == 0)
        poll->ids = diff_missing_runs(poll->diff);
    bool worth_it = poll->ids.count <= FEW_RUNS || poll->saw_unfinished || poll->lacks_run_list;
    if (poll->saw_workspaces && worth_it && poll->item < poll->ids.count &&
        poll->item < MAX_SINGLE_RUNS)
        get(poll, tfc_path(poll->arena, "/runs/%s", poll->ids.items[poll->item]), DIFF_RUN_INCLUDE,
            on_missing_run);
    else
        poll_next_step(poll);
}

/* Agents */

static bool on_pool_page(const struct tfc_reply *reply, void *context)
{
    struct poll *poll = resume(context);
    const cJSON *pool;
    cJSON_ArrayForEach (pool, reply->data)
        *ARRAY_ADD(poll->arena, &poll->pools) = diff_pool(poll->diff, pool);
    return !poll->abandoned;
}

/* Keeps the pools that are pressing, and a few of the others in turn. */
static void choose_pools(struct poll *poll)
{
    size_t count = poll->pools.count, kept = 0;
    for (size_t i = 0; i < count; i++)
        if (poll->pools.items[i].pressing ||
            (i + poll->memory->pool_turn) % count < QUIET_POOLS_AT_ONCE)
            poll->pools.items[kept++] = poll->pools.items[i];
    poll->pools.count = kept;
    poll->memory->pool_turn += QUIET_POOLS_AT_ONCE;
}

static void on_pools(const struct tfc_reply *reply, void *context)
{
    struct poll *poll = resume(context);
    if (worked(poll, reply, "listing agent pools"))
        diff_missing_pools(poll->diff);
    else if (is_unavailable(reply))
        tell_once(poll, &poll->memory->told_of_pools,
                  "the token may not list agent pools, so agents are not watched");
    choose_pools(poll);
    poll_next_step(poll);
}

void poll_list_pools(struct poll *poll)
{
    if (poll->saw_workspaces)
        list(poll, in_organization(poll, "/organizations/%s/agent-pools"), NULL, on_pool_page,
             on_pools);
    else
        poll_next_step(poll);
}

static bool on_agent_page(const struct tfc_reply *reply, void *context)
{
    struct poll *poll = resume(context);
    const cJSON *agent;
    cJSON_ArrayForEach (agent, reply->data)
        diff_add_agent(poll->diff, &poll->pools.items[poll->item], agent);
    return !poll->abandoned;
}

static void on_agents(const struct tfc_reply *reply, void *context)
{
    struct poll *poll = resume(context);
    if (tfc_reply_is_rejection(reply) && poll->memory->refuses_ping_filter)
        poll_complain(poll, "listing agents", reply->error);
    if (worked(poll, reply, "listing agents"))
        diff_judge_pool(poll->diff, &poll->pools.items[poll->item]);
    poll->memory->refuses_ping_filter |= tfc_reply_is_rejection(reply);
    go_on(poll, reply);
}

void poll_list_agents(struct poll *poll)
{
    if (poll->item == poll->pools.count) {
        poll_next_step(poll);
        return;
    }
    const struct diff_pool *pool = &poll->pools.items[poll->item];
    const char *path = poll->memory->refuses_ping_filter
                           ? "/agent-pools/%s/agents"
                           : "/agent-pools/%s/agents?filter%5Blast-ping-since%5D=%s";
    list(poll,
         tfc_path(poll->arena, path, pool->id,
                  timestamp_format(pool->pinged_since / SECOND * SECOND).text),
         NULL, on_agent_page, on_agents);
}
