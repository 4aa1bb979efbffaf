/* An acknowledgement holds back what its actor already knew of: the rules that had matched, at the
 * severity and with the resources of that moment. Whatever goes beyond that is sent as usual. */
#include "answering.h"

#include "rematch.h"
#include "rules/problem/lifecycle.h"
#include "storm.h"
#include "tfbell/base/table.h"

static bool has_new_drift(const struct acknowledgement *ack, const struct tf_event *event)
{
    if (event->kind != KIND_DRIFT_DETECTED)
        return false;
    struct table known = {0};
    for (size_t i = 0; i < ack->addresses.count; i++)
        table_put(&known, ack->addresses.items[i], &known);
    bool is_new = ack->drifted != COUNT_UNKNOWN && event->counts[COUNT_DRIFTED] > ack->drifted;
    for (size_t i = 0; known.count && i < event->resources.count; i++)
        is_new |= !table_get(&known, event->resources.items[i].address);
    table_clear(&known, NULL);
    return is_new;
}

/* Whoever has a storm has the escalations and reminders of its members. */
static const struct statement *held_by_storm(const struct settling *s)
{
    const struct pairs *storms = &s->effect.problem->storms;
    for (size_t i = 0; i < storms->count; i++) {
        struct subject *storm = subject_load(s->ledger, storms->items[i].name);
        if (storm->problems.count == 0 || !text_equal(storm->storm.name, storms->items[i].value))
            continue;
        const struct acknowledgement *ack = answers_acknowledgement(
            answers_load(s->ledger, storm), storm->problems.items, s->ledger->now);
        if (ack && s->decision->event.severity <= ack->severity)
            return &ack->said;
    }
    return NULL;
}

const struct statement *acknowledge_holding(const struct settling *s, const struct debt *debt)
{
    const struct problem *problem = s->effect.problem;
    const struct tf_event *event = &s->decision->event;
    /* Nobody has acknowledged what has only just opened, so the record need not be read. */
    if (!problem || debt->rule->always ||
        (s->effect.changed && !s->effect.superseded && problem->revision == 1))
        return NULL;
    const struct acknowledgement *ack =
        answers_acknowledgement(answers_load(s->ledger, s->subject), problem, s->ledger->now);
    if (ack && event->severity <= ack->severity && !has_new_drift(ack, event) &&
        (debt->obligation->acknowledged || strings_contain(&ack->rules, debt->rule->name)))
        return &ack->said;
    return debt->is_reminder ? held_by_storm(s) : NULL;
}

/* Notes in `ack` all that is known of the problem now. */
static void take_stock(struct ledger *ledger, struct problem *problem, struct acknowledgement *ack)
{
    struct causes causes = {0};
    if (!storm_is_own(problem))
        causes = rematch_problem(ledger, problem);
    ack->severity = problem->severity;
    for (size_t i = 0; i < causes.count; i++) {
        struct tf_event marked =
            route_mark(ledger, problem_cause(problem, causes.items[i]), ledger->now);
        if (marked.severity > ack->severity)
            ack->severity = marked.severity;
    }
    for (size_t i = 0; i < problem->owed.count; i++) {
        problem->owed.items[i]->acknowledged = true;
        strings_add_once(ledger->arena, &ack->rules, problem->owed.items[i]->rule);
    }
    ack->drifted = problem->event.counts[COUNT_DRIFTED];
    for (size_t i = 0; problem->type == PROBLEM_DRIFT && i < problem->event.resources.count; i++)
        strings_add(ledger->arena, &ack->addresses, problem->event.resources.items[i].address);
}

/* A wake-up before `end` would find these held, unless a replica of release 0.1.0 took it. The one
 * that is on its way becomes stale. */
static void put_off_timers(const struct ledger *ledger, struct subject *subject,
                           struct problem *problem, int64_t end)
{
    for (size_t i = 0; i < problem->owed.count; i++) {
        struct obligation *obligation = problem->owed.items[i];
        const struct rule *rule = ruleset_rule(ledger->ruleset, obligation->rule);
        if (rule && !rule->always && obligation->held == HANDLING_QUEUED && obligation->until < end)
            obligation->until = end;
    }
    settle_schedule(problem);
    subject->wake = 0;
}

/* What waits for the end of an acknowledgement must learn that the end has moved. */
static void save(struct ledger *ledger, struct subject *subject, bool end_has_moved)
{
    subject->answers->spoken = ledger->now;
    answers_save(ledger, subject);
    if (end_has_moved)
        decide_review_later(ledger, arena_printf(ledger->arena, PROBLEM_INDEX "%s", subject->key));
}

enum answer_result answer_acknowledge(struct ledger *ledger, const struct answer *answer,
                                      struct error *error)
{
    struct arena *arena = ledger->arena;
    struct subject *subject = subject_load_for(ledger, answer->problem);
    struct answers *answers = answers_load(ledger, subject);
    enum answer_result result = answer_check(ledger, answer, error);
    if (result != ANSWER_DONE)
        return result;

    struct problem *problem = subject_problem(subject, answer->problem);
    struct acknowledgement ack = {.said = answer_statement(ledger, answer),
                                  .problem = problem->key,
                                  .since = problem->since,
                                  .revision = problem->revision};
    struct acknowledgement *earlier = answers_acknowledgement(answers, problem, ledger->now);
    if (earlier && earlier->revision == ack.revision && answer_repeats(&ack.said, &earlier->said))
        return ANSWER_REPEATED;

    take_stock(ledger, problem, &ack);
    *(earlier ? earlier : ARRAY_ADD(arena, &answers->acknowledgements)) = ack;
    save(ledger, subject, earlier != NULL);
    if (!storm_is_own(problem))
        put_off_timers(ledger, subject, problem, ack.said.end);
    subject_save(ledger, subject, 0);

    const char *lead = arena_printf(arena, "Acknowledged %s", statement_words(arena, &ack.said));
    answer_tell(ledger,
                answer_enter(ledger, KIND_PROBLEM_ACKNOWLEDGED, &problem->event, &ack.said, lead),
                problem);
    return ANSWER_DONE;
}

enum answer_result answer_unacknowledge(struct ledger *ledger, const struct answer *answer,
                                        struct error *error)
{
    struct subject *subject = subject_load_for(ledger, answer->problem);
    const struct answers *answers = answers_load(ledger, subject);
    enum answer_result result = answer_check(ledger, answer, error);
    if (result != ANSWER_DONE)
        return result;
    const struct problem *problem = subject_problem(subject, answer->problem);
    struct acknowledgement *ack = answers_acknowledgement(answers, problem, ledger->now);
    if (!ack) {
        error_set(error, "that problem is not acknowledged");
        return ANSWER_ABSENT;
    }
    ack->said.end = ledger->now;
    save(ledger, subject, true);

    struct statement said = answer_statement(ledger, answer);
    const char *lead = arena_printf(ledger->arena, "Acknowledgement taken back by %s", said.by);
    answer_tell(ledger,
                answer_enter(ledger, KIND_PROBLEM_UNACKNOWLEDGED, &problem->event, &said, lead),
                problem);
    return ANSWER_DONE;
}
