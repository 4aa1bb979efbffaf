/* Outbound HTTP: libcurl's multi interface, driven by libevent. An exchange keeps its easy handle
 * for the next call, since setting one up costs about as much as a call. */
#include "tfbell/gateway/http_client.h"

#include <ctype.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "http_line.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/descriptors.h"
#include "transfer.h"

#define DEFAULT_MAX_REPLY (64 << 10)
#define MAX_REPLY_HEADERS 100
#define MAX_REPLY_HEADER_LINE (16 << 10)
#define MAX_RETRY_AFTER HOUR
#define MAX_SPARE_EXCHANGES 256
/* A body that nobody needs is read only so that its connection can be used again. */
#define BODY_PATIENCE SECOND

#define ABORTED "cut short by shutdown"

struct exchange {
    struct http_client *client;
    CURL *easy;
    char detail[CURL_ERROR_SIZE];
    struct event *body_timer;
    TAILQ_ENTRY(exchange) link;

    /* The fields below are reset for each call. */
    struct arena *arena;
    struct http_call call;
    struct curl_slist *headers;
    struct buffer body;
    struct http_reply reply;
    bool has_heard; /* a line of the reply has come */
    http_done *done;
    void *context;
};
TAILQ_HEAD(exchanges, exchange);

struct http_client {
    struct event_base *base;
    CURLM *multi;
    struct event *curl_timer, *refusal_timer;
    struct trust trust;
    char *http_proxy, *https_proxy;
    struct exchanges running, refused, spare;
    size_t spare_count;
    bool aborted;
};

/* Whether the call may end without the rest of its reply. A server may answer before it has read
 * the request, and then its 2xx vouches for nothing until all of that has gone. */
static bool is_accepted(const struct exchange *exchange)
{
    /* Until libcurl has begun this call, the handle still reports on the one before. */
    if (!exchange->has_heard)
        return false;
    curl_off_t sent = 0;
    curl_easy_getinfo(exchange->easy, CURLINFO_SIZE_UPLOAD_T, &sent);
    return exchange->call.status_suffices && transfer_status(exchange->easy) / 100 == 2 &&
           (size_t)sent >= exchange->call.body_length;
}

static size_t on_header(char *line, size_t size, size_t length, void *context)
{
    (void)size;
    struct exchange *exchange = context;
    if (exchange->call.status_suffices && !exchange->has_heard)
        clock_arm(exchange->body_timer, BODY_PATIENCE);
    exchange->has_heard = true;

    struct pairs *headers = &exchange->reply.headers;
    const char *colon = memchr(line, ':', length);
    if (!colon || headers->count >= MAX_REPLY_HEADERS || length > MAX_REPLY_HEADER_LINE)
        return length;

    size_t name_length = (size_t)(colon - line);
    char *name = transfer_text(exchange->arena, line, name_length);
    for (char *c = name; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    *ARRAY_ADD(exchange->arena, headers) =
        (struct pair){name, transfer_text(exchange->arena, colon + 1, length - name_length - 1)};
    return length;
}

static size_t on_body(char *bytes, size_t size, size_t length, void *context)
{
    (void)size;
    struct exchange *exchange = context;
    const struct http_call *call = &exchange->call;
    if (call->stream && transfer_status(exchange->easy) / 100 == 2) {
        exchange->reply.truncated = !call->stream(bytes, length, exchange->context);
    } else {
        size_t limit = call->max_reply ? call->max_reply : DEFAULT_MAX_REPLY;
        size_t room = limit - exchange->body.length;
        buffer_add_bytes(&exchange->body, bytes, length < room ? length : room);
        exchange->reply.truncated = length > room;
    }
    return exchange->reply.truncated ? 0 : length;
}

/* Seconds or a date; libcurl's own reading takes 0.5 for 0. It is clamped, so that one wild value
 * cannot silence a destination. */
static int64_t parse_retry_after(const char *value)
{
    if (!value)
        return 0;
    char *end;
    double delay = strtod(value, &end) * SECOND;
    if (*end)
        delay = (double)curl_getdate(value, NULL) * SECOND - (double)clock_now();
    return delay > MAX_RETRY_AFTER ? MAX_RETRY_AFTER : delay > 0 ? (int64_t)delay : 0;
}

static void on_body_overdue(evutil_socket_t fd, short what, void *context);

static struct exchange *take_exchange(struct http_client *client)
{
    struct exchange *exchange = TAILQ_FIRST(&client->spare);
    if (exchange) {
        TAILQ_REMOVE(&client->spare, exchange, link);
        client->spare_count--;
        return exchange;
    }
    exchange = xcalloc(1, sizeof *exchange);
    exchange->client = client;
    exchange->body_timer = evtimer_new(client->base, on_body_overdue, exchange);
    CHECK(exchange->body_timer);
    CURL *easy = exchange->easy = transfer_new(TRANSFER_HTTP, &client->trust, exchange->detail);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, exchange);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "tfbell/" TFBELL_VERSION);
    /* A timeout closes an HTTP/1.1 connection; a dead HTTP/2 one would be used again. */
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, exchange);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, exchange);
    return exchange;
}

