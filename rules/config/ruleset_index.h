/* Building the index behind ruleset_rule. */
#pragma once

#include "tfbell/rules/ruleset.h"

void ruleset_index_rule(struct arena *arena, struct ruleset *ruleset, size_t position);
