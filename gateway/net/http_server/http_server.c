/* The HTTP listener, which shares out descriptors and memory. When connections run out, the one
 * that has dawdled longest makes room, and when memory does, the one that holds most. A real sender
 * is quick and small, so it is neither. */
#include "tfbell/gateway/http_server.h"

#include <errno.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <stdlib.h>
#include <string.h>

#include "connection.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/descriptors.h"
#include "tfbell/gateway/log.h"

#define EVERY_METHOD UINT16_MAX
#define REQUEST_TIMEOUT (10 * SECOND)
/* No connection is evicted sooner, so that in a burst of real senders the rest wait their turn. */
#define GRACE 500
#define ACCEPT_PAUSE 50
#define WARNING_INTERVAL MINUTE

/* A listener's error callback is given evhttp's argument, and finds its server here. */
static LIST_HEAD(, http_server) servers = LIST_HEAD_INITIALIZER(servers);

static void warn(struct http_server *server, const char *message, const char *cause)
{
    if (clock_elapsed() < server->next_warning)
        return;
    server->next_warning = clock_elapsed() + WARNING_INTERVAL;
    log_warning(message, "connections", log_number((int64_t)server->count).text, "cause", cause);
}

static void pause_accepting(struct http_server *server, int64_t delay)
{
    server->paused = true;
    evconnlistener_disable(evhttp_bound_socket_get_listener(server->socket));
    clock_arm(server->make_room, delay);
}

static bool is_full(const struct http_server *server)
{
    return server->count >= server->max_connections;
}

static void evict_slowest(struct http_server *server)
{
    struct connection *connection;
    TAILQ_FOREACH (connection, &server->connections, link) {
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
    struct http_server *server = context;
    if (is_full(server) || server->out_of_descriptors)
        evict_slowest(server);
    server->out_of_descriptors = false;
    if (is_full(server)) {
        clock_arm(server->make_room, ACCEPT_PAUSE);
        return;
    }
    server->paused = false;
    event_del(server->make_room);
    evconnlistener_enable(evhttp_bound_socket_get_listener(server->socket));
}

/* The connection stays in the backlog, so without a pause the loop would spin on it. */
static void on_accept_error(struct evconnlistener *listener, void *http)
{
    (void)listener;
    int cause = errno;
    struct http_server *server = LIST_FIRST(&servers);
    while (server->http != http)
        server = LIST_NEXT(server, link);
    warn(server, "cannot accept a connection", strerror(cause));
    server->out_of_descriptors = cause == EMFILE || cause == ENFILE;
    pause_accepting(server, ACCEPT_PAUSE);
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
    struct http_server *server = context;
    struct bufferevent *stream = new_stream(base, server->tls);
    CHECK(stream); /* given NULL, evhttp would serve the connection in plain text */
    connection_new(server, stream);
    if (is_full(server)) {
        warn(server, "connection limit reached", "the slowest are closed to make room");
        pause_accepting(server, 0);
    }
    return stream;
}

static struct connection *find_largest(const struct http_server *server)
{
    struct connection *connection, *largest = NULL;
    TAILQ_FOREACH (connection, &server->connections, link)
        if (connection->phase != CONNECTION_HANDLING &&
            connection->held > (largest ? largest->held : 0))
            largest = connection;
    return largest;
}

static void on_shed(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct http_server *server = context;
    struct connection *largest;
    while (server->held > HTTP_MAX_HELD && (largest = find_largest(server)))
        connection_shed(largest);
}

static void start_accepting(struct http_server *server, struct event_base *base, int fd)
{
    evhttp_set_max_headers_size(server->http, HTTP_MAX_HEADERS);
    evhttp_set_max_body_size(server->http, HTTP_MAX_BODY);
    evhttp_set_allowed_methods(server->http, EVERY_METHOD);
    evhttp_set_default_content_type(server->http, NULL);
    evhttp_set_gencb(server->http, request_receive, server);
    evhttp_set_bevcb(server->http, on_accepted, server);
    struct evconnlistener *listener =
        evconnlistener_new(base, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd);
    CHECK(listener);
    evconnlistener_set_error_cb(listener, on_accept_error);
    server->socket = evhttp_bind_listener(server->http, listener);
    CHECK(server->socket);
}

struct http_server *http_server_open(struct event_base *base,
                                     const struct http_server_settings *settings,
                                     http_handler *handler, void *context, struct error *error)
{
    SSL_CTX *tls = NULL;
    if ((settings->cert_file || settings->key_file) &&
        !(tls = listener_load_tls(settings->cert_file, settings->key_file, error)))
        return NULL;
    int fd = listener_open(settings->address, error);
    if (fd < 0) {
        SSL_CTX_free(tls);
        return NULL;
    }

    struct http_server *server = xmalloc(sizeof *server);
    *server = (struct http_server){
        .http = evhttp_new(base),
        .name = listener_name(fd),
        .tls = tls,
        .handler = handler,
        .context = context,
        .request_timeout = settings->request_timeout ? settings->request_timeout : REQUEST_TIMEOUT,
        .max_connections = descriptors_share().connections,
        .make_room = evtimer_new(base, on_make_room, server),
        .shed = evtimer_new(base, on_shed, server),
    };
    CHECK(server->http && server->make_room && server->shed);
    if (settings->max_connections && settings->max_connections < server->max_connections)
        server->max_connections = settings->max_connections;
    TAILQ_INIT(&server->connections);
    LIST_INSERT_HEAD(&servers, server, link);
    start_accepting(server, base, fd);
    return server;
}

const char *http_server_address(const struct http_server *server)
{
    return server->name.text;
}

bool http_server_load_certificate(struct http_server *server, const char *cert_file,
                                  const char *key_file, struct error *error)
{
    SSL_CTX *tls = listener_load_tls(cert_file, key_file, error);
    if (!tls)
        return false;
    SSL_CTX_free(server->tls); /* its connections hold their own references */
    server->tls = tls;
    return true;
}

void http_server_drain(struct http_server *server)
{
    if (server->socket)
        evhttp_del_accept_socket(server->http, server->socket);
    server->socket = NULL;
    server->paused = false;
    event_del(server->make_room);
}

bool http_server_is_busy(const struct http_server *server)
{
    const struct connection *connection;
    TAILQ_FOREACH (connection, &server->connections, link) {
        bool about_to_send =
            connection->phase == CONNECTION_NEW && clock_elapsed() - connection->since < GRACE;
        if (about_to_send || connection->phase == CONNECTION_READING ||
            connection->phase == CONNECTION_HANDLING || connection->phase == CONNECTION_WRITING)
            return true;
    }
    return false;
}

void http_server_free(struct http_server *server)
{
    if (!server)
        return;
    http_server_drain(server);
    while (!TAILQ_EMPTY(&server->connections))
        connection_close(TAILQ_FIRST(&server->connections));
    LIST_REMOVE(server, link);
    event_free(server->make_room);
    event_free(server->shed);
    SSL_CTX_free(server->tls);
    evhttp_free(server->http);
    free(server);
}
