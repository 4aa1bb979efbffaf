/* Lining up text, within the width of the terminal if there is one. */
#include "columns.h"

#include <limits.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#include "tfbell/gateway/clock.h"

#define GAP 2
#define NARROWEST 8
#define NARROWEST_SPARE 24
#define LEFT_OUT (-GAP) /* as a width, it takes up no room */
#define USUAL_TERMINAL 80

void columns_add(struct columns *table, const char *const *cells, size_t count)
{
    CHECK(count <= COUNT_OF(table->widths));
    table->count = count;
    for (size_t i = 0; i < count; i++)
        strings_add(table->arena, &table->cells,
                    cells[i] ? arena_strdup(table->arena, text_one_line(table->arena, cells[i]))
                             : "-");
}

/* How wide a line may be. What goes to a pipe is left whole, unless $COLUMNS says otherwise. */
static int line_limit(void)
{
    setlocale(LC_CTYPE, "C.UTF-8"); /* for wcwidth */
    long given = strtol(text_or(getenv("COLUMNS"), ""), NULL, 10);
    if (given > 0 && given < INT_MAX)
        return (int)given;
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0)
        return INT_MAX;
    return size.ws_col ? size.ws_col : USUAL_TERMINAL;
}

/* The start of a text. */
struct piece {
    int bytes, width;
};

static struct piece measure(const char *text, int room)
{
    struct piece piece = {0};
    while (text[piece.bytes]) {
        wchar_t character = 0;
        int bytes = mbtowc(&character, text + piece.bytes, MB_LEN_MAX);
        int width = bytes > 0 && wcwidth(character) >= 0 ? wcwidth(character) : 1;
        if (piece.width + width > room && piece.bytes > 0)
            break;
        piece.bytes += bytes > 0 ? bytes : 1;
        piece.width += width;
    }
    return piece;
}

/* Prints as much as fits, in whole words if it can. Moves `*text` on, and gives the width. */
static int print_words(const char **text, int room)
{
    struct piece piece = measure(*text, room);
    const char *space = (*text)[piece.bytes] ? memrchr(*text, ' ', (size_t)piece.bytes + 1) : NULL;
    while (space && *text + piece.bytes > space && piece.width > 2)
        piece = measure(*text, piece.width - 1);
    printf("%.*s", piece.bytes, *text);
    *text += piece.bytes + (int)strspn(*text + piece.bytes, " ");
    return piece.width;
}

static int print_start(const char **text, int room)
{
    struct piece piece = measure(*text, room);
    bool is_cut = (*text)[piece.bytes] != '\0';
    if (is_cut)
        piece = measure(*text, room - 1);
    printf("%.*s%s", piece.bytes, *text, is_cut ? "…" : "");
    *text = "";
    return piece.width + is_cut;
}

void columns_print_line(const char *text)
{
    int limit = line_limit();
    for (int indent = 0; *text; indent = 2 * GAP) {
        printf("%*s", indent, "");
        print_words(&text, limit - indent);
        putchar('\n');
    }
}

/* The spare columns give way first. Then the widest are narrowed until the line fits, and then the
 * last are left out. The first stays whole, since it has the key that the next command needs. Gives
 * how many are left, among which a spare one may be LEFT_OUT. */
static size_t fit(int *widths, size_t count, unsigned spare, int room)
{
    int total = -GAP;
    for (size_t i = 0; i < count; i++)
        total += widths[i] + GAP;
    for (size_t i = count; i-- > 0 && total > room;) {
        if (!(spare & 1u << i))
            continue;
        int rest = widths[i] - (total - room);
        total = rest >= NARROWEST_SPARE ? room : total - widths[i] - GAP;
        widths[i] = rest >= NARROWEST_SPARE ? rest : LEFT_OUT;
    }
    while (total > room && count > 1) {
        size_t widest = 1;
        for (size_t i = 2; i < count; i++)
            widest = widths[i] >= widths[widest] ? i : widest;
        if (widths[widest] > NARROWEST)
            widths[widest]--, total--;
        else
            total -= widths[--count] + GAP;
    }
    return count;
}

static void print_row(const struct columns *table, const char **cells, const int *widths,
                      size_t count)
{
    for (bool has_more = true; has_more;) {
        int padding = 0;
        has_more = false;
        fputs(text_or(table->indent, ""), stdout);
        for (size_t i = 0; i < count; i++) {
            if (widths[i] == LEFT_OUT)
                continue;
            if (*cells[i]) {
                printf("%*s", padding, "");
                padding = -(table->wraps ? print_words : print_start)(&cells[i], widths[i]);
            }
            padding += widths[i] + GAP;
            has_more |= *cells[i] != '\0';
        }
        putchar('\n');
    }
}

/* The first column is set left, and the others right. */
static void print_markdown_row(const struct columns *table, size_t row)
{
    for (size_t i = 0; i < table->count; i++) {
        const char *cell = table->cells.items[row + i];
        int padding = table->widths[i] - measure(cell, INT_MAX).width;
        printf("| %*s%s%*s ", i ? padding : 0, "", cell, i ? 0 : padding, "");
    }
    puts("|");
    for (size_t i = 0; row == 0 && i < table->count; i++) {
        putchar('|');
        for (int j = 0; j <= table->widths[i]; j++)
            putchar('-');
        fputs(i == 0 ? "-" : i + 1 < table->count ? ":" : ":|\n", stdout);
    }
}

void columns_print(struct columns *table)
{
    struct strings *cells = &table->cells;
    int room = line_limit() - (int)strlen(text_or(table->indent, ""));
    for (size_t i = 0; i < cells->count; i++) {
        int width = measure(cells->items[i], INT_MAX).width;
        if (table->widths[i % table->count] < width)
            table->widths[i % table->count] = width;
    }
    int widths[COUNT_OF(table->widths)];
    memcpy(widths, table->widths, sizeof widths);
    size_t shown = fit(widths, table->count, table->spare, room);
    for (size_t row = 0; row < cells->count; row += table->count) {
        if (table->is_markdown)
            print_markdown_row(table, row);
        else
            print_row(table, &cells->items[row], widths, shown);
    }
    *cells = (struct strings){0};
}

const char *columns_time(struct arena *arena, const char *time)
{
    int64_t moment;
    if (!timestamp_parse(time, &moment))
        return "-";
    return arena_strdup(arena, timestamp_format(moment - moment % SECOND).text);
}

const char *columns_span(struct arena *arena, const char *time)
{
    int64_t moment;
    if (!timestamp_parse(time, &moment))
        return "-";
    int64_t seconds = (llabs(clock_now() - moment) + SECOND / 2) / SECOND;
    return arena_strdup(arena, duration_format(seconds * SECOND).text);
}
