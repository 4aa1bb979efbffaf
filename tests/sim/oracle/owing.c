/* How debts arise: "What is owed" in docs/problems.md, and docs/noise.md. */
#include "model.h"

#define PAGERS (BIT(PAGER) | BIT(BACKUP_PAGER))

bool has_heard(const struct report *report, int to)
{
    const struct problem *problem = report->problem;
    return report->news->heard[to].messages > 0 ||
           (report->facts.kind == FAILED && (problem->announced | problem->digested) & BIT(to));
}

bool has_surely_heard(const struct report *report, int to)
{
    return report->news->heard[to].messages > 0 && !report->news->heard[to].in_doubt;
}

struct debt *owe(struct oracle *oracle, enum debt_kind kind, const struct rule_plan *rule, int to,
                 struct report *cause, int since, bool optional)
{
    return debt_add(oracle,
                    (struct debt){kind, rule, to, cause, cause, since, .optional = optional});
}

/* Whether the debt waits for a failure that is more severe than the report. */
static bool is_worse(const struct oracle *oracle, const struct debt *debt,
                     const struct report *report)
{
    bool open = window_open(oracle, oracle->now);
    return report->facts.kind == FAILED && debt->cause->problem == report->problem &&
           (debt->kind == NEWS || debt->kind == ESCALATION) &&
           route(oracle, debt->cause, open).severity > route(oracle, report, open).severity;
}

bool is_overtaken(const struct oracle *oracle, const struct rule_plan *rule, int to,
                  const struct report *report)
{
    const struct report *other;
    EACH (other, oracle->reports, MAX_STEPS)
        if (report->problem && other->live && other->problem == report->problem &&
            other->facts.second > report->facts.second &&
            chosen_ever(oracle, rule, other) & BIT(to))
            return true;
    return report->outweighed & BIT(to);
}

enum debt_kind first_timer(const struct rule_plan *rule)
{
    return rule->after ? ESCALATION : REMINDER;
}

unsigned kinds_owed(const struct oracle *oracle, const struct rule_plan *rule, int to,
                    const struct problem *problem, bool certain_only)
{
    unsigned kinds = 0;
    const struct debt *debt;
    EACH (debt, oracle->debts, oracle->debt_count)
        if (debt->rule == rule && (int)debt->to == to && debt->cause->problem == problem &&
            !(certain_only && debt->optional))
            kinds |= BIT(debt->kind);
    return kinds;
}

/* ---- An event. */

static void owe_news(struct oracle *oracle, const struct rule_plan *rule, struct report *report,
                     int to)
{
    const struct hearing *heard = &report->news->heard[to];
    bool is_repeat =
        !rule->always && heard->messages > 0 && oracle->now - heard->at < oracle->settings->repeat;
    bool is_member = report != report->news && storms_hold(report->problem, rule);
    if (!is_repeat || heard->in_doubt || rule->match.min_count)
        owe(oracle, NEWS, rule, to, report, oracle->now,
            is_repeat || is_member || is_overtaken(oracle, rule, to, report));
}

static void owe_timers(struct oracle *oracle, const struct rule_plan *rule, struct report *report,
                       bool is_change)
{
    int now = oracle->now, wait = rule->after ? rule->after : rule->remind;
    unsigned sure = chosen_at(oracle, rule, report, now);
    sure |= chosen_at(oracle, rule, report, first_due(oracle, rule, now));
    EACH_DESTINATION (to, chosen_ever(oracle, rule, report)) {
        unsigned owed = kinds_owed(oracle, rule, to, report->problem, false);
        unsigned surely_owed = kinds_owed(oracle, rule, to, report->problem, true);
        if (!rule->after && surely_owed & BIT(REMINDER))
            continue;
        if (rule->after && report->problem->lost & BIT(to) &&
            owed & (BIT(ESCALATED) | BIT(REMINDER)))
            owe(oracle, ESCALATION, rule, to, report, rule->during ? 0 : now - wait, true);
        if (rule->after && !is_change && report != report->news && surely_owed)
            continue;
        /* Another rule's `min_count` has made a repeat match, but the problem is no younger. */
        if (report != report->news && !rule->match.min_count &&
            !(chosen_ever(oracle, rule, report->news) & BIT(to)))
            owe(oracle, first_timer(rule), rule, to, report, report->news->arrived, true);
        bool optional = !(sure & BIT(to)) || (owed & ~BIT(NEWS) && !is_change) ||
                        (rule->after && owed & BIT(REMINDER)) ||
                        (rule->remind && owed & ~BIT(NEWS) && has_heard(report, to));
        owe(oracle, first_timer(rule), rule, to, report, now, optional);
    }
}

