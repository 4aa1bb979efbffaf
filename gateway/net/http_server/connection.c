/* One client of the listener. evhttp 2.1 has no deadline for a request, no limit on a chunk line
 * and no hook for its errors, so its buffers are watched from outside. To refuse a request the
 * stream is taken away from evhttp, which is then only asked to close it. */
#include "connection.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "tfbell/base/json.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/log.h"
#include "tfbell/gateway/metrics.h"

#if LIBEVENT_VERSION_NUMBER < 0x02010800 || LIBEVENT_VERSION_NUMBER >= 0x02020000
#error "This folder relies on how evhttp uses its buffers in libevent 2.1 (from 2.1.8)."
#endif

/* Longer than proxies and Go's client keep an idle connection, so that it is they who close. */
#define IDLE_TIMEOUT (2 * MINUTE)
/* Closing on unread input resets the connection, and a client still sending would lose the
 * answer. So what follows a refusal is read and dropped, for this long. */
#define LINGER (2 * SECOND)
/* A whole request on the wire, with room for the framing of chunks. */
#define MAX_REQUEST (HTTP_MAX_BODY + HTTP_MAX_BODY / 4)
/* What evhttp allocates for a header, however short, and how many it could be sent. */
#define LINE_COST 128
#define MAX_LINES (HTTP_MAX_HEADERS / 2)

#define TOO_LARGE "the body is too large (the limit is 1 MiB), or its chunks are malformed"
#define MALFORMED "the request is not valid HTTP, or its headers are over 32 KiB"

/* evhttp keeps no pointer for its user, so connections are found by descriptor. Those are the
 * process's, and so is this table. */
static struct {
    struct connection **items;
    size_t size;
} by_descriptor;

static void register_descriptor(size_t fd, struct connection *connection)
{
    if (fd >= by_descriptor.size) {
        size_t size = 2 * fd + 1, each = sizeof(struct connection *);
        by_descriptor.items = xrealloc(by_descriptor.items, size * each);
        memset(by_descriptor.items + by_descriptor.size, 0, (size - by_descriptor.size) * each);
        by_descriptor.size = size;
    }
    by_descriptor.items[fd] = connection;
}

struct connection *connection_of(struct evhttp_connection *http)
{
    if (!http)
        return NULL;
    size_t fd = (size_t)bufferevent_getfd(evhttp_connection_get_bufferevent(http));
    return fd < by_descriptor.size ? by_descriptor.items[fd] : NULL;
}

static void enter(struct connection *connection, enum connection_phase phase, int64_t timeout)
{
    connection->phase = phase;
    connection->since = clock_elapsed();
    TAILQ_REMOVE(&connection->server->connections, connection, link);
    TAILQ_INSERT_TAIL(&connection->server->connections, connection, link);
    clock_arm(connection->step, timeout);
}

static void set_held(struct connection *connection, size_t held)
{
    struct http_server *server = connection->server;
    server->held = server->held - connection->held + held;
    if (held > connection->held && server->held > HTTP_MAX_HELD)
        event_active(server->shed, EV_TIMEOUT, 0);
    connection->held = held;
}

static void count_received(struct connection *connection, size_t length)
{
    if (connection->phase == CONNECTION_NEW || connection->phase == CONNECTION_IDLE)
        enter(connection, CONNECTION_READING, connection->server->request_timeout);
    connection->received += length;
    set_held(connection, connection->held + length);
    if (connection->received > MAX_REQUEST && connection->phase == CONNECTION_READING)
        connection_refuse(connection, 413, TOO_LARGE);
}

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *context)
{
    (void)input;
    struct connection *connection = context;
    if (change->n_added > 0)
        count_received(connection, change->n_added);
    else if (connection->lines++ < MAX_LINES)
        set_held(connection, connection->held + LINE_COST);
}

static bool holds(struct evbuffer *buffer, const char *text)
{
    return evbuffer_search(buffer, text, strlen(text), NULL).pos >= 0;
}

