/* The walk through the rules: which apply to an event, and where they would send it. */
#pragma once

#include "tfbell/rules/ledger.h"

struct choice {
    const struct rule *rule;
    ARRAY(struct target) targets;
};

struct routing {
    ARRAY(struct choice) choices; /* in the rules' order; each has a target */
    bool changed_event;
};

/* Gives the decision its verdicts, and its event the severity and labels that the rules set.
 * Windows are as they are at `time`. */
struct routing route_event(struct ledger *ledger, struct decision *decision, int64_t time);

/* Gives every rule the same verdict, for an event that is not routed at all. */
void route_nowhere(struct ledger *ledger, struct decision *decision, const char *reason);

/* What the rules would do with an event at `time`, since windows open and shut. */
struct routing route_at(const struct ledger *ledger, const struct tf_event *event, int64_t time);
/* The event with the severity and the labels that they would give it then. */
struct tf_event route_mark(const struct ledger *ledger, const struct tf_event *event, int64_t time);
/* The same for a decision's event, and for the copy that its team's own rules mark. */
void route_mark_decision(const struct ledger *ledger, struct decision *decision, int64_t time);

/* Where the rule's storm goes for this event, as far as its own `to` says. */
struct choice route_storm(struct ledger *ledger, const struct rule *rule,
                          const struct tf_event *event);

/* NULL if the rule chose no destination. */
const struct choice *routing_choice(const struct routing *routing, const struct rule *rule);

/* Whether it has that destination, or any if that is NULL. `choice` may be NULL. */
bool choice_has(const struct choice *choice, const char *destination);

bool rule_is_timed(const struct rule *rule);
