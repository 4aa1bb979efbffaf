/* Each list is a record of its own, so a new member rewrites only those of its destinations. */
#include "storm_list.h"

#include "tfbell/rules/decide.h"

/* Each problem knows its own storm, which is how all the members are found. */
#define LISTED_MEMBERS 50

static const char *list_key(struct arena *arena, const char *storm, const char *destination)
{
    return arena_printf(arena, STORM_LIST_PREFIX "%s/%s", storm, destination);
}

static struct storm_list decode(struct arena *arena, const char *record)
{
    const cJSON *json = json_parse_stored(arena, record);
    struct storm_list list = {
        .name = json_string(json, "name"),
        .rule = json_string(json, "rule"),
        .total = json_int(json, "total", 0),
        .reported = json_int(json, "reported", 0),
    };
    severity_from_name(json_string(json, "severity"), &list.severity);
    const cJSON *members = json_array(json, "members"), *item;
    cJSON_ArrayForEach (item, members) {
        struct tf_event member = tf_event_of(KIND_OTHER);
        struct error error;
        if (tf_event_read(arena, item, &member, &error))
            *ARRAY_ADD(arena, &list.members) = member;
    }
    return list;
}

static void take_all_members(struct arena *arena, struct storm_list *list,
                             const struct storm *storm)
{
    list->total = storm->total;
    list->members.count = 0;
    for (size_t i = 0; i < storm->members.count; i++)
        *ARRAY_ADD(arena, &list->members) = storm->members.items[i];
}

struct storm_list storm_list_load(struct ledger *ledger, const struct subject *storm,
                                  const char *destination)
{
    const char *key = list_key(ledger->arena, storm->key, destination);
    struct storm_list list = decode(ledger->arena, ledger_get(ledger, key));
    if (!text_equal(list.name, storm->storm.name)) {
        list = (struct storm_list){.name = storm->storm.name};
        /* A fallback has heard of a storm without a list of its own, and so has any destination
         * that release 0.1.0 told. */
        if (problem_told(storm->problems.items, destination)) {
            list.severity = storm->problems.items->severity;
            list.reported = storm->storm.total;
            take_all_members(ledger->arena, &list, &storm->storm);
        }
    } else if (storm->storm.unlisted) {
        take_all_members(ledger->arena, &list, &storm->storm);
    }
    list.key = key;
    return list;
}

void storm_list_save(struct ledger *ledger, const struct storm_list *list)
{
    struct buffer out = {0};
    json_open(&out, NULL, '{');
    json_put_string(&out, "name", list->name);
    json_put_optional(&out, "rule", list->rule);
    json_put_string(&out, "severity", severity_names[list->severity]);
    json_put_int(&out, "total", list->total);
    json_put_int(&out, "reported", list->reported);
    json_open(&out, "members", '[');
    for (size_t i = 0; i < list->members.count; i++)
        tf_event_write_brief(&out, NULL, &list->members.items[i]);
    json_close(&out, ']');
    json_close(&out, '}');
    ledger_put(ledger, list->key, buffer_finish(&out, ledger->arena), 0);
}

void storm_list_name(struct arena *arena, struct tf_events *members, const struct tf_event *event)
{
    if (members->count >= LISTED_MEMBERS)
        return;
    struct tf_event *member = ARRAY_ADD(arena, members);
    *member = tf_event_of(event->kind);
    member->id = event->id;
    member->severity = event->severity;
    member->organization = event->organization;
    member->workspace = event->workspace;
    member->title = event->title;
    member->url = event->url;
    member->time = event->time;
}

void storm_list_show(struct arena *arena, const struct storm_list *list, struct notice *notice,
                     enum member_state state)
{
    notice->total = list->total;
    notice->members.count = 0;
    for (size_t i = 0; i < list->members.count; i++)
        *ARRAY_ADD(arena, &notice->members) = (struct member){state, list->members.items[i]};
}

const char *decide_members_key(struct arena *arena, const char *destination,
                               const struct notice *notice)
{
    if (notice->event.kind != KIND_STORM_STARTED || !notice->opens || notice->members.count == 0)
        return NULL;
    return list_key(arena, problem_subject_key(arena, notice->opens),
                    text_or(notice->instead_of, destination));
}

void decide_members(struct arena *arena, struct notice *notice, const char *record)
{
    struct storm_list list = decode(arena, record);
    /* A later storm of the same rule has the same key, and other members. */
    if (list.members.count > 0 &&
        text_equal(list.members.items[0].id, notice->members.items[0].event.id))
        storm_list_show(arena, &list, notice, MEMBER_NEW);
}
