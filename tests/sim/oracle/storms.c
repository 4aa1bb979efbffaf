/* A storm takes only what it may, hides nothing, and ends with its members. */
#include "model.h"

static enum owner group_of(const struct oracle *oracle, const struct rule_plan *rule,
                           const struct report *report)
{
    return rule->storm_by_owner ? route(oracle, report, false).owner : NO_OWNER;
}

static int storm_name(const struct rule_plan *rule)
{
    return rule->storm_shared ? SHARED_STORM : rule->name;
}

static const struct rule_plan *rule_of_storm(const struct oracle *oracle, int name)
{
    const struct rule_plan *rule;
    EACH_RULE (rule)
        if (rule->storm_count && storm_name(rule) == name)
            return rule;
    return NULL;
}

static unsigned audience(const struct rule_plan *rule, int to)
{
    return rule->storm_to ? rule->storm_to : BIT(to);
}

static struct problem *open_storm(struct oracle *oracle, int rule, enum owner owner)
{
    struct problem *problem;
    EACH (problem, oracle->problems, oracle->problem_count)
        if (problem->open && !problem->latest && problem->storm.rule == rule &&
            problem->storm.owner == owner)
            return problem;
    return NULL;
}

static struct problem *begin_storm(struct oracle *oracle, int rule, enum owner owner)
{
    struct problem *storm = problem_new(oracle, ""); /* its first message names it */
    storm->storm = (struct storm){.rule = rule, .owner = owner, .joined = NONE};
    return storm;
}

static struct membership *membership_of(struct problem *problem, const struct problem *storm)
{
    struct membership *membership;
    EACH (membership, problem->memberships, problem->membership_count)
        if (membership->storm == storm)
            return membership;
    return NULL;
}

bool storms_hold(const struct problem *problem, const struct rule_plan *rule)
{
    return problem && problem->membership_count > 0 && rule->storm_count;
}

/* What has waited for a blocker may go between two ticks. */
static int span_of(const struct rule_plan *rule)
{
    return rule->storm_within + (conditions_given(&rule->unless_open) ? TICK : 0);
}

static bool is_taking(const struct oracle *oracle, const struct problem *storm,
                      const struct rule_plan *rule)
{
    return storm && storm->storm.joined != NONE &&
           oracle->now - storm->storm.joined < span_of(rule);
}

static bool has_sent_enough(const struct oracle *oracle, const struct rule_plan *rule,
                            enum owner owner)
{
    int count = 0;
    const struct single *single;
    EACH (single, oracle->singles, oracle->single_count)
        count += single->rule == storm_name(rule) && single->owner == owner &&
                 oracle->now - single->at < span_of(rule);
    return count >= rule->storm_count;
}

static struct membership *join(struct oracle *oracle, struct problem *storm, struct report *report,
                               const struct rule_plan *rule)
{
    struct problem *problem = report->problem;
    struct membership *membership = membership_of(problem, storm);
    if (membership)
        return membership;
    membership = &problem->memberships[grow(&problem->membership_count, MAX_RULES)];
    *membership = (struct membership){storm, report, rule->name, .to = rule->storm_to};

    struct storm *state = &storm->storm;
    state->joined = oracle->now;
    if (!(state->workspaces & BIT(report->facts.workspace)))
        state->surely_joined = oracle->replaying ? report->arrived : oracle->now;
    state->workspaces |= BIT(report->facts.workspace);
    return membership;
}

/* With `to` as NONE, those that are open. */
static int count_members(struct oracle *oracle, const struct problem *storm, int to)
{
    int count = 0;
    struct problem *problem;
    EACH (problem, oracle->problems, oracle->problem_count) {
        const struct membership *membership = membership_of(problem, storm);
        /* A replay in another order may not see a member close before it opens again. */
        bool is_open = problem->open || (is_confused(oracle, problem->latest) &&
                                         problem_named(oracle, problem->key.text)->open);
        bool is_listed = membership && to != NONE && membership->absorbed & BIT(to) &&
                         !is_confused(oracle, problem->latest);
        count += to == NONE ? membership && is_open : is_listed;
    }
    return count;
}

