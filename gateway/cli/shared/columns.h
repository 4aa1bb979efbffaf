/* Tables for a terminal. Cells are put on one line, so outside text cannot forge a row. */
#pragma once

#include "tfbell/base/text.h"

struct columns {
    struct arena *arena;
    const char *indent; /* may be NULL */
    size_t width;
    struct strings cells;
};

/* Every row has as many cells as the first. NULL shows as a dash. */
void columns_add(struct columns *table, const char *const *cells, size_t count);
#define COLUMNS_ADD(table, ...)                            \
    columns_add(table, (const char *const[]){__VA_ARGS__}, \
                COUNT_OF(((const char *const[]){__VA_ARGS__})))
void columns_print(const struct columns *table);

/* For cells, from a time in RFC 3339: that time to the second; and how far it is from now. */
const char *columns_time(struct arena *arena, const char *time);
const char *columns_span(struct arena *arena, const char *time);
