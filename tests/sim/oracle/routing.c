/* Which rules choose which destinations. */
#include "model.h"

bool is_timed(const struct rule_plan *rule)
{
    return rule->after || rule->remind;
}

bool is_digest(const struct rule_plan *rule)
{
    return rule->digest_every || rule->digest_at;
}

const struct rule_plan *rule_named(const struct oracle *oracle, int name)
{
    const struct rule_plan *rule;
    EACH (rule, oracle->file->rules, oracle->file->count)
        if (rule->name == name)
            return rule;
    return NULL;
}

bool window_open(const struct oracle *oracle, int minute)
{
    const struct rule_file *file = oracle->file;
    return (minute / 60 - file->opens + 24) % 24 < (file->shuts - file->opens + 24) % 24;
}

static enum level usual_severity(enum happening kind)
{
    if (kind == FAILED)
        return ERROR;
    bool warns = kind == NEEDS_ATTENTION || kind == DRIFTED || kind == CHECK_FAILED;
    return warns || kind == DELETED ? WARNING : INFO;
}

static bool hold(const struct conditions *c, const struct report *report,
                 const struct route *so_far, bool open)
{
    const struct post *facts = &report->facts;
    return (!c->kinds || c->kinds & BIT(facts->kind)) &&
           (!c->workspaces || c->workspaces & BIT(facts->workspace)) &&
           (!c->resources || c->resources & facts->resources) &&
           (!c->phase || c->phase == facts->phase) &&
           (!c->severity || c->severity == so_far->severity) &&
           c->min_severity <= so_far->severity && (!c->owner || c->owner == so_far->owner) &&
           c->min_count <= report->number && (!c->window || open);
}

static bool matches(const struct rule_plan *rule, const struct report *report,
                    const struct route *so_far, bool open)
{
    if (is_timed(rule) && !report->problem && !report->outdated)
        return false;
    if (conditions_given(&rule->unless) && hold(&rule->unless, report, so_far, open))
        return false;
    return hold(&rule->match, report, so_far, open) ||
           (conditions_given(&rule->or_match) && hold(&rule->or_match, report, so_far, open));
}

struct route route(const struct oracle *oracle, const struct report *report, bool open)
{
    struct route result = {.severity = usual_severity(report->facts.kind)};
    result.owner = oracle->file->owners[report->facts.workspace];
    bool taken = false, in_own_file = false;
    for (int i = 0; i < oracle->file->count; i++) {
        const struct rule_plan *rule = &oracle->file->rules[i];
        if (rule->own && result.owner != OWNER_A)
            break;
        taken &= rule->own == in_own_file;
        in_own_file = rule->own;
        if ((rule->otherwise && taken) || !matches(rule, report, &result, open))
            continue;
        if (rule->severity)
            result.severity = rule->severity;
        if (!result.owner)
            result.owner = rule->set_owner;

        unsigned team = result.owner == OWNER_A   ? BIT(TEAM_A)
                        : result.owner == OWNER_B ? BIT(TEAM_B)
                                                  : 0;
        result.to[i] = rule->to | (rule->to_team ? team : 0);
        taken |= result.to[i] && !rule->always;
        bool is_off = rule->by_team && result.owner == OWNER_WITHOUT_TEAM;
        if (rule->stop && (team || !rule->to_team || (is_off && rule->to)))
            break;
    }
    return result;
}

unsigned chosen_at(const struct oracle *oracle, const struct rule_plan *rule,
                   const struct report *report, int minute)
{
    return route(oracle, report, window_open(oracle, minute)).to[rule - oracle->file->rules];
}

unsigned chosen_ever(const struct oracle *oracle, const struct rule_plan *rule,
                     const struct report *report)
{
    return chosen_at(oracle, rule, report, HOURS(oracle->file->opens)) |
           chosen_at(oracle, rule, report, HOURS(oracle->file->shuts));
}

unsigned chosen_by_any(const struct oracle *oracle, const struct report *report)
{
    unsigned to = 0;
    const struct rule_plan *rule;
    EACH (rule, oracle->file->rules, oracle->file->count)
        to |= chosen_ever(oracle, rule, report);
    return to;
}

bool fits(const struct oracle *oracle, const struct conditions *conditions,
          const struct report *report)
{
    struct route shown = route(oracle, report, window_open(oracle, oracle->now));
    return hold(conditions, report, &shown, false);
}

bool is_silenced_at(const struct oracle *oracle, const struct report *report, bool open)
{
    for (int i = 0; i < MAX_SILENCES; i++) {
        const struct step *silence = oracle->silences[i];
        if (!silence || silence->until <= oracle->now)
            continue;
        struct route shown = route(oracle, report, open);
        if (hold(&silence->silenced, report, &shown, false))
            return true;
    }
    return false;
}

bool is_silenced(const struct oracle *oracle, const struct report *report)
{
    return is_silenced_at(oracle, report, window_open(oracle, oracle->now));
}
