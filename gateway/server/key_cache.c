/* Published keys, by URL. Anyone can name a key that does not exist, so no request can make a set
 * be fetched more often than FETCH_INTERVAL, and all who wait share one fetch. */
#include "key_cache.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "tfbell/gateway/clock.h"

#define FETCH_INTERVAL (5 * SECOND)
#define FETCH_TIMEOUT (5 * SECOND) /* Pub/Sub waits ten seconds for an answer */
#define FRESH_FOR HOUR
#define USABLE_FOR DAY /* while no newer set can be had */

struct key_waiter {
    const char *id;
    key_found *done;
    void *context;
    STAILQ_ENTRY(key_waiter) link;
};

struct key_set {
    char *url;
    struct arena *arena; /* of `keys` */
    const cJSON *keys;
    int64_t fetched_at;
    int64_t next_fetch;
    struct error trouble;              /* empty if the last fetch worked */
    STAILQ_HEAD(, key_waiter) waiters; /* not empty while a fetch is under way */
};

static const cJSON *key_within(const struct key_set *set, const char *id, int64_t age)
{
    if (clock_elapsed() - set->fetched_at > age)
        return NULL;
    const cJSON *key;
    cJSON_ArrayForEach (key, set->keys)
        if (text_equal(json_string(key, "kid"), id))
            return key;
    return NULL;
}

static void answer(const struct key_set *set, const char *id, key_found *done, void *context)
{
    const cJSON *key = key_within(set, id, USABLE_FOR);
    done(key, key ? NULL : text_or(set->trouble.text, NULL), context);
}

static bool take_keys(struct key_set *set, const struct http_reply *reply, struct error *error)
{
    if (reply->status == 0)
        return error_set(error, "%s", reply->error);
    if (reply->status != 200)
        return error_set(error, "their server answered %d", reply->status);

    struct arena *arena = arena_new();
    const cJSON *keys =
        json_array(json_parse(arena, reply->body, reply->body_length, error), "keys");
    if (!keys) {
        arena_free(arena);
        return error_set(error, "their server's answer is no JSON Web Key Set");
    }
    arena_free(set->arena);
    set->arena = arena;
    set->keys = keys;
    set->fetched_at = clock_elapsed();
    return true;
}

static void on_fetched(const struct http_reply *reply, void *context)
{
    struct key_set *set = context;
    set->next_fetch = clock_elapsed() + FETCH_INTERVAL;
    if (take_keys(set, reply, &set->trouble))
        set->trouble = (struct error){0};
    else
        error_prefix(&set->trouble, "cannot fetch the signing keys");

    struct key_waiter *waiter = STAILQ_FIRST(&set->waiters);
    STAILQ_INIT(&set->waiters);
    while (waiter) {
        struct key_waiter *next = STAILQ_NEXT(waiter, link);
        answer(set, waiter->id, waiter->done, waiter->context);
        free(waiter);
        waiter = next;
    }
}

static struct key_set *set_at(struct key_cache *cache, const char *url)
{
    struct key_set *set = table_get(&cache->sets, url);
    if (!set) {
        set = xcalloc(1, sizeof(*set));
        set->url = xstrdup(url);
        set->next_fetch = clock_elapsed();
        STAILQ_INIT(&set->waiters);
        table_put(&cache->sets, url, set);
    }
    return set;
}

void key_cache_find(struct key_cache *cache, const struct key_name *name, key_found *done,
                    void *context)
{
    struct key_set *set = set_at(cache, name->url);
    if (key_within(set, name->id, FRESH_FOR) || clock_elapsed() < set->next_fetch) {
        answer(set, name->id, done, context);
        return;
    }
    if (STAILQ_EMPTY(&set->waiters)) {
        struct http_call call = {.url = set->url, .timeout = FETCH_TIMEOUT};
        http_client_call(cache->client, &call, on_fetched, set);
    }
    struct key_waiter *waiter = xmalloc(sizeof(*waiter));
    *waiter = (struct key_waiter){.id = name->id, .done = done, .context = context};
    STAILQ_INSERT_TAIL(&set->waiters, waiter, link);
}

static void free_set(void *value)
{
    struct key_set *set = value;
    CHECK(STAILQ_EMPTY(&set->waiters));
    arena_free(set->arena);
    free(set->url);
    free(set);
}

void key_cache_free(struct key_cache *cache)
{
    table_clear(&cache->sets, free_set);
}
