/* Debts are tried in rounds, so that a destination which gets the event at once does not get
 * it again from a rule that waits. */
#include "settle.h"

#include <string.h>

#include "digest.h"
#include "gates.h"
#include "outbox.h"
#include "rules/problem/lifecycle.h"
#include "rules/problem/said.h"
#include "spare.h"
#include "storm_join.h"
#include "tfbell/base/timestamp.h"

enum round {
    ROUND_AT_ONCE,
    ROUND_CAN_WAIT, /* rules with `digest` or `hold_until` */
    ROUND_MAY_DROP, /* ... that hold an event which is no problem, and drop it if it is blocked then
                     */
    ROUND_TIMERS,
    ROUNDS
};

void settle_withhold(const struct settling *s, const struct debt *debt, enum handling handling,
                     const char *reason)
{
    outbox_note(s->ledger, s->decision,
                (struct disposition){debt->target->name, debt->rule->name, handling, reason, NULL});
}

static void look_again_by(struct obligation *obligation, int64_t time)
{
    if (time < obligation->until)
        obligation->until = time;
}

static void note_severity(struct obligation *obligation, const struct tf_event *event)
{
    if (obligation->severity < event->severity)
        obligation->severity = event->severity;
}

static void discharge(struct settling *s, const struct debt *debt, bool has_heard)
{
    struct obligation *obligation = debt->obligation;
    obligation->reached |= has_heard;
    obligation->waits_since = 0;
    if (!debt->is_reminder) {
        obligation->owes = false;
        return;
    }
    obligation->fired = s->ledger->now;
    look_again_by(obligation, obligation_due(obligation, debt->rule, s->decision->event.team));
}

/* An event that is no problem has no record to wait in, so its wake-up carries it. */
static void hold_event(struct settling *s, const struct debt *debt, int64_t time)
{
    struct buffer out = {0};
    json_open(&out, NULL, '{');
    json_put_int(&out, "time", time);
    json_open(&out, "held", '{');
    json_put_string(&out, "rule", debt->rule->name);
    json_open(&out, "to", '[');
    json_put_string(&out, NULL, debt->target->name);
    json_close(&out, ']');
    tf_event_write_brief(&out, "event", decision_event_for(s->decision, debt->rule));
    json_close(&out, '}');
    json_close(&out, '}');
    *ARRAY_ADD(s->ledger->arena, &s->ledger->wakeups) =
        (struct wakeup){time, buffer_finish(&out, s->ledger->arena)};
}

static void heed(struct settling *s, const struct debt *debt, const struct objection *objection)
{
    if (objection->reason)
        settle_withhold(s, debt, objection->handling, objection->reason);
    if (objection->until == CANCELLED) {
        /* What the destination had before better facts came may have been less severe. */
        bool had_it_before = objection->handling == HANDLING_REPEAT ||
                             (s->arrival->again && objection->reason &&
                              strings_contain(&s->arrival->served, debt->target->name));
        if (objection->has_heard && !had_it_before)
            note_severity(debt->obligation, decision_event_for(s->decision, debt->rule));
        discharge(s, debt, objection->has_heard);
        return;
    }
    look_again_by(debt->obligation, objection->until);
    /* What holds a reminder says nothing of the first message, if that still waits. */
    if (objection->handling != HANDLING_LATER && !(debt->is_reminder && debt->obligation->owes)) {
        debt->obligation->held = objection->handling;
        debt->obligation->waits_since = objection->waits_since;
    }
    if (objection->handling == HANDLING_HELD && (!s->effect.problem || s->effect.outdated))
        hold_event(s, debt, objection->until);
}

/* The problem that a message would tell its destination of, or NULL. */
static struct problem *told_of(const struct settling *s)
{
    return s->effect.outdated ? NULL : s->effect.problem;
}

