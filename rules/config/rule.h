/* Reading one rule. */
#pragma once

#include "tfbell/rules/ruleset.h"

struct rule_scope {
    const struct ruleset *ruleset; /* with its teams, targets and windows in place */
    const struct team *team;       /* whose file is being read; NULL for the main one */
};

/* Fills the zeroed `rule`, reporting every fault. The reader's scope is a rule_scope. */
bool rule_read(struct option_reader *reader, const struct node *node, struct rule *rule);

/* ---- rule_team.c, whose readers have that scope too. */

/* The teams whose events the scope's rules see. They cannot be looked up by name. */
struct teams rule_scope_teams(const struct rule_scope *scope);
/* Checks the placeholders of `text`, which is that of `node`, for each of those teams. */
bool rule_check_template(struct option_reader *reader, const struct node *node, const char *text);
bool rule_check_teams(struct option_reader *reader, const struct node *rule);

/* Lets ruleset_rule find the rule at that position. */
void ruleset_index_rule(struct arena *arena, struct ruleset *ruleset, size_t position);
