/* Rules are tried top to bottom, and every one that matches applies. A rule that only may match,
 * because a pattern ran past its limits, sends but takes nothing away. A team's own rules come
 * last, and mark a copy of the event. */
#include "route.h"

#include "tfbell/rules/template.h"

struct rule_walk {
    const struct ledger *ledger;
    struct decision *decision;
    struct tf_event *event; /* the decision's, or the team's copy */
    int64_t time;
    struct routing routing;
    const struct rule *chose;   /* the first to choose a destination, `always` rules aside */
    const struct rule *stopped; /* the one that ended the walk */
    size_t unmatched;
    bool is_trial; /* nobody will read its verdicts */
};

bool rule_is_timed(const struct rule *rule)
{
    return rule->after || rule->remind;
}

static enum match_result test_conditions(const struct rule *rule, const struct tf_event *event,
                                         int64_t now, struct buffer *why)
{
    enum match_result result = rule->match ? match_test(rule->match, event, now, why) : MATCH_YES;
    if (why && !rule->match)
        buffer_add(why, "it matches every event");
    if (result == MATCH_NO || !rule->unless)
        return result;

    enum match_result excepted = match_test(rule->unless, event, now, NULL);
    if (excepted == MATCH_NO)
        return result;
    if (why) {
        buffer_truncate(why, 0);
        buffer_add(why, excepted == MATCH_YES ? "its `unless` holds: " : "its `unless` may hold: ");
        match_test(rule->unless, event, now, why);
    }
    return excepted == MATCH_YES ? MATCH_NO : MATCH_UNSURE;
}

static enum match_result test_rule(const struct rule_walk *walk, const struct rule *rule,
                                   struct buffer *why)
{
    const struct tf_event *event = walk->event;
    if (walk->stopped) {
        if (why)
            buffer_printf(why, "not tried, since \"%s\" stops", walk->stopped->name);
        return MATCH_NO;
    }
    if (rule->otherwise && walk->chose) {
        if (why)
            buffer_printf(why, "it is an `otherwise` rule, and \"%s\" chose a destination",
                          walk->chose->name);
        return MATCH_NO;
    }
    enum match_result result = test_conditions(rule, event, walk->time, why);
    if (result == MATCH_NO || !rule_is_timed(rule) || event->problem)
        return result;
    if (why) {
        buffer_truncate(why, 0);
        buffer_add(why, "it waits on an open problem, and this event opens none");
    }
    return MATCH_NO;
}

static const char *fill(const struct rule_walk *walk, const char *template)
{
    struct arena *arena = walk->ledger->arena;
    const struct team *team = teams_find(&walk->ledger->ruleset->teams, walk->event->team);
    return template_text(arena, team_fill_text(arena, team, template), walk->event);
}

static void mark_event(struct rule_walk *walk, const struct rule *rule, bool sure)
{
    struct arena *arena = walk->ledger->arena;
    struct tf_event *event = walk->event;
    if (rule->sets_severity && rule->severity != event->severity &&
        (sure || rule->severity > event->severity)) {
        event->severity = rule->severity;
        walk->routing.changed_event |= !rule->team;
    }
    for (size_t i = 0; i < rule->set.count; i++) {
        const struct pair *label = &rule->set.items[i];
        if (pairs_get(&event->labels, label->name))
            continue;
        pairs_set(arena, &event->labels, label->name, text_or(fill(walk, label->value), NULL));
        walk->routing.changed_event |= !rule->team;
    }
}

static void warn(struct rule_walk *walk, const struct rule *rule, const char *what)
{
    struct arena *arena = walk->ledger->arena;
    strings_add(arena, &walk->decision->warnings,
                arena_printf(arena, "rule \"%s\": %s", rule->name, what));
}

/* False if a name led nowhere. A team that has turned a destination off is not missing it. */
static bool choose(struct rule_walk *walk, const struct strings *names, struct choice *choice,
                   struct buffer *why)
{
    struct arena *arena = walk->ledger->arena;
    const struct ruleset *ruleset = walk->ledger->ruleset;
    const struct rule *rule = choice->rule;
    const char *team = walk->event->team;
    bool is_whole = true;
    for (size_t i = 0; i < names->count; i++) {
        const char *to = names->items[i];
        const char *name = template_has_placeholders(to) ? fill(walk, to) : to;
        const struct target *target = ruleset_target_for(ruleset, name, team);
        if (target && (!target->is_private || rule->team)) {
            if (!choice_has(choice, target->name))
                *ARRAY_ADD(arena, &choice->targets) = *target;
        } else if (team && ruleset_team_target(ruleset, name)) {
            buffer_printf(why, "; but \"%s\" is off for team \"%s\"", name, team);
        } else if (ruleset_team_target(ruleset, name)) {
            buffer_printf(why, "; but the event has no team, and so no \"%s\"", name);
            is_whole = false;
        } else {
            const char *fault = arena_printf(arena, "there is no destination \"%s\"",
                                             text_shorten(arena, name, TARGET_NAME_MAX));
            warn(walk, rule, fault);
            buffer_printf(why, "; but %s", fault);
            is_whole = false;
        }
    }
    return is_whole && (choice->targets.count > 0 || names->count == 0);
}