/* Output before the handler has run is evhttp's own. Its HTML error pages are replaced. */
static void on_output(struct evbuffer *output, const struct evbuffer_cb_info *change, void *context)
{
    struct connection *connection = context;
    if (connection->phase != CONNECTION_READING || change->n_added == 0)
        return;
    if (holds(output, " 413 "))
        connection_refuse(connection, 413, TOO_LARGE);
    else if (holds(output, " 417 "))
        connection_refuse(connection, 417, "Expect can only be 100-continue");
    else if (holds(output, " 400 ") || holds(output, " 501 "))
        connection_refuse(connection, 400, MALFORMED);
}

static void stop_watching(struct connection *connection)
{
    evbuffer_remove_cb(bufferevent_get_input(connection->stream), on_input, connection);
    evbuffer_remove_cb(bufferevent_get_output(connection->stream), on_output, connection);
}

static void free_connection(struct connection *connection)
{
    struct http_server *server = connection->server;
    stop_watching(connection);
    set_held(connection, 0);
    TAILQ_REMOVE(&server->connections, connection, link);
    server->count--;
    event_free(connection->step);
    bufferevent_decref(connection->stream);
    free(connection);
    if (server->paused)
        clock_arm(server->make_room, 0);
}

/* Strict clients take a close without close_notify for an attack. */
static void end_tls(struct bufferevent *stream)
{
    SSL *tls = bufferevent_openssl_get_ssl(stream);
    if (tls && SSL_is_init_finished(tls) && !(SSL_get_shutdown(tls) & SSL_SENT_SHUTDOWN)) {
        SSL_shutdown(tls);
        ERR_clear_error();
    }
}

static void on_closed(struct evhttp_connection *http, void *context)
{
    (void)http;
    struct connection *connection = context;
    register_descriptor((size_t)bufferevent_getfd(connection->stream), NULL);
    end_tls(connection->stream);
    free_connection(connection);
}

/* evhttp does not announce its connections, but it makes each the argument of its stream's
 * callbacks. False if it has dropped this one already, which is then freed. */
static bool adopt(struct connection *connection)
{
    void *http = NULL;
    bufferevent_getcb(connection->stream, NULL, NULL, NULL, &http);
    if (!http) {
        free_connection(connection);
        return false;
    }
    connection->http = http;
    evhttp_connection_set_closecb(http, on_closed, connection);
    register_descriptor((size_t)bufferevent_getfd(connection->stream), connection);
    clock_arm(connection->step, connection->server->request_timeout);
    return true;
}

void connection_close(struct connection *connection)
{
    if (connection->http || adopt(connection))
        evhttp_connection_free(connection->http);
}

static void drop_input(struct bufferevent *stream, void *context)
{
    (void)context;
    struct evbuffer *input = bufferevent_get_input(stream);
    evbuffer_drain(input, evbuffer_get_length(input));
}

static void on_refusal_written(struct bufferevent *stream, void *context)
{
    if (evbuffer_get_length(bufferevent_get_output(stream)) > 0)
        return;
    bufferevent_enable(stream, EV_READ);
    if (!bufferevent_openssl_get_ssl(stream))
        shutdown(bufferevent_getfd(stream), SHUT_WR);
    drop_input(stream, context);
}

static void on_refused_gone(struct bufferevent *stream, short what, void *connection)
{
    (void)stream, (void)what;
    connection_close(connection);
}

static const char *refusal_phrase(int status)
{
    switch (status) {
    case 408:
        return "Request Timeout";
    case 413:
        return "Content Too Large";
    case 417:
        return "Expectation Failed";
    case 503:
        return "Service Unavailable";
    default:
        return "Bad Request";
    }
}

