/* Getting a run to the master. A run is sent again only when it is certain that the script did not
 * start; any other failure is the caller's to hear of. */
#include "tfbell/gateway/redis.h"

#include <event2/event.h>
#include <stdlib.h>
#include <string.h>

#include "redis_cluster.h"
#include "redis_replicas.h"
#include "redis_sentinel.h"
#include "tfbell/base/hash.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/log.h"

/* How long a run may spend on detours, and how many it takes before it pauses between them. */
#define PATIENCE SECOND
#define QUICK_DETOURS 3
#define DETOUR_PAUSE 20
#define INFO_INTERVAL SECOND
#define REPLICA_WAIT_MS "700" /* within the second that a link waits for any answer */
#define SLOTS_INTERVAL (10 * SECOND)

enum awaited {
    AWAIT_NOTHING,
    AWAIT_SENTINEL,
    AWAIT_INFO,
    AWAIT_SLOTS,
    AWAIT_ASKING,
    AWAIT_SCRIPT,
    AWAIT_REPLICA,
};

struct script_run {
    const struct buffer *packed;
    const struct strings *texts;
    redis_done *done;
    void *context;
    enum awaited awaited;
    int64_t started;
    size_t detours;
    size_t nodes_tried;
    bool with_source;
    redisReply *answer; /* the script's, while a replica is awaited */
};

struct redis {
    struct arena *arena;
    const struct redis_script *script;
    const char *digest;
    struct redis_address login;
    struct redis_network network;

    struct redis_sentinels sentinels;
    struct redis_watch *watch;
    struct redis_nodes nodes;
    struct redis_endpoint master; /* as far as is known; port 0 until Sentinel has answered */
    bool asking;                  /* it is still importing the slot */

    struct redis_link *link;
    struct redis_endpoint linked;
    struct redis_endpoint_text name;
    int64_t info_due, slots_due;
    struct redis_replicas replicas;
    bool wait_refused;
    const char *frailty;
    int64_t max_memory;

    struct script_run run;
    struct event *detour_timer;
};

static void proceed(struct redis *redis);

static void hang_up(struct redis *redis)
{
    redis_link_close(redis->link);
    redis->link = NULL;
}

static void finish(struct redis *redis, const redisReply *reply, const char *cause)
{
    struct script_run run = redis->run;
    redis->run = (struct script_run){0};
    event_del(redis->detour_timer);
    run.done(reply, cause, run.context);
    freeReplyObject(run.answer);
}

static void look_elsewhere(struct redis *redis)
{
    hang_up(redis);
    redis->asking = false;
    if (redis->watch)
        redis_watch_doubt(redis->watch);
    else if (redis->nodes.count > 0)
        redis->master = redis_nodes_next(&redis->nodes);
}

static bool take_detour(struct redis *redis)
{
    struct script_run *run = &redis->run;
    bool quick = ++run->detours <= QUICK_DETOURS;
    if (!quick && clock_elapsed() - run->started >= PATIENCE)
        return false;
    run->awaited = AWAIT_NOTHING;
    clock_arm(redis->detour_timer, quick ? 0 : DETOUR_PAUSE);
    return true;
}

static void on_detour(evutil_socket_t unused, short what, void *context)
{
    (void)unused, (void)what;
    proceed(context);
}

static void on_failed(const char *cause, void *context)
{
    struct redis *redis = context;
    struct script_run *run = &redis->run;
    if (run->awaited == AWAIT_NOTHING) {
        hang_up(redis);
        return;
    }
    look_elsewhere(redis);
    bool may_have_run = run->awaited == AWAIT_SCRIPT || run->awaited == AWAIT_REPLICA;
    if (!may_have_run && ++run->nodes_tried < redis->nodes.count &&
        clock_elapsed() - run->started < PATIENCE)
        proceed(redis);
    else
        finish(redis, NULL, cause);
}

