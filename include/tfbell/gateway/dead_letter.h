/* The end of a dead delivery: it is discarded, or queued anew. */
#pragma once

#include "tfbell/gateway/db.h"

enum dead_letter_wish {
    DEAD_LETTER_DISCARD,
    DEAD_LETTER_RETRY,
    DEAD_LETTER_RETRY_SPOOLED, /* the item is in the spool, and the ledger is the shared store's */
};

/* Adds that to `commit`, from `arena`. Gives why it is discarded though it was to be retried, or
 * NULL. */
const char *dead_letter_prepare(struct arena *arena, struct ledger *ledger,
                                const struct store_item *item, enum dead_letter_wish wish,
                                struct store_commit *commit);
