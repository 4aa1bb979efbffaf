/* A run is sent again only when it is certain that the script did not start; any other failure is
 * the caller's to hear of. */
#include "redis_master.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/log.h"

/* How long a run may spend on redirections, and how many it follows before it pauses between them.
 */
#define PATIENCE SECOND
#define QUICK_DETOURS 3
#define DETOUR_PAUSE_US 20000
#define INFO_INTERVAL SECOND
#define REPLICA_WAIT_MS "700" /* within the second that a link waits for any answer */
#define SLOTS_INTERVAL (10 * SECOND)

/* By the next run the master may be another server, or its name may lead to one. */
static void look_elsewhere(struct redis_master *master)
{
    redis_link_close(&master->link);
    master->asking = false;
    if (master->nodes.count > 0)
        master->endpoint = redis_nodes_next(&master->nodes);
}

static bool refuse(const struct redis_master *master, const char *text, struct error *error)
{
    const char *trace = strstr(text, " script: ");
    return error_set(error, "%s: %.*s", redis_endpoint_format(&master->link.endpoint).text,
                     (int)(trace ? (size_t)(trace - text) : strlen(text)), text);
}

/* Says whether the server is part of a Cluster, or may be. */
static bool read_info(struct redis_master *master, const redisReply *reply)
{
    static const char limit_field[] = "\nmaxmemory:";
    master->info_due = clock_elapsed() + INFO_INTERVAL;
    if (reply->type != REDIS_REPLY_STRING) {
        master->server.frailty = "INFO is refused, so its settings are unknown";
        return true;
    }
    redis_replicas_note(&master->replicas, reply->str, clock_elapsed());
    const char *limit = strstr(reply->str, limit_field);
    master->server.max_memory = limit ? strtoll(limit + strlen(limit_field), NULL, 10) : 0;
    /* Managed services have a replica in place of a file. No key of ours has a TTL, so only the
     * allkeys policies can evict one. */
    bool keeps = strstr(reply->str, "\naof_enabled:1") || master->replicas.awaited;
    bool evicts = strstr(reply->str, "\nmaxmemory_policy:allkeys");
    if (keeps)
        master->server.frailty = evicts ? "maxmemory-policy is allkeys-*" : NULL;
    else
        master->server.frailty =
            evicts ? "appendonly is off, and maxmemory-policy is allkeys-*" : "appendonly is off";
    return strstr(reply->str, "\ncluster_enabled:1");
}

static bool learn(struct redis_master *master, struct error *error)
{
    redisReply *reply = REDIS_LINK_CALL(&master->link, error, "INFO");
    bool good = reply != NULL;
    if (good && reply->type == REDIS_REPLY_ERROR && text_starts_with(reply->str, "NOAUTH"))
        good = refuse(master, "NOAUTH it wants a password, and the URL has none", error);
    bool is_cluster = good && read_info(master, reply) && master->nodes.count > 0;
    freeReplyObject(reply);
    if (!is_cluster || clock_elapsed() < master->slots_due)
        return good;

    master->slots_due = clock_elapsed() + SLOTS_INTERVAL;
    if (!(reply = REDIS_LINK_CALL(&master->link, error, "CLUSTER", "SLOTS")))
        return false;
    redis_nodes_learn(&master->nodes, reply, &master->endpoint);
    freeReplyObject(reply);
    return true;
}

/* All that comes before the script. */
static bool prepare(struct redis_master *master, struct error *error)
{
    struct redis_link *link = &master->link;
    bool has_moved = !redis_endpoint_equal(&link->endpoint, &master->endpoint);
    if (has_moved)
        master->replicas = (struct redis_replicas){0};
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
    if (!redis_follow_redirection(refusal, &master->endpoint))
        return text_starts_with(refusal, "TRYAGAIN");
    /* ASKING is meant for one command, but can be kept up: the slot has no keys but the script's,
     * and a node runs it only if it has them all. */
    master->asking = text_starts_with(refusal, "ASK");
    return true;
}

static bool is_replicated(struct redis_master *master, struct error *error)
{
    if (!master->replicas.awaited || master->wait_refused)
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
            if (++nodes_tried < master->nodes.count && clock_elapsed() < deadline)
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
