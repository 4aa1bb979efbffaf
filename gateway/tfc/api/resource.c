/* Reads JSON:API documents, and the facts of workspaces and runs in them. */
#include "tfbell/gateway/tfc_api.h"

#include <stdio.h>
#include <string.h>

#include "tfbell/base/table.h"
#include "tfbell/base/timestamp.h"

struct index_key {
    char text[160];
};

static struct index_key key_of(const cJSON *resource)
{
    struct index_key key;
    snprintf(key.text, sizeof key.text, "%s %s", text_or(tfc_id(resource), ""),
             text_or(json_string(resource, "type"), ""));
    return key;
}

static void clear_index(void *index)
{
    table_clear(index, NULL);
}

void tfc_reply_adopt(struct tfc_reply *reply, const cJSON *document)
{
    struct table *index = ARENA_NEW(reply->arena, struct table);
    arena_defer(reply->arena, clear_index, index);
    const cJSON *included = json_array(document, "included");
    cJSON *resource;
    cJSON_ArrayForEach (resource, included)
        table_put(index, key_of(resource).text, resource);
    reply->document = document;
    reply->data = json_get(document, "data");
    reply->included = index;
}

bool tfc_reply_has_more(const struct tfc_reply *reply)
{
    const cJSON *pagination = json_object(json_object(reply->document, "meta"), "pagination");
    return cJSON_GetArraySize(reply->data) > 0 &&
           (json_get(pagination, "next-page") ||
            json_string(json_object(reply->document, "links"), "next"));
}

void tfc_reply_add_ids(struct arena *arena, const struct tfc_reply *page, struct strings *ids)
{
    const cJSON *resource;
    cJSON_ArrayForEach (resource, page->data)
        if (tfc_id(resource))
            strings_add_once(arena, ids, arena_strdup(arena, tfc_id(resource)));
}

bool tfc_reply_is_denial(const struct tfc_reply *reply)
{
    return reply->status == 403 || reply->status == 404;
}

bool tfc_reply_is_rejection(const struct tfc_reply *reply)
{
    return reply->status == 400 || reply->status == 422;
}

const char *tfc_path(struct arena *arena, const char *pattern, ...)
{
    struct buffer path = {0};
    va_list arguments;
    va_start(arguments, pattern);
    for (const char *hole; (hole = strstr(pattern, "%s")); pattern = hole + 2) {
        buffer_add_bytes(&path, pattern, (size_t)(hole - pattern));
        text_add_percent_encoded(&path, text_or(va_arg(arguments, const char *), ""));
    }
    va_end(arguments);
    buffer_add(&path, pattern);
    return buffer_finish(&path, arena);
}

const char *tfc_id(const cJSON *resource)
{
    return json_string(resource, "id");
}

const cJSON *tfc_attributes(const cJSON *resource)
{
    return json_object(resource, "attributes");
}

const char *tfc_string(const cJSON *resource, const char *attribute)
{
    return json_string(tfc_attributes(resource), attribute);
}

bool tfc_flag(const cJSON *resource, const char *attribute)
{
    return json_bool(tfc_attributes(resource), attribute, false);
}

int64_t tfc_time(const cJSON *resource, const char *attribute)
{
    int64_t time;
    return timestamp_parse(tfc_string(resource, attribute), &time) ? time : 0;
}

const cJSON *tfc_relation(const cJSON *resource, const char *name)
{
    return json_get(json_object(json_object(resource, "relationships"), name), "data");
}

const cJSON *tfc_included(const struct tfc_reply *reply, const cJSON *reference)
{
    return reply && reply->included && tfc_id(reference)
               ? table_get(reply->included, key_of(reference).text)
               : NULL;
}

const cJSON *tfc_related(const struct tfc_reply *reply, const cJSON *resource, const char *name)
{
    return tfc_included(reply, tfc_relation(resource, name));
}

static void add_binding(struct arena *arena, struct strings *tags, const cJSON *binding)
{
    const char *key = tfc_string(binding, "key"), *value = tfc_string(binding, "value");
    if (key)
        strings_add_once(arena, tags,
                         value ? arena_printf(arena, "%s:%s", key, value)
                               : arena_strdup(arena, key));
}

struct tfc_facts tfc_workspace_facts(struct arena *arena, const struct tfc_reply *reply,
                                     const cJSON *workspace)
{
    struct tfc_facts facts = {
        .id = arena_strdup(arena, tfc_id(workspace)),
        .name = arena_strdup(arena, tfc_string(workspace, "name")),
        .organization = arena_strdup(arena, tfc_id(tfc_relation(workspace, "organization"))),
        .project =
            arena_strdup(arena, tfc_string(tfc_related(reply, workspace, "project"), "name")),
        .project_id = arena_strdup(arena, tfc_id(tfc_relation(workspace, "project"))),
    };
    const char *mode = tfc_string(workspace, "execution-mode");
    if (!mode || text_equal(mode, "agent")) {
        facts.pool_id = arena_strdup(arena, tfc_id(tfc_relation(workspace, "agent-pool")));
        facts.pool =
            arena_strdup(arena, tfc_string(tfc_related(reply, workspace, "agent-pool"), "name"));
    }

    const cJSON *names = json_array(tfc_attributes(workspace), "tag-names");
    const cJSON *bindings = tfc_relation(workspace, "effective-tag-bindings"), *item;
    cJSON_ArrayForEach (item, names)
        if (cJSON_IsString(item))
            strings_add_once(arena, &facts.tags, arena_strdup(arena, item->valuestring));
    facts.lacks_bindings = !cJSON_IsArray(bindings);
    cJSON_ArrayForEach (item, bindings) {
        facts.lacks_bindings |= !tfc_included(reply, item);
        add_binding(arena, &facts.tags, tfc_included(reply, item));
    }
    strings_sort(&facts.tags);
    return facts;
}

void tfc_facts_add_bindings(struct arena *arena, struct tfc_facts *facts,
                            const struct tfc_reply *reply)
{
    const cJSON *binding;
    cJSON_ArrayForEach (binding, reply->data)
        add_binding(arena, &facts->tags, binding);
    strings_sort(&facts->tags);
}

void tfc_facts_apply(struct arena *arena, const struct tfc_facts *facts, struct tf_event *event)
{
    event->described |= facts->id && !facts->lacks_bindings;
    event->project = text_or(event->project, facts->project);
    for (size_t i = 0; i < facts->tags.count; i++)
        strings_add_once(arena, &event->tags, facts->tags.items[i]);
    if (!pairs_get(&event->labels, LABEL_POOL))
        pairs_set(arena, &event->labels, LABEL_POOL, facts->pool);
}
