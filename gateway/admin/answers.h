/* What the routes that act on a problem share. */
#pragma once

#include "call.h"
#include "tfbell/rules/answer.h"

/* Starts an answer about the route's problem: its actor, and the `since` and `revision` of the
 * query. False if it has refused the call. */
bool answers_read_request(struct call *call, struct answer *answer);
/* Whether the token may act on the route's problem. If not, answer with answers_forbid. */
bool answers_are_allowed(const struct call *call, struct ledger *ledger);
void answers_forbid(struct call *call);
/* False if the result is a success; otherwise it has refused the call. */
bool answers_refuse(struct call *call, enum answer_result result, const struct error *error);

/* The members "acknowledged" and "resources" of a problem. */
void answers_write_of_problem(struct call *call, const struct subject *subject,
                              const struct problem *problem);
