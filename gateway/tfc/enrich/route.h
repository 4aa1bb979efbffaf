/* Deciding an enrichment, for the first time or again. Pure, as all decisions are. */
#pragma once

#include "enrichment.h"

/* Decides the event with the facts at hand, unless it was routed with just these already. Gives
 * the enrichment as it stands afterwards. */
struct enrichment enrich_route(struct ledger *ledger, const struct enrichment *enrichment,
                               bool in_spool);

/* Stores the facts of an event that is `described` as its workspace's last known. */
void enrich_keep_facts(struct ledger *ledger, const struct tf_event *event);

/* Whether it is a success that would close a problem, which it must not if the run facts that it
 * still awaits show it to be targeted or refresh-only. Writes nothing. */
bool enrich_needs_proof(struct ledger *ledger, const struct enrichment *enrichment);
