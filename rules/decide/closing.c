/* A resolve follows its opening in the same lane, so it cannot overtake it. */
#include "closing.h"

#include "digest.h"
#include "outbox.h"
#include "rules/problem/lifecycle.h"
#include "rules/problem/said.h"
#include "tfbell/rules/outage.h"

/* Whether the closing could join the digest in which the destination heard of the problem. */
static bool close_in_digest(struct ledger *ledger, struct decision *decision,
                            const struct problem *problem, const struct told *told, bool wanted)
{
    const struct rule *rule = ruleset_rule(ledger->ruleset, told->digest);
    if (!wanted || !rule || !rule->digest) {
        digest_forget(ledger, told->digest, told->destination, problem->key);
        return false;
    }
    digest_add(ledger, rule, told->destination, problem->key, MEMBER_CLEARED, &decision->event);
    outbox_note(ledger, decision,
                (struct disposition){told->destination, rule->name, HANDLING_DIGEST, NULL, NULL});
    return true;
}

/* Whether the destination has had this resolve, or this event, from an earlier decision. */
static bool has_it(struct ledger *ledger, const struct arrival *arrival, const struct said *said,
                   const struct problem *problem, const struct told *told, bool pages)
{
    if (!arrival)
        return false;
    if (!arrival->spooled)
        return !pages && strings_contain(&arrival->served, told->destination);
    /* Another replica may have sent the shared queue's message after the spool's resolve. */
    bool may_be_overtaken =
        !told->spooled && told->time + (pages ? OUTAGE_PROMPT : 0) > arrival->spooled;
    /* So may a correction, or the resolve that should follow one may have been dropped since. */
    may_be_overtaken |=
        said && (said->opened.from > arrival->spooled || said->closed.from > said->closed.until);
    return !may_be_overtaken &&
           said_is_listed(ledger->arena, &arrival->resolved, told->destination, problem->key);
}

void closing_announce(struct ledger *ledger, struct subject *subject, struct decision *decision,
                      const struct problem *problem, const struct arrival *arrival)
{
    bool is_replay = arrival && arrival->spooled;
    if (!is_replay)
        subject->ended[problem->type] = ledger->now;
    for (size_t i = 0; i < problem->told.count; i++) {
        const struct told *told = &problem->told.items[i];
        /* A destination that these rules lack may be another replica's, or come back. */
        const struct target *target = ruleset_target(ledger->ruleset, told->destination);
        bool wanted = !target || target->resolved;
        if (told->digest && close_in_digest(ledger, decision, problem, told, wanted) &&
            !told->directly)
            continue;
        if (!wanted) {
            outbox_note(ledger, decision,
                        (struct disposition){told->destination, NULL, HANDLING_SKIPPED,
                                             "it has `resolved: false`", NULL});
            continue;
        }
        struct said *said = said_find(subject, problem->key, told->destination);
        if (has_it(ledger, arrival, said, problem, told, !target || target->pages))
            continue;

        struct notice *notice = outbox_queue(ledger, decision, told->destination, NULL);
        outbox_follow(ledger, notice, is_replay ? ledger->now : told->time);
        *ARRAY_ADD(ledger->arena, &notice->closes) = (struct closed_problem){
            .key = problem->key,
            .kind = problem->event.kind,
            .title = problem->event.title,
            .since = problem->since,
            .presumed = problem->type == PROBLEM_DRIFT && kind_is_run(decision->event.kind),
        };
        /* The next event of the replay may show that the spool has announced the problem anew. */
        notice->replayed = is_replay;
        notice->delay = is_replay ? OUTAGE_PROMPT : 0;
        if (said)
            said->closed.from = ledger->now;
    }
}

void closing_announce_own(struct ledger *ledger, struct subject *subject, enum occasion occasion,
                          const struct problem *problem, const struct arrival *arrival,
                          const char *why)
{
    struct tf_event ending = lifecycle_ending(ledger, KIND_PROBLEM_RESOLVED, &problem->event);
    ending.message = why;
    strings_add(ledger->arena, &ending.resolves, problem->key);
    closing_announce(ledger, subject, ledger_decide(ledger, occasion, &ending, subject->key),
                     problem, arrival);
}

/* Whether an obligation that stands has reached the destination, or one whose fallback it is. */
static bool is_concerned(const struct ledger *ledger, const struct obligations *obligations,
                         const char *destination)
{
    const struct target *other = ruleset_target(ledger->ruleset, destination);
    for (size_t i = 0; i < obligations->count; i++) {
        const struct obligation *obligation = obligations->items[i];
        if (!obligation->reached)
            continue;
        const struct target *target = ruleset_target(ledger->ruleset, obligation->destination);
        if (text_equal(obligation->destination, destination))
            return true;
        for (size_t j = 0; other && target && j < target->fallbacks.count; j++)
            if (ruleset_fallback(ledger->ruleset, target, j, other->team) == other)
                return true;
    }
    return false;
}

void closing_withdraw(struct ledger *ledger, struct subject *subject, struct problem *problem,
                      const struct obligations *ended, const struct arrival *arrival)
{
    if (ended->count == 0)
        return;
    struct problem part = {.type = problem->type,
                           .key = problem->key,
                           .event = *ended->items[0]->cause,
                           .since = problem->since};
    size_t kept = 0;
    for (size_t i = 0; i < problem->told.count; i++) {
        struct told told = problem->told.items[i];
        if (is_concerned(ledger, ended, told.destination) &&
            !is_concerned(ledger, &problem->owed, told.destination))
            *ARRAY_ADD(ledger->arena, &part.told) = told;
        else
            problem->told.items[kept++] = told;
    }
    problem->told.count = kept;
    if (part.told.count == 0)
        return;
    const char *accepted = arrival ? arrival->accepted : NULL;
    part.event = tf_event_fork(ledger->arena, &part.event);
    pairs_set(ledger->arena, &part.event.labels, LABEL_ACCEPTED, accepted);
    closing_announce_own(
        ledger, subject, OCCASION_WITHDRAWAL, &part, arrival,
        arena_printf(ledger->arena,
                     "What was reported here is %s%s. The problem is still open for other reasons.",
                     accepted ? "accepted " : "over", text_or(accepted, "")));
}
