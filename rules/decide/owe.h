/* The second step of a decision: rules that match an open problem make obligations. */
#pragma once

#include "outlook.h"
#include "rules/problem/track.h"

/* An obligation whose rule matches its cause at this moment. */
struct debt {
    struct obligation *obligation;
    const struct rule *rule;
    const struct target *target;
    bool is_new;      /* the event in hand brought it about */
    bool is_reminder; /* it is being tried for the rule's `after` or `remind` */
};

struct debts {
    struct debt *items; /* in the order of the rules */
    size_t count;
    size_t capacity;
};

/* Makes and refreshes the obligations of the event's problem. An event that opens none gets debts
 * that are stored nowhere. Adds to `ended` the obligations that the event has made void. */
struct debts owe_event(struct ledger *ledger, const struct effect *effect,
                       const struct routing *routing, bool again, struct obligations *ended);

/* Takes out of the problem the obligations whose cause is over, and adds them to `ended`. */
void owe_forget_closed(struct ledger *ledger, const struct subject *subject,
                       struct problem *problem, struct obligations *ended);

/* The debts that `routing`, which is that of `cause`, finds in the problem. */
struct debts owe_debts(struct arena *arena, const struct problem *problem,
                       const struct tf_event *cause, const struct routing *routing);

/* Likewise for one of the obligation's spares, whose debt is stored nowhere. */
struct debts owe_spare(struct ledger *ledger, const struct obligation *obligation,
                       const struct routing *routing);

struct obligation *obligation_new(struct arena *arena, const struct rule *rule,
                                  const char *destination, int64_t since);
/* When its `after` or `remind` is next due, or NEVER. */
int64_t obligation_due(const struct obligation *obligation, const struct rule *rule,
                       const char *team);
/* Sets when to look at it next, given the outlook of its cause. */
void obligation_plan(struct obligation *obligation, const struct rule *rule,
                     struct outlook *outlook);

/* A timed rule applies if it matches when its clock starts, or when its time is first up. */
const struct choice *owe_timed_choice(struct outlook *outlook, const struct rule *rule,
                                      int64_t since);
