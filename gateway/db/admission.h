/* An event's first commit in a store. */
#pragma once

#include "tfbell/gateway/db.h"
#include "tfbell/rules/outage.h"

/* Claims the event's id and decides it, or queues it if its source has facts to add first. */
void admission_record(const struct config *config, struct ledger *ledger,
                      struct store_commit *commit, const struct arrival *arrival);

/* Whether admission_record would queue the event for enrichment, and not decide it at once. */
bool admission_defers(const struct config *config, const struct tf_event *event);

/* outage_reconcile, but behind the notice's event if that waits for facts: ahead of it, the problem
 * would not be open yet, and would be taken to be over. */
void admission_report(const struct config *config, struct ledger *ledger,
                      struct store_commit *commit, const struct sent_report *report);
