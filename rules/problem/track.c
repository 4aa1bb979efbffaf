/* Opening and closing problems. Event time decides and arrival does not: a problem is open exactly
 * if its latest opening event is no older than the latest event that would close it. So any order
 * of the same events ends with the same open problems. */
#include "track.h"

#include <string.h>
#include <sys/param.h>

#include "folder.h"
#include "lifecycle.h"
#include "reports.h"
#include "run_memory.h"
#include "tfbell/base/table.h"
#include "tfbell/base/timestamp.h"

#define REMEMBERED_REASONS 16

/* A failure wins a tie, except against the end of its workspace. */
static int64_t closing_time(const struct tf_event *event)
{
    return event->time + (event->kind == KIND_WORKSPACE_DELETED);
}

/* A run may wait for a decision before its plan as well as after it. */
static bool has_begun_planning(const struct problem *approval, const struct tf_event *event)
{
    return event->kind == KIND_RUN_PLANNING && event->time >= approval->event.time &&
           text_starts_with(approval->event.status, "pre_plan");
}

/* One run that both fails and succeeds was typed by hand, or its id is that of a job that was
 * retried. Its success is the end of it. */
static bool succeeds_in_a_tie(const struct problem *problem, const struct tf_event *event)
{
    return problem->type == PROBLEM_RUN && event->time == problem->event.time && event->run_id &&
           text_equal(problem->event.run_id, event->run_id);
}

/* A kubelet gives whole seconds and the scheduler does not, so a pod's first trouble would pass for
 * older than its scheduling. */
static int64_t opening_time(enum problem_type type, const struct tf_event *event)
{
    bool is_coarse = type == PROBLEM_CLUSTER && event->time % SECOND == 0;
    return event->time + (is_coarse ? SECOND - 1 : 0);
}

static bool is_closed_by(const struct problem *problem, const struct subject *subject,
                         const struct tf_event *event, unsigned types)
{
    bool same_run = text_equal(problem->event.run_id, event->run_id);
    if (!folder_is_same(&problem->event, event))
        return false;
    if (problem->type == lifecycle_ends(event))
        return problem->type != PROBLEM_APPROVAL || same_run;
    if (problem->type == PROBLEM_APPROVAL && kind_is_run(event->kind))
        return same_run &&
               (run_memory_has_moved_on(subject, event) || has_begun_planning(problem, event));
    /* Operators report a failure as a Warning, and then the success as a Normal of the same reason.
     */
    const char *reason =
        event->kind == KIND_CLUSTER_NORMAL ? pairs_get(&event->labels, LABEL_REASON) : NULL;
    if (reason && text_equal(reason, pairs_get(&problem->event.labels, LABEL_REASON)))
        types |= 1u << PROBLEM_CLUSTER;
    /* The same event closes its own drift when better facts show that all of it is ignored. */
    return (types & 1u << problem->type) &&
           (closing_time(event) > opening_time(problem->type, &problem->event) ||
            succeeds_in_a_tie(problem, event) || text_equal(event->id, problem->event.id));
}

bool track_closes(const struct ledger *ledger, const struct subject *subject,
                  const struct problem *problem, const struct tf_event *event)
{
    return is_closed_by(problem, subject, event, lifecycle_closes(ledger->ruleset, event));
}

bool track_is_over(const struct subject *subject, const struct tf_event *opening)
{
    enum problem_type type = lifecycle_opens(opening->kind);
    return type != PROBLEM_NONE &&
           (opening_time(type, opening) < folder_closed(subject, type, opening) ||
            (type == PROBLEM_APPROVAL && run_memory_has_moved_on(subject, opening)));
}

/* Why a problem outlasts an event that looks like its end; NULL if nobody would wonder. */
static const char *why_still_open(struct arena *arena, const struct problem *problem,
                                  const struct tf_event *event, unsigned types)
{
    if (!folder_is_same(&problem->event, event))
        return NULL; /* see folder_advice */
    if (types & 1u << problem->type)
        return arena_printf(arena, "its event of %s is no older than this one",
                            timestamp_format(problem->event.time).text);
    if (event->kind != KIND_RUN_APPLIED && event->kind != KIND_RUN_NO_CHANGES)
        return NULL;
    if (problem->type != PROBLEM_RUN && problem->type != PROBLEM_DRIFT)
        return NULL;
    return types ? "only an assessment clears drift where the source polls"
                 : "a targeted or refresh-only run proves nothing";
}

