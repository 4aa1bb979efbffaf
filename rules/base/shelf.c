/* A shelf in a hash table, which sorts its keys only when they are listed. */
#include "tfbell/base/shelf.h"

#include <stdlib.h>
#include <string.h>

#include "tfbell/base/table.h"

#define PAGE 200

struct memory_shelf {
    struct shelf shelf;
    struct table items;
};

static struct table *items_of(struct shelf *shelf)
{
    return &((struct memory_shelf *)shelf)->items;
}

static const char *get(struct shelf *shelf, struct arena *arena, const char *key)
{
    return arena_strdup(arena, table_get(items_of(shelf), key));
}

static void put(struct shelf *shelf, const char *key, const char *value)
{
    free(value ? table_put(items_of(shelf), key, xstrdup(value))
               : table_remove(items_of(shelf), key));
}

struct key_search {
    struct arena *arena;
    const char *prefix, *after;
    struct strings keys;
};

static void collect_key(const char *key, void *value, void *context)
{
    (void)value;
    struct key_search *search = context;
    if (text_starts_with(key, search->prefix) && (!search->after || strcmp(key, search->after) > 0))
        strings_add(search->arena, &search->keys, key);
}

static struct pairs list(struct shelf *shelf, struct arena *arena, const char *prefix,
                         const char *after, size_t limit)
{
    struct key_search search = {arena, prefix, after, {0}};
    table_each(items_of(shelf), collect_key, &search);
    strings_sort(&search.keys);
    struct pairs found = {0};
    for (size_t i = 0; i < search.keys.count && i < limit; i++) {
        const char *key = search.keys.items[i];
        *ARRAY_ADD(arena, &found) = (struct pair){arena_strdup(arena, key), get(shelf, arena, key)};
    }
    return found;
}

static void close_shelf(struct shelf *shelf)
{
    table_clear(items_of(shelf), free);
    free(shelf);
}

struct shelf *shelf_in_memory(void)
{
    struct memory_shelf *made = xcalloc(1, sizeof *made);
    made->shelf = (struct shelf){.get = get, .put = put, .list = list, .close = close_shelf};
    return &made->shelf;
}

void shelf_each(struct shelf *shelf, const char *prefix,
                void (*visit)(struct arena *arena, struct pair item, void *context), void *context)
{
    char *after = NULL;
    do {
        struct arena *arena = arena_new();
        struct pairs page = shelf->list(shelf, arena, prefix, after, PAGE);
        for (size_t i = 0; i < page.count; i++)
            visit(arena, page.items[i], context);
        free(after);
        after = page.count == PAGE ? xstrdup(page.items[PAGE - 1].name) : NULL;
        arena_free(arena);
    } while (after);
}
