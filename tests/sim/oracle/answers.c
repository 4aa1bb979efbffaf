/* What people say: docs/answering.md. */
#include "model.h"

/* ---- Acknowledging. Which rules had matched, and how severe the problem was, are known only
 * within bounds, since windows and reloads move both. */

bool answers_acknowledge(struct oracle *oracle, const struct step *step)
{
    struct problem *problem = problem_named(oracle, spell_problem(&step->post).text);
    if (!problem || !problem->open)
        return false;
    struct acknowledgement *ack = &problem->acknowledgement;
    if (step->action == UNACKNOWLEDGE) {
        bool stands = ack->until > oracle->now;
        ack->until = 0;
        return stands;
    }

    *ack = (struct acknowledgement){
        .until = step->until,
        .resources = problem->latest->facts.resources,
        .surely.severity =
            route(oracle, problem->latest, window_open(oracle, oracle->now)).severity,
    };
    const struct debt *debt;
    EACH (debt, oracle->debts, oracle->debt_count)
        if (debt->cause->problem == problem && !debt->optional && !debt->derived)
            ack->surely.rules |= BIT(debt->rule->name);
    EACH_DESTINATION (to, problem->announced)
        ack->surely.rules |= problem->through[to];

    const struct report *report;
    const struct rule_plan *rule;
    EACH (report, oracle->reports, MAX_STEPS) {
        if (report->problem != problem)
            continue;
        for (int is_open = 0; is_open < 2; is_open++)
            if (ack->perhaps.severity < route(oracle, report, is_open).severity)
                ack->perhaps.severity = route(oracle, report, is_open).severity;
        EACH_RULE (rule)
            if (chosen_ever(oracle, rule, report))
                ack->perhaps.rules |= BIT(rule->name);
    }
    return true;
}

bool answers_hold(const struct oracle *oracle, const struct debt *debt, bool surely)
{
    const struct problem *problem = debt->cause->problem;
    const struct acknowledgement *ack = problem ? &problem->acknowledgement : NULL;
    if (!ack || ack->until <= oracle->now || debt->rule->always)
        return false;
    bool is_vague = oracle->file != oracle->scenario->files || is_confused(oracle, debt->cause);
    if (debt->cause->facts.resources & ~ack->resources)
        return false;
    if (is_vague)
        return !surely;
    const struct knowledge *known = surely ? &ack->surely : &ack->perhaps;
    return known->rules & BIT(debt->rule->name) &&
           route(oracle, debt->cause, window_open(oracle, oracle->now)).severity <= known->severity;
}

/* ---- Accepting. A scenario does so once at most. */

bool answers_accept(struct oracle *oracle, const struct step *step)
{
    struct problem *problem = problem_named(oracle, spell_problem(&step->post).text);
    if (!problem || !problem->open || step->post.resources & ~problem->latest->facts.resources)
        return false;
    struct report *latest = problem->latest;
    oracle->acceptance = (struct acceptance){step, step->post.resources, latest->facts};
    if (latest->facts.resources == step->post.resources)
        problems_resolve(oracle, problem);
    else
        owe_for_less_drift(oracle, latest, latest->facts.resources & ~step->post.resources);
    return true;
}

void answers_filter(struct oracle *oracle, struct post *facts)
{
    struct acceptance *acceptance = &oracle->acceptance;
    if (!acceptance->step || facts->kind != DRIFTED ||
        facts->workspace != acceptance->drift.workspace)
        return;
    if (facts->second >= acceptance->drift.second)
        acceptance->drift = *facts;
    facts->resources &= ~acceptance->resources;
}

bool answers_end_acceptance(struct oracle *oracle)
{
    struct acceptance ended = oracle->acceptance;
    oracle->acceptance.step = NULL;
    if (ended.step && ended.drift.resources & ended.resources)
        problems_report_again(oracle, (int)(ended.step - oracle->scenario->steps), &ended.drift);
    return ended.step != NULL;
}
