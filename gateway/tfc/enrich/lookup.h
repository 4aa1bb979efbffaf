/* A lookup asks the API, once, for all that an enrichment awaits, and fills in what it is told. */
#pragma once

#include "cache.h"

struct lookup;

struct lookup_order {
    struct tfc *tfc;
    struct enrich_cache *cache;
    struct config *config; /* in which the event's source has an `api` */
    struct enrichment *enrichment;
    struct arena *arena; /* the enrichment's */
    int64_t time;        /* that it may take; with none, only the cache is consulted */
    bool background;
    void (*done)(void *context); /* all is answered; never called from within lookup_start */
    void *context;
};

/* NULL if there is nothing to wait for. */
struct lookup *lookup_start(const struct lookup_order *order);
/* Must be called once, when it is done or earlier. From then on the enrichment is left alone. */
void lookup_release(struct lookup *lookup);
