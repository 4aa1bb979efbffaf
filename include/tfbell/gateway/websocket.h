/* A WebSocket client (RFC 6455) for text messages, with the HTTP client's proxy and trust. */
#pragma once

#include "tfbell/gateway/http_client.h"

struct websocket;

/* Neither runs from within a websocket_ function. */
struct websocket_handlers {
    /* It may send, but not close this socket. Giving a reason ends it; NULL goes on. */
    const char *(*message)(struct websocket *, const char *text, size_t length, void *context);
    /* The socket is freed once this returns. The reason holds no more of the URL than its host. */
    void (*ended)(struct websocket *, const char *reason, void *context);
};

/* `url` is ws:// or wss://, and is treated as a secret. `timeout` bounds each step of connecting.
 * After that much silence the peer is pinged, and after as much again it is given up. */
struct websocket *websocket_open(struct event_base *base, struct http_client *client,
                                 const char *url, int64_t timeout,
                                 const struct websocket_handlers *handlers, void *context);

/* Only from within `message`. */
void websocket_send(struct websocket *socket, const char *text);

/* Says goodbye, without waiting for the peer's. No handler runs after it. NULL is allowed. */
void websocket_close(struct websocket *socket);
