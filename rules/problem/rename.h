/* A renamed workspace is a new subject, which also answers for the problems of its former names. */
#pragma once

#include "tfbell/rules/problem.h"

#define NAMED_PREFIX "named/"
/* Starts the message that closes a problem under a former name. The report knows it by that. */
#define RENAME_ENDING "The workspace has been renamed."

/* Brings `formerly` up to date: the subjects of the workspace's former names that still have
 * problems. */
void rename_follow(struct ledger *ledger, struct subject *subject, const struct tf_event *event);