/* What a rule owes is about the latest event that it matches, unless a worse one waits. */
static void follow_report(struct oracle *oracle, struct report *report)
{
    struct debt *debt;
    EACH (debt, oracle->debts, oracle->debt_count) {
        if (debt->cause->problem != report->problem ||
            debt->cause->facts.second > report->facts.second)
            continue;
        if (is_worse(oracle, debt, report)) {
            report->outweighed |= chosen_ever(oracle, debt->rule, report) & BIT(debt->to);
            continue;
        }
        const struct rule_plan *rule = debt->rule;
        int due = first_due(oracle, rule, oracle->now);
        unsigned chosen = report->facts.kind != FAILED
                              ? chosen_ever(oracle, rule, report)
                              : chosen_at(oracle, rule, report, oracle->now) |
                                    chosen_at(oracle, rule, report, due);
        if (chosen & BIT(debt->to))
            debt->cause = report;
        else if (report->facts.kind != FAILED)
            debt->rule = NULL;
    }
    debts_sweep(oracle);
}

/* Drift and checks are a state: whoever no rule would tell of it now must hear that it is over. */
static void withdraw(struct oracle *oracle, const struct report *report,
                     const struct report *previous)
{
    struct problem *problem = report->problem;
    unsigned wanted = chosen_by_any(oracle, report);
    EACH_DESTINATION (to, wanted)
        if (oracle->settings->fallback[to] != NONE)
            wanted |= BIT(oracle->settings->fallback[to]);

    EACH_DESTINATION (to, problem->announced | problem->digested) {
        unsigned still = 0, until_now = 0;
        const struct rule_plan *rule;
        EACH_RULE (rule) {
            if (chosen_ever(oracle, rule, report) & BIT(to))
                still |= BIT(rule->name);
            else
                problem->said[rule->name][to] = NO_LEVEL;
            if (chosen_ever(oracle, rule, previous) & BIT(to))
                until_now |= BIT(rule->name);
        }
        if (!(problem->through[to] & still))
            problem->may_withdraw |= BIT(to);
        if (!(wanted & BIT(to)) && problem->through[to] & until_now)
            problem->withdrawn |= BIT(to);
        problem->through[to] &= still;
    }
}

void owe_for_report(struct oracle *oracle, struct report *report, const struct report *previous)
{
    bool is_superseded = previous && report->facts.second < previous->facts.second;
    bool is_state = report->problem && report->facts.kind != FAILED;
    bool is_stale = is_state && is_superseded;
    if (is_stale) {
        report->problem = NULL;
        report->outdated = true;
    } else if (report->problem) {
        follow_report(oracle, report);
        if (is_state && previous)
            withdraw(oracle, report, previous);
    }

    const struct rule_plan *rule;
    EACH_RULE (rule) {
        unsigned chosen = chosen_at(oracle, rule, report, oracle->now);
        if (report->late || is_stale)
            chosen &= ~PAGERS;
        bool is_held = rule->hold && !window_open(oracle, oracle->now);
        if (rule->after || (is_stale && !rule->always) || (report->late && is_held))
            chosen = 0;
        EACH_DESTINATION (to, chosen)
            owe_news(oracle, rule, report, to);
        if (is_timed(rule) && report->problem)
            owe_timers(oracle, rule, report, report == report->news && !is_superseded);
    }

    /* The worse failure's message stands for this one's. */
    struct debt *worse, *debt;
    EACH (worse, oracle->debts, oracle->debt_count)
        if (report->problem && is_worse(oracle, worse, report))
            EACH (debt, oracle->debts, oracle->debt_count)
                debt->optional |=
                    debt->cause == report && debt->rule == worse->rule && debt->to == worse->to;
}

