/* Checking many folders side by side. */
#pragma once

#include "deliver.h"
#include "verdict.h"

struct batch_plan {
    const struct invocation *invocation;
    const struct audience *audience;
    struct pairs folders;       /* name and path */
    struct drift_target target; /* but for its directory */
    struct tf_event blank;      /* what the flags say of every event */
    size_t jobs;
    bool all_workspaces, prints_json;
};

struct batch_result {
    ARRAY(struct drift_verdict) verdicts; /* by name */
    bool all_sent;
};

/* Sends each result, and prints it as JSON if it is to, without waiting for the rest. */
struct batch_result drift_batch_run(const struct batch_plan *plan);
