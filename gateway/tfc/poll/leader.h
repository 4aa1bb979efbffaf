/* Says which one of the replicas that share a store is to do a job. */
#pragma once

#include "tfbell/gateway/db.h"

struct leader;

/* Runs whenever the lead is won or lost, and never from within a call below. It is also lost while
 * the store is out of reach. */
typedef void leader_changed(bool held, void *context);

/* The job is done every `period`, so it need be taken over no more often than that. */
struct leader *leader_new(struct db *db, const char *key, int64_t period, leader_changed *changed,
                          void *context);
/* Gives it up. */
void leader_free(struct leader *leader);

/* What a transaction needs in order to commit only while the lead is held. */
struct leader_token {
    const char *key, *holder; /* NULL where the store is not shared */
};
struct leader_token leader_token_of(struct arena *arena, const struct leader *leader);
bool leader_token_holds(const struct leader_token *token, struct ledger *ledger);
