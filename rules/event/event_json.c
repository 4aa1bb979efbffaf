/* Events as JSON. Users' scripts read this form, and the store holds it. */
#include "tfbell/rules/event.h"

#include <string.h>

#include "tfbell/base/timestamp.h"

#define TEXT_FIELD(name)                       \
    {                                          \
#name, offsetof(struct tf_event, name) \
    }

static const struct {
    const char *name;
    size_t offset;
} text_fields[] = {
    TEXT_FIELD(id),           TEXT_FIELD(source),  TEXT_FIELD(trigger),   TEXT_FIELD(status),
    TEXT_FIELD(organization), TEXT_FIELD(project), TEXT_FIELD(workspace), TEXT_FIELD(run_id),
    TEXT_FIELD(phase),        TEXT_FIELD(actor),   TEXT_FIELD(title),     TEXT_FIELD(message),
    TEXT_FIELD(url),          TEXT_FIELD(problem), TEXT_FIELD(team),
};

static void write_counts(struct buffer *out, const struct tf_event *event, bool brief)
{
    size_t start = out->length;
    bool any = false;
    json_open(out, "counts", '{');
    for (size_t i = 0; i < COUNT_KINDS; i++) {
        if (event->counts[i] != COUNT_UNKNOWN) {
            json_put_int(out, count_names[i], event->counts[i]);
            any = true;
        }
    }
    json_close(out, '}');
    if (brief && !any)
        buffer_truncate(out, start);
}

static void write_resources(struct buffer *out, const struct resources *resources, bool brief)
{
    json_open(out, "resources", '[');
    for (size_t i = 0; i < resources->count; i++) {
        const struct resource *resource = &resources->items[i];
        json_open(out, NULL, '{');
        json_put_string(out, "address", resource->address);
        json_put_string(out, "type", resource->type);
        json_put_string(out, "action", resource->action);
        json_put_strings(out, "attributes", &resource->attributes);
        if (resource->outside)
            json_put_bool(out, "outside", true);
        if (resource->outside_attributes.count)
            json_put_strings(out, "outside_attributes", &resource->outside_attributes);
        if (brief && resource->since)
            json_put_int(out, "since", resource->since);
        json_close(out, '}');
    }
    json_close(out, ']');
}

void resources_write_stored(struct buffer *out, const struct resources *resources)
{
    write_resources(out, resources, true);
}

static void write_labels(struct buffer *out, const struct pairs *labels)
{
    json_open(out, "labels", '{');
    for (size_t i = 0; i < labels->count; i++)
        json_put_string(out, labels->items[i].name, labels->items[i].value);
    json_close(out, '}');
}

static void write_event(struct buffer *out, const char *key, const struct tf_event *event,
                        bool brief)
{
    json_open(out, key, '{');
    json_put_string(out, "kind", kind_names[event->kind]);
    json_put_string(out, "severity", severity_names[event->severity]);
    json_put_time(out, "time", event->time);
    for (size_t i = 0; i < COUNT_OF(text_fields); i++) {
        const char *text = *(const char *const *)((const char *)event + text_fields[i].offset);
        if (text || !brief)
            json_put_string(out, text_fields[i].name, text);
    }
    if (event->resolves.count || !brief)
        json_put_strings(out, "resolves", &event->resolves);
    if (!brief)
        json_put_bool(out, "drift", event->kind == KIND_DRIFT_DETECTED);
    if (event->tags.count || !brief)
        json_put_strings(out, "tags", &event->tags);
    write_counts(out, event, brief);
    if (event->resources.count || !brief)
        write_resources(out, &event->resources, brief);
    if (event->unchanged.count && brief)
        json_put_strings(out, "unchanged", &event->unchanged);
    if (event->labels.count || !brief)
        write_labels(out, &event->labels);
    json_close(out, '}');
}

void tf_event_write(struct buffer *out, const char *key, const struct tf_event *event)
{
    write_event(out, key, event, false);
}

void tf_event_write_brief(struct buffer *out, const char *key, const struct tf_event *event)
{
    write_event(out, key, event, true);
}

/* Numbers and booleans pass as text, for those who post events from a shell. */
static const char *scalar_text(struct arena *arena, const cJSON *value)
{
    if (cJSON_IsBool(value))
        return cJSON_IsTrue(value) ? "true" : "false";
    if (cJSON_IsNumber(value))
        return arena_printf(arena, "%.15g", value->valuedouble);
    return cJSON_GetStringValue(value);
}

