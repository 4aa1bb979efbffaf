/* A run is sent again only when it is certain that the script did not start; any other failure is
 * the caller's to hear of. */
#include "redis_master.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/log.h"

/* How long a run may spend on redirections, and how many it follows without a pause. */
#define PATIENCE SECOND
#define QUICK_DETOURS 3
#define DETOUR_PAUSE_US 20000
#define INFO_INTERVAL SECOND
#define REPLICA_WAIT_MS "700" /* within the second that a link waits for any answer */
#define REPLICA_GRACE (10 * SECOND)
#define MAX_LAG_SECONDS 2 /* a healthy replica reports every second */
#define SLOTS_INTERVAL (10 * SECOND)
#define FIRST_NODE_OF_RANGE 2 /* a range of slots is its first, its last, and then its nodes */

/* ---- Cluster. All keys share a slot, so there is no slot map to keep: any node will point to the
 * right one. */

/* Where a node gives an empty host, it means its own. */
static bool read_endpoint(const struct redis_master *master, const char *host, size_t length,
                          long long port, struct redis_endpoint *endpoint)
{
    const char *own = master->endpoint.host;
    return length > 0 ? redis_endpoint_set(endpoint, host, length, port)
                      : redis_endpoint_set(endpoint, own, strlen(own), port);
}

static void learn_node(struct redis_master *master, const redisReply *node)
{
    struct redis_endpoint endpoint;
    if (node->elements < 2 || master->node_count == REDIS_MAX_NODES ||
        !read_endpoint(master, node->element[0]->str, node->element[0]->len,
                       node->element[1]->integer, &endpoint))
        return;
    for (size_t i = 0; i < master->node_count; i++)
        if (redis_endpoint_equal(&master->nodes[i], &endpoint))
            return;
    master->nodes[master->node_count++] = endpoint;
}

static void learn_nodes(struct redis_master *master, const redisReply *slots)
{
    if (slots->type != REDIS_REPLY_ARRAY || slots->elements == 0)
        return;
    master->node_count = 1;
    for (size_t i = 0; i < slots->elements; i++)
        for (size_t n = FIRST_NODE_OF_RANGE; n < slots->element[i]->elements; n++)
            learn_node(master, slots->element[i]->element[n]);
}

/* "MOVED 3999 10.0.0.7:6379"; an IPv6 address has no brackets. */
static bool follow_redirection(struct redis_master *master, const char *refusal)
{
    if (!text_starts_with(refusal, "MOVED ") && !text_starts_with(refusal, "ASK "))
        return false;
    const char *host = strrchr(refusal, ' ') + 1;
    const char *colon = strrchr(host, ':');
    return colon && read_endpoint(master, host, (size_t)(colon - host),
                                  strtoll(colon + 1, NULL, 10), &master->endpoint);
}

/* By the next run the master may be another server, or its name may lead to one. */
static void look_elsewhere(struct redis_master *master)
{
    redis_link_close(&master->link);
    master->asking = false;
    if (master->node_count > 0)
        master->endpoint = master->nodes[++master->turn % master->node_count];
}

/* ---- What INFO says. */

static long long number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found ? strtoll(found + strlen(label), NULL, 10) : 0;
}

/* A replica that is still loading its first copy is online, at offset 0. */
static bool has_live_replica(const char *info)
{
    for (const char *at = info; (at = strstr(at, ",state=online,")); at++)
        if (number_after(at, ",offset=") > 0 && number_after(at, ",lag=") <= MAX_LAG_SECONDS)
            return true;
    return false;
}

/* Redis replicates behind its answers, so a failover could take back what was acknowledged. A
 * replica that vanishes may be dead, or may be the new master: the old one cannot tell, and goes on
 * taking writes. So it is awaited for as long as it takes to hear of a failover. */
static void note_replicas(struct redis_master *master, const char *info)
{
    bool demanded = strstr(info, "\nmin_slaves_good_slaves:"); /* by min-replicas-to-write */
    if (demanded || has_live_replica(info)) {
        master->awaits_replica = true;
        master->replica_missed_since = 0;
    } else if (master->replica_missed_since == 0) {
        master->replica_missed_since = clock_elapsed();
    } else if (clock_elapsed() - master->replica_missed_since >= REPLICA_GRACE) {
        master->awaits_replica = false;
    }
}

/* Says whether the server is part of a Cluster, or may be. */
static bool read_info(struct redis_master *master, const redisReply *reply)
{
    master->info_due = clock_elapsed() + INFO_INTERVAL;
    if (reply->type != REDIS_REPLY_STRING) {
        master->server.frailty = "INFO is refused, so its settings are unknown";
        return true;
    }
    note_replicas(master, reply->str);
    master->server.max_memory = number_after(reply->str, "\nmaxmemory:");
    /* Managed services have a replica in place of a file. No key of ours has a TTL, so only the
     * allkeys policies can evict one. */
    bool keeps = strstr(reply->str, "\naof_enabled:1") || master->awaits_replica;
    bool evicts = strstr(reply->str, "\nmaxmemory_policy:allkeys");
    if (keeps)
        master->server.frailty = evicts ? "maxmemory-policy is allkeys-*" : NULL;
    else
        master->server.frailty =
            evicts ? "appendonly is off, and maxmemory-policy is allkeys-*" : "appendonly is off";
    return strstr(reply->str, "\ncluster_enabled:1");
}

/* ---- A run. */

