/* A chained hash table with string keys. libc's hsearch can neither grow nor remove. */
#include "tfbell/base/table.h"

#include <stdlib.h>
#include <string.h>

struct table_slot {
    struct table_slot *next;
    void *value;
    uint64_t hash;
    char key[];
};

/* FNV-1a, with its better half folded in. */
static uint64_t hash_key(const char *key)
{
    uint64_t hash = UINT64_C(0xCBF29CE484222325);
    for (; *key; key++)
        hash = (hash ^ (unsigned char)*key) * UINT64_C(0x100000001B3);
    return hash ^ (hash >> 32);
}

/* The link that points at the key's slot, or the empty one where it would go. */
static struct table_slot **find_link(const struct table *table, const char *key, uint64_t hash)
{
    struct table_slot **link = &table->buckets[hash & (table->bucket_count - 1)];
    while (*link && ((*link)->hash != hash || strcmp((*link)->key, key) != 0))
        link = &(*link)->next;
    return link;
}

static void grow(struct table *table)
{
    size_t count = table->bucket_count ? table->bucket_count * 2 : 16;
    struct table_slot **buckets = xcalloc(count, sizeof(struct table_slot *));
    for (size_t i = 0; i < table->bucket_count; i++) {
        while (table->buckets[i]) {
            struct table_slot *slot = table->buckets[i];
            table->buckets[i] = slot->next;
            slot->next = buckets[slot->hash & (count - 1)];
            buckets[slot->hash & (count - 1)] = slot;
        }
    }
    free(table->buckets);
    table->buckets = buckets;
    table->bucket_count = count;
}

void *table_get(const struct table *table, const char *key)
{
    if (table->count == 0)
        return NULL;
    const struct table_slot *slot = *find_link(table, key, hash_key(key));
    return slot ? slot->value : NULL;
}

void *table_put(struct table *table, const char *key, void *value)
{
    if (table->count >= table->bucket_count)
        grow(table);
    uint64_t hash = hash_key(key);
    struct table_slot **link = find_link(table, key, hash);
    if (!*link) {
        size_t size = strlen(key) + 1;
        *link = xmalloc(sizeof **link + size);
        **link = (struct table_slot){.hash = hash};
        memcpy((*link)->key, key, size);
        table->count++;
    }
    void *old = (*link)->value;
    (*link)->value = value;
    return old;
}

void *table_remove(struct table *table, const char *key)
{
    if (table->count == 0)
        return NULL;
    struct table_slot **link = find_link(table, key, hash_key(key));
    struct table_slot *slot = *link;
    if (!slot)
        return NULL;
    void *value = slot->value;
    *link = slot->next;
    free(slot);
    table->count--;
    return value;
}

void table_each(const struct table *table,
                void (*visit)(const char *key, void *value, void *context), void *context)
{
    for (size_t i = 0; i < table->bucket_count; i++)
        for (const struct table_slot *slot = table->buckets[i]; slot; slot = slot->next)
            visit(slot->key, slot->value, context);
}

void table_clear(struct table *table, void (*dispose)(void *))
{
    for (size_t i = 0; i < table->bucket_count; i++) {
        while (table->buckets[i]) {
            struct table_slot *slot = table->buckets[i];
            table->buckets[i] = slot->next;
            if (dispose)
                dispose(slot->value);
            free(slot);
        }
    }
    free(table->buckets);
    *table = (struct table){0};
}

static void clear_keys(void *table)
{
    table_clear(table, NULL);
}

struct table *table_new(struct arena *arena)
{
    struct table *table = ARENA_NEW(arena, struct table);
    arena_defer(arena, clear_keys, table);
    return table;
}
