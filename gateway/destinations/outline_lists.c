/* Lists in messages: an event's resources, and the members of a digest, summary or storm. */
#include <inttypes.h>
#include <string.h>

#include "outline.h"
#include "tfbell/base/timestamp.h"

#define MAX_ITEM 200
#define MAX_ITEM_URL 400
#define MAX_ATTRIBUTES 8
#define MAX_EXAMPLES 3
#define SHORT_HASH 7

static const char *tidy(struct arena *arena, const char *text)
{
    return text_or(text_shorten(arena, text_one_line(arena, text), MAX_ITEM), NULL);
}

static void add_item(struct arena *arena, struct outline_list *list, const char *text,
                     const char *detail, const char *url)
{
    *ARRAY_ADD(arena, &list->items) = (struct outline_item){
        .text = text_or(tidy(arena, text), "?"),
        .detail = tidy(arena, detail),
        .url = url && strlen(url) <= MAX_ITEM_URL ? text_one_line(arena, url) : NULL,
    };
}

/* Starts a list of `count` things, of which `shown` will follow. */
static struct outline_list *add_list(struct arena *arena, struct outline *outline, const char *name,
                                     size_t count, size_t shown)
{
    struct outline_list *list = ARRAY_ADD(arena, &outline->lists);
    list->heading = arena_printf(arena, "%s (%zu)", name, count);
    if (shown < count)
        list->more = arena_printf(arena, "… and %zu more", count - shown);
    return list;
}

/* Deals out the room in turns, so that a long list cannot crowd out a short one. */
static void share_room(const size_t *wanted, size_t *given, size_t lists, size_t room)
{
    for (bool dealt = true; dealt;) {
        dealt = false;
        for (size_t i = 0; i < lists && room > 0; i++) {
            if (given[i] < wanted[i]) {
                given[i]++;
                room--;
                dealt = true;
            }
        }
    }
}

/* "update: ami, tags; changed outside Terraform" */
static const char *describe_change(struct arena *arena, const struct resource *resource)
{
    struct buffer out = {0};
    buffer_add(&out, text_or(resource->action, ""));
    const struct strings *names = &resource->attributes;
    for (size_t i = 0; i < names->count && i < MAX_ATTRIBUTES; i++)
        buffer_printf(&out, "%s%s", i ? ", " : out.length ? ": " : "", names->items[i]);
    if (names->count > MAX_ATTRIBUTES)
        buffer_printf(&out, " and %zu more", names->count - MAX_ATTRIBUTES);

    const char *change = buffer_finish(&out, arena);
    if (!resource->outside)
        return change;
    const char *outside =
        text_shorten(arena, resource_outside_words(arena, resource), MAX_ITEM / 2);
    return arena_printf(arena, "%s%s%s",
                        text_shorten(arena, change, MAX_ITEM - 5 - strlen(outside)),
                        *change ? "; " : "", outside);
}

static void list_addresses(struct arena *arena, struct outline *outline, const char *name,
                           const struct strings *addresses, size_t shown)
{
    if (addresses->count == 0)
        return;
    struct outline_list *list = add_list(arena, outline, name, addresses->count, shown);
    list->code = true;
    for (size_t i = 0; i < shown; i++)
        add_item(arena, list, addresses->items[i], NULL, NULL);
}

void outline_list_resources(struct arena *arena, struct outline *outline,
                            const struct notice *notice, size_t room)
{
    const struct tf_event *event = &notice->event;
    size_t wanted[] = {notice->appeared.count, notice->fixed.count, event->resources.count};
    size_t shown[COUNT_OF(wanted)] = {0};
    share_room(wanted, shown, COUNT_OF(wanted), room);

    list_addresses(arena, outline, "New since last time", &notice->appeared, shown[0]);
    list_addresses(arena, outline, "Fixed since last time", &notice->fixed, shown[1]);
    if (event->resources.count == 0)
        return;

    /* The event's `resources` may be cut short, but its `counts` are complete. */
    size_t count = event->resources.count;
    if (event->kind == KIND_DRIFT_DETECTED && event->counts[COUNT_DRIFTED] > (int64_t)count)
        count = (size_t)event->counts[COUNT_DRIFTED];
    struct outline_list *list = add_list(arena, outline, "Resources", count, shown[2]);
    list->code = true;
    for (size_t i = 0; i < shown[2]; i++) {
        const struct resource *resource = &event->resources.items[i];
        const char *detail = describe_change(arena, resource);
        /* A resource that first drifted in this report needs no date of its own. */
        if (resource->since && event->time - resource->since >= MINUTE)
            detail =
                arena_printf(arena, "%s%ssince %.10s", text_shorten(arena, detail, MAX_ITEM - 20),
                             *detail ? "; " : "", timestamp_format(resource->since).text);
        add_item(arena, list, resource->address, detail, NULL);
    }
}

