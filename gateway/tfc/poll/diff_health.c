/* Health assessments. Each new one yields what is wrong, as its webhooks do. What is right is said
 * only where something was wrong: going by the notes, or by a problem that a webhook opened. */
#include "diff_internal.h"

#include "tfbell/base/hash.h"
#include "tfbell/base/timestamp.h"
#include "tfbell/gateway/tfc_event.h"

/* A kind's place here is its bit in the notes, so the order must not change. */
static const struct {
    enum kind kind;
    const char *trigger;
} verdicts[] = {
    {KIND_ASSESSMENT_FAILED, "assessment:failed"},
    {KIND_CHECK_FAILED, "assessment:check_failure"},
    {KIND_DRIFT_DETECTED, "assessment:drifted"},
    {KIND_ASSESSMENT_RECOVERED, NULL},
    {KIND_CHECK_PASSED, NULL},
    {KIND_DRIFT_CLEARED, NULL},
};

static void add_counts(struct tf_event *event, const cJSON *result)
{
    const cJSON *attributes = tfc_attributes(result);
    int64_t drifted = json_int(attributes, "resources-drifted", COUNT_UNKNOWN);
    int64_t failed = json_int(attributes, "checks-failed", COUNT_UNKNOWN);
    if (drifted >= 0)
        event->counts[COUNT_DRIFTED] = drifted;
    /* Zero would say that all passed, but a check can also be errored or unknown. */
    if (failed > 0)
        event->counts[COUNT_CHECKS_FAILED] = failed;
    else if (tfc_flag(result, "all-checks-succeeded"))
        event->counts[COUNT_CHECKS_FAILED] = 0;
}

/* Yields that verdict of the latest assessment, unless it has been. `result` is for the counts. */
static void say(struct arena *scratch, struct diff *diff, struct workspace_note *note,
                enum kind kind, const cJSON *result)
{
    struct health_note *health = &note->health;
    size_t place = 0;
    while (place + 1 < COUNT_OF(verdicts) && verdicts[place].kind != kind)
        place++;
    if (health->said & INT64_C(1) << place)
        return;
    health->said |= INT64_C(1) << place;

    struct tf_event event = workspace_note_event(scratch, diff, note, kind);
    event.trigger = verdicts[place].trigger;
    event.time = health->time;
    event.assessment_id = health->result;
    add_counts(&event, result);
    if (health->baseline)
        pairs_set(scratch, &event.labels, LABEL_BASELINE, "true");
    diff_yield(diff, &event, tfc_assessment_identity(scratch, health->result, kind));
}

void diff_health_result(struct arena *scratch, struct diff *diff, struct workspace_note *note,
                        const cJSON *result)
{
    struct health_note *health = &note->health;
    const struct health_note before = *health;
    const cJSON *attributes = tfc_attributes(result);
    int64_t created = tfc_time(result, "created-at");
    created = created ? created : diff->now;
    health->result = tfc_id(result);
    /* It is known to be the later one, but its time may be to the second only. */
    health->time = created > before.time ? created : before.time + 1;
    health->said = 0;
    health->stale = health->hidden = false;
    health->failed = !json_bool(attributes, "succeeded", true);
    if (health->failed) {
        say(scratch, diff, note, KIND_ASSESSMENT_FAILED, NULL);
        return;
    }

    health->drifted =
        json_bool(attributes, "drifted", json_int(attributes, "resources-drifted", 0) > 0);
    health->failing = !json_bool(attributes, "all-checks-succeeded", true) ||
                      json_int(attributes, "checks-failed", 0) > 0;
    if (before.failed || before.stale)
        say(scratch, diff, note, KIND_ASSESSMENT_RECOVERED, NULL);
    if (health->failing || before.failing)
        say(scratch, diff, note, health->failing ? KIND_CHECK_FAILED : KIND_CHECK_PASSED, result);
    if (health->drifted || before.drifted)
        say(scratch, diff, note, health->drifted ? KIND_DRIFT_DETECTED : KIND_DRIFT_CLEARED,
            result);
}

