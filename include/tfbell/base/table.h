/* A hash table from strings to pointers. It copies keys and does not own values. All zeroes is an
 * empty table. */
#pragma once

#include "tfbell/base/memory.h"

struct table {
    struct table_slot **buckets;
    size_t bucket_count;
    size_t count;
};

/* An empty table that is cleared with the arena. */
struct table *table_new(struct arena *arena);

void *table_get(const struct table *table, const char *key);
/* Both return the value that was there, or NULL. */
void *table_put(struct table *table, const char *key, void *value);
void *table_remove(struct table *table, const char *key);

/* In no particular order. `visit` must not add or remove. */
void table_each(const struct table *table,
                void (*visit)(const char *key, void *value, void *context), void *context);
/* Empties the table, passing each value to `dispose` unless that is NULL. */
void table_clear(struct table *table, void (*dispose)(void *));