void storms_single(struct oracle *oracle, struct report *report, const struct message *message)
{
    const struct rule_plan *rule;
    EACH (rule, oracle->file->rules, oracle->file->count) {
        if (!rule->storm_count || !chosen_at(oracle, rule, report, oracle->now))
            continue;
        enum owner owner = group_of(oracle, rule, report);
        struct problem *storm = open_storm(oracle, storm_name(rule), owner);
        int to = message->to;
        if (is_taking(oracle, storm, rule) && rule->name == message->rule && !oracle->replaying) {
            bool is_worse = false;
            EACH_DESTINATION (hearer, audience(rule, to))
                is_worse |= message->severity > storm->storm.known[hearer];
            bool may_be_regrouped =
                !owner && oracle->file != oracle->scenario->files && oracle->settings->teams;
            if (!is_worse && !may_be_regrouped && !is_confused(oracle, report) &&
                count_members(oracle, storm, NONE) > 0 && !report->problem->announced &&
                !report->problem->digested && !report->problem->membership_count &&
                oracle->now - storm->storm.surely_joined < rule->storm_within)
                broken(oracle, OWED, "%s gets #%d singly in a storm", destination_words[to],
                       message->step);
        }
        if (rule->name == message->rule && rule->storm_wait && !storm && !report->spooled &&
            !oracle->outage && report == report->problem->latest && !report->problem->announced &&
            !report->problem->digested && oracle->now < report->problem->opened + rule->storm_wait)
            broken(oracle, OWED, "%s gets #%d before its wait is over", destination_words[to],
                   message->step);
        oracle->singles[grow(&oracle->single_count, MAX_LETTERS)] =
            (struct single){storm_name(rule), oracle->now, owner};
    }
}

bool storms_awaited(struct oracle *oracle, struct debt *debt)
{
    const struct rule_plan *rule = debt->rule;
    if (!rule->storm_count || !rule->storm_wait || !debt->cause->problem || oracle->outage)
        return false;
    if (!debt->waits_until) {
        debt->waits_until = oracle->now + rule->storm_wait;
        if (!debt->counted)
            debt->counted = &oracle->singles[grow(&oracle->single_count, MAX_LETTERS)];
        *debt->counted =
            (struct single){storm_name(rule), oracle->now, group_of(oracle, rule, debt->cause)};
    }
    return oracle->now < debt->waits_until;
}

/* A spool's storm takes the message for now. It is owed again when the spool is replayed. */
static void absorb_in_spool(struct oracle *oracle, struct report *report,
                            const struct message *message)
{
    struct debt *debt;
    EACH (debt, oracle->debts, oracle->debt_count)
        if (debt->cause == report && debt->to == message->to && debt->rule->name == message->rule)
            debt->absorbed = true;
}

/* What is counted for such a workspace is not known. */
static bool is_any_confused(const struct oracle *oracle)
{
    for (int i = 0; i < MAX_WORKSPACES; i++)
        if (oracle->workspaces[i].confused)
            return true;
    return false;
}

void oracle_absorbed(struct oracle *oracle, const struct message *message)
{
    struct report *report = &oracle->reports[message->step];
    const struct rule_plan *rule = rule_named(oracle, message->rule);
    if (oracle->outage) {
        absorb_in_spool(oracle, report, message);
        return;
    }
    bool owed = !message->singly_too && !message->waits_on &&
                debts_pay(oracle, report, message, ITS_OWN_RULE);
    if (!report->problem)
        return;

    enum owner owner = group_of(oracle, rule, report);
    struct problem *storm = open_storm(oracle, storm_name(rule), owner);
    bool is_member = storm && membership_of(report->problem, storm);
    bool was_taking =
        is_taking(oracle, storm, rule) ||
        (storm && oracle->replaying && report->arrived - storm->storm.joined < rule->storm_within);
    debts_begin_waits(oracle, report->problem);
    bool may_break_out = has_sent_enough(oracle, rule, owner);
    if (!is_member && !was_taking && !may_break_out && !is_any_confused(oracle))
        broken(oracle, ON_TIME, "#%d is kept from %s, though no storm is taking members",
               message->step, destination_words[message->to]);
    if (!storm)
        storm = begin_storm(oracle, storm_name(rule), owner);

    struct storm *state = &storm->storm;
    /* A wait that began before an outage ends after it. */
    may_break_out |= is_member && rule->storm_wait && oracle->replaying;
    if (may_break_out && oracle->now - state->surely_joined >= rule->storm_within) {
        state->may_page = ~0u;
        state->joined = oracle->now;
    }
    struct membership *membership = join(oracle, storm, report, rule);
    state->within = rule->storm_within;
    /* A member is not listed anew for a `to` that a reload has given the storm. */
    bool is_redirected =
        oracle->file != oracle->scenario->files && membership->to != rule->storm_to;
    EACH_DESTINATION (to, message->waits_on || is_redirected ? 0 : audience(rule, message->to)) {
        if (!(membership->absorbed & BIT(to)) && !PAGES(to))
            state->count_by[to] = oracle->now + rule->storm_within;
        membership->absorbed |= BIT(to);
        if (owed && state->absorbed[to] < message->severity)
            state->absorbed[to] = message->severity;
    }
}

