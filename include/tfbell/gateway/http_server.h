/* An HTTP listener that bounds everything: connections, header and body size, and time. */
#pragma once

#include "tfbell/base/error.h"
#include "tfbell/base/text.h"

#define HTTP_MAX_BODY (1 << 20)

struct event_base;
struct http_server;

/* Valid until it is answered. */
struct http_request {
    struct arena *arena; /* freed with the request; the handler may use it */
    const char *method;
    const char *path;     /* percent-decoded and repaired */
    struct pairs query;   /* likewise */
    struct pairs headers; /* names in lower case; values repaired */
    const char *body;     /* raw, with a NUL after it */
    size_t body_length;
    const char *peer;
};

/* Must answer exactly once, now or later, and before the server is freed. */
typedef void http_handler(struct http_request *request, void *context);

struct http_server_settings {
    const char *address;              /* "HOST:PORT", "[::1]:PORT" or ":PORT"; port 0 picks one */
    const char *cert_file, *key_file; /* both NULL for plain HTTP */
    size_t max_connections;           /* 0 for the usual limit */
    int64_t request_timeout;          /* to receive a request, and to send an answer; likewise */
};

struct http_server *http_server_open(struct event_base *base,
                                     const struct http_server_settings *settings,
                                     http_handler *handler, void *context, struct error *error);
/* Whether http_server_open would understand the address; touches no network. */
bool http_server_address_is_valid(const char *address, struct error *error);
/* The address that it is bound to, with the real port. */
const char *http_server_address(const struct http_server *server);
/* New connections get this certificate. On failure the old one stays. */
bool http_server_load_certificate(struct http_server *server, const char *cert_file,
                                  const char *key_file, struct error *error);

/* Stops accepting, and closes each connection once its request is answered. */
void http_server_drain(struct http_server *server);
/* Whether any request is still being read, handled or written. */
bool http_server_is_busy(const struct http_server *server);
void http_server_free(struct http_server *server);

/* Adds a header to the answer. */
void http_answer_header(struct http_request *request, const char *name, const char *value);
void http_answer(struct http_request *request, int status, const char *content_type,
                 const char *body, size_t length);
void http_answer_json(struct http_request *request, int status, const char *json);
/* {"error": cause} */
void http_answer_error(struct http_request *request, int status, const char *cause);
