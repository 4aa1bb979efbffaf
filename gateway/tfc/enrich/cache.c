/* One entry for each workspace, and one for each organization, the least recently used going first.
 * When many workspaces are asked about at once, as after a broken module, their organization is
 * listed: a request then answers for a hundred. */
#include "cache.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "tfbell/base/hash.h"
#include "tfbell/base/table.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/log.h"

#define FRESH_FOR (5 * MINUTE)
#define MAX_BYTES (4 << 20)
#define DENIALS_TO_BELIEVE 2 /* in a row: one 404 may be about that run or assessment alone */
#define BURST_MISSES 25
#define BURST_WITHIN (5 * SECOND)
#define PATIENCE (5 * SECOND)
#define TIMEOUT (10 * SECOND)

struct cache_waiter {
    enrich_cache_done *done;
    void *context;
    STAILQ_ENTRY(cache_waiter) link;
};
STAILQ_HEAD(waiters, cache_waiter);

struct cache_tally {
    int count;
    int64_t until;
};

struct cache_entry {
    struct hash_text key;
    char *facts;         /* NULL if the workspace was not found */
    int64_t fresh_until; /* of an organization: until it may be listed again */
    struct cache_tally denials[PARTS];
    struct cache_tally misses; /* of an organization */
    bool asking;
    struct waiters waiters;
    TAILQ_ENTRY(cache_entry) link;
};

struct enrich_cache {
    struct tfc *tfc;
    struct table entries;
    TAILQ_HEAD(, cache_entry) by_use;
    size_t bytes;
};

/* The requests about one workspace, or the listing of an organization. */
struct inquiry {
    struct arena *arena;
    struct enrich_cache *cache;
    struct cached_workspace place;
    struct tfc_facts facts;
};

static size_t size_of(const struct cache_entry *entry)
{
    return sizeof *entry + (entry->facts ? strlen(entry->facts) : 0);
}

static void free_entry(void *memory)
{
    struct cache_entry *entry = memory;
    free(entry->facts);
    free(entry);
}

static void make_room(struct enrich_cache *cache)
{
    struct cache_entry *next = TAILQ_FIRST(&cache->by_use);
    for (struct cache_entry *entry; cache->bytes > MAX_BYTES && (entry = next);) {
        next = TAILQ_NEXT(entry, link);
        if (entry->asking)
            continue;
        cache->bytes -= size_of(entry);
        TAILQ_REMOVE(&cache->by_use, entry, link);
        free_entry(table_remove(&cache->entries, entry->key.text));
    }
}

/* The organization's if `workspace` is NULL. Unless it is `asking`, the next call may free it. */
static struct cache_entry *entry_of(struct enrich_cache *cache,
                                    const struct cached_workspace *place, const char *workspace)
{
    make_room(cache);
    struct hash_text key = HASH_OF(place->scope, place->organization, workspace);
    struct cache_entry *entry = table_get(&cache->entries, key.text);
    if (entry) {
        TAILQ_REMOVE(&cache->by_use, entry, link);
    } else {
        entry = xcalloc(1, sizeof *entry);
        entry->key = key;
        STAILQ_INIT(&entry->waiters);
        table_put(&cache->entries, key.text, entry);
        cache->bytes += size_of(entry);
    }
    TAILQ_INSERT_TAIL(&cache->by_use, entry, link);
    return entry;
}

static int tally_now(const struct cache_tally *tally)
{
    return clock_elapsed() < tally->until ? tally->count : 0;
}

static void tally_add(struct cache_tally *tally, int64_t period)
{
    if (tally_now(tally) == 0)
        *tally = (struct cache_tally){.until = clock_elapsed() + period};
    tally->count++;
}

static void note(struct cache_entry *entry, enum part part, int status)
{
    if (status == 403 || status == 404)
        tally_add(&entry->denials[part], FRESH_FOR);
    else if (status / 100 == 2)
        entry->denials[part].count = 0;
}

void enrich_cache_note(struct enrich_cache *cache, const struct cached_workspace *place,
                       enum part part, int status)
{
    note(entry_of(cache, place, place->workspace), part, status);
}

bool enrich_cache_denies(struct enrich_cache *cache, const struct cached_workspace *place,
                         enum part part)
{
    return tally_now(&entry_of(cache, place, place->workspace)->denials[part]) >=
           DENIALS_TO_BELIEVE;
}

static void learn(struct inquiry *inquiry, const char *workspace, const char *facts, struct gap gap)
{
    struct enrich_cache *cache = inquiry->cache;
    struct cache_entry *entry = entry_of(cache, &inquiry->place, workspace);
    if (facts || gap.lasting) {
        cache->bytes -= size_of(entry);
        free(entry->facts);
        entry->facts = xstrdup(facts);
        entry->fresh_until = clock_elapsed() + FRESH_FOR;
        cache->bytes += size_of(entry);
    }
    struct cache_waiter *next = STAILQ_FIRST(&entry->waiters);
    STAILQ_INIT(&entry->waiters);
    entry->asking = false;
    for (struct cache_waiter *waiter; (waiter = next);) {
        next = STAILQ_NEXT(waiter, link);
        waiter->done(facts, gap, waiter->context);
        free(waiter);
    }
}

static void conclude(struct inquiry *inquiry, const struct tfc_reply *failure)
{
    const char *workspace = inquiry->place.workspace;
    if (failure) {
        log_debug("api lookup failed", "source", inquiry->place.source, "workspace", workspace,
                  "reason", failure->error);
        learn(inquiry, workspace, NULL, gap_after(failure));
    } else {
        learn(inquiry, workspace, facts_encode(inquiry->arena, &inquiry->facts), (struct gap){0});
    }
    arena_free(inquiry->arena);
}

