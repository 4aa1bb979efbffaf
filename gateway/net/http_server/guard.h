/* Shares out what one listener has: descriptors and memory. */
#pragma once

#include <openssl/ssl.h>

#include "tfbell/gateway/http_server.h"

struct evhttp;
struct guard;

/* Accepts connections on the listening socket `fd`, which it now owns, and hands them to `http`. */
struct guard *guard_new(struct event_base *base, struct evhttp *http, int fd,
                        const struct http_server_settings *settings);
/* New connections speak TLS with `context`, which it now owns. */
void guard_use_tls(struct guard *guard, SSL_CTX *context);
void guard_stop_accepting(struct guard *guard);
/* Whether a connection should be closed after its answer, and not kept alive. */
bool guard_wants_close(const struct guard *guard);
bool guard_is_busy(const struct guard *guard);
/* Closes every connection. Call it before evhttp_free. */
void guard_free(struct guard *guard);
