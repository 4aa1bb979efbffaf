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
/* Of that, only the wording: the title, the text, the runbook and the note. */
void outbox_phrase(const struct ledger *ledger, struct notice *notice, const struct rule *rule);
/* Of that, only the runbook and the note. */
void outbox_advise(const struct ledger *ledger, struct notice *notice, const struct rule *rule);

/* Makes the notice's id depend on when the message that it takes back was queued, if one was. In an
 * outage two queues may send one event after different messages. Under one id, a webhook or a
 * mailbox would drop the second as a repeat, and be left with the wrong last word. */
void outbox_follow(struct ledger *ledger, struct notice *notice, int64_t opposite);

/* Makes the notice one that tells its destination of `problem`. */
void outbox_open(struct ledger *ledger, struct notice *notice, const char *destination,
                 struct problem *problem);

/* Records what became of the event at a destination: as a rule, why that gets no message now. */
void outbox_note(struct ledger *ledger, struct decision *decision, struct disposition disposition);
