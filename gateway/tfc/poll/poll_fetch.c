/* What a round asks of the API. The list of workspaces has most of it. Lists of runs are scarce, so
 * they are asked for only when due, and are put off rather than waited for. */
#include "poll_fetch.h"

#include "gateway/tfc/api/resource.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/log.h"

#define RUN_LIST_INTERVAL (10 * SECOND) /* while no workspace has a new current run */
#define MAX_RUN_PAGES 100
#define FEW_RUNS 3            /* up to so many unfinished runs are asked for one by one */
#define MAX_SINGLE_RUNS 200   /* in a round */
#define QUIET_POOLS_AT_ONCE 5 /* the others wait for their turn */

static void list(struct round *round, const char *path, const char *include, tfc_page *page,
                 tfc_done *done)
{
    struct tfc_call call = {.path = path, .include = include, .background = true};
    tfc_api_list(round->api, &call, page, done, round);
}

static void get(struct round *round, const char *path, const char *include, tfc_done *done)
{
    list(round, path, include, NULL, done);
}

static const char *in_organization(struct round *round, const char *pattern)
{
    return tfc_path(round->arena, pattern, round->organization);
}

/* Every callback starts here. */
static struct round *resume(void *context)
{
    struct round *round = context;
    round->census->now = clock_now();
    return round;
}

/* Whether asking again would be no use: the server or the token is not up to it. */
static bool is_unavailable(const struct tfc_reply *reply)
{
    return tfc_reply_is_denial(reply) || tfc_reply_is_rejection(reply);
}

/* Counts a call that has ended, and says whether it worked. What is unavailable is no fault. */
static bool worked(struct round *round, const struct tfc_reply *reply, const char *what)
{
    round->requests += reply->requests;
    if (reply->error && !is_unavailable(reply))
        round_complain(round, what, reply->error);
    return !reply->error;
}

/* Once a request has failed, the next would likely wait out its timeout too. */
static void go_on(struct round *round, const struct tfc_reply *reply)
{
    if (reply->error && !is_unavailable(reply))
        round_next_step(round);
    else
        round_next_item(round);
}

static void tell_once(const struct round *round, bool *told, const char *consequence)
{
    if (!*told)
        log_warning("polling in part", "source", round->source, "organization", round->organization,
                    "reason", consequence);
    *told = true;
}

/* Workspaces */

static bool on_workspace_page(const struct tfc_reply *reply, void *context)
{
    struct round *round = resume(context);
    const cJSON *workspace;
    cJSON_ArrayForEach (workspace, reply->data)
        census_workspace(round->census, reply, workspace);
    return !round->abandoned;
}

/* Half a list is worth telling, but is no baseline. */
static void on_workspaces(const struct tfc_reply *reply, void *context)
{
    struct round *round = resume(context);
    round->saw_workspaces = worked(round, reply, "listing workspaces");
    if (reply->error)
        round_complain(round, "listing workspaces", reply->error);
    if (reply->error && round->census->baseline)
        round_give_up(round, "listing workspaces", reply->error);
    else
        round_next_step(round);
}

void round_list_workspaces(struct round *round)
{
    list(round, in_organization(round, "/organizations/%s/workspaces"), CENSUS_WORKSPACE_INCLUDE,
         on_workspace_page, on_workspaces);
}

static void on_assessment(const struct tfc_reply *reply, void *context)
{
    struct round *round = resume(context);
    const struct pair *unread = &round->census->unread.items[round->item];
    if (worked(round, reply, "reading an assessment")) {
        census_assessment(round->census, unread->name, reply->data);
    } else if (is_unavailable(reply)) {
        census_assessment_hidden(round->census, unread->name, unread->value);
        tell_once(round, &round->memory->told_of_assessments,
                  "assessments cannot be read, so only webhooks tell of them");
    }
    go_on(round, reply);
}

void round_read_assessments(struct round *round)
{
    const struct pairs *unread = &round->census->unread;
    if (round->item < unread->count && round->saw_workspaces)
        get(round,
            tfc_path(round->arena, "/assessment-results/%s", unread->items[round->item].value),
            NULL, on_assessment);
    else
        round_next_step(round);
}

