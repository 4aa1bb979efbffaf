/* When a debt may be paid, when it must be, and what a message pays. */
#include <string.h>

#include "model.h"

struct debt *debt_add(struct oracle *oracle, struct debt debt)
{
    struct debt *known;
    EACH (known, oracle->debts, oracle->debt_count) {
        if (known->rule == debt.rule && known->kind == debt.kind && known->to == debt.to &&
            known->origin == debt.origin && known->cause == debt.cause &&
            known->since == debt.since && known->lapses == debt.lapses) {
            known->optional &= debt.optional;
            known->derived |= debt.derived;
            if (known->blocked < debt.blocked) {
                known->blocker = debt.blocker;
                known->blocked = debt.blocked;
            }
            return known;
        }
    }
    known = &oracle->debts[grow(&oracle->debt_count, MAX_DEBTS)];
    *known = debt;
    return known;
}

void debts_sweep(struct oracle *oracle)
{
    int kept = 0;
    for (int i = 0; i < oracle->debt_count; i++)
        if (oracle->debts[i].rule)
            oracle->debts[kept++] = oracle->debts[i];
    oracle->debt_count = kept;
}

void debts_forget(struct oracle *oracle, const struct report *report)
{
    oracle->reports[report - oracle->reports].live = false;
    struct debt *debt;
    EACH (debt, oracle->debts, oracle->debt_count) {
        if (debt->cause == report)
            debt->rule = NULL;
        else if (debt->origin == report && debt->kind != REMINDER)
            debt->optional = true;
    }
    debts_sweep(oracle);
}

static int due_time(const struct oracle *oracle, const struct debt *debt)
{
    if (debt->kind == ESCALATION)
        return first_due(oracle, debt->rule, debt->since);
    int due = debt->since + (debt->kind == REMINDER ? debt->rule->remind : 0);
    while (debt->kind == REMINDER && debt->rule->during && !window_open(oracle, due))
        due += TICK;
    return due;
}

static bool is_due(const struct oracle *oracle, const struct debt *debt)
{
    return debt->kind != ESCALATED && due_time(oracle, debt) <= oracle->now;
}

/* ---- The gates. A new one is a function here, and a line in is_free. */

static bool is_held(const struct oracle *oracle, const struct debt *debt)
{
    return (debt->rule->hold || (debt->rule->during && debt->kind != NEWS)) &&
           !window_open(oracle, oracle->now);
}

static bool is_hushed(const struct oracle *oracle, const struct debt *debt)
{
    return !debt->rule->always && is_silenced(oracle, debt->cause);
}

static bool is_out_of_hours(const struct oracle *oracle, const struct debt *debt)
{
    return debt->cause->problem &&
           !(chosen_at(oracle, debt->rule, debt->cause, oracle->now) & BIT(debt->to));
}

static bool is_free(const struct oracle *oracle, const struct debt *debt)
{
    return is_due(oracle, debt) && !is_held(oracle, debt) && !is_hushed(oracle, debt) &&
           !is_out_of_hours(oracle, debt) && !answers_hold(oracle, debt, true) &&
           !gates_forbid(oracle, debt);
}

/* ---- Paying. */

static bool is_about(const struct debt *debt, const struct report *report)
{
    return report->problem ? debt->cause->problem == report->problem : debt->cause == report;
}

/* Whether a message about the report could be what this debt is owed. */
static bool justifies(const struct oracle *oracle, const struct debt *debt, struct report *report)
{
    if (debt->kind == NEWS && debt->cause->news != report->news && debt->origin != report)
        return false;
    struct debt as_sent = *debt;
    as_sent.cause = report;
    return debt->adrift || ((report->live || report == debt->cause) && is_free(oracle, &as_sent));
}

/* For a storm or a blocker, though is_free does not say so. */
static bool may_wait_unseen(const struct rule_plan *rule)
{
    return rule->storm_wait || conditions_given(&rule->unless_open);
}

