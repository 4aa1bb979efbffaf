/* Records go from the shared store to a spool as they are. They go back only to a shared store that
 * has lost them, and are then merged with whatever it has learned since. */
#include "copy.h"

#include <string.h>

#include "rules/decide/closing.h"
#include "rules/decide/storm.h"
#include "rules/decide/storm_list.h"
#include "rules/problem/lifecycle.h"
#include "rules/problem/rename.h"
#include "tfbell/rules/answer.h"
#include "tfbell/rules/outage.h"
#include "tfbell/rules/silence.h"

#define MEMO_PREFIX "memo/"
#define CLOSED_LIFETIME (7 * DAY)
#define OTHER_LIFETIME (365 * DAY)

/* Storms come before their members, which may have to leave them. */
const char *const outage_copied_prefixes[] = {
    SILENCES_KEY,      (SUBJECT_PREFIX OWN_SOURCE ":storm="),
    STORM_LIST_PREFIX, MEMO_PREFIX,
    NAMED_PREFIX,      ANSWERS_PREFIX,
    SUBJECT_PREFIX,    NULL,
};

bool outage_is_copied(const char *key)
{
    for (const char *const *prefix = outage_copied_prefixes; *prefix; prefix++)
        if (text_starts_with(key, *prefix))
            return true;
    return false;
}

void copy_strip(struct subject *subject)
{
    subject->wake = 0;
    subject->storm.sent.count = 0;
    subject->storm.update_at = 0;
    subject->last_anonymous = NULL; /* another spool may have taken an event since */
}

void outage_copy(struct ledger *ledger, const char *key, const char *record)
{
    if (!text_starts_with(key, SUBJECT_PREFIX)) {
        ledger_put(ledger, key, record, OTHER_LIFETIME);
        return;
    }
    struct subject *subject = subject_decode(ledger->arena, key + strlen(SUBJECT_PREFIX), record);
    bool is_open = subject->problems.count > 0;
    if (subject->wake || subject->storm.sent.count || subject->storm.update_at ||
        subject->last_anonymous) {
        copy_strip(subject);
        record = subject_encode(ledger->arena, subject);
    }
    ledger_put(ledger, key, record, is_open ? 0 : CLOSED_LIFETIME);
    ledger_put(ledger, arena_printf(ledger->arena, PROBLEM_INDEX "%s", subject->key),
               is_open ? "{}" : NULL, 0);
}

/* Whether `subject`, which lacks the problem, has seen its end rather than not seen its start. */
static bool has_seen_end(const struct subject *subject, const struct problem *problem)
{
    bool has_ended_one = subject->ended[problem->type] >= problem->changed;
    return track_is_over(subject, &problem->event) ||
           (has_ended_one && (problem->type == PROBLEM_STORM ||
                              subject->closed[problem->type] == problem->event.time));
}

static void announce_end(struct ledger *ledger, struct subject *subject,
                         const struct problem *problem)
{
    closing_announce_own(ledger, subject, OCCASION_REJOIN, problem, NULL,
                         "It ended around the time that Redis lost data.");
}

/* The later of the two stands. Whoever heard of either is owed the end. */
static void merge_problem(struct arena *arena, struct problem *problem, const struct problem *copy)
{
    struct problem other = *copy;
    if (copy->event.time >= problem->event.time && copy->seen >= problem->seen) {
        other = *problem;
        *problem = *copy;
    }
    for (size_t i = 0; i < other.told.count; i++)
        if (!problem_told(problem, other.told.items[i].destination))
            *ARRAY_ADD(arena, &problem->told) = other.told.items[i];
    for (size_t i = 0; i < other.storms.count; i++)
        if (!pairs_get(&problem->storms, other.storms.items[i].name))
            *ARRAY_ADD(arena, &problem->storms) = other.storms.items[i];
    if (problem_types[problem->type].is_state)
        return;

    const struct tf_event *latest = tf_event_keep(arena, &other.event);
    for (size_t i = 0; i < other.owed.count; i++) {
        struct obligation *obligation = other.owed.items[i];
        if (!obligation->destination ||
            problem_obligation(problem, obligation->rule, obligation->destination))
            continue;
        obligation->cause = obligation->cause ? obligation->cause : latest;
        obligations_add(arena, &problem->owed, obligation);
    }
    problem->wake = other.wake < problem->wake ? other.wake : problem->wake;
}

