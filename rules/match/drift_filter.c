/* `ignore_drift`. Only what is known to be noise goes: a resource that is not listed, an update
 * whose attributes are unknown and a pattern that ran past its limits all stay drift. */
#include <string.h>

#include "slips.h"
#include "tfbell/base/timestamp.h"
#include "tfbell/rules/ruleset.h"

#define NAMES_SHOWN 5
#define HELM_OBJECTS "resources" /* each is listed as resources[KEY] */

struct ignore {
    struct patterns workspace, team, tag, resource, resource_type, action, attribute;
    int64_t until; /* 0 if it has no end */
};

struct drift_filter {
    ARRAY(struct ignore) entries;
};

static bool read_patterns(struct option_reader *reader, const struct node *node, void *field)
{
    return patterns_read(reader, node, "ignore_drift", field);
}

static bool read_until(struct option_reader *reader, const struct node *node, void *field)
{
    const char *text = option_read_text(reader, node, "until");
    return text && (option_is_placeholder(text) || timestamp_parse(text, field) ||
                    timestamp_parse(arena_printf(reader->arena, "%sT00:00:00Z", text), field) ||
                    diagnose(reader->diagnostics, node->at,
                             "\"until\" is a date such as 2025-03-01, or a time such as "
                             "2025-03-01T09:00:00+01:00"));
}