/* What follows a timer's message. */
static struct debt sequel(const struct oracle *oracle, const struct debt *paid, bool optional)
{
    struct debt next = *paid;
    next.kind = paid->rule->remind ? REMINDER : ESCALATED;
    next.since = oracle->now;
    next.optional = optional;
    next.silenced = next.only_silenced = next.lapses = false;
    next.waits_until = 0;
    next.counted = NULL;
    return next;
}

/* The message's own rule has surely fired. Another that was due may have joined in, or may yet send
 * its own message within this minute. */
static void fire_timer(struct oracle *oracle, const struct debt *fired, struct report *report,
                       bool surely)
{
    struct debt paid = *fired, *debt;
    bool was_certain = false;
    EACH (debt, oracle->debts, oracle->debt_count) {
        if (debt->rule != paid.rule || debt->to != paid.to || debt->kind == NEWS ||
            !is_about(debt, paid.cause))
            continue;
        was_certain |= !debt->optional && !may_wait_unseen(debt->rule) && is_free(oracle, debt) &&
                       !answers_hold(oracle, debt, false);
        if (surely)
            debt->rule = NULL;
        else
            debt->optional = true;
    }
    EACH (debt, oracle->debts, oracle->debt_count)
        if (was_certain && debt->rule == paid.rule && debt->to == paid.to && debt->kind != NEWS &&
            is_about(debt, paid.cause))
            debt->lapses = true;
    if (report->facts.second > paid.cause->facts.second)
        paid.cause = report;
    debt_add(oracle, sequel(oracle, &paid, !surely && !was_certain));
}

bool debts_pay(struct oracle *oracle, struct report *report, const struct message *message,
               enum reach reach)
{
    bool owed = false, is_first = false;
    bool may_be_correction =
        oracle->replaying && oracle->workspaces[report->facts.workspace].spooled;
    const struct debt *news;
    EACH (news, oracle->debts, oracle->debt_count)
        is_first |= news->kind == NEWS && news->rule->name == message->rule &&
                    news->to == message->to && is_about(news, report);

    for (int i = 0, count = oracle->debt_count; i < count; i++) {
        struct debt *debt = &oracle->debts[i];
        if (!debt->rule || debt->to != message->to || !is_about(debt, report))
            continue;
        bool own = debt->rule->name == message->rule, free = justifies(oracle, debt, report);
        owed |= own && free;
        bool waits = debt->rule->hold || is_digest(debt->rule);
        if (!own && (reach == ITS_OWN_RULE || (reach == RULES_THAT_WAIT && !waits)))
            continue;
        bool is_news = debt->kind == NEWS && (debt->cause->news == report->news ||
                                              (own && (debt->derived || debt->origin == report)));
        bool in_doubt = reach == PERHAPS || debt->cause->news != report->news ||
                        (message->instead_of != NONE && debt->cause != report) ||
                        (!own && reach == RULES_THAT_WAIT &&
                         (!free || oracle->replaying || may_wait_unseen(debt->rule)));
        bool is_up = is_due(oracle, debt), confused = is_confused(oracle, report);
        bool may_fire = own ? free || confused || (is_first && debt->kind == REMINDER && is_up)
                            : reach != RULES_THAT_WAIT &&
                                  (is_up || (confused && debt->kind == REMINDER)) && !debt->lapses;
        if (is_news && in_doubt)
            debt->optional = true;
        else if (is_news)
            debt->rule = NULL;
        else if (debt->kind != NEWS && !oracle->outage && may_fire)
            fire_timer(oracle, debt, report,
                       own && !may_be_correction &&
                           !(is_first &&
                             (debt->optional || report->facts.second < debt->cause->facts.second ||
                              due_time(oracle, debt) == oracle->now)));
    }
    debts_sweep(oracle);
    return owed;
}

/* ---- Deadlines. */

/* Of a hold and a digest, the first in the file carries the event. */
static bool is_carried_earlier(const struct oracle *oracle, const struct debt *later)
{
    const struct debt *debt;
    EACH (debt, oracle->debts, oracle->debt_count)
        if (debt->kind == NEWS && debt->cause == later->cause && debt->to == later->to &&
            (later->rule->hold ? is_digest(debt->rule) : debt->rule->hold) &&
            debt->rule < later->rule)
            return true;
    return false;
}

