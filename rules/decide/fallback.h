/* Fallbacks: a copy, with the reason, of what a destination did not get. */
#pragma once

#include "tfbell/rules/ledger.h"

/* Sends the copy, unless the notice has been sent or copied. A NULL `reason` means it is overdue.
 */
void fallback_fire(struct ledger *ledger, const char *notice_id, const char *reason);
