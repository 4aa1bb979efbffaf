/* Allocation. Running out of memory ends the process, so no caller checks for NULL; input is
 * capped before it gets here. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_at, first) __attribute__((format(printf, format_at, first)))

/* An invariant, checked in every build. No input may be able to break one. */
#define CHECK(condition) ((condition) ? (void)0 : check_failed(#condition, __FILE__, __LINE__))
_Noreturn void check_failed(const char *condition, const char *file, int line);

void *xmalloc(size_t size) __attribute__((returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *memory, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text); /* NULL gives NULL */

/* An arena holds what shares one lifetime (a request, a rule file) and is freed in one call. */
struct arena;

struct arena *arena_new(void);
void arena_free(struct arena *arena); /* NULL is allowed */

void *arena_alloc(struct arena *arena, size_t size) __attribute__((returns_nonnull)); /* zeroed */
char *arena_strdup(struct arena *arena, const char *text); /* NULL gives NULL */
char *arena_strndup(struct arena *arena, const char *bytes, size_t length);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
#define ARENA_NEW(arena, type) ((type *)arena_alloc(arena, sizeof(type)))

/* Calls `dispose(resource)` when the arena is freed, the latest first. */
void arena_defer(struct arena *arena, void (*dispose)(void *), void *resource);

/* A growing array in an arena; all zeroes is an empty one. Appending may move the items. */
#define ARRAY(type)      \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

/* Appends a zeroed item and gives its address. */
#define ARRAY_ADD(arena, array)                                                             \
    ((array)->items = arena_grow(arena, (array)->items, (array)->count, &(array)->capacity, \
                                 sizeof(*(array)->items)),                                  \
     &(array)->items[(array)->count++])
void *arena_grow(struct arena *arena, void *items, size_t count, size_t *capacity, size_t size)
    __attribute__((returns_nonnull));