static void gather(struct settling *s, const struct debt *debt)
{
    struct problem *problem = told_of(s);
    const char *destination = debt->target->name, *rule = debt->rule->name;
    settle_withhold(s, debt, HANDLING_DIGEST, NULL);
    digest_add(s->ledger, debt->rule, destination, problem ? problem->key : NULL, MEMBER_NEW,
               decision_event_for(s->decision, debt->rule));
    if (!problem)
        return;
    const struct told *told = problem_told(problem, destination);
    if (told && told->digest && strcmp(told->digest, rule) != 0)
        digest_forget(s->ledger, told->digest, destination, problem->key);
    problem_tell(s->ledger, problem, destination, rule);

    /* The line stands for that of an earlier rule's digest too, which a gate has put off. */
    for (const struct debt *other = s->debts.items; other->obligation != debt->obligation;
         other++) {
        if (other->rule->digest && other->obligation->owes &&
            text_equal(other->target->name, destination)) {
            discharge(s, other, true);
            other->obligation->held = HANDLING_QUEUED;
        }
    }
}

static void queue(struct settling *s, const struct debt *debt)
{
    const char *destination = debt->target->name;
    struct notice *notice = outbox_queue(s->ledger, s->decision, destination, debt->rule->name);
    notice->rule = debt->rule->name;
    notice->form = debt->is_reminder ? NOTICE_REMINDER : NOTICE_EVENT;
    outbox_word(s->ledger, notice, debt->rule);
    if (told_of(s))
        outbox_open(s->ledger, notice, destination, told_of(s));
    if (notice->update) {
        notice->appeared = s->effect.appeared;
        notice->fixed = s->effect.fixed;
    }
}

/* Pays those of one rule's debts that have passed the gates. */
static void pay(struct settling *s, const struct debts *debts)
{
    const struct rule *rule = debts->items[0].rule;
    struct strings absorbed = {0};
    if (rule->storm.count && !rule->digest && told_of(s))
        absorbed = storm_absorb(s, debts);
    for (size_t i = 0; i < debts->count; i++) {
        const struct debt *debt = &debts->items[i];
        bool is_absorbed = strings_contain(&absorbed, debt->target->name);
        if (rule->digest)
            gather(s, debt);
        else if (!is_absorbed)
            queue(s, debt);
        if (!is_absorbed)
            note_severity(debt->obligation, decision_event_for(s->decision, debt->rule));
        discharge(s, debt, !is_absorbed);
        /* A first message that goes when its reminder is due already stands for that too. */
        if (!debt->is_reminder &&
            obligation_due(debt->obligation, rule, s->decision->event.team) <= s->ledger->now)
            debt->obligation->fired = s->ledger->now;
    }
}

static bool is_in_round(const struct settling *s, const struct debt *debt, enum round round)
{
    if (round == ROUND_TIMERS)
        return obligation_due(debt->obligation, debt->rule, s->decision->event.team) != NEVER;
    const struct rule *rule = debt->rule;
    if (!debt->obligation->owes)
        return false;
    if (rule->hold_until && rule->unless_open.match && !s->effect.problem)
        return round == ROUND_MAY_DROP;
    return round == (rule->digest || rule->hold_until ? ROUND_CAN_WAIT : ROUND_AT_ONCE);
}

static void settle_round(struct settling *s, enum round round)
{
    struct debts passed = {0};
    for (size_t i = 0; i < s->debts.count; i++) {
        struct debt debt = s->debts.items[i];
        struct objection objection;
        debt.is_reminder = round == ROUND_TIMERS;
        bool is_tried = is_in_round(s, &debt, round);
        if (is_tried && gates_object(s, &debt, &objection))
            heed(s, &debt, &objection);
        else if (is_tried)
            *ARRAY_ADD(s->ledger->arena, &passed) = debt;

        bool ends_rule = i + 1 == s->debts.count || s->debts.items[i + 1].rule != debt.rule;
        if (ends_rule && passed.count > 0) {
            pay(s, &passed);
            passed.count = 0;
        }
    }
}

/* Whoever gets a failure as the end of an approval has heard of the failure too, and is owed its
 * end. A pager has not: it only resolves. */
static void tell_bystanders(struct settling *s, struct problem *problem)
{
    for (size_t i = 0; i < s->decision->dispositions.count; i++) {
        const struct disposition *queued = &s->decision->dispositions.items[i];
        const struct target *target =
            queued->notice ? ruleset_target(s->ledger->ruleset, queued->destination) : NULL;
        if (target && !target->pages)
            outbox_open(s->ledger, queued->notice, target->name, problem);
    }
}

