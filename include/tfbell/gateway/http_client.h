/* Outbound HTTP on the loop, over libcurl. It reuses connections, follows the proxy variables, and
 * follows no redirect. */
#pragma once

#include "tfbell/base/error.h"
#include "tfbell/base/text.h"

struct event_base;
struct exchange;
struct http_client;

struct http_call {
    const char *method; /* NULL: POST if there is a body, else GET */
    const char *url;    /* treated as a secret */
    struct pairs headers;
    const char *body;
    size_t body_length;
    int64_t timeout;
    size_t max_reply; /* of the body; 0 is 64 KiB. The rest is dropped and `truncated` set */
    bool direct;      /* never through a proxy: for the admin listener */
    /* Once the request has gone, a 2xx counts even if its body breaks off or takes over a second.
     */
    bool status_suffices;
    bool connect_only; /* make no request, and give a `line`: see gateway/net/http_line.h */

    /* If set, a 2xx body goes here piece by piece, with no limit, and not into the reply.
     * Returning false ends the call, with `truncated` set. */
    bool (*stream)(const char *bytes, size_t length, void *context);
};

struct http_reply {
    int status;           /* 0 if there was no answer, or too little of one */
    const char *error;    /* then why; it may name the host but holds nothing else of the URL */
    struct pairs headers; /* names in lower case */
    const char *body;     /* raw, with a NUL after it; never NULL */
    size_t body_length;
    bool truncated;
    int64_t retry_after;   /* in milliseconds, from Retry-After; 0 if none */
    struct exchange *line; /* of a call with `connect_only`, if that has worked */
};

/* Runs exactly once, never from within http_client_call. The reply lasts only during it. */
typedef void http_done(const struct http_reply *reply, void *context);

struct http_client *http_client_new(struct event_base *base);
/* Trusts the certificates in `ca_file` beside the system's from now on; NULL for none. */
bool http_client_trust(struct http_client *client, const char *ca_file, struct error *error);
/* Keeps no more than this many connections for later calls. */
void http_client_keep_idle(struct http_client *client, size_t connections);

/* Whatever `call` points to must last until `done`; the struct itself is copied. */
void http_client_call(struct http_client *client, const struct http_call *call, http_done *done,
                      void *context);

/* Fails every call in flight, now, and each later one as soon as the loop turns. */
void http_client_abort(struct http_client *client);
/* Fails whatever is left, and frees the client. */
void http_client_free(struct http_client *client);
