/* Accepted resources are taken out of each report of drift before it is tracked. The latest report
 * is also kept whole, so that it can be decided again when an acceptance begins or ends. */
#include "answering.h"

#include "rules/problem/folder.h"
#include "rules/problem/lifecycle.h"
#include "tfbell/base/table.h"

/* A subject with no open problem is forgotten in time, by a spool within a week, and with it that
 * its drift has cleared. So the kept report is checked this often. */
#define LOOK_EVERY (5 * DAY)

static const struct resource *find(const struct resources *resources, const char *address)
{
    for (size_t i = 0; i < resources->count; i++)
        if (text_equal(resources->items[i].address, address))
            return &resources->items[i];
    return NULL;
}

/* Takes the accepted attributes out of `resource`, and says whether it goes altogether. Only an
 * update can be accepted in part, and unknown attributes are not those that were accepted. */
static bool strip(const void *acceptance, const struct tf_event *event, struct resource *resource)
{
    (void)event;
    const struct resource *accepted =
        find(&((const struct acceptance *)acceptance)->resources, resource->address);
    struct strings *names = &resource->attributes;
    if (!accepted || !text_equal(accepted->action, resource->action) ||
        (names->count == 0 && accepted->attributes.count > 0))
        return false;

    bool is_update = text_equal(resource->action, "update");
    size_t others = 0;
    for (size_t i = 0; i < names->count; i++) {
        if (strings_contain(&accepted->attributes, names->items[i]))
            continue;
        if (is_update)
            names->items[others] = names->items[i];
        others++;
    }
    if (is_update)
        names->count = others;
    return others == 0;
}

static bool covers_any(struct arena *arena, const struct acceptance *acceptance,
                       const struct tf_event *drift)
{
    struct tf_event trial = tf_event_fork(arena, drift);
    return drift_take_out(arena, &trial, strip, acceptance) != NULL;
}

/* The kept report, unless it names no resource or its drift has cleared since. */
static const struct tf_event *kept_drift(const struct subject *subject)
{
    const struct tf_event *drift = &subject->answers->drift;
    bool is_over = drift->resources.count == 0 || subject->renamed || track_is_over(subject, drift);
    return is_over ? NULL : drift;
}

static struct problem *open_drift(struct arena *arena, const struct subject *subject)
{
    return subject_problem(subject,
                           lifecycle_problem_key(arena, subject->key, PROBLEM_DRIFT, NULL));
}

/* A resource has drifted since the first of an unbroken run of reports that list it. */
static void date_resources(struct arena *arena, const struct subject *subject,
                           struct tf_event *event)
{
    const struct problem *problem =
        subject_problem(subject, folder_problem_key(arena, subject, PROBLEM_DRIFT, event));
    const struct tf_event *kept = kept_drift(subject);
    struct table since = {0};
    for (size_t i = 0; problem && i < problem->event.resources.count; i++) {
        struct resource *resource = &problem->event.resources.items[i];
        resource->since = problem_drifted_since(problem, resource);
        table_put(&since, resource->address, &resource->since);
    }
    for (size_t i = 0; kept && i < kept->resources.count; i++)
        table_put(&since, kept->resources.items[i].address, &kept->resources.items[i].since);
    for (size_t i = 0; i < event->resources.count; i++) {
        const int64_t *known = table_get(&since, event->resources.items[i].address);
        event->resources.items[i].since =
            known && *known && *known < event->time ? *known : event->time;
    }
    table_clear(&since, NULL);
}

/* Forgets the acceptances that have run out. If `drift` has what they covered, it says so. */
static void forget_ended(struct ledger *ledger, struct answers *answers, struct tf_event *drift)
{
    struct strings ended = {0};
    size_t kept = 0;
    for (size_t i = 0; i < answers->acceptances.count; i++) {
        struct acceptance acceptance = answers->acceptances.items[i];
        if (acceptance.said.end > ledger->now && acceptance.resources.count > 0)
            answers->acceptances.items[kept++] = acceptance;
        else if (drift && covers_any(ledger->arena, &acceptance, drift))
            strings_add(ledger->arena, &ended, answer_words(ledger->arena, &acceptance.said));
    }
    answers->acceptances.count = kept;
    if (ended.count > 0)
        pairs_set(ledger->arena, &drift->labels, LABEL_WAS_ACCEPTED,
                  strings_join(ledger->arena, &ended, "; "));
}

