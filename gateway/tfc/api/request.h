/* The client has two halves: api.c says when a request goes, and request.c what it asks and what
 * its answer means. */
#pragma once

#include "pace.h"
#include "tfbell/base/table.h"
#include "tfbell/gateway/tfc_api.h"

/* What a client has learned about its server, and how to reach it. */
struct tfc_server {
    char *source, *url, *token;
    struct table refused[PACE_LIMITS]; /* includes; lists of runs take fewer than a run does */
    struct pace pace;
    bool token_refused;
};

/* One call, through all the requests that it takes. It lives in its own arena. */
struct tfc_request {
    struct arena *arena;
    struct tfc_api *api; /* NULL if the client was freed while this was in flight */
    TAILQ_ENTRY(tfc_request) link;
    LIST_ENTRY(tfc_request) in_handle;
    enum pace_limit limit;
    int64_t deadline;

    struct tfc_call call; /* its `done` is NULL once it has ended or been canceled */
    struct strings includes;

    int page_number;
    int requests, redirects, throttles;
    const char *location; /* where a redirect has sent it */
    const char *url;      /* of the request in flight, as are the next two */
    const char *token;
    bool asked_to_include;

    /* A refusal does not say which include is at fault, so they are tried: none, then each. */
    enum {
        PROBE_UNNEEDED,
        PROBE_NONE,
        PROBE_EACH,
        PROBE_OVER
    } probe;
    size_t probed;
};

struct tfc_request *tfc_request_new(const struct tfc_call *call);
/* The next request of the call. */
struct http_call tfc_request_prepare(struct tfc_request *request, const struct tfc_server *server);
/* Gives true if the call needs another request; otherwise its `done` has run. */
bool tfc_request_absorb(struct tfc_request *request, struct tfc_server *server,
                        const struct http_reply *answer);
/* Runs its `done`. */
void tfc_request_fail(struct tfc_request *request, const char *why);

/* Whether scheme, host and port are all the same, so that the token may go there. */
bool origin_is_shared(const char *a, const char *b);
/* Where a Location header leads from `url`. NULL if it is missing or malformed, or leaves HTTPS. */
const char *origin_follow(struct arena *arena, const char *url, const char *location);
