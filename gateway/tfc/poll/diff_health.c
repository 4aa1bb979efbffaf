/* Health assessments. Each new one yields its failures, as its webhooks do. An all-clear is yielded
 * only if the notes show an earlier failure, or a webhook has opened a problem. */
#include "diff_internal.h"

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

/* Yields that verdict of the latest assessment, once. `result` is for the counts. */
static void say(struct diff *diff, struct workspace_note *note, enum kind kind, const cJSON *result)
{
    struct health_note *health = &note->health;
    size_t place = 0;
    while (place + 1 < COUNT_OF(verdicts) && verdicts[place].kind != kind)
        place++;
    if (health->said & INT64_C(1) << place)
        return;
    health->said |= INT64_C(1) << place;

    struct tf_event event = workspace_note_event(diff, note, kind);
    event.trigger = verdicts[place].trigger;
    event.time = health->time;
    event.assessment_id = health->result;
    add_counts(&event, result);
    if (health->baseline)
        pairs_set(diff->scratch, &event.labels, LABEL_BASELINE, "true");
    diff_yield(diff, &event, tfc_assessment_identity(diff->scratch, health->result, kind));
}

void diff_health_result(struct diff *diff, struct workspace_note *note, const cJSON *result)
{
    struct health_note *health = &note->health;
    const struct health_note before = *health;
    const cJSON *attributes = tfc_attributes(result);
    int64_t created = tfc_time(result, "created-at");
    created = created ? created : diff->now;
    health->result = tfc_id(result);
    /* It must sort after the assessment before it, though their times may be in whole seconds. */
    health->time = created > before.time ? created : before.time + 1;
    health->said = 0;
    health->stale = health->hidden = false;
    health->failed = !json_bool(attributes, "succeeded", true);
    if (health->failed) {
        say(diff, note, KIND_ASSESSMENT_FAILED, NULL);
        return;
    }

    health->drifted =
        json_bool(attributes, "drifted", json_int(attributes, "resources-drifted", 0) > 0);
    health->failing = !json_bool(attributes, "all-checks-succeeded", true) ||
                      json_int(attributes, "checks-failed", 0) > 0;
    if (before.failed || before.stale)
        say(diff, note, KIND_ASSESSMENT_RECOVERED, NULL);
    if (health->failing || before.failing)
        say(diff, note, health->failing ? KIND_CHECK_FAILED : KIND_CHECK_PASSED, result);
    if (health->drifted || before.drifted)
        say(diff, note, health->drifted ? KIND_DRIFT_DETECTED : KIND_DRIFT_CLEARED, result);
}

static void say_of_staleness(struct diff *diff, struct workspace_note *note, enum kind kind,
                             const char *message)
{
    struct tf_event event = workspace_note_event(diff, note, kind);
    event.time = note->health.time;
    event.message = message;
    if (note->health.baseline)
        pairs_set(diff->scratch, &event.labels, LABEL_BASELINE, "true");
    diff_yield(diff, &event,
               HASH_OF(kind_names[kind], note->facts.id, timestamp_format(event.time).text).text);
}

void diff_health_turned_off(struct diff *diff, struct workspace_note *note)
{
    struct health_note *health = &note->health;
    health->watched = 0;
    if (!health->stale && !health->failed)
        return;
    health->time = diff->now;
    health->stale = health->failed = false;
    say_of_staleness(diff, note, KIND_ASSESSMENT_RECOVERED,
                     "Health assessments have been turned off, or nothing is left to assess.");
}

void diff_health_staleness(struct diff *diff, struct workspace_note *note)
{
    struct health_note *health = &note->health;
    int64_t limit = diff->settings->stale_after;
    int64_t since = health->time > health->watched ? health->time : health->watched;
    if (health->watched && limit && !health->stale && diff->now - since >= limit) {
        health->time = since + limit;
        health->stale = true;
        say_of_staleness(diff, note, KIND_ASSESSMENT_STALE,
                         arena_printf(diff->scratch,
                                      "No assessment since %s. They pause while the latest run is "
                                      "errored, canceled or discarded.",
                                      timestamp_format(since / SECOND * SECOND).text));
    }
}

void diff_assessment(struct diff *diff, const char *workspace_id, const cJSON *result)
{
    struct workspace_note note;
    if (tfc_id(result) && workspace_note_read(diff, workspace_id, &note)) {
        diff_health_result(diff, &note, result);
        diff_health_staleness(diff, &note);
        note.health.baseline = false;
        workspace_note_write(diff, &note);
    }
}

void diff_assessment_hidden(struct diff *diff, const char *workspace_id, const char *id)
{
    struct workspace_note note;
    if (workspace_note_read(diff, workspace_id, &note)) {
        note.health.result = id;
        note.health.hidden = true;
        note.health.baseline = false;
        if (note.health.watched)
            note.health.watched = diff->now; /* the wait for the next assessment starts anew */
        workspace_note_write(diff, &note);
    }
}

void diff_health_remedy(struct diff *diff, struct workspace_note *note,
                        const struct problem *problem)
{
    const struct health_note *health = &note->health;
    enum kind kind = problem_all_clear(problem->type);
    bool is_good = health->result && !health->hidden && !health->failed && !health->stale &&
                   !(kind == KIND_DRIFT_CLEARED && health->drifted) &&
                   !(kind == KIND_CHECK_PASSED && health->failing);
    /* If the times tie, the assessment is the later: it was listed after the event had arrived. */
    if (problem->event.time == note->health.time && problem->seen < diff->began)
        note->health.time++;
    if (kind != KIND_OTHER && is_good && problem->event.time < note->health.time) {
        say(diff, note, kind, NULL);
        workspace_note_write(diff, note);
    }
}
