/* The ways into a decision. An event is tracked, routed, owed and settled; a wake-up or a reload
 * matches what is owed again, and settles it. */
#include "tfbell/rules/decide.h"

#include <string.h>

#include "answering.h"
#include "blockers.h"
#include "closing.h"
#include "digest.h"
#include "fallback.h"
#include "rematch.h"
#include "rules/problem/folder.h"
#include "rules/problem/lifecycle.h"
#include "rules/problem/partial.h"
#include "rules/problem/rename.h"
#include "rules/problem/reports.h"
#include "rules/problem/run_memory.h"
#include "rules/problem/said.h"
#include "spare.h"
#include "stale.h"
#include "storm.h"
#include "tfbell/base/timestamp.h"

/* A hook that is not subscribed to the end of runs would leave their approvals open for ever. */
#define MAX_APPROVALS 50

const char *const decide_timed_prefixes[] = {PROBLEM_INDEX, DIGEST_PREFIX, ANSWERS_PREFIX,
                                             STALE_PREFIX, NULL};

const char *decide_lane(struct arena *arena, const struct tf_event *event)
{
    return lifecycle_subject_key(arena, event);
}

static void remark(struct ledger *ledger, struct decision *decision, const char *text)
{
    strings_add(ledger->arena, &decision->remarks, text);
}

static void complete_partial_plan(struct ledger *ledger, struct decision *decision,
                                  const struct subject *subject, const struct tf_event *arrived)
{
    const char *outcome = partial_complete(ledger->arena, subject, &decision->event);
    decision->event.unchanged.count = 0; /* it is of no further use, and would be stored */
    if (!outcome)
        return;
    remark(ledger, decision, outcome);
    decision->original = arrived;
}

static void drop_ignored_drift(struct ledger *ledger, struct decision *decision,
                               const struct tf_event *arrived)
{
    if (decision->event.kind != KIND_DRIFT_DETECTED)
        return;
    const char *ignored =
        drift_filter_apply(ledger->arena, ledger->ruleset->ignore_drift, &decision->event);
    if (!ignored)
        return;
    remark(ledger, decision, arena_printf(ledger->arena, "ignore_drift took out %s", ignored));
    decision->event.title = NULL; /* it had the old count */
    decision->original = arrived;
}

/* The rules may have changed since the problem that the event is news of was last looked at. */
static void rematch_before(struct ledger *ledger, struct subject *subject,
                           const struct tf_event *event)
{
    enum problem_type type = lifecycle_opens(event->kind);
    if (type == PROBLEM_NONE || subject->problems.count == 0)
        return;
    struct problem *problem =
        subject_problem(subject, folder_problem_key(ledger->arena, subject, type, event));
    if (problem)
        rematch_problem(ledger, problem);
}

/* Follows up the obligations that an event has ended in problems that stay open. */
static void tidy_problems(struct settling *s, const struct obligations *replaced)
{
    for (size_t i = 0; i < s->subject->problems.count; i++) {
        struct problem *problem = &s->subject->problems.items[i];
        struct obligations ended = {0};
        if (problem == s->effect.problem)
            ended = *replaced;
        bool has_new_cause = spare_review(s->ledger, s->subject, problem);
        owe_forget_closed(s->ledger, s->subject, problem, &ended);
        closing_withdraw(s->ledger, s->subject, problem, &ended, s->arrival);
        storm_withdraw(s->ledger, problem, &ended);
        if (ended.count > 0 || has_new_cause || problem == s->effect.problem)
            settle_schedule(problem);
    }
}

