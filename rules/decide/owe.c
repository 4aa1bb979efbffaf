/* What an event does to the obligations of its problem. */
#include "owe.h"

#include "rules/problem/lifecycle.h"
#include "spare.h"
#include "tfbell/base/timestamp.h"

/* One event being applied. */
struct owing {
    struct ledger *ledger;
    const struct effect *effect;
    struct problem *problem;
    struct outlook outlook;
    struct doubts doubts;
    bool again;
    struct debts debts;
};

struct obligation *obligation_new(struct arena *arena, const struct rule *rule,
                                  const char *destination, int64_t since)
{
    struct obligation *obligation = ARENA_NEW(arena, struct obligation);
    *obligation = (struct obligation){
        .rule = rule->name,
        .destination = destination,
        .since = since,
        .after = rule->after,
        .timed = rule_is_timed(rule),
        .until = NEVER,
    };
    return obligation;
}

static int64_t reminder_due(const struct rule *rule, const char *team, int64_t last)
{
    const struct window *during = window_for(rule->during, team);
    return during ? window_next_open(during, last + rule->remind) : last + rule->remind;
}

/* When a clock that starts at `since` is first up. */
static int64_t first_due(const struct rule *rule, const char *team, int64_t since)
{
    const struct window *during = window_for(rule->during, team);
    if (!rule->after)
        return reminder_due(rule, team, since);
    return during ? window_add(during, since, rule->after) : since + rule->after;
}

int64_t obligation_due(const struct obligation *obligation, const struct rule *rule,
                       const char *team)
{
    if (!obligation->timed)
        return NEVER;
    if (obligation->fired)
        return rule->remind ? reminder_due(rule, team, obligation->fired) : NEVER;
    return first_due(rule, team, obligation->since);
}

void obligation_plan(struct obligation *obligation, const struct rule *rule,
                     struct outlook *outlook)
{
    int64_t now = outlook->ledger->now;
    int64_t matches = outlook_next(outlook, rule, obligation->destination);
    int64_t due = obligation->owes ? now : obligation_due(obligation, rule, outlook->event->team);
    if (due > now) {
        obligation->until = due;
        obligation->held = HANDLING_QUEUED;
        obligation->waits_since = 0;
    } else if (obligation->held == HANDLING_SILENCED && obligation->until > now) {
        return; /* rules that match at the silence's end are owed the message too */
    } else if (matches > now) {
        obligation->until = matches;
        obligation->held = HANDLING_HELD;
    } else if (obligation->held == HANDLING_QUEUED) {
        obligation->until = due;
    }
}

const struct choice *owe_timed_choice(struct outlook *outlook, const struct rule *rule,
                                      int64_t since)
{
    const struct choice *choice = outlook_choice(outlook, rule, since);
    int64_t due = first_due(rule, outlook->event->team, since);
    return choice ? choice : outlook_choice(outlook, rule, due);
}

static void add_debt(struct owing *owing, struct obligation *obligation, const struct rule *rule,
                     const struct target *target, bool is_new)
{
    *ARRAY_ADD(owing->ledger->arena, &owing->debts) =
        (struct debt){.obligation = obligation, .rule = rule, .target = target, .is_new = is_new};
}

/* A debt that no problem keeps: it is paid now, held in a wake-up, or dropped. */
static void add_passing_debt(struct owing *owing, const struct rule *rule,
                             const struct target *target)
{
    struct obligation *obligation = obligation_new(owing->ledger->arena, rule, target->name, 0);
    obligation->timed = false;
    obligation->owes = !rule->after;
    add_debt(owing, obligation, rule, target, owing->effect != NULL);
}

/* Neither an event that is older than the problem's latest moves `changed`, nor the repeat that
 * reaches a `min_count`. */
static int64_t clock_start(const struct owing *owing, const struct rule *rule)
{
    return owing->effect->superseded || match_counts(rule->match) ? owing->effect->arrived
                                                                  : owing->problem->changed;
}

static void restart_clock(const struct owing *owing, struct obligation *obligation,
                          const struct rule *rule)
{
    const struct told *told = problem_told(owing->problem, obligation->destination);
    /* A problem that changes is worth escalating again; one that is being reminded of will be. */
    if (!obligation->timed || (owing->effect->changed && obligation->fired && !rule->remind)) {
        obligation->since = clock_start(owing, rule);
        obligation->fired = 0;
    } else if (rule->after && told && told->revision == 0) {
        obligation->fired = 0; /* its message died */
    }
}

