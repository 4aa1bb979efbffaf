/* Nothing cuts getaddrinfo short, so each lookup has a thread. */
#include "redis_resolver.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

struct name_lookup {
    char host[256], port[8];
    pthread_t thread;
    int status;
    struct addrinfo *found;
    atomic_bool has_one_owner; /* the thread or the asker is done with it */
};

static void *let_go(struct name_lookup *lookup)
{
    if (atomic_exchange(&lookup->has_one_owner, true)) {
        if (lookup->found)
            freeaddrinfo(lookup->found);
        free(lookup);
    }
    return NULL;
}

static void *look_up(void *context)
{
    struct name_lookup *lookup = context;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    lookup->status = getaddrinfo(lookup->host, lookup->port, &hints, &lookup->found);
    return let_go(lookup);
}

struct addrinfo *redis_resolve(struct table *lookups, const char *host, int port,
                               struct error *error)
{
    char key[272];
    snprintf(key, sizeof key, "%s %d", host, port);
    struct name_lookup *lookup = table_remove(lookups, key);
    if (!lookup) {
        lookup = xcalloc(1, sizeof *lookup);
        snprintf(lookup->host, sizeof lookup->host, "%s", host);
        snprintf(lookup->port, sizeof lookup->port, "%d", port);
        if (pthread_create(&lookup->thread, NULL, look_up, lookup) != 0) {
            free(lookup);
            error_set(error, "no thread could be started to look its name up");
            return NULL;
        }
    }
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    if (pthread_timedjoin_np(lookup->thread, NULL, &deadline) != 0) {
        table_put(lookups, key, lookup);
        error_set(error, "no answer from DNS within a second");
        return NULL;
    }
    struct addrinfo *found = lookup->found;
    if (!found)
        error_set(error, "cannot connect: %s", gai_strerror(lookup->status));
    free(lookup);
    return found;
}

static void abandon(void *lookup)
{
    pthread_detach(((struct name_lookup *)lookup)->thread);
    let_go(lookup);
}

void redis_abandon_lookups(struct table *lookups)
{
    table_clear(lookups, abandon);
}
