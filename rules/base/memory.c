/* Allocation that succeeds or exits, and arenas. */
#include "tfbell/base/memory.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Under a sanitizer each allocation gets a block of its own, so that overruns are seen. */
#ifdef TFBELL_SANITIZED
#define BLOCK_SIZE 0
#else
#define BLOCK_SIZE 8000
#endif

struct block {
    struct block *next;
    alignas(max_align_t) char bytes[];
};

struct cleanup {
    struct cleanup *next;
    void (*dispose)(void *);
    void *resource;
};

struct arena {
    struct block *blocks;
    struct cleanup *cleanups;
    char *free;
    size_t room;
};

void check_failed(const char *condition, const char *file, int line)
{
    fprintf(stderr, "tfbell: bug: %s:%d: %s does not hold\n", file, line, condition);
    abort();
}

static void *or_exit(void *memory)
{
    if (!memory) {
        fputs("tfbell: out of memory\n", stderr);
        _Exit(1);
    }
    return memory;
}

void *xmalloc(size_t size)
{
    return or_exit(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
    return or_exit(calloc(count ? count : 1, size ? size : 1));
}

void *xrealloc(void *memory, size_t size)
{
    return or_exit(realloc(memory, size ? size : 1));
}

char *xstrdup(const char *text)
{
    return text ? or_exit(strdup(text)) : NULL;
}

struct arena *arena_new(void)
{
    return xcalloc(1, sizeof(struct arena));
}

void arena_free(struct arena *arena)
{
    if (!arena)
        return;
    for (struct cleanup *cleanup = arena->cleanups; cleanup; cleanup = cleanup->next)
        cleanup->dispose(cleanup->resource);
    while (arena->blocks) {
        struct block *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
    free(arena);
}

static char *add_block(struct arena *arena, size_t size)
{
    struct block *block = xmalloc(sizeof *block + size);
    block->next = arena->blocks;
    arena->blocks = block;
    return block->bytes;
}

static void *take(struct arena *arena, size_t size)
{
    CHECK(size < SIZE_MAX / 2);
    if (size == 0)
        size = 1;
    if (size > BLOCK_SIZE / 4)
        return add_block(arena, size);

    size = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (size > arena->room) {
        arena->free = add_block(arena, BLOCK_SIZE);
        arena->room = BLOCK_SIZE;
    }
    void *memory = arena->free;
    arena->free += size;
    arena->room -= size;
    return memory;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    return memset(take(arena, size), 0, size);
}

char *arena_strndup(struct arena *arena, const char *bytes, size_t length)
{
    char *copy = take(arena, length + 1);
    if (length)
        memcpy(copy, bytes, length);
    copy[length] = '\0';
    return copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
    return text ? arena_strndup(arena, text, strlen(text)) : NULL;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    char small[256];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(small, sizeof small, format, arguments);
    va_end(arguments);
    CHECK(length >= 0);
    if ((size_t)length < sizeof small)
        return arena_strndup(arena, small, (size_t)length);

    char *text = take(arena, (size_t)length + 1);
    va_start(arguments, format);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
}

void arena_defer(struct arena *arena, void (*dispose)(void *), void *resource)
{
    struct cleanup *cleanup = take(arena, sizeof *cleanup);
    *cleanup = (struct cleanup){arena->cleanups, dispose, resource};
    arena->cleanups = cleanup;
}

void *arena_grow(struct arena *arena, void *items, size_t count, size_t *capacity, size_t size)
{
    if (count >= *capacity) {
        *capacity = count ? count * 2 : size > 64 ? 1 : 4;
        void *larger = take(arena, *capacity * size);
        if (count)
            memcpy(larger, items, count * size);
        items = larger;
    }
    memset((char *)items + count * size, 0, size);
    return items;
}