/* A milder failure does not take the place of one that waits: it would page less urgently, or be
 * held back by `once` or an acknowledgement. */
static bool has_worse_waiting(const struct owing *owing, const struct obligation *obligation)
{
    if (!obligation->cause || !obligation_is_pending(obligation) ||
        problem_types[owing->problem->type].is_state ||
        (owing->again && text_equal(obligation->cause->id, owing->outlook.event->id)))
        return false;
    struct tf_event waiting = route_mark(owing->ledger, obligation->cause, owing->effect->arrived);
    return waiting.severity > owing->effect->event->severity;
}

/* Gives the rule's obligation, with the event as its cause; NULL if it has a later or a worse one.
 */
static struct obligation *take_up(struct owing *owing, const struct rule *rule,
                                  const char *destination, bool *is_new)
{
    struct problem *problem = owing->problem;
    const struct tf_event *event = owing->outlook.event;
    struct obligation *obligation = problem_obligation(problem, rule->name, destination);
    *is_new = true;
    if (!obligation) {
        obligation =
            obligation_new(owing->ledger->arena, rule, destination, clock_start(owing, rule));
        obligations_add(owing->ledger->arena, &problem->owed, obligation);
    } else if (owing->effect->superseded &&
               (!obligation->cause || obligation->cause->time > event->time)) {
        struct outlook later = {.ledger = owing->ledger,
                                .event = problem_cause(problem, obligation->cause)};
        if (!owing->again && spare_is_needed(&(struct doubts){0}, &later, rule, destination))
            spare_keep(owing->ledger->arena, obligation, event, owing->effect->arrived);
        return NULL;
    } else if (has_worse_waiting(owing, obligation)) {
        spare_keep(owing->ledger->arena, obligation, tf_event_keep(owing->ledger->arena, event),
                   owing->effect->arrived);
        return NULL;
    } else if (owing->again && !owing->effect->changed && obligation->cause &&
               text_equal(obligation->cause->id, event->id)) {
        *is_new = false;
    } else {
        if (obligation->cause && !problem_types[problem->type].is_state &&
            spare_is_needed(&owing->doubts, &owing->outlook, rule, destination))
            spare_keep(owing->ledger->arena, obligation, obligation->cause, obligation->since);
        restart_clock(owing, obligation, rule);
    }
    obligation->cause = owing->effect->cause;
    return obligation;
}

static void owe_choice(struct owing *owing, const struct choice *choice)
{
    const struct rule *rule = choice->rule;
    for (size_t i = 0; i < choice->targets.count; i++) {
        const struct target *target = &choice->targets.items[i];
        bool is_new;
        struct obligation *obligation = take_up(owing, rule, target->name, &is_new);
        if (!obligation) {
            add_passing_debt(owing, rule, target);
            continue;
        }
        /* A message that is still waiting is no repeat, whatever else the destination has had. */
        bool was_owed = obligation->owes;
        obligation->owes |= is_new && !rule->after;
        add_debt(owing, obligation, rule, target, is_new && !was_owed);
    }
}

/* Starts the clocks of timed rules that do not match now, but will when their time is up. */
static void owe_ahead(struct owing *owing, const struct routing *routing)
{
    const struct ledger *ledger = owing->ledger;
    if (ledger->ruleset->windows.count == 0)
        return;
    FOR_EACH_RULE (rule, ledger->ruleset, owing->outlook.event->team) {
        if (!rule_is_timed(rule) || routing_choice(routing, rule))
            continue;
        const struct choice *choice =
            owe_timed_choice(&owing->outlook, rule, clock_start(owing, rule));
        for (size_t j = 0; choice && j < choice->targets.count; j++) {
            const char *destination = choice->targets.items[j].name;
            bool is_new;
            struct obligation *obligation = take_up(owing, rule, destination, &is_new);
            if (obligation)
                obligation_plan(obligation, rule, &owing->outlook);
        }
    }
}

/* Whether a rule may fail to match `event` only because tfbell knows less than it did of `cause`.
 */
static bool knows_less(const struct tf_event *event, const struct tf_event *cause)
{
    int64_t listed = (int64_t)event->resources.count;
    return pairs_get(&event->labels, LABEL_INCOMPLETE) ||
           (cause->resources.count > 0 && (listed == 0 || listed < event->counts[COUNT_DRIFTED]));
}

