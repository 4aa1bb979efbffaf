/* Reading `ignore_drift`; ruleset.h declares what applies it. */
#pragma once

#include "tfbell/rules/ruleset.h"

/* `node` may be NULL. Leaves `*filter` alone if there is nothing to ignore. */
bool drift_filter_read(struct option_reader *reader, const struct node *node,
                       const struct drift_filter **filter);
