/* One connection to one server: it resolves, connects, verifies and logs in, then carries
 * pipelined commands. */
#pragma once

#include <hiredis/hiredis.h>
#include <openssl/ssl.h>

#include "redis_address.h"
#include "redis_resolver.h"

/* What the links of one client share. */
struct redis_network {
    struct event_base *base;
    struct redis_resolver *resolver;
    SSL_CTX *tls;    /* NULL if no address needs it */
    size_t timeouts; /* shifts which address of a name is tried first */
};

/* Trusts the system's authorities, and those of `ca_file` unless that is NULL. */
SSL_CTX *redis_tls_new(const char *ca_file, struct error *error);

/* Neither is called from within a call to the link, and either may close it. */
struct redis_link_handler {
    void (*reply)(const redisReply *reply, void *context); /* one for each command, in order */
    /* It broke, or owed an answer and was silent for a second. Must close the link. */
    void (*failed)(const char *cause, void *context);
    void *context;
};

/* Connects to `endpoint` and logs in as `login` says, which must outlive the link. A certificate
 * may name the host of either, as Sentinel and Cluster mostly announce bare addresses. */
struct redis_link *redis_link_open(struct redis_network *network,
                                   const struct redis_endpoint *endpoint,
                                   const struct redis_address *login,
                                   struct redis_link_handler handler);
/* From within `reply`: takes that reply over, to be freed with freeReplyObject. */
redisReply *redis_link_keep_reply(struct redis_link *link);

void redis_link_close(struct redis_link *link); /* NULL is allowed */

/* Without `lengths` the words are strings. */
void redis_link_send(struct redis_link *link, size_t count, const char **words,
                     const size_t *lengths);
#define REDIS_LINK_SEND(link, ...)                                   \
    redis_link_send(link, COUNT_OF(((const char *[]){__VA_ARGS__})), \
                    (const char *[]){__VA_ARGS__}, NULL)
