/* The rules as a whole: their names and their order. */
#include "tfbell/rules/ruleset.h"

#include "rule.h"
#include "rules/match/drift_filter.h"
#include "ruleset_index.h"
#include "tfbell/rules/template.h"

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
    bool ok = windows_read(reader, node_get(root, "windows"), &ruleset->windows);
    ok &= drift_filter_read(reader, node_get(root, "ignore_drift"), &ruleset->ignore_drift);

    /* Rules are shown in explanations and kept in history, so no secret may get into one. */
    struct option_reader literal = *reader;
    literal.substitute = false;
    literal.scope = ruleset;
    const struct node *rules = node_get(root, "rules");
    return (!rules || read_rules(&literal, rules, ruleset)) && ok;
}
