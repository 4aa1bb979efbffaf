/* Keeps asking Sentinel where the master is. Waiting for a connection to break would not do: a
 * deposed master goes on taking writes for several seconds, and then loses them. */
#pragma once

#include "redis_link.h"

struct event_base;

struct redis_sentinels {
    ARRAY(struct redis_address) addresses;
    const char *master;
};

/* Has the master after each answer, or a cause whenever all Sentinels have failed in a row. */
typedef void redis_watch_report(const struct redis_endpoint *master, const char *cause,
                                void *context);

/* `sentinels` must outlive the watch. */
struct redis_watch *redis_watch_start(struct event_base *base, SSL_CTX *tls,
                                      const struct redis_sentinels *sentinels,
                                      redis_watch_report *report, void *context);
void redis_watch_stop(struct redis_watch *watch); /* NULL is allowed */

/* The master that was named is no good: ask another Sentinel next, as this one may be cut off. */
void redis_watch_doubt(struct redis_watch *watch);
