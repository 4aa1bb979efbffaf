/* `unless_open`: a blocker is an open problem that holds back a rule's messages about others. */
#pragma once

#include "tfbell/rules/problem.h"

#define BLOCKERS_PREFIX "blockers/"

/* Lists an open problem for each rule that it blocks. */
void blockers_add(struct ledger *ledger, const struct problem *problem);
/* Likewise after an event of the problem, and wakes those whom it no longer holds back. */
void blockers_update(struct ledger *ledger, const struct problem *problem);
/* Takes a closed one off those lists, and has the subjects that waited looked at again. */
void blockers_remove(struct ledger *ledger, const struct problem *problem);

/* The problem that blocks the rule for this event, or NULL. */
const struct problem *blockers_find(struct ledger *ledger, const struct rule *rule,
                                    const struct tf_event *event);

/* Notes that the subject waits for the blocker that was found. False if it did already. */
bool blockers_await(struct ledger *ledger, const struct rule *rule, const struct tf_event *event,
                    const char *subject_key);
