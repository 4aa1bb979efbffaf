/* Whether a problem goes singly or in a storm. */
#pragma once

#include "settle.h"

/* One rule is about to pay these debts. Gives the destinations for which its storm takes the
 * problem instead; they have then heard of the storm. */
struct strings storm_absorb(struct settling *settling, const struct debts *debts);

/* For a rule with `wait`: counts the problem toward its storm, or puts it on the storm's lists.
 * Gives when the debt's wait began, or 0 if it is to be paid now. */
int64_t storm_wait(const struct settling *settling, const struct debt *debt);

/* Whether the rule's storm was taking members when the event arrived, or has the problem that it
 * repeats. */
bool storm_takes(const struct settling *settling, const struct rule *rule);
