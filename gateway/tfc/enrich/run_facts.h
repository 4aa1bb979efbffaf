/* What the API's documents about a run add to its event. Nothing here does I/O. */
#pragma once

#include "enrichment.h"

#define COMMIT_INCLUDE "configuration_version.ingress_attributes"
#define RUN_FACTS_INCLUDE "plan,apply,created_by,cost_estimate,task_stages," COMMIT_INCLUDE
/* As much of that as a list of workspaces can include. */
#define CURRENT_RUN_INCLUDE \
    "current_run,current_run.plan,current_run.apply,current_run." COMMIT_INCLUDE

/* Takes all that RUN_FACTS_INCLUDE brings, and opens the gap of PART_STOPPERS if a policy or a run
 * task may have stopped the run. Gives the URL of the log of the phase that failed, or NULL. */
const char *run_facts_add(struct arena *arena, struct enrichment *enrichment,
                          const struct tfc_reply *reply, const cJSON *run);

/* The facts of a listed workspace's current run, as text for the cache; NULL if it has none. */
const char *run_facts_encode(const struct tfc_reply *reply, const cJSON *workspace);
/* Takes those facts, unless they are of another run or from before the event. `text` may be NULL.
 */
bool run_facts_add_encoded(struct arena *arena, struct enrichment *enrichment, const char *text);

/* Whether a task stage holds its run up; and whether an older Sentinel policy check may. */
bool run_stage_has_failed(const cJSON *stage);
bool run_has_policy_checks(const cJSON *run);
/* Adds "policy NAME" or "run task NAME" for each failure that is not merely advisory, from a task
 * stage with its results, a list of policy set outcomes, or a list of policy checks. */
void run_name_stoppers(struct arena *arena, const struct tfc_reply *reply, struct strings *names);
