/* Checking what a rule says of teams. The reader's scope is a rule_scope. */
#pragma once

#include "rule.h"

/* The teams whose events the scope's rules see. They cannot be looked up by name. */
struct teams rule_scope_teams(const struct rule_scope *scope);

/* Checks the placeholders of `text`, which is that of `node`, for each of those teams. */
bool rule_check_template(struct option_reader *reader, const struct node *node, const char *text);
bool rule_check_teams(struct option_reader *reader, const struct node *rule);
