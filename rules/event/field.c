/* The one list of the names by which rules refer to an event's fields. */
#include "field.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "tfbell/base/timestamp.h"

enum field_type {
    FIELD_TEXT,
    FIELD_KIND,
    FIELD_SEVERITY,
    FIELD_DRIFT,
    FIELD_TIME,
    FIELD_COUNT,
    FIELD_LABEL,
    FIELD_TAG_VALUE,
    FIELD_STRINGS,
    FIELD_RESOURCES,
};

struct field_spec {
    const char *name; /* one that ends in a dot is followed by a key */
    unsigned uses;
    enum field_type type;
    size_t offset; /* in the event; for FIELD_RESOURCES, in each resource */
};

#define IN_BOTH (FIELD_IN_MATCH | FIELD_IN_TEMPLATE)
#define AT(member) offsetof(struct tf_event, member)

static const struct field_spec specs[] = {
    {"workspace", IN_BOTH, FIELD_TEXT, AT(workspace)},
    {"organization", IN_BOTH, FIELD_TEXT, AT(organization)},
    {"project", IN_BOTH, FIELD_TEXT, AT(project)},
    {"team", IN_BOTH, FIELD_TEXT, AT(team)},
    {"source", IN_BOTH, FIELD_TEXT, AT(source)},
    {"kind", IN_BOTH, FIELD_KIND, 0},
    {"severity", IN_BOTH, FIELD_SEVERITY, 0},
    {"trigger", IN_BOTH, FIELD_TEXT, AT(trigger)},
    {"status", IN_BOTH, FIELD_TEXT, AT(status)},
    {"phase", IN_BOTH, FIELD_TEXT, AT(phase)},
    {"actor", IN_BOTH, FIELD_TEXT, AT(actor)},
    {"message", IN_BOTH, FIELD_TEXT, AT(message)},
    {"labels.", IN_BOTH, FIELD_LABEL, 0},
    {"tag.", IN_BOTH, FIELD_TAG_VALUE, 0},

    {"tag", FIELD_IN_MATCH, FIELD_STRINGS, AT(tags)},
    {"resource", FIELD_IN_MATCH, FIELD_RESOURCES, offsetof(struct resource, address)},
    {"resource_type", FIELD_IN_MATCH, FIELD_RESOURCES, offsetof(struct resource, type)},

    {"id", FIELD_IN_TEMPLATE, FIELD_TEXT, AT(id)},
    {"run_id", FIELD_IN_TEMPLATE, FIELD_TEXT, AT(run_id)},
    {"title", FIELD_IN_TEMPLATE, FIELD_TEXT, AT(title)},
    {"url", FIELD_IN_TEMPLATE, FIELD_TEXT, AT(url)},
    {"problem", FIELD_IN_TEMPLATE, FIELD_TEXT, AT(problem)},
    {"drift", FIELD_IN_TEMPLATE, FIELD_DRIFT, 0},
    {"time", FIELD_IN_TEMPLATE, FIELD_TIME, 0},
    {"counts.add", FIELD_IN_TEMPLATE, FIELD_COUNT, AT(counts[COUNT_ADD])},
    {"counts.change", FIELD_IN_TEMPLATE, FIELD_COUNT, AT(counts[COUNT_CHANGE])},
    {"counts.destroy", FIELD_IN_TEMPLATE, FIELD_COUNT, AT(counts[COUNT_DESTROY])},
    {"counts.drifted", FIELD_IN_TEMPLATE, FIELD_COUNT, AT(counts[COUNT_DRIFTED])},
    {"counts.checks_failed", FIELD_IN_TEMPLATE, FIELD_COUNT, AT(counts[COUNT_CHECKS_FAILED])},
    {"tags", FIELD_IN_TEMPLATE, FIELD_STRINGS, AT(tags)},
    {"resolves", FIELD_IN_TEMPLATE, FIELD_STRINGS, AT(resolves)},
    {"resources", FIELD_IN_TEMPLATE, FIELD_RESOURCES, offsetof(struct resource, address)},
};

