/* The end of a dead delivery: it is discarded, or queued anew. */
#pragma once

#include "tfbell/gateway/db.h"

enum burial_wish {
    BURIAL_DISCARD,
    BURIAL_RETRY,
    BURIAL_RETRY_SPOOLED, /* the item is in the spool, and the ledger is the shared store's */
};

/* Adds that to `commit`, from `arena`. Gives why it is discarded though it was to be retried, or
 * NULL. */
const char *burial_prepare(struct arena *arena, struct ledger *ledger,
                           const struct store_item *item, enum burial_wish wish,
                           struct store_commit *commit);
