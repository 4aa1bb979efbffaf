/* Listing, adding and removing silences. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "routes.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/rules/answer.h"

struct change {
    struct call *call;
    struct silence silence;
    struct strings warnings;
    bool made;
    struct error error;
};

/* `warnings` may be NULL. */
static void write_silence(struct buffer *out, const struct silence *silence,
                          const struct strings *warnings)
{
    json_open(out, NULL, '{');
    json_put_string(out, "id", silence->id);
    json_put_raw(out, "match", silence->conditions);
    json_put_string(out, "reason", text_or(silence->reason, NULL));
    json_put_string(out, "by", silence->by);
    json_put_time(out, "start", silence->start);
    json_put_time(out, "end", silence->end);
    if (warnings && warnings->count)
        json_put_strings(out, "warnings", warnings);
    json_close(out, '}');
}

static bool names_team(const cJSON *clause, const char *team)
{
    return strcasecmp(text_or(json_string(clause, "team"), ""), team) == 0;
}

/* A team's token sees and removes only a silence whose every clause names that team. */
static bool is_allowed(const struct call *call, const struct silence *silence)
{
    const char *team = call->filter.own;
    if (!team)
        return true;
    const cJSON *match = json_parse_stored(call->arena, silence->conditions), *clause;
    if (!cJSON_IsArray(match))
        return names_team(match, team);
    cJSON_ArrayForEach (clause, match)
        if (!names_team(clause, team))
            return false;
    return true;
}

static bool write_clause(struct buffer *out, const cJSON *clause, const char *team)
{
    const cJSON *condition;
    json_open(out, NULL, '{');
    json_put_string(out, "team", team);
    cJSON_ArrayForEach (condition, clause)
        if (condition->string && !text_equal(condition->string, "team"))
            json_put_tree(out, condition->string, condition);
    json_close(out, '}');
    return cJSON_IsObject(clause) && clause->child &&
           (!json_get(clause, "team") || names_team(clause, team));
}

/* Writes the match with the team in each of its clauses. False if one asks for another. */
static bool write_for_team(struct buffer *out, const cJSON *match, const char *team)
{
    if (!cJSON_IsArray(match))
        return write_clause(out, match, team);
    const cJSON *clause;
    bool ok = true;
    json_open(out, NULL, '[');
    cJSON_ArrayForEach (clause, match)
        ok &= write_clause(out, clause, team);
    json_close(out, ']');
    return ok;
}

/* Oldest first, as text that compares in that order, and stays put when others end. */
static const char *place_of(struct arena *arena, const struct silence *silence)
{
    return arena_printf(arena, "%s %s", timestamp_format_fixed(silence->start).text, silence->id);
}

static int by_place(const void *left, const void *right)
{
    const struct silence *a = left, *b = right;
    return a->start != b->start ? (a->start < b->start ? -1 : 1) : strcmp(a->id, b->id);
}

static void on_record(const struct store_reply *reply, void *context)
{
    struct call *call = context;
    const char *last = call->cursor;
    if (call_failed(call, reply))
        return;
    struct silences all = silences_decode(call->arena, reply->records.items->value, clock_now());
    if (all.count > 1)
        qsort(all.items, all.count, sizeof *all.items, by_place);

    call_open_list(call);
    size_t i = 0;
    for (size_t room = call->limit; i < all.count && room > 0; i++) {
        const char *place = place_of(call->arena, &all.items[i]);
        if ((last && strcmp(place, last) <= 0) || !is_allowed(call, &all.items[i]))
            continue;
        write_silence(&call->out, &all.items[i], NULL);
        last = place;
        room--;
    }
    call_answer_list(call, i < all.count ? last : NULL);
}

void silences_read(struct call *call, store_done *done, void *context)
{
    struct strings *keys = ARENA_NEW(call->arena, struct strings);
    strings_add(call->arena, keys, SILENCES_KEY);
    store_get(pipeline_db(call->admin->pipeline)->store, keys, done, context);
}

void silences_list(struct call *call)
{
    silences_read(call, on_record, call);
}

