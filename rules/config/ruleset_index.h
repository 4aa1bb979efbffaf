/* Building the index behind ruleset_target and ruleset_rule. */
#pragma once

#include "tfbell/rules/ruleset.h"

/* Makes the index, so it comes first. */
void ruleset_index_targets(struct arena *arena, struct ruleset *ruleset);
void ruleset_index_rule(struct arena *arena, struct ruleset *ruleset, size_t position);
