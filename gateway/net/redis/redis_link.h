/* One connection to one server. Its calls block, for at most a second of silence each, so they
 * belong on a worker thread. */
#pragma once

#include <hiredis/hiredis.h>
#include <openssl/ssl.h>

#include "redis_address.h"
#include "tfbell/base/table.h"

/* All zeroes, with `tls` if any address needs it, is a link that is not connected. */
struct redis_link {
    SSL_CTX *tls;
    struct redis_endpoint endpoint;
    BIO *stream; /* NULL unless it is connected */
    redisReader *reader;
    struct table lookups;
    size_t timeouts; /* shifts which address of a name is tried first */
};

/* Trusts the system's authorities, and those of `ca_file` unless that is NULL. */
SSL_CTX *redis_tls_new(const char *ca_file, struct error *error);

/* Connects to `endpoint` and logs in as `login` says. A certificate may name the host of either, as
 * Sentinel and Cluster mostly announce bare addresses. */
bool redis_link_open(struct redis_link *link, const struct redis_endpoint *endpoint,
                     const struct redis_address *login, struct error *error);
/* Whether it is connected, and the server has not hung up since. */
bool redis_link_is_open(const struct redis_link *link);
void redis_link_close(struct redis_link *link);
void redis_link_free(struct redis_link *link);

/* Gives the reply, which the caller frees; or NULL, with the link closed. Without `lengths` the
 * words are strings. */
redisReply *redis_link_call(struct redis_link *link, struct error *error, size_t count,
                            const char **words, const size_t *lengths);
#define REDIS_LINK_CALL(link, error, ...)                                   \
    redis_link_call(link, error, COUNT_OF(((const char *[]){__VA_ARGS__})), \
                    (const char *[]){__VA_ARGS__}, NULL)
