/* All keys share a slot, so there is no slot map to keep: any node will point to the right one.
 * Where a node gives an empty host, it means its own. */
#include "redis_cluster.h"

#include <stdlib.h>
#include <string.h>

#include "tfbell/base/text.h"

/* A range of slots is its first, its last, and then its nodes. */
#define FIRST_NODE_OF_RANGE 2

static bool set_endpoint(struct redis_endpoint *endpoint, const char *host, size_t length,
                         long long port, const struct redis_endpoint *source)
{
    if (length == 0)
        return redis_endpoint_set(endpoint, source->host, strlen(source->host), port);
    return redis_endpoint_set(endpoint, host, length, port);
}

static void learn_node(struct redis_nodes *nodes, const redisReply *node,
                       const struct redis_endpoint *source)
{
    struct redis_endpoint endpoint;
    if (node->elements < 2 || nodes->count == REDIS_MAX_NODES ||
        !set_endpoint(&endpoint, node->element[0]->str, node->element[0]->len,
                      node->element[1]->integer, source))
        return;
    for (size_t i = 0; i < nodes->count; i++)
        if (redis_endpoint_equal(&nodes->items[i], &endpoint))
            return;
    nodes->items[nodes->count++] = endpoint;
}

void redis_nodes_learn(struct redis_nodes *nodes, const redisReply *slots,
                       const struct redis_endpoint *source)
{
    if (slots->type != REDIS_REPLY_ARRAY || slots->elements == 0)
        return;
    nodes->count = 1;
    for (size_t i = 0; i < slots->elements; i++)
        for (size_t n = FIRST_NODE_OF_RANGE; n < slots->element[i]->elements; n++)
            learn_node(nodes, slots->element[i]->element[n], source);
}

struct redis_endpoint redis_nodes_next(struct redis_nodes *nodes)
{
    return nodes->items[++nodes->turn % nodes->count];
}

/* "MOVED 3999 10.0.0.7:6379"; an IPv6 address has no brackets. */
bool redis_follow_redirection(const char *error, struct redis_endpoint *endpoint)
{
    if (!text_starts_with(error, "MOVED ") && !text_starts_with(error, "ASK "))
        return false;
    const char *host = strrchr(error, ' ') + 1;
    const char *colon = strrchr(host, ':');
    return colon && set_endpoint(endpoint, host, (size_t)(colon - host),
                                 strtoll(colon + 1, NULL, 10), endpoint);
}
