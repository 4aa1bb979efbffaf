/* Events: making, copying, and admitting them within their limits. */
#include "tfbell/rules/event.h"

#include <string.h>

#include "tfbell/base/hash.h"
#include "tfbell/base/timestamp.h"

/* One event is copied into a record, the history and every queue, so each part has a limit. */
#define MAX_NAME 256
#define MAX_TITLE 300
#define MAX_MESSAGE 8000
#define MAX_URL 2000
#define MAX_TAGS 100
#define MAX_LABELS 50
#define MAX_LABEL 2000
#define MAX_RESOURCES 1000
#define MAX_RESOURCE_BYTES (400 << 10) /* so that, however escaped, it fits in one request */
#define MAX_ADDRESS 1000
#define MAX_UNCHANGED 300
/* A sender's times keep their order even if this host's clock is this far behind. */
#define MAX_CLOCK_LEAD (5 * MINUTE)

const char *const count_names[] = {"add", "change", "destroy", "drifted", "checks_failed", NULL};

struct tf_event tf_event_of(enum kind kind)
{
    struct tf_event event = {.kind = kind, .severity = kind_severity(kind)};
    for (size_t i = 0; i < COUNT_KINDS; i++)
        event.counts[i] = COUNT_UNKNOWN;
    return event;
}

static struct strings fork_strings(struct arena *arena, const struct strings *strings)
{
    struct strings fork = {0};
    for (size_t i = 0; i < strings->count; i++)
        strings_add(arena, &fork, strings->items[i]);
    return fork;
}

struct tf_event tf_event_fork(struct arena *arena, const struct tf_event *event)
{
    struct tf_event fork = *event;
    fork.tags = fork_strings(arena, &event->tags);
    fork.resolves = fork_strings(arena, &event->resolves);
    fork.unchanged = fork_strings(arena, &event->unchanged);
    fork.labels = (struct pairs){0};
    for (size_t i = 0; i < event->labels.count; i++)
        *ARRAY_ADD(arena, &fork.labels) = event->labels.items[i];
    fork.resources = (struct resources){0};
    for (size_t i = 0; i < event->resources.count; i++) {
        struct resource *resource = ARRAY_ADD(arena, &fork.resources);
        *resource = event->resources.items[i];
        resource->attributes = fork_strings(arena, &resource->attributes);
        resource->outside_attributes = fork_strings(arena, &resource->outside_attributes);
    }
    return fork;
}

const struct tf_event *tf_event_keep(struct arena *arena, const struct tf_event *event)
{
    struct tf_event *kept = ARENA_NEW(arena, struct tf_event);
    *kept = *event;
    return kept;
}

static void own(struct arena *arena, const char **texts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        texts[i] = arena_strdup(arena, texts[i]);
}

struct tf_event tf_event_copy(struct arena *arena, const struct tf_event *event)
{
    struct tf_event copy = tf_event_fork(arena, event);
    const char **texts[] = {
        &copy.id,           &copy.source,    &copy.trigger, &copy.status,  &copy.organization,
        &copy.project,      &copy.workspace, &copy.run_id,  &copy.phase,   &copy.actor,
        &copy.title,        &copy.message,   &copy.url,     &copy.problem, &copy.assessment_id,
        &copy.workspace_id, &copy.team};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        own(arena, texts[i], 1);
    own(arena, copy.tags.items, copy.tags.count);
    own(arena, copy.resolves.items, copy.resolves.count);
    own(arena, copy.unchanged.items, copy.unchanged.count);
    for (size_t i = 0; i < copy.labels.count; i++) {
        own(arena, &copy.labels.items[i].name, 1);
        own(arena, &copy.labels.items[i].value, 1);
    }
    for (size_t i = 0; i < copy.resources.count; i++) {
        struct resource *resource = &copy.resources.items[i];
        own(arena, &resource->address, 1);
        own(arena, &resource->type, 1);
        own(arena, &resource->action, 1);
        own(arena, resource->attributes.items, resource->attributes.count);
        own(arena, resource->outside_attributes.items, resource->outside_attributes.count);
    }
    return copy;
}

/* One short line, or NULL if nothing is left. */
static const char *tidy(struct arena *arena, const char *text, size_t limit)
{
    return text_or(text_shorten(arena, text_one_line(arena, text), limit), NULL);
}

static struct strings tidy_names(struct arena *arena, const struct strings *names, size_t limit)
{
    struct strings kept = {0};
    for (size_t i = 0; i < names->count && kept.count < limit; i++) {
        const char *name = tidy(arena, names->items[i], MAX_NAME);
        if (name)
            strings_add(arena, &kept, name);
    }
    return kept;
}

