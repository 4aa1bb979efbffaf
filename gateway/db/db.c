/* A store, and the consumers of its queues. */
#include "tfbell/gateway/db.h"

#include <stdlib.h>

#include "record_cache.h"

struct depot *depot_new(struct event_base *base, struct store *store, struct config *config,
                        struct silence_cache *silences)
{
    struct depot *depot = xmalloc(sizeof *depot);
    *depot = (struct depot){
        .base = base, .store = store, .silences = silences, .cache = record_cache_new()};
    depot_configure(depot, config);
    return depot;
}

void depot_configure(struct depot *depot, struct config *config)
{
    config_retain(config);
    config_release(depot->config);
    depot->config = config;
    store_set_limits(depot->store, config->limits);
}

struct consumer *depot_consume(struct depot *depot, const char *queue, consumer_work *work,
                               void *context)
{
    struct consumer *consumer = table_get(&depot->consumers, queue);
    if (!consumer) {
        consumer = consumer_new(depot->base, depot->store, queue, work, context);
        table_put(&depot->consumers, queue, consumer);
    }
    return consumer;
}

void depot_notify(struct depot *depot, const struct store_commit *commit)
{
    for (size_t i = 0; i < commit->pushes.count; i++) {
        struct consumer *consumer = table_get(&depot->consumers, commit->pushes.items[i].queue);
        if (consumer)
            consumer_notify(consumer, commit->pushes.items[i].delay);
    }
}

struct inquiry {
    const char *except;
    bool busy;
};

static void note_if_busy(const char *queue, void *consumer, void *context)
{
    struct inquiry *inquiry = context;
    inquiry->busy |= !text_equal(queue, inquiry->except) && consumer_is_busy(consumer);
}

bool depot_is_busy(const struct depot *depot, const char *except)
{
    struct inquiry inquiry = {except, depot->transactions > 0};
    table_each(&depot->consumers, note_if_busy, &inquiry);
    return inquiry.busy;
}

static void close_consumer(const char *queue, void *consumer, void *context)
{
    (void)queue, (void)context;
    consumer_close(consumer);
}

void depot_stop(struct depot *depot)
{
    depot->closing = true;
    table_each(&depot->consumers, close_consumer, NULL);
}

static void free_consumer(void *consumer)
{
    consumer_free(consumer);
}

void depot_free(struct depot *depot)
{
    depot_stop(depot);
    store_close(depot->store);
    table_clear(&depot->consumers, free_consumer);
    table_clear(&depot->locks, NULL);
    record_cache_free(depot->cache);
    config_release(depot->config);
    free(depot);
}

void depot_end_job(const struct store_reply *reply, void *job)
{
    if (reply->status == STORE_UNAVAILABLE)
        job_postpone(job);
    else
        job_end(job);
}
