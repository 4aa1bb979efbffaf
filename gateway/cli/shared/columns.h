/* Tables for a terminal. Cells are put on one line, so outside text cannot forge a row. */
#pragma once

#include "tfbell/base/text.h"

struct columns {
    struct arena *arena;
    const char *indent; /* may be NULL */
    bool wraps;         /* a cell that is too wide goes on below, and is not cut */
    unsigned spare;     /* the columns that give way first, as bits */
    bool is_markdown;   /* it is never narrowed */

    size_t count;
    int widths[8];
    struct strings cells;
};

/* Every row has as many cells as the first. NULL shows as a dash. */
void columns_add(struct columns *table, const char *const *cells, size_t count);
#define COLUMNS_ADD(table, ...)                            \
    columns_add(table, (const char *const[]){__VA_ARGS__}, \
                COUNT_OF(((const char *const[]){__VA_ARGS__})))
/* Empties the table. Rows that are added then line up with these, unless they are wider. */
void columns_print(struct columns *table);
/* Prints text that is on one line, wrapped if it is too wide. */
void columns_print_line(const char *text);

/* For cells, from a time in RFC 3339: that time to the second; and how far it is from now. */
const char *columns_time(struct arena *arena, const char *time);
const char *columns_span(struct arena *arena, const char *time);