#define PATTERNS(key) \
    OPTION(#key, CUSTOM, struct ignore, key), .read = read_patterns, .schema = PATTERNS_SCHEMA

const struct option_spec ignore_drift_options[] = {
    {PATTERNS(workspace), .help = "Only in these workspaces."},
    {PATTERNS(team), .help = "Only in the workspaces of these teams."},
    {PATTERNS(tag), .help = "Only in workspaces that have one of these tags."},
    {PATTERNS(resource), .help = "Only resources with these addresses."},
    {PATTERNS(resource_type), .help = "Only resources of these types."},
    {PATTERNS(action), .help = "Only these actions, such as move or import."},
    {PATTERNS(attribute), .help = "Only these top-level attributes, and only on an update."},
    {OPTION("until", CUSTOM, struct ignore, until), .read = read_until,
     .schema = "{\"type\":\"string\"}", .help = "Only before this date, in UTC, or this time."},
    {0},
};

static void warn_of_paths(struct option_reader *reader, const struct patterns *attributes)
{
    for (size_t i = 0; i < attributes->list.count; i++) {
        const struct written_pattern *written = &attributes->list.items[i];
        if (written->text[0] != '/' && strpbrk(written->text, ".[") &&
            !text_starts_with(written->text, HELM_OBJECTS "["))
            diagnose_warning(reader->diagnostics, written->at,
                             "\"%s\" will match nothing: an attribute is a top-level name, such "
                             "as tags",
                             written->text);
    }
}

static void warn_of_actions(struct option_reader *reader, const struct patterns *actions)
{
    static const char *const known[] = {"create", "update", "replace", "delete", "forget",
                                        "move",   "import", "change",  NULL};
    for (size_t i = 0; i < actions->list.count; i++) {
        const struct written_pattern *written = &actions->list.items[i];
        if (!strpbrk(written->text, "/*?") && text_index(written->text, known) < 0)
            diagnose_warning(reader->diagnostics, written->at,
                             "\"%s\" will match nothing: an action is create, update, replace, "
                             "delete, forget, move or import",
                             written->text);
    }
}

/* An entry with no keys, or only null ones, would ignore all drift everywhere. */
static bool says_anything(const struct node *entry)
{
    for (size_t i = 0; entry->type == NODE_MAP && i < entry->count; i++) {
        if (!entry->values[i]->is_null && !text_equal(entry->keys[i]->text, "until"))
            return true;
    }
    return false;
}

bool drift_filter_read(struct option_reader *reader, const struct node *node,
                       const struct drift_filter **filter)
{
    if (!node || node->is_null || node_length(node) == 0)
        return true;

    struct drift_filter *made = ARENA_NEW(reader->arena, struct drift_filter);
    bool ok = true;
    for (size_t i = 0; i < node_length(node); i++) {
        const struct node *item = node_item(node, i);
        if (!says_anything(item)) {
            ok = diagnose(reader->diagnostics, item->at,
                          "an entry of \"ignore_drift\" says what to ignore, as in "
                          "{resource_type: aws_instance, attribute: tags}");
            continue;
        }
        struct ignore *entry = ARRAY_ADD(reader->arena, &made->entries);
        ok &= options_read(reader, item, ignore_drift_options, entry);
        for (const struct option_spec *row = ignore_drift_options; row->name; row++)
            if (row->read == read_patterns)
                slips_in_patterns(reader, row->name, (const void *)((char *)entry + row->offset));
        warn_of_paths(reader, &entry->attribute);
        warn_of_actions(reader, &entry->action);
    }
    *filter = made;
    return ok;
}

/* A key that was left out holds for everything. */
static bool holds(const struct patterns *patterns, const char *value)
{
    return patterns->list.count == 0 || patterns_test(patterns, value) == MATCH_YES;
}

static bool covers(const struct ignore *entry, const struct tf_event *event)
{
    bool is_tagged = entry->tag.list.count == 0;
    for (size_t i = 0; i < event->tags.count && !is_tagged; i++)
        is_tagged = holds(&entry->tag, event->tags.items[i]);
    return is_tagged && holds(&entry->workspace, event->workspace) &&
           holds(&entry->team, event->team) && (!entry->until || event->time < entry->until);
}

static void drop_attributes(const struct patterns *ignored, struct strings *attributes)
{
    size_t kept = 0;

    for (size_t i = 0; i < attributes->count; i++) {
        const char *name = attributes->items[i];
        if (!holds(ignored, name) &&
            !(text_starts_with(name, HELM_OBJECTS "[") && holds(ignored, HELM_OBJECTS)))
            attributes->items[kept++] = name;
    }
    attributes->count = kept;
}

/* Takes the ignored attributes out of `resource`, and says whether it goes altogether. */
static bool strip_ignored(const void *context, const struct tf_event *event,
                          struct resource *resource)
{
    const struct drift_filter *filter = context;
    size_t known = resource->attributes.count;

    for (size_t i = 0; i < filter->entries.count; i++) {
        const struct ignore *entry = &filter->entries.items[i];
        if (!covers(entry, event) || !holds(&entry->resource_type, resource->type) ||
            !holds(&entry->resource, resource->address) || !holds(&entry->action, resource->action))
            continue;
        if (entry->attribute.list.count == 0)
            return true;
        if (!text_equal(resource->action, "update"))
            continue;
        drop_attributes(&entry->attribute, &resource->attributes);
        if (resource->outside_attributes.count > 0) {
            drop_attributes(&entry->attribute, &resource->outside_attributes);
            resource->outside = resource->outside_attributes.count > 0;
        }
    }
    return known > 0 && known < EVENT_MAX_ATTRIBUTES && resource->attributes.count == 0;
}

static void count_down(int64_t *count)
{
    if (*count > 0)
        --*count;
}

static void uncount(struct tf_event *event, const char *action)
{
    if (text_equal(action, "replace") || text_equal(action, "create"))
        count_down(&event->counts[COUNT_ADD]);
    if (text_equal(action, "delete"))
        count_down(&event->counts[COUNT_DESTROY]);
    if (text_equal(action, "update"))
        count_down(&event->counts[COUNT_CHANGE]);
}

/* So that `min_destroy` does not fire on what was ignored. A replacement may forget the old object
 * instead, so only what the remaining resources cannot account for is taken off. */
static void uncount_replacements(struct tf_event *event, int64_t ignored, int64_t unlisted)
{
    int64_t possible = unlisted;
    for (size_t i = 0; i < event->resources.count; i++) {
        const char *action = event->resources.items[i].action;
        possible += text_equal(action, "replace") || text_equal(action, "delete");
    }
    for (; ignored > 0 && event->counts[COUNT_DESTROY] > possible; ignored--)
        event->counts[COUNT_DESTROY]--;
}

static void note_ignored(struct buffer *words, size_t *noted, const char *what, const char *address)
{
    if (++*noted <= NAMES_SHOWN)
        buffer_printf(words, "%s%s%s", *noted > 1 ? ", " : "", what, text_or(address, "?"));
}

const char *drift_filter_apply(struct arena *arena, const struct drift_filter *filter,
                               struct tf_event *event)
{
    if (!filter || event->kind != KIND_DRIFT_DETECTED)
        return NULL;
    return drift_take_out(arena, event, strip_ignored, filter);
}

const char *drift_take_out(struct arena *arena, struct tf_event *event, drift_strip *strip,
                           const void *context)
{
    struct resources *resources = &event->resources;
    int64_t unlisted = event->counts[COUNT_DRIFTED] - (int64_t)resources->count;
    struct buffer words = {0};
    size_t noted = 0;
    size_t kept = 0;
    int64_t replacements = 0;

    for (size_t i = 0; i < resources->count; i++) {
        struct resource resource = resources->items[i];
        if (strip(context, event, &resource)) {
            note_ignored(&words, &noted, "", resource.address);
            uncount(event, resource.action);
            replacements += text_equal(resource.action, "replace");
            continue;
        }
        if (resource.attributes.count < resources->items[i].attributes.count)
            note_ignored(&words, &noted, "some attributes of ", resource.address);
        resources->items[kept++] = resource;
    }
    if (noted == 0)
        return NULL;
    if (noted > NAMES_SHOWN)
        buffer_printf(&words, " and %zu more", noted - NAMES_SHOWN);

    resources->count = kept;
    unlisted = unlisted > 0 ? unlisted : 0;
    uncount_replacements(event, replacements, unlisted);
    event->counts[COUNT_DRIFTED] = (int64_t)kept + unlisted;
    if (event->counts[COUNT_DRIFTED] == 0) {
        event->kind = KIND_DRIFT_CLEARED;
        event->severity = kind_severity(event->kind);
        event->title = NULL;
    }
    return buffer_finish(&words, arena);
}