static bool takes_key(const struct field_spec *spec)
{
    return spec->type == FIELD_LABEL || spec->type == FIELD_TAG_VALUE;
}

/* Refuses the filters of other template languages, which would read as a key that is never set. */
static bool is_key(const char *key)
{
    return *key && !strpbrk(key, "{}|\n");
}

bool field_find(const char *name, enum field_use use, struct field *field)
{
    for (const struct field_spec *spec = specs; spec < specs + COUNT_OF(specs); spec++) {
        if (!(spec->uses & use) || !text_starts_with(name, spec->name))
            continue;
        const char *rest = name + strlen(spec->name);
        if (takes_key(spec) ? is_key(rest) : *rest == '\0') {
            *field = (struct field){spec, rest};
            return true;
        }
    }
    return false;
}

bool field_is_list(const struct field *field)
{
    return field->spec->type == FIELD_STRINGS || field->spec->type == FIELD_RESOURCES;
}

void field_candidates(struct arena *arena, const char *word, enum field_use use,
                      struct strings *names)
{
    const char *dot = strchr(word, '.');
    const char *key = dot && is_key(dot + 1) ? dot + 1 : "NAME";

    for (const struct field_spec *spec = specs; spec < specs + COUNT_OF(specs); spec++) {
        if (spec->uses & use)
            strings_add(arena, names,
                        takes_key(spec) ? arena_printf(arena, "%s%s", spec->name, key)
                                        : spec->name);
    }
}

static const void *member_of(const void *owner, const struct field *field)
{
    return (const char *)owner + field->spec->offset;
}

static const char *only_value(const struct field *field, const struct tf_event *event,
                              struct field_cursor *cursor)
{
    switch (field->spec->type) {
    case FIELD_KIND:
        return kind_names[event->kind];
    case FIELD_SEVERITY:
        return severity_names[event->severity];
    case FIELD_DRIFT:
        return event->kind == KIND_DRIFT_DETECTED ? "true" : "false";
    case FIELD_LABEL:
        return pairs_get(&event->labels, field->key);
    case FIELD_TIME: {
        struct time_text time = timestamp_format(event->time);
        snprintf(cursor->scratch, sizeof(cursor->scratch), "%s", time.text);
        return event->time ? cursor->scratch : NULL;
    }
    case FIELD_COUNT: {
        const int64_t *count = member_of(event, field);
        snprintf(cursor->scratch, sizeof(cursor->scratch), "%" PRId64, *count);
        return *count == COUNT_UNKNOWN ? NULL : cursor->scratch;
    }
    default:
        return *(const char *const *)member_of(event, field);
    }
}

static const char *next_tag_value(const char *key, const struct strings *tags, size_t *index)
{
    size_t length = strlen(key);

    while (*index < tags->count) {
        const char *tag = tags->items[(*index)++];
        if (strncasecmp(tag, key, length) == 0 && tag[length] == ':')
            return tag + length + 1;
    }
    return NULL;
}

static const char *next_of_resources(const struct field *field, const struct resources *resources,
                                     size_t *index)
{
    while (*index < resources->count) {
        const char *const *value = member_of(&resources->items[(*index)++], field);
        if (*value)
            return *value;
    }
    return NULL;
}

const char *field_next(const struct field *field, const struct tf_event *event,
                       struct field_cursor *cursor)
{
    switch (field->spec->type) {
    case FIELD_STRINGS: {
        const struct strings *list = member_of(event, field);
        return cursor->index < list->count ? list->items[cursor->index++] : NULL;
    }
    case FIELD_TAG_VALUE:
        return next_tag_value(field->key, &event->tags, &cursor->index);
    case FIELD_RESOURCES:
        return next_of_resources(field, &event->resources, &cursor->index);
    default:
        return cursor->index++ == 0 ? only_value(field, event, cursor) : NULL;
    }
}
