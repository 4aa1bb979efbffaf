/* What becomes of debts when the rule file changes. */
#include "model.h"

static bool can_carry(const struct rule_plan *rule, enum debt_kind kind)
{
    return kind == NEWS ? !rule->after : kind == REMINDER ? rule->remind : rule->after;
}

static bool is_new(const struct rule_file *before, const struct rule_plan *rule)
{
    for (int i = 0; i < before->count; i++)
        if (before->rules[i].name == rule->name)
            return false;
    return true;
}

/* Whether a rule other than `heir` may take the debt over whole, as a renamed one does. */
static bool has_successor(const struct oracle *oracle, const struct debt *debt,
                          const struct rule_file *before, const struct rule_plan *heir)
{
    bool is_renamed = is_new(before, heir) && can_carry(heir, debt->kind);
    const struct rule_plan *rule;
    EACH_RULE (rule) {
        if (rule == heir || !can_carry(rule, debt->kind) ||
            !(chosen_ever(oracle, rule, debt->cause) & BIT(debt->to)))
            continue;
        bool is_shut = !chosen_at(oracle, rule, debt->cause, oracle->now);
        bool may_be_idle = debt->kind != NEWS && debt->cause != debt->cause->problem->latest;
        if (is_new(before, rule) || (is_shut && !is_renamed) || may_be_idle)
            return true;
    }
    return false;
}

/* The heir is the debt's own rule, under its old name or a new one, and the clock runs on. */
static void carry_on(struct oracle *oracle, const struct debt *debt, struct debt next)
{
    bool is_renamed = next.rule->name != debt->rule->name;
    next.optional |= next.to != debt->to ||
                     (is_renamed && debt->kind == ESCALATION && has_heard(debt->cause, next.to)) ||
                     (debt->kind == REMINDER && !next.rule->after != !debt->rule->after);
    debt_add(oracle, next);
    if (debt->kind == ESCALATED && next.rule->remind)
        owe(oracle, REMINDER, next.rule, next.to, next.cause, next.since, true);
}

/* The heir owes the message in its own way. */
static void take_over(struct oracle *oracle, const struct debt *debt, struct debt next)
{
    next.kind = next.rule->after ? ESCALATION : NEWS;
    next.derived = true;
    next.optional |= debt->kind == REMINDER || next.to != debt->to ||
                     has_heard(debt->cause, next.to) || debt->cause->problem->membership_count ||
                     is_overtaken(oracle, next.rule, next.to, debt->cause) ||
                     !(chosen_at(oracle, next.rule, debt->cause, oracle->now) & BIT(next.to));
    /* A clock that is new may count from any time until now. */
    if (next.kind == ESCALATION && debt->kind != ESCALATION) {
        owe(oracle, ESCALATION, next.rule, next.to, next.cause, next.since, true);
        next.since = oracle->now;
    }
    debt_add(oracle, next);
}

static void pass_on(struct oracle *oracle, const struct debt *debt, const struct rule_file *before)
{
    const struct rule_plan *own = rule_named(oracle, debt->rule->name), *heir;
    unsigned still_chosen = own ? chosen_ever(oracle, own, debt->cause) : 0;
    EACH_RULE (heir) {
        bool is_own = heir == own || (!own && is_new(before, heir));
        EACH_DESTINATION (to, chosen_ever(oracle, heir, debt->cause)) {
            struct debt next = *debt;
            next.rule = heir;
            next.to = to;
            next.optional |= heir != own && has_successor(oracle, debt, before, heir);
            /* A rule that moves into a team's file, or out of it, has another name. */
            next.optional |= heir == own && heir->own != debt->rule->own;
            if (is_own && can_carry(heir, debt->kind)) {
                carry_on(oracle, debt, next);
                if (next.to == debt->to)
                    continue;
            }
            bool is_loose = !(still_chosen & BIT(debt->to)) && !has_surely_heard(debt->cause, to);
            /* A rule that has matched nothing yet cannot be told from a renamed one. */
            if (!(still_chosen & BIT(to)) && !is_own && !is_loose && debt->kind == NEWS &&
                !heir->after && next.to == debt->to &&
                !kinds_owed(oracle, heir, to, debt->cause->problem, false))
                owe(oracle, NEWS, heir, to, debt->cause, debt->since, true);
            /* A timer that was there before has a clock of its own. */
            next.optional |=
                heir != own && (still_chosen || (heir->after && !is_new(before, heir)));
            if (debt->kind != ESCALATED && (heir == own || is_loose))
                take_over(oracle, debt, next);
        }
    }
}

