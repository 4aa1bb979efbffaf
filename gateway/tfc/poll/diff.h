/* A diff compares what one poll of one organization sees with the notes of the polls before. It
 * brings the notes up to date and collects the events that the differences stand for. It does no
 * I/O and reads no clock. Any part may be left out, as when a request fails: the notes stay true,
 * and a later diff finds what this one did not. */
#pragma once

#include "notes.h"
#include "tfbell/gateway/tfc_api.h"
#include "tfbell/rules/problem.h"

struct finding {
    struct tf_event event;
    int64_t run_created; /* with `number`, it orders events of the same second */
    size_t number;
};

struct diff {
    struct arena *arena;
    struct arena *scratch; /* lasts until the next diff_resume */
    struct notes *notes;
    const char *source;
    const char *organization; /* as the server spells it, once a workspace has shown that */
    const struct tfc_settings *settings;
    int64_t began, now;

    bool baseline;          /* the organization has never been polled */
    int64_t horizon;        /* every run that was created before this is accounted for */
    int64_t newest_run;     /* when the newest run seen so far was created */
    struct table seen;      /* a set of the ids of workspaces, runs and pools */
    struct table listed;    /* workspace names, to ids */
    struct table formerly;  /* names that workspaces have had, to ids */
    struct table newcomers; /* names of workspaces that are new, to when they were created */
    struct table backlogs;  /* by pool, once `has_backlogs` */
    bool has_backlogs;
    ARRAY(struct finding) findings;

    /* What the list of workspaces leaves to be asked. */
    struct strings moved; /* workspaces with a new current run */
    struct pairs unread;  /* workspaces, and an assessment of each that was not included */
};

/* The diff belongs to `arena`. */
struct diff *diff_begin(struct arena *arena, struct notes *notes, const char *source,
                        const char *organization, const struct tfc_settings *settings, int64_t now);
/* Comes before each answer that is fed in. */
void diff_resume(struct diff *diff, int64_t now);
/* Gives the events, oldest first. `saw_all_runs` moves the horizon. */
struct tf_events diff_finish(struct diff *diff, bool saw_all_runs);

/* Workspaces come first, since everything else is told in their terms. */
void diff_workspace(struct diff *diff, const struct tfc_reply *reply, const cJSON *workspace);
/* After a complete list: the ids of those that were not in it, and which are to be asked for. Gives
 * none, but their number in `*hidden`, if so many are gone that the token has likelier lost sight
 * of them; those are forgotten. */
struct strings diff_missing_workspaces(struct diff *diff, size_t *hidden);
void diff_workspace_gone(struct diff *diff, const char *id);

void diff_assessment(struct diff *diff, const char *workspace_id, const cJSON *result);
/* There is a new assessment, but the token may not read it. */
void diff_assessment_hidden(struct diff *diff, const char *workspace_id, const char *id);
/* Closes an open problem, whoever opened it, if what has been seen shows that it is over. */
void diff_problem(struct diff *diff, const struct problem *problem);

void diff_run(struct diff *diff, const struct tfc_reply *reply, const cJSON *run);
/* Takes a page of runs, and says whether the next may still hold news. */
bool diff_run_page(struct diff *diff, const struct tfc_reply *reply);
bool diff_is_newest_first(const struct tfc_reply *page);
bool diff_is_mostly_finished(const struct tfc_reply *page);
/* The ids of unfinished runs that this diff has not seen. */
struct strings diff_missing_runs(struct diff *diff);
void diff_run_gone(struct diff *diff, const char *id);

struct diff_agent {
    const char *id, *name, *status;
    int64_t pinged;
    bool lost; /* agent.lost has been yielded, and agent.recovered has not */
};

struct diff_pool {
    const char *id, *name;
    int64_t agent_count;
    int64_t pinged_since; /* agents that have been silent for longer need not be asked for */
    bool pressing;        /* its count has changed, or runs depend on it */
    ARRAY(struct diff_agent) agents;
};

/* Pools come after runs. Each of a pool's agents is added, and then the pool is judged. */
struct diff_pool diff_pool(struct diff *diff, const cJSON *pool);
void diff_add_agent(struct diff *diff, struct diff_pool *pool, const cJSON *agent);
void diff_judge_pool(struct diff *diff, const struct diff_pool *pool);
/* After a complete list of pools. */
void diff_missing_pools(struct diff *diff);
