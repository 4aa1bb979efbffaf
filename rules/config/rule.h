/* Reading one rule. */
#pragma once

#include "tfbell/rules/ruleset.h"

/* Fills the zeroed `rule`, reporting every fault. The reader's scope is the ruleset, with its
 * targets and windows in place. */
bool rule_read(struct option_reader *reader, const struct node *node, struct rule *rule);
