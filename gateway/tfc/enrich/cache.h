/* What the API has lately said of workspaces, in bounded memory: their facts, their current runs,
 * and what the token may not read. It is all kept by server and token, so a new token starts
 * afresh. */
#pragma once

#include "enrichment.h"
#include "tfbell/base/hash.h"
#include "tfbell/gateway/tfc.h"

struct enrich_cache;

struct enrich_cache *enrich_cache_new(struct tfc *tfc);
void enrich_cache_free(struct enrich_cache *cache); /* once the API's calls have ended */

struct cached_workspace {
    const char *source, *organization, *workspace;
    struct hash_text scope; /* of the server, the token and the organization */
};

/* One who wants a workspace's facts. */
struct cache_waiter {
    struct cached_workspace workspace;
    /* `facts` is as from facts_encode, or NULL and `gap` says why. */
    void (*done)(const char *facts, struct gap gap, void *context);
    void *context;
    bool is_waiting, wants_run;
    LIST_ENTRY(cache_waiter) link;
};

/* Calls `done` once: from within this call if the answer is at hand or `may_ask` is false. All who
 * wait for one workspace share one request, which goes on to fill the cache if they cancel. */
void enrich_cache_get(struct enrich_cache *cache, struct cache_waiter *waiter, bool may_ask);
/* The workspace's current run as it was last listed, from run_facts_encode; or NULL. */
const char *enrich_cache_run(struct enrich_cache *cache, const struct cached_workspace *place);
/* Calls `done` with that text if the workspace is listed, which may be never. The source must have
 * a client. */
void enrich_cache_await_run(struct enrich_cache *cache, struct cache_waiter *waiter);

void enrich_cache_cancel(struct cache_waiter *waiter);

/* Notes the reply that asking for a part got; and whether it is, for now, not worth asking. */
void enrich_cache_note(struct enrich_cache *cache, const struct cached_workspace *place,
                       enum part part, const struct tfc_reply *reply);
bool enrich_cache_denies(struct enrich_cache *cache, const struct cached_workspace *place,
                         enum part part);