/* The title may be all that a phone shows, so it says why a successful run is worth a message. */
static void mark_presumed(struct arena *arena, struct tf_event *event)
{
    static const char mark[] = " (drift presumed cleared)";
    if (!text_ends_with(event->title, mark))
        event->title = arena_printf(arena, "%s%s", event->title, mark);
}

static void renumber(struct arena *arena, struct problem *problem, struct effect *effect)
{
    int64_t former = problem->event.reports;
    reports_number(arena, problem);
    if (problem->event.reports != former)
        *ARRAY_ADD(arena, &effect->renumbered) = (struct renumbering){problem->key, former};
}

static void close_problems(struct ledger *ledger, struct subject *subject, struct tf_event *event,
                           struct effect *effect)
{
    unsigned types = lifecycle_closes(ledger->ruleset, event);
    for (enum problem_type type = 0; type < PROBLEM_TYPES; type++)
        if (types & 1u << type)
            folder_mark_closed(ledger->arena, subject, type, event, closing_time(event));

    for (size_t i = 0; i < subject->problems.count;) {
        struct problem *problem = &subject->problems.items[i];
        if (!is_closed_by(problem, subject, event, types)) {
            const char *why = why_still_open(ledger->arena, problem, event, types);
            if (why)
                strings_add(ledger->arena, &effect->remarks,
                            arena_printf(ledger->arena, "%s stays open: %s", problem->key, why));
            if (types & 1u << problem->type) {
                reports_forget_before(&problem->reports, closing_time(event));
                renumber(ledger->arena, problem, effect);
            }
            i++;
            continue;
        }
        if (problem->type == PROBLEM_DRIFT && kind_is_run(event->kind)) {
            effect->presumed = true;
            mark_presumed(ledger->arena, event);
        }
        /* A resolve by hand marks only the problem's own event as over, so a later failure that is
         * still on its way opens it again. */
        if (problem->type != PROBLEM_APPROVAL)
            folder_mark_closed(ledger->arena, subject, problem->type, event, problem->event.time);
        strings_add(ledger->arena, &event->resolves, problem->key);
        *ARRAY_ADD(ledger->arena, &effect->closed) = subject_remove(subject, problem);
    }
}

/* When a Normal event last had this event's reason, or 0. */
static int64_t normal_time(const struct subject *subject, const struct tf_event *event)
{
    const char *reason = text_or(pairs_get(&event->labels, LABEL_REASON), "");
    int64_t time;
    return timestamp_parse(pairs_get(&subject->normal, reason), &time) ? time : 0;
}

/* The Warning that a Normal event ends may be yet to come. */
static void note_normal(struct arena *arena, struct subject *subject, const struct tf_event *event)
{
    const char *reason = pairs_get(&event->labels, LABEL_REASON);
    if (!reason || event->time <= normal_time(subject, event))
        return;
    pairs_remove(&subject->normal, reason);
    if (subject->normal.count == REMEMBERED_REASONS)
        pairs_remove(&subject->normal, subject->normal.items[0].name);
    pairs_set(arena, &subject->normal, reason,
              arena_strdup(arena, timestamp_format(event->time).text));
}

/* NULL if the event is not late. */
static const char *why_late(struct arena *arena, const struct subject *subject,
                            enum problem_type type, const struct tf_event *event, bool again)
{
    if (again && event->time == subject->closed[type] &&
        !subject_problem(subject, folder_problem_key(arena, subject, type, event)))
        return "it is late: its problem was resolved since it first came";
    if (type == PROBLEM_APPROVAL && run_memory_has_moved_on(subject, event))
        return "it is late: its run has moved on";
    int64_t end = MAX(folder_closed(subject, type, event), normal_time(subject, event));
    if (opening_time(type, event) < end)
        return arena_printf(arena, "it is late: it happened at %s, and that was over by %s",
                            timestamp_format(event->time).text, timestamp_format(end).text);
    /* The `late` label came from a gateway that forwarded the event. */
    return tf_event_has_flag(event, LABEL_LATE) ? "it is late: its sender says so" : NULL;
}

