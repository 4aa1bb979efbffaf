/* Parameters in, and answers out. */
#include "call.h"

#include <event2/http.h>
#include <stdlib.h>
#include <string.h>

#include "tfbell/base/hash.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/rules/answer.h"

#define MAX_DIGITS 18
#define LONGEST_DAYS 366
#define RETRY_AFTER_SECONDS "5"

static void free_answer(void *buffer)
{
    buffer_free(buffer);
}

struct call *call_new(struct admin *admin, struct http_request *request)
{
    struct call *call = ARENA_NEW(request->arena, struct call);
    struct config *config = config_retain(admin_rules(admin));
    *call = (struct call){.admin = admin,
                          .request = request,
                          .arena = request->arena,
                          .config = config,
                          .filter = {.teams = &config->ruleset.teams}};
    config_release_with(call->arena, config);
    arena_defer(call->arena, free_answer, &call->out);
    return call;
}

const char *call_parameter(const struct call *call, const char *name)
{
    return text_or(pairs_get(&call->request->query, name), NULL);
}

const char *call_actor(const struct call *call)
{
    const char *header = pairs_get(&call->request->headers, "tfbell-actor");
    char *name = evhttp_uridecode(text_or(header, ""), 0, NULL);
    CHECK(name);
    arena_defer(call->arena, free, name);
    const char *given = text_repaired(call->arena, name), *team = call->filter.own;
    if (team)
        given = *given ? arena_printf(call->arena, "%s (%s)", given, team)
                       : arena_printf(call->arena, "team %s", team);
    return answer_actor(call->arena, given);
}

const char *call_destination_team(const struct call *call, const char *destination)
{
    const struct target *target = ruleset_target(&call->config->ruleset, destination);
    return target ? target->team : NULL;
}

bool call_allows_delivery(const struct call *call, const char *destination,
                          const struct tf_event *event)
{
    if (event->team)
        return filter_allows(&call->filter, event);
    return !call->filter.own ||
           text_equal(call_destination_team(call, destination), call->filter.own);
}

bool call_parse_number(const char *text, int64_t *number)
{
    size_t digits = strspn(text, "0123456789");
    *number = strtoll(text, NULL, 10);
    return digits > 0 && digits <= MAX_DIGITS && !text[digits];
}

bool call_read_since(const struct call *call, int64_t *since, struct error *error)
{
    const char *text = call_parameter(call, "since");
    int64_t span;
    if (text && duration_parse(text, &span))
        *since = clock_now() - span;
    else if (text && !timestamp_parse(text, since))
        return error_set(error, "\"since\" must be a duration such as 24h, or a time such as "
                                "2025-03-04T09:00:00Z (in a URL, + is %%2B)");
    if (*since < 0)
        *since = 0;
    return true;
}

bool call_read_span(const cJSON *body, int64_t *span, struct error *error)
{
    if (duration_parse(text_or(json_string(body, "for"), ""), span) && *span > 0 &&
        *span <= LONGEST_DAYS * DAY)
        return true;
    return error_set(error, "\"for\" must be a duration such as \"2h\", of at most %dd",
                     LONGEST_DAYS);
}

void call_answer(struct call *call)
{
    http_answer_json(call->request, 200, buffer_text(&call->out));
}

void call_open_list(struct call *call)
{
    json_open(&call->out, NULL, '{');
    json_open(&call->out, "items", '[');
}

bool call_is_full(const struct call *call)
{
    return call->out.length >= CALL_FULL_BYTES;
}

void call_answer_list(struct call *call, const char *next)
{
    struct buffer cursor = {0};
    if (next)
        hex_encode(&cursor, next, strlen(next));
    json_close(&call->out, ']');
    json_put_string(&call->out, "next", cursor.data);
    json_close(&call->out, '}');
    buffer_free(&cursor);
    call_answer(call);
}

void call_confirm(struct call *call, const char *key, const char *value)
{
    json_open(&call->out, NULL, '{');
    json_put_string(&call->out, key, value);
    json_close(&call->out, '}');
    call_answer(call);
}

void call_refuse(struct call *call, int status, const char *format, ...)
{
    struct buffer cause = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&cause, format, arguments);
    va_end(arguments);
    if (status == 503)
        http_answer_header(call->request, "Retry-After", RETRY_AFTER_SECONDS);
    http_answer_error(call->request, status, buffer_finish(&cause, call->arena));
}

void call_refuse_cursor(struct call *call)
{
    call_refuse(call, 400, "\"cursor\" must be the \"next\" of an earlier page of this list");
}

bool call_failed(struct call *call, const struct store_reply *reply)
{
    if (call->admin->stopped)
        call_refuse(call, 503, "the gateway is stopping");
    else if (reply->status == STORE_LEASE_LOST)
        call_refuse(call, 404, "the delivery is gone");
    else if (reply->status != STORE_OK)
        call_refuse(call, 503, "the store is out of reach: %s%s",
                    text_or(reply->error, "no answer"), text_or(call->advice, ""));
    else
        return false;
    return true;
}

void call_put_time(struct call *call, const char *key, int64_t time)
{
    if (time == 0 || time == NEVER)
        json_put_string(&call->out, key, NULL);
    else
        json_put_time(&call->out, key, time);
}
