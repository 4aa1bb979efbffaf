/* The end of a dead delivery: it is discarded, or queued anew. */
#pragma once

#include "tfbell/gateway/db.h"

/* Adds the item's discard to `commit`, from `arena`, and with `retry` a push of its notice. Gives
 * why it is only discarded in spite of `retry`, or NULL. */
const char *dead_letter_prepare(struct arena *arena, struct ledger *ledger,
                                const struct store_item *item, bool retry,
                                struct store_commit *commit);
