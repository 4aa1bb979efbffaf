/* Text with {{placeholders}}. It is filled in one pass, so an event's own braces stay text. */
#include "tfbell/rules/template.h"

#include <ctype.h>
#include <string.h>

#include "field.h"

#define PLACEHOLDER_MAX 200
/* A list shows this many of its items, and then how many more there are. */
#define LIST_SHOWN 20

struct placeholder {
    const char *end; /* just after the closing braces */
    char name[PLACEHOLDER_MAX + 1];
    struct field field;
};

enum scan {
    SCAN_FOUND,
    SCAN_UNCLOSED,
    SCAN_UNKNOWN,
};

/* `open` points at the opening braces. */
static enum scan scan_placeholder(const char *open, struct placeholder *placeholder)
{
    const char *start = open + 2;
    const char *close = strstr(start, "}}");
    if (!close)
        return SCAN_UNCLOSED;
    placeholder->end = close + 2;

    while (start < close && isspace((unsigned char)*start))
        start++;
    while (close > start && isspace((unsigned char)close[-1]))
        close--;
    size_t length = (size_t)(close - start);
    size_t kept = length > PLACEHOLDER_MAX ? text_fit(start, PLACEHOLDER_MAX) : length;
    memcpy(placeholder->name, start, kept);
    placeholder->name[kept] = '\0';

    if (kept < length || !field_find(placeholder->name, FIELD_IN_TEMPLATE, &placeholder->field))
        return SCAN_UNKNOWN;
    return SCAN_FOUND;
}

static bool refuse_unknown(const char *name, struct error *error)
{
    struct arena *arena = arena_new();
    struct strings known = {0};

    field_candidates(arena, name, FIELD_IN_TEMPLATE, &known);
    const char *nearest = text_nearest(name, known.items, known.count);
    name = text_one_line(arena, name);
    if (nearest)
        error_set(error, "unknown placeholder \"%s\"; did you mean \"%s\"?", name, nearest);
    else
        error_set(error, "unknown placeholder \"%s\"; name a field, such as {{workspace}}", name);
    arena_free(arena);
    return false;
}

bool template_check(const char *template, struct error *error)
{
    struct placeholder placeholder;

    for (const char *open = strstr(template, "{{"); open; open = strstr(placeholder.end, "{{")) {
        enum scan scan = scan_placeholder(open, &placeholder);
        if (scan == SCAN_UNCLOSED)
            return error_set(error, "a placeholder is opened with {{ and not closed with }}");
        if (scan == SCAN_UNKNOWN)
            return refuse_unknown(placeholder.name, error);
    }
    return true;
}

bool template_has_placeholders(const char *template)
{
    return strstr(template, "{{") != NULL;
}

static void add_field(struct buffer *out, const struct field *field, const struct tf_event *event)
{
    struct field_cursor cursor = {0};
    size_t shown = field_is_list(field) ? LIST_SHOWN : 1;
    size_t total = 0;

    for (const char *value; (value = field_next(field, event, &cursor)); total++) {
        if (total >= shown)
            continue;
        if (total > 0)
            buffer_add(out, ", ");
        buffer_add(out, value);
    }
    if (total > shown && field_is_list(field))
        buffer_printf(out, " and %zu more", total - shown);
}

/* Moves `piece` to `out`. */
static void flush_piece(struct buffer *out, struct buffer *piece, escape_fn *escape)
{
    if (piece->length == 0)
        return;
    (escape ? escape : buffer_add)(out, buffer_text(piece));
    buffer_truncate(piece, 0);
}

void template_fill(struct buffer *out, const char *template, const struct tf_event *event,
                   escape_fn *escape_value, escape_fn *escape_literal)
{
    struct buffer piece = {0};
    struct placeholder placeholder;
    const char *rest = template;

    for (const char *open; (open = strstr(rest, "{{")); rest = placeholder.end) {
        enum scan scan = scan_placeholder(open, &placeholder);
        if (scan == SCAN_UNCLOSED)
            break;
        buffer_add_bytes(&piece, rest, (size_t)(open - rest));
        flush_piece(out, &piece, escape_literal);
        if (scan == SCAN_FOUND)
            add_field(&piece, &placeholder.field, event);
        flush_piece(out, &piece, escape_value);
    }
    buffer_add(&piece, rest);
    flush_piece(out, &piece, escape_literal);
    buffer_free(&piece);
}

const char *template_text(struct arena *arena, const char *template, const struct tf_event *event)
{
    struct buffer out = {0};

    template_fill(&out, template, event, NULL, NULL);
    return buffer_finish(&out, arena);
}
