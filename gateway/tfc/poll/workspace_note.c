/* What is noted of a workspace from one poll to the next. */
#include "diff_internal.h"

#include "tfbell/gateway/tfc_event.h"

bool workspace_note_read(struct arena *scratch, const struct diff *diff, const char *id,
                         struct workspace_note *note)
{
    const cJSON *json = diff_recall(scratch, diff, NOTE_WORKSPACE, id);
    *note = (struct workspace_note){
        .facts = {.id = id,
                  .name = json_string(json, "name"),
                  .project = json_string(json, "project"),
                  .tags = json_strings(scratch, json, "tags"),
                  .pool = json_string(json, "pool"),
                  .pool_id = json_string(json, "pool_id"),
                  .lacks_bindings = json_bool(json, "lacks_bindings", false)},
        .former_names = json_strings(scratch, json, "former_names"),
        .run = json_string(json, "run"),
        .run_created = json_int(json, "run_created", 0),
        .health = {.result = json_string(json, "result"),
                   .time = json_int(json, "time", 0),
                   .watched = json_int(json, "watched", 0),
                   .said = json_int(json, "said", 0),
                   .failed = json_bool(json, "failed", false),
                   .hidden = json_bool(json, "hidden", false),
                   .stale = json_bool(json, "stale", false),
                   .drifted = json_bool(json, "drifted", false),
                   .failing = json_bool(json, "failing", false),
                   .baseline = json_bool(json, "baseline", false)},
    };
    return json != NULL;
}

static void put_number(struct buffer *out, const char *key, int64_t value)
{
    if (value)
        json_put_int(out, key, value);
}

static void put_flag(struct buffer *out, const char *key, bool value)
{
    if (value)
        json_put_bool(out, key, true);
}

void workspace_note_write(struct diff *diff, const struct workspace_note *note)
{
    struct buffer out = {0};
    json_open(&out, NULL, '{');
    json_put_optional(&out, "name", note->facts.name);
    json_put_optional(&out, "project", note->facts.project);
    json_put_strings(&out, "tags", &note->facts.tags);
    json_put_optional(&out, "pool", note->facts.pool);
    json_put_optional(&out, "pool_id", note->facts.pool_id);
    put_flag(&out, "lacks_bindings", note->facts.lacks_bindings);
    if (note->former_names.count > 0)
        json_put_strings(&out, "former_names", &note->former_names);
    json_put_optional(&out, "run", note->run);
    put_number(&out, "run_created", note->run_created);
    json_put_optional(&out, "result", note->health.result);
    put_number(&out, "time", note->health.time);
    put_number(&out, "watched", note->health.watched);
    put_number(&out, "said", note->health.said);
    put_flag(&out, "failed", note->health.failed);
    put_flag(&out, "hidden", note->health.hidden);
    put_flag(&out, "stale", note->health.stale);
    put_flag(&out, "drifted", note->health.drifted);
    put_flag(&out, "failing", note->health.failing);
    put_flag(&out, "baseline", note->health.baseline);
    json_close(&out, '}');
    diff_note(diff, NOTE_WORKSPACE, note->facts.id, &out);
}

struct tf_event workspace_note_event(struct arena *scratch, const struct diff *diff,
                                     const struct workspace_note *note, enum kind kind)
{
    struct tf_event event = tf_event_of(kind);
    event.organization = diff->organization;
    event.workspace = note->facts.name;
    event.url =
        tfc_workspace_url(scratch, diff->settings->url, event.organization, event.workspace);
    tfc_facts_apply(scratch, &note->facts, &event);
    return event;
}
