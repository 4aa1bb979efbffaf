/* What each kind of event calls for, and how an enrichment waits in a queue. */
#include "enrichment.h"

static const char *const part_names[PARTS] = {
    "workspace facts", "run facts", "error text", "resources", "cost", "policy and task results"};

bool run_has_stopped(enum kind kind)
{
    return kind == KIND_RUN_FAILED || kind == KIND_RUN_CANCELED;
}

static bool lacks_run(const struct tf_event *event)
{
    if (!kind_is_run(event->kind) || !event->run_id || event->kind == KIND_RUN_CREATED ||
        event->kind == KIND_RUN_PLANNING)
        return false;
    /* An event that has its phase or its counts was enriched before, as a replay may have been. */
    return run_has_stopped(event->kind) ? !event->phase : event->counts[COUNT_ADD] == COUNT_UNKNOWN;
}

static bool lacks_error(const struct tf_event *event)
{
    return !pairs_get(&event->labels, LABEL_ERROR) &&
           ((event->kind == KIND_RUN_FAILED && event->run_id) ||
            (event->kind == KIND_ASSESSMENT_FAILED && event->assessment_id));
}

static void find_gaps(struct enrichment *enrichment)
{
    const struct tf_event *event = &enrichment->routing.arrival.event;
    const bool lacks[PARTS] = {
        [PART_WORKSPACE] = event->organization && event->workspace && !event->described &&
                           event->kind != KIND_WORKSPACE_DELETED,
        [PART_RUN] = lacks_run(event),
        [PART_ERROR] = lacks_error(event),
        [PART_RESOURCES] = event->kind == KIND_DRIFT_DETECTED && event->assessment_id &&
                           event->resources.count == 0,
    };
    for (enum part part = 0; part < PARTS; part++)
        if (lacks[part])
            enrichment->gaps[part] = GAP_SLOW;
}

const char *enrichment_encode(struct arena *arena, const struct enrichment *enrichment)
{
    struct buffer out = {0};
    json_open(&out, NULL, '{');
    json_put_string(&out, "arrival", arrival_encode(arena, &enrichment->routing.arrival));
    json_put_optional(&out, "routed_with", enrichment->routing.routed_with);
    json_put_optional(&out, "problem", enrichment->routing.problem);
    for (enum part part = 0; part < PARTS; part++) {
        if (!enrichment->gaps[part].cause)
            continue;
        json_open(&out, part_names[part], '{');
        json_put_string(&out, "cause", enrichment->gaps[part].cause);
        json_put_bool(&out, "lasting", enrichment->gaps[part].lasting);
        json_close(&out, '}');
    }
    json_close(&out, '}');
    return buffer_finish(&out, arena);
}

bool enrichment_decode(struct arena *arena, const char *text, struct enrichment *enrichment,
                       struct error *error)
{
    const cJSON *json = json_parse_stored(arena, text);
    *enrichment = (struct enrichment){.routing.routed_with = json_string(json, "routed_with"),
                                      .routing.problem = json_string(json, "problem")};
    if (!arrival_decode(arena, text_or(json_string(json, "arrival"), text),
                        &enrichment->routing.arrival, error))
        return false;
    if (!json_string(json, "arrival")) {
        /* A replay comes with what the spool lacked, which is now asked for anew. */
        pairs_remove(&enrichment->routing.arrival.event.labels, LABEL_INCOMPLETE);
        find_gaps(enrichment);
    }
    for (enum part part = 0; part < PARTS; part++) {
        const cJSON *gap = json_object(json, part_names[part]);
        if (gap)
            enrichment->gaps[part] =
                (struct gap){json_string(gap, "cause"), json_bool(gap, "lasting", true)};
    }
    return true;
}

void enrichment_heed(struct enrichment *enrichment, const struct tfc_settings *settings)
{
    if (!settings || !settings->excerpts)
        enrichment->gaps[PART_ERROR] = (struct gap){0};
    for (enum part part = 0; part < PARTS && !settings; part++)
        if (enrichment_awaits(enrichment, part))
            enrichment->gaps[part] = (struct gap){"the source has no api any more", true};
}

bool enrichment_awaits(const struct enrichment *enrichment, enum part part)
{
    return enrichment->gaps[part].cause && !enrichment->gaps[part].lasting;
}

unsigned enrichment_awaited(const struct enrichment *enrichment)
{
    unsigned parts = 0;
    for (enum part part = 0; part < PARTS; part++)
        parts |= (unsigned)enrichment_awaits(enrichment, part) << part;
    return parts;
}

/* Neighbours with one cause share it: "no run facts, error text: CAUSE". */
const char *enrichment_describe_gaps(struct arena *arena, const struct enrichment *enrichment)
{
    struct buffer out = {0};
    const char *cause = NULL;
    for (enum part part = 0; part < PARTS; part++) {
        const char *next = enrichment->gaps[part].cause;
        if (!next)
            continue;
        if (cause && !text_equal(cause, next))
            buffer_printf(&out, ": %s; ", cause);
        buffer_printf(&out, "%s%s", text_equal(cause, next) ? ", " : "no ", part_names[part]);
        cause = next;
    }
    if (!cause)
        return NULL;
    buffer_printf(&out, ": %s", cause);
    return buffer_finish(&out, arena);
}

struct gap gap_after(const struct tfc_reply *reply)
{
    if (tfc_reply_is_denial(reply))
        return GAP_DENIED;
    if (reply->status == 401)
        return (struct gap){"the token was refused", false};
    if (reply->status == 429)
        return (struct gap){"the API is at its rate limit", false};
    if (reply->status == 0)
        return reply->requests > 0 ? (struct gap){"the API did not answer", false} : GAP_SLOW;
    if (reply->status == 408 || reply->status >= 500)
        return (struct gap){"the API failed", false};
    return (struct gap){"the API's answer was of no use", true};
}