static void on_missing_workspace(const struct tfc_reply *reply, void *context)
{
    struct round *round = resume(context);
    if (!worked(round, reply, "reading a workspace") && reply->status == 404)
        census_workspace_gone(round->census, round->ids.items[round->item]);
    go_on(round, reply);
}

/* A list that changes between its pages can skip a workspace, so each is asked for by itself. */
void round_read_missing_workspaces(struct round *round)
{
    size_t hidden = 0;
    if (round->item == 0)
        round->ids = round->saw_workspaces ? census_missing_workspaces(round->census, &hidden)
                                           : (struct strings){0};
    if (hidden)
        log_warning("workspaces out of sight", "source", round->source, "organization",
                    round->organization, "count", log_number((int64_t)hidden).text, "reason",
                    "the token may have lost access to them, so their problems stay open");
    if (round->item < round->ids.count)
        get(round, tfc_path(round->arena, "/workspaces/%s", round->ids.items[round->item]), NULL,
            on_missing_workspace);
    else
        round_next_step(round);
}

/* Runs */

static bool may_list_runs(const struct round *round)
{
    return round->census->baseline ||
           tfc_api_run_list_wait(round->api) <= 2 * round->settings->poll;
}

static bool on_run_page(const struct tfc_reply *reply, void *context)
{
    struct round *round = resume(context);
    bool wants_more = census_run_page(round->census, reply) && !round->abandoned;
    if (!wants_more || ++round->run_pages < MAX_RUN_PAGES)
        return wants_more;
    log_warning("polling in part", "source", round->source, "organization", round->organization,
                "reason", "too many runs were missed; of older ones only current runs are told");
    return false;
}

/* A list in any other order would have to be read to its end each time. */
static bool on_organization_page(const struct tfc_reply *reply, void *context)
{
    struct round *round = context;
    bool wants_more = on_run_page(reply, round);
    round->lacks_run_list = !census_is_newest_first(reply) && tfc_reply_has_more(reply);
    return wants_more && !round->lacks_run_list;
}

static void on_runs(const struct tfc_reply *reply, void *context)
{
    struct round *round = resume(context);
    round->lacks_run_list |= is_unavailable(reply);
    round->saw_all_runs = worked(round, reply, "listing runs") || round->lacks_run_list;
    if (round->saw_all_runs)
        round->memory->runs_due = clock_elapsed() + RUN_LIST_INTERVAL;
    if (round->lacks_run_list)
        tell_once(
            round, &round->memory->told_of_runs,
            "the organization's latest runs cannot be listed, so those of each workspace are");
    round_next_step(round);
}

void round_list_runs(struct round *round)
{
    if (round->census->moved.count > 0)
        round->memory->runs_due = 0;
    round->lists_runs =
        round->saw_workspaces && clock_elapsed() >= round->memory->runs_due && may_list_runs(round);
    if (round->lists_runs)
        list(round, in_organization(round, "/organizations/%s/runs"), CENSUS_RUN_INCLUDE,
             on_organization_page, on_runs);
    else
        round_next_step(round);
}

static void on_moved_runs(const struct tfc_reply *reply, void *context)
{
    struct round *round = resume(context);
    worked(round, reply, "listing a workspace's runs");
    go_on(round, reply);
}

/* For a server too old to list an organization's runs. */
void round_list_moved_runs(struct round *round)
{
    const struct strings *moved = &round->census->moved;
    if (round->lacks_run_list && !round->census->baseline && round->item < moved->count &&
        may_list_runs(round))
        list(round, tfc_path(round->arena, "/workspaces/%s/runs", moved->items[round->item]),
             CENSUS_RUN_INCLUDE, on_run_page, on_moved_runs);
    else
        round_next_step(round);
}

static bool on_unfinished_page(const struct tfc_reply *reply, void *context)
{
    struct round *round = resume(context);
    census_run_page(round->census, reply);
    /* A server that ignores the filter would give every run that there ever was. */
    return !census_is_mostly_finished(reply) && !round->abandoned &&
           ++round->run_pages < MAX_RUN_PAGES;
}

static void on_unfinished(const struct tfc_reply *reply, void *context)
{
    struct round *round = resume(context);
    round->saw_unfinished =
        worked(round, reply, "listing unfinished runs") || is_unavailable(reply);
    round_next_step(round);
}