/* Takes the arrival through its subject and the rules, as a decision of its own. */
static struct settling process(struct ledger *ledger, struct subject *subject,
                               const struct arrival *arrival, enum occasion occasion)
{
    const struct tf_event *arrived = tf_event_keep(ledger->arena, &arrival->event);
    struct decision *decision = ledger_decide(ledger, occasion, arrived, subject->key);
    struct settling s = {
        .ledger = ledger, .subject = subject, .decision = decision, .arrival = arrival};
    struct obligations replaced = {0};
    bool has_accepted = false;
    if (!arrival->is_filtered) {
        complete_partial_plan(ledger, decision, subject, arrived);
        drop_ignored_drift(ledger, decision, arrived);
        has_accepted = accept_filter(ledger, subject, decision);
    }
    if (has_accepted)
        decision->original = arrived;
    rematch_before(ledger, subject, &decision->event);
    s.effect = track_event(ledger, subject, &decision->event, arrival);
    /* Drift that is all accepted closes what drift.cleared does, but must not go by that name. */
    if (has_accepted && decision->event.kind == KIND_DRIFT_CLEARED) {
        decision->event.kind = KIND_PROBLEM_RESOLVED;
        decision->event.status = kind_names[KIND_DRIFT_DETECTED];
    }
    for (size_t i = 0; i < s.effect.remarks.count; i++)
        remark(ledger, decision, s.effect.remarks.items[i]);

    if (lifecycle_only_closes(decision->event.kind) && s.effect.closed.count == 0) {
        remark(ledger, decision, "it closes no open problem, so it goes nowhere");
        route_nowhere(ledger, decision, "not tried, since the event closes no open problem");
    } else {
        struct routing routing = route_event(ledger, decision, s.effect.arrived);
        if (routing.changed_event || s.effect.late || s.effect.presumed)
            decision->original = arrived;
        if (s.effect.problem && !s.effect.superseded)
            s.effect.problem->severity = decision->event.severity;
        for (size_t i = 0; i < s.effect.closed.count; i++) {
            closing_announce(ledger, subject, decision, &s.effect.closed.items[i], arrival);
            storm_leave(ledger, &s.effect.closed.items[i]);
            blockers_remove(ledger, &s.effect.closed.items[i]);
        }
        if (s.effect.problem)
            blockers_update(ledger, s.effect.problem);
        s.closings = decision->dispositions.count;
        s.debts = owe_event(ledger, &s.effect, &routing, arrival->again, &replaced);
        /* Before a message about the event can settle what is owed for a spare. */
        if (s.effect.problem)
            spare_review(ledger, subject, s.effect.problem);
        settle_debts(&s);
    }
    tidy_problems(&s, &replaced);
    return s;
}

void decide_own(struct ledger *ledger, struct subject *subject, const struct arrival *arrival,
                enum occasion occasion)
{
    process(ledger, subject, arrival, occasion);
    subject_save(ledger, subject, lifecycle_memory(&arrival->event));
}

static void expire(struct ledger *ledger, struct subject *subject, const struct problem *problem,
                   const char *why)
{
    struct arrival ending = {.event =
                                 lifecycle_ending(ledger, KIND_PROBLEM_EXPIRED, &problem->event)};
    ending.event.message = why;
    process(ledger, subject, &ending, OCCASION_TIMER);
}

static void limit_approvals(struct ledger *ledger, struct subject *subject)
{
    const struct problem *oldest = NULL;
    size_t count = 0;
    for (size_t i = 0; i < subject->problems.count; i++) {
        const struct problem *problem = &subject->problems.items[i];
        if (problem->type == PROBLEM_APPROVAL && (count++ == 0 || problem->since < oldest->since))
            oldest = problem;
    }
    if (count > MAX_APPROVALS)
        expire(ledger, subject, oldest, "Too many later runs of this workspace are waiting too.");
}

/* The failure of the run that `applying` is of: as it came if that is still known, or made anew. */
static struct tf_event find_failure(struct ledger *ledger, const struct subject *subject,
                                    const struct problem *problem, const struct tf_event *applying)
{
    if (text_equal(problem->event.run_id, applying->run_id))
        return problem->event;
    for (size_t i = 0; i < problem->owed.count; i++) {
        const struct tf_event *cause = problem->owed.items[i]->cause;
        if (cause && text_equal(cause->run_id, applying->run_id))
            return *cause;
        for (const struct spare *spare = problem->owed.items[i]->spares; spare; spare = spare->next)
            if (text_equal(spare->cause->run_id, applying->run_id))
                return *spare->cause;
    }
    struct tf_event failure = tf_event_fork(ledger->arena, applying);
    failure.kind = KIND_RUN_FAILED;
    failure.severity = kind_severity(KIND_RUN_FAILED);
    failure.status = "errored";
    failure.trigger = "run:errored";
    failure.title = NULL;
    failure.phase = run_memory_has_planned(subject, applying) ? "plan" : NULL;
    if (!track_is_over(subject, &failure))
        failure.time = reports_next(&problem->reports, applying->time);
    failure.reports = reports_until(&problem->reports, failure.time);
    tf_event_admit(ledger->arena, &failure, applying->source, applying->id, NEVER);
    failure.problem = problem->key;
    return failure;
}

