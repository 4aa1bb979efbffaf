/* Short lists of strings, and of named strings. */
#include "tfbell/base/text.h"

#include <stdlib.h>
#include <string.h>

struct strings strings_of(const char *const *words)
{
    struct strings list = {.items = (const char **)words};
    while (words && words[list.count])
        list.count++;
    return list;
}

void strings_add(struct arena *arena, struct strings *strings, const char *text)
{
    *ARRAY_ADD(arena, strings) = text;
}

void strings_add_once(struct arena *arena, struct strings *strings, const char *text)
{
    if (!strings_contain(strings, text))
        strings_add(arena, strings, text);
}

void strings_remove(struct strings *strings, const char *text)
{
    size_t kept = 0;
    for (size_t i = 0; i < strings->count; i++)
        if (!text_equal(strings->items[i], text))
            strings->items[kept++] = strings->items[i];
    strings->count = kept;
}

bool strings_contain(const struct strings *strings, const char *text)
{
    for (size_t i = 0; i < strings->count; i++)
        if (text_equal(strings->items[i], text))
            return true;
    return false;
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void strings_sort(struct strings *strings)
{
    if (strings->count > 1)
        qsort(strings->items, strings->count, sizeof *strings->items, compare_strings);
}

const char *strings_join(struct arena *arena, const struct strings *strings, const char *separator)
{
    struct buffer out = {0};
    for (size_t i = 0; i < strings->count; i++) {
        if (i > 0)
            buffer_add(&out, separator);
        buffer_add(&out, strings->items[i]);
    }
    return buffer_finish(&out, arena);
}

static struct pair *find_pair(const struct pairs *pairs, const char *name)
{
    for (size_t i = 0; i < pairs->count; i++)
        if (strcmp(pairs->items[i].name, name) == 0)
            return &pairs->items[i];
    return NULL;
}

const char *pairs_get(const struct pairs *pairs, const char *name)
{
    const struct pair *pair = find_pair(pairs, name);
    return pair ? pair->value : NULL;
}

void pairs_set(struct arena *arena, struct pairs *pairs, const char *name, const char *value)
{
    if (!value)
        return;
    struct pair *pair = find_pair(pairs, name);
    if (!pair)
        pair = ARRAY_ADD(arena, pairs);
    *pair = (struct pair){name, value};
}

void pairs_remove(struct pairs *pairs, const char *name)
{
    size_t kept = 0;
    for (size_t i = 0; i < pairs->count; i++)
        if (strcmp(pairs->items[i].name, name) != 0)
            pairs->items[kept++] = pairs->items[i];
    pairs->count = kept;
}
