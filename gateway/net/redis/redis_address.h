/* Where a Redis server or a Sentinel is, and how to log in to it. */
#pragma once

#include "tfbell/base/error.h"

#define REDIS_PORT 6379
#define REDIS_SENTINEL_PORT 26379

struct redis_endpoint {
    char host[256]; /* an IPv6 address has no brackets */
    int port;
};

struct redis_address {
    struct redis_endpoint endpoint;
    const char *user;     /* or NULL */
    const char *password; /* or NULL */
    int database;
    bool tls;
};

/* Reads redis[s]://[[USER:]PASSWORD@]HOST[:PORT][/DATABASE]. No error quotes the URL. */
bool redis_address_parse(struct arena *arena, const char *url, int default_port,
                         struct redis_address *address, struct error *error);

/* From what a server said. False if that cannot be a host and a port. */
bool redis_endpoint_set(struct redis_endpoint *endpoint, const char *host, size_t host_length,
                        long long port);
bool redis_endpoint_equal(const struct redis_endpoint *a, const struct redis_endpoint *b);

struct redis_endpoint_text {
    char text[272];
};
struct redis_endpoint_text redis_endpoint_format(const struct redis_endpoint *endpoint);
