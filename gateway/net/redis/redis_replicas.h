/* Whether a run must reach a replica before it counts. Redis replicates behind its answers, so a
 * failover would otherwise take back what was acknowledged. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Of one master. All zero is one that is not known to have a replica. */
struct redis_replicas {
    bool awaited;
    int64_t missed_since; /* 0 while there is one */
};

/* Takes in what the master says in INFO. */
void redis_replicas_note(struct redis_replicas *replicas, const char *info, int64_t now);
