/* What one call asks of the API, and what each answer means: a result, the next page, a redirect,
 * a wait, or an `include` that the server is too old for. */
#include "request.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "gateway/net/transfer.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/log.h"

#define MEDIA_TYPE "application/vnd.api+json"
#define PAGE_SIZE 100 /* the most that the API allows */
#define MAX_PAGES 1000
/* A page of workspaces with its includes is about 1 MiB, and takes five times that to parse. */
#define MAX_REPLY_MIB 6
#define MAX_REDIRECTS 5
#define MAX_THROTTLES 10 /* in a row */
#define MAX_COMPLAINT 240
#define MIN_PAUSE 50
#define MAX_PAUSE (5 * MINUTE)

/* libcurl parses, so that this and the transfer cannot disagree. */
bool origin_is_shared(const char *a, const char *b)
{
    static const CURLUPart parts[] = {CURLUPART_SCHEME, CURLUPART_HOST, CURLUPART_PORT};
    struct arena *arena = arena_new();
    bool same = true;
    for (size_t i = 0; same && i < COUNT_OF(parts); i++) {
        const char *of_a = transfer_url_part(arena, a, NULL, parts[i], CURLU_DEFAULT_PORT);
        const char *of_b = transfer_url_part(arena, b, NULL, parts[i], CURLU_DEFAULT_PORT);
        same = of_a && of_b && strcasecmp(of_a, of_b) == 0;
    }
    arena_free(arena);
    return same;
}

const char *origin_follow(struct arena *arena, const char *url, const char *location)
{
    const char *target =
        location && *location ? transfer_url_part(arena, url, location, CURLUPART_URL, 0) : NULL;
    return text_starts_like(target, "https:") || !text_starts_like(url, "https:") ? target : NULL;
}

struct tfc_request *tfc_request_new(const struct tfc_call *call)
{
    struct arena *arena = arena_new();
    struct tfc_request *request = ARENA_NEW(arena, struct tfc_request);
    *request = (struct tfc_request){.arena = arena, .call = *call, .page_number = 1};
    if (call->handle)
        LIST_INSERT_HEAD(call->handle, request, in_handle);
    request->call.method = arena_strdup(arena, text_or(call->method, call->body ? "POST" : "GET"));
    request->call.path = arena_strdup(arena, call->path);
    request->call.body = arena_strdup(arena, call->body);
    request->limit = pace_limit_of(request->call.method, call->path);

    char *names = arena_strdup(arena, text_or(call->include, "")), *rest = NULL;
    for (char *name = strtok_r(names, ",", &rest); name; name = strtok_r(NULL, ",", &rest))
        strings_add(arena, &request->includes, name);
    return request;
}

static bool is_included(const struct tfc_request *request, const struct tfc_server *server,
                        size_t index)
{
    if (request->probe == PROBE_EACH)
        return index == request->probed;
    return request->probe != PROBE_NONE &&
           !table_get(&server->refused[request->limit], request->includes.items[index]);
}

static void start_parameter(struct buffer *url)
{
    buffer_add_char(url, strchr(buffer_text(url), '?') ? '&' : '?');
}

static const char *url_of(struct tfc_request *request, const struct tfc_server *server)
{
    struct buffer url = {0};
    if (*request->call.path == '/')
        buffer_printf(&url, "%s/api/v2", server->url);
    buffer_add(&url, request->call.path);
    if (request->call.page) {
        start_parameter(&url);
        buffer_printf(&url, "page%%5Bnumber%%5D=%d&page%%5Bsize%%5D=%d", request->page_number,
                      PAGE_SIZE);
    }
    request->asked_to_include = false;
    for (size_t i = 0; i < request->includes.count; i++) {
        if (!is_included(request, server, i))
            continue;
        if (!request->asked_to_include)
            start_parameter(&url);
        buffer_add(&url, request->asked_to_include ? "," : "include=");
        buffer_add(&url, request->includes.items[i]);
        request->asked_to_include = true;
    }
    return buffer_finish(&url, request->arena);
}

