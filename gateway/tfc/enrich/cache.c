/* One entry for each workspace, and one for each organization. A cache that is full starts afresh,
 * since nothing in it is good for long anyway.
 *
 * When many workspaces or runs are asked about at once, as after a broken module, the
 * organization's workspaces are listed with their current runs: a request then answers for a
 * hundred. Its list of runs would not do, as that cannot include their plans. */
#include "cache.h"

#include <stdlib.h>
#include <string.h>

#include "run_facts.h"
#include "tfbell/base/table.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/log.h"

#define FRESH_FOR (5 * MINUTE)
#define MAX_BYTES (4 << 20)
#define DENIALS_TO_BELIEVE 2 /* in a row: one 404 may be about that run or assessment alone */
#define BURST_MISSES 25
#define MISSES_PER_PAGE 4 /* of the last listing, so that listing again costs less than asking */
#define BURST_WITHIN (5 * SECOND)
#define PATIENCE (5 * SECOND)
#define TIMEOUT (10 * SECOND)

struct cache_tally {
    int count;
    int64_t until;
};

struct cache_entry {
    struct inquiry *inquiry; /* that is under way */
    struct cache_tally denials[PARTS];

    /* Of a workspace. */
    char *facts; /* NULL if it was not found */
    int64_t fresh_until;
    char *run;

    /* Of an organization. */
    struct cache_tally misses;
    int pages;
};

struct enrich_cache {
    struct tfc *tfc;
    struct table entries;
    size_t bytes;
    LIST_HEAD(, cache_waiter) waiters;
};

/* The requests about one workspace, or the listing of an organization. */
struct inquiry {
    struct arena *arena;
    struct enrich_cache *cache;
    struct cached_workspace place;
    struct tfc_facts facts;
    struct tfc_calls calls;
};

static void free_entry(void *entry)
{
    free(((struct cache_entry *)entry)->facts);
    free(((struct cache_entry *)entry)->run);
    free(entry);
}

/* The organization's entry if `workspace` is NULL. The next call may free the entry. */
static struct cache_entry *entry_of(struct enrich_cache *cache, const struct hash_text *scope,
                                    const char *workspace)
{
    if (cache->bytes > MAX_BYTES) {
        table_clear(&cache->entries, free_entry);
        cache->bytes = 0;
    }
    struct hash_text key = HASH_OF(scope->text, workspace);
    struct cache_entry *entry = table_get(&cache->entries, key.text);
    if (!entry) {
        table_put(&cache->entries, key.text, entry = xcalloc(1, sizeof *entry));
        cache->bytes += sizeof key + sizeof *entry;
    }
    return entry;
}

static void tally_add(struct cache_tally *tally, int64_t period)
{
    if (tally->count == 0 || clock_elapsed() >= tally->until)
        *tally = (struct cache_tally){.until = clock_elapsed() + period};
    tally->count++;
}

void enrich_cache_note(struct enrich_cache *cache, const struct cached_workspace *place,
                       enum part part, const struct tfc_reply *reply)
{
    struct cache_tally *denials = &entry_of(cache, &place->scope, place->workspace)->denials[part];
    if (tfc_reply_is_denial(reply))
        tally_add(denials, FRESH_FOR);
    else if (reply->status / 100 == 2)
        denials->count = 0;
}

bool enrich_cache_denies(struct enrich_cache *cache, const struct cached_workspace *place,
                         enum part part)
{
    const struct cache_tally *denials =
        &entry_of(cache, &place->scope, place->workspace)->denials[part];
    return clock_elapsed() < denials->until && denials->count >= DENIALS_TO_BELIEVE;
}

void enrich_cache_cancel(struct cache_waiter *waiter)
{
    if (waiter->is_waiting)
        LIST_REMOVE(waiter, link);
    waiter->is_waiting = false;
}

