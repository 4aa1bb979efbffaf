/* Getting one run of the script to the master. It blocks, so it belongs on a worker thread. */
#pragma once

#include "redis_link.h"
#include "tfbell/gateway/redis.h"

#define REDIS_MAX_NODES 16

struct redis_master {
    const struct redis_script *script;
    const char *digest;
    struct redis_address login;
    struct redis_endpoint endpoint; /* as far as is known */

    /* The configured node stays first. A lone Redis is a Cluster of one; Sentinel has none. */
    struct redis_endpoint nodes[REDIS_MAX_NODES];
    size_t node_count, turn;

    struct redis_link link;
    struct redis_server server;   /* but for its name */
    bool awaits_replica;          /* a run counts only once a replica has it */
    int64_t replica_missed_since; /* 0 while it has a live one */
    int64_t info_due, slots_due;
    bool asking; /* it is still importing the slot */
    bool wait_refused;
};

/* Gives the script's reply, which the caller frees, or NULL. */
redisReply *redis_master_run(struct redis_master *master, const struct buffer *packed,
                             const struct strings *texts, struct error *error);
