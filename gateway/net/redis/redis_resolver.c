/* A name has one lookup at a time, however often it is asked for. An answer that comes after its
 * asker gave up is kept for the next, so that slow DNS delays a connection but cannot prevent it.
 */
#include "redis_resolver.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>

#include "tfbell/base/table.h"
#include "tfbell/gateway/worker.h"

#define MAX_THREADS 4

struct name_lookup {
    char host[256];
    struct redis_addresses addresses; /* the thread's while it is running */
    bool running;
    bool unclaimed;
    LIST_HEAD(, redis_question) questions;
};

struct redis_resolver {
    struct worker_pool *pool;
    struct table lookups;
};

static void look_up(void *job)
{
    struct name_lookup *lookup = job;
    struct redis_addresses *out = &lookup->addresses;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *found = NULL;
    int status = getaddrinfo(lookup->host, NULL, &hints, &found);
    *out = (struct redis_addresses){.error = status ? gai_strerror(status) : "it has no address"};
    if (status != 0)
        return;
    for (struct addrinfo *at = found; at && out->count < REDIS_MAX_ADDRESSES; at = at->ai_next)
        if (getnameinfo(at->ai_addr, at->ai_addrlen, out->items[out->count], sizeof out->items[0],
                        NULL, 0, NI_NUMERICHOST) == 0)
            out->count++;
    freeaddrinfo(found);
}

static void on_looked_up(void *job)
{
    struct name_lookup *lookup = job;
    lookup->running = false;
    lookup->unclaimed = LIST_EMPTY(&lookup->questions) && lookup->addresses.count > 0;
    while (!LIST_EMPTY(&lookup->questions)) {
        struct redis_question *question = LIST_FIRST(&lookup->questions);
        redis_resolver_withdraw(question);
        question->answer(&lookup->addresses, question->context);
    }
}

bool redis_host_is_numeric(const char *host)
{
    struct in6_addr binary;
    return inet_pton(AF_INET, host, &binary) == 1 || inet_pton(AF_INET6, host, &binary) == 1;
}

void redis_resolver_ask(struct redis_resolver *resolver, const char *host,
                        struct redis_question *question)
{
    if (redis_host_is_numeric(host)) {
        struct redis_addresses itself = {.count = 1};
        snprintf(itself.items[0], sizeof itself.items[0], "%s", host);
        question->answer(&itself, question->context);
        return;
    }
    struct name_lookup *lookup = table_get(&resolver->lookups, host);
    if (!lookup) {
        lookup = xcalloc(1, sizeof *lookup);
        snprintf(lookup->host, sizeof lookup->host, "%s", host);
        table_put(&resolver->lookups, host, lookup);
    }
    question->waiting = true;
    LIST_INSERT_HEAD(&lookup->questions, question, others);
    if (lookup->unclaimed) {
        on_looked_up(lookup);
    } else if (!lookup->running) {
        lookup->running = true;
        worker_pool_run(resolver->pool, look_up, on_looked_up, lookup);
    }
}

void redis_resolver_withdraw(struct redis_question *question)
{
    if (question->waiting)
        LIST_REMOVE(question, others);
    question->waiting = false;
}

struct redis_resolver *redis_resolver_new(struct event_base *base)
{
    struct redis_resolver *resolver = xcalloc(1, sizeof *resolver);
    resolver->pool = worker_pool_new(base, MAX_THREADS);
    return resolver;
}

static void dispose(void *remains)
{
    struct redis_resolver *resolver = remains;
    table_clear(&resolver->lookups, free);
    free(resolver);
}

/* With DNS down a lookup can take a minute, and nothing cuts it short. */
void redis_resolver_free(struct redis_resolver *resolver)
{
    worker_pool_abandon(resolver->pool, dispose, resolver);
}