static bool same_attributes(const struct resource *a, const struct resource *b)
{
    for (size_t i = 0; i < a->attributes.count; i++)
        if (!strings_contain(&b->attributes, a->attributes.items[i]))
            return false;
    return a->attributes.count == b->attributes.count;
}

/* Adds the addresses of `these` that `those` lack, and says whether the rest are all unchanged. */
static bool list_missing(struct arena *arena, const struct resources *these,
                         const struct resources *those, struct strings *missing)
{
    struct table index = {0};
    for (size_t i = 0; i < those->count; i++)
        table_put(&index, those->items[i].address, &those->items[i]);

    bool unchanged = true;
    for (size_t i = 0; i < these->count; i++) {
        const struct resource *resource = &these->items[i];
        const struct resource *other = table_get(&index, resource->address);
        if (!other)
            strings_add(arena, missing, resource->address);
        else if (!text_equal(resource->action, other->action) || !same_attributes(resource, other))
            unchanged = false;
    }
    table_clear(&index, NULL);
    return unchanged;
}

static bool drift_differs(struct arena *arena, const struct tf_event *old,
                          const struct tf_event *new, struct effect *effect)
{
    bool count_differs = old->counts[COUNT_DRIFTED] != new->counts[COUNT_DRIFTED];
    if (old->resources.count == 0 || new->resources.count == 0)
        return count_differs;

    bool unchanged = list_missing(arena, &new->resources, &old->resources, &effect->appeared);
    list_missing(arena, &old->resources, &new->resources, &effect->fixed);
    return count_differs || !unchanged || effect->appeared.count || effect->fixed.count;
}

/* Bodies with no identity share an id whenever they read the same, as each night's failure may. */
static bool is_same_happening(const struct tf_event *old, const struct tf_event *event)
{
    return text_equal(old->id, event->id) && (event->run_id || old->time == event->time);
}

static bool is_change(struct arena *arena, const struct problem *problem,
                      const struct tf_event *event, struct effect *effect)
{
    const struct tf_event *old = &problem->event;
    enum change change = problem_types[problem->type].change;
    /* Drift that passed for a repeat by its count may prove new once its resources are known. */
    if (is_same_happening(old, event))
        return change == CHANGE_RESOURCES && old->resources.count && event->resources.count &&
               drift_differs(arena, old, event, effect);
    if (change == CHANGE_ALWAYS)
        return true;
    if (change == CHANGE_REASON)
        return !strings_contain(&problem->reasons,
                                text_or(pairs_get(&event->labels, LABEL_REASON), ""));
    if (event->time < old->time)
        return false;
    if (event->kind != old->kind || !text_equal(event->status, old->status))
        return true;
    if (change == CHANGE_COUNT)
        return event->counts[COUNT_CHECKS_FAILED] != old->counts[COUNT_CHECKS_FAILED] ||
               (old->resources.count && event->resources.count &&
                drift_differs(arena, old, event, effect));
    return change == CHANGE_RESOURCES && drift_differs(arena, old, event, effect);
}

static void note_change(struct ledger *ledger, struct problem *problem,
                        const struct tf_event *event, const struct effect *effect)
{
    /* An older event leaves `revision` alone, or destinations that have the later one would count
     * as out of date. */
    if (!effect->superseded) {
        problem->revision++;
        problem->changed = effect->arrived;
    }
    if (problem_types[problem->type].change != CHANGE_REASON)
        return;
    if (problem->reasons.count == REMEMBERED_REASONS)
        problem->reasons.count = 0;
    strings_add(ledger->arena, &problem->reasons,
                text_or(pairs_get(&event->labels, LABEL_REASON), ""));
}

void track_pin_causes(struct arena *arena, struct problem *problem)
{
    problem_replace_cause(problem, NULL, tf_event_keep(arena, &problem->event));
}