static void word_as_accepted(struct arena *arena, struct tf_event *event, const char *drift_title,
                             const struct statement *said)
{
    const char *words = statement_words(arena, said);
    event->title = arena_printf(arena, "Accepted %s: %s", words, drift_title);
    event->actor = said->by;
    event->message = said->note;
    pairs_set(arena, &event->labels, LABEL_ACCEPTED, words);
}

/* Gives in words what it took out, for each acceptance that is in force. */
static struct strings take_out(struct ledger *ledger, const struct answers *answers,
                               struct tf_event *event)
{
    struct arena *arena = ledger->arena;
    struct strings remarks = {0};
    for (size_t i = 0; i < answers->acceptances.count && event->kind == KIND_DRIFT_DETECTED; i++) {
        const struct acceptance *acceptance = &answers->acceptances.items[i];
        const char *title = tf_event_headline(arena, event);
        const char *taken = acceptance->said.end > ledger->now
                                ? drift_take_out(arena, event, strip, acceptance)
                                : NULL;
        if (!taken)
            continue;
        strings_add(
            arena, &remarks,
            arena_printf(arena, "%s: accepted %s", taken, answer_words(arena, &acceptance->said)));
        event->title = NULL; /* it had the old count */
        if (event->kind == KIND_DRIFT_CLEARED)
            word_as_accepted(arena, event, title, &acceptance->said);
    }
    return remarks;
}

bool accept_filter(struct ledger *ledger, struct subject *subject, struct decision *decision)
{
    struct arena *arena = ledger->arena;
    struct tf_event *event = &decision->event;
    if (event->kind != KIND_DRIFT_DETECTED)
        return false;
    struct answers *answers = answers_load(ledger, subject);
    date_resources(arena, subject, event);
    if (answers->acceptances.count == 0)
        return false;

    if (event->time >= answers->drift.time) {
        answers->drift = tf_event_fork(arena, event);
        forget_ended(ledger, answers, event);
        answers_save(ledger, subject);
    }
    struct strings remarks = take_out(ledger, answers, event);
    for (size_t i = 0; i < remarks.count; i++)
        strings_add(arena, &decision->remarks, remarks.items[i]);
    return remarks.count > 0;
}

/* The report is a millisecond later, so that it is no duplicate and opens a problem of its own. */
static void announce_again(struct ledger *ledger, struct subject *subject,
                           const struct tf_event *drift)
{
    struct arrival again = {.event = tf_event_fork(ledger->arena, drift)};
    again.event.time++;
    pairs_remove(&again.event.labels, LABEL_WAS_ACCEPTED);
    tf_event_admit(ledger->arena, &again.event, drift->source, drift->id, NEVER);
    again.event.team = teams_owner(&ledger->ruleset->teams, &again.event, ledger->now, NULL);
    decide_own(ledger, subject, &again, OCCASION_TIMER);
}

void accept_review(struct ledger *ledger, struct subject *subject)
{
    struct answers *answers = answers_load(ledger, subject);
    if (answers->acceptances.count == 0 || ledger->incomplete)
        return;
    const struct tf_event *drift = kept_drift(subject);
    if (!drift) /* the report goes on naming the workspace */
        answers->drift.resources.count = 0;
    bool is_back = false;
    for (size_t i = 0; drift && i < answers->acceptances.count; i++)
        is_back |= answers->acceptances.items[i].said.end <= ledger->now &&
                   covers_any(ledger->arena, &answers->acceptances.items[i], drift);
    if (is_back)
        announce_again(ledger, subject, drift);
    forget_ended(ledger, answers, NULL);

    answers->wake = answers->acceptances.count ? (ledger->now / LOOK_EVERY + 1) * LOOK_EVERY : 0;
    for (size_t i = 0; i < answers->acceptances.count; i++)
        if (answers->acceptances.items[i].said.end < answers->wake)
            answers->wake = answers->acceptances.items[i].said.end;
    if (answers->wake)
        ledger_wake(ledger, answers->wake, "answers", subject->key);
    answers_save(ledger, subject);
}