static void restore_problem(struct ledger *ledger, struct subject *subject,
                            const struct problem *copy)
{
    struct problem *problem = subject_problem(subject, copy->key);
    if (problem) {
        merge_problem(ledger->arena, problem, copy);
    } else if (!has_seen_end(subject, copy)) {
        *ARRAY_ADD(ledger->arena, &subject->problems) = *copy;
    } else if (subject->ended[copy->type] < copy->changed) {
        /* Its end came when the shared store did not know of it. */
        announce_end(ledger, subject, copy);
        storm_leave(ledger, copy);
    }
}

static void restore_storm(struct ledger *ledger, struct subject *subject,
                          const struct subject *copy)
{
    const struct storm *here = &subject->storm, *there = &copy->storm;
    if (subject->problems.count == 0 || !there->name)
        return;
    bool is_later = !here->name || there->joined > here->joined || there->total > here->total ||
                    (there->total == here->total && there->open < here->open);
    if (is_later)
        subject->storm = *there;
    subject->problems.items[0].wake = ledger->now; /* it may have no member left */
}

static void restore_subject(struct ledger *ledger, const struct subject *copy)
{
    struct subject *subject = subject_load(ledger, copy->key);
    if (ledger->incomplete)
        return;
    for (size_t i = subject->problems.count; i-- > 0;) {
        struct problem *problem = &subject->problems.items[i];
        if (!subject_problem(copy, problem->key) && has_seen_end(copy, problem)) {
            struct problem ended = subject_remove(subject, problem);
            announce_end(ledger, subject, &ended);
        }
    }
    for (size_t i = 0; i < copy->problems.count; i++)
        restore_problem(ledger, subject, &copy->problems.items[i]);
    restore_storm(ledger, subject, copy);

    for (enum problem_type type = 0; type < PROBLEM_TYPES; type++) {
        if (subject->closed[type] >= copy->closed[type])
            continue;
        const char *name = problem_types[type].name;
        subject->closed[type] = copy->closed[type];
        pairs_remove(&subject->closers, name);
        pairs_set(ledger->arena, &subject->closers, name, pairs_get(&copy->closers, name));
    }
    if (strlen(text_or(subject->runs, "")) < strlen(text_or(copy->runs, "")))
        subject->runs = copy->runs;
    if (!subject->workspace_id) {
        subject->workspace_id = copy->workspace_id;
        subject->formerly = copy->formerly;
    }
    subject_save(ledger, subject, CLOSED_LIFETIME);
}

/* The later word stands, so that what was taken back does not return. */
static void restore_answers(struct ledger *ledger, const char *key, const char *record)
{
    struct subject *subject = subject_load(ledger, key + strlen(ANSWERS_PREFIX));
    const struct answers *here = answers_load(ledger, subject);
    struct answers *copy = answers_decode(ledger->arena, record);
    if (copy->spoken < here->spoken ||
        (copy->spoken == here->spoken && copy->drift.time <= here->drift.time))
        return;
    subject->answers = copy;
    answers_save(ledger, subject);
    decide_review_later(ledger, key); /* its wake-up was lost with it */
}

void outage_restore(struct ledger *ledger, const char *key, const char *record)
{
    if (text_starts_with(key, SUBJECT_PREFIX))
        restore_subject(ledger,
                        subject_decode(ledger->arena, key + strlen(SUBJECT_PREFIX), record));
    else if (text_starts_with(key, ANSWERS_PREFIX))
        restore_answers(ledger, key, record);
    else if (text_equal(key, SILENCES_KEY))
        silences_merge(ledger, record);
    else if (!ledger_get(ledger, key))
        ledger_put(ledger, key, record, OTHER_LIFETIME);
}
