/* Only diagnostics are taken from a log, since the rest of it is the plan, with its values. Lines
 * are kept whole or not at all, so that a mask sees all of a secret. */
#include "excerpt.h"

#include <string.h>

#define MAX_LINE (64 << 10)
#define ENOUGH (16 << 10) /* far more than is shown, as masking shrinks it */

/* Without colour codes, control characters and trailing space. */
static const char *plain(struct arena *arena, const char *text)
{
    struct buffer out = {0};
    for (text = text_strip_colours(arena_strdup(arena, text)); *text; text++)
        if ((unsigned char)*text >= ' ' || *text == '\n' || *text == '\t')
            buffer_add_char(&out, *text);
    while (out.length > 0 && strchr(" \t\n", out.data[out.length - 1]))
        buffer_truncate(&out, out.length - 1);
    return buffer_finish(&out, arena);
}

static void keep(struct excerpt_reader *reader, const char *line)
{
    if (*line)
        buffer_printf(&reader->errors, "%s%s", reader->errors.length ? "\n" : "", line);
}

static void read_diagnostic(struct excerpt_reader *reader, struct arena *arena, const cJSON *json)
{
    const cJSON *diagnostic = json_object(json, "diagnostic");
    if (!text_equal(json_string(diagnostic, "severity"), "error"))
        return;
    const cJSON *range = json_object(diagnostic, "range");
    const char *address = json_string(diagnostic, "address");
    const char *file = json_string(range, "filename");

    struct buffer out = {0};
    buffer_printf(&out, "Error: %s\n", text_or(json_string(diagnostic, "summary"), ""));
    if (address)
        buffer_printf(&out, "  with %s,\n", address);
    if (file)
        buffer_printf(&out, "  on %s line %lld\n", file,
                      (long long)json_int(json_object(range, "start"), "line", 0));
    buffer_add(&out, text_or(json_string(diagnostic, "detail"), ""));
    keep(reader, plain(arena, buffer_finish(&out, arena)));
}

/* Of `  on main.tf line 12, in resource "x" "y":`, the length up to the comma; else 0. */
static size_t location_length(const char *line)
{
    const char *number = text_starts_with(line, "  on ") ? strstr(line, " line ") : NULL;
    if (!number)
        return 0;
    number += strlen(" line ");
    return (size_t)(number - line) + strspn(number, "0123456789");
}

/* With colour, a diagnostic has a rule down its left side. */
static const char *past_rule(const char *line)
{
    if (!text_starts_with(line, "│"))
        return line;
    line += strlen("│");
    return line + (*line == ' ');
}

static void read_text(struct excerpt_reader *reader, struct arena *arena, const char *line)
{
    line = past_rule(line);
    bool is_verdict =
        text_starts_with(line, "Operation failed") || text_starts_with(line, "Setup failed");
    if (is_verdict && reader->verdict.length == 0)
        buffer_add(&reader->verdict, line);

    if (text_starts_with(line, "Error: "))
        reader->place = EXCERPT_IN_ERROR;
    else if (is_verdict || text_starts_with(line, "Warning: ") || text_starts_with(line, "╵") ||
             text_starts_with(line, "╷"))
        reader->place = EXCERPT_OUTSIDE;

    if (reader->place == EXCERPT_IN_SNIPPET && !*line) {
        reader->place = EXCERPT_IN_ERROR;
    } else if (reader->place == EXCERPT_IN_ERROR && location_length(line) > 0) {
        keep(reader, arena_strndup(arena, line, location_length(line)));
        reader->place = EXCERPT_IN_SNIPPET;
    } else if (reader->place == EXCERPT_IN_ERROR) {
        keep(reader, line);
    }
}

static bool may_matter(const struct excerpt_reader *reader)
{
    const struct buffer *line = &reader->line;
    return reader->place != EXCERPT_OUTSIDE ||
           memmem(buffer_text(line), line->length, "rror", strlen("rror")) ||
           memmem(buffer_text(line), line->length, " failed", strlen(" failed"));
}

static void read_line(struct excerpt_reader *reader)
{
    struct arena *arena = arena_new();
    const char *line =
        plain(arena, text_from_bytes(arena, buffer_text(&reader->line), reader->line.length));

    if (text_starts_with(line, "{\"@")) {
        reader->place = EXCERPT_OUTSIDE;
        read_diagnostic(reader, arena, json_try(arena, line, strlen(line)));
    } else {
        read_text(reader, arena, line);
    }
    arena_free(arena);
}

static void end_line(struct excerpt_reader *reader)
{
    if (!reader->overlong && may_matter(reader))
        read_line(reader);
    reader->overlong = false;
    buffer_truncate(&reader->line, 0);
}

bool excerpt_feed(struct excerpt_reader *reader, const char *bytes, size_t length)
{
    while (length > 0 && reader->errors.length < ENOUGH) {
        const char *end = memchr(bytes, '\n', length);
        size_t piece = end ? (size_t)(end - bytes) : length;
        reader->overlong |= reader->line.length + piece > MAX_LINE;
        if (!reader->overlong)
            buffer_add_bytes(&reader->line, bytes, piece);
        if (!end)
            break;
        end_line(reader);
        bytes += piece + 1;
        length -= piece + 1;
    }
    return reader->errors.length < ENOUGH;
}

const char *excerpt_finish(struct excerpt_reader *reader, struct arena *arena)
{
    end_line(reader);
    const char *text = text_or(buffer_text(&reader->errors), buffer_text(&reader->verdict));
    return *text ? arena_strdup(arena, text) : NULL;
}

void excerpt_free(struct excerpt_reader *reader)
{
    buffer_free(&reader->line);
    buffer_free(&reader->errors);
    buffer_free(&reader->verdict);
}

const char *excerpt_for_show(struct arena *arena, const struct tfc_mask *mask, const char *errors)
{
    return text_shorten(arena, tfc_mask_apply(arena, mask, plain(arena, errors)), EXCERPT_MAX);
}
