/* What a client must know of a Cluster: where it is sent, and whom else it can ask. */
#pragma once

#include "redis_link.h"

#define REDIS_MAX_NODES 16

/* The first is the configured one, and stays. A lone Redis is a Cluster of that one node. */
struct redis_nodes {
    struct redis_endpoint items[REDIS_MAX_NODES];
    size_t count;
    size_t turn;
};

/* From the reply to CLUSTER SLOTS that `source` gave. */
void redis_nodes_learn(struct redis_nodes *nodes, const redisReply *slots,
                       const struct redis_endpoint *source);
/* Each in turn. */
struct redis_endpoint redis_nodes_next(struct redis_nodes *nodes);

/* If `error` is a MOVED or an ASK from `endpoint`, changes that to where it points. */
bool redis_follow_redirection(const char *error, struct redis_endpoint *endpoint);