static void send_script(struct redis *redis)
{
    const struct strings *keys = &redis->script->keys;
    struct script_run *run = &redis->run;
    struct log_number key_count = log_number((int64_t)keys->count);
    size_t most = 4 + keys->count + run->texts->count, count = 0;
    const char **words = xcalloc(most, sizeof *words);
    size_t *lengths = xcalloc(most, sizeof *lengths);
    words[count++] = run->with_source ? "EVAL" : "EVALSHA";
    words[count++] = run->with_source ? redis->script->source : redis->digest;
    words[count++] = key_count.text;
    for (size_t i = 0; i < keys->count; i++)
        words[count++] = keys->items[i];
    size_t packed_at = count;
    words[count++] = buffer_text(run->packed);
    for (size_t i = 0; i < run->texts->count; i++)
        words[count++] = run->texts->items[i];
    for (size_t i = 0; i < count; i++)
        lengths[i] = i == packed_at ? run->packed->length : strlen(words[i]);
    redis_link_send(redis->link, count, words, lengths);
    free(words);
    free(lengths);
}

static void on_error(struct redis *redis, const char *text)
{
    bool again = true;
    if (text_starts_with(text, "NOSCRIPT"))
        redis->run.with_source = true;
    else if (redis_follow_redirection(text, &redis->master))
        /* ASKING is meant for one command, but can be kept up: the slot has no keys but the
         * script's, and a node runs it only if it has them all. */
        redis->asking = text_starts_with(text, "ASK");
    else
        again = text_starts_with(text, "TRYAGAIN");
    if (again && take_detour(redis))
        return;

    /* LOADING, BUSY, READONLY, MISCONF, CLUSTERDOWN and the like. By the next run the master may be
     * another server, or the name may lead to one. */
    struct error cause;
    const char *trace = strstr(text, " script: ");
    error_set(&cause, "%s: %.*s", redis->name.text,
              (int)(trace ? (size_t)(trace - text) : strlen(text)), text);
    look_elsewhere(redis);
    finish(redis, NULL, cause.text);
}

/* Says whether the server is part of a Cluster, or may be. */
static bool read_info(struct redis *redis, const redisReply *reply)
{
    static const char limit_field[] = "\nmaxmemory:";
    redis->info_due = clock_elapsed() + INFO_INTERVAL;
    if (reply->type != REDIS_REPLY_STRING) {
        redis->frailty = "INFO is refused, so its settings are unknown";
        return true;
    }
    redis_replicas_note(&redis->replicas, reply->str, clock_elapsed());
    const char *limit = strstr(reply->str, limit_field);
    redis->max_memory = limit ? strtoll(limit + strlen(limit_field), NULL, 10) : 0;
    bool appends = strstr(reply->str, "\naof_enabled:1");
    bool keeps = strstr(reply->str, "\nmaxmemory_policy:noeviction");
    if (appends)
        redis->frailty = keeps ? NULL : "maxmemory-policy is not noeviction";
    else
        redis->frailty = keeps ? "appendonly is off"
                               : "appendonly is off, and maxmemory-policy is not noeviction";
    return strstr(reply->str, "\ncluster_enabled:1");
}

static void on_answer(struct redis *redis, const redisReply *reply)
{
    if (reply->type == REDIS_REPLY_ERROR) {
        on_error(redis, reply->str);
    } else if (redis->replicas.awaited && !redis->wait_refused) {
        redis->run.answer = redis_link_keep_reply(redis->link);
        redis->run.awaited = AWAIT_REPLICA;
        REDIS_LINK_SEND(redis->link, "WAIT", "1", REPLICA_WAIT_MS);
    } else {
        finish(redis, reply, NULL);
    }
}

static void on_waited(struct redis *redis, const redisReply *reply)
{
    const char *error = reply->type == REDIS_REPLY_ERROR ? reply->str : NULL;
    if (error && (text_starts_with(error, "NOPERM") || strstr(error, "unknown command"))) {
        log_warning("redis is not durable", "server", redis->name.text, "cause",
                    "WAIT is refused, so a failover can lose events");
        redis->wait_refused = true;
    }
    if (redis->wait_refused || (!error && reply->integer > 0))
        finish(redis, redis->run.answer, NULL);
    else
        on_error(redis, "no replica confirmed the write");
}