/* A rule with a timer applies to what is open already. It may count from any event of it. */
static void start_timers(struct oracle *oracle, struct report *report, bool is_new_rule,
                         const struct rule_plan *rule)
{
    unsigned sure = chosen_at(oracle, rule, report, HOURS(oracle->file->opens)) &
                    chosen_at(oracle, rule, report, HOURS(oracle->file->shuts));
    EACH_DESTINATION (to, chosen_ever(oracle, rule, report)) {
        if (!report->loose && kinds_owed(oracle, rule, to, report->problem, true) & ~BIT(NEWS))
            continue;
        const struct report *earlier;
        EACH (earlier, oracle->reports, MAX_STEPS)
            if (earlier->problem == report->problem)
                owe(oracle, first_timer(rule), rule, to, report, earlier->arrived, true);
        if (is_new_rule && sure & BIT(to) && report == report->problem->latest &&
            !((report->problem->announced | report->problem->lined) & BIT(to)) &&
            !report->problem->membership_count)
            owe(oracle, first_timer(rule), rule, to, report, oracle->now, false);
    }
}

/* Who heard through a rule that no longer matches hears only of the problem's end. */
static void forget_rules(struct oracle *oracle, struct problem *problem)
{
    EACH_DESTINATION (to, problem->announced | problem->lined) {
        const struct rule_plan *rule;
        EACH_RULE (rule)
            if (!(chosen_ever(oracle, rule, problem->latest) & BIT(to)))
                problem->through[to] &= ~BIT(rule->name);
    }
}

/* One new rule may take the place of several, and has only one clock. */
static bool has_rival(const struct oracle *oracle, const struct debt *debt)
{
    if (debt->kind == NEWS || rule_named(oracle, debt->rule->name))
        return false;
    const struct debt *other;
    EACH (other, oracle->debts, oracle->debt_count)
        if (other->rule != debt->rule && other->kind != NEWS && other->to == debt->to &&
            other->cause->problem == debt->cause->problem && other->since > debt->since &&
            !rule_named(oracle, other->rule->name))
            return true;
    return false;
}

void owe_after_reload(struct oracle *oracle, const struct rule_file *before)
{
    for (int i = 0; i < oracle->debt_count; i++)
        oracle->debts[i].optional |= has_rival(oracle, &oracle->debts[i]);
    for (int i = 0, count = oracle->debt_count; i < count; i++) {
        struct debt debt = oracle->debts[i];
        oracle->debts[i].rule = NULL;
        debt.waits_until = 0;
        debt.counted = NULL;
        const struct rule_plan *rule = rule_named(oracle, debt.rule->name);
        if (debt.cause->problem) {
            pass_on(oracle, &debt, before);
            continue;
        }
        debt.adrift |= !rule || !rule->hold || rule->after ||
                       before->opens != oracle->file->opens || before->shuts != oracle->file->shuts;
        debt.optional |= debt.adrift;
        debt.rule = debt.adrift ? debt.rule : rule;
        debt_add(oracle, debt);
    }
    debts_sweep(oracle);

    struct report *report;
    const struct rule_plan *rule;
    EACH (report, oracle->reports, MAX_STEPS)
        EACH_RULE (rule)
            if (report->live && report->problem && is_timed(rule))
                start_timers(oracle, report, is_new(before, rule), rule);

    struct problem *problem;
    EACH (problem, oracle->problems, oracle->problem_count)
        if (problem->open && problem->latest)
            forget_rules(oracle, problem);
}

void owe_after_late_success(struct oracle *oracle, const struct problem *problem)
{
    const struct rule_plan *rule;
    EACH_RULE (rule)
        if (is_timed(rule))
            start_timers(oracle, problem->latest, false, rule);
}
