/* The rules as a whole: their names and their order. */
#include "tfbell/rules/ruleset.h"

#include "rule.h"
#include "rules/match/drift_filter.h"
#include "ruleset_index.h"
#include "tfbell/base/timestamp.h"
#include "tfbell/rules/template.h"

static void free_table(void *table)
{
    table_clear(table, NULL);
}

static bool read_team_windows(struct option_reader *reader, const struct node *node,
                              const struct teams *teams, struct window *window)
{
    *window = (struct window){.name = window->name,
                              .days = EVERY_DAY,
                              .to = DAY,
                              .by_team = ARENA_NEW(reader->arena, struct table)};
    arena_defer(reader->arena, free_table, window->by_team);

    bool ok = teams_exist(reader, teams, node);
    for (size_t i = 0; i < teams->count; i++) {
        struct team_filling filling = {.reader = reader, .team = &teams->items[i]};
        const struct node *filled = team_fill(&filling, node);
        ok &= !filling.failed;
        if (filling.failed || filling.off)
            continue;
        struct window *own = ARENA_NEW(reader->arena, struct window);
        own->name = window->name;
        ok &= window_read(reader, filled, own);
        table_put(window->by_team, teams->items[i].name, own);
    }
    return ok;
}

static bool read_windows(struct option_reader *reader, const struct node *node,
                         struct ruleset *ruleset)
{
    if (!node || node->is_null)
        return true;
    if (node->type != NODE_MAP)
        return diagnose(reader->diagnostics, node->at,
                        "\"windows\" is a map from names to windows");

    /* A faulty window keeps its name, or each rule that uses it would be reported too. */
    bool ok = true;
    for (size_t i = 0; i < node->count; i++) {
        struct window *window = ARRAY_ADD(reader->arena, &ruleset->windows);
        window->name = arena_strdup(reader->arena, node->keys[i]->text);
        ok &= team_is_used(node->values[i])
                  ? read_team_windows(reader, node->values[i], &ruleset->teams, window)
                  : window_read(reader, node->values[i], window);
    }
    return ok;
}

static bool name_rule(struct option_reader *reader, const struct node *list,
                      struct ruleset *ruleset, size_t position)
{
    struct rule *rule = &ruleset->rules.items[position];
    const struct node *node = node_item(list, position);
    const struct node *name = node_get(node, "name");

    if (!rule->name)
        rule->name = arena_printf(reader->arena, "rule %zu", position + 1);
    const struct rule *earlier = ruleset_rule(ruleset, rule->name);
    if (earlier)
        return diagnose(reader->diagnostics, (name ? name : node)->at,
                        "duplicate rule name \"%s\"; the rule on line %d has it already",
                        rule->name,
                        node_item(list, (size_t)(earlier - ruleset->rules.items))->at.line);
    ruleset_index_rule(reader->arena, ruleset, position);
    return true;
}

static bool stops_every_event(const struct rule *rule)
{
    if (!rule->stop || rule->match || rule->unless || rule->otherwise || rule->after ||
        rule->remind)
        return false;
    for (size_t i = 0; i < rule->to.count; i++) {
        if (template_has_placeholders(rule->to.items[i]))
            return false;
    }
    return true;
}

static bool read_rules(struct option_reader *reader, const struct node *list,
                       struct ruleset *ruleset)
{
    size_t count = list->is_null ? 0 : node_length(list);
    const char *stopper = NULL;
    bool ok = true;

    if (count == 0)
        diagnose_warning(reader->diagnostics, list->at, "there are no rules, so nothing is sent");
    for (size_t i = 0; i < count; i++) {
        const struct node *node = node_item(list, i);
        struct rule *rule = ARRAY_ADD(reader->arena, &ruleset->rules);
        bool sound = rule_read(reader, node, rule);

        ok &= name_rule(reader, list, ruleset, i) && sound;
        if (stopper)
            diagnose_warning(reader->diagnostics, node->at,
                             "\"%s\" is never reached, since \"%s\" stops every event", rule->name,
                             stopper);
        else if (sound && stops_every_event(rule))
            stopper = rule->name;
    }
    return ok;
}

bool ruleset_read(struct option_reader *reader, const struct node *root, struct ruleset *ruleset)
{
    ruleset_index_targets(reader->arena, ruleset);
    bool ok = read_windows(reader, node_get(root, "windows"), ruleset);
    ok &= teams_read_matches(reader, &ruleset->teams, &ruleset->windows);
    ok &= drift_filter_read(reader, node_get(root, "ignore_drift"), &ruleset->ignore_drift);

    /* Rules are shown in explanations and kept in history, so no secret may get into one. */
    struct option_reader literal = *reader;
    literal.substitute = false;
    literal.scope = ruleset;
    const struct node *rules = node_get(root, "rules");
    return (!rules || read_rules(&literal, rules, ruleset)) && ok;
}
