/* Matching the causes of a problem's obligations again, under the rules and silences of now. */
#pragma once

#include "tfbell/rules/problem.h"

/* Afterwards each obligation has a rule and a destination that exist, and that match its cause now
 * or will. Gives the causes, with NULL for the problem's latest event last. */
struct causes rematch_problem(struct ledger *ledger, struct problem *problem);
