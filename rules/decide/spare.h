/* An obligation has one cause, so a further failure takes the place of the one before. Where the
 * later may prove not to match after all, the earlier is kept as a spare. */
#pragma once

#include "tfbell/rules/problem.h"
#include "tfbell/rules/ruleset.h"

/* Keeps `other` if better facts may take `cause` away from the rule. */
void spare_keep(struct ledger *ledger, struct obligation *obligation, const struct rule *rule,
                const struct tf_event *other, const struct tf_event *cause);
/* Better facts about an event hold for its spare too. */
void spare_correct(struct arena *arena, struct obligation *obligation,
                   const struct tf_event *event);
void spare_forget_closed(const struct subject *subject, struct obligation *obligation);
/* Makes the latest spare that the rule matches the cause. False if there is none. */
bool spare_promote(struct ledger *ledger, const struct problem *problem,
                   struct obligation *obligation);
