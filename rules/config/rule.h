/* Reading one rule. */
#pragma once

#include "tfbell/rules/ruleset.h"

struct rule_scope {
    const struct ruleset *ruleset; /* with its teams, targets and windows in place */
    const struct team *team;       /* whose file is being read; NULL for the main one */
};

/* Fills the zeroed `rule`, reporting every fault. The reader's scope is a rule_scope. */
bool rule_read(struct option_reader *reader, const struct node *node, struct rule *rule);
