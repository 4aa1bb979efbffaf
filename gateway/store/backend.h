/* What a back end implements. store.c turns each call of store.h into one request. */
#pragma once

#include "tfbell/gateway/store.h"

enum store_operation {
    STORE_OP_COMMIT,
    STORE_OP_GET,
    STORE_OP_LIST,
    STORE_OP_LEASE,
    STORE_OP_QUEUES,
    STORE_OP_BROWSE,
    STORE_OP_FIND,
    STORE_OP_SEARCH,
};

struct store_request {
    enum store_operation operation;
    union {
        const struct store_commit *commit;
        const struct strings *keys;
        struct {
            const char *prefix, *after;
            size_t limit;
        } list;
        struct store_lease lease;
        struct {
            const char *queue;
            bool dead;
            int64_t after;
            size_t limit;
        } browse;
        int64_t id;
        struct store_search search;
    };
    store_done *done;
    void *context;
};

/* Dead items of one queue that were dropped for want of room. */
struct store_drop {
    const char *queue;
    int64_t count;
};
struct store_drops {
    ARRAY(struct store_drop) of;
};
/* Adds to the queue's count. The name is not copied. */
void store_drops_add(struct arena *arena, struct store_drops *drops, struct store_drop drop);
void store_drops_log(const struct store_drops *drops);

/* The first member of each back end's own struct. */
struct store {
    bool shared;
    bool has_reserve;                                             /* see store_has_reserve */
    void (*submit)(struct store *, const struct store_request *); /* copies the struct */
    void (*set_limits)(struct store *, struct store_limits);
    const char *(*trouble)(const struct store *);
    void (*close)(struct store *);
};
