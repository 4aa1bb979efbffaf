/* A lookup asks the API, once, for all that an enrichment awaits, and fills in what it is told. */
#pragma once

#include "cache.h"
#include "excerpt.h"

struct lookup {
    /* Whoever starts it fills these in. */
    struct tfc *tfc;
    struct enrich_cache *cache;
    const struct tfc_settings *settings;
    struct enrichment *enrichment;
    struct arena *arena; /* the enrichment's */
    int64_t deadline;    /* by clock_elapsed; once it is past, only the cache is consulted */
    bool background;
    void (*done)(void *context); /* all is answered; never called from within lookup_start */
    void *context;

    bool has_started;
    struct tfc_calls calls;
    struct cache_waiter waiter, run_waiter;
    struct strings stoppers;
    size_t stopper_calls; /* that have not been answered well */
    struct excerpt_reader log;
    struct plan_reader *plan; /* made when its first bytes come */
};

/* False if there is nothing to wait for. */
bool lookup_start(struct lookup *lookup);
/* If it waits, call this once: when it is done or earlier. From then on the enrichment is left
 * alone. */
void lookup_stop(struct lookup *lookup);
