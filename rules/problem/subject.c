/* Loading and saving a subject, and finding things in it. */
#include "tfbell/rules/problem.h"

#include <string.h>

#include "tfbell/base/timestamp.h"

#define SAID_LIFETIME DAY

const char *subject_record_key(struct arena *arena, const char *key)
{
    return arena_printf(arena, SUBJECT_PREFIX "%s", key);
}

struct subject *subject_load(struct ledger *ledger, const char *key)
{
    for (size_t i = 0; i < ledger->subjects.count; i++)
        if (strcmp(ledger->subjects.items[i]->key, key) == 0)
            return ledger->subjects.items[i];
    const char *record_key = subject_record_key(ledger->arena, key);
    struct subject *subject = subject_decode(ledger->arena, key, ledger_get(ledger, record_key));
    pairs_set(ledger->arena, &ledger->damage, record_key, subject->damage);
    *ARRAY_ADD(ledger->arena, &ledger->subjects) = subject;
    return subject;
}

struct subject *subject_load_for(struct ledger *ledger, const char *problem_key)
{
    return subject_load(ledger, problem_subject_key(ledger->arena, problem_key));
}

/* A wake-up cannot be taken back, so one is added only if none will come in time. */
static void schedule(struct ledger *ledger, struct subject *subject)
{
    int64_t wake = NEVER;
    for (size_t i = 0; i < subject->problems.count; i++)
        if (subject->problems.items[i].wake < wake)
            wake = subject->problems.items[i].wake;
    if (subject->wake <= ledger->now)
        subject->wake = 0;
    if (wake == NEVER || (subject->wake && subject->wake <= wake))
        return;

    subject->wake = wake;
    ledger_wake(ledger, wake, "subject", subject->key);
}

static void forget_old_said(struct subject *subject, int64_t now)
{
    size_t kept = 0;
    for (size_t i = 0; i < subject->said.count; i++)
        if (now - subject->said.items[i].noted < SAID_LIFETIME)
            subject->said.items[kept++] = subject->said.items[i];
    subject->said.count = kept;
}

void subject_save(struct ledger *ledger, struct subject *subject, int64_t lifetime)
{
    const char *key = subject_record_key(ledger->arena, subject->key);
    bool is_open = subject->problems.count > 0;
    schedule(ledger, subject);
    forget_old_said(subject, ledger->now);
    const char *record = subject_encode(ledger->arena, subject);
    if (!text_equal(record, ledger_get(ledger, key)))
        ledger_put(ledger, key, record, is_open ? 0 : lifetime);
    if (is_open != subject->indexed)
        ledger_put(ledger, arena_printf(ledger->arena, PROBLEM_INDEX "%s", subject->key),
                   is_open ? "{}" : NULL, 0);
    subject->indexed = is_open;
}

struct problem *subject_problem(const struct subject *subject, const char *key)
{
    for (size_t i = 0; i < subject->problems.count; i++)
        if (strcmp(subject->problems.items[i].key, key) == 0)
            return &subject->problems.items[i];
    return NULL;
}

struct problem subject_remove(struct subject *subject, struct problem *problem)
{
    struct problem removed = *problem;
    size_t following = --subject->problems.count - (size_t)(problem - subject->problems.items);
    memmove(problem, problem + 1, following * sizeof *problem);
    return removed;
}

struct told *problem_told(const struct problem *problem, const char *destination)
{
    for (size_t i = 0; i < problem->told.count; i++)
        if (strcmp(problem->told.items[i].destination, destination) == 0)
            return &problem->told.items[i];
    return NULL;
}

void problem_tell(struct ledger *ledger, struct problem *problem, const char *destination,
                  const char *digest)
{
    struct told *told = problem_told(problem, destination);
    if (!told)
        told = ARRAY_ADD(ledger->arena, &problem->told);
    told->destination = destination;
    told->time = ledger->now;
    told->revision = problem->revision;
    told->spooled = false;
    if (digest)
        told->digest = digest;
    else
        told->directly = true;
}

struct obligation *problem_obligation(const struct problem *problem, const char *rule,
                                      const char *destination)
{
    for (size_t i = 0; i < problem->owed.count; i++) {
        struct obligation *obligation = problem->owed.items[i];
        if (text_equal(obligation->destination, destination) && text_equal(obligation->rule, rule))
            return obligation;
    }
    return NULL;
}

const struct tf_event *problem_cause(const struct problem *problem, const struct tf_event *cause)
{
    return cause ? cause : &problem->event;
}

void problem_replace_cause(struct problem *problem, const struct tf_event *old,
                           const struct tf_event *cause)
{
    for (size_t i = 0; i < problem->owed.count; i++)
        if (problem->owed.items[i]->cause == old)
            problem->owed.items[i]->cause = cause;
}

int64_t problem_drifted_since(const struct problem *problem, const struct resource *resource)
{
    if (resource->since)
        return resource->since;
    /* Release 0.1.0 kept no such time. */
    return problem->revision == 1 ? problem->since : problem->event.time;
}

struct waits problem_waits(struct arena *arena, const struct problem *problem)
{
    struct waits waits = {0};
    struct strings timed = {0};
    for (size_t i = 0; i < problem->owed.count; i++) {
        struct obligation *obligation = problem->owed.items[i];
        if (obligation->timed && !strings_contain(&timed, obligation->rule)) {
            strings_add(arena, &timed, obligation->rule);
            obligations_add(arena, &waits.timers, obligation);
        }
        if (obligation->held == HANDLING_SILENCED)
            waits.silenced = true;
        else if (obligation->owes || obligation->held == HANDLING_HELD)
            strings_add_once(arena, &waits.held, obligation->rule);
    }
    return waits;
}

void obligations_add(struct arena *arena, struct obligations *list, struct obligation *obligation)
{
    *ARRAY_ADD(arena, list) = obligation;
}

bool obligation_is_pending(const struct obligation *obligation)
{
    return obligation->owes || (obligation->after && !obligation->fired);
}

size_t causes_add_once(struct arena *arena, struct causes *causes, const struct tf_event *cause)
{
    for (size_t i = 0; i < causes->count; i++)
        if (causes->items[i] == cause)
            return i;
    *ARRAY_ADD(arena, causes) = cause;
    return causes->count - 1;
}
