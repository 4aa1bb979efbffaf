/* What a run resource says of itself, for polls and enrichment alike. */
#include <string.h>

#include "tfbell/base/timestamp.h"
#include "tfbell/gateway/tfc_api.h"
#include "tfbell/gateway/tfc_event.h"

const cJSON *tfc_stamps(const cJSON *resource)
{
    return json_object(tfc_attributes(resource), "status-timestamps");
}

int64_t tfc_reached(struct arena *scratch, const cJSON *resource, const char *status)
{
    char *name = arena_printf(scratch, "%s-at", status);
    for (char *c = name; (c = strchr(c, '_'));)
        *c = '-';
    int64_t time;
    return timestamp_parse(json_string(tfc_stamps(resource), name), &time) ? time : 0;
}

int64_t tfc_run_confirmed(struct arena *scratch, const cJSON *run)
{
    int64_t time = tfc_reached(scratch, run, "confirmed");
    return time ? time : tfc_reached(scratch, run, "applying");
}

bool tfc_run_awaits_override(const cJSON *run)
{
    const char *status = tfc_string(run, "status");
    return text_ends_with(status, "policy_override") ||
           text_ends_with(status, "_awaiting_decision");
}

bool tfc_run_is_confirmable(const cJSON *run)
{
    return json_bool(json_object(tfc_attributes(run), "actions"), "is-confirmable", false);
}

static void make_harmless(struct arena *arena, struct tf_event *event, const char *what)
{
    event->kind = KIND_OTHER;
    event->severity = kind_severity(KIND_OTHER);
    event->title = arena_printf(arena, "%s in %s: %s", what,
                                text_or(tf_event_place(arena, event), "a workspace"),
                                text_or(event->status, "ended"));
}

/* A saved plan is made from whatever is in somebody's folder, and skips the workspace's queue. */
static bool is_trial(struct arena *arena, const cJSON *run, enum kind kind)
{
    return tfc_flag(run, "save-plan") && !tfc_run_confirmed(arena, run) &&
           (kind == KIND_RUN_FAILED || kind == KIND_RUN_NO_CHANGES ||
            kind == KIND_RUN_POLICY_FAILED || kind == KIND_RUN_NEEDS_ATTENTION);
}

void tfc_run_qualify(struct arena *arena, const cJSON *run, struct tf_event *event)
{
    if (cJSON_GetArraySize(json_array(tfc_attributes(run), "target-addrs")) > 0)
        pairs_set(arena, &event->labels, LABEL_TARGETED, "true");
    if (tfc_flag(run, "refresh-only"))
        pairs_set(arena, &event->labels, LABEL_REFRESH_ONLY, "true");

    bool waits = text_equal(tfc_string(run, "status"), event->status) &&
                 (tfc_run_is_confirmable(run) || tfc_run_awaits_override(run));
    if (is_trial(arena, run, event->kind)) {
        pairs_set(arena, &event->labels, "trial", "true");
        make_harmless(arena, event, "Trial plan");
    } else if (tfc_run_may_not_wait(event) && !waits) {
        make_harmless(arena, event, "Run goes on");
    }
}
