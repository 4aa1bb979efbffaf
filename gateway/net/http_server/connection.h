/* A listener and its clients: the bounds on time and size that evhttp does not keep. */
#pragma once

#include <event2/http.h>
#include <sys/queue.h>

#include "listener.h"
#include "tfbell/gateway/http_server.h"

#define HTTP_MAX_HEADERS (32 << 10)
#define HTTP_MAX_HELD (16 << 20)

enum connection_phase {
    CONNECTION_NEW, /* nothing was received yet */
    CONNECTION_READING,
    CONNECTION_HANDLING, /* the handler has the request; only now it cannot be closed */
    CONNECTION_WRITING,
    CONNECTION_IDLE,
    CONNECTION_REFUSING, /* about to be taken from evhttp */
    CONNECTION_REFUSED,  /* being told why, and then closed */
};

struct http_server {
    struct evhttp *http;
    struct evhttp_bound_socket *socket; /* NULL once it has stopped accepting */
    struct listener_name name;
    SSL_CTX *tls;
    http_handler *handler;
    void *context;
    int64_t request_timeout;

    TAILQ_HEAD(, connection) connections; /* the one that has been longest in its phase first */
    size_t count, max_connections;
    size_t held; /* the sum over its connections */
    bool paused, out_of_descriptors;
    struct event *make_room; /* tries to end the pause */
    struct event *shed;      /* brings `held` back under HTTP_MAX_HELD */
    int64_t next_warning;
    LIST_ENTRY(http_server) link;
};

struct connection {
    struct http_server *server;
    TAILQ_ENTRY(connection) link;
    enum connection_phase phase;
    int64_t since;
    size_t held; /* about how much memory its request and answer take */

    struct bufferevent *stream;
    struct evhttp_connection *http; /* NULL until the end of the turn that accepted it */
    struct event *step;             /* what is due when its time is up */
    size_t received, lines;         /* of this request */
    int refusal_status;
    const char *refusal_cause;
};

/* Watches a stream that evhttp is about to use. It frees itself when evhttp closes that. */
void connection_new(struct http_server *server, struct bufferevent *stream);
/* NULL if `http` is, as for a request whose client has gone. */
struct connection *connection_of(struct evhttp_connection *http);

void connection_begin_handling(struct connection *connection);
void connection_begin_writing(struct connection *connection, size_t length);
void connection_end_writing(struct connection *connection);

/* Answers with an error and closes, whatever evhttp makes of the request. `cause` must last. */
void connection_refuse(struct connection *connection, int status, const char *cause);
/* Gives back memory at once: by refusing the request if there is one to refuse, else by closing.
 * Neither this nor connection_close may be called from within evhttp. */
void connection_shed(struct connection *connection);
void connection_close(struct connection *connection);

/* evhttp's callback for each request; its context is the server. */
void request_receive(struct evhttp_request *native, void *context);