/* The latest failure that the debt stood for before its cause, and that its rule still matches. */
static struct report *earlier_cause(struct oracle *oracle, const struct debt *debt)
{
    bool is_pending = debt->kind == NEWS || debt->kind == ESCALATION;
    struct report *other, *latest = NULL;
    EACH (other, oracle->reports, MAX_STEPS)
        if (other->live && other->problem == debt->cause->problem && other != debt->cause &&
            other->facts.second <= debt->cause->facts.second &&
            (!is_pending || other->facts.second >= debt->origin->facts.second) &&
            (!latest || other->facts.second > latest->facts.second) &&
            chosen_ever(oracle, debt->rule, other) & BIT(debt->to))
            latest = other;
    return latest;
}

/* The report is decided again, as better facts have changed it from `before`. */
static void owe_anew(struct oracle *oracle, struct report *report, const struct report before)
{
    struct debt *debt;
    EACH (debt, oracle->debts, oracle->debt_count)
        if (debt->cause == report && !(chosen_ever(oracle, debt->rule, report) & BIT(debt->to))) {
            report->loose |= debt->kind != ESCALATED;
            struct report *earlier = earlier_cause(oracle, debt);
            if (earlier)
                debt->cause = earlier;
            else
                debt->rule = NULL;
        }
    debts_sweep(oracle);
    follow_report(oracle, report);
    if (report->facts.kind != FAILED)
        report->problem->may_withdraw |= report->problem->announced | report->problem->digested;

    const struct rule_plan *rule;
    EACH_RULE (rule) {
        EACH_DESTINATION (to, report->facts.kind == FAILED ? chosen_ever(oracle, rule, &before) &
                                                                 ~chosen_ever(oracle, rule, report)
                                                           : 0) {
            report->problem->through[to] &= ~BIT(rule->name);
            report->problem->said[rule->name][to] = NO_LEVEL;
        }
        unsigned chosen = rule->after ? 0 : chosen_at(oracle, rule, report, oracle->now);
        EACH_DESTINATION (to, chosen)
            if (!has_surely_heard(report, to) || !(chosen_ever(oracle, rule, &before) & BIT(to)) ||
                rule->always ||
                (!report->problem->told[to] &&
                 !(chosen_at(oracle, rule, &before, report->arrived) & BIT(to))))
                owe(oracle, NEWS, rule, to, report, oracle->now,
                    has_heard(report, to) || chosen_ever(oracle, rule, &before) & BIT(to) ||
                        storms_hold(report->problem, rule) ||
                        is_overtaken(oracle, rule, to, report));
        if (!is_timed(rule))
            continue;
        /* A clock that starts now may count from the report's arrival instead. */
        unsigned idle = 0;
        EACH_DESTINATION (to, chosen_ever(oracle, rule, report))
            if (!(kinds_owed(oracle, rule, to, report->problem, true) & ~BIT(NEWS)))
                idle |= BIT(to);
        owe_timers(oracle, rule, report, false);
        unsigned sure = chosen_at(oracle, rule, report, oracle->now) |
                        chosen_at(oracle, rule, report, first_due(oracle, rule, report->arrived));
        EACH (debt, oracle->debts, oracle->debt_count)
            debt->optional |= debt->rule == rule && debt->cause == report && debt->kind != NEWS &&
                              idle & ~sure & BIT(debt->to);
        EACH_DESTINATION (to, idle)
            owe(oracle, first_timer(rule), rule, to, report, report->arrived, true);
    }
}

void owe_for_phase(struct oracle *oracle, struct report *report, enum phase phase)
{
    const struct report before = *report;
    report->facts.phase = phase;
    owe_anew(oracle, report, before);
}

void owe_for_number(struct oracle *oracle, struct report *report, int number)
{
    const struct report before = *report;
    report->number = number;
    bool differs = false;
    const struct rule_plan *rule;
    EACH_RULE (rule)
        differs |= chosen_ever(oracle, rule, report) != chosen_ever(oracle, rule, &before);
    if (!differs || !report->live || !report->problem)
        return;
    /* As it is routed again, it takes the phase that its run has shown since. */
    if (report->facts.kind == FAILED && !report->facts.phase && report == report->problem->latest &&
        oracle->runs[report->facts.run].planning)
        report->facts.phase = PLAN;
    owe_anew(oracle, report, before);
    /* It is news only of the latest report, and not where the late one is sent. */
    const struct report *late = oracle->posted;
    struct debt *debt;
    EACH (debt, oracle->debts, oracle->debt_count)
        debt->optional |= debt->cause == report &&
                          !(chosen_ever(oracle, debt->rule, &before) & BIT(debt->to)) &&
                          (report != report->problem->latest ||
                           (late && late->problem == report->problem &&
                            chosen_ever(oracle, debt->rule, late) & BIT(debt->to)));
}