/* Of two holds that may both be blocked, the first carries an event that is no problem. */
static bool may_be_dropped_earlier(const struct oracle *oracle, const struct debt *later)
{
    if (later->cause->problem || !later->rule->hold || !conditions_given(&later->rule->unless_open))
        return false;
    const struct debt *debt;
    EACH (debt, oracle->debts, oracle->debt_count)
        if (debt->cause == later->cause && debt->to == later->to && debt->rule < later->rule &&
            debt->rule->hold && conditions_given(&debt->rule->unless_open))
            return true;
    return false;
}

/* Where spools have confused a workspace, it is enough that the alert is open. */
static bool is_good_enough(const struct oracle *oracle, const struct debt *debt)
{
    const struct problem *problem = debt->cause->problem;
    if (!is_confused(oracle, debt->cause) || !problem || debt->kind == REMINDER)
        return false;
    unsigned told = oracle->waiting;
    const struct problem *same;
    EACH (same, oracle->problems, oracle->problem_count)
        if (strcmp(same->key.text, problem->key.text) == 0)
            told |= same->believed | same->digested;
    return told & BIT(debt->to);
}

/* A spool sends only what is due as its event arrives. */
static bool can_be_paid(const struct oracle *oracle, const struct debt *debt)
{
    return !oracle->outage ||
           (debt->kind == NEWS && debt->origin == oracle->posted && !is_digest(debt->rule) &&
            !(debt->rule->hold && is_carried_earlier(oracle, debt)) && !debt->absorbed &&
            !is_confused(oracle, debt->cause));
}

void debts_begin_waits(struct oracle *oracle, const struct problem *except)
{
    struct debt *debt;
    EACH (debt, oracle->debts, oracle->debt_count)
        if (debt->cause->problem != except && is_free(oracle, debt))
            storms_awaited(oracle, debt);
}

void debts_check(struct oracle *oracle)
{
    static const char *const kinds[] = {"message", "escalation", "reminder"};
    struct debt *debt;
    EACH (debt, oracle->debts, oracle->debt_count) {
        if (!is_due(oracle, debt))
            continue;
        const struct problem *problem = debt->cause->problem;
        bool hushed = is_hushed(oracle, debt);
        debt->silenced |= hushed;
        debt->until_silence_ends |= hushed;
        debt->only_silenced &= !answers_hold(oracle, debt, false);
        debt->only_silenced |= hushed && !answers_hold(oracle, debt, false) &&
                               !is_out_of_hours(oracle, debt) &&
                               (debt->origin == oracle->posted || !is_held(oracle, debt));
        /* What is no problem has no later chance. */
        if (hushed && !problem && !debt->adrift &&
            (debt->origin == oracle->posted || !is_held(oracle, debt))) {
            debt->optional = true;
            debt->lapses = !oracle->outage || debt->origin == oracle->posted;
        }
        if ((is_digest(debt->rule) && is_carried_earlier(oracle, debt)) ||
            may_be_dropped_earlier(oracle, debt) || is_good_enough(oracle, debt) ||
            debt->cause->doubtful)
            debt->optional = true;
        /* The window has changed its severity, but the silence that held it still stands. */
        bool is_excused = debt->until_silence_ends &&
                          is_silenced_at(oracle, debt->cause, !window_open(oracle, oracle->now));
        is_excused |= gates_excuse(oracle, debt) || answers_hold(oracle, debt, false);
        bool is_clear = can_be_paid(oracle, debt) && is_free(oracle, debt);
        bool waits = is_clear && storms_awaited(oracle, debt);
        if (!is_clear || is_excused)
            debt->waits_until = 0;
        if (!debt->optional && is_clear && !is_excused && !waits &&
            !(debt->kind != NEWS && storms_hold(problem, debt->rule)))
            broken(oracle, ON_TIME, "r%d owes %s its %s about #%d by now", debt->rule->name,
                   destination_words[debt->to], kinds[debt->kind],
                   (int)(debt->cause - oracle->reports));
    }
}