/* Takes the addresses, or all if there are none, out of the acceptance, and gives those. */
static struct resources split_off(struct arena *arena, struct acceptance *acceptance,
                                  const struct strings *addresses)
{
    struct resources rest = {0}, taken = {0};
    for (size_t i = 0; i < acceptance->resources.count; i++) {
        struct resource resource = acceptance->resources.items[i];
        struct resources *side =
            addresses->count == 0 || strings_contain(addresses, resource.address) ? &taken : &rest;
        *ARRAY_ADD(arena, side) = resource;
    }
    acceptance->resources = rest;
    return taken;
}

static struct strings addresses_of(struct arena *arena, const struct resources *resources)
{
    struct strings addresses = {0};
    for (size_t i = 0; i < resources->count; i++)
        strings_add(arena, &addresses, resources->items[i].address);
    return addresses;
}

/* The drift as a whole: the kept report, unless the open problem has a later one. */
static const struct tf_event *whole_drift(struct arena *arena, const struct subject *subject,
                                          const struct problem *problem)
{
    const struct tf_event *kept = kept_drift(subject);
    if (!problem || (kept && text_equal(kept->id, problem->event.id)))
        return kept;
    struct tf_event whole = tf_event_fork(arena, &problem->event);
    date_resources(arena, subject, &whole);
    return tf_event_keep(arena, &whole);
}

static bool choose(struct arena *arena, const struct tf_event *drift,
                   const struct strings *addresses, struct resources *chosen, struct error *error)
{
    if (drift->resources.count == 0)
        return error_set(error, "its resources are not known, so other drift could not be told "
                                "from them; give the source an `api`, or acknowledge it instead");
    struct strings known = addresses_of(arena, &drift->resources);
    for (size_t i = 0; i < addresses->count; i++) {
        const char *address = addresses->items[i];
        const struct resource *resource = find(&drift->resources, address);
        if (!resource)
            return error_set(
                error, "\"%s\" has not drifted there; did you mean \"%s\"?",
                text_shorten(arena, address, 150),
                text_shorten(arena,
                             text_or(text_nearest(address, known.items, known.count), *known.items),
                             150));
        if (!find(chosen, address))
            *ARRAY_ADD(arena, chosen) = *resource;
    }
    return true;
}

static bool is_repeat(const struct answers *answers, const struct acceptance *acceptance)
{
    if (answers->acceptances.count == 0)
        return false;
    const struct acceptance *last = &answers->acceptances.items[answers->acceptances.count - 1];
    for (size_t i = 0; i < acceptance->resources.count; i++)
        if (!find(&last->resources, acceptance->resources.items[i].address))
            return false;
    return answer_repeats(&acceptance->said, &last->said);
}

static void resolve_as_accepted(struct ledger *ledger, struct subject *subject,
                                const struct problem *problem, const struct statement *said)
{
    struct arrival ending = {.event =
                                 lifecycle_ending(ledger, KIND_PROBLEM_RESOLVED, &problem->event)};
    word_as_accepted(ledger->arena, &ending.event, problem->event.title, said);
    decide_own(ledger, subject, &ending, OCCASION_EVENT);
}

/* Less drift is no news, so the problem becomes `rest` before it is decided again. That only ends
 * what was owed for the accepted resources. */
static void narrow(struct ledger *ledger, struct subject *subject, struct problem *problem,
                   const struct tf_event *rest, const struct statement *said)
{
    track_pin_causes(ledger->arena, problem);
    problem->event = *rest;
    problem->event.problem = problem->key;
    problem->event.title = tf_event_headline(ledger->arena, rest);
    decide_own(ledger, subject,
               &(struct arrival){.event = subject->answers->drift,
                                 .again = true,
                                 .accepted = statement_words(ledger->arena, said)},
               OCCASION_ANSWER);
}

