/* Keeping spare causes, and going back to one. */
#include "spare.h"

#include "rules/problem/reports.h"
#include "rules/problem/track.h"
#include "tfbell/base/timestamp.h"

static bool ever_matches(struct ledger *ledger, const struct rule *rule, const char *destination,
                         const struct tf_event *event)
{
    struct outlook outlook = {.ledger = ledger, .event = event};
    return outlook_next(&outlook, rule, destination) != NEVER;
}

static void imagine(struct doubts *doubts, const struct outlook *outlook)
{
    struct tf_event event = *outlook->event;
    event.phase = "apply";
    doubts->applying = (struct outlook){.ledger = outlook->ledger,
                                        .event = tf_event_keep(outlook->ledger->arena, &event)};
    event = *outlook->event;
    event.reports = INT32_MAX;
    doubts->frequent = (struct outlook){.ledger = outlook->ledger,
                                        .event = tf_event_keep(outlook->ledger->arena, &event)};
}

bool spare_is_needed(struct doubts *doubts, const struct outlook *outlook, const struct rule *rule,
                     const char *destination)
{
    const struct tf_event *event = outlook->event;
    if (pairs_get(&event->labels, LABEL_INCOMPLETE))
        return true;
    if (!doubts->applying.event)
        imagine(doubts, outlook);
    /* Each doubt costs a walk of all the rules. */
    const struct ruleset *ruleset = outlook->ledger->ruleset;
    bool may_have_applied =
        event->kind == KIND_RUN_FAILED && event->run_id && !text_equal(event->phase, "apply");
    return (ruleset->reads_phase && may_have_applied &&
            outlook_next(&doubts->applying, rule, destination) == NEVER) ||
           (ruleset->reads_count && outlook_next(&doubts->frequent, rule, destination) == NEVER);
}

void spare_keep(struct arena *arena, struct obligation *obligation, const struct tf_event *event,
                int64_t since)
{
    struct spare *spare = ARENA_NEW(arena, struct spare);
    *spare =
        (struct spare){event, obligation_is_pending(obligation) ? since : 0, 0, obligation->spares};
    obligation->spares = spare;
}

static bool is_of(const struct spare *spare, const struct tf_event *event)
{
    return text_equal(spare->cause->id, event->id) && spare->cause->time == event->time;
}

void spare_put_off(struct arena *arena, struct obligation *obligation, const struct tf_event *event,
                   int64_t since, int64_t due)
{
    struct spare *spare = obligation->spares;
    while (spare && !is_of(spare, event))
        spare = spare->next;
    if (!spare) {
        spare_keep(arena, obligation, tf_event_keep(arena, event), since);
        spare = obligation->spares;
    }
    spare->since = since;
    spare->due = due;
}

void spare_correct(struct arena *arena, struct obligation *obligation, const struct tf_event *event)
{
    for (struct spare *spare = obligation->spares; spare; spare = spare->next)
        if (text_equal(spare->cause->id, event->id))
            spare->cause = tf_event_keep(arena, event);
}

void spare_settle(struct obligation *obligation, const struct tf_event *event)
{
    for (struct spare *spare = obligation->spares; spare; spare = spare->next)
        if (is_of(spare, event))
            spare->since = 0;
}

static void forget_closed(const struct subject *subject, struct obligation *obligation)
{
    for (struct spare **link = &obligation->spares; *link;) {
        if (track_is_over(subject, (*link)->cause))
            *link = (*link)->next;
        else
            link = &(*link)->next;
    }
}

static bool promote(struct ledger *ledger, const struct problem *problem,
                    struct obligation *obligation, const struct rule *rule)
{
    const struct tf_event *latest = NULL;
    int64_t since = 0;
    for (const struct spare *spare = obligation->spares; spare; spare = spare->next) {
        struct tf_event cause = *spare->cause;
        cause.reports = reports_until(&problem->reports, cause.time);
        if ((latest && latest->time >= cause.time) ||
            !ever_matches(ledger, rule, obligation->destination, &cause))
            continue;
        latest = tf_event_keep(ledger->arena, &cause);
        since = spare->since;
    }
    if (!latest)
        return false;

    obligation->cause =
        text_equal(latest->id, problem->event.id) && latest->time == problem->event.time ? NULL
                                                                                         : latest;
    obligation->until = ledger->now;
    if (obligation->since < since)
        obligation->since = since;
    if (since)
        return true;
    /* What waits now was only for the failure that no longer counts. */
    obligation->owes = false;
    obligation->waits_since = 0;
    obligation->held = HANDLING_QUEUED;
    if (obligation->after && !obligation->fired)
        obligation->fired = ledger->now;
    return true;
}

bool spare_review(struct ledger *ledger, const struct subject *subject, struct problem *problem)
{
    bool any = false;
    for (size_t i = 0; i < problem->owed.count; i++) {
        struct obligation *obligation = problem->owed.items[i];
        forget_closed(subject, obligation);
        if (!obligation->spares)
            continue;
        const struct rule *rule = ruleset_rule(ledger->ruleset, obligation->rule);
        const struct tf_event *cause = problem_cause(problem, obligation->cause);
        if (track_is_over(subject, cause) ||
            !ever_matches(ledger, rule, obligation->destination, cause))
            any |= promote(ledger, problem, obligation, rule);
    }
    return any;
}
