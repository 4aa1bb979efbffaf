/* Drawing rule files that tfbell accepts. */
#include <string.h>

#include "dice.h"

enum trouble draw_trouble(struct dice *dice)
{
    for (;;) {
        int trouble = between(dice, 0, TROUBLES - 1);
        if (dice->troubles & BIT(trouble))
            return trouble;
    }
}

static unsigned some_of(struct dice *dice, int count)
{
    return (unsigned)between(dice, 1, (int)BIT(count) - 1);
}

struct conditions draw_conditions(struct dice *dice)
{
    static const enum happening openers[] = {FAILED, NEEDS_ATTENTION, DRIFTED, CHECK_FAILED};
    struct conditions conditions = {0};
    enum trouble trouble = draw_trouble(dice);
    if (trouble == RUN && one_in(dice, 2))
        conditions.phase = ONE_OF(dice, APPLY, APPLY, PLAN);
    if (trouble == DRIFT && one_in(dice, 2))
        conditions.resources = BIT(between(dice, 0, RESOURCE_TYPES - 1));
    if (one_in(dice, 6))
        conditions.workspaces = some_of(dice, dice->workspaces);

    if (one_in(dice, 5))
        conditions.min_severity = between(dice, WARNING, CRITICAL);
    else if (one_in(dice, 12))
        conditions.severity = between(dice, INFO, CRITICAL);
    else
        conditions.kinds = BIT(openers[trouble]);
    if (conditions.kinds && one_in(dice, 6))
        conditions.kinds |= BIT(ONE_OF(dice, APPLIED, DRIFT_CLEARED, FAILED, DRIFTED));
    return conditions;
}

static void draw_match(struct dice *dice, struct rule_plan *rule)
{
    rule->match = one_in(dice, 8) ? (struct conditions){0} : draw_conditions(dice);
    rule->or_match = rule->unless = (struct conditions){0};
    if (conditions_given(&rule->match) && one_in(dice, 8))
        rule->or_match = draw_conditions(dice);
    if (one_in(dice, 10))
        rule->unless = draw_conditions(dice);
    if (has(dice, WITH_TEAMS) && one_in(dice, 8))
        rule->match.owner = between(dice, OWNER_A, OWNER_B);
    if (has(dice, WITH_WINDOWS) && one_in(dice, 2))
        (one_in(dice, 2) ? &rule->match : &rule->unless)->window = true;
    if (has(dice, WITH_COUNTS) && one_in(dice, 2))
        rule->match.min_count = ONE_OF(dice, 2, 2, 3);
}

static void draw_to(struct dice *dice, struct rule_plan *rule)
{
    rule->to_team = has(dice, WITH_TEAMS) && one_in(dice, 2);
    rule->to = rule->to_team ? 0 : BIT(ONE_OF(dice, CHAT, CHAT, TEAM_A, PAGER, PAGER));
    if (one_in(dice, 3))
        rule->to |= BIT(between(dice, 0, DESTINATIONS - 1));
    if ((rule->digest_every || rule->digest_at) && rule->to >= BIT(PAGER))
        rule->to = BIT(CHAT);
}

static void draw_storm(struct dice *dice, struct rule_plan *rule)
{
    rule->storm_shared = has(dice, WITH_SHARED_STORMS) && !one_in(dice, 4);
    rule->storm_count = rule->storm_shared ? 2 : ONE_OF(dice, 1, 1, 2);
    rule->storm_within = rule->storm_shared ? 30 : ONE_OF(dice, 10, 30);
    rule->storm_by_owner = !rule->storm_shared && has(dice, WITH_TEAMS) && one_in(dice, 3);
    if (has(dice, WITH_STORM_WAITS) && !one_in(dice, 4))
        rule->storm_wait = ONE_OF(dice, 4, 8);
    if (one_in(dice, 4))
        rule->storm_to = BIT(ONE_OF(dice, CHAT, BACKUP_PAGER, BACKUP_PAGER));
}

