/* Carries out one attempt: render, send by whichever transport, judge. */
#pragma once

#include "tfbell/gateway/destination.h"

struct config;
struct sender;

struct sender *sender_new(struct event_base *base);
/* Trusts the certificates in `ca_file` beside the system's from now on; NULL for none. */
bool sender_trust(struct sender *sender, const char *ca_file, struct error *error);

/* Shares out the descriptors so that all of these destinations can hang at once, and warns if that
 * costs any of them concurrency. */
void sender_budget(struct sender *sender, const struct config *config);
/* How many attempts one store may have under way: `concurrency`, or the share if that is less. */
size_t sender_concurrency(const struct sender *sender, const struct destination *destination);

/* Runs exactly once, never from within sender_send. */
typedef void sender_done(const struct outcome *outcome, void *context);

/* The attempt must last until `done`. The destination's `timeout` is applied here. */
void sender_send(struct sender *sender, struct attempt *attempt, sender_done *done, void *context);

/* Ends what is in flight, as VERDICT_RETRY and within about a second, and frees the sender. */
void sender_free(struct sender *sender);

/* An attempt's `progress` or `memo`, from its stored text or NULL. It is freed with the arena. */
cJSON *sender_tree(struct arena *arena, const char *text);
