/* A finished ledger, as the store, the log and the metrics see it. */
#pragma once

#include "tfbell/gateway/store.h"
#include "tfbell/rules/ledger.h"

/* Adds the ledger's writes, history, notices and wake-ups to a commit. `now` is the wall clock. */
void commit_prepare(const struct ledger *ledger, struct store_commit *commit, int64_t now);

/* Logs and counts the decisions of a ledger that was committed. */
void commit_report(const struct ledger *ledger, bool spooled);