/* Where the latest event is the problem's whole state, obligations with an earlier cause end. */
static void replace_causes(struct owing *owing, const struct tf_event *event,
                           struct obligations *ended)
{
    struct obligations *owed = &owing->problem->owed;
    size_t kept = 0;
    for (size_t i = 0; i < owed->count; i++) {
        struct obligation *obligation = owed->items[i];
        if (obligation->cause && !knows_less(event, obligation->cause)) {
            const struct rule *rule = ruleset_rule(owing->ledger->ruleset, obligation->rule);
            if (outlook_next(&owing->outlook, rule, obligation->destination) == NEVER) {
                obligations_add(owing->ledger->arena, ended, obligation);
                continue;
            }
            obligation->cause = NULL;
            obligation_plan(obligation, rule, &owing->outlook);
        }
        owed->items[kept++] = obligation;
    }
    owed->count = kept;
}

/* Better facts about an event hold for all that it caused. A rule that no longer matches, and has
 * no spare cause, loses its obligation when that is next matched. */
static void correct_causes(struct owing *owing)
{
    struct problem *problem = owing->problem;
    const struct tf_event *event = owing->outlook.event;
    for (size_t i = 0; i < problem->owed.count; i++) {
        struct obligation *obligation = problem->owed.items[i];
        spare_correct(owing->ledger->arena, obligation, event);
        if (obligation->cause && text_equal(obligation->cause->id, event->id))
            obligation->cause = owing->effect->cause;
    }
}

struct debts owe_event(struct ledger *ledger, const struct effect *effect,
                       const struct routing *routing, bool again, struct obligations *ended)
{
    struct problem *problem = effect->problem;
    struct owing owing = {.ledger = ledger, .effect = effect, .problem = problem, .again = again};
    if (!problem || effect->outdated) {
        for (size_t i = 0; i < routing->choices.count; i++) {
            const struct choice *choice = &routing->choices.items[i];
            for (size_t j = 0; j < choice->targets.count; j++)
                add_passing_debt(&owing, choice->rule, &choice->targets.items[j]);
        }
        return owing.debts;
    }

    owing.outlook = (struct outlook){.ledger = ledger,
                                     .event = effect->cause ? effect->cause : &problem->event};
    *ARRAY_ADD(ledger->arena, &owing.outlook.known) =
        (struct routing_at){effect->arrived, *routing};
    for (size_t i = 0; i < routing->choices.count; i++)
        owe_choice(&owing, &routing->choices.items[i]);
    owe_ahead(&owing, routing);
    if (problem_types[problem->type].is_state)
        replace_causes(&owing, effect->event, ended);
    else if (again)
        correct_causes(&owing);
    return owing.debts;
}

void owe_forget_closed(struct ledger *ledger, const struct subject *subject,
                       struct problem *problem, struct obligations *ended)
{
    /* A resolve by hand under the workspace's other name leaves this problem open as a whole. */
    if (track_is_over(subject, &problem->event))
        return;
    size_t kept = 0;
    for (size_t i = 0; i < problem->owed.count; i++) {
        struct obligation *obligation = problem->owed.items[i];
        if (obligation->cause && track_is_over(subject, obligation->cause))
            obligations_add(ledger->arena, ended, obligation);
        else
            problem->owed.items[kept++] = obligation;
    }
    problem->owed.count = kept;
}

struct debts owe_spare(struct ledger *ledger, const struct obligation *obligation,
                       const struct routing *routing)
{
    struct owing owing = {.ledger = ledger};
    const struct rule *rule = ruleset_rule(ledger->ruleset, obligation->rule);
    if (choice_has(routing_choice(routing, rule), obligation->destination))
        add_passing_debt(&owing, rule, ruleset_target(ledger->ruleset, obligation->destination));
    return owing.debts;
}

struct debts owe_debts(struct arena *arena, const struct problem *problem,
                       const struct tf_event *cause, const struct routing *routing)
{
    struct debts debts = {0};
    for (size_t i = 0; i < routing->choices.count; i++) {
        const struct choice *choice = &routing->choices.items[i];
        for (size_t j = 0; j < choice->targets.count; j++) {
            const struct target *target = &choice->targets.items[j];
            struct obligation *obligation =
                problem_obligation(problem, choice->rule->name, target->name);
            if (obligation && obligation->cause == cause)
                *ARRAY_ADD(arena, &debts) =
                    (struct debt){.obligation = obligation, .rule = choice->rule, .target = target};
        }
    }
    return debts;
}
