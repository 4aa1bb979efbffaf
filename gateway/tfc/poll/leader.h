/* Says which one of the replicas that share a store is to do a job. */
#pragma once

#include "tfbell/gateway/db.h"

struct leader;

/* Runs whenever this replica starts or stops leading, and never from within a call below. Nobody
 * leads while the store is out of reach. */
typedef void leader_changed(bool held, void *context);

/* The job is done every `period`, so it need be taken over no more often than that. */
struct leader *leader_new(struct db *db, const char *key, int64_t period, leader_changed *changed,
                          void *context);
/* Steps down, so that another replica can take over at once. */
void leader_free(struct leader *leader);

/* For a transaction that is to commit only while this replica leads. */
bool leader_still_leads(const struct leader *leader, struct ledger *ledger);