static void say_of_staleness(struct arena *scratch, struct diff *diff, struct workspace_note *note,
                             enum kind kind, const char *message)
{
    struct tf_event event = workspace_note_event(scratch, diff, note, kind);
    event.time = note->health.time;
    event.message = message;
    if (note->health.baseline)
        pairs_set(scratch, &event.labels, LABEL_BASELINE, "true");
    diff_yield(diff, &event,
               HASH_OF(kind_names[kind], note->facts.id, timestamp_format(event.time).text).text);
}

void diff_health_turned_off(struct arena *scratch, struct diff *diff, struct workspace_note *note)
{
    struct health_note *health = &note->health;
    health->watched = 0;
    if (!health->stale && !health->failed)
        return;
    health->time = diff->now;
    health->stale = health->failed = false;
    say_of_staleness(scratch, diff, note, KIND_ASSESSMENT_RECOVERED,
                     "Health assessments have been turned off.");
}

void diff_health_staleness(struct arena *scratch, struct diff *diff, struct workspace_note *note)
{
    struct health_note *health = &note->health;
    int64_t limit = diff->settings->stale_after;
    int64_t since = health->time > health->watched ? health->time : health->watched;
    if (health->watched && limit && !health->stale && diff->now - since >= limit) {
        health->time = since + limit;
        health->stale = true;
        say_of_staleness(scratch, diff, note, KIND_ASSESSMENT_STALE,
                         arena_printf(scratch,
                                      "No assessment since %s. They pause while the latest run is "
                                      "errored, canceled or discarded.",
                                      timestamp_format(since / SECOND * SECOND).text));
    }
}

void diff_assessment(struct diff *diff, const char *workspace_id, const cJSON *result)
{
    struct arena *scratch = arena_new();
    struct workspace_note note;
    if (tfc_id(result) && workspace_note_read(scratch, diff, workspace_id, &note)) {
        diff_health_result(scratch, diff, &note, result);
        diff_health_staleness(scratch, diff, &note);
        note.health.baseline = false;
        workspace_note_write(diff, &note);
    }
    arena_free(scratch);
}

void diff_assessment_hidden(struct diff *diff, const char *workspace_id, const char *id)
{
    struct arena *scratch = arena_new();
    struct workspace_note note;
    if (workspace_note_read(scratch, diff, workspace_id, &note)) {
        note.health.result = id;
        note.health.hidden = true;
        note.health.baseline = false;
        note.health.watched = note.health.watched ? diff->now : 0; /* it is not stale */
        workspace_note_write(diff, &note);
    }
    arena_free(scratch);
}

/* The verdict of the latest assessment that would close such a problem; KIND_OTHER if none. */
static enum kind remedy(const struct health_note *health, enum problem_type type)
{
    if (!health->result || health->hidden || health->failed || health->stale)
        return KIND_OTHER;
    if (type == PROBLEM_DRIFT && !health->drifted)
        return KIND_DRIFT_CLEARED;
    if (type == PROBLEM_CHECKS && !health->failing)
        return KIND_CHECK_PASSED;
    return type == PROBLEM_ASSESSMENT ? KIND_ASSESSMENT_RECOVERED : KIND_OTHER;
}

void diff_health_remedy(struct arena *scratch, struct diff *diff, struct workspace_note *note,
                        const struct problem *problem)
{
    enum kind kind = remedy(&note->health, problem->type);
    /* Of two in one second, the one that was listed after the other arrived is the later. */
    if (problem->event.time == note->health.time && problem->seen < diff->began)
        note->health.time++;
    if (kind != KIND_OTHER && problem->event.time < note->health.time) {
        say(scratch, diff, note, kind, NULL);
        workspace_note_write(diff, note);
    }
}
