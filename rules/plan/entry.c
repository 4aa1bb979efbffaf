/* What one entry of a plan does, and to which attributes. Values are compared by fingerprint, so
 * none is kept and their size does not matter. */
#include "entry.h"

#include <string.h>

/* Past this many top-level attributes, which of them changed is unknown. */
#define MAX_ATTRIBUTES 2000
#define HELM_OBJECTS "resources"

struct attribute {
    uint64_t before, after;
    uint64_t essence_before, essence_after;
    bool was_sensitive, is_sensitive;
    bool unknown; /* in whole or in part, until the apply */
    bool forces_replacement;
};

static bool is(const char *text, const char *word)
{
    return strcmp(text, word) == 0;
}

static unsigned action_named(const char *word)
{
    if (is(word, "no-op") || is(word, "read"))
        return PLAN_NOTHING;
    return is(word, "create")   ? PLAN_CREATE
           : is(word, "update") ? PLAN_UPDATE
           : is(word, "delete") ? PLAN_DELETE
           : is(word, "forget") ? PLAN_FORGET
                                : PLAN_OTHER;
}

static bool is_release(const struct plan_entry *entry)
{
    return text_equal(entry->type, "helm_release");
}

/* NULL if there is no need or no room for it. */
static struct attribute *attribute_in(struct plan_entry *entry, struct table *table,
                                      const char *name)
{
    if ((entry->actions == PLAN_NOTHING && !is_release(entry)) || !*name)
        return NULL;
    struct attribute *attribute = table_get(table, name);
    if (attribute)
        return attribute;
    if (table->count == MAX_ATTRIBUTES) {
        entry->too_many_attributes = true;
        return NULL;
    }
    attribute = ARENA_NEW(entry->arena, struct attribute);
    table_put(table, name, attribute);
    return attribute;
}

static void take_attribute(struct attribute *attribute, const char *part,
                           const struct scan_value *value)
{
    if (is(part, "before")) {
        attribute->before = value->fingerprint;
        attribute->essence_before = value->essence;
    } else if (is(part, "after")) {
        attribute->after = value->fingerprint;
        attribute->essence_after = value->essence;
    } else if (is(part, "after_unknown")) {
        attribute->unknown = value->holds_true;
    } else if (is(part, "before_sensitive")) {
        attribute->was_sensitive = value->holds_true;
    } else if (is(part, "after_sensitive")) {
        attribute->is_sensitive = value->holds_true;
    } else if (is(part, "replace_paths")) {
        attribute->forces_replacement = true;
    }
}

/* `path` starts within `change`, and has `depth` steps. */
static void take_change(struct plan_entry *entry, const struct scan_step *path, size_t depth,
                        const struct scan_value *value)
{
    const char *part = path[0].key;
    struct attribute *attribute = NULL;
    if (depth == 1 && value->type == SCAN_OBJECT) {
        entry->imported |= is(part, "importing");
        entry->has_before |= is(part, "before");
        entry->has_after |= is(part, "after");
    } else if (depth == 2 && is(part, "actions")) {
        entry->actions |= action_named(value->text);
    } else if (depth == 2) {
        attribute = attribute_in(entry, &entry->attributes, path[1].key);
    } else if (depth == 3 && is(part, "replace_paths") && path[2].index == 0) {
        attribute = attribute_in(entry, &entry->attributes, value->text);
    } else if (depth == 3 && is_release(entry) && is(path[1].key, HELM_OBJECTS)) {
        attribute = attribute_in(entry, &entry->objects, path[2].key);
    }
    if (attribute)
        take_attribute(attribute, part, value);
}

static void take_text(struct plan_entry *entry, const char *key, const struct scan_value *value)
{
    if (is(key, "address") && !entry->address) {
        entry->address = arena_strdup(entry->arena, value->text);
        entry->identity = value->fingerprint;
    } else if (is(key, "type") && !entry->type) {
        entry->type = arena_strdup(entry->arena, value->text);
    } else if (is(key, "deposed") && !entry->deposed) {
        entry->deposed = arena_strdup(entry->arena, value->text);
    }
    entry->is_unmanaged |= is(key, "mode") && !is(value->text, "managed");
    entry->moved |= is(key, "previous_address");
}

void plan_entry_take(struct plan_entry *entry, const struct scan_value *value)
{
    const struct scan_step *path = value->path + PLAN_ENTRY_DEPTH;
    size_t depth = value->depth - PLAN_ENTRY_DEPTH;
    if (!entry->arena)
        entry->arena = arena_new();
    if (depth == 1 && value->type == SCAN_STRING && *value->text)
        take_text(entry, path->key, value);
    else if (depth > 1 && is(path->key, "change"))
        take_change(entry, path + 1, depth - 1, value);
}