/* A run's `applying` came after its failure, which was routed without the right phase. */
static void reroute_failure(struct ledger *ledger, struct subject *subject,
                            const struct arrival *applying)
{
    struct arena *arena = ledger->arena;
    const struct problem *problem = subject_problem(
        subject, lifecycle_problem_key(arena, subject->key, PROBLEM_RUN, &applying->event));
    if (!problem)
        return;
    struct arrival failure = {.event = find_failure(ledger, subject, problem, &applying->event),
                              .again = true,
                              .spooled = applying->spooled,
                              .opened = applying->opened,
                              .absorbed = applying->absorbed};
    if (track_is_over(subject, &failure.event))
        return;

    struct routing before = route_at(ledger, &failure.event, ledger->now);
    for (size_t i = 0; i < before.choices.count; i++) {
        const struct choice *choice = &before.choices.items[i];
        for (size_t j = 0; j < choice->targets.count && !choice->rule->after; j++)
            if (problem_told(problem, choice->targets.items[j].name))
                strings_add_once(arena, &failure.served, choice->targets.items[j].name);
    }
    if (text_equal(failure.event.title, tf_event_headline(arena, &failure.event)))
        failure.event.title = NULL;
    failure.event.phase = "apply";
    process(ledger, subject, &failure, OCCASION_REROUTE);
}

/* A report or an end came late, and has changed the number of the problem's latest event. That may
 * now reach a `min_count`, or pass to the rules below one. */
static void reroute_latest(struct ledger *ledger, struct subject *subject,
                           const struct renumbering *renumbering, const struct arrival *late)
{
    struct problem *problem = subject_problem(subject, renumbering->problem);
    struct tf_event former = problem->event;
    former.reports = renumbering->former;
    struct outlook before = {.ledger = ledger, .event = &former};
    struct outlook after = {.ledger = ledger, .event = &problem->event};
    bool differs = false;
    FOR_EACH_RULE (rule, ledger->ruleset, former.team)
        differs |= outlook_next(&before, rule, NULL) != outlook_next(&after, rule, NULL);
    if (!differs)
        return;

    /* Or rematch_before would take a rule that now matches for one that a reload has added. */
    problem->event = former;
    process(ledger, subject,
            &(struct arrival){.event = former,
                              .again = true,
                              .is_filtered = true,
                              .spooled = late->spooled,
                              .opened = late->opened,
                              .resolved = late->resolved,
                              .absorbed = late->absorbed},
            OCCASION_REROUTE);
}

/* Closes what the event would have closed, had its workspace kept its name. */
static void close_under_former_names(struct ledger *ledger, struct subject *subject,
                                     const struct tf_event *event)
{
    struct strings names = subject->formerly;
    for (size_t i = 0; i < names.count; i++) {
        struct subject *former = subject_load(ledger, names.items[i]);
        for (size_t j = former->problems.count; j-- > 0;) {
            const struct problem *problem = &former->problems.items[j];
            if (!track_closes(ledger, subject, problem, event))
                continue;
            struct arrival ending = {
                .event = lifecycle_ending(ledger, KIND_PROBLEM_RESOLVED, &problem->event)};
            ending.event.message = arena_printf(ledger->arena, RENAME_ENDING " %s", event->title);
            process(ledger, former, &ending, OCCASION_WITHDRAWAL);
        }
        subject_save(ledger, former, lifecycle_memory(event));
    }
}

/* Whether the event has anything to do with its subject's record. */
static bool needs_record(const struct ledger *ledger, const struct tf_event *event)
{
    return kind_is_run(event->kind) || event->kind == KIND_CLUSTER_NORMAL ||
           lifecycle_opens(event->kind) != PROBLEM_NONE || lifecycle_ends(event) != PROBLEM_NONE ||
           lifecycle_closes(ledger->ruleset, event);
}

struct decision *decide_event(struct ledger *ledger, const struct arrival *given)
{
    struct arrival *arrival = ARENA_NEW(ledger->arena, struct arrival);
    *arrival = *given;
    arrival->event.team = teams_owner(&ledger->ruleset->teams, &given->event, ledger->now, NULL);
    const char *key = lifecycle_subject_key(ledger->arena, &arrival->event);
    enum occasion occasion = arrival->again ? OCCASION_REROUTE : OCCASION_EVENT;
    bool has_record = needs_record(ledger, &arrival->event);
    struct subject *subject =
        has_record ? subject_load(ledger, key) : subject_decode(ledger->arena, key, NULL);
    if (ledger->incomplete) {
        /* The store has to be asked anyway, so what a gate may want comes in the same trip. */
        if (lifecycle_opens(arrival->event.kind) != PROBLEM_NONE)
            answers_load(ledger, subject);
        return ledger_decide(ledger, occasion, &arrival->event, key);
    }

