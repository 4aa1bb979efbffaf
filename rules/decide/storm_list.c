/* Each list is a record of its own, so a new member rewrites only those of its destinations. */
#include "storm_list.h"

#include <inttypes.h>

#include "tfbell/base/timestamp.h"
#include "tfbell/rules/decide.h"

/* Each problem knows its own storm, which is how all the members are found. */
#define LISTED_MEMBERS 50
#define COUNTED_CAUSES 20
#define SHOWN_CAUSES 3
/* A storm's end deletes only the lists that were sent. */
#define UNSENT_LIFETIME (7 * DAY)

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
    const cJSON *causes = json_object(json, "causes");
    cJSON_ArrayForEach (item, causes)
        *ARRAY_ADD(arena, &list.causes) =
            (struct cause_count){item->string, (int64_t)item->valuedouble};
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
    json_open(&out, "causes", '{');
    for (size_t i = 0; i < list->causes.count; i++)
        json_put_int(&out, list->causes.items[i].cause, list->causes.items[i].count);
    json_close(&out, '}');
    json_close(&out, '}');
    ledger_put(ledger, list->key, buffer_finish(&out, ledger->arena),
               list->reported ? 0 : UNSENT_LIFETIME);
}

static void count_cause(struct arena *arena, struct storm_list *list, const char *cause)
{
    size_t at = 0;
    while (at < list->causes.count && !text_equal(list->causes.items[at].cause, cause))
        at++;
    if (at == COUNTED_CAUSES)
        at = --list->causes.count; /* the rarest makes room */
    if (at == list->causes.count)
        *ARRAY_ADD(arena, &list->causes) = (struct cause_count){cause, 0};
    struct cause_count counted = {cause, list->causes.items[at].count + 1};
    for (; at > 0 && list->causes.items[at - 1].count < counted.count; at--)
        list->causes.items[at] = list->causes.items[at - 1];
    list->causes.items[at] = counted;
}

void storm_list_add(struct arena *arena, struct storm_list *list, const struct tf_event *event)
{
    const char *cause = pairs_get(&event->labels, LABEL_CAUSE);
    list->total++;
    storm_list_name(arena, &list->members, event);
    if (cause)
        count_cause(arena, list, text_one_line(arena, cause));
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

static const char *describe(struct arena *arena, const struct storm_list *list)
{
    struct buffer out = {0};
    for (size_t i = 0; i < list->causes.count && i < SHOWN_CAUSES; i++)
        buffer_printf(&out, "%" PRId64 " of %" PRId64 ": %s\n", list->causes.items[i].count,
                      list->total, list->causes.items[i].cause);
    buffer_printf(&out, "%s%s", out.length ? "\n" : "", STORM_MESSAGE);
    return buffer_finish(&out, arena);
}

void storm_list_show(struct arena *arena, const struct storm_list *list, struct notice *notice,
                     enum member_state state)
{
    if (state == MEMBER_NEW)
        notice->event.message = describe(arena, list);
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
