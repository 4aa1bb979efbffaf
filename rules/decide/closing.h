/* Telling those who heard of a problem that it is over. */
#pragma once

#include "tfbell/rules/decide.h"
#include "tfbell/rules/problem.h"

/* Sends the decision's event, which closed `problem`, to each destination that was told of it,
 * whatever the rules and silences say. `arrival` is what led to it, and may be NULL. */
void closing_announce(struct ledger *ledger, struct subject *subject, struct decision *decision,
                      const struct problem *problem, const struct arrival *arrival);

/* The same with a problem.resolved of its own, which no rule sees and which says `why`. */
void closing_announce_own(struct ledger *ledger, struct subject *subject, enum occasion occasion,
                          const struct problem *problem, const struct arrival *arrival,
                          const char *why);

/* The problem stays open, but the obligations in `ended` have been taken from it. Resolves it for
 * each destination that has heard of it only through those. */
void closing_withdraw(struct ledger *ledger, struct subject *subject, struct problem *problem,
                      const struct obligations *ended, const struct arrival *arrival);
