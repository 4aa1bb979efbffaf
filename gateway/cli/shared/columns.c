/* Lining up text. */
#include "columns.h"

#include <stdio.h>
#include <stdlib.h>

#include "tfbell/gateway/clock.h"

#define GAP 2

void columns_add(struct columns *table, const char *const *cells, size_t count)
{
    table->width = count;
    for (size_t i = 0; i < count; i++)
        strings_add(table->arena, &table->cells,
                    cells[i] ? text_one_line(table->arena, cells[i]) : "-");
}

static int characters(const char *text)
{
    int count = 0;
    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

void columns_print(const struct columns *table)
{
    const struct strings *cells = &table->cells;
    int *widths = arena_alloc(table->arena, (table->width + 1) * sizeof(int));
    for (size_t i = 0; i < cells->count; i++)
        if (widths[i % table->width] < characters(cells->items[i]))
            widths[i % table->width] = characters(cells->items[i]);

    for (size_t row = 0; row < cells->count; row += table->width) {
        int padding = 0;
        fputs(text_or(table->indent, ""), stdout);
        for (size_t i = 0; i < table->width; i++) {
            const char *cell = cells->items[row + i];
            if (*cell) {
                printf("%*s%s", padding, "", cell);
                padding = 0;
            }
            padding += widths[i] - characters(cell) + GAP;
        }
        putchar('\n');
    }
}

const char *columns_time(struct arena *arena, const char *time)
{
    int64_t moment;
    if (!time || !timestamp_parse(time, &moment))
        return "-";
    return arena_strdup(arena, timestamp_format(moment - moment % SECOND).text);
}

const char *columns_span(struct arena *arena, const char *time)
{
    int64_t moment;
    if (!time || !timestamp_parse(time, &moment))
        return "-";
    int64_t seconds = (llabs(clock_now() - moment) + SECOND / 2) / SECOND;
    return seconds ? arena_strdup(arena, duration_format(seconds * SECOND).text) : "0s";
}
