/* Turns a scenario whose rules give out owners into one with `teams`. Team c has no destination,
 * and team a has a file of its own. */
#include "dice.h"

static enum owner owner_by_rules(const struct rule_file *file, int workspace)
{
    for (const struct rule_plan *rule = file->rules; rule < file->rules + file->count; rule++)
        if (rule->set_owner && (!rule->match.workspaces || rule->match.workspaces & BIT(workspace)))
            return rule->set_owner;
    return NO_OWNER;
}

static bool can_be_own(const struct rule_plan *rule)
{
    return !rule->severity && !rule->storm_count && !(rule->to & BIT(TEAM_B));
}

/* `own` has a bit for the name of each rule that is to go into team a's file. */
static void move_rules(struct rule_file *file, unsigned own)
{
    const struct rule_file before = *file;
    file->count = 0;
    for (int is_own = 0; is_own < 2; is_own++) {
        for (int i = 0; i < before.count; i++) {
            struct rule_plan rule = before.rules[i];
            rule.own = (own & BIT(rule.name)) && can_be_own(&rule);
            rule.by_team = rule.match.by_team = true;
            if (!rule.set_owner && rule.own == is_own)
                file->rules[file->count++] = rule;
        }
    }
}

void draw_teams(struct dice *dice, struct scenario *scenario)
{
    unsigned own = one_in(dice, 2) ? (unsigned)roll(dice) : 0;
    scenario->settings.teams = true;
    scenario->settings.team_hours = one_in(dice, 2);
    for (struct rule_file *file = scenario->files; file <= scenario->files + MAX_RELOADS; file++) {
        for (int i = 0; i < MAX_WORKSPACES; i++) {
            file->owners[i] = owner_by_rules(file, i);
            if (one_in(dice, 6))
                file->owners[i] = between(dice, NO_OWNER, OWNER_WITHOUT_TEAM);
            /* The oracle knows one window, and that of an event with no team would be open. */
            if (!file->owners[i] && scenario->settings.team_hours)
                file->owners[i] = OWNER_WITHOUT_TEAM;
        }
        move_rules(file, own);
    }
}
