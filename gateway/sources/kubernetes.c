/* Source type `kubernetes`: Events, as kubernetes-event-exporter, Fluent Bit or kubectl give them.
 * A batch is many unrelated events, so a record that cannot be used costs only itself. */
#include <inttypes.h>
#include <string.h>

#include "body.h"
#include "tfbell/base/hash.h"
#include "tfbell/base/timestamp.h"

#define MAX_RECORDS 10000 /* in one body; real Events reach HTTP_MAX_BODY long before */

struct event_batch {
    struct arena *arena;
    ARRAY(const cJSON *) records; /* NULL for a line that is not JSON */
};

static const struct option_spec options[] = {
    {OPTION("resolved_by", STRINGS, struct source, resolved_by),
     .help = "More reasons of Normal Events that resolve their object's problem."},
    {0},
};

/* A watch wraps each Event. Its DELETED only says that an Event has expired, an hour later. */
static void add_record(struct event_batch *batch, const cJSON *record)
{
    const cJSON *watched = json_object(record, "object");
    const char *type = json_string(record, "type");
    if (!watched || !(text_equal(type, "DELETED") || text_equal(type, "BOOKMARK")))
        *ARRAY_ADD(batch->arena, &batch->records) = watched ? watched : record;
}

/* A value is a record, an array of them, or a List as kubectl prints it. */
static void add_records(struct event_batch *batch, const cJSON *value)
{
    const cJSON *list = cJSON_IsArray(value) ? value : json_array(value, "items"), *record;
    if (!list)
        add_record(batch, value);
    cJSON_ArrayForEach (record, list)
        add_record(batch, record);
}

/* For a body that is not JSON as a whole. Says whether any line is. */
static bool salvage_lines(struct event_batch *batch, const struct http_request *request)
{
    bool any = false;
    const char *end = request->body + request->body_length;
    for (const char *line = request->body; line < end && batch->records.count <= MAX_RECORDS;) {
        const char *stop = memchr(line, '\n', (size_t)(end - line));
        size_t length = (size_t)((stop ? stop : end) - line);
        if (strspn(line, " \t\r") < length) {
            const cJSON *value = json_try(batch->arena, line, length);
            any = any || json_get(value, "reason") ||
                  json_get(json_object(value, "object"), "reason");
            add_records(batch, value);
        }
        line += length + 1;
    }
    return any;
}

static bool read_batch(struct event_batch *batch, const struct http_request *request,
                       struct error *error)
{
    if (!body_is_text(request, error))
        return false;
    struct error fault;
    const cJSON *values =
        json_parse_sequence(batch->arena, request->body, request->body_length, &fault);
    const cJSON *value;
    cJSON_ArrayForEach (value, values)
        add_records(batch, value);
    if (!values && !salvage_lines(batch, request))
        return error_set(error, "%s", fault.text);
    if (batch->records.count > MAX_RECORDS)
        return error_set(error, "the body holds more than %d records", MAX_RECORDS);
    return true;
}

/* When the Event last happened. Older emitters fill the timestamps, newer ones eventTime and
 * series. */
static int64_t time_of(const cJSON *record)
{
    const char *candidates[] = {
        json_string(json_object(record, "series"), "lastObservedTime"),
        json_string(record, "lastTimestamp"),
        json_string(record, "deprecatedLastTimestamp"),
        json_string(record, "eventTime"),
        json_string(record, "firstTimestamp"),
        json_string(json_object(record, "metadata"), "creationTimestamp"),
    };
    int64_t time;
    for (size_t i = 0; i < COUNT_OF(candidates); i++)
        if (timestamp_parse(candidates[i], &time) && time > 0)
            return time;
    return 0;
}

/* events.k8s.io/v1 has renamed some members. */
static const cJSON *object_of(const cJSON *record)
{
    const cJSON *object = json_object(record, "involvedObject");
    return object ? object : json_object(record, "regarding");
}

static const char *component_of(const cJSON *record)
{
    const char *component = json_string(json_object(record, "source"), "component");
    component =
        text_or(component, json_string(json_object(record, "deprecatedSource"), "component"));
    component = text_or(component, json_string(record, "reportingComponent"));
    return text_or(component, json_string(record, "reportingController"));
}

