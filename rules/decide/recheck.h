/* Whether what a queued notice says is still so. */
#pragma once

#include "tfbell/rules/problem.h"

/* Whether the problem that the notice opens at that destination is known to be over. In doubt it is
 * not: a spool's copy of the subject may lag behind the notice. */
bool recheck_is_over(const struct subject *subject, const char *destination,
                     const struct notice *notice);

/* Takes out the resolves of problems that the destination has heard of anew; if `by_spool`, only
 * where that message was not queued behind this one. True if there were any. */
bool recheck_drop_resolves(const struct subject *subject, const char *destination,
                           struct notice *notice, bool by_spool);
