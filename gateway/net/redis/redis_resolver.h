/* getaddrinfo with a deadline. */
#pragma once

#include <netdb.h>

#include "tfbell/base/error.h"
#include "tfbell/base/table.h"

/* Waits a second at most. `lookups` keeps those that take longer, and the next call for that host
 * gets their answer, so slow DNS delays a connection but cannot prevent it. NULL on failure. */
struct addrinfo *redis_resolve(struct table *lookups, const char *host, int port,
                               struct error *error);
/* Does not wait for them: with DNS down, one can take a minute. */
void redis_abandon_lookups(struct table *lookups);