static void on_reply(const redisReply *reply, void *context)
{
    struct redis *redis = context;
    struct script_run *run = &redis->run;
    switch (run->awaited) {
    case AWAIT_INFO:
        if (reply->type == REDIS_REPLY_ERROR && text_starts_with(reply->str, "NOAUTH")) {
            on_error(redis, "NOAUTH it wants a password, and the URL has none");
        } else if (read_info(redis, reply) && redis->nodes.count > 0 &&
                   clock_elapsed() >= redis->slots_due) {
            redis->slots_due = clock_elapsed() + SLOTS_INTERVAL;
            run->awaited = AWAIT_SLOTS;
            REDIS_LINK_SEND(redis->link, "CLUSTER", "SLOTS");
        } else {
            proceed(redis);
        }
        break;
    case AWAIT_SLOTS:
        redis_nodes_learn(&redis->nodes, reply, &redis->linked);
        proceed(redis);
        break;
    case AWAIT_ASKING:
        run->awaited = AWAIT_SCRIPT;
        send_script(redis);
        break;
    case AWAIT_SCRIPT:
        on_answer(redis, reply);
        break;
    case AWAIT_REPLICA:
        on_waited(redis, reply);
        break;
    case AWAIT_NOTHING:
    case AWAIT_SENTINEL:
        break;
    }
}

static void connect_to_master(struct redis *redis)
{
    hang_up(redis);
    if (!redis_endpoint_equal(&redis->linked, &redis->master))
        redis->replicas = (struct redis_replicas){0};
    redis->linked = redis->master;
    redis->name = redis_endpoint_format(&redis->master);
    redis->info_due = redis->slots_due = INT64_MIN;
    redis->link = redis_link_open(&redis->network, &redis->master, &redis->login,
                                  (struct redis_link_handler){on_reply, on_failed, redis});
}

/* Takes the run's next step. */
static void proceed(struct redis *redis)
{
    struct script_run *run = &redis->run;
    if (redis->master.port == 0) {
        run->awaited = AWAIT_SENTINEL;
        return;
    }
    if (!redis->link || !redis_endpoint_equal(&redis->linked, &redis->master))
        connect_to_master(redis);
    if (clock_elapsed() >= redis->info_due) {
        run->awaited = AWAIT_INFO;
        REDIS_LINK_SEND(redis->link, "INFO");
    } else if (redis->asking) {
        run->awaited = AWAIT_ASKING;
        REDIS_LINK_SEND(redis->link, "ASKING");
    } else {
        run->awaited = AWAIT_SCRIPT;
        send_script(redis);
    }
}

void redis_run(struct redis *redis, const struct buffer *packed, const struct strings *texts,
               redis_done *done, void *context)
{
    CHECK(!redis->run.done);
    redis->run = (struct script_run){.packed = packed,
                                     .texts = texts,
                                     .done = done,
                                     .context = context,
                                     .started = clock_elapsed()};
    proceed(redis);
}

static void on_sentinel_report(const struct redis_endpoint *master, const char *cause,
                               void *context)
{
    struct redis *redis = context;
    if (master)
        redis->master = *master;
    if (redis->run.awaited != AWAIT_SENTINEL)
        return;
    if (master)
        proceed(redis);
    else
        finish(redis, NULL, cause);
}

struct redis_server redis_server(const struct redis *redis)
{
    return (struct redis_server){redis->name.text, redis->frailty, redis->max_memory};
}

/* ---- Life cycle. */

static bool read_sentinels(struct redis *redis, const struct redis_settings *settings,
                           struct error *error)
{
    struct arena *arena = redis->arena;
    if (!text_or(settings->master, NULL))
        return error_set(error, "`sentinels` needs `master`, the name that they know it by");
    redis->sentinels.master = arena_strdup(arena, settings->master);
    for (size_t i = 0; i < settings->sentinels.count; i++) {
        const char *url = settings->sentinels.items[i];
        if (!strstr(url, "://"))
            url = arena_printf(arena, "%s://%s", redis->login.tls ? "rediss" : "redis",
                               url + strspn(url, " \t"));
        struct redis_address *address = ARRAY_ADD(arena, &redis->sentinels.addresses);
        if (!redis_address_parse(arena, url, REDIS_SENTINEL_PORT, address, error))
            return error_prefix(error, "sentinel %zu", i + 1);
        address->database = 0;
    }
    /* Whoever encrypts the question does not want the data in the clear. */
    if (!settings->url)
        redis->login.tls = redis->sentinels.addresses.items[0].tls;
    return true;
}

static bool needs_tls(const struct redis *redis)
{
    for (size_t i = 0; i < redis->sentinels.addresses.count; i++)
        if (redis->sentinels.addresses.items[i].tls)
            return true;
    return redis->login.tls;
}

