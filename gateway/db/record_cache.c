/* A cache of bounded size that drops what was used longest ago. */
#include "record_cache.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "tfbell/base/table.h"

#define CAPACITY ((size_t)3 << 20)

struct cached {
    struct store_record record;
    size_t size;
    TAILQ_ENTRY(cached) link;
    char text[];
};

struct record_cache {
    struct table by_key;
    TAILQ_HEAD(, cached) by_use;
    size_t size;
};

struct record_cache *record_cache_new(void)
{
    struct record_cache *cache = xcalloc(1, sizeof *cache);
    TAILQ_INIT(&cache->by_use);
    return cache;
}

void record_cache_free(struct record_cache *cache)
{
    table_clear(&cache->by_key, free);
    free(cache);
}

const struct store_record *record_cache_get(struct record_cache *cache, const char *key)
{
    struct cached *cached = table_get(&cache->by_key, key);
    if (!cached)
        return NULL;
    TAILQ_REMOVE(&cache->by_use, cached, link);
    TAILQ_INSERT_TAIL(&cache->by_use, cached, link);
    return &cached->record;
}

void record_cache_forget(struct record_cache *cache, const char *key)
{
    struct cached *cached = table_remove(&cache->by_key, key);
    if (!cached)
        return;
    TAILQ_REMOVE(&cache->by_use, cached, link);
    cache->size -= cached->size;
    free(cached);
}

void record_cache_put(struct record_cache *cache, const struct store_record *record)
{
    record_cache_forget(cache, record->key);

    size_t key_size = strlen(record->key) + 1,
           value_size = record->value ? strlen(record->value) + 1 : 0;
    struct cached *cached = xmalloc(sizeof *cached + key_size + value_size);
    cached->size = 2 * (sizeof *cached + key_size) + value_size; /* the table has the key too */
    cached->record = (struct store_record){
        .key = memcpy(cached->text, record->key, key_size),
        .value = record->value ? memcpy(cached->text + key_size, record->value, value_size) : NULL,
        .version = record->version,
    };
    table_put(&cache->by_key, record->key, cached);
    TAILQ_INSERT_TAIL(&cache->by_use, cached, link);

    cache->size += cached->size;
    while (cache->size > CAPACITY)
        record_cache_forget(cache, TAILQ_FIRST(&cache->by_use)->record.key);
}
