/* `during`, `once` and `unless_open`: docs/noise.md. */
#include "model.h"

/* A problem that ceases to hold others back without closing is noticed within five minutes. */
#define RECHECK (2 * TICK)

int first_due(const struct oracle *oracle, const struct rule_plan *rule, int since)
{
    int left = rule->after ? rule->after : rule->remind, due = since;
    for (; rule->during && (left > 0 || !window_open(oracle, due)); due += TICK)
        left -= !rule->after || window_open(oracle, due) ? TICK : 0;
    return rule->during ? due : since + left;
}

static struct route shown(const struct oracle *oracle, const struct report *report)
{
    return route(oracle, report, window_open(oracle, oracle->now));
}

static bool is_once(const struct debt *debt)
{
    return debt->rule->once && debt->cause->problem && debt->kind != REMINDER;
}

static bool may_wait_itself(const struct oracle *oracle, const struct problem *problem)
{
    const struct rule_plan *rule;
    for (int to = 0; to < DESTINATIONS; to++)
        if (problem->told[to] && !(problem->may_withdraw & BIT(to)))
            return false;
    EACH_RULE (rule)
        if (conditions_given(&rule->unless_open))
            return true;
    return false;
}

static bool has_debt_that_may_be_blocked(const struct oracle *oracle, const struct problem *problem)
{
    const struct debt *debt;
    EACH (debt, oracle->debts, oracle->debt_count)
        if (debt->rule && debt->cause->problem == problem &&
            conditions_given(&debt->rule->unless_open))
            return true;
    return false;
}

/* An `applying` is decided before it corrects the phase of its run's failure. */
static bool is_mid_change(const struct debt *debt)
{
    return debt->cause->facts.kind == APPLYING && debt->rule->unless_open.phase;
}

static const struct report *find_blocker(const struct oracle *oracle, const struct debt *debt,
                                         bool surely)
{
    const struct conditions *conditions = &debt->rule->unless_open;
    /* A spool holds nothing back, but what it leaves to the replay may be dropped there. */
    bool is_left = !surely && !debt->cause->problem && (is_digest(debt->rule) || debt->rule->hold);
    if (!conditions_given(conditions) || (oracle->outage && !is_left) ||
        fits(oracle, conditions, debt->cause))
        return NULL;
    enum owner owner = shown(oracle, debt->cause).owner;
    const struct problem *problem;
    EACH (problem, oracle->problems, oracle->problem_count) {
        const struct report *latest = problem->latest;
        if (!problem->open || !latest || problem == debt->cause->counted ||
            !fits(oracle, conditions, latest) ||
            (debt->rule->same_owner && (!owner || owner != shown(oracle, latest).owner)))
            continue;
        bool is_sure =
            !oracle->replaying && !debt->cause->facts.renamed && !is_mid_change(debt) &&
            !is_confused(oracle, latest) && !conditions->severity && !conditions->min_severity &&
            oracle->file == oracle->scenario->files &&
            !(may_wait_itself(oracle, problem) && has_debt_that_may_be_blocked(oracle, problem));
        if (is_sure || !surely)
            return latest;
    }
    return NULL;
}

bool gates_forbid(const struct oracle *oracle, const struct debt *debt)
{
    const struct problem *problem = debt->cause->problem;
    if (is_once(debt) && !is_digest(debt->rule) &&
        !((problem->lost | problem->may_withdraw) & BIT(debt->to)) &&
        oracle->file == oracle->scenario->files &&
        shown(oracle, debt->cause).severity <= problem->said[debt->rule->name][debt->to])
        return true;
    return find_blocker(oracle, debt, true);
}

/* A storm is a problem too, of no kind that a scenario asks for. */
static bool may_wait_for_storm(const struct oracle *oracle, const struct debt *debt)
{
    const struct conditions *conditions = &debt->rule->unless_open;
    const struct problem *problem;
    EACH (problem, oracle->problems, oracle->problem_count)
        if (problem->open && !problem->latest && problem->announced && !conditions->kinds &&
            (conditions->severity || conditions->min_severity))
            return true;
    return false;
}

bool gates_excuse(const struct oracle *oracle, struct debt *debt)
{
    const struct problem *problem = debt->cause->problem;
    if (is_once(debt) && shown(oracle, debt->cause).severity <= problem->worst[debt->to])
        return debt->optional = true;

    debt->optional |= is_mid_change(debt);
    if (may_wait_for_storm(oracle, debt)) {
        debt->optional |= !problem;
        return true;
    }
    const struct report *blocker = find_blocker(oracle, debt, false);
    if (blocker) {
        debt->blocker = blocker;
        debt->blocked = oracle->now;
        debt->optional |= !problem;
        return true;
    }
    blocker = debt->blocker;
    bool has_closed = blocker && !blocker->counted->open && blocker->counted->latest == blocker &&
                      oracle->file == oracle->scenario->files;
    return blocker && !has_closed && oracle->now < debt->blocked + RECHECK;
}
