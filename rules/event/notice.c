/* Notices as they are stored in a queue, and many of them as one summary. */
#include "tfbell/rules/notice.h"

#include <string.h>

#include "tfbell/base/hash.h"

static const char *const form_names[] = {"event", "reminder", "digest", "summary", NULL};
static const char *const state_names[] = {"new", "open", "cleared", "accepted", NULL};

static void put_flag(struct buffer *out, const char *key, bool flag)
{
    if (flag)
        json_put_bool(out, key, true);
}

static void put_list(struct buffer *out, const char *key, const struct strings *list)
{
    if (list->count)
        json_put_strings(out, key, list);
}

static void put_closes(struct buffer *out, const struct notice *notice)
{
    json_open(out, "closes", '[');
    for (size_t i = 0; i < notice->closes.count; i++) {
        const struct closed_problem *closed = &notice->closes.items[i];
        json_open(out, NULL, '{');
        json_put_string(out, "key", closed->key);
        json_put_string(out, "kind", kind_names[closed->kind]);
        json_put_optional(out, "title", closed->title);
        json_put_int(out, "since", closed->since);
        put_flag(out, "presumed", closed->presumed);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void put_members(struct buffer *out, const struct notice *notice)
{
    json_put_int(out, "total", notice->total);
    json_open(out, "members", '[');
    for (size_t i = 0; i < notice->members.count; i++) {
        json_open(out, NULL, '{');
        json_put_string(out, "state", state_names[notice->members.items[i].state]);
        tf_event_write_brief(out, "event", &notice->members.items[i].event);
        json_close(out, '}');
    }
    json_close(out, ']');
}

const char *notice_encode(struct arena *arena, const struct notice *notice)
{
    struct buffer out = {0};
    json_open(&out, NULL, '{');
    json_put_string(&out, "id", notice->id);
    if (notice->form != NOTICE_EVENT)
        json_put_string(&out, "form", form_names[notice->form]);
    json_put_optional(&out, "rule", notice->rule);
    tf_event_write_brief(&out, "event", &notice->event);
    json_put_optional(&out, "title", notice->title);
    json_put_optional(&out, "text", notice->text);
    put_list(&out, "mentions", &notice->mentions);
    json_put_optional(&out, "runbook", notice->runbook);
    json_put_optional(&out, "note", notice->note);
    json_put_optional(&out, "external_url", notice->external_url);
    json_put_optional(&out, "opens", notice->opens);
    json_put_optional(&out, "about", notice->about);
    if (notice->opens || notice->about)
        json_put_int(&out, "since", notice->open_since);
    if (notice->revision)
        json_put_int(&out, "revision", notice->revision);
    put_flag(&out, "acknowledges", notice->acknowledges);
    put_flag(&out, "update", notice->update);
    if (notice->closes.count)
        put_closes(&out, notice);
    put_list(&out, "appeared", &notice->appeared);
    put_list(&out, "fixed", &notice->fixed);
    if (notice->total)
        put_members(&out, notice);
    put_flag(&out, "always", notice->always);
    put_flag(&out, "test", notice->test);
    put_flag(&out, "quiet", notice->quiet);
    if (notice->queued)
        json_put_int(&out, "queued", notice->queued);
    put_flag(&out, "spooled", notice->spooled);
    put_flag(&out, "replayed", notice->replayed);
    json_put_optional(&out, "instead_of", notice->instead_of);
    json_put_optional(&out, "reason", notice->reason);
    json_close(&out, '}');
    return buffer_finish(&out, arena);
}

static void read_closes(struct arena *arena, const cJSON *list, struct notice *notice)
{
    const cJSON *item;
    cJSON_ArrayForEach (item, list) {
        struct closed_problem *closed = ARRAY_ADD(arena, &notice->closes);
        closed->key = text_or(json_string(item, "key"), "");
        kind_from_name(json_string(item, "kind"), &closed->kind);
        closed->title = json_string(item, "title");
        closed->since = json_int(item, "since", 0);
        closed->presumed = json_bool(item, "presumed", false);
    }
}

static bool read_members(struct arena *arena, const cJSON *list, struct notice *notice,
                         struct error *error)
{
    const cJSON *item;
    cJSON_ArrayForEach (item, list) {
        struct member *member = ARRAY_ADD(arena, &notice->members);
        int state = text_index(json_string(item, "state"), state_names);
        member->state = state < 0 ? MEMBER_NEW : state;
        member->event = tf_event_of(KIND_OTHER);
        if (!tf_event_read(arena, json_get(item, "event"), &member->event, error))
            return false;
    }
    return true;
}

bool notice_decode(struct arena *arena, const char *text, struct notice *notice,
                   struct error *error)
{
    const cJSON *json = json_parse_stored(arena, text);
    int form = text_index(json_string(json, "form"), form_names);
    *notice = (struct notice){
        .id = json_string(json, "id"),
        .form = form < 0 ? NOTICE_EVENT : form,
        .rule = json_string(json, "rule"),
        .event = tf_event_of(KIND_OTHER),
        .title = json_string(json, "title"),
        .text = json_string(json, "text"),
        .mentions = json_strings(arena, json, "mentions"),
        .runbook = json_string(json, "runbook"),
        .note = json_string(json, "note"),
        .external_url = json_string(json, "external_url"),
        .opens = json_string(json, "opens"),
        .about = json_string(json, "about"),
        .acknowledges = json_bool(json, "acknowledges", false),
        .open_since = json_int(json, "since", 0),
        .revision = json_int(json, "revision", 0),
        .update = json_bool(json, "update", false),
        .appeared = json_strings(arena, json, "appeared"),
        .fixed = json_strings(arena, json, "fixed"),
        .total = json_int(json, "total", 0),
        .always = json_bool(json, "always", false),
        .test = json_bool(json, "test", false),
        .quiet = json_bool(json, "quiet", false),
        .queued = json_int(json, "queued", 0),
        .spooled = json_bool(json, "spooled", false),
        .replayed = json_bool(json, "replayed", false),
        .instead_of = json_string(json, "instead_of"),
        .reason = json_string(json, "reason"),
    };
    read_closes(arena, json_array(json, "closes"), notice);
    if (!notice->id)
        return error_set(error, "the stored message is damaged");
    if (!tf_event_read(arena, json_get(json, "event"), &notice->event, error) ||
        !read_members(arena, json_array(json, "members"), notice, error))
        return error_prefix(error, "the stored message is damaged");
    return true;
}

enum member_state member_ended_by(const struct tf_event *event)
{
    return pairs_get(&event->labels, LABEL_ACCEPTED) ? MEMBER_ACCEPTED : MEMBER_CLEARED;
}

static enum member_state state_of(const struct notice *notice)
{
    if (notice->form == NOTICE_REMINDER || notice->about)
        return MEMBER_STILL_OPEN;
    return notice->closes.count && !notice->opens ? member_ended_by(&notice->event) : MEMBER_NEW;
}

struct notice notice_summarize(struct arena *arena, const struct notice *notices, size_t count)
{
    CHECK(count > 0);
    struct notice summary = {
        .id = arena_printf(arena, "msg_%s", HASH_OF(notices[0].id, notices[count - 1].id).text),
        .form = NOTICE_SUMMARY,
        .event = tf_event_of(KIND_OTHER),
        .total = (int64_t)count,
        .runbook = notices[0].runbook,
        .note = notices[0].note,
        .external_url = notices[count - 1].external_url,
    };
    summary.event.id = summary.id;
    summary.event.title = arena_printf(arena, "%zu notifications at once", count);

    for (size_t i = 0; i < count; i++) {
        const struct notice *notice = &notices[i];
        *ARRAY_ADD(arena, &summary.members) = (struct member){state_of(notice), notice->event};
        if (notice->event.severity > summary.event.severity)
            summary.event.severity = notice->event.severity;
        if (notice->event.time > summary.event.time)
            summary.event.time = notice->event.time;
        if (!text_equal(notice->runbook, summary.runbook))
            summary.runbook = NULL;
        if (!text_equal(notice->note, summary.note))
            summary.note = NULL;
        for (size_t j = 0; j < notice->mentions.count; j++)
            strings_add_once(arena, &summary.mentions, notice->mentions.items[j]);
    }
    return summary;
}
