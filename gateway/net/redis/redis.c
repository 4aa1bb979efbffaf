/* The loop's side of Redis: it reads the settings, and hands each run to a thread. */
#include "tfbell/gateway/redis.h"

#include <openssl/sha.h>
#include <string.h>

#include "redis_master.h"
#include "redis_sentinel.h"
#include "tfbell/base/hash.h"
#include "tfbell/gateway/worker.h"

struct redis {
    struct arena *arena;
    struct redis_address login;
    struct redis_sentinels sentinels;
    struct redis_watch *watch;
    struct redis_endpoint named; /* by Sentinel; port 0 until one has answered */
    struct redis_endpoint_text name;
    struct redis_server server;
    struct worker_pool *thread;

    redis_done *done; /* NULL unless a run is out */
    void *context;
    bool awaits_sentinel;

    /* The thread's, while a run is out. */
    struct redis_master master;
    const struct buffer *packed;
    const struct strings *texts;
    redisReply *reply;
    struct error error;
};

static void finish(struct redis *redis, redisReply *reply, const char *cause)
{
    redis_done *done = redis->done;
    redis->done = NULL;
    redis->awaits_sentinel = false;
    done(reply, reply ? NULL : cause, redis->context);
    freeReplyObject(reply);
}

static void run(void *context)
{
    struct redis *redis = context;
    redis->reply = redis_master_run(&redis->master, redis->packed, redis->texts, &redis->error);
}

static void on_run(void *context)
{
    struct redis *redis = context;
    struct error cause = redis->error; /* the next run may start before this is used */
    redis->name = redis_endpoint_format(&redis->master.link.endpoint);
    redis->server = redis->master.server;
    redis->server.name = redis->name.text;
    if (!redis->reply && redis->watch)
        redis_watch_doubt(redis->watch);
    finish(redis, redis->reply, cause.text);
}

static void start(struct redis *redis)
{
    redis->awaits_sentinel = redis->watch && redis->named.port == 0;
    if (redis->awaits_sentinel)
        return;
    if (redis->watch)
        redis->master.endpoint = redis->named;
    redis->master.login = redis->login;
    worker_pool_run(redis->thread, run, on_run, redis);
}

void redis_run(struct redis *redis, const struct buffer *packed, const struct strings *texts,
               redis_done *done, void *context)
{
    CHECK(!redis->done);
    redis->packed = packed;
    redis->texts = texts;
    redis->done = done;
    redis->context = context;
    start(redis);
}

void redis_wait(struct redis *redis)
{
    if (redis->awaits_sentinel)
        finish(redis, NULL, "no Sentinel has named the master yet");
    worker_pool_wait(redis->thread);
}

static void on_sentinel_report(const struct redis_endpoint *master, const char *cause,
                               void *context)
{
    struct redis *redis = context;
    if (master)
        redis->named = *master;
    if (redis->awaits_sentinel && master)
        start(redis);
    else if (redis->awaits_sentinel)
        finish(redis, NULL, cause);
}

struct redis_server redis_server(const struct redis *redis)
{
    return redis->server;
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
    /* With no `url` to say so, the master gets TLS if the first Sentinel does. */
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
        redis->master.endpoint = redis->master.nodes[0] = redis->login.endpoint;
        redis->master.node_count = 1;
    }
    return true;
}

static const char *digest_of(struct arena *arena, const char *source)
{
    unsigned char digest[SHA_DIGEST_LENGTH];
    CHECK(SHA1((const unsigned char *)source, strlen(source), digest));
    struct buffer hex = {0};
    hex_encode(&hex, digest, sizeof digest);
    return buffer_finish(&hex, arena);
}

struct redis *redis_new(struct event_base *base, const struct redis_settings *settings,
                        const struct redis_script *script, struct error *error)
{
    struct arena *arena = arena_new();
    struct redis *redis = ARENA_NEW(arena, struct redis);
    redis->arena = arena;
    redis->master.script = script;
    redis->master.digest = digest_of(arena, script->source);
    if (!read_addresses(redis, settings, error) ||
        (needs_tls(redis) && !(redis->master.link.tls = redis_tls_new(settings->ca_file, error)))) {
        arena_free(arena);
        return NULL;
    }
    redis->thread = worker_pool_new(base, 1);
    if (redis->sentinels.addresses.count > 0)
        redis->watch = redis_watch_start(base, redis->master.link.tls, &redis->sentinels,
                                         on_sentinel_report, redis);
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

void redis_free(struct redis *redis)
{
    worker_pool_free(redis->thread);
    redis_watch_stop(redis->watch);
    redis_link_free(&redis->master.link);
    SSL_CTX_free(redis->master.link.tls);
    arena_free(redis->arena);
}
