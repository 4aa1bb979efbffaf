/* What acknowledging and accepting share with each other, and with the rest of a decision. */
#pragma once

#include "settle.h"
#include "tfbell/rules/answer.h"

/* ---- answer.c */

/* The answer as it is kept, starting now. */
struct statement answer_statement(struct ledger *ledger, const struct answer *answer);
/* Whether `said` only repeats `earlier`, as a double click or a retried request does. */
bool answer_repeats(const struct statement *said, const struct statement *earlier);
/* statement_words, and the note. */
const char *answer_words(struct arena *arena, const struct statement *said);

/* Enters an answer in the history, as an event of `kind` that no rule sees. Its title is `lead`
 * and that of `about`, the problem's event. */
struct decision *answer_enter(struct ledger *ledger, enum kind kind, const struct tf_event *about,
                              const struct statement *said, const char *lead);
/* Passes that entry on to the destinations that were told of the problem and show answers. */
void answer_tell(struct ledger *ledger, struct decision *entry, const struct problem *problem);

/* ---- acknowledge.c */

/* The acknowledgement that holds the debt back, or NULL. */
const struct statement *acknowledge_holding(const struct settling *settling,
                                            const struct debt *debt);

/* ---- accept.c */

/* Dates the resources of the decision's drift.detected, and takes out those that are accepted. If
 * none is left, the event is a drift.cleared with LABEL_ACCEPTED. True if the event changed. */
bool accept_filter(struct ledger *ledger, struct subject *subject, struct decision *decision);

/* Announces again what is no longer accepted, and sees to the next wake-up. */
void accept_review(struct ledger *ledger, struct subject *subject);

/* ---- decide.c */

/* Takes an event that tfbell has made up through the subject and the rules, and saves. */
void decide_own(struct ledger *ledger, struct subject *subject, const struct arrival *arrival,
                enum occasion occasion);