static struct pairs tidy_labels(struct arena *arena, const struct pairs *labels)
{
    struct pairs kept = {0};
    for (size_t i = 0; i < labels->count && kept.count < MAX_LABELS; i++) {
        const char *name = tidy(arena, labels->items[i].name, MAX_NAME);
        if (name)
            pairs_set(arena, &kept, name,
                      text_or(text_shorten(arena, labels->items[i].value, MAX_LABEL), NULL));
    }
    return kept;
}

static size_t size_of(const struct resource *resource)
{
    size_t size = strlen(resource->address) + strlen(text_or(resource->type, "")) +
                  strlen(text_or(resource->action, ""));
    for (size_t i = 0; i < resource->attributes.count; i++)
        size += strlen(resource->attributes.items[i]) + 2;
    for (size_t i = 0; i < resource->outside_attributes.count; i++)
        size += strlen(resource->outside_attributes.items[i]) + 2;
    return size;
}

static struct resources tidy_resources(struct arena *arena, const struct resources *resources)
{
    struct resources kept = {0};
    size_t size = 0;
    for (size_t i = 0;
         i < resources->count && kept.count < MAX_RESOURCES && size < MAX_RESOURCE_BYTES; i++) {
        const struct resource *resource = &resources->items[i];
        const char *address = tidy(arena, resource->address, MAX_ADDRESS);
        if (!address)
            continue;
        *ARRAY_ADD(arena, &kept) = (struct resource){
            .address = address,
            .type = tidy(arena, resource->type, MAX_NAME),
            .action = tidy(arena, resource->action, MAX_NAME),
            .attributes = tidy_names(arena, &resource->attributes, EVENT_MAX_ATTRIBUTES),
            .outside = resource->outside,
            .outside_attributes =
                tidy_names(arena, &resource->outside_attributes, EVENT_MAX_ATTRIBUTES),
        };
        size += size_of(&kept.items[kept.count - 1]);
    }
    return kept;
}

/* A URL that is too long is dropped rather than cut, and so is any scheme but http(s), which could
 * run code. */
static const char *tidy_url(struct arena *arena, const char *url)
{
    url = text_one_line(arena, url);
    return text_is_web_url(url) && strlen(url) <= MAX_URL ? url : NULL;
}

void tf_event_admit(struct arena *arena, struct tf_event *event, const char *source,
                    const char *identity, int64_t now)
{
    event->source = arena_strdup(arena, source);
    event->id = arena_printf(arena, "evt_%s", HASH_OF(source, identity).text);
    event->problem = NULL;
    event->resolves = (struct strings){0};
    event->undated = event->time <= 0 || event->time - MAX_CLOCK_LEAD > now;
    if (event->undated)
        event->time = now;

    const char **names[] = {&event->trigger,     &event->status,    &event->organization,
                            &event->project,     &event->workspace, &event->run_id,
                            &event->phase,       &event->actor,     &event->assessment_id,
                            &event->workspace_id};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        *names[i] = tidy(arena, *names[i], MAX_NAME);
    event->title = tidy(arena, event->title, MAX_TITLE);
    event->message = text_or(text_shorten(arena, event->message, MAX_MESSAGE), NULL);
    event->url = tidy_url(arena, event->url);
    event->tags = tidy_names(arena, &event->tags, MAX_TAGS);
    event->unchanged = tidy_names(arena, &event->unchanged, MAX_UNCHANGED);
    event->labels = tidy_labels(arena, &event->labels);

    /* When the list of resources is cut, `counts.drifted` keeps the full number. */
    int64_t listed = (int64_t)event->resources.count;
    event->resources = tidy_resources(arena, &event->resources);
    if (event->kind == KIND_DRIFT_DETECTED && listed > 0 &&
        event->counts[COUNT_DRIFTED] == COUNT_UNKNOWN)
        event->counts[COUNT_DRIFTED] = listed;
}

const char *resource_outside_words(struct arena *arena, const struct resource *resource)
{
    static const char words[] = "changed outside Terraform";
    if (!resource->outside || resource->outside_attributes.count == 0)
        return resource->outside ? words : NULL;

    const struct strings *outside = &resource->outside_attributes;
    struct strings rest = {0};
    for (size_t i = 0; i < resource->attributes.count; i++)
        if (!strings_contain(outside, resource->attributes.items[i]))
            strings_add(arena, &rest, resource->attributes.items[i]);
    const char *these = strings_join(arena, outside, ", "),
               *others = strings_join(arena, &rest, ", ");
    if (rest.count == 0)
        return words;
    return strlen(these) <= strlen("all but ") + strlen(others)
               ? arena_printf(arena, "%s %s", these, words)
               : arena_printf(arena, "all but %s %s", others, words);
}

bool tf_event_has_flag(const struct tf_event *event, const char *label)
{
    return text_equal(pairs_get(&event->labels, label), "true");
}

bool tf_event_is_error_label(const struct tf_event *event, const char *label)
{
    return text_equal(label, LABEL_ERROR) ||
           (text_equal(label, LABEL_CAUSE) && pairs_get(&event->labels, LABEL_ERROR));
}
