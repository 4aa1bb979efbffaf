/* Says which one of the replicas that share a store is to do a job. */
#pragma once

#include "tfbell/gateway/db.h"

struct lease;

/* Runs whenever the lease is won or lost, and never from within a call below. It is also lost while
 * the store is out of reach. */
typedef void lease_changed(bool held, void *context);

/* The job is done every `period`, so it need be taken over no more often than that. */
struct lease *lease_new(struct depot *depot, const char *key, int64_t period,
                        lease_changed *changed, void *context);
/* Gives it up. */
void lease_free(struct lease *lease);

/* What a transaction needs in order to commit only while the lease is held. */
struct lease_proof {
    const char *key, *holder; /* NULL where the store is not shared */
};
struct lease_proof lease_prove(struct arena *arena, const struct lease *lease);
bool lease_proof_holds(const struct lease_proof *proof, struct ledger *ledger);