/* Accepting a part is no news. It ends what was owed for that part, and may let another rule in. */
void owe_for_less_drift(struct oracle *oracle, struct report *report, unsigned resources)
{
    const struct report before = *report;
    report->facts.resources = resources;
    follow_report(oracle, report);
    withdraw(oracle, report, &before);

    const struct rule_plan *rule;
    EACH_RULE (rule) {
        EACH_DESTINATION (to, chosen_ever(oracle, rule, report)) {
            if (!rule->after && !(report->problem->through[to] & BIT(rule->name)))
                owe(oracle, NEWS, rule, to, report, oracle->now, true);
            if (is_timed(rule) && !(chosen_ever(oracle, rule, &before) & BIT(to)))
                owe(oracle, first_timer(rule), rule, to, report, report->news->arrived, true);
        }
    }
}

/* ---- The end of a silence. */

static void offer(struct oracle *oracle, struct report *report, bool optional)
{
    const struct rule_plan *rule;
    EACH_RULE (rule) {
        unsigned chosen = rule->after ? 0 : chosen_at(oracle, rule, report, oracle->now);
        EACH_DESTINATION (to, chosen)
            if (!has_surely_heard(report, to))
                owe(oracle, NEWS, rule, to, report, report->arrived,
                    optional || rule->always || has_heard(report, to) ||
                        storms_hold(report->problem, rule) ||
                        is_overtaken(oracle, rule, to, report))
                    ->derived = true;
    }
}

void owe_after_silence(struct oracle *oracle)
{
    struct report *report;
    EACH (report, oracle->reports, oracle->scenario->count)
        if (report->loose && report->live)
            offer(oracle, report, true);

    for (int i = 0, count = oracle->debt_count; i < count; i++) {
        struct debt *debt = &oracle->debts[i];
        if (!debt->silenced || !debt->cause->problem || is_silenced(oracle, debt->cause))
            continue;
        bool certain = !is_silenced_at(oracle, debt->cause, !window_open(oracle, oracle->now)) &&
                       debt->only_silenced && !debt->optional && debt->kind == NEWS;
        debt->silenced = oracle->outage; /* its wake-up waits for Redis */
        debt->only_silenced = false;
        offer(oracle, debt->cause, !certain || oracle->outage);
        /* A replay sees the silence's end before the spooled events that came during it. */
        if (debt->cause->spooled && debt->origin->live)
            offer(oracle, debt->origin, true);
    }
}

/* ---- The end of an outage. */

void owe_after_outage(struct oracle *oracle)
{
    for (int i = 0; i < MAX_WORKSPACES; i++)
        oracle->workspaces[i].replicas = 0;
    /* Spools are replayed in any order. A run's failure may come before the event that shows its
     * plan, and a timer may count from any of their events. */
    struct report *report, *other;
    EACH (report, oracle->reports, MAX_STEPS) {
        if (!report->exists || !is_confused(oracle, report))
            continue;
        const struct post *posted = &oracle->scenario->steps[report - oracle->reports].post;
        const struct run *run = &oracle->runs[posted->run];
        bool is_guess = !posted->phase && (report->facts.phase || run->planning);
        report->doubtful |= !report->problem || (is_guess && report->facts.phase != APPLY);
        EACH (other, oracle->reports, MAX_STEPS)
            other->doubtful |=
                is_guess && report->problem && other->problem == report->problem && other != report;
    }
    for (int i = 0, count = oracle->debt_count; i < count; i++) {
        struct debt *debt = &oracle->debts[i], latest = *debt;
        if (!is_confused(oracle, debt->cause) || debt->kind == NEWS)
            continue;
        debt->optional = true;
        latest.since = oracle->now;
        /* Its window may let the rule in for one of those times, and not for another. */
        latest.optional |= !(
            chosen_at(oracle, debt->rule, debt->cause, HOURS(oracle->file->opens)) &
            chosen_at(oracle, debt->rule, debt->cause, HOURS(oracle->file->shuts)) & BIT(debt->to));
        debt_add(oracle, latest);
    }
}