static void begin(struct ledger *ledger, struct subject *subject, struct problem *problem,
                  const struct acceptance *acceptance)
{
    struct arena *arena = ledger->arena;
    struct answers *answers = subject->answers;
    struct strings addresses = addresses_of(arena, &acceptance->resources);
    for (size_t i = 0; i < answers->acceptances.count; i++)
        split_off(arena, &answers->acceptances.items[i], &addresses);
    *ARRAY_ADD(arena, &answers->acceptances) = *acceptance;
    answers->spoken = ledger->now;

    struct decision *entry = answer_enter(
        ledger, KIND_PROBLEM_ACCEPTED, &answers->drift, &acceptance->said,
        arena_printf(arena, "%s accepted %s",
                     addresses.count == 1 ? addresses.items[0]
                                          : arena_printf(arena, "%zu resources", addresses.count),
                     statement_words(arena, &acceptance->said)));
    entry->event.resources = acceptance->resources;
    struct tf_event rest = tf_event_fork(arena, &answers->drift);
    take_out(ledger, answers, &rest);
    if (problem && rest.kind == KIND_DRIFT_CLEARED) {
        resolve_as_accepted(ledger, subject, problem, &acceptance->said);
    } else if (problem) {
        narrow(ledger, subject, problem, &rest, &acceptance->said);
        problem = open_drift(arena, subject);
        if (problem)
            answer_tell(ledger, entry, problem);
    }
    accept_review(ledger, subject);
}

static bool is_of_drift(struct arena *arena, const struct subject *subject, const char *key)
{
    return text_equal(key, lifecycle_problem_key(arena, subject->key, PROBLEM_DRIFT, NULL));
}

enum answer_result answer_accept(struct ledger *ledger, const struct answer *answer,
                                 struct error *error)
{
    struct arena *arena = ledger->arena;
    struct subject *subject = subject_load_for(ledger, answer->problem);
    struct answers *answers = answers_load(ledger, subject);
    struct problem *problem = subject_problem(subject, answer->problem);
    enum answer_result result = answer_check(ledger, answer, error);
    bool is_drift = is_of_drift(arena, subject, answer->problem);
    if (problem && !is_drift) {
        error_set(error, "%s; acknowledge it instead",
                  problem->type == PROBLEM_DRIFT
                      ? "its folder shares a name with another, and needs its own --workspace"
                      : "only drift can be accepted");
        return ANSWER_REFUSED;
    }
    /* Drift that is all accepted is no open problem, but can be accepted for longer. */
    const struct tf_event *drift = is_drift ? whole_drift(arena, subject, problem) : NULL;
    if (!drift || result == ANSWER_STALE)
        return result;

    struct strings addresses = answer->addresses;
    if (addresses.count == 0 && problem)
        addresses = addresses_of(arena, &problem->event.resources);
    struct acceptance acceptance = {.said = answer_statement(ledger, answer)};
    if (!choose(arena, drift, &addresses, &acceptance.resources, error))
        return ANSWER_REFUSED;
    if ((!problem || answer->addresses.count) && is_repeat(answers, &acceptance))
        return ANSWER_REPEATED;
    if (!problem && (answer->since || answer->revision))
        return result;
    if (addresses.count == 0)
        acceptance.resources = drift->resources;
    answers->drift = *drift;
    begin(ledger, subject, problem, &acceptance);
    return ANSWER_DONE;
}

enum answer_result answer_unaccept(struct ledger *ledger, const struct answer *answer,
                                   struct error *error)
{
    struct arena *arena = ledger->arena;
    struct subject *subject = subject_load_for(ledger, answer->problem);
    struct answers *answers = answers_load(ledger, subject);
    struct resources ended = {0};
    size_t count = is_of_drift(arena, subject, answer->problem) ? answers->acceptances.count : 0;
    for (size_t i = 0; i < count; i++) {
        struct acceptance part = {.said = answers->acceptances.items[i].said};
        part.said.end = ledger->now;
        part.resources = split_off(arena, &answers->acceptances.items[i], &answer->addresses);
        for (size_t j = 0; j < part.resources.count; j++)
            *ARRAY_ADD(arena, &ended) = part.resources.items[j];
        *ARRAY_ADD(arena, &answers->acceptances) = part;
    }
    if (ended.count == 0) {
        error_set(error, "nothing of that is accepted");
        return ANSWER_ABSENT;
    }
    answers->spoken = ledger->now;
    struct statement said = answer_statement(ledger, answer);
    const char *lead = arena_printf(arena, "Acceptance taken back by %s", said.by);
    answer_enter(ledger, KIND_PROBLEM_UNACCEPTED, &answers->drift, &said, lead)->event.resources =
        ended;
    accept_review(ledger, subject);
    return ANSWER_DONE;
}
