/* A decision's messages: at most one for each destination. */
#pragma once

#include "tfbell/rules/problem.h"

/* The notice that the decision has queued for that destination, or NULL. */
struct notice *outbox_find(const struct decision *decision, const char *destination);

/* The same, queuing one about the decision's event if there is none. `rule` may be NULL. */
struct notice *outbox_queue(struct ledger *ledger, struct decision *decision,
                            const char *destination, const char *rule);

/* Gives the notice the rule's wording, unless an earlier rule did, and its mentions. */
void outbox_word(const struct ledger *ledger, struct notice *notice, const struct rule *rule);
/* Of that, only the runbook and the note. */
void outbox_advise(const struct ledger *ledger, struct notice *notice, const struct rule *rule);

/* Makes the notice one that tells its destination of `problem`. */
void outbox_open(struct ledger *ledger, struct notice *notice, const char *destination,
                 struct problem *problem);

/* Records what became of the event at a destination: as a rule, why that gets no message now. */
void outbox_note(struct ledger *ledger, struct decision *decision, struct disposition disposition);
