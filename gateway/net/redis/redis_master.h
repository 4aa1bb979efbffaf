/* Getting one run of the script to the master. It blocks, so it belongs on a worker thread. */
#pragma once

#include "redis_cluster.h"
#include "redis_replicas.h"
#include "tfbell/gateway/redis.h"

struct redis_master {
    const struct redis_script *script;
    const char *digest;
    struct redis_address login;
    struct redis_endpoint endpoint; /* as far as is known */
    struct redis_nodes nodes;       /* none under Sentinel */

    struct redis_link link;
    struct redis_server server; /* but for its name */
    struct redis_replicas replicas;
    int64_t info_due, slots_due;
    bool asking; /* it is still importing the slot */
    bool wait_refused;
};

/* Gives the script's reply, which the caller frees, or NULL. */
redisReply *redis_master_run(struct redis_master *master, const struct buffer *packed,
                             const struct strings *texts, struct error *error);