    if (has_record)
        rename_follow(ledger, subject, &arrival->event);
    said_await(ledger, subject, arrival);
    struct settling done = process(ledger, subject, arrival, occasion);
    done.decision->arrival = arrival;
    if (!has_record)
        return done.decision;
    if ((done.decision->advice = folder_advice(ledger->arena, subject, &arrival->event)))
        remark(ledger, done.decision, done.decision->advice);
    stale_note(ledger, key, &arrival->event, done.effect.arrived);
    for (size_t i = 0; i < done.effect.renumbered.count; i++)
        reroute_latest(ledger, subject, &done.effect.renumbered.items[i], arrival);
    if (done.effect.shows_phase)
        reroute_failure(ledger, subject, arrival);
    close_under_former_names(ledger, subject, &done.decision->event);
    limit_approvals(ledger, subject);
    subject_save(ledger, subject, lifecycle_memory(&arrival->event));
    return done.decision;
}

bool decide_would_close(struct ledger *ledger, const struct tf_event *event)
{
    struct ledger trial = {.arena = ledger->arena,
                           .ruleset = ledger->ruleset,
                           .now = ledger->now,
                           .reader = ledger->reader,
                           .silences = ledger->silences};
    decide_event(&trial, &(struct arrival){.event = *event});
    ledger->incomplete |= trial.incomplete;
    for (size_t i = 0; i < trial.decisions.count; i++) {
        const struct strings *closed = &trial.decisions.items[i]->event.resolves;
        for (size_t j = 0; j < closed->count; j++)
            if (!strstr(closed->items[j], ":approval="))
                return true;
    }
    return false;
}

/* Whether the decision did more than find that there is still nothing to do. */
static bool did_anything(const struct decision *decision)
{
    for (size_t i = 0; i < decision->dispositions.count; i++) {
        enum handling handling = decision->dispositions.items[i].handling;
        if (handling == HANDLING_QUEUED || handling == HANDLING_DIGEST ||
            handling == HANDLING_STORM)
            return true;
    }
    return false;
}

static bool is_any_waiting(const struct problem *problem, const struct tf_event *cause, int64_t now)
{
    for (size_t i = 0; i < problem->owed.count; i++) {
        const struct obligation *obligation = problem->owed.items[i];
        if (obligation->cause == cause &&
            (obligation->until <= now || obligation->held != HANDLING_QUEUED))
            return true;
    }
    return false;
}

static struct settling begin_review(struct ledger *ledger, struct subject *subject,
                                    struct problem *problem, const struct tf_event *cause)
{
    return (struct settling){
        .ledger = ledger,
        .subject = subject,
        .decision =
            ledger_decide(ledger, OCCASION_TIMER, problem_cause(problem, cause), subject->key),
        .arrival = ARENA_NEW(ledger->arena, struct arrival),
        .effect = {.problem = problem, .cause = cause, .arrived = ledger->now},
    };
}

/* Sends those that have waited for a storm, unless the obligation's own message has gone. */
static void review_spares(struct ledger *ledger, struct subject *subject, struct problem *problem,
                          const struct obligation *obligation)
{
    for (struct spare *spare = obligation->spares; spare; spare = spare->next) {
        if (!spare->due || spare->due > ledger->now)
            continue;
        spare->due = 0;
        if (!spare->since || !obligation->owes ||
            text_equal(spare->cause->id, problem_cause(problem, obligation->cause)->id))
            continue;
        struct tf_event cause = *spare->cause;
        cause.reports = reports_until(&problem->reports, cause.time);
        struct settling s = begin_review(ledger, subject, problem, &cause);
        s.effect.arrived = spare->since;
        struct routing routing = route_event(ledger, s.decision, ledger->now);
        s.debts = owe_spare(ledger, obligation, &routing);
        settle_debts(&s);
    }
}

