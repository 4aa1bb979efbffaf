/* Shares out what one listener has. When connections run out, the one that has dawdled longest
 * makes room, and when memory does, the one that holds most. A real sender is quick and small, so
 * it is neither. */
#include "guard.h"

#include <errno.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <stdlib.h>
#include <string.h>

#include "connection.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/descriptors.h"
#include "tfbell/gateway/log.h"

#define MAX_HELD (16 << 20)
#define REQUEST_TIMEOUT (10 * SECOND)
/* No connection is evicted sooner, so that in a burst of real senders the rest wait their turn. */
#define GRACE 500
#define ACCEPT_PAUSE 50
#define WARNING_INTERVAL MINUTE

struct guard {
    struct evhttp *http;
    struct evhttp_bound_socket *socket; /* NULL once it has stopped accepting */
    SSL_CTX *tls;
    struct connection_group connections;
    size_t max_connections;
    bool paused, out_of_descriptors;
    struct event *make_room, *shed;
    int64_t next_warning;
    LIST_ENTRY(guard) link;
};

/* A listener's error callback is given evhttp's argument, and finds its guard here. */
static LIST_HEAD(, guard) guards = LIST_HEAD_INITIALIZER(guards);

static void warn(struct guard *guard, const char *message, const char *cause)
{
    if (clock_elapsed() < guard->next_warning)
        return;
    guard->next_warning = clock_elapsed() + WARNING_INTERVAL;
    log_warning(message, "connections", log_number((int64_t)guard->connections.count).text, "cause",
                cause);
}

static void pause_accepting(struct guard *guard, int64_t delay)
{
    guard->paused = true;
    evconnlistener_disable(evhttp_bound_socket_get_listener(guard->socket));
    clock_arm(guard->make_room, delay);
}

static bool is_full(const struct guard *guard)
{
    return guard->connections.count >= guard->max_connections;
}

static void evict_slowest(struct guard *guard)
{
    struct connection *connection;
    TAILQ_FOREACH (connection, &guard->connections.all, link) {
        if (clock_elapsed() - connection->since < GRACE)
            return;
        if (connection->phase != CONNECTION_HANDLING) {
            connection_close(connection);
            return;
        }
    }
}

static void on_make_room(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct guard *guard = context;
    if (is_full(guard) || guard->out_of_descriptors)
        evict_slowest(guard);
    guard->out_of_descriptors = false;
    if (is_full(guard)) {
        clock_arm(guard->make_room, ACCEPT_PAUSE);
        return;
    }
    guard->paused = false;
    event_del(guard->make_room);
    evconnlistener_enable(evhttp_bound_socket_get_listener(guard->socket));
}

static void on_connection_closed(void *context)
{
    struct guard *guard = context;
    if (guard->paused)
        clock_arm(guard->make_room, 0);
}

/* The connection stays in the backlog, so without a pause the loop would spin on it. */
static void on_accept_error(struct evconnlistener *listener, void *http)
{
    (void)listener;
    int cause = errno;
    struct guard *guard = LIST_FIRST(&guards);
    while (guard->http != http)
        guard = LIST_NEXT(guard, link);
    warn(guard, "cannot accept a connection", strerror(cause));
    guard->out_of_descriptors = cause == EMFILE || cause == ENFILE;
    pause_accepting(guard, ACCEPT_PAUSE);
}

static struct bufferevent *new_stream(struct event_base *base, SSL_CTX *context)
{
    if (!context)
        return bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    SSL *tls = SSL_new(context);
    CHECK(tls);
    return bufferevent_openssl_socket_new(base, -1, tls, BUFFEREVENT_SSL_ACCEPTING,
                                          BEV_OPT_CLOSE_ON_FREE);
}

static struct bufferevent *on_accepted(struct event_base *base, void *context)
{
    struct guard *guard = context;
    struct bufferevent *stream = new_stream(base, guard->tls);
    CHECK(stream); /* given NULL, evhttp would serve the connection in plain text */
    connection_new(&guard->connections, stream);
    if (is_full(guard)) {
        warn(guard, "connection limit reached", "the slowest are closed to make room");
        pause_accepting(guard, 0);
    }
    return stream;
}

static struct connection *find_largest(const struct guard *guard)
{
    struct connection *connection, *largest = NULL;
    TAILQ_FOREACH (connection, &guard->connections.all, link)
        if (connection->phase != CONNECTION_HANDLING &&
            connection->held > (largest ? largest->held : 0))
            largest = connection;
    return largest;
}

static void on_shed(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct guard *guard = context;
    struct connection *largest;
    while (guard->connections.held > MAX_HELD && (largest = find_largest(guard)))
        connection_shed(largest);
}

static void on_memory_grew(void *context)
{
    struct guard *guard = context;
    if (guard->connections.held > MAX_HELD)
        event_active(guard->shed, EV_TIMEOUT, 0);
}

struct guard *guard_new(struct event_base *base, struct evhttp *http, int fd,
                        const struct http_server_settings *settings)
{
    struct guard *guard = xcalloc(1, sizeof *guard);
    guard->http = http;
    guard->max_connections = descriptors_share().connections;
    if (settings->max_connections && settings->max_connections < guard->max_connections)
        guard->max_connections = settings->max_connections;
    guard->connections = (struct connection_group){
        .request_timeout = settings->request_timeout ? settings->request_timeout : REQUEST_TIMEOUT,
        .grew = on_memory_grew,
        .closed = on_connection_closed,
        .context = guard,
    };
    TAILQ_INIT(&guard->connections.all);
    guard->make_room = evtimer_new(base, on_make_room, guard);
    guard->shed = evtimer_new(base, on_shed, guard);
    struct evconnlistener *listener =
        evconnlistener_new(base, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd);
    CHECK(guard->make_room && guard->shed && listener);
    evconnlistener_set_error_cb(listener, on_accept_error);
    guard->socket = evhttp_bind_listener(http, listener);
    CHECK(guard->socket);
    evhttp_set_bevcb(http, on_accepted, guard);
    LIST_INSERT_HEAD(&guards, guard, link);
    return guard;
}

void guard_use_tls(struct guard *guard, SSL_CTX *context)
{
    SSL_CTX_free(guard->tls); /* its connections hold their own references */
    guard->tls = context;
}

void guard_stop_accepting(struct guard *guard)
{
    if (guard->socket)
        evhttp_del_accept_socket(guard->http, guard->socket);
    guard->socket = NULL;
    guard->paused = false;
    event_del(guard->make_room);
}

bool guard_wants_close(const struct guard *guard)
{
    return !guard->socket || guard->paused;
}

bool guard_is_busy(const struct guard *guard)
{
    const struct connection *connection;
    TAILQ_FOREACH (connection, &guard->connections.all, link) {
        bool about_to_send =
            connection->phase == CONNECTION_NEW && clock_elapsed() - connection->since < GRACE;
        if (about_to_send || connection->phase == CONNECTION_READING ||
            connection->phase == CONNECTION_HANDLING || connection->phase == CONNECTION_WRITING)
            return true;
    }
    return false;
}

void guard_free(struct guard *guard)
{
    guard_stop_accepting(guard);
    while (!TAILQ_EMPTY(&guard->connections.all))
        connection_close(TAILQ_FIRST(&guard->connections.all));
    LIST_REMOVE(guard, link);
    event_free(guard->make_room);
    event_free(guard->shed);
    SSL_CTX_free(guard->tls);
    free(guard);
}
