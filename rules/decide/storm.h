/* Storms: many problems with one cause, sent as one. */
#pragma once

#include "settle.h"
#include "storm_list.h"

/* The storm's event, as far as the rule and its group give it. */
struct tf_event storm_sketch(struct arena *arena, const struct rule *rule,
                             const struct tf_event *member);
/* The storm that is open under the subject, or NULL. */
struct problem *storm_problem(const struct subject *subject);
/* Opens the storm, or makes news of one that had died down. */
struct problem *storm_break_out(struct ledger *ledger, struct subject *subject,
                                const struct rule *rule, struct tf_event event,
                                const struct tf_event *member);
/* Queues the storm as that destination knows it, in the decision, which is made if it is NULL. */
struct notice *storm_tell(struct ledger *ledger, struct subject *subject, enum occasion occasion,
                          struct decision **decision, const char *destination,
                          struct storm_list *list);
/* Each update waits twice as long as the one before, up to the rule's `within`. */
void storm_plan_update(struct ledger *ledger, struct subject *subject, int64_t within);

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