static void label_object(struct arena *arena, const cJSON *record, struct pairs *labels)
{
    const cJSON *object = object_of(record);
    pairs_set(arena, labels, LABEL_OBJECT_KIND, json_string(object, "kind"));
    const char *name = json_string(object, "name");
    if (!name) {
        /* An Event is named after its object: NAME.SERIAL. */
        object = json_object(record, "metadata");
        name = json_string(object, "name");
        const char *dot = name ? strrchr(name, '.') : NULL;
        if (dot)
            name = arena_strndup(arena, name, (size_t)(dot - name));
    }
    pairs_set(arena, labels, LABEL_OBJECT, name);
    pairs_set(arena, labels, LABEL_NAMESPACE, json_string(object, "namespace"));
}

/* An Event is updated in place when it recurs, so the uid alone does not name a happening. */
static const char *identity_of(struct arena *arena, const cJSON *record,
                               const struct tf_event *event)
{
    const cJSON *metadata = json_object(record, "metadata");
    const char *uid = json_string(metadata, "uid");
    if (!uid)
        return NULL;
    int64_t count = json_int(json_object(record, "series"), "count", json_int(record, "count", 1));
    return arena_printf(arena, "%s %" PRId64 " %" PRId64,
                        HASH_OF(uid, event->trigger, pairs_get(&event->labels, LABEL_OBJECT)).text,
                        count, event->time);
}

/* Fluent Bit adds the time at which it read the record. */
static bool is_shipping_date(const char *key)
{
    return text_equal(key, "date");
}

static bool is_event(const cJSON *record)
{
    return json_string(record, "reason") && (object_of(record) || json_object(record, "metadata"));
}

static struct tf_event read_event(const struct source *source, const struct http_request *request,
                                  const cJSON *record, int64_t now)
{
    struct arena *arena = request->arena;
    const char *reason = json_string(record, "reason");
    const char *type = json_string(record, "type");
    /* Cluster Autoscaler calls it Normal that a pod will never be scheduled. */
    bool is_warning =
        (type && strcasecmp(type, "Warning") == 0) || text_equal(reason, "NotTriggerScaleUp");

    struct tf_event event = tf_event_of(is_warning ? KIND_CLUSTER_WARNING : KIND_CLUSTER_NORMAL);
    event.trigger = reason;
    event.status = type;
    event.message = text_or(json_string(record, "message"), json_string(record, "note"));
    event.time = time_of(record);
    const char *cluster =
        text_or(json_string(record, "clusterName"), pairs_get(&request->query, "cluster"));
    pairs_set(arena, &event.labels, LABEL_CLUSTER, cluster);
    pairs_set(arena, &event.labels, LABEL_REASON, reason);
    pairs_set(arena, &event.labels, "component", component_of(record));
    label_object(arena, record, &event.labels);

    const char *identity = identity_of(arena, record, &event);
    event.anonymous = !identity;
    if (event.anonymous)
        identity = body_digest(arena, record, is_shipping_date);
    tf_event_admit(arena, &event, source->name, HASH_OF(cluster, identity).text, now);
    return event;
}

static enum source_result kubernetes_parse(const struct source *source,
                                           const struct http_request *request, int64_t now,
                                           struct tf_events *events, struct error *error)
{
    struct event_batch batch = {.arena = request->arena};
    if (!read_batch(&batch, request, error))
        return SOURCE_REFUSED;

    size_t skipped = 0;
    for (size_t i = 0; i < batch.records.count; i++) {
        const cJSON *record = batch.records.items[i];
        if (is_event(record))
            *ARRAY_ADD(request->arena, events) = read_event(source, request, record, now);
        else
            skipped++;
    }
    if (skipped == 0)
        return SOURCE_ACCEPTED;
    if (skipped == batch.records.count)
        return body_refuse(source, batch.records.items[0],
                           "this is no Kubernetes Event: that is an object with \"reason\" and "
                           "\"involvedObject\"",
                           error);
    error_set(error, "%zu of %zu records are no Kubernetes Events", skipped, batch.records.count);
    return SOURCE_ACCEPTED;
}

const struct source_type source_kubernetes = {
    .name = "kubernetes",
    .options = options,
    .authenticate = bearer_authenticate,
    .parse = kubernetes_parse,
};