static void keep(struct enrich_cache *cache, char **slot, const char *text)
{
    cache->bytes += strlen(text_or(text, "")) - strlen(text_or(*slot, ""));
    free(*slot);
    *slot = xstrdup(text);
}

static void wake(const struct inquiry *inquiry, const char *workspace, bool of_run,
                 const char *text, struct gap gap)
{
    struct cache_waiter *next = LIST_FIRST(&inquiry->cache->waiters);
    for (struct cache_waiter *waiter; (waiter = next);) {
        next = LIST_NEXT(waiter, link);
        if (waiter->is_waiting && waiter->wants_run == of_run &&
            text_equal(waiter->workspace.workspace, workspace) &&
            text_equal(waiter->workspace.scope.text, inquiry->place.scope.text)) {
            enrich_cache_cancel(waiter);
            waiter->done(text, gap, waiter->context);
        }
    }
}

/* `known` is NULL if `gap` says why. */
static void learn(struct inquiry *inquiry, struct arena *scratch, const char *workspace,
                  const struct tfc_facts *known, struct gap gap)
{
    const char *facts = NULL;
    if (known) {
        struct tf_event event = tf_event_of(KIND_OTHER);
        tfc_facts_apply(scratch, known, &event);
        facts = facts_encode(scratch, &event);
    }
    struct cache_entry *entry = entry_of(inquiry->cache, &inquiry->place.scope, workspace);
    if (entry->inquiry && entry->inquiry != inquiry) { /* a listing has overtaken it */
        tfc_api_cancel(&entry->inquiry->calls);
        arena_free(entry->inquiry->arena);
    }
    entry->inquiry = NULL;
    if (facts || gap.lasting) {
        keep(inquiry->cache, &entry->facts, facts);
        entry->fresh_until = clock_elapsed() + FRESH_FOR;
    }
    wake(inquiry, workspace, false, facts, gap);
}

static void conclude(struct inquiry *inquiry, const struct tfc_reply *failure)
{
    if (failure)
        log_debug("api lookup failed", "source", inquiry->place.source, "workspace",
                  inquiry->place.workspace, "reason", failure->error);
    learn(inquiry, inquiry->arena, inquiry->place.workspace, failure ? NULL : &inquiry->facts,
          failure ? gap_after(failure) : (struct gap){0});
    arena_free(inquiry->arena);
}

/* An older server may have bindings that it cannot include, or none at all. Its refusals to give
 * them are noted for the whole organization. */
static bool needs_bindings(struct inquiry *inquiry, const struct tfc_facts *facts)
{
    struct cached_workspace organization = {.scope = inquiry->place.scope};
    return facts->lacks_bindings &&
           !enrich_cache_denies(inquiry->cache, &organization, PART_WORKSPACE);
}

static void on_bindings(const struct tfc_reply *reply, void *context)
{
    struct inquiry *inquiry = context;
    struct cached_workspace organization = {.scope = inquiry->place.scope};
    enrich_cache_note(inquiry->cache, &organization, PART_WORKSPACE, reply);
    if (!reply->error)
        tfc_facts_add_bindings(inquiry->arena, &inquiry->facts, reply);
    conclude(inquiry, reply->error && !gap_after(reply).lasting ? reply : NULL);
}

static void ask(struct inquiry *inquiry, const char *path, const char *include, tfc_done *done)
{
    struct tfc_call call = {.path = path,
                            .include = include,
                            .patience = PATIENCE,
                            .timeout = TIMEOUT,
                            .done = done,
                            .context = inquiry,
                            .handle = &inquiry->calls};
    tfc_api_call(tfc_client(inquiry->cache->tfc, inquiry->place.source), &call);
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
                  arena_strdup(arena, place->workspace), place->scope},
    };
    return inquiry;
}

