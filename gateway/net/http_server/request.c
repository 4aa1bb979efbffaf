/* evhttp's requests, checked for framing and turned into tfbell's own; and their answers. */
#include <ctype.h>
#include <event2/buffer.h>
#include <event2/http.h>
#include <event2/http_struct.h>
#include <event2/keyvalq_struct.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "connection.h"
#include "tfbell/base/json.h"
#include "tfbell/gateway/log.h"

#define MAX_FIELDS 200 /* headers, and query parameters */

struct served_request {
    struct http_request request; /* first, so that the handler's pointer leads back here */
    struct http_server *server;
    struct evhttp_request *native;
    bool must_close;
};

static const char *method_name(enum evhttp_cmd_type method)
{
    static const char *const names[] = {"GET",     "POST",  "HEAD",    "PUT",  "DELETE",
                                        "OPTIONS", "TRACE", "CONNECT", "PATCH"};
    for (size_t bit = 0; bit < COUNT_OF(names); bit++)
        if (method == 1U << bit)
            return names[bit];
    return "UNKNOWN";
}

static const char *copy_decoded(struct arena *arena, const char *encoded, bool plus_is_space)
{
    size_t length;
    char *bytes = evhttp_uridecode(encoded, plus_is_space, &length);
    CHECK(bytes);
    const char *text = text_from_bytes(arena, bytes, length);
    free(bytes);
    return text;
}

static void read_target(struct http_request *request, const struct evhttp_uri *uri)
{
    struct arena *arena = request->arena;
    request->path = copy_decoded(arena, text_or(uri ? evhttp_uri_get_path(uri) : NULL, "/"), false);
    char *rest = arena_strdup(arena, uri ? evhttp_uri_get_query(uri) : NULL);
    while (rest && request->query.count < MAX_FIELDS) {
        char *value = strsep(&rest, "&");
        const char *name = strsep(&value, "=");
        if (*name)
            *ARRAY_ADD(arena, &request->query) = (struct pair){
                copy_decoded(arena, name, true), copy_decoded(arena, text_or(value, ""), true)};
    }
}

/* Gives what is wrong with the headers, or NULL. */
static const char *read_headers(struct http_request *request, struct evkeyvalq *headers)
{
    struct evkeyval *header;
    TAILQ_FOREACH (header, headers, next) {
        if (request->headers.count == MAX_FIELDS)
            return "the request has too many headers";
        char *name = arena_strdup(request->arena, header->key);
        for (char *c = name; *c; c++) {
            if (*c <= ' ' || *c > '~')
                return "a header's name is not valid";
            *c = (char)tolower(*c);
        }
        const char *value = header->value + strspn(header->value, " \t");
        *ARRAY_ADD(request->arena, &request->headers) =
            (struct pair){name, text_repaired(request->arena, value)};
    }
    return NULL;
}

/* evhttp would guess where a doubtful request ends, and a proxy in front might guess otherwise. */
static const char *find_framing_fault(const struct pairs *headers)
{
    size_t framings = 0;
    for (size_t i = 0; i < headers->count; i++) {
        const char *name = headers->items[i].name, *value = headers->items[i].value;
        if (strcmp(name, "content-length") == 0) {
            framings++;
            if (!*value || value[strspn(value, "0123456789")])
                return "Content-Length is not a number";
        } else if (strcmp(name, "transfer-encoding") == 0) {
            framings++;
            if (strcasecmp(value, "chunked") != 0)
                return "Transfer-Encoding can only be chunked";
        }
    }
    return framings > 1 ? "more than one Content-Length or Transfer-Encoding" : NULL;
}

/* evhttp is lax about chunks, and leaves the body of a HEAD or the like unread. What follows
 * either on the connection cannot be trusted to be a request. */
static bool end_is_certain(const struct http_request *request)
{
    const char *declared = text_or(pairs_get(&request->headers, "content-length"), "0");
    return !pairs_get(&request->headers, "transfer-encoding") &&
           strtoull(declared, NULL, 10) == request->body_length;
}

void request_receive(struct evhttp_request *native, void *context)
{
    struct http_server *server = context;
    struct connection *connection = connection_of(evhttp_request_get_connection(native));
    CHECK(connection);
    /* A refused request is left unanswered, and evhttp frees it with its connection. */
    if (connection->phase == CONNECTION_REFUSING || connection->phase == CONNECTION_REFUSED)
        return;

    struct arena *arena = arena_new();
    struct served_request *served = ARENA_NEW(arena, struct served_request);
    *served = (struct served_request){.request.arena = arena, .server = server, .native = native};
    struct http_request *request = &served->request;
    const char *fault = read_headers(request, evhttp_request_get_input_headers(native));
    if (fault || (fault = find_framing_fault(&request->headers))) {
        connection_refuse(connection, 400, fault);
        arena_free(arena);
        return;
    }
    request->method = method_name(evhttp_request_get_command(native));
    request->peer = arena_strdup(arena, native->remote_host);
    read_target(request, evhttp_request_get_evhttp_uri(native));
    struct evbuffer *input = evhttp_request_get_input_buffer(native);
    request->body_length = evbuffer_get_length(input);
    char *body = arena_alloc(arena, request->body_length + 1);
    evbuffer_remove(input, body, request->body_length);
    request->body = body;
    served->must_close = !end_is_certain(request);

    connection_begin_handling(connection);
    server->handler(request, server->context);
}

void http_answer_header(struct http_request *request, const char *name, const char *value)
{
    const struct served_request *served = (struct served_request *)request;
    if (!strpbrk(value, "\r\n"))
        evhttp_add_header(evhttp_request_get_output_headers(served->native), name, value);
}

static void on_answer_written(struct evhttp_request *native, void *connection)
{
    (void)native;
    connection_end_writing(connection);
}

void http_answer(struct http_request *request, int status, const char *content_type,
                 const char *body, size_t length)
{
    const struct served_request *served = (struct served_request *)request;
    struct evhttp_request *native = served->native;
    if (content_type)
        http_answer_header(request, "Content-Type", content_type);
    if (status != HTTP_NOCONTENT)
        http_answer_header(request, "Content-Length", log_number((int64_t)length).text);
    /* A server that is draining, or has no room for more, keeps no connection alive. */
    if (served->must_close || !served->server->socket || served->server->paused)
        http_answer_header(request, "Connection", "close");
    if (length > 0 && evhttp_request_get_command(native) != EVHTTP_REQ_HEAD)
        evbuffer_add(evhttp_request_get_output_buffer(native), body, length);

    struct connection *connection = connection_of(evhttp_request_get_connection(native));
    if (connection) {
        connection_begin_writing(connection, length);
        evhttp_request_set_on_complete_cb(native, on_answer_written, connection);
    }
    evhttp_send_reply(native, status, NULL, NULL);
    arena_free(request->arena);
}

void http_answer_json(struct http_request *request, int status, const char *json)
{
    http_answer(request, status, "application/json", json, strlen(json));
}

void http_answer_error(struct http_request *request, int status, const char *cause)
{
    struct buffer json = {0};
    json_open(&json, NULL, '{');
    json_put_string(&json, "error", cause);
    json_close(&json, '}');
    http_answer_json(request, status, json.data);
    buffer_free(&json);
}
