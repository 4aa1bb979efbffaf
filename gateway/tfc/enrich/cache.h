/* What is known of workspaces, in bounded memory: their facts, and what the token may not read.
 * It is all kept by server and token, so a new token starts afresh. */
#pragma once

#include "enrichment.h"
#include "tfbell/gateway/tfc.h"

struct enrich_cache;

struct enrich_cache *enrich_cache_new(struct tfc *tfc);
void enrich_cache_free(struct enrich_cache *cache); /* once the API's calls have ended */

/* Which workspace, and through whose eyes. */
struct cached_workspace {
    const char *source, *organization, *workspace;
    const char *scope; /* stands for the server and the token */
};

struct cached_workspace enrich_cache_place(struct arena *arena, const struct tfc_settings *settings,
                                           const struct tf_event *event);

/* `facts` is as from facts_encode, or NULL and `gap` says why. */
typedef void enrich_cache_done(const char *facts, struct gap gap, void *context);

/* Calls `done` exactly once: from within this call if the answer is at hand or `may_ask` is false.
 * All who ask about one workspace share one request. */
void enrich_cache_get(struct enrich_cache *cache, const struct cached_workspace *place,
                      bool may_ask, enrich_cache_done *done, void *context);

/* Notes the status that asking for a part got; and whether it is, for now, not worth asking. */
void enrich_cache_note(struct enrich_cache *cache, const struct cached_workspace *place,
                       enum part part, int status);
bool enrich_cache_denies(struct enrich_cache *cache, const struct cached_workspace *place,
                         enum part part);
