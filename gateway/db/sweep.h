/* A sweep runs a transaction for each record under some prefixes, a few at a time. */
#pragma once

#include "tfbell/gateway/db.h"

struct sweep_plan {
    struct db *from;             /* whose records are listed */
    struct db *to;               /* where the transactions run */
    const char *const *prefixes; /* ends in NULL, and must outlive the sweep */
    void (*step)(struct ledger *ledger, const struct pair *record, void *context);
    void (*done)(void *context); /* may be NULL */
    void *context;
};

struct sweep *sweep_new(struct sweep_plan plan);
/* Starts from the beginning, even if it is under way. It keeps trying until it gets through. */
void sweep_start(struct sweep *sweep);
/* Call it after the dbs are freed. */
void sweep_free(struct sweep *sweep);