/* Runs that wait long sink far down the list, and need not be their workspace's current one. */
void round_list_unfinished_runs(struct round *round)
{
    round->run_pages = 0;
    if (round->lists_runs && !round->lacks_run_list && may_list_runs(round) &&
        (round->census->baseline || census_missing_runs(round->census).count > FEW_RUNS))
        list(round,
             in_organization(round, "/organizations/%s/runs?filter%5Bstatus_group%5D=non_final"),
             CENSUS_RUN_INCLUDE, on_unfinished_page, on_unfinished);
    else
        round_next_step(round);
}

static void on_missing_run(const struct tfc_reply *reply, void *context)
{
    struct round *round = resume(context);
    if (worked(round, reply, "reading a run"))
        census_run(round->census, reply, reply->data);
    else if (tfc_reply_is_denial(reply))
        census_run_gone(round->census, round->ids.items[round->item]);
    go_on(round, reply);
}

/* Many are left to a round that lists runs, since most of them are merely still waiting. */
void round_read_missing_runs(struct round *round)
{
    if (round->item == 0)
        round->ids = census_missing_runs(round->census);
    bool worth_it = round->ids.count <= FEW_RUNS || round->saw_unfinished || round->lacks_run_list;
    if (round->saw_workspaces && worth_it && round->item < round->ids.count &&
        round->item < MAX_SINGLE_RUNS)
        get(round, tfc_path(round->arena, "/runs/%s", round->ids.items[round->item]),
            CENSUS_RUN_INCLUDE, on_missing_run);
    else
        round_next_step(round);
}

/* Agents */

static bool on_pool_page(const struct tfc_reply *reply, void *context)
{
    struct round *round = resume(context);
    const cJSON *pool;
    cJSON_ArrayForEach (pool, reply->data)
        *ARRAY_ADD(round->arena, &round->pools) = census_pool(round->census, pool);
    return !round->abandoned;
}

/* Keeps the pools that are pressing, and a few of the others in turn. */
static void choose_pools(struct round *round)
{
    size_t count = round->pools.count, kept = 0;
    for (size_t i = 0; i < count; i++)
        if (round->pools.items[i].pressing ||
            (i + round->memory->pool_turn) % count < QUIET_POOLS_AT_ONCE)
            round->pools.items[kept++] = round->pools.items[i];
    round->pools.count = kept;
    round->memory->pool_turn += QUIET_POOLS_AT_ONCE;
}

static void on_pools(const struct tfc_reply *reply, void *context)
{
    struct round *round = resume(context);
    if (worked(round, reply, "listing agent pools"))
        census_missing_pools(round->census);
    else if (is_unavailable(reply))
        tell_once(round, &round->memory->told_of_pools,
                  "the token may not list agent pools, so agents are not watched");
    choose_pools(round);
    round_next_step(round);
}

void round_list_pools(struct round *round)
{
    if (round->saw_workspaces)
        list(round, in_organization(round, "/organizations/%s/agent-pools"), NULL, on_pool_page,
             on_pools);
    else
        round_next_step(round);
}

static bool on_agent_page(const struct tfc_reply *reply, void *context)
{
    struct round *round = resume(context);
    const cJSON *agent;
    cJSON_ArrayForEach (agent, reply->data)
        census_add_agent(round->census, &round->pools.items[round->item], agent);
    return !round->abandoned;
}

static void on_agents(const struct tfc_reply *reply, void *context)
{
    struct round *round = resume(context);
    if (tfc_reply_is_rejection(reply) && round->memory->refuses_ping_filter)
        round_complain(round, "listing agents", reply->error);
    if (worked(round, reply, "listing agents"))
        census_judge_pool(round->census, &round->pools.items[round->item]);
    round->memory->refuses_ping_filter |= tfc_reply_is_rejection(reply);
    go_on(round, reply);
}

void round_list_agents(struct round *round)
{
    if (round->item == round->pools.count) {
        round_next_step(round);
        return;
    }
    const struct census_pool *pool = &round->pools.items[round->item];
    const char *path = round->memory->refuses_ping_filter
                           ? "/agent-pools/%s/agents"
                           : "/agent-pools/%s/agents?filter%5Blast-ping-since%5D=%s";
    list(round,
         tfc_path(round->arena, path, pool->id,
                  timestamp_format(pool->pinged_since / SECOND * SECOND).text),
         NULL, on_agent_page, on_agents);
}