static void apply(struct rule_walk *walk, const struct rule *rule, bool sure, struct buffer *why)
{
    if (!sure && walk->decision->event.reports != COUNT_UNKNOWN)
        warn(walk, rule, "a pattern ran past its limits, so the rule was taken to apply");
    mark_event(walk, rule, sure);

    struct choice choice = {.rule = rule};
    bool is_whole = choose(walk, &rule->to, &choice, why);
    if (choice.targets.count)
        *ARRAY_ADD(walk->ledger->arena, &walk->routing.choices) = choice;
    if (sure && choice.targets.count && !rule->always && !walk->chose)
        walk->chose = rule;
    if (sure && rule->stop && is_whole)
        walk->stopped = rule;
}

static void try_rule(struct rule_walk *walk, const struct rule *rule)
{
    /* Wording a verdict costs far more than matching, so only the first `max_unmatched` rules that
     * do not match get one. */
    if (!walk->is_trial && walk->unmatched >= walk->ledger->max_unmatched &&
        test_rule(walk, rule, NULL) == MATCH_NO) {
        walk->decision->unexplained++;
        return;
    }
    struct buffer why = {0};
    enum match_result result = test_rule(walk, rule, walk->is_trial ? NULL : &why);
    if (result == MATCH_NO)
        walk->unmatched++;
    else
        apply(walk, rule, result == MATCH_YES, &why);
    if (!walk->is_trial)
        *ARRAY_ADD(walk->ledger->arena, &walk->decision->verdicts) =
            (struct rule_verdict){rule->name, result != MATCH_NO,
                                  buffer_finish(&why, walk->ledger->arena), rule->may_page};
    buffer_free(&why);
}

static void begin_team_rules(struct rule_walk *walk)
{
    struct tf_event *copy = ARENA_NEW(walk->ledger->arena, struct tf_event);
    *copy = tf_event_fork(walk->ledger->arena, walk->event);
    walk->decision->for_team = walk->event = copy;
    walk->chose = NULL;
}

static struct routing walk_rules(const struct ledger *ledger, struct decision *decision,
                                 int64_t time, bool is_trial)
{
    struct rule_walk walk = {.ledger = ledger,
                             .decision = decision,
                             .event = &decision->event,
                             .time = time,
                             .is_trial = is_trial};
    FOR_EACH_RULE (rule, ledger->ruleset, decision->event.team) {
        if (rule->team && walk.event == &decision->event)
            begin_team_rules(&walk);
        try_rule(&walk, rule);
    }
    return walk.routing;
}

struct routing route_event(struct ledger *ledger, struct decision *decision, int64_t time)
{
    return walk_rules(ledger, decision, time, false);
}

struct routing route_at(const struct ledger *ledger, const struct tf_event *event, int64_t time)
{
    struct decision trial = {.event = tf_event_fork(ledger->arena, event)};
    return walk_rules(ledger, &trial, time, true);
}

struct tf_event route_mark(const struct ledger *ledger, const struct tf_event *event, int64_t time)
{
    struct decision trial = {.event = tf_event_fork(ledger->arena, event)};
    walk_rules(ledger, &trial, time, true);
    return trial.event;
}

void route_mark_decision(const struct ledger *ledger, struct decision *decision, int64_t time)
{
    walk_rules(ledger, decision, time, true);
}

struct choice route_storm(struct ledger *ledger, const struct rule *rule,
                          const struct tf_event *event)
{
    struct decision trial = {.event = *event};
    struct rule_walk walk = {.ledger = ledger, .decision = &trial, .event = &trial.event};
    struct choice choice = {.rule = rule};
    struct buffer why = {0};
    choose(&walk, &rule->storm.to, &choice, &why);
    buffer_free(&why);
    return choice;
}

bool choice_has(const struct choice *choice, const char *destination)
{
    for (size_t i = 0; choice && i < choice->targets.count; i++)
        if (!destination || text_equal(choice->targets.items[i].name, destination))
            return true;
    return false;
}

const struct choice *routing_choice(const struct routing *routing, const struct rule *rule)
{
    for (size_t i = 0; i < routing->choices.count; i++)
        if (routing->choices.items[i].rule == rule)
            return &routing->choices.items[i];
    return NULL;
}

void route_nowhere(struct ledger *ledger, struct decision *decision, const char *reason)
{
    FOR_EACH_RULE (rule, ledger->ruleset, decision->event.team) {
        if (decision->verdicts.count < ledger->max_unmatched)
            *ARRAY_ADD(ledger->arena, &decision->verdicts) =
                (struct rule_verdict){rule->name, false, reason, rule->may_page};
        else
            decision->unexplained++;
    }
}