void settle_told(const struct ledger *ledger, struct problem *problem, const char *destination,
                 const struct tf_event *event)
{
    for (size_t i = 0; i < problem->owed.count; i++) {
        struct obligation *obligation = problem->owed.items[i];
        if (!obligation->after && text_equal(obligation->destination, destination))
            spare_settle(obligation, event);
        const struct tf_event *cause = problem_cause(problem, obligation->cause);
        if (!(obligation->owes || obligation->waits_since) ||
            !text_equal(obligation->destination, destination) ||
            !text_equal(cause->id, event->id) || cause->time != event->time)
            continue;
        if (!obligation->owes)
            obligation->fired = ledger->now; /* it was due, and waited only for a storm */
        obligation->owes = false;
        obligation->reached = true;
        obligation->waits_since = 0;
        note_severity(obligation, event);
        obligation->held = HANDLING_QUEUED;
        obligation->until = obligation_due(
            obligation, ruleset_rule(ledger->ruleset, obligation->rule), cause->team);
    }
}

void settle_debts(struct settling *s)
{
    for (size_t i = 0; i < s->debts.count; i++) {
        s->debts.items[i].obligation->held = HANDLING_QUEUED;
        s->debts.items[i].obligation->until = NEVER;
    }
    for (enum round round = 0; round < ROUNDS; round++)
        settle_round(s, round);

    struct problem *problem = told_of(s);
    if (!problem)
        return;
    said_note_opened(s->ledger, problem, s->arrival);
    for (size_t i = 0; i < problem->told.count; i++) {
        const char *destination = problem->told.items[i].destination;
        if (said_is_listed(s->ledger->arena, &s->arrival->opened, destination, problem->key))
            settle_told(s->ledger, problem, destination, &s->decision->event);
    }
    tell_bystanders(s, problem);
    for (size_t i = 0; i < s->decision->dispositions.count; i++) {
        const struct disposition *queued = &s->decision->dispositions.items[i];
        if (queued->notice && queued->notice->opens)
            settle_told(s->ledger, problem, queued->destination, &s->decision->event);
    }
}

void settle_schedule(struct problem *problem)
{
    int64_t quiet = problem_types[problem->type].quiet_limit;
    problem->wake = quiet == NEVER ? NEVER : problem->seen + quiet;
    for (size_t i = 0; i < problem->owed.count; i++) {
        const struct obligation *obligation = problem->owed.items[i];
        if (obligation->until < problem->wake)
            problem->wake = obligation->until;
        for (const struct spare *spare = obligation->spares; spare; spare = spare->next)
            if (spare->due && spare->due < problem->wake)
                problem->wake = spare->due;
    }
}

void settle_held_event(struct ledger *ledger, const cJSON *held)
{
    struct arena *arena = ledger->arena;
    struct tf_event event = tf_event_of(KIND_OTHER);
    struct error error;
    if (!tf_event_read(arena, json_get(held, "event"), &event, &error))
        pairs_set(arena, &ledger->damage, "a held event", arena_strdup(arena, error.text));

    /* If its rule is gone, nothing holds it any longer. */
    struct rule bare = {.name = text_or(json_string(held, "rule"), "")};
    const struct rule *rule = ruleset_rule(ledger->ruleset, bare.name);
    struct choice choice = {.rule = rule && !rule->after ? rule : &bare};
    struct strings names = json_strings(arena, held, "to");
    for (size_t i = 0; i < names.count; i++)
        *ARRAY_ADD(arena, &choice.targets) = (struct target){.name = names.items[i]};
    struct routing routing = {0};
    *ARRAY_ADD(arena, &routing.choices) = choice;

    struct settling s = {
        .ledger = ledger,
        .decision =
            ledger_decide(ledger, OCCASION_TIMER, &event, lifecycle_subject_key(arena, &event)),
        .arrival = &(struct arrival){.again = false},
    };
    s.debts = owe_event(ledger, &s.effect, &routing, false, NULL);
    settle_debts(&s);
}
