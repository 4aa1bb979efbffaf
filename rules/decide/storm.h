/* Storms: many problems with one cause, sent as one. */
#pragma once

#include "settle.h"

/* One rule is about to pay these debts. Gives the destinations for which its storm takes the
 * problem instead; they have then heard of the storm. */
struct strings storm_absorb(struct settling *settling, const struct debts *debts);

/* For a rule with `wait`: counts the problem toward its storm, or puts it on the storm's lists.
 * Gives when the debt's wait began, or 0 if it is to be paid now. */
int64_t storm_wait(const struct settling *settling, const struct debt *debt);

/* Whether the rule's storm was taking members when the event arrived. */
bool storm_is_raging(const struct settling *settling, const struct rule *rule);

/* Takes a closed problem off the lists that it is on. The last one ends a storm. */
void storm_leave(struct ledger *ledger, const struct problem *problem);
/* Likewise for an open one, where the obligations in `ended` were all that kept it there. */
void storm_withdraw(struct ledger *ledger, struct problem *problem,
                    const struct obligations *ended);

/* Sends the open storm's updates if they are due, or ends it if it has no member left. */
void storm_review(struct ledger *ledger, struct subject *storm);

/* Someone is about to resolve the open storm. Sends what is untold, and says what stays open. */
const char *storm_abandon(struct ledger *ledger, struct subject *storm);

/* Whether it is one that a rule of this gateway opened, which no other rule then sees. */
bool storm_is_own(const struct problem *problem);
