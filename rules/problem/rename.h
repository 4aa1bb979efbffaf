/* A renamed workspace is a new subject, which also answers for the problems of its former names. */
#pragma once

#include "tfbell/rules/problem.h"

#define NAMED_PREFIX "named/"

/* Links the subject to the one that last had the event's workspace id, and gives the subjects of
 * its former names that still have a problem open. */
struct strings rename_follow(struct ledger *ledger, struct subject *subject,
                             const struct tf_event *event);
