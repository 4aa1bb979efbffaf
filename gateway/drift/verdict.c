/* From a plan to the events that it stands for: one about drift, and one about its check blocks. */
#include "verdict.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "naming.h"

static void set_kind(struct tf_event *event, enum kind kind)
{
    event->kind = kind;
    event->severity = kind_severity(kind);
}

/* A partial plan that finds nothing shows only that the folder can be planned. */
static void judge_drift(struct tf_event *event, const struct plan_notes *notes)
{
    set_kind(event, event->counts[COUNT_DRIFTED] > 0 ? KIND_DRIFT_DETECTED
                    : notes->partial                 ? KIND_ASSESSMENT_RECOVERED
                                                     : KIND_DRIFT_CLEARED);
}

static int64_t count_failed_checks(const struct plan_notes *notes)
{
    if (notes->failed_checks.count > 0)
        return (int64_t)notes->failed_checks.count;
    return notes->has_unknown_checks || notes->partial ? COUNT_UNKNOWN : 0;
}

static struct tf_event event_of_checks(struct arena *arena, const struct tf_event *blank,
                                       const struct plan_notes *notes)
{
    struct tf_event event = tf_event_fork(arena, blank);
    const struct strings *failed = &notes->failed_checks;
    set_kind(&event, failed->count > 0 ? KIND_CHECK_FAILED : KIND_CHECK_PASSED);
    event.counts[COUNT_CHECKS_FAILED] = (int64_t)failed->count;
    for (size_t i = 0; i < failed->count; i++)
        *ARRAY_ADD(arena, &event.resources) =
            (struct resource){.address = failed->items[i], .type = "check"};
    naming_admit(arena, &event);
    return event;
}

/* `event` is `blank` with the plan's resources and counts. */
static struct drift_verdict verdict_of_plan(struct arena *arena, const struct tf_event *blank,
                                            struct tf_event event, const struct plan_notes *notes,
                                            const struct ruleset *rules)
{
    struct drift_verdict verdict = {.failed_checks = notes->failed_checks,
                                    .has_opaque_release = notes->has_opaque_release};
    if (notes->partial) {
        pairs_set(arena, &event.labels, LABEL_PARTIAL, "true");
        event.unchanged = notes->unchanged;
    }
    judge_drift(&event, notes);
    verdict.shown = tf_event_fork(arena, &event);
    if (rules) {
        verdict.shown.source = DRIFT_SOURCE;
        verdict.shown.team = teams_owner(&rules->teams, &verdict.shown, event.time, NULL);
        verdict.ignored = drift_filter_apply(arena, rules->ignore_drift, &verdict.shown);
    }
    judge_drift(&verdict.shown, notes);

    size_t found = event.resources.count;
    naming_admit(arena, &event);
    naming_admit(arena, &verdict.shown);
    verdict.shown.id = event.id;
    /* The unfiltered event is sent, so that the history records what `ignore_drift` took out. But
     * if admission has cut its `resources` short, the filtered one goes, or the rest would be
     * drift. */
    if (event.resources.count < found)
        event = verdict.shown;

    int64_t failed = count_failed_checks(notes);
    if (failed > 0 || (failed == 0 && notes->has_checks)) {
        verdict.shown.counts[COUNT_CHECKS_FAILED] = failed;
        *ARRAY_ADD(arena, &verdict.events) = event_of_checks(arena, blank, notes);
    } else {
        event.counts[COUNT_CHECKS_FAILED] = failed; /* 0 ends the failure of a check that is gone */
    }
    *ARRAY_ADD(arena, &verdict.events) = event;
    return verdict;
}

struct drift_verdict verdict_of_failure(struct arena *arena, struct tf_event event, const char *why)
{
    set_kind(&event, KIND_ASSESSMENT_FAILED);
    event.message = text_repaired(arena, why);
    naming_admit(arena, &event);
    struct drift_verdict verdict = {.shown = event};
    *ARRAY_ADD(arena, &verdict.events) = event;
    return verdict;
}

struct drift_verdict verdict_of_folder(struct arena *arena, const struct drift_target *target,
                                       const struct ruleset *rules, struct tf_event event)
{
    struct tf_event planned = tf_event_fork(arena, &event);
    struct plan_notes notes;
    struct error error;
    if (!drift_terraform_plan(arena, target, &planned, &notes, &error))
        return verdict_of_failure(arena, planned, error.text);
    return verdict_of_plan(arena, &event, planned, &notes, rules);
}

static bool feed_file(struct plan_reader *reader, const char *path, struct error *error)
{
    int fd = text_equal(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set(error, "%s", strerror(errno));
    char bytes[65536];
    ssize_t length;
    do
        length = read(fd, bytes, sizeof bytes);
    while (length > 0 && plan_reader_feed(reader, bytes, (size_t)length));
    bool was_read = length >= 0 || error_set(error, "%s", strerror(errno));
    close(fd);
    return was_read;
}

bool verdict_of_file(struct arena *arena, const char *path, const struct ruleset *rules,
                     struct tf_event event, struct drift_verdict *verdict, struct error *error)
{
    struct plan_reader *reader = drift_plan_reader(arena);
    struct tf_event planned = tf_event_fork(arena, &event);
    if (feed_file(reader, path, error) && plan_reader_finish(reader, arena, &planned, error))
        *verdict = verdict_of_plan(arena, &event, planned, plan_reader_notes(reader), rules);
    else if (plan_reader_errored(reader))
        *verdict = verdict_of_failure(arena, event, error->text);
    else
        return error_prefix(error, "%s", text_equal(path, "-") ? "standard input" : path);
    return true;
}

void verdict_write(struct buffer *out, const char *key, const struct drift_verdict *verdict)
{
    json_open(out, key, '{');
    tf_event_write_brief(out, "shown", &verdict->shown);
    json_put_optional(out, "ignored", verdict->ignored);
    json_open(out, "events", '[');
    for (size_t i = 0; i < verdict->events.count; i++)
        tf_event_write_brief(out, NULL, &verdict->events.items[i]);
    json_close(out, ']');
    json_put_strings(out, "failed_checks", &verdict->failed_checks);
    json_put_bool(out, "has_opaque_release", verdict->has_opaque_release);
    json_close(out, '}');
}

bool verdict_read(struct arena *arena, const cJSON *json, struct drift_verdict *verdict)
{
    *verdict = (struct drift_verdict){
        .shown = tf_event_of(KIND_OTHER),
        .ignored = json_string(json, "ignored"),
        .failed_checks = json_strings(arena, json, "failed_checks"),
        .has_opaque_release = json_bool(json, "has_opaque_release", false),
    };
    struct error ignored;
    bool whole = tf_event_read(arena, json_get(json, "shown"), &verdict->shown, &ignored);
    const cJSON *events = json_array(json, "events"), *item;
    cJSON_ArrayForEach (item, events) {
        struct tf_event *event = ARRAY_ADD(arena, &verdict->events);
        *event = tf_event_of(KIND_OTHER);
        whole &= tf_event_read(arena, item, event, &ignored);
    }
    return whole;
}