static bool on_bytes(const char *bytes, size_t length, void *context)
{
    struct tfc_request *request = context;
    return request->call.done && request->call.stream(bytes, length, request->call.context);
}

struct http_call tfc_request_prepare(struct tfc_request *request, const struct tfc_server *server)
{
    struct arena *arena = request->arena;
    request->url = request->location ? request->location : url_of(request, server);
    request->token =
        origin_is_shared(request->url, server->url) ? arena_strdup(arena, server->token) : NULL;
    request->requests++;

    struct http_call call = {
        .method = request->call.method,
        .url = request->url,
        .body = request->call.body,
        .body_length = request->call.body ? strlen(request->call.body) : 0,
        .timeout = request->call.timeout,
        .max_reply = (size_t)MAX_REPLY_MIB << 20,
        .stream = request->call.stream ? on_bytes : NULL,
    };
    if (request->token) {
        pairs_set(arena, &call.headers, "Authorization",
                  arena_printf(arena, "Bearer %s", request->token));
        pairs_set(arena, &call.headers, "Content-Type", MEDIA_TYPE);
    }
    return call;
}

/* An answer to a token that has since been replaced says nothing about the new one. */
static void watch_token(const struct tfc_request *request, struct tfc_server *server, int status)
{
    bool refused = status == 401;
    if (!text_equal(request->token, server->token) || refused == server->token_refused ||
        (!refused && status / 100 != 2))
        return;
    server->token_refused = refused;
    if (refused)
        log_error("api token refused", "source", server->source, "reason",
                  "api.token is wrong, expired or revoked, so nothing is polled or enriched");
    else
        log_info("api token works again", "source", server->source);
}

/* X-RateLimit-Reset is a wait in seconds, with a fraction. */
static int64_t pause_after(const struct http_reply *answer, int throttles)
{
    double asked = strtod(text_or(pairs_get(&answer->headers, "x-ratelimit-reset"), ""), NULL);
    int64_t pause = asked * SECOND >= MAX_PAUSE ? MAX_PAUSE
                    : asked > 0                 ? (int64_t)(asked * SECOND)
                    : answer->retry_after       ? answer->retry_after
                                                : throttles * SECOND;
    return MIN(pause, MAX_PAUSE) + MIN_PAUSE;
}

static bool waits(struct tfc_request *request, struct tfc_server *server,
                  const struct http_reply *answer)
{
    request->throttles = answer->status == 429 ? request->throttles + 1 : 0;
    if (answer->status != 429)
        return false;
    pace_pause(&server->pace, request->limit,
               clock_elapsed() + pause_after(answer, request->throttles));
    return request->throttles < MAX_THROTTLES;
}

/* A body may hold a secret, so it goes no further than the token does. */
static bool follows(struct tfc_request *request, const struct tfc_server *server,
                    const struct http_reply *answer)
{
    if (answer->status / 100 != 3 || request->redirects++ >= MAX_REDIRECTS)
        return false;
    request->location =
        origin_follow(request->arena, request->url, pairs_get(&answer->headers, "location"));
    return request->location && (text_equal(request->call.method, "GET") ||
                                 ((answer->status == 307 || answer->status == 308) &&
                                  origin_is_shared(request->location, server->url)));
}

static bool probes(struct tfc_request *request, struct tfc_server *server, int status)
{
    bool refused = status == 400 || status == 422;
    if (request->probe == PROBE_UNNEEDED) {
        if (refused && request->asked_to_include && text_equal(request->call.method, "GET"))
            request->probe = PROBE_NONE;
        return request->probe == PROBE_NONE;
    }
    if (request->probe == PROBE_NONE && status / 100 == 2) {
        request->probe = PROBE_EACH;
        return true;
    }
    if (request->probe != PROBE_EACH || (!refused && status / 100 != 2))
        return false;
    const char *include = request->includes.items[request->probed];
    if (refused && !table_put(&server->refused[request->limit], include, server))
        log_warning("api include refused", "source", server->source, "include", include, "reason",
                    "the server may be too old for it; going without");
    if (++request->probed == request->includes.count)
        request->probe = PROBE_OVER;
    return true;
}