struct problem *storms_queued(struct oracle *oracle, const struct message *message)
{
    if (!message->opens)
        return NULL;
    struct problem *storm = open_storm(oracle, message->storm_rule, message->storm_owner);
    const struct rule_plan *rule = rule_of_storm(oracle, message->storm_rule);
    /* A storm's last update goes just ahead of its end. */
    if (!storm && message->is_update)
        return problem_named(oracle, message->opens);
    if (!storm && rule && rule->storm_count && has_sent_enough(oracle, rule, message->storm_owner))
        storm = begin_storm(oracle, storm_name(rule), message->storm_owner);
    if (!storm) {
        broken(oracle, OWED, "%s is told of a storm that there is not",
               destination_words[message->to]);
        return NULL;
    }
    snprintf(storm->key.text, sizeof storm->key.text, "%s", message->opens);

    enum level *known = &storm->storm.known[message->to];
    if (PAGES(message->to) && storm->told[message->to] && message->severity <= *known &&
        !oracle->outage && !(storm->storm.may_page & BIT(message->to)))
        broken(oracle, OWED, "%s is paged again for a storm that is no worse",
               destination_words[message->to]);
    if (!oracle->outage)
        storm->storm.may_page &= ~BIT(message->to);
    if (*known < message->severity && !oracle->outage)
        *known = message->severity;
    if (oracle->outage && rule && rule->storm_wait)
        storm->storm.spooled[message->to] = message->severity;
    return storm;
}

/* A member leaves once the storm's rule no longer matches what is wrong with it. */
static bool surely_stays(const struct oracle *oracle, const struct membership *membership)
{
    const struct rule_plan *rule = rule_named(oracle, membership->rule);
    const struct problem *problem = membership->cause->problem;
    bool is_state = membership->cause->facts.kind != FAILED;
    if (membership->may_have_left || (is_state && oracle->replaying && problem->latest->spooled))
        return false;
    return problem->open && !is_confused(oracle, membership->cause) && rule &&
           (membership->cause->live || is_state) &&
           chosen_ever(oracle, rule, is_state ? problem->latest : membership->cause);
}

void storms_resolving(struct oracle *oracle, struct problem *storm)
{
    struct problem *problem;
    EACH (problem, oracle->problems, oracle->problem_count) {
        const struct membership *membership = membership_of(problem, storm);
        if (membership && surely_stays(oracle, membership))
            return;
    }
    storm->open = false;
}

void storms_follow_members(struct oracle *oracle)
{
    struct problem *storm, *problem;
    struct membership *membership;
    EACH (problem, oracle->problems, oracle->problem_count)
        EACH (membership, problem->memberships, problem->membership_count)
            membership->may_have_left = !surely_stays(oracle, membership);
    EACH (storm, oracle->problems, oracle->problem_count)
        if (!storm->latest && !oracle->outage && !oracle->replaying &&
            count_members(oracle, storm, NONE) == 0)
            storm->open = false;
}

/* Updates have waited for Redis. */
void storms_after_outage(struct oracle *oracle)
{
    struct problem *problem;
    EACH (problem, oracle->problems, oracle->problem_count)
        for (int to = 0; to < DESTINATIONS; to++)
            if (problem->storm.count_by[to])
                problem->storm.count_by[to] = oracle->now + problem->storm.within;
}

/* With `resolved: false`, nothing shows that a storm ended when a member left, and began again. */
static bool may_have_ended_unseen(const struct oracle *oracle, const struct problem *storm, int to)
{
    const struct problem *problem;
    const struct membership *membership;
    EACH (problem, oracle->problems, oracle->problem_count)
        EACH (membership, problem->memberships, problem->membership_count)
            if (membership->storm == storm && problem->open && !surely_stays(oracle, membership))
                return oracle->settings->unresolved & BIT(to);
    return false;
}

void storms_check(struct oracle *oracle)
{
    struct problem *problem;
    EACH (problem, oracle->problems, oracle->problem_count) {
        const struct storm *storm = &problem->storm;
        if (problem->latest || !problem->open)
            continue;
        for (int to = 0; to < DESTINATIONS; to++) {
            if (storm->absorbed[to] > storm->known[to] &&
                storm->absorbed[to] > storm->spooled[to] && storm->absorbed[to] > storm->copied[to])
                broken(oracle, ON_TIME, "a storm hides from %s a failure that is %s",
                       destination_words[to], level_words[storm->absorbed[to]]);
            if (may_have_ended_unseen(oracle, problem, to))
                problem->storm.count_by[to] = 0;
            if (storm->count_by[to] && storm->count_by[to] <= oracle->now &&
                problem->believed & BIT(to) && !(oracle->waiting & BIT(to)) &&
                storm->counted[to] < count_members(oracle, problem, to))
                broken(oracle, ON_TIME, "%s has heard of only %d of a storm's members",
                       destination_words[to], storm->counted[to]);
        }
    }
}
