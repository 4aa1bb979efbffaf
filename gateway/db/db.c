/* A store, and the consumers of its queues. */
#include "tfbell/gateway/db.h"

#include <stdlib.h>

#include "record_cache.h"
#include "tfbell/gateway/clock.h"

struct db *db_new(struct event_base *base, struct store *store, struct config *config,
                  struct silence_cache *silences)
{
    struct db *db = xmalloc(sizeof *db);
    *db = (struct db){.base = base,
                      .store = store,
                      .silences = silences,
                      .opened = clock_now(),
                      .cache = record_cache_new()};
    db_configure(db, config);
    return db;
}

void db_configure(struct db *db, struct config *config)
{
    config_retain(config);
    config_release(db->config);
    db->config = config;
    store_set_limits(db->store, config->limits);
}

struct consumer *db_consume(struct db *db, const char *queue, consumer_work *work, void *context)
{
    struct consumer *consumer = table_get(&db->consumers, queue);
    if (!consumer) {
        consumer = consumer_new(db->base, db->store, queue, work, context);
        table_put(&db->consumers, queue, consumer);
    }
    return consumer;
}

void db_notify(struct db *db, const struct store_commit *commit)
{
    for (size_t i = 0; i < commit->pushes.count; i++) {
        struct consumer *consumer = table_get(&db->consumers, commit->pushes.items[i].queue);
        if (consumer)
            consumer_notify(consumer, commit->pushes.items[i].delay);
    }
}

struct busy_check {
    const char *except;
    bool busy;
};

static void note_if_busy(const char *queue, void *consumer, void *context)
{
    struct busy_check *check = context;
    check->busy |= !text_equal(queue, check->except) && consumer_is_busy(consumer);
}

bool db_is_busy(const struct db *db, const char *except)
{
    struct busy_check check = {except, db->transactions > 0};
    table_each(&db->consumers, note_if_busy, &check);
    return check.busy;
}

static void close_consumer(const char *queue, void *consumer, void *context)
{
    (void)queue, (void)context;
    consumer_close(consumer);
}

void db_stop(struct db *db)
{
    db->closing = true;
    table_each(&db->consumers, close_consumer, NULL);
}

static void free_consumer(void *consumer)
{
    consumer_free(consumer);
}

void db_free(struct db *db)
{
    db_stop(db);
    store_close(db->store);
    table_clear(&db->consumers, free_consumer);
    table_clear(&db->locks, NULL);
    record_cache_free(db->cache);
    config_release(db->config);
    free(db);
}

void db_end_job(const struct store_reply *reply, void *job)
{
    if (reply->status == STORE_UNAVAILABLE)
        job_postpone(job);
    else
        job_end(job);
}
