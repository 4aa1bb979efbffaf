/* Host names to addresses, by the system's resolver but off the loop. */
#pragma once

#include <sys/queue.h>

#include "tfbell/base/memory.h"

struct event_base;
struct redis_resolver;

#define REDIS_MAX_ADDRESSES 8

struct redis_addresses {
    char items[REDIS_MAX_ADDRESSES][64]; /* numeric */
    size_t count;
    const char *error; /* if there are none */
};

struct redis_question {
    void (*answer)(const struct redis_addresses *addresses, void *context);
    void *context;
    bool waiting;
    LIST_ENTRY(redis_question) others;
};

struct redis_resolver *redis_resolver_new(struct event_base *base);
/* Does not wait for lookups that are running. No question may be waiting. */
void redis_resolver_free(struct redis_resolver *resolver);

/* May answer from within the call. */
void redis_resolver_ask(struct redis_resolver *resolver, const char *host,
                        struct redis_question *question);
void redis_resolver_withdraw(struct redis_question *question);

bool redis_host_is_numeric(const char *host);
