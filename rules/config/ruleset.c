/* The rules as a whole: their names and their order. */
#include "tfbell/rules/ruleset.h"

#include "rule.h"
#include "tfbell/base/timestamp.h"
#include "tfbell/rules/template.h"

static bool read_team_windows(struct option_reader *reader, const struct node *node,
                              const struct teams *teams, struct window *window)
{
    *window = (struct window){
        .name = window->name, .days = EVERY_DAY, .to = DAY, .by_team = table_new(reader->arena)};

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

/* Names the ruleset's last rule, which is number `index` of `list`. */
static bool name_rule(struct option_reader *reader, const struct node *list, size_t index,
                      struct ruleset *ruleset)
{
    size_t position = ruleset->rules.count - 1;
    struct rule *rule = &ruleset->rules.items[position];
    const struct node *node = node_item(list, index);
    const struct node *name = node_get(node, "name");

    if (!rule->name)
        rule->name = arena_printf(reader->arena, "rule %zu", index + 1);
    if (rule->team)
        rule->name = arena_printf(reader->arena, "%s/%s", rule->team->name, rule->name);
    const struct rule *earlier = ruleset_rule(ruleset, rule->name);
    if (earlier && earlier->team != rule->team)
        return diagnose(reader->diagnostics, (name ? name : node)->at,
                        "duplicate rule name \"%s\"; the main file has it already", rule->name);
    if (earlier)
        return diagnose(reader->diagnostics, (name ? name : node)->at,
                        "duplicate rule name \"%s\"; the rule on line %d has it already",
                        rule->name, node_item(list, index - (size_t)(rule - earlier))->at.line);
    ruleset_index_rule(reader->arena, ruleset, position);
    return true;
}

/* Any placeholder in `set` or `to` is assumed to read the phase. No placeholder reads the count. */
static void note_facts_read(struct ruleset *ruleset, const struct rule *rule)
{
    ruleset->reads_count |= match_counts(rule->match) || match_counts(rule->unless);
    ruleset->reads_phase |= match_has(rule->match, "phase") || match_has(rule->unless, "phase");
    for (size_t i = 0; i < rule->set.count; i++)
        ruleset->reads_phase |= template_has_placeholders(rule->set.items[i].value);
    for (size_t i = 0; i < rule->to.count; i++)
        ruleset->reads_phase |= template_has_placeholders(rule->to.items[i]);
}

static bool count_alike(struct arena *arena, const struct storm_limit *a,
                        const struct storm_limit *b)
{
    return a->count == b->count && a->within == b->within &&
           text_equal(strings_join(arena, &a->by, ""), strings_join(arena, &b->by, ""));
}

static bool name_storm(struct option_reader *reader, const struct node *node,
                       struct ruleset *ruleset, struct rule *rule)
{
    if (!rule->storm.count)
        return true;
    if (rule->storm.name && rule->team)
        rule->storm.name = arena_printf(reader->arena, "%s/%s", rule->team->name, rule->storm.name);
    rule->storm.name = text_or(rule->storm.name, rule->name);
    struct rule *first = ruleset->rules.items;
    while (!text_equal(first->storm.name, rule->storm.name))
        first++;
    if (first == rule)
        return true;
    first->storm.is_shared = rule->storm.is_shared = true;
    return count_alike(reader->arena, &first->storm, &rule->storm) ||
           diagnose(reader->diagnostics, node_get(node, "storm")->at,
                    "\"%s\" shares the storm \"%s\", so \"count\", \"within\" and \"by\" must be "
                    "the same in both rules",
                    first->name, rule->storm.name);
}

static bool stops_every_event(const struct ruleset *ruleset, const struct rule *rule)
{
    if (!rule->stop || rule->match || rule->unless || rule->otherwise || rule->after ||
        rule->remind)
        return false;
    for (size_t i = 0; i < rule->to.count; i++) {
        if (!ruleset_target(ruleset, rule->to.items[i]))
            return false;
    }
    return true;
}

/* `team` is the one whose file has the list, or NULL. */
static bool read_rules(const struct option_reader *of_file, const struct node *list,
                       const struct team *team, struct ruleset *ruleset)
{
    /* Rules are shown in explanations and kept in history, so no secret may get into one. */
    struct option_reader literal = *of_file, *reader = &literal;
    literal.substitute = false;
    literal.scope = &(struct rule_scope){ruleset, team};
    size_t count = list->is_null ? 0 : node_length(list);
    const char *stopper = NULL;
    bool ok = true;

    if (count == 0 && !team)
        diagnose_warning(reader->diagnostics, list->at, "there are no rules, so nothing is sent");
    for (size_t i = 0; i < count; i++) {
        const struct node *node = node_item(list, i);
        struct rule *rule = ARRAY_ADD(reader->arena, &ruleset->rules);
        rule->team = team;
        bool sound = rule_read(reader, node, rule);
        if (sound)
            note_facts_read(ruleset, rule);

        ok &=
            name_rule(reader, list, i, ruleset) && sound && name_storm(reader, node, ruleset, rule);
        if (stopper)
            diagnose_warning(reader->diagnostics, node->at,
                             "\"%s\" is never reached, since \"%s\" stops every event", rule->name,
                             stopper);
        else if (sound && stops_every_event(ruleset, rule))
            stopper = rule->name;
    }
    return ok;
}

static bool read_team_rules(const struct option_reader *reader, const struct team *team,
                            struct ruleset *ruleset)
{
    const struct node *list = team_file_part(team, "rules");
    if (!list)
        return true;
    struct option_reader own = team_file_reader(reader, team);
    team->file->first_rule = ruleset->rules.count;
    bool ok = read_rules(&own, list, team, ruleset);
    team->file->has_rules = ruleset->rules.count > team->file->first_rule;
    return ok;
}

bool ruleset_read(struct option_reader *reader, const struct node *root, struct ruleset *ruleset)
{
    vocabulary_learn(reader->arena, &ruleset->vocabulary, root);
    for (size_t i = 0; i < ruleset->teams.count; i++)
        if (ruleset->teams.items[i].file)
            vocabulary_learn(reader->arena, &ruleset->vocabulary,
                             ruleset->teams.items[i].file->root);

    bool ok = read_windows(reader, node_get(root, "windows"), ruleset);
    reader->windows = &ruleset->windows;
    ok &= teams_read_matches(reader, &ruleset->teams);
    ok &= drift_filter_read(reader, node_get(root, "ignore_drift"), &ruleset->ignore_drift);
    teams_check_conditions(reader, &ruleset->teams, node_get(root, "ignore_drift"));

    const struct node *rules = node_get(root, "rules");
    ok &= !rules || read_rules(reader, rules, NULL, ruleset);
    for (size_t i = 0; i < ruleset->teams.count; i++)
        ok &= read_team_rules(reader, &ruleset->teams.items[i], ruleset);
    return ok;
}