static bool read_silence(struct call *call, struct silence *silence, struct error *error)
{
    const struct http_request *request = call->request;
    const cJSON *json = json_parse(call->arena, request->body, request->body_length, error);
    if (!json)
        return false;
    if (!cJSON_IsObject(json))
        return error_set(error, "the body must be an object with \"match\" and \"for\"");
    const cJSON *member;
    cJSON_ArrayForEach (member, json)
        if (!TEXT_IS_ONE_OF(member->string, "match", "for", "reason"))
            return error_set(error, "unknown key \"%s\"; a silence has match, for and reason",
                             text_shorten(call->arena, member->string, CALL_MAX_NAME_SHOWN));

    const cJSON *match = json_get(json, "match"), *reason = json_get(json, "reason");
    if (!match || !match->child)
        return error_set(error, "\"match\" needs a condition, such as {\"workspace\": \"prod-*\"}");
    int64_t span;
    if (!call_read_span(json, &span, error))
        return false;
    if (reason && !cJSON_IsString(reason))
        return error_set(error, "\"reason\" must be text");

    struct buffer conditions = {0};
    const char *team = call->filter.own;
    bool is_own = !team || write_for_team(&conditions, match, team);
    if (!team)
        json_put_tree(&conditions, NULL, match);
    int64_t now = clock_now();
    *silence = (struct silence){.conditions = buffer_finish(&conditions, call->arena),
                                .reason = text_or(json_string(json, "reason"), ""),
                                .by = call_actor(call),
                                .start = now,
                                .end = now + span};
    return is_own ||
           error_set(error, "\"match\" takes conditions, and with this token no team but %s", team);
}

/* A name may hold a slash, as a folder's does, but titles show a workspace as "acme/prod-db". */
static void warn_of_slash(struct change *change)
{
    struct arena *arena = change->call->arena;
    const cJSON *match = json_parse_stored(arena, change->silence.conditions);
    const char *name = text_or(json_string(match, "workspace"), ""), *slash = strchr(name, '/');
    if (slash && slash > name && !json_get(match, "organization") && change->warnings.count == 0)
        strings_add(arena, &change->warnings,
                    arena_printf(arena,
                                 "\"%s\" is taken as a workspace's whole name; if \"%.*s\" is its "
                                 "organization, write workspace: \"%s\"",
                                 name, (int)(slash - name), name, slash + 1));
}

static void add(struct ledger *ledger, struct store_commit *commit, void *context)
{
    (void)commit;
    struct change *change = context;
    struct silence silence = change->silence;
    change->made = silence_add(ledger, &silence, &change->error);
    if (change->made) {
        answer_note_silence(ledger, &silence, silence.by, true);
        change->warnings =
            silence_warnings(change->call->arena, ledger->ruleset, silence.conditions);
        warn_of_slash(change);
    }
    change->silence.id = arena_strdup(change->call->arena, silence.id);
    change->silence.reason = arena_strdup(change->call->arena, silence.reason);
}

static void on_added(const struct store_reply *reply, void *context)
{
    const struct change *change = context;
    const struct silence *silence = &change->silence;
    struct call *call = change->call;
    if (call_failed(call, reply))
        return;
    if (!change->made) {
        call_refuse(call, 400, "%s", change->error.text);
        return;
    }
    log_info("silence added", "id", silence->id, "match", silence->conditions, "end",
             timestamp_format(silence->end).text, "peer", call->request->peer, "reason",
             text_or(silence->reason, NULL));
    pipeline_review(call->admin->pipeline);
    write_silence(&call->out, silence, &change->warnings);
    call_answer(call);
}

void silences_add(struct call *call)
{
    struct change *change = ARENA_NEW(call->arena, struct change);
    change->call = call;
    if (read_silence(call, &change->silence, &change->error))
        db_transact(pipeline_db(call->admin->pipeline), add, on_added, change);
    else
        call_refuse(call, 400, "%s", change->error.text);
}

static void take_out(struct ledger *ledger, struct store_commit *commit, void *context)
{
    (void)commit;
    struct change *change = context;
    const struct silence *silence = silence_find(ledger, change->call->operand);
    change->made = silence && is_allowed(change->call, silence) &&
                   silence_remove(ledger, change->call->operand);
    if (change->made)
        answer_note_silence(ledger, silence, call_actor(change->call), false);
}

static void on_removed(const struct store_reply *reply, void *context)
{
    const struct change *change = context;
    struct call *call = change->call;
    /* A commit that got no answer may have happened all the same. */
    if (change->made && !call->admin->stopped)
        pipeline_review(call->admin->pipeline);
    if (call_failed(call, reply))
        return;
    if (!change->made) {
        call_refuse(call, 404, "no silence has that id");
        return;
    }
    log_info("silence removed", "id", call->operand, "peer", call->request->peer);
    call_confirm(call, "removed", call->operand);
}

void silences_remove(struct call *call)
{
    struct change *change = ARENA_NEW(call->arena, struct change);
    change->call = call;
    db_transact(pipeline_db(call->admin->pipeline), take_out, on_removed, change);
}
