/* Fills references to variables and files. Messages may name either, but never show a value. */
#include "substitute.h"

#include <ctype.h>
#include <string.h>

#include "tfbell/base/encoding.h"

#define MAX_SUBSTITUTED (16 << 20) /* in one rule file */

static bool report_missing(struct option_reader *reader, const struct node *node, const char *why)
{
    if (!reader->lenient)
        return diagnose(reader->diagnostics, node->at, "%s", why);
    diagnose_absence(reader->diagnostics, node->at, "%s", why);
    return false;
}

/* `echo` and editors end a secret with a newline that is no part of it. */
static void add_value(struct option_reader *reader, struct buffer *out, const char *value)
{
    size_t length = strlen(value);
    reader->substituted += length;
    while (length > 0 && (value[length - 1] == '\n' || value[length - 1] == '\r'))
        length--;
    buffer_add_bytes(out, value, length);
}

static bool add_file(struct option_reader *reader, const struct node *node, const char *path,
                     struct buffer *out)
{
    const struct surroundings *outside = reader->surroundings;
    path += strspn(path, " ");
    if (!*path)
        return diagnose(reader->diagnostics, node->at, "${file:PATH} needs a path");
    path = outside->locate(outside->context, reader->arena, path);

    struct buffer bytes = {0}, text = {0};
    struct error error;
    bool read = outside->read_file(outside->context, path, &bytes, &error);
    if (read && !encoding_read_lines(&text, buffer_text(&bytes), bytes.length))
        read = error_set(&error, "%s is not a text file", path);
    if (read)
        add_value(reader, out, buffer_text(&text));
    buffer_free(&bytes);
    buffer_free(&text);
    return read || report_missing(reader, node, error.text);
}

static bool add_variable(struct option_reader *reader, const struct node *node, char *name,
                         struct buffer *out)
{
    char *fallback = strstr(name, ":-");
    if (fallback) {
        *fallback = '\0';
        fallback += strlen(":-");
    }
    if (!*name || isdigit((unsigned char)*name) || name[strspn(name, LETTERS_AND_DIGITS "_")])
        return diagnose(reader->diagnostics, node->at,
                        "expected ${NAME}, ${NAME:-default} or ${file:PATH}; a literal ${ is $${");

    const char *value = reader->surroundings->variable(reader->surroundings->context, name);
    if (fallback)
        value = text_or(value, fallback);
    if (value && text_is_clean(value, strlen(value))) {
        add_value(reader, out, value);
        return true;
    }
    struct error error;
    error_set(&error, "the environment variable %s is not %s", name, value ? "UTF-8" : "set");
    return report_missing(reader, node, error.text);
}

/* `reference` is what stood between the braces. */
static bool add_reference(struct option_reader *reader, const struct node *node, char *reference,
                          struct buffer *out)
{
    if (strstr(reference, "${"))
        return diagnose(reader->diagnostics, node->at, "one ${...} cannot hold another");
    if (text_starts_with(reference, "file:"))
        return add_file(reader, node, reference + strlen("file:"), out);
    return add_variable(reader, node, reference, out);
}

bool substitute(struct option_reader *reader, const struct node *node, struct buffer *out)
{
    bool is_whole = true;
    for (const char *next = node->text; *next;) {
        if (*next != '$' || !(next[1] == '{' || (next[1] == '$' && next[2] == '{'))) {
            buffer_add_char(out, *next++);
        } else if (next[1] == '$') {
            buffer_add(out, "${");
            next += strlen("$${");
        } else {
            const char *end = strchr(next, '}');
            if (!end)
                return diagnose(reader->diagnostics, node->at,
                                "this ${ is never closed; a literal ${ is $${");
            if (reader->substituted > MAX_SUBSTITUTED)
                return diagnose(reader->diagnostics, node->at,
                                "variables and files add up to more than 16 MiB");
            char *reference = arena_strndup(reader->arena, next + 2, (size_t)(end - next - 2));
            is_whole &= add_reference(reader, node, reference, out);
            next = end + 1;
        }
    }
    return is_whole;
}
