/* An obligation has one cause, so a further failure takes the place of the one before. Where the
 * later may prove not to match after all, the earlier is kept as a spare. So is a failure that
 * is too mild to take that place. */
#pragma once

#include "outlook.h"
#include "tfbell/rules/problem.h"

/* How one event would be routed, were more known. It starts as zero. */
struct doubts {
    struct outlook applying; /* its run's `applying` has yet to come */
    struct outlook frequent; /* earlier reports have */
};

/* Whether the rule may cease to match the outlook's event. */
bool spare_is_needed(struct doubts *doubts, const struct outlook *outlook, const struct rule *rule,
                     const char *destination);
void spare_keep(struct arena *arena, struct obligation *obligation, const struct tf_event *event,
                int64_t since);
/* The event is to be tried again at `due`, should the obligation's own cause still be held then. */
void spare_put_off(struct arena *arena, struct obligation *obligation, const struct tf_event *event,
                   int64_t since, int64_t due);
/* Better facts about an event hold for its spare too. */
void spare_correct(struct arena *arena, struct obligation *obligation,
                   const struct tf_event *event);
/* The destination has had a message about the event, so its spare is owed no other. */
void spare_settle(struct obligation *obligation, const struct tf_event *event);
/* Where a cause is over or no longer matches its rule, the latest spare that does match takes its
 * place. Says whether any did. */
bool spare_review(struct ledger *ledger, const struct subject *subject, struct problem *problem);
