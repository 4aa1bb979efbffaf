/* The front of every store: each call becomes one request to the back end. */
#include "backend.h"
#include "tfbell/gateway/log.h"

static void submit(struct store *store, struct store_request request, store_done *done,
                   void *context)
{
    request.done = done;
    request.context = context;
    store->submit(store, &request);
}

void store_commit(struct store *store, const struct store_commit *commit, store_done *done,
                  void *context)
{
    struct store_request request = {.operation = STORE_OP_COMMIT, .commit = commit};
    submit(store, request, done, context);
}

void store_get(struct store *store, const struct strings *keys, store_done *done, void *context)
{
    struct store_request request = {.operation = STORE_OP_GET, .keys = keys};
    submit(store, request, done, context);
}

void store_list(struct store *store, const char *prefix, const char *after, size_t limit,
                store_done *done, void *context)
{
    struct store_request request = {.operation = STORE_OP_LIST, .list = {prefix, after, limit}};
    submit(store, request, done, context);
}

void store_lease(struct store *store, struct store_lease lease, store_done *done, void *context)
{
    struct store_request request = {.operation = STORE_OP_LEASE, .lease = lease};
    submit(store, request, done, context);
}

void store_queues(struct store *store, store_done *done, void *context)
{
    submit(store, (struct store_request){.operation = STORE_OP_QUEUES}, done, context);
}

void store_browse(struct store *store, const char *queue, bool dead, int64_t after, size_t limit,
                  store_done *done, void *context)
{
    struct store_request request = {.operation = STORE_OP_BROWSE,
                                    .browse = {queue, dead, after, limit}};
    submit(store, request, done, context);
}

void store_find(struct store *store, int64_t id, store_done *done, void *context)
{
    submit(store, (struct store_request){.operation = STORE_OP_FIND, .id = id}, done, context);
}

void store_search(struct store *store, struct store_search search, store_done *done, void *context)
{
    struct store_request request = {.operation = STORE_OP_SEARCH, .search = search};
    submit(store, request, done, context);
}

void store_set_limits(struct store *store, struct store_limits limits)
{
    store->set_limits(store, limits);
}

void store_drops_add(struct arena *arena, struct store_drops *drops, struct store_drop drop)
{
    for (size_t i = 0; i < drops->of.count; i++) {
        if (text_equal(drops->of.items[i].queue, drop.queue)) {
            drops->of.items[i].count += drop.count;
            return;
        }
    }
    *ARRAY_ADD(arena, &drops->of) = drop;
}

void store_drops_log(const struct store_drops *drops)
{
    for (size_t i = 0; i < drops->of.count; i++)
        log_warning("dead messages dropped to make room", "queue", drops->of.items[i].queue,
                    "count", log_number(drops->of.items[i].count).text);
}

const char *store_trouble(const struct store *store)
{
    return store->trouble(store);
}

bool store_has_reserve(const struct store *store)
{
    return store->has_reserve;
}

bool store_is_shared(const struct store *store)
{
    return store->shared;
}

void store_close(struct store *store)
{
    store->close(store);
}

void store_commit_put(struct arena *arena, struct store_commit *commit, const char *key,
                      const char *value, int64_t lifetime)
{
    *ARRAY_ADD(arena, &commit->writes) =
        (struct store_write){arena_strdup(arena, key), arena_strdup(arena, value), lifetime};
}

static void free_arena(const struct store_reply *reply, void *arena)
{
    (void)reply;
    arena_free(arena);
}

void store_commit_unheeded(struct store *store, struct arena *arena,
                           const struct store_commit *commit)
{
    if (commit->writes.count > 0)
        store_commit(store, commit, free_arena, arena);
    else
        arena_free(arena);
}
