/* A census compares what one poll of one organization sees with the notes of the polls before. It
 * brings the notes up to date and collects the events that the differences stand for. It does no
 * I/O and reads no clock. Any part may be left out, as when a request fails: the notes stay true,
 * and a later census finds what this one did not. */
#pragma once

#include "notes.h"
#include "tfbell/gateway/tfc_api.h"
#include "tfbell/rules/problem.h"

#define CENSUS_WORKSPACE_INCLUDE \
    TFC_FACTS_INCLUDE ",organization,current_run,current_assessment_result"
#define CENSUS_RUN_INCLUDE "created_by"

struct finding {
    struct tf_event event;
    int64_t run_created; /* with `number`, it orders events of the same second */
    size_t number;
};

struct census {
    struct arena *arena;
    struct notes *notes;
    const char *source;
    const char *organization; /* as the server spells it, once a workspace has shown that */
    const struct tfc_settings *settings;
    int64_t began;
    int64_t now; /* the caller keeps it current */

    bool baseline;          /* it is the first ever */
    int64_t horizon;        /* every run that was created before this is accounted for */
    int64_t newest_run;     /* when the newest that it has seen was created */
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

/* The census belongs to `arena`. */
struct census *census_begin(struct arena *arena, struct notes *notes, const char *source,
                            const char *organization, const struct tfc_settings *settings,
                            int64_t now);
/* Gives the events, oldest first. `saw_all_runs` moves the horizon. */
struct tf_events census_finish(struct census *census, bool saw_all_runs);

/* Workspaces come first, since everything else is told in their terms. */
void census_workspace(struct census *census, const struct tfc_reply *reply, const cJSON *workspace);
/* After a complete list: the ids of those that were not in it, and which are to be asked for. Gives
 * none, but their number in `*hidden`, if so many are gone that the token has likelier lost sight
 * of them; those are forgotten. */
struct strings census_missing_workspaces(struct census *census, size_t *hidden);
void census_workspace_gone(struct census *census, const char *id);

void census_assessment(struct census *census, const char *workspace_id, const cJSON *result);
/* There is a new one, but the token may not read it. */
void census_assessment_hidden(struct census *census, const char *workspace_id, const char *id);
/* Closes an open problem, whoever opened it, if what has been seen shows that it is over. */
void census_problem(struct census *census, const struct problem *problem);

void census_run(struct census *census, const struct tfc_reply *reply, const cJSON *run);
/* Takes a page of runs, and says whether the next may still hold news. */
bool census_run_page(struct census *census, const struct tfc_reply *reply);
bool census_is_newest_first(const struct tfc_reply *page);
bool census_is_mostly_finished(const struct tfc_reply *page);
/* The ids of unfinished runs that this census has not seen. */
struct strings census_missing_runs(struct census *census);
void census_run_gone(struct census *census, const char *id);

struct census_agent {
    const char *id, *name, *status;
    int64_t pinged;
};

struct census_pool {
    const char *id, *name;
    int64_t agent_count;
    int64_t pinged_since; /* agents that have been silent for longer need not be asked for */
    bool pressing;        /* its count has changed, or runs depend on it */
    ARRAY(struct census_agent) agents;
};

/* Pools come after runs. Each of a pool's agents is added, and then the pool is judged. */
struct census_pool census_pool(struct census *census, const cJSON *pool);
void census_add_agent(struct census *census, struct census_pool *pool, const cJSON *agent);
void census_judge_pool(struct census *census, const struct census_pool *pool);
/* After a complete list of pools. */
void census_missing_pools(struct census *census);