static void review_problem(struct ledger *ledger, struct subject *subject, struct problem *problem)
{
    bool was_due = problem->wake <= ledger->now;
    struct causes causes = rematch_problem(ledger, problem);
    blockers_add(ledger, problem);
    for (size_t i = 0; i < causes.count; i++) {
        const struct tf_event *cause = causes.items[i];
        if (!is_any_waiting(problem, cause, ledger->now))
            continue;
        size_t decisions = ledger->decisions.count;
        struct settling s = begin_review(ledger, subject, problem, cause);
        struct routing routing = route_event(ledger, s.decision, ledger->now);
        s.debts = owe_debts(ledger->arena, problem, cause, &routing);
        settle_debts(&s);
        if (!did_anything(s.decision) && !(was_due && s.decision->dispositions.count))
            ledger->decisions.count = decisions;
    }
    for (size_t i = 0; i < problem->owed.count; i++)
        review_spares(ledger, subject, problem, problem->owed.items[i]);
    settle_schedule(problem);
}

static void review_subject(struct ledger *ledger, struct subject *subject)
{
    if (subject->problems.count == 0)
        return;
    if (storm_is_own(&subject->problems.items[0])) {
        storm_review(ledger, subject);
        return;
    }
    int64_t memory = lifecycle_memory(&subject->problems.items[0].event);
    for (size_t i = subject->problems.count; i-- > 0;) {
        struct problem *problem = &subject->problems.items[i];
        if (ledger->now - problem->seen >= problem_types[problem->type].quiet_limit)
            expire(ledger, subject, problem, "Nothing more was heard of it for a day.");
        else
            review_problem(ledger, subject, problem);
    }
    subject_save(ledger, subject, memory);
}

static void review_staleness(struct ledger *ledger, const char *key)
{
    struct arrival stale = {0};
    if (!stale_review(ledger, key, &stale.event))
        return;
    struct subject *subject = subject_load(ledger, key + strlen(STALE_PREFIX));
    if (ledger->incomplete)
        return;
    stale.event.team = teams_owner(&ledger->ruleset->teams, &stale.event, ledger->now, NULL);
    decide_own(ledger, subject, &stale, OCCASION_TIMER);
}

void decide_review(struct ledger *ledger, const char *key)
{
    if (text_starts_with(key, PROBLEM_INDEX))
        review_subject(ledger, subject_load(ledger, key + strlen(PROBLEM_INDEX)));
    else if (text_starts_with(key, DIGEST_PREFIX))
        digest_review(ledger, key);
    else if (text_starts_with(key, ANSWERS_PREFIX))
        accept_review(ledger, subject_load(ledger, key + strlen(ANSWERS_PREFIX)));
    else if (text_starts_with(key, STALE_PREFIX))
        review_staleness(ledger, key);
}

void decide_review_later(struct ledger *ledger, const char *key)
{
    ledger_wake(ledger, ledger->now, "review", key);
}

void decide_wakeup(struct ledger *ledger, const char *body)
{
    const cJSON *json = json_parse_stored(ledger->arena, body);
    /* The store's clock says that it is time, and ours may be a little behind. */
    int64_t time = json_int(json, "time", 0);
    if (ledger->now < time)
        ledger->now = time;

    if (json_string(json, "subject")) {
        struct subject *subject = subject_load(ledger, json_string(json, "subject"));
        if (subject->wake == time)
            review_subject(ledger, subject);
    } else if (json_string(json, "answers")) {
        struct subject *subject = subject_load(ledger, json_string(json, "answers"));
        if (answers_load(ledger, subject)->wake == time)
            accept_review(ledger, subject);
    } else if (json_string(json, "storm")) {
        storm_review(ledger, subject_load(ledger, json_string(json, "storm")));
    } else if (json_string(json, "digest")) {
        digest_review(ledger, json_string(json, "digest"));
    } else if (json_string(json, "review")) {
        decide_review(ledger, json_string(json, "review"));
    } else if (json_string(json, "unsent")) {
        fallback_fire(ledger, json_string(json, "unsent"), NULL);
    } else if (json_object(json, "held")) {
        settle_held_event(ledger, json_object(json, "held"));
    }
}

bool decide_resolve(struct ledger *ledger, const char *key, const char *actor)
{
    struct subject *subject = subject_load_for(ledger, key);
    const struct problem *problem = subject_problem(subject, key);
    if (!problem)
        return false;
    struct arrival ending = {.event =
                                 lifecycle_ending(ledger, KIND_PROBLEM_RESOLVED, &problem->event)};
    ending.event.actor = actor;
    ending.event.message =
        storm_is_own(problem) ? storm_abandon(ledger, subject) : "Resolved by hand.";
    decide_own(ledger, subject, &ending, OCCASION_EVENT);
    return true;
}