/* An older server may have bindings that it cannot include, or none at all. */
static bool needs_bindings(struct inquiry *inquiry, const struct tfc_facts *facts)
{
    return facts->lacks_bindings &&
           tally_now(&entry_of(inquiry->cache, &inquiry->place, NULL)->denials[PART_WORKSPACE]) <
               DENIALS_TO_BELIEVE;
}

static void on_bindings(const struct tfc_reply *reply, void *context)
{
    struct inquiry *inquiry = context;
    note(entry_of(inquiry->cache, &inquiry->place, NULL), PART_WORKSPACE, reply->status);
    if (!reply->error)
        tfc_facts_add_bindings(inquiry->arena, &inquiry->facts, reply);
    conclude(inquiry, reply->error && !gap_after(reply).lasting ? reply : NULL);
}

static void ask(struct inquiry *inquiry, const char *path, const char *include, tfc_done *done)
{
    struct tfc_call call = {
        .path = path, .include = include, .patience = PATIENCE, .timeout = TIMEOUT};
    tfc_api_call(tfc_client(inquiry->cache->tfc, inquiry->place.source), &call, done, inquiry);
}

static void on_workspace(const struct tfc_reply *reply, void *context)
{
    struct inquiry *inquiry = context;
    if (!reply->error)
        inquiry->facts = tfc_workspace_facts(inquiry->arena, reply, reply->data);
    if (!inquiry->facts.id)
        conclude(inquiry, reply);
    else if (needs_bindings(inquiry, &inquiry->facts) &&
             tfc_client(inquiry->cache->tfc, inquiry->place.source))
        ask(inquiry,
            tfc_path(inquiry->arena, "/workspaces/%s/effective-tag-bindings", inquiry->facts.id),
            NULL, on_bindings);
    else
        conclude(inquiry, NULL);
}

static struct inquiry *inquiry_new(struct enrich_cache *cache, const struct cached_workspace *place)
{
    struct arena *arena = arena_new();
    struct inquiry *inquiry = ARENA_NEW(arena, struct inquiry);
    *inquiry = (struct inquiry){
        .arena = arena,
        .cache = cache,
        .place = {arena_strdup(arena, place->source), arena_strdup(arena, place->organization),
                  arena_strdup(arena, place->workspace), arena_strdup(arena, place->scope)},
    };
    return inquiry;
}

static bool on_page(const struct tfc_reply *reply, void *context)
{
    struct inquiry *inquiry = context;
    const cJSON *workspace;
    cJSON_ArrayForEach (workspace, reply->data) {
        struct tfc_facts facts = tfc_workspace_facts(reply->arena, reply, workspace);
        if (needs_bindings(inquiry, &facts))
            return false;
        if (facts.name)
            learn(inquiry, facts.name, facts_encode(reply->arena, &facts), (struct gap){0});
    }
    return true;
}

static void on_listed(const struct tfc_reply *reply, void *context)
{
    (void)reply; /* whoever it failed has a request of their own */
    arena_free(((struct inquiry *)context)->arena);
}

static void list_if_in_burst(struct enrich_cache *cache, const struct cached_workspace *place)
{
    struct cache_entry *organization = entry_of(cache, place, NULL);
    tally_add(&organization->misses, BURST_WITHIN);
    if (organization->misses.count < BURST_MISSES || clock_elapsed() < organization->fresh_until)
        return;
    organization->fresh_until = clock_elapsed() + FRESH_FOR;
    struct inquiry *inquiry = inquiry_new(cache, place);
    struct tfc_call call = {
        .path = tfc_path(inquiry->arena, "/organizations/%s/workspaces", place->organization),
        .include = TFC_FACTS_INCLUDE};
    tfc_api_list(tfc_client(cache->tfc, place->source), &call, on_page, on_listed, inquiry);
}

void enrich_cache_get(struct enrich_cache *cache, const struct cached_workspace *place,
                      bool may_ask, enrich_cache_done *done, void *context)
{
    struct cache_entry *entry = entry_of(cache, place, place->workspace);
    if (clock_elapsed() < entry->fresh_until) {
        done(entry->facts, entry->facts ? (struct gap){0} : GAP_DENIED, context);
        return;
    }
    if (!may_ask) {
        done(NULL, GAP_SLOW, context);
        return;
    }
    struct cache_waiter *waiter = xmalloc(sizeof *waiter);
    *waiter = (struct cache_waiter){.done = done, .context = context};
    STAILQ_INSERT_TAIL(&entry->waiters, waiter, link);
    if (entry->asking)
        return;
    entry->asking = true;
    list_if_in_burst(cache, place);
    struct inquiry *inquiry = inquiry_new(cache, place);
    ask(inquiry,
        tfc_path(inquiry->arena, "/organizations/%s/workspaces/%s", place->organization,
                 place->workspace),
        TFC_FACTS_INCLUDE, on_workspace);
}

struct cached_workspace enrich_cache_place(struct arena *arena, const struct tfc_settings *settings,
                                           const struct tf_event *event)
{
    return (struct cached_workspace){
        arena_strdup(arena, event->source), arena_strdup(arena, event->organization),
        arena_strdup(arena, event->workspace),
        arena_strdup(arena, HASH_OF(settings->url, settings->token).text)};
}

struct enrich_cache *enrich_cache_new(struct tfc *tfc)
{
    struct enrich_cache *cache = xcalloc(1, sizeof *cache);
    cache->tfc = tfc;
    TAILQ_INIT(&cache->by_use);
    return cache;
}

void enrich_cache_free(struct enrich_cache *cache)
{
    table_clear(&cache->entries, free_entry);
    free(cache);
}
