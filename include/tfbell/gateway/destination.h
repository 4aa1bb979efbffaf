/* Destinations turn a notice into a request, and the reply into a verdict. They do no I/O. A new
 * one is a file in gateway/destinations/ and a row of `destination_types`. */
#pragma once

#include "tfbell/base/hash.h"
#include "tfbell/gateway/http_client.h"
#include "tfbell/gateway/mailer.h"
#include "tfbell/rules/notice.h"
#include "tfbell/rules/options.h"

struct retry_policy {
    int64_t min, max, give_up;
};

/* One entry of the rule file's `destinations`. */
struct destination {
    const char *name;
    const struct destination_type *type;
    bool resolved;
    struct retry_policy retry;
    int64_t timeout;
    int64_t concurrency;
    int64_t interval_us; /* from `rate`; 0 is off */
    int64_t burst;       /* how many more may go at once after a rest */
    int64_t collapse;    /* 0 is off */
    /* The vendor's limit, which all destinations with the same `account` keep together. */
    struct {
        struct hash_text account;
        int64_t interval_us; /* 0 if it shares none */
    } shared;
    struct {
        struct strings to;
        int64_t after;
    } fallback;
    void *settings; /* the type's own */

    /* The type's `validate` sets those that apply. The accounts are secret, and only hashed. */
    bool remembers;           /* attempts need a memo */
    bool pings_by_id;         /* and cannot by name */
    const char *account;      /* what the vendor counts the default rate by, such as a key */
    const char *edit_account; /* what it counts edits by; NULL if the destination makes none */
};

/* One request on behalf of a notice. Most notices need one; for more, see VERDICT_MORE. */
struct attempt {
    struct arena *arena; /* lasts until the verdict is given */
    const struct destination *destination;
    const struct notice *notice;
    int64_t now;

    /* JSON objects that the type may change, stored with the verdict. Both start empty. */
    cJSON *progress; /* of this notice: what is done so far */
    cJSON *memo;     /* of this destination and workspace, if it `remembers`: threads, say.
                        The type keeps it small; it is forgotten after a year unchanged. */

    /* Edits that are left for later: the message's name, and the `progress`, as JSON, with which
     * the notice is to be rendered again. That attempt may read the memo, but not change it. */
    struct pairs edits;
};

enum verdict {
    VERDICT_SENT,
    VERDICT_MORE, /* so far so good, and `progress` has moved on: render again, at the rate */
    VERDICT_RETRY,
    VERDICT_REJECTED,
};

struct outcome {
    enum verdict verdict;
    bool refused;     /* a retry that needs a deploy or a new secret, so the fallback goes now */
    bool no_request;  /* there was nothing to send */
    int64_t pause;    /* the whole destination must rest this long */
    char reason[300]; /* what the other side said: one line, without secrets */
};

enum transport {
    TRANSPORT_NONE, /* there is nothing (more) to send, which counts as sent */
    TRANSPORT_HTTP,
    TRANSPORT_MAIL,
    TRANSPORT_STDOUT,
};

struct outbound {
    enum transport transport;
    bool verdict_in_body; /* otherwise an HTTP 2xx is judged even if its body never comes */
    union {
        struct http_call http;
        struct mail mail;
        const char *text;
    };
};

union inbound {
    const struct http_reply *http;
    const struct mail_reply *mail;
};

struct destination_type {
    const char *name;
    const struct option_spec *options; /* besides those that all destinations take */
    size_t settings_size;

    bool pages;         /* see struct target; such a type takes no digest and cannot collapse */
    bool shows_answers; /* see struct target; only such a type gets notices with `about` */
    bool drops_repeats; /* its receiver may ignore a message whose id it has had */
    /* Defaults, as a user would write them. */
    const char *rate, *concurrency, *collapse, *timeout;
    int64_t burst; /* goes with the default rate, and with no other */

    /* Optional, once the options are read: checks what the table cannot, and fills in the last
     * fields of the destination. */
    void (*validate)(struct option_reader *, const struct node *map, struct destination *);

    struct outbound (*render)(struct attempt *);
    struct outcome (*judge)(struct attempt *, union inbound); /* not called for stdout */
};

/* Ends in NULL. */
extern const struct destination_type *const destination_types[];

/* The notice as plain text. A reminder tells how long its problem has been open as of `now`. */
void notice_describe_at(struct arena *arena, struct buffer *out, const struct notice *notice,
                        int64_t now);