static bool refuse(const struct redis_master *master, const char *text, struct error *error)
{
    const char *trace = strstr(text, " script: ");
    return error_set(error, "%s: %.*s", redis_endpoint_format(&master->link.endpoint).text,
                     (int)(trace ? (size_t)(trace - text) : strlen(text)), text);
}

static bool learn(struct redis_master *master, struct error *error)
{
    redisReply *reply = REDIS_LINK_CALL(&master->link, error, "INFO");
    bool good = reply != NULL;
    if (good && reply->type == REDIS_REPLY_ERROR && text_starts_with(reply->str, "NOAUTH"))
        good = refuse(master, "NOAUTH it wants a password, and the URL has none", error);
    bool is_cluster = good && read_info(master, reply) && master->node_count > 0;
    freeReplyObject(reply);
    if (!is_cluster || clock_elapsed() < master->slots_due)
        return good;

    master->slots_due = clock_elapsed() + SLOTS_INTERVAL;
    if (!(reply = REDIS_LINK_CALL(&master->link, error, "CLUSTER", "SLOTS")))
        return false;
    learn_nodes(master, reply);
    freeReplyObject(reply);
    return true;
}

/* Connects, and sends the commands that must come before the script. */
static bool prepare(struct redis_master *master, struct error *error)
{
    struct redis_link *link = &master->link;
    bool has_moved = !redis_endpoint_equal(&link->endpoint, &master->endpoint);
    if (has_moved)
        master->awaits_replica = false;
    if (has_moved || !redis_link_is_open(link)) {
        master->info_due = master->slots_due = INT64_MIN;
        if (!redis_link_open(link, &master->endpoint, &master->login, error))
            return false;
    }
    if (clock_elapsed() >= master->info_due && !learn(master, error))
        return false;
    if (master->asking)
        freeReplyObject(REDIS_LINK_CALL(link, error, "ASKING"));
    return link->stream != NULL;
}

static redisReply *call_script(struct redis_master *master, bool with_source,
                               const struct buffer *packed, const struct strings *texts,
                               struct error *error)
{
    const struct strings *keys = &master->script->keys;
    struct log_number key_count = log_number((int64_t)keys->count);
    size_t most = 4 + keys->count + texts->count, count = 0;
    const char **words = xcalloc(most, sizeof *words);
    size_t *lengths = xcalloc(most, sizeof *lengths);
    words[count++] = with_source ? "EVAL" : "EVALSHA";
    words[count++] = with_source ? master->script->source : master->digest;
    words[count++] = key_count.text;
    for (size_t i = 0; i < keys->count; i++)
        words[count++] = keys->items[i];
    size_t packed_at = count;
    words[count++] = buffer_text(packed);
    for (size_t i = 0; i < texts->count; i++)
        words[count++] = texts->items[i];
    for (size_t i = 0; i < count; i++)
        lengths[i] = i == packed_at ? packed->length : strlen(words[i]);
    redisReply *reply = redis_link_call(&master->link, error, count, words, lengths);
    free(words);
    free(lengths);
    return reply;
}

/* False after LOADING, BUSY, READONLY, MISCONF, CLUSTERDOWN and the like. */
static bool may_run_again(struct redis_master *master, const char *refusal, bool *with_source)
{
    if (text_starts_with(refusal, "NOSCRIPT"))
        return *with_source = true;
    if (!follow_redirection(master, refusal))
        return text_starts_with(refusal, "TRYAGAIN");
    /* ASKING is meant for one command, but can be kept up: the slot has no keys but the script's,
     * and a node runs it only if it has them all. */
    master->asking = text_starts_with(refusal, "ASK");
    return true;
}

static bool is_replicated(struct redis_master *master, struct error *error)
{
    if (!master->awaits_replica || master->wait_refused)
        return true;
    redisReply *reply = REDIS_LINK_CALL(&master->link, error, "WAIT", "1", REPLICA_WAIT_MS);
    if (!reply)
        return false;
    const char *refusal = reply->type == REDIS_REPLY_ERROR ? reply->str : NULL;
    if (refusal && (text_starts_with(refusal, "NOPERM") || strstr(refusal, "unknown command"))) {
        log_warning("redis is not durable", "server", redis_endpoint_format(&master->endpoint).text,
                    "cause", "WAIT is refused, so a failover can lose events");
        master->wait_refused = true;
    }
    bool confirmed = master->wait_refused || (!refusal && reply->integer > 0);
    freeReplyObject(reply);
    return confirmed || refuse(master, "no replica confirmed the write", error);
}

redisReply *redis_master_run(struct redis_master *master, const struct buffer *packed,
                             const struct strings *texts, struct error *error)
{
    int64_t deadline = clock_elapsed() + PATIENCE;
    bool with_source = false;
    for (size_t nodes_tried = 0, detours = 0;;) {
        if (!prepare(master, error)) {
            look_elsewhere(master);
            if (++nodes_tried < master->node_count && clock_elapsed() < deadline)
                continue;
            return NULL;
        }
        redisReply *reply = call_script(master, with_source, packed, texts, error);
        bool is_refused = reply && reply->type == REDIS_REPLY_ERROR;
        if (reply && !is_refused && is_replicated(master, error))
            return reply;
        bool again = is_refused && may_run_again(master, reply->str, &with_source) &&
                     (++detours <= QUICK_DETOURS || clock_elapsed() < deadline);
        if (is_refused)
            refuse(master, reply->str, error);
        freeReplyObject(reply);
        if (!again) {
            look_elsewhere(master);
            return NULL;
        }
        if (detours > QUICK_DETOURS)
            usleep(DETOUR_PAUSE_US);
    }
}