void plan_entry_clear(struct plan_entry *entry)
{
    table_clear(&entry->attributes, NULL);
    table_clear(&entry->objects, NULL);
    arena_free(entry->arena);
    *entry = (struct plan_entry){0};
}

static bool is_replacement(const struct plan_entry *entry)
{
    return (entry->actions & PLAN_CREATE) && (entry->actions & (PLAN_DELETE | PLAN_FORGET));
}

const char *plan_entry_action(const struct plan_entry *entry)
{
    if (entry->is_unmanaged)
        return NULL;
    if (is_replacement(entry))
        return "replace";
    switch (entry->actions) {
    case PLAN_NOTHING:
        return entry->imported ? "import" : entry->moved ? "move" : NULL;
    case PLAN_CREATE:
        return "create";
    case PLAN_UPDATE:
        return "update";
    case PLAN_DELETE:
        return "delete";
    case PLAN_FORGET:
        return "forget";
    default:
        return "change";
    }
}

struct comparison {
    struct arena *arena;
    bool is_replacement, essential;
    struct strings changed, marked;
    bool any_emptied; /* an attribute went between null and an empty value */
};

static void compare(const char *name, void *value, void *context)
{
    const struct attribute *attribute = value;
    struct comparison *comparison = context;
    /* A new object's id and all else that is computed are unknown, which is no news. */
    if (comparison->is_replacement && attribute->unknown && !attribute->after &&
        !attribute->forces_replacement)
        return;
    bool differs = attribute->before != attribute->after;
    bool is_emptied = differs && attribute->essence_before == attribute->essence_after;
    comparison->any_emptied |= is_emptied;
    if ((differs && !(is_emptied && comparison->essential)) || attribute->unknown ||
        attribute->forces_replacement)
        strings_add(comparison->arena, &comparison->changed, name);
    else if (attribute->was_sensitive != attribute->is_sensitive)
        strings_add(comparison->arena, &comparison->marked, name);
}

static struct comparison compare_all(const struct plan_entry *entry, const struct table *table,
                                     bool essential)
{
    struct comparison comparison = {
        .arena = entry->arena, .is_replacement = is_replacement(entry), .essential = essential};
    if (entry->has_before && entry->has_after && !entry->too_many_attributes)
        table_each(table, compare, &comparison);
    return comparison;
}

void plan_entry_end(struct plan_entry *entry)
{
    if (entry->actions != PLAN_UPDATE)
        return;
    struct comparison comparison = compare_all(entry, &entry->attributes, true);
    if (comparison.any_emptied && !comparison.changed.count && !comparison.marked.count)
        entry->actions = PLAN_NOTHING;
}

/* False if the plan does not tell which differ. The keys of a sensitive map are values. */
static bool add_changed_objects(struct arena *arena, const struct plan_entry *entry,
                                struct strings *names)
{
    const struct attribute *map = table_get(&entry->attributes, HELM_OBJECTS);
    if (!map->essence_before || !map->after || map->was_sensitive || map->is_sensitive)
        return false;
    struct strings keys = compare_all(entry, &entry->objects, true).changed;
    for (size_t i = 0; i < keys.count; i++)
        strings_add(
            arena, names,
            arena_printf(arena, HELM_OBJECTS "[%s]", scan_decode(entry->arena, keys.items[i])));
    return keys.count > 0;
}

static struct strings changed_attributes(struct arena *arena, const struct plan_entry *entry,
                                         bool essential)
{
    struct comparison comparison = compare_all(entry, &entry->attributes, essential);
    /* Marking a value as sensitive is an update too, though it changes none. */
    const struct strings *names =
        comparison.changed.count ? &comparison.changed : &comparison.marked;
    struct strings decoded = {0};
    for (size_t i = 0; i < names->count; i++)
        if (!is(names->items[i], HELM_OBJECTS) || !add_changed_objects(arena, entry, &decoded))
            strings_add(arena, &decoded, scan_decode(arena, names->items[i]));
    strings_sort(&decoded);
    return decoded;
}

struct resource plan_entry_resource(struct arena *arena, const struct plan_entry *entry,
                                    bool essential)
{
    /* A deposed object shares its address with the one that took its place. */
    const char *address = entry->deposed ? arena_printf(entry->arena, "%s (deposed %s)",
                                                        entry->address, entry->deposed)
                                         : entry->address;
    return (struct resource){
        .address = scan_decode(arena, address),
        .type = entry->type ? scan_decode(arena, entry->type) : NULL,
        .action = plan_entry_action(entry),
        .attributes = entry->actions == PLAN_NOTHING ? (struct strings){0}
                                                     : changed_attributes(arena, entry, essential),
    };
}

bool plan_entry_is_opaque_release(const struct plan_entry *entry)
{
    const struct attribute *map = table_get(&entry->attributes, HELM_OBJECTS);
    return is_release(entry) && entry->has_before && entry->has_after &&
           (!map || (!map->essence_before && !map->essence_after));
}
