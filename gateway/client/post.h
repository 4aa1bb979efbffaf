/* How commands post to a gateway's source. */
#pragma once

#include "gateway/command/command.h"
#include "tfbell/gateway/http_client.h"

#define FLAG_URL                                                            \
    {                                                                       \
        "url", 0, "URL", "the whole URL of a source (default: $TFBELL_URL)" \
    }

/* For a command's `details`. */
#define POST_DETAILS                                                                         \
    "The secret is $TFBELL_SECRET, or is in the file $TFBELL_SECRET_FILE. $TFBELL_CA_FILE\n" \
    "names certificates to trust beside the system's."

struct post_target {
    const char *url;
    const char *secret;  /* NULL posts unsigned, which only an `insecure` source takes */
    const char *ca_file; /* for http_client_trust; may be NULL */
};

/* --url, else $TFBELL_URL, else NULL. */
const char *post_url(const struct invocation *invocation);
/* Gathers the target from the command line and the environment, in the invocation's arena. */
bool post_target_read(const struct invocation *invocation, struct post_target *target,
                      struct error *error);

/* Both give a signed call, without a timeout, that points into `arena` and at the body. */

/* As HCP Terraform signs, for a source of type tfc. */
struct http_call post_as_tfc(struct arena *arena, const struct post_target *target,
                             const char *body, size_t length);
/* As Standard Webhooks, for a source of type agent. `id` has no dot and is the same on every
 * attempt; the signature ages, so each attempt needs a new call. */
struct http_call post_as_webhook(struct arena *arena, const struct post_target *target,
                                 const char *id, const char *body, int64_t now);

/* The body in which a source of type agent takes that event. */
const char *post_event_body(struct arena *arena, const struct tf_event *event);

/* Whether it was a 2xx; if not, the error says what the gateway or the network said. */
bool post_succeeded(const struct http_reply *reply, struct error *error);

/* Makes the call on a loop of its own, and waits for at most `timeout`. Gives the reply, less its
 * headers, in `arena`. */
struct http_reply post_and_wait(struct arena *arena, const struct post_target *target,
                                struct http_call call, int64_t timeout);