/* One string will do for a list. */
static bool read_strings(struct arena *arena, const cJSON *value, struct strings *strings)
{
    *strings = (struct strings){0};
    if (cJSON_IsString(value)) {
        strings_add(arena, strings, value->valuestring);
        return true;
    }
    const cJSON *item;
    cJSON_ArrayForEach (item, value) {
        if (!cJSON_IsString(item))
            return false;
        strings_add(arena, strings, item->valuestring);
    }
    return cJSON_IsArray(value);
}

static bool read_counts(const cJSON *counts, struct tf_event *event)
{
    for (size_t i = 0; i < COUNT_KINDS; i++) {
        if (!json_get(counts, count_names[i]))
            continue;
        event->counts[i] = json_int(counts, count_names[i], COUNT_UNKNOWN);
        if (event->counts[i] < 0)
            return false;
    }
    return cJSON_IsObject(counts);
}

static bool read_resources(struct arena *arena, const cJSON *list, struct resources *resources)
{
    *resources = (struct resources){0};
    const cJSON *item;
    cJSON_ArrayForEach (item, list) {
        struct resource *resource = ARRAY_ADD(arena, resources);
        *resource = (struct resource){
            .address = json_string(item, "address"),
            .type = json_string(item, "type"),
            .action = json_string(item, "action"),
            .outside = json_bool(item, "outside", false),
            .since = json_int(item, "since", 0),
            .outside_attributes = json_strings(arena, item, "outside_attributes"),
        };
        const cJSON *attributes = json_get(item, "attributes");
        if (!resource->address ||
            (attributes && !read_strings(arena, attributes, &resource->attributes)))
            return false;
    }
    return cJSON_IsArray(list);
}

static bool read_labels(struct arena *arena, const cJSON *map, struct pairs *labels)
{
    if (!cJSON_IsObject(map))
        return false;
    *labels = (struct pairs){0};
    const cJSON *item;
    cJSON_ArrayForEach (item, map) {
        const char *value = scalar_text(arena, item);
        if (value)
            *ARRAY_ADD(arena, labels) = (struct pair){item->string, value};
        else if (!cJSON_IsNull(item))
            return false;
    }
    return true;
}

/* Gives what the member should have been, or NULL if it was that. */
static const char *read_member(struct arena *arena, const cJSON *member, struct tf_event *event)
{
    const char *name = member->string;
    for (size_t i = 0; i < COUNT_OF(text_fields); i++) {
        if (strcmp(name, text_fields[i].name) == 0) {
            const char *text = scalar_text(arena, member);
            *(const char **)((char *)event + text_fields[i].offset) = text_or(text, NULL);
            /* A sender may have a `team` of its own, in any shape; `decide` replaces it. */
            return text || strcmp(name, "team") == 0 ? NULL : "a string";
        }
    }
    if (strcmp(name, "severity") == 0 &&
        !severity_from_name(cJSON_GetStringValue(member), &event->severity))
        return "info, warning, error or critical";
    if (strcmp(name, "time") == 0 && !timestamp_parse(cJSON_GetStringValue(member), &event->time))
        return "an RFC 3339 time with its zone, such as 2024-05-06T07:08:09Z";
    if (strcmp(name, "tags") == 0 && !read_strings(arena, member, &event->tags))
        return "a list of strings";
    if (strcmp(name, "resolves") == 0 && !read_strings(arena, member, &event->resolves))
        return "a list of strings";
    if (strcmp(name, "unchanged") == 0 && !read_strings(arena, member, &event->unchanged))
        return "a list of strings";
    if (strcmp(name, "counts") == 0 && !read_counts(member, event))
        return "an object of numbers, none below zero";
    if (strcmp(name, "resources") == 0 && !read_resources(arena, member, &event->resources))
        return "a list of objects, each with an \"address\" and any \"attributes\" as a list of "
               "names";
    if (strcmp(name, "labels") == 0 && !read_labels(arena, member, &event->labels))
        return "an object of strings";
    return NULL;
}

bool tf_event_read(struct arena *arena, const cJSON *json, struct tf_event *event,
                   struct error *error)
{
    if (!cJSON_IsObject(json))
        return error_set(error, "an event must be an object");
    if (json_get(json, "kind")) {
        if (!kind_from_name(json_string(json, "kind"), &event->kind))
            return error_set(error, "\"kind\" must be a known kind of event, such as run.failed");
        event->severity = kind_severity(event->kind);
    }
    const cJSON *member;
    cJSON_ArrayForEach (member, json) {
        const char *expected = cJSON_IsNull(member) ? NULL : read_member(arena, member, event);
        if (expected)
            return error_set(error, "\"%s\" must be %s", member->string, expected);
    }
    return true;
}
