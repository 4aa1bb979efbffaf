/* Arrivals and reports of what was sent, as they wait in a queue. */
#include "tfbell/rules/outage.h"

static void put_list(struct buffer *out, const char *key, const struct strings *list)
{
    if (list->count)
        json_put_strings(out, key, list);
}

const char *arrival_encode(struct arena *arena, const struct arrival *arrival)
{
    struct buffer out = {0};
    json_open(&out, NULL, '{');
    tf_event_write_brief(&out, "event", &arrival->event);
    json_put_bool(&out, "anonymous", arrival->event.anonymous);
    json_put_bool(&out, "undated", arrival->event.undated);
    json_put_optional(&out, "workspace_id", arrival->event.workspace_id);
    json_put_optional(&out, "assessment_id", arrival->event.assessment_id);
    json_put_bool(&out, "described", arrival->event.described);
    json_put_strings(&out, "served", &arrival->served);
    json_put_bool(&out, "again", arrival->again);
    if (arrival->spooled)
        json_put_int(&out, "spooled", arrival->spooled);
    put_list(&out, "opened", &arrival->opened);
    put_list(&out, "resolved", &arrival->resolved);
    put_list(&out, "absorbed", &arrival->absorbed);
    json_close(&out, '}');
    return buffer_finish(&out, arena);
}

static bool read_arrival(struct arena *arena, const cJSON *json, struct arrival *arrival,
                         struct error *error)
{
    *arrival = (struct arrival){
        .event = tf_event_of(KIND_OTHER),
        .served = json_strings(arena, json, "served"),
        .again = json_bool(json, "again", false),
        .spooled = json_int(json, "spooled", 0),
        .opened = json_strings(arena, json, "opened"),
        .resolved = json_strings(arena, json, "resolved"),
        .absorbed = json_strings(arena, json, "absorbed"),
    };
    arrival->event.anonymous = json_bool(json, "anonymous", false);
    arrival->event.undated = json_bool(json, "undated", false);
    arrival->event.described = json_bool(json, "described", false);
    arrival->event.workspace_id = json_string(json, "workspace_id");
    arrival->event.assessment_id = json_string(json, "assessment_id");
    if (!tf_event_read(arena, json_get(json, "event"), &arrival->event, error))
        return error_prefix(error, "the stored event is damaged");
    return (arrival->event.id && arrival->event.source) ||
           error_set(error, "the stored event is damaged");
}

bool arrival_decode(struct arena *arena, const char *text, struct arrival *arrival,
                    struct error *error)
{
    return read_arrival(arena, json_parse_stored(arena, text), arrival, error);
}

const char *sent_report_encode(struct arena *arena, const struct sent_report *report)
{
    struct buffer out = {0};
    json_open(&out, NULL, '{');
    json_put_string(&out, "sent_to", report->destination);
    json_put_string(&out, "notice", notice_encode(arena, &report->notice));
    json_put_int(&out, "from", report->from);
    json_put_int(&out, "until", report->until);
    json_put_bool(&out, "failed", report->failed);
    json_put_bool(&out, "in_order", report->in_order);
    json_put_bool(&out, "withdrawn", report->withdrawn);
    json_close(&out, '}');
    return buffer_finish(&out, arena);
}

bool replay_decode(struct arena *arena, const char *text, struct replay *replay,
                   struct error *error)
{
    const cJSON *json = json_parse_stored(arena, text);
    *replay = (struct replay){.report = {
                                  .destination = json_string(json, "sent_to"),
                                  .from = json_int(json, "from", 0),
                                  .until = json_int(json, "until", 0),
                                  .failed = json_bool(json, "failed", false),
                                  .in_order = json_bool(json, "in_order", false),
                                  .withdrawn = json_bool(json, "withdrawn", false),
                              }};
    if (replay->report.destination)
        return notice_decode(arena, json_string(json, "notice"), &replay->report.notice, error);
    return read_arrival(arena, json, &replay->arrival, error);
}
