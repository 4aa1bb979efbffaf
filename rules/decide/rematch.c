/* An obligation whose rule no longer matches its cause is an orphan. A new rule that looks like the
 * old one takes its place, clock and all. Otherwise, what it still owed passes to whichever rules
 * match, for the destinations that have not heard. */
#include "rematch.h"

#include "owe.h"
#include "tfbell/base/timestamp.h"
#include "tfbell/rules/silence.h"

/* The obligations of one cause. */
struct rematch {
    struct ledger *ledger;
    struct problem *problem;
    const struct tf_event *cause;
    struct outlook outlook;
    struct obligations orphans;
    struct obligations adopted; /* those of the orphans that have a successor */
};

static bool has_heard(const struct rematch *r, const char *destination)
{
    const struct told *told = problem_told(r->problem, destination);
    return told && (r->cause ? told->revision > 0 : told->revision == r->problem->revision);
}

static bool is_in(const struct obligations *list, const struct obligation *obligation)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] == obligation)
            return true;
    return false;
}

static void find_orphans(struct rematch *r)
{
    struct obligations *owed = &r->problem->owed;
    size_t kept = 0;
    for (size_t i = 0; i < owed->count; i++) {
        struct obligation *obligation = owed->items[i];
        const struct rule *rule = ruleset_rule(r->ledger->ruleset, obligation->rule);
        if (obligation->cause == r->cause &&
            (!obligation->destination ||
             outlook_next(&r->outlook, rule, obligation->destination) == NEVER))
            obligations_add(r->ledger->arena, &r->orphans, obligation);
        else
            owed->items[kept++] = obligation;
    }
    owed->count = kept;
}

/* Ways in which a rule can succeed an obligation, the surest first. */
enum likeness {
    SAME_NAME,
    SAME_DESTINATION_AND_DELAY,
    SAME_DESTINATION,
    LIKENESSES
};

static bool is_like(const struct obligation *old, const struct rule *rule, const char *destination,
                    enum likeness likeness)
{
    if (likeness == SAME_NAME)
        return text_equal(old->rule, rule->name);
    if (!old->destination)
        return likeness == SAME_DESTINATION && old->timed && rule_is_timed(rule);
    return text_equal(old->destination, destination) &&
           (likeness == SAME_DESTINATION
                ? old->after && rule->after
                : old->after == rule->after && old->timed == rule_is_timed(rule));
}

static struct obligation *find_forerunner(const struct rematch *r, const struct rule *rule,
                                          const char *destination, enum likeness likeness)
{
    for (size_t i = 0; i < r->orphans.count; i++) {
        struct obligation *orphan = r->orphans.items[i];
        if (is_like(orphan, rule, destination, likeness) &&
            (likeness == SAME_NAME || !is_in(&r->adopted, orphan)))
            return orphan;
    }
    /* A destination that was added to a rule waits with the others. */
    for (size_t i = 0; likeness == SAME_NAME && i < r->problem->owed.count; i++) {
        struct obligation *sibling = r->problem->owed.items[i];
        if (sibling->cause == r->cause && is_like(sibling, rule, destination, likeness))
            return sibling;
    }
    return NULL;
}

/* A repeat may be what reaches a `min_count`, and is no change. */
static int64_t clock_start(const struct rematch *r, const struct rule *rule)
{
    return match_counts(rule->match) ? r->problem->seen : r->problem->changed;
}

static struct obligation *add(struct rematch *r, const struct rule *rule, const char *destination)
{
    struct obligation *obligation =
        obligation_new(r->ledger->arena, rule, destination, clock_start(r, rule));
    obligation->cause = r->cause;
    obligations_add(r->ledger->arena, &r->problem->owed, obligation);
    return obligation;
}

static void succeed(struct rematch *r, const struct rule *rule, const char *destination,
                    struct obligation *old)
{
    struct obligation *heir = add(r, rule, destination);
    *heir = *old;
    heir->rule = rule->name;
    heir->destination = destination;
    if (!text_equal(old->destination, destination)) {
        heir->owes = old->owes && !has_heard(r, destination);
        heir->reached = !old->destination && problem_told(r->problem, destination) &&
                        (old->fired || !rule->after);
    }
    /* A destination that is new to the rule has had neither its escalation nor its storm. */
    if (old->destination && !text_equal(old->destination, destination)) {
        heir->storm = NULL;
        if (rule->after && !has_heard(r, destination))
            heir->fired = 0;
    }
    obligations_add(r->ledger->arena, &r->adopted, old);
}

static void find_successors(struct rematch *r, enum likeness likeness, bool at_any_hour)
{
    FOR_EACH_RULE (rule, r->ledger->ruleset, r->outlook.event->team) {
        /* A renamed rule's window may be shut at the moment. */
        int64_t time = at_any_hour ? outlook_next(&r->outlook, rule, NULL) : r->ledger->now;
        const struct choice *choice =
            time == NEVER ? NULL : outlook_choice(&r->outlook, rule, time);
        for (size_t j = 0; choice && j < choice->targets.count; j++) {
            const char *destination = choice->targets.items[j].name;
            struct obligation *old = problem_obligation(r->problem, rule->name, destination)
                                         ? NULL
                                         : find_forerunner(r, rule, destination, likeness);
            if (old)
                succeed(r, rule, destination, old);
        }
    }
}