static void free_exchange(struct exchange *exchange)
{
    curl_easy_cleanup(exchange->easy);
    event_free(exchange->body_timer);
    free(exchange);
}

static void end_call(struct exchange *exchange)
{
    curl_slist_free_all(exchange->headers);
    exchange->headers = NULL;
    buffer_free(&exchange->body);
    arena_free(exchange->arena);
}

/* Reports on an exchange that is on no list, and keeps it for another call. */
static void finish(struct exchange *exchange)
{
    struct http_client *client = exchange->client;
    struct http_reply *reply = &exchange->reply;
    reply->body = buffer_text(&exchange->body);
    reply->body_length = exchange->body.length;
    reply->retry_after = parse_retry_after(pairs_get(&reply->headers, "retry-after"));
    exchange->done(reply, exchange->context);

    end_call(exchange);
    if (client->spare_count < MAX_SPARE_EXCHANGES) {
        TAILQ_INSERT_HEAD(&client->spare, exchange, link);
        client->spare_count++;
    } else {
        free_exchange(exchange);
    }
}

static void stop_running(struct http_client *client, struct exchange *exchange)
{
    if (is_accepted(exchange))
        exchange->reply.status = transfer_status(exchange->easy);
    curl_multi_remove_handle(client->multi, exchange->easy);
    event_del(exchange->body_timer);
    TAILQ_REMOVE(&client->running, exchange, link);
}

static void on_body_overdue(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct exchange *exchange = context;
    if (!is_accepted(exchange)) {
        clock_arm(exchange->body_timer, BODY_PATIENCE);
        return;
    }
    stop_running(exchange->client, exchange);
    finish(exchange);
}

/* A line stays in the multi handle, or libcurl would close its connection. */
static void hand_over(struct exchange *line)
{
    TAILQ_REMOVE(&line->client->running, line, link);
    line->done(&(struct http_reply){.body = "", .line = line}, line->context);
}

CURL *http_line_handle(const struct exchange *line)
{
    return line->easy;
}

void http_line_close(struct exchange *line)
{
    curl_multi_remove_handle(line->client->multi, line->easy);
    end_call(line);
    free_exchange(line);
}

static void finish_completed(struct http_client *client)
{
    int left;
    for (CURLMsg *message; (message = curl_multi_info_read(client->multi, &left));) {
        CURLcode result = message->data.result;
        char *owner;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &owner);
        struct exchange *exchange = (void *)owner;
        if (result == CURLE_OK && exchange->call.connect_only) {
            hand_over(exchange);
            continue;
        }
        if (result == CURLE_OK || exchange->reply.truncated)
            exchange->reply.status = transfer_status(exchange->easy);
        stop_running(client, exchange);
        if (exchange->reply.status == 0)
            exchange->reply.error = transfer_error(
                exchange->arena, result ? result : CURLE_WEIRD_SERVER_REPLY, exchange->detail);
        finish(exchange);
    }
}

static void on_ready(evutil_socket_t fd, short what, void *context)
{
    struct http_client *client = context;
    int ready = (what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0);
    int running;
    curl_multi_socket_action(client->multi, ready ? fd : CURL_SOCKET_TIMEOUT, ready, &running);
    finish_completed(client);
}

static int on_socket_change(CURL *easy, curl_socket_t fd, int wanted, void *context, void *watch)
{
    (void)easy;
    struct http_client *client = context;
    if (watch)
        event_free(watch);
    if (wanted == CURL_POLL_REMOVE)
        return 0;
    int what = (wanted & CURL_POLL_IN ? EV_READ : 0) | (wanted & CURL_POLL_OUT ? EV_WRITE : 0);
    watch = event_new(client->base, fd, (short)(what | EV_PERSIST), on_ready, client);
    CHECK(watch);
    event_add(watch, NULL);
    curl_multi_assign(client->multi, fd, watch);
    return 0;
}

static int on_timer_change(CURLM *multi, long delay, void *context)
{
    (void)multi;
    struct http_client *client = context;
    clock_arm(client->curl_timer, delay < 0 ? NEVER : delay);
    return 0;
}

static void refuse(struct exchange *exchange, const char *cause)
{
    exchange->reply.error = exchange->reply.status ? NULL : cause;
    TAILQ_INSERT_TAIL(&exchange->client->refused, exchange, link);
    clock_arm(exchange->client->refusal_timer, 0);
}

/* Calls that a callback makes and that are refused too wait for the next turn of the loop. */
static void finish_refused(struct http_client *client)
{
    struct exchanges batch = TAILQ_HEAD_INITIALIZER(batch);
    TAILQ_CONCAT(&batch, &client->refused, link);
    struct exchange *next = TAILQ_FIRST(&batch);
    for (struct exchange *exchange; (exchange = next);) {
        next = TAILQ_NEXT(exchange, link);
        finish(exchange);
    }
}

static void on_refusal_timer(evutil_socket_t fd, short what, void *client)
{
    (void)fd, (void)what;
    finish_refused(client);
}