static const char *word_refusal(const struct tfc_reply *reply)
{
    const cJSON *first = cJSON_GetArrayItem(json_array(reply->document, "errors"), 0);
    const char *complaint = text_or(json_string(first, "detail"), json_string(first, "title"));
    complaint = text_one_line(reply->arena, text_or(complaint, cJSON_GetStringValue(first)));
    complaint = text_shorten(reply->arena, complaint, MAX_COMPLAINT);
    if (reply->status == 401)
        complaint = "the token is wrong, expired or revoked";
    else if (reply->status == 404)
        complaint = "it does not exist, or the token may not see it";
    else if (reply->status / 100 == 3)
        complaint = "a redirect that cannot be followed safely";
    return arena_printf(reply->arena, "HTTP %d%s%s", reply->status, complaint ? ": " : "",
                        text_or(complaint, ""));
}

/* Gives why the answer is of no use, or NULL. */
static const char *read_answer(const struct tfc_request *request, const struct http_reply *answer,
                               struct tfc_reply *reply)
{
    struct error error = {0};
    if (answer->status == 0)
        return answer->error;
    if (answer->body_length > 0 && !answer->truncated)
        tfc_reply_adopt(reply, json_parse(reply->arena, answer->body, answer->body_length, &error));
    if (answer->status / 100 != 2)
        return word_refusal(reply);
    if (answer->truncated && !request->call.stream)
        return arena_printf(reply->arena, "the answer is larger than %d MiB", MAX_REPLY_MIB);
    if (*error.text)
        return arena_printf(reply->arena, "the answer is not the API's; is api.url right? (%s)",
                            error.text);
    return request->call.page && !cJSON_IsArray(reply->data) ? "the answer is not a list" : NULL;
}

static bool turns_page(struct tfc_request *request, struct tfc_reply *reply)
{
    if (!request->call.page || reply->error || !request->call.page(reply, request->call.context) ||
        !tfc_reply_has_more(reply))
        return false;
    if (request->page_number++ == MAX_PAGES)
        reply->error = arena_printf(reply->arena, "the list has more than %d pages", MAX_PAGES);
    return !reply->error;
}

static void let_go(struct tfc_request *request)
{
    request->call.done = NULL;
    if (request->call.handle)
        LIST_REMOVE(request, in_handle);
}

void tfc_api_cancel(struct tfc_calls *handle)
{
    while (!LIST_EMPTY(handle))
        let_go(LIST_FIRST(handle));
}

static void end(struct tfc_request *request, const struct tfc_reply *reply)
{
    tfc_done *done = request->call.done;
    if (!done)
        return;
    let_go(request);
    done(reply, request->call.context);
}

bool tfc_request_absorb(struct tfc_request *request, struct tfc_server *server,
                        const struct http_reply *answer)
{
    watch_token(request, server, answer->status);
    if (waits(request, server, answer) || follows(request, server, answer))
        return true;
    if (!request->call.done)
        return false;
    request->location = NULL;
    request->redirects = 0;
    if (probes(request, server, answer->status))
        return true;

    struct tfc_reply reply = {.status = answer->status,
                              .truncated = answer->truncated,
                              .requests = request->requests,
                              .arena = arena_new()};
    reply.error = read_answer(request, answer, &reply);
    bool again = turns_page(request, &reply);
    if (!again)
        end(request, &reply);
    arena_free(reply.arena);
    return again;
}

void tfc_request_fail(struct tfc_request *request, const char *why)
{
    end(request,
        &(struct tfc_reply){.error = why, .requests = request->requests, .arena = request->arena});
}