static bool read_addresses(struct redis *redis, const struct redis_settings *settings,
                           struct error *error)
{
    if (settings->url &&
        !redis_address_parse(redis->arena, settings->url, REDIS_PORT, &redis->login, error))
        return false;
    if (settings->sentinels.count > 0) {
        if (!read_sentinels(redis, settings, error))
            return false;
    } else if (!settings->url || settings->master) {
        return error_set(error, "give either `url`, or `sentinels` and `master`");
    } else {
        redis->master = redis->login.endpoint;
        redis->nodes.items[redis->nodes.count++] = redis->master;
    }
    return true;
}

static bool read_settings(struct redis *redis, const struct redis_settings *settings,
                          struct error *error)
{
    if (!read_addresses(redis, settings, error))
        return false;
    if (!needs_tls(redis))
        return true;
    redis->network.tls = redis_tls_new(settings->ca_file, error);
    return redis->network.tls != NULL;
}

static const char *digest_of(struct arena *arena, const char *source)
{
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned length = 0;
    CHECK(EVP_Digest(source, strlen(source), digest, &length, EVP_sha1(), NULL) == 1);
    struct buffer hex = {0};
    hex_encode(&hex, digest, length);
    return buffer_finish(&hex, arena);
}

static void attach(struct redis *redis, struct event_base *base)
{
    redis->network.base = base;
    redis->network.resolver = redis_resolver_new(base);
    redis->detour_timer = evtimer_new(base, on_detour, redis);
    CHECK(redis->detour_timer);
    if (redis->sentinels.addresses.count > 0)
        redis->watch =
            redis_watch_start(&redis->network, &redis->sentinels, on_sentinel_report, redis);
}

static void detach(struct redis *redis)
{
    freeReplyObject(redis->run.answer);
    redis->run = (struct script_run){0};
    hang_up(redis);
    redis_watch_stop(redis->watch);
    event_free(redis->detour_timer);
    redis_resolver_free(redis->network.resolver);
}

struct redis *redis_new(struct event_base *base, const struct redis_settings *settings,
                        const struct redis_script *script, struct error *error)
{
    struct arena *arena = arena_new();
    struct redis *redis = ARENA_NEW(arena, struct redis);
    redis->arena = arena;
    redis->script = script;
    redis->digest = digest_of(arena, script->source);
    if (!read_settings(redis, settings, error)) {
        arena_free(arena);
        return NULL;
    }
    attach(redis, base);
    return redis;
}

static bool same_server(const struct redis_address *a, const struct redis_address *b)
{
    return redis_endpoint_equal(&a->endpoint, &b->endpoint) && a->database == b->database &&
           a->tls == b->tls;
}

static bool same_servers(const struct redis *a, const struct redis *b)
{
    bool same = same_server(&a->login, &b->login) &&
                text_equal(a->sentinels.master, b->sentinels.master) &&
                a->sentinels.addresses.count == b->sentinels.addresses.count;
    for (size_t i = 0; same && i < a->sentinels.addresses.count; i++)
        same = same_server(&a->sentinels.addresses.items[i], &b->sentinels.addresses.items[i]);
    return same;
}

static void copy_login(struct arena *arena, struct redis_address *to,
                       const struct redis_address *from)
{
    if (!text_equal(to->user, from->user))
        to->user = arena_strdup(arena, from->user);
    if (!text_equal(to->password, from->password))
        to->password = arena_strdup(arena, from->password);
}

bool redis_update_logins(struct redis *redis, const struct redis_settings *settings)
{
    struct redis wanted = {.arena = arena_new()};
    struct error ignored;
    bool same = read_addresses(&wanted, settings, &ignored) && same_servers(redis, &wanted);
    if (same)
        copy_login(redis->arena, &redis->login, &wanted.login);
    for (size_t i = 0; same && i < wanted.sentinels.addresses.count; i++)
        copy_login(redis->arena, &redis->sentinels.addresses.items[i],
                   &wanted.sentinels.addresses.items[i]);
    arena_free(wanted.arena);
    return same;
}

void redis_move(struct redis *redis, struct event_base *base)
{
    detach(redis);
    attach(redis, base);
}

void redis_free(struct redis *redis)
{
    detach(redis);
    SSL_CTX_free(redis->network.tls);
    arena_free(redis->arena);
}