/* False if a header would break out of its line. */
static bool set_headers(struct exchange *exchange)
{
    const struct pairs *headers = &exchange->call.headers;
    struct buffer line = {0};
    size_t i = 0;
    for (; i < headers->count; i++) {
        const struct pair *header = &headers->items[i];
        if (strpbrk(header->name, ": \t\r\n") || strpbrk(header->value, "\r\n"))
            break;
        buffer_truncate(&line, 0);
        buffer_add(&line, header->name);
        buffer_add(&line, *header->value ? ": " : ";"); /* libcurl's way to send an empty one */
        buffer_add(&line, header->value);
        exchange->headers = transfer_list_add(exchange->headers, line.data);
    }
    buffer_free(&line);
    curl_easy_setopt(exchange->easy, CURLOPT_HTTPHEADER, exchange->headers);
    return i == headers->count;
}

static void set_request(const struct exchange *exchange)
{
    const struct http_client *client = exchange->client;
    const struct http_call *call = &exchange->call;
    CURL *easy = exchange->easy;
    curl_easy_setopt(easy, CURLOPT_URL, call->url);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, call->method);
    if (call->body || text_equal(call->method, "POST")) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)call->body_length);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, call->body ? call->body : "");
    } else {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, NULL);
        curl_easy_setopt(easy, CURLOPT_HTTPGET, 1L);
    }
    /* libcurl applies NO_PROXY by itself, but would ignore HTTP_PROXY in upper case. */
    bool secure = text_starts_like(call->url, "https:");
    const char *proxy = secure ? client->https_proxy : client->http_proxy;
    curl_easy_setopt(easy, CURLOPT_PROXY, call->direct ? "" : proxy);
    curl_easy_setopt(easy, CURLOPT_CONNECT_ONLY, (long)call->connect_only);
    curl_easy_setopt(easy, CURLOPT_HTTPPROXYTUNNEL, (long)call->connect_only);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, transfer_bound_timeout(call->timeout));
}

void http_client_call(struct http_client *client, const struct http_call *call, http_done *done,
                      void *context)
{
    struct exchange *exchange = take_exchange(client);
    exchange->arena = arena_new();
    exchange->call = *call;
    exchange->reply = (struct http_reply){0};
    exchange->has_heard = false;
    exchange->done = done;
    exchange->context = context;
    set_request(exchange);

    if (client->aborted)
        refuse(exchange, ABORTED);
    else if (!set_headers(exchange))
        refuse(exchange, "a request header has a line break, or a name that is not valid");
    else if (curl_multi_add_handle(client->multi, exchange->easy) != CURLM_OK)
        refuse(exchange, "libcurl could not start the request");
    else
        TAILQ_INSERT_TAIL(&client->running, exchange, link);
}

static char *proxy_from(const char *lower_name, const char *upper_name)
{
    return xstrdup(text_or(getenv(lower_name), text_or(getenv(upper_name), NULL)));
}

struct http_client *http_client_new(struct event_base *base)
{
    struct http_client *client = xcalloc(1, sizeof *client);
    client->base = base;
    client->multi = curl_multi_init();
    client->curl_timer = evtimer_new(base, on_ready, client);
    client->refusal_timer = evtimer_new(base, on_refusal_timer, client);
    CHECK(client->multi && client->curl_timer && client->refusal_timer);
    client->http_proxy = proxy_from("http_proxy", "HTTP_PROXY");
    client->https_proxy = proxy_from("https_proxy", "HTTPS_PROXY");
    TAILQ_INIT(&client->running);
    TAILQ_INIT(&client->refused);
    TAILQ_INIT(&client->spare);

    curl_multi_setopt(client->multi, CURLMOPT_SOCKETFUNCTION, on_socket_change);
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETDATA, client);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERFUNCTION, on_timer_change);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERDATA, client);
    /* libcurl's default cache size shrinks with the calls in flight, and so closes connections in
     * every lull. */
    http_client_keep_idle(client, MAX_IDLE_CONNECTIONS);
    return client;
}

void http_client_keep_idle(struct http_client *client, size_t connections)
{
    curl_multi_setopt(client->multi, CURLMOPT_MAXCONNECTS, (long)connections);
}

bool http_client_trust(struct http_client *client, const char *ca_file, struct error *error)
{
    return trust_load(&client->trust, ca_file, error);
}

void http_client_abort(struct http_client *client)
{
    client->aborted = true;
    for (struct exchange *exchange; (exchange = TAILQ_FIRST(&client->running));) {
        stop_running(client, exchange);
        refuse(exchange, ABORTED);
    }
    finish_refused(client);
}

void http_client_free(struct http_client *client)
{
    if (!client)
        return;
    do
        http_client_abort(client);
    while (!TAILQ_EMPTY(&client->refused));

    struct exchange *next = TAILQ_FIRST(&client->spare);
    for (struct exchange *exchange; (exchange = next);) {
        next = TAILQ_NEXT(exchange, link);
        free_exchange(exchange);
    }
    curl_multi_cleanup(client->multi);
    event_free(client->curl_timer);
    event_free(client->refusal_timer);
    trust_free(&client->trust);
    free(client->http_proxy);
    free(client->https_proxy);
    free(client);
}
