/* Sources turn a request into events. They do no I/O. A new one is a file in gateway/sources/ and
 * a row of `source_types`. */
#pragma once

#include "tfbell/gateway/http_server.h"
#include "tfbell/rules/event.h"
#include "tfbell/rules/options.h"
#include "tfbell/rules/vocabulary.h"

/* One entry of the rule file's `sources`. */
struct source {
    const char *name;
    const struct source_type *type;
    struct strings secrets;
    bool insecure;
    void *settings; /* the type's own */

    /* The type's options or its `validate` set those that apply. */
    bool needs_no_secret; /* it authenticates by other means than `secret` */
    bool polls;           /* and so can tell when drift has cleared */
    bool enriches;        /* its events wait in QUEUE_ENRICH for facts before they are decided */
    int64_t stale_after;  /* how long a workspace may go without a drift check; 0 is for ever */
    struct strings resolved_by; /* more reasons by which a cluster.normal resolves a problem */
};

enum source_result {
    SOURCE_ACCEPTED, /* there may be no events, as for a verification request */
    SOURCE_IGNORED,  /* of no use, as the error says; but a refusal would only bring it again */
    SOURCE_REFUSED,
};

/* One of the keys that a sender publishes. */
struct key_name {
    const char *url; /* of a JSON Web Key Set */
    const char *id;
};

struct source_type {
    const char *name;
    const struct option_spec *options; /* besides `type`, `secret` and `insecure`; may be NULL */
    size_t settings_size;              /* 0 if the options are fields of struct source */
    enum speaker speaker;              /* SPEAKER_VENDOR if left out */

    /* Optional, once the options are read: checks what the table cannot, and fills in the last
     * fields of the source. */
    void (*validate)(struct option_reader *, const struct node *map, struct source *);

    /* Whether the request is from the sender, judged without parsing the body. */
    bool (*authenticate)(const struct source *, const struct http_request *, int64_t now,
                         struct error *);
    /* Optional, for a sender that signs with published keys, and tried where `authenticate` fails.
     * The first says whether the request would be authentic if the key that it names had signed
     * it; the caller fetches that key, and the second says whether it has. */
    bool (*name_key)(const struct source *, const struct http_request *, int64_t now,
                     struct key_name *, struct error *);
    bool (*is_signed_by)(const struct http_request *, const cJSON *key, struct error *);

    /* Adds the body's events, each through tf_event_admit, in the request's arena. The request
     * may have no headers, as under `explain`. With SOURCE_ACCEPTED it may still set the error, to
     * say what yielded no event. */
    enum source_result (*parse)(const struct source *, const struct http_request *, int64_t now,
                                struct tf_events *, struct error *);
};

/* Ends in NULL. */
extern const struct source_type *const source_types[];

/* What follows "Authorization: Bearer", or NULL. */
const char *bearer_token(const struct http_request *request);
/* Whether `token` is one of the source's secrets, in constant time. */
bool bearer_is_secret(const struct source *source, const char *token);
/* A source's `authenticate` for "Authorization: Bearer SECRET". */
bool bearer_authenticate(const struct source *source, const struct http_request *request,
                         int64_t now, struct error *error);