static void write_refusal(struct evbuffer *output, int status, const char *cause)
{
    struct buffer body = {0};
    json_open(&body, NULL, '{');
    json_put_string(&body, "error", cause);
    json_close(&body, '}');

    evbuffer_unfreeze(output, 1);
    evbuffer_drain(output, evbuffer_get_length(output));
    evbuffer_add_printf(output,
                        "HTTP/1.1 %d %s\r\nContent-Type: application/json\r\n"
                        "Content-Length: %zu\r\n%sConnection: close\r\n\r\n%s",
                        status, refusal_phrase(status), body.length,
                        status == 503 ? "Retry-After: 1\r\n" : "", body.data);
    buffer_free(&body);
}

static void take_over(struct connection *connection)
{
    struct bufferevent *stream = connection->stream;
    char *peer;
    ev_uint16_t port;
    evhttp_connection_get_peer(connection->http, &peer, &port);
    metrics_add(METRIC_REFUSALS, NULL, log_number(connection->refusal_status).text, 1);
    log_warning("request refused", "peer", peer, "status",
                log_number(connection->refusal_status).text, "cause", connection->refusal_cause);

    stop_watching(connection);
    size_t unread = evbuffer_get_length(bufferevent_get_input(stream));
    set_held(connection, connection->held > unread ? connection->held - unread : 0);
    drop_input(stream, NULL);
    event_del(connection->step);
    enter(connection, CONNECTION_REFUSED, LINGER);

    /* Reading waits for the write, since the end of a client's input would close the stream. */
    bufferevent_setcb(stream, drop_input, on_refusal_written, on_refused_gone, connection);
    bufferevent_disable(stream, EV_READ);
    write_refusal(bufferevent_get_output(stream), connection->refusal_status,
                  connection->refusal_cause);
    bufferevent_enable(stream, EV_WRITE);
}

/* evhttp may be at work further up the stack, so the rest follows later in this turn of the loop,
 * still before anything is written. */
void connection_refuse(struct connection *connection, int status, const char *cause)
{
    connection->phase = CONNECTION_REFUSING;
    connection->refusal_status = status;
    connection->refusal_cause = cause;
    event_active(connection->step, EV_TIMEOUT, 0);
}

void connection_shed(struct connection *connection)
{
    if (connection->phase == CONNECTION_READING)
        connection_refuse(connection, 503, "too many large requests are arriving at once");
    if (connection->phase == CONNECTION_REFUSING)
        take_over(connection);
    else
        connection_close(connection);
}

static void on_step(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct connection *connection = context;
    if (!connection->http)
        adopt(connection);
    else if (connection->phase == CONNECTION_READING)
        connection_refuse(connection, 408, "the request took too long to arrive");
    else if (connection->phase == CONNECTION_REFUSING)
        take_over(connection);
    else
        connection_close(connection);
}

void connection_new(struct http_server *server, struct bufferevent *stream)
{
    struct connection *connection = xcalloc(1, sizeof *connection);
    connection->server = server;
    connection->since = clock_elapsed();
    connection->stream = stream;
    connection->step = evtimer_new(bufferevent_get_base(stream), on_step, connection);
    CHECK(connection->step);
    TAILQ_INSERT_TAIL(&server->connections, connection, link);
    server->count++;

    bufferevent_incref(stream);
    CHECK(evbuffer_add_cb(bufferevent_get_input(stream), on_input, connection));
    CHECK(evbuffer_add_cb(bufferevent_get_output(stream), on_output, connection));
    event_active(connection->step, EV_TIMEOUT, 0);
}

void connection_begin_handling(struct connection *connection)
{
    enter(connection, CONNECTION_HANDLING, NEVER);
}

void connection_begin_writing(struct connection *connection, size_t length)
{
    enter(connection, CONNECTION_WRITING, connection->server->request_timeout);
    set_held(connection, connection->held + length);
}

void connection_end_writing(struct connection *connection)
{
    connection->received = connection->lines = 0;
    set_held(connection, 0);
    enter(connection, CONNECTION_IDLE, IDLE_TIMEOUT);
    size_t pipelined = evbuffer_get_length(bufferevent_get_input(connection->stream));
    if (pipelined > 0)
        count_received(connection, pipelined);
}