/* Whether a message is owed that is no longer tied to the rule that it was owed by. */
static bool has_loose_debt(struct rematch *r)
{
    for (size_t i = 0; i < r->orphans.count; i++)
        if (obligation_is_pending(r->orphans.items[i]) && !is_in(&r->adopted, r->orphans.items[i]))
            return true;
    bool was_silenced = false;
    for (size_t i = 0; i < r->problem->owed.count; i++) {
        const struct obligation *obligation = r->problem->owed.items[i];
        was_silenced |= obligation->cause == r->cause && obligation->held == HANDLING_SILENCED;
    }
    if (!was_silenced)
        return false;

    /* Another silence may have taken over from the first. */
    struct tf_event marked = route_mark(r->ledger, r->outlook.event, r->ledger->now);
    const struct silence *silence = silence_covering(r->ledger, &marked, r->ledger->now);
    for (size_t i = 0; i < r->problem->owed.count; i++) {
        struct obligation *obligation = r->problem->owed.items[i];
        if (obligation->cause == r->cause && !silence)
            obligation->held = HANDLING_QUEUED;
        else if (obligation->cause == r->cause && obligation->held == HANDLING_SILENCED)
            obligation->until = silence->end;
    }
    return !silence;
}

/* Records of release 0.1.0 do not say which rule told a destination, or which storm took it. */
static void explain_past(struct rematch *r, const struct rule *rule, struct obligation *obligation)
{
    obligation->reached = !rule->after && problem_told(r->problem, obligation->destination);
    if (rule->storm.count && r->problem->storms.count && !obligation->reached)
        obligation->storm = r->problem->storms.items[0].name;
}

static void add_newcomers(struct rematch *r, const struct rule *rule, bool is_loose)
{
    bool inherits = is_loose && !rule->after;
    const struct choice *choice = outlook_choice(&r->outlook, rule, r->ledger->now);
    bool starts_clock = rule_is_timed(rule) && (!r->cause || is_loose);
    const struct choice *timed =
        starts_clock ? owe_timed_choice(&r->outlook, rule, clock_start(r, rule)) : NULL;
    const struct choice *any = choice ? choice : timed;

    for (size_t i = 0; any && i < any->targets.count; i++) {
        const char *destination = any->targets.items[i].name;
        bool owes = choice && inherits && !has_heard(r, destination);
        bool was_told = !r->cause && !rule_is_timed(rule) && problem_told(r->problem, destination);
        struct obligation *obligation = problem_obligation(r->problem, rule->name, destination);
        if (!obligation && (timed || owes || was_told)) {
            obligation = add(r, rule, destination);
            explain_past(r, rule, obligation);
        }
        if (obligation && owes && obligation->cause == r->cause && !obligation->storm)
            obligation->owes = true;
    }
}

/* Brings an obligation in line with what its rule says now. */
static void adapt(struct rematch *r, struct obligation *obligation)
{
    const struct rule *rule = ruleset_rule(r->ledger->ruleset, obligation->rule);
    if (rule->after)
        obligation->owes = false;
    else if (obligation->after && !obligation->fired)
        obligation->owes = !has_heard(r, obligation->destination);
    obligation->after = rule->after;
    obligation->timed = rule_is_timed(rule);
    obligation_plan(obligation, rule, &r->outlook);
}

static void find_heirs(struct rematch *r)
{
    const struct problem *problem = r->problem;
    for (enum likeness likeness = 0; likeness < (r->orphans.count ? LIKENESSES : 1); likeness++) {
        find_successors(r, likeness, false);
        if (r->orphans.count)
            find_successors(r, likeness, true);
    }
    bool is_loose = has_loose_debt(r);
    FOR_EACH_RULE (rule, r->ledger->ruleset, r->outlook.event->team)
        add_newcomers(r, rule, is_loose);
    for (size_t i = 0; i < problem->owed.count; i++)
        if (problem->owed.items[i]->cause == r->cause)
            adapt(r, problem->owed.items[i]);
}

/* A reload may have given the problem to another team. */
static void find_owners(struct ledger *ledger, struct problem *problem)
{
    const struct teams *teams = &ledger->ruleset->teams;
    problem->event.team = teams_owner(teams, &problem->event, ledger->now, NULL);
    for (size_t i = 0; i < problem->owed.count; i++) {
        const struct tf_event *cause = problem->owed.items[i]->cause;
        const char *team = cause ? teams_owner(teams, cause, ledger->now, NULL) : NULL;
        if (!cause || text_equal(team, cause->team))
            continue;
        struct tf_event moved = *cause;
        moved.team = team;
        problem_replace_cause(problem, cause, tf_event_keep(ledger->arena, &moved));
    }
}

struct causes rematch_problem(struct ledger *ledger, struct problem *problem)
{
    find_owners(ledger, problem);
    struct causes causes = {0};
    for (size_t i = 0; i < problem->owed.count; i++)
        if (problem->owed.items[i]->cause)
            causes_add_once(ledger->arena, &causes, problem->owed.items[i]->cause);
    causes_add_once(ledger->arena, &causes, NULL);
    /* All orphans go first, or one would stand in the way of its rule taking another cause. */
    struct rematch *each = arena_alloc(ledger->arena, causes.count * sizeof *each);
    for (size_t i = 0; i < causes.count; i++) {
        const struct tf_event *cause = causes.items[i];
        each[i] = (struct rematch){
            .ledger = ledger,
            .problem = problem,
            .cause = cause,
            .outlook = {.ledger = ledger, .event = problem_cause(problem, cause)},
        };
        find_orphans(&each[i]);
    }
    for (size_t i = 0; i < causes.count; i++)
        find_heirs(&each[i]);
    return causes;
}
