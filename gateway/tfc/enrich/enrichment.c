/* What each kind of event calls for, and how an enrichment waits in a queue. */
#include "enrichment.h"

static const char *const part_names[PARTS] = {"workspace facts", "run facts", "error text",
                                              "resources"};

/* A run that did not get to its end may have stopped in either phase. */
static bool has_stopped(enum kind kind)
{
    return kind == KIND_RUN_FAILED || kind == KIND_RUN_CANCELED;
}

static bool lacks_run(const struct tf_event *event)
{
    if (!kind_is_run(event->kind) || !event->run_id || event->kind == KIND_RUN_CREATED ||
        event->kind == KIND_RUN_PLANNING)
        return false;
    /* An event that has its phase or its counts was enriched before, as a replay may have been. */
    return has_stopped(event->kind) ? !event->phase : event->counts[COUNT_ADD] == COUNT_UNKNOWN;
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

static const cJSON *stamps_of(const cJSON *resource)
{
    return json_object(tfc_attributes(resource), "status-timestamps");
}

static bool was_applying(const cJSON *run, const cJSON *apply)
{
    return json_get(stamps_of(run), "applying-at") || json_get(stamps_of(apply), "started-at") ||
           text_equal(tfc_string(apply, "status"), "errored");
}

static void add_counts(struct tf_event *event, const cJSON *plan)
{
    static const char *const attributes[] = {[COUNT_ADD] = "resource-additions",
                                             [COUNT_CHANGE] = "resource-changes",
                                             [COUNT_DESTROY] = "resource-destructions"};
    /* The zeroes of a plan that did not finish would pass for "no changes". */
    if (!text_equal(text_or(tfc_string(plan, "status"), "finished"), "finished"))
        return;
    for (size_t i = 0; i < COUNT_OF(attributes); i++) {
        int64_t count = json_int(tfc_attributes(plan), attributes[i], COUNT_UNKNOWN);
        if (count >= 0)
            event->counts[i] = count;
    }
}

const char *enrichment_add_run(struct arena *arena, struct enrichment *enrichment,
                               const struct tfc_reply *reply)
{
    struct tf_event *event = &enrichment->routing.arrival.event;
    const cJSON *run = reply->data;
    const cJSON *plan = tfc_related(reply, run, "plan"), *apply = tfc_related(reply, run, "apply");

    /* The run may have gone further since the event, unless the event is its end. */
    bool applying = has_stopped(event->kind)
                        ? was_applying(run, apply)
                        : event->kind == KIND_RUN_APPLYING || event->kind == KIND_RUN_APPLIED;
    /* If the answer has neither stamps nor an apply, the core guesses from earlier webhooks. */
    if (applying || !has_stopped(event->kind) || apply || stamps_of(run))
        event->phase = applying ? "apply" : "plan";
    add_counts(event, plan);
    tfc_run_flag(arena, run, event);

    const cJSON *phase = applying ? apply : plan;
    const cJSON *execution = json_object(tfc_attributes(phase), "execution-details");
    pairs_set(arena, &event->labels, LABEL_POOL,
              arena_strdup(arena, json_string(execution, "agent-pool-name")));
    enrichment->gaps[PART_RUN] = (struct gap){0};
    return tfc_string(phase, "log-read-url");
}