static void draw_timing(struct dice *dice, struct rule_plan *rule)
{
    *rule = (struct rule_plan){.name = rule->name,
                               .match = rule->match,
                               .or_match = rule->or_match,
                               .unless = rule->unless,
                               .always = rule->always,
                               .to = rule->to,
                               .to_team = rule->to_team};
    rule->once = has(dice, WITH_ONCE) && !rule->always && one_in(dice, 2);
    if (has(dice, WITH_BLOCKERS) && !rule->always && one_in(dice, 2)) {
        rule->unless_open = draw_conditions(dice);
        rule->same_owner = has(dice, WITH_TEAMS) && one_in(dice, 2);
    }
    if (has(dice, WITH_DIGESTS) && rule->to < BIT(PAGER) && one_in(dice, 2)) {
        if (one_in(dice, 3))
            rule->digest_at = between(dice, 9, 13);
        else
            rule->digest_every = ONE_OF(dice, 20, 60);
        return;
    }
    if (has(dice, WITH_AFTER) && one_in(dice, 2))
        rule->after = ONE_OF(dice, 8, 20, 60, 120);
    if (has(dice, WITH_REMIND) && one_in(dice, 2))
        rule->remind = ONE_OF(dice, 100, HOURS(4), HOURS(24));
    rule->during = has(dice, WITH_DURING) && (rule->after || rule->remind) && !one_in(dice, 3);
    rule->hold = has(dice, WITH_HOLDS) && one_in(dice, 2);
    if (has(dice, WITH_STORMS) && !rule->always && !one_in(dice, 3))
        draw_storm(dice, rule);
}

static struct rule_plan draw_rule(struct dice *dice)
{
    struct rule_plan rule = {.name = ++dice->names};
    draw_match(dice, &rule);
    rule.always = one_in(dice, 10);
    draw_to(dice, &rule);
    draw_timing(dice, &rule);
    rule.otherwise = one_in(dice, 10);
    rule.stop = one_in(dice, 10);
    rule.worded = one_in(dice, 6);
    if (one_in(dice, 8))
        rule.severity = between(dice, INFO, CRITICAL);
    return rule;
}

/* A rule with no `to`: it sets a severity, or drops the event. */
static struct rule_plan draw_filter(struct dice *dice)
{
    struct rule_plan rule = {.name = ++dice->names};
    rule.match = draw_conditions(dice);
    rule.stop = one_in(dice, 4);
    if (!rule.stop)
        rule.severity = ONE_OF(dice, WARNING, CRITICAL, CRITICAL);
    return rule;
}

static void draw_window(struct dice *dice, struct rule_file *file)
{
    file->opens = between(dice, 7, 12);
    file->shuts = (file->opens + ONE_OF(dice, 1, 2, 3, 21, 22, 23)) % 24;
}

void draw_rule_file(struct dice *dice, struct rule_file *file)
{
    draw_window(dice, file);
    for (int i = 0; i < 2 && has(dice, WITH_TEAMS); i++) {
        struct rule_plan *rule = &file->rules[file->count++];
        rule->name = ++dice->names;
        rule->match.workspaces = i == 0 ? some_of(dice, dice->workspaces) : 0;
        rule->set_owner = i == 0 ? OWNER_A : ONE_OF(dice, OWNER_B, OWNER_B, OWNER_WITHOUT_TEAM);
    }
    if (one_in(dice, 3))
        file->rules[file->count++] = draw_filter(dice);
    for (int left = between(dice, 1, 3); left > 0; left--)
        file->rules[file->count++] = draw_rule(dice);
}

void draw_edit(struct dice *dice, struct rule_file *file)
{
    int at = between(dice, 0, file->count - 1);
    struct rule_plan *rule = &file->rules[at];
    size_t rest = (size_t)(file->count - at) * sizeof *rule;
    bool sends = rule->to || rule->to_team;
    int edit = between(dice, 0, 8);

    if (edit == 0 && file->count > 1) {
        memmove(rule, rule + 1, rest - sizeof *rule);
        file->count--;
    } else if (edit == 1 && file->count < MAX_RULES && !rule->set_owner) {
        memmove(rule + 1, rule, rest);
        *rule = draw_rule(dice);
        file->count++;
    } else if (edit == 2 && sends) {
        draw_match(dice, rule);
    } else if (edit == 3 && sends) {
        draw_to(dice, rule);
    } else if (edit == 4 && sends) {
        draw_timing(dice, rule);
    } else if (edit == 5) {
        draw_window(dice, file);
    } else {
        rule->name = ++dice->names;
    }
}

void draw_settings(struct dice *dice, struct settings *settings)
{
    settings->repeat = ONE_OF(dice, 50, HOURS(7 * 24));
    settings->polled = one_in(dice, 2);
    settings->ignored_resources = one_in(dice, 8) ? BIT(RESOURCE_TYPES - 1) : 0;
    settings->unresolved = one_in(dice, 8) ? BIT(between(dice, CHAT, TEAM_B)) : 0;
    settings->fallback_after = ONE_OF(dice, 8, 20);
    for (int i = 0; i < DESTINATIONS; i++) {
        int other = (i + between(dice, 1, DESTINATIONS - 1)) % DESTINATIONS;
        settings->fallback[i] = has(dice, WITH_FALLBACKS) && one_in(dice, 2) ? other : NONE;
    }
}
