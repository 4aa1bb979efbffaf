/* Keeping spare causes, and going back to one. */
#include "spare.h"

#include "outlook.h"
#include "rules/problem/reports.h"
#include "rules/problem/track.h"
#include "tfbell/base/timestamp.h"

static bool ever_matches(struct ledger *ledger, const struct rule *rule, const char *destination,
                         const struct tf_event *event)
{
    struct outlook outlook = {.ledger = ledger, .event = event};
    return outlook_next(&outlook, rule, destination) != NEVER;
}

/* The API may yet answer, or the run's `applying` may yet come. */
static bool may_cease_to_match(struct ledger *ledger, const struct rule *rule,
                               const char *destination, const struct tf_event *event)
{
    if (pairs_get(&event->labels, LABEL_INCOMPLETE))
        return true;
    if (event->kind != KIND_RUN_FAILED || !event->run_id || text_equal(event->phase, "apply"))
        return false;
    struct tf_event applied = *event;
    applied.phase = "apply";
    return !ever_matches(ledger, rule, destination, &applied);
}

void spare_keep(struct ledger *ledger, struct obligation *obligation, const struct rule *rule,
                const struct tf_event *other, const struct tf_event *cause)
{
    if (!may_cease_to_match(ledger, rule, obligation->destination, cause))
        return;
    struct spare *spare = ARENA_NEW(ledger->arena, struct spare);
    *spare = (struct spare){other, obligation_is_pending(obligation), obligation->spares};
    obligation->spares = spare;
}

void spare_correct(struct arena *arena, struct obligation *obligation, const struct tf_event *event)
{
    for (struct spare *spare = obligation->spares; spare; spare = spare->next)
        if (text_equal(spare->cause->id, event->id))
            spare->cause = tf_event_keep(arena, event);
}

void spare_forget_closed(const struct subject *subject, struct obligation *obligation)
{
    for (struct spare **link = &obligation->spares; *link;) {
        if (track_is_over(subject, (*link)->cause))
            *link = (*link)->next;
        else
            link = &(*link)->next;
    }
}

bool spare_promote(struct ledger *ledger, const struct problem *problem,
                   struct obligation *obligation)
{
    const struct rule *rule = ruleset_rule(ledger->ruleset, obligation->rule);
    const struct tf_event *latest = NULL;
    bool is_pending = false;
    for (const struct spare *spare = obligation->spares; spare; spare = spare->next) {
        struct tf_event cause = *spare->cause;
        cause.reports = reports_until(&problem->reports, cause.time);
        if ((latest && latest->time >= cause.time) ||
            !ever_matches(ledger, rule, obligation->destination, &cause))
            continue;
        latest = tf_event_keep(ledger->arena, &cause);
        is_pending = spare->is_pending;
    }
    if (!latest)
        return false;

    obligation->cause = latest;
    obligation->until = ledger->now;
    if (is_pending)
        return true;
    /* What waits now was only for the failure that no longer counts. */
    obligation->owes = false;
    obligation->waits_since = 0;
    obligation->held = HANDLING_QUEUED;
    if (obligation->after && !obligation->fired)
        obligation->fired = ledger->now;
    return true;
}