static bool knows_any_resources(const struct notice *notice)
{
    for (size_t i = 0; i < notice->members.count; i++)
        if (notice->members.items[i].event.resources.count > 0)
            return true;
    return false;
}

/* A drift without resources says so only if other members of the notice have theirs. */
static const char *describe_member(struct arena *arena, const struct notice *notice,
                                   const struct member *member)
{
    const struct tf_event *event = &member->event;
    if (member->state == MEMBER_CLEARED || member->state == MEMBER_ACCEPTED)
        return NULL;
    if (event->resources.count == 0 && event->kind == KIND_DRIFT_DETECTED)
        return knows_any_resources(notice) ? "no details of the resources" : NULL;
    if (event->resources.count == 0)
        return event->actor ? arena_printf(arena, "by %s", event->actor) : NULL;

    struct buffer out = {0};
    for (size_t i = 0; i < event->resources.count && i < MAX_EXAMPLES; i++)
        buffer_printf(&out, "%s%s", i ? ", " : "", event->resources.items[i].address);
    if (event->resources.count > MAX_EXAMPLES)
        buffer_add(&out, ", …");
    return buffer_finish(&out, arena);
}

/* Members are listed by falling severity, so that a cut list loses the mildest. */
static void fill_with_members(struct arena *arena, struct outline_list *list,
                              const struct notice *notice, enum member_state state, size_t shown)
{
    for (int severity = SEVERITY_CRITICAL; severity >= SEVERITY_INFO; severity--) {
        for (size_t i = 0; i < notice->members.count && list->items.count < shown; i++) {
            const struct member *member = &notice->members.items[i];
            const struct tf_event *event = &member->event;
            if (member->state == state && (int)event->severity == severity)
                add_item(arena, list, event->title ? event->title : tf_event_headline(arena, event),
                         describe_member(arena, notice, member), event->url);
        }
    }
}

void outline_list_members(struct arena *arena, struct outline *outline, const struct notice *notice,
                          size_t room)
{
    static const char *const names[] = {[MEMBER_NEW] = "New",
                                        [MEMBER_STILL_OPEN] = "Still open",
                                        [MEMBER_CLEARED] = "Cleared",
                                        [MEMBER_ACCEPTED] = "Accepted"};
    size_t wanted[COUNT_OF(names)] = {0}, shown[COUNT_OF(names)] = {0};
    for (size_t i = 0; i < notice->members.count; i++)
        wanted[notice->members.items[i].state]++;
    share_room(wanted, shown, COUNT_OF(names), room);

    /* Of members that the notice does not carry, the states are unknown: then only the total can
     * be given truthfully. */
    bool complete = notice->total <= (int64_t)notice->members.count;
    int64_t total = complete ? (int64_t)notice->members.count : notice->total, listed = 0;
    for (size_t state = 0; state < COUNT_OF(names); state++) {
        if (wanted[state] == 0 || (!complete && shown[state] == 0))
            continue;
        /* A storm does not record whether a member was cleared, accepted or resolved by hand. */
        const char *name = notice->event.kind == KIND_STORM_ENDED ? "Closed" : names[state];
        struct outline_list *list = add_list(arena, outline, name, wanted[state], shown[state]);
        if (!complete)
            *list = (struct outline_list){.heading = name};
        fill_with_members(arena, list, notice, (enum member_state)state, shown[state]);
        listed += (int64_t)shown[state];
    }
    if (listed < total)
        outline->total = arena_printf(arena,
                                      "%" PRId64 " in all, %" PRId64 " more than are listed here. "
                                      "To see them, run \"tfbell problems\" or \"tfbell events\".",
                                      total, total - listed);
}

void outline_list_origin(struct arena *arena, struct outline *outline, const struct tf_event *event)
{
    const char *pull = pairs_get(&event->labels, LABEL_PULL_REQUEST_URL);
    const char *url = text_or(pull, pairs_get(&event->labels, LABEL_COMMIT_URL));
    if (!text_starts_with(url, "https://") && !text_starts_with(url, "http://"))
        return;
    const char *id = strrchr(url, '/') + 1;
    struct outline_list *list = ARRAY_ADD(arena, &outline->lists);
    list->heading = "From";
    add_item(arena, list,
             pull ? arena_printf(arena, "Pull request %s", id)
                  : arena_printf(arena, "Commit %.*s", (int)text_fit(id, SHORT_HASH), id),
             NULL, url);
}