static bool on_page(const struct tfc_reply *reply, void *context)
{
    struct inquiry *inquiry = context;
    const cJSON *workspace;
    cJSON_ArrayForEach (workspace, reply->data) {
        struct tfc_facts facts = tfc_workspace_facts(reply->arena, reply, workspace);
        if (!facts.name)
            continue;
        const char *run = run_facts_encode(reply, workspace);
        keep(inquiry->cache, &entry_of(inquiry->cache, &inquiry->place.scope, facts.name)->run,
             run);
        wake(inquiry, facts.name, true, run, (struct gap){0});
        if (!needs_bindings(inquiry, &facts))
            learn(inquiry, reply->arena, facts.name, &facts, (struct gap){0});
    }
    return true;
}

/* A failed listing wakes nobody, since each waiter also has a request of its own. */
static void on_listed(const struct tfc_reply *reply, void *context)
{
    struct inquiry *inquiry = context;
    struct cache_entry *organization = entry_of(inquiry->cache, &inquiry->place.scope, NULL);
    organization->inquiry = NULL;
    organization->misses.count = 0;
    organization->pages = reply->requests;
    arena_free(inquiry->arena);
}

static void count_miss(struct enrich_cache *cache, const struct cached_workspace *place)
{
    struct cache_entry *organization = entry_of(cache, &place->scope, NULL);
    tally_add(&organization->misses, BURST_WITHIN);
    if (organization->inquiry || organization->misses.count < BURST_MISSES ||
        organization->misses.count < MISSES_PER_PAGE * organization->pages)
        return;
    struct inquiry *inquiry = organization->inquiry = inquiry_new(cache, place);
    struct tfc_call call = {
        .path = tfc_path(inquiry->arena, "/organizations/%s/workspaces", place->organization),
        .include = TFC_FACTS_INCLUDE "," CURRENT_RUN_INCLUDE,
        .urgent = true,
        .page = on_page,
        .done = on_listed,
        .context = inquiry};
    tfc_api_call(tfc_client(cache->tfc, place->source), &call);
}

void enrich_cache_get(struct enrich_cache *cache, struct cache_waiter *waiter, bool may_ask)
{
    const struct cached_workspace *place = &waiter->workspace;
    struct cache_entry *entry = entry_of(cache, &place->scope, place->workspace);
    if (clock_elapsed() < entry->fresh_until) {
        waiter->done(entry->facts, entry->facts ? (struct gap){0} : GAP_DENIED, waiter->context);
        return;
    }
    if (!may_ask) {
        waiter->done(NULL, GAP_SLOW, waiter->context);
        return;
    }
    waiter->is_waiting = true;
    LIST_INSERT_HEAD(&cache->waiters, waiter, link);
    if (entry->inquiry)
        return;
    struct inquiry *inquiry = entry->inquiry = inquiry_new(cache, place);
    count_miss(cache, place);
    ask(inquiry,
        tfc_path(inquiry->arena, "/organizations/%s/workspaces/%s", place->organization,
                 place->workspace),
        TFC_FACTS_INCLUDE, on_workspace);
}

const char *enrich_cache_run(struct enrich_cache *cache, const struct cached_workspace *place)
{
    return entry_of(cache, &place->scope, place->workspace)->run;
}

void enrich_cache_await_run(struct enrich_cache *cache, struct cache_waiter *waiter)
{
    waiter->is_waiting = waiter->wants_run = true;
    LIST_INSERT_HEAD(&cache->waiters, waiter, link);
    /* If the workspace has an inquiry, enrich_cache_get has counted the miss already. */
    if (!entry_of(cache, &waiter->workspace.scope, waiter->workspace.workspace)->inquiry)
        count_miss(cache, &waiter->workspace);
}

struct enrich_cache *enrich_cache_new(struct tfc *tfc)
{
    struct enrich_cache *cache = xcalloc(1, sizeof *cache);
    cache->tfc = tfc;
    return cache;
}

void enrich_cache_free(struct enrich_cache *cache)
{
    table_clear(&cache->entries, free_entry);
    free(cache);
}