static void count_report(struct arena *arena, struct problem *problem, struct tf_event *event,
                         bool again, struct effect *effect)
{
    bool is_counted = effect->superseded ? reports_have(&problem->reports, event->time)
                                         : is_same_happening(&problem->event, event);
    if (problem->reports.times.count == 0 || !(again || is_counted)) {
        reports_add(arena, &problem->reports, event->time);
        if (effect->superseded)
            renumber(arena, problem, effect);
    }
    event->reports = reports_until(&problem->reports, event->time);
}

static void open_problem(struct ledger *ledger, struct subject *subject, enum problem_type type,
                         struct tf_event *event, bool again, struct effect *effect)
{
    event->problem = folder_problem_key(ledger->arena, subject, type, event);
    struct problem *problem = subject_problem(subject, event->problem);
    /* A rerouted event is no change if a later event has become the problem's since it first came.
     */
    bool overtaken = again && problem && event->time <= problem->event.time &&
                     !text_equal(event->id, problem->event.id);
    effect->changed = !problem || (!overtaken && is_change(ledger->arena, problem, event, effect));
    if (!problem) {
        problem = ARRAY_ADD(ledger->arena, &subject->problems);
        *problem = (struct problem){
            .type = type, .key = event->problem, .since = event->time, .wake = NEVER};
    }
    effect->superseded = overtaken || event->time < problem->event.time;
    effect->outdated = effect->superseded && problem_types[type].is_state;
    if (effect->changed)
        note_change(ledger, problem, event, effect);
    if (problem->seen < effect->arrived)
        problem->seen = effect->arrived;
    effect->problem = problem;
    count_report(ledger->arena, problem, event, again, effect);

    struct tf_event cause = tf_event_fork(ledger->arena, event);
    cause.resolves = (struct strings){0};
    if (effect->superseded) {
        effect->cause = tf_event_keep(ledger->arena, &cause);
        return;
    }
    struct resources known = problem->event.resources;
    track_pin_causes(ledger->arena, problem);
    problem->event = cause;
    /* A report that has only the count does not make the names unknown. */
    if (!effect->changed && event->resources.count == 0)
        problem->event.resources = known;
}

void track_mark_late(struct arena *arena, struct tf_event *event)
{
    if (!tf_event_has_flag(event, LABEL_LATE))
        event->title = arena_printf(arena, "%s (already over)", text_or(event->title, ""));
    pairs_set(arena, &event->labels, LABEL_LATE, "true");
}

/* An event without a time happened after all that its subject has seen, even if those times are
 * ahead of this host's clock. */
static void date_event(const struct subject *subject, struct tf_event *event, int64_t now)
{
    int64_t latest = 0;
    for (enum problem_type type = 0; type < PROBLEM_TYPES; type++)
        if (latest < subject->closed[type])
            latest = subject->closed[type];
    for (size_t i = 0; i < subject->problems.count; i++)
        if (latest < subject->problems.items[i].event.time)
            latest = subject->problems.items[i].event.time;
    if (latest > now + 1)
        event->time = latest + 1;
}

struct effect track_event(struct ledger *ledger, struct subject *subject, struct tf_event *event,
                          const struct arrival *arrival)
{
    bool again = arrival->again;
    struct effect effect = {.event = event,
                            .arrived = arrival->spooled ? arrival->spooled : ledger->now};
    event->problem = NULL;
    event->reports = 0;
    cause_label(ledger->arena, event);
    event->resolves = (struct strings){0};
    if (event->undated)
        date_event(subject, event, ledger->now);
    event->undated = false;
    if (kind_is_run(event->kind))
        effect.shows_phase = run_memory_note(ledger->arena, subject, event);
    if (event->kind == KIND_CLUSTER_NORMAL)
        note_normal(ledger->arena, subject, event);
    if (!event->title)
        event->title = tf_event_headline(ledger->arena, event);
    close_problems(ledger, subject, event, &effect);

    enum problem_type type = lifecycle_opens(event->kind);
    if (type == PROBLEM_NONE)
        return effect;
    const char *late = why_late(ledger->arena, subject, type, event, again);
    if (late) {
        effect.late = true;
        strings_add(ledger->arena, &effect.remarks, late);
        track_mark_late(ledger->arena, event);
    } else {
        open_problem(ledger, subject, type, event, again, &effect);
    }
    return effect;
}
