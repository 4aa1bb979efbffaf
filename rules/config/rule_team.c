/* What a rule may say of teams. A rule is read once and serves all teams, so their vars go only
 * where they can be filled in late: into its words, its labels and its destinations' names. */
#include "rule.h"
#include "tfbell/rules/pattern.h"
#include "tfbell/rules/template.h"

struct teams rule_scope_teams(const struct rule_scope *scope)
{
    return scope->team ? (struct teams){.items = (struct team *)scope->team, .count = 1}
                       : scope->ruleset->teams;
}

bool rule_check_template(struct option_reader *reader, const struct node *node, const char *text)
{
    struct error error;
    const char *bare = team_fill_text(reader->arena, NULL, text);
    if (!template_check(bare, &error))
        return diagnose(reader->diagnostics, node->at, "%s", error.text);
    if (text_equal(bare, text))
        return true;

    struct teams teams = rule_scope_teams(reader->scope);
    bool ok = teams_exist(reader, &teams, node);
    for (size_t i = 0; i < teams.count; i++) {
        struct team_filling filling = {.reader = reader, .team = &teams.items[i]};
        team_fill(&filling, node);
        ok &= !filling.failed;
    }
    return ok;
}

static bool names_a_team(struct arena *arena, const struct teams *teams, const char *text)
{
    struct error reported_elsewhere;
    const struct pattern *pattern = pattern_compile(arena, text, &reported_elsewhere);
    for (size_t i = 0; pattern && i < teams->count; i++)
        if (pattern_test(pattern, teams->items[i].name) != MATCH_NO)
            return true;
    return !pattern;
}

void teams_check_conditions(struct option_reader *reader, const struct teams *teams,
                            const struct node *clauses)
{
    for (size_t i = 0; i < node_length(clauses); i++) {
        const struct node *patterns = node_get(node_item(clauses, i), "team");
        for (size_t j = 0; j < node_length(patterns); j++) {
            const struct node *pattern = node_item(patterns, j);
            if (text_or(pattern->text, NULL) && !names_a_team(reader->arena, teams, pattern->text))
                diagnose_warning(reader->diagnostics, pattern->at,
                                 "\"%s\" matches none of the \"teams\"", pattern->text);
        }
    }
}

bool rule_check_teams(struct option_reader *reader, const struct node *rule)
{
    const struct rule_scope *scope = reader->scope;
    teams_check_conditions(reader, &scope->ruleset->teams, node_get(rule, "match"));
    teams_check_conditions(reader, &scope->ruleset->teams, node_get(rule, "unless"));

    bool ok = true;
    for (size_t i = 0; i < rule->count; i++) {
        if (team_is_used(rule->values[i]) &&
            !TEXT_IS_ONE_OF(rule->keys[i]->text, "to", "title", "text", "runbook", "note", "set",
                            "mention", "storm"))
            ok = diagnose(reader->diagnostics, rule->values[i]->at,
                          "\"%s\" cannot use {{team...}}; in a rule, only to, title, text, "
                          "runbook, note, set and mention can",
                          rule->keys[i]->text);
    }
    return ok;
}
