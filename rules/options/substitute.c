/* Fills references to variables and files. Messages may name either, but never show a value. */
#include "substitute.h"

#include <ctype.h>
#include <string.h>

#include "tfbell/base/encoding.h"

#define MAX_SUBSTITUTED (16 << 20) /* in one rule file */

enum substitution substitute_lacks(struct option_reader *reader, const struct node *node,
                                   const char *why)
{
    if (reader->lenient) {
        diagnose_absence(reader->diagnostics, node->at, "%s", why);
        return SUBSTITUTION_UNAVAILABLE;
    }
    diagnose(reader->diagnostics, node->at, "%s", why);
    return SUBSTITUTION_FAILED;
}

static enum substitution refuse(struct option_reader *reader, const struct node *node,
                                const char *why)
{
    diagnose(reader->diagnostics, node->at, "%s", why);
    return SUBSTITUTION_FAILED;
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

static enum substitution add_file(struct option_reader *reader, const struct node *node,
                                  const char *path, struct buffer *out)
{
    const struct surroundings *outside = reader->surroundings;
    path += strspn(path, " ");
    if (!*path)
        return refuse(reader, node, "${file:PATH} needs a path");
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
    return read ? SUBSTITUTION_DONE : substitute_lacks(reader, node, error.text);
}

static bool is_variable_name(const char *name)
{
    for (const char *c = name; *c; c++)
        if (!isalnum((unsigned char)*c) && *c != '_')
            return false;
    return *name && !isdigit((unsigned char)*name);
}

static enum substitution add_variable(struct option_reader *reader, const struct node *node,
                                      char *name, struct buffer *out)
{
    char *fallback = strstr(name, ":-");
    if (fallback) {
        *fallback = '\0';
        fallback += strlen(":-");
    }
    if (!is_variable_name(name))
        return refuse(reader, node,
                      "expected ${NAME}, ${NAME:-default} or ${file:PATH}; a literal ${ is $${");

    const char *value = reader->surroundings->variable(reader->surroundings->context, name);
    if (fallback)
        value = text_or(value, fallback);
    if (value && text_is_clean(value, strlen(value))) {
        add_value(reader, out, value);
        return SUBSTITUTION_DONE;
    }
    struct error error;
    error_set(&error, "the environment variable %s is not %s", name, value ? "UTF-8" : "set");
    return substitute_lacks(reader, node, error.text);
}

/* `reference` is what stood between the braces. */
static enum substitution add_reference(struct option_reader *reader, const struct node *node,
                                       char *reference, struct buffer *out)
{
    if (strstr(reference, "${"))
        return refuse(reader, node, "one ${...} cannot hold another");
    if (text_starts_with(reference, "file:"))
        return add_file(reader, node, reference + strlen("file:"), out);
    return add_variable(reader, node, reference, out);
}

enum substitution substitute(struct option_reader *reader, const struct node *node,
                             struct buffer *out)
{
    enum substitution worst = SUBSTITUTION_DONE;
    for (const char *next = node->text; *next;) {
        if (*next != '$' || !(next[1] == '{' || (next[1] == '$' && next[2] == '{'))) {
            buffer_add_char(out, *next++);
        } else if (next[1] == '$') {
            buffer_add(out, "${");
            next += strlen("$${");
        } else {
            const char *end = strchr(next, '}');
            if (!end)
                return refuse(reader, node, "this ${ is never closed; a literal ${ is $${");
            if (reader->substituted > MAX_SUBSTITUTED)
                return refuse(reader, node, "variables and files add up to more than 16 MiB");
            char *reference = arena_strndup(reader->arena, next + 2, (size_t)(end - next - 2));
            enum substitution result = add_reference(reader, node, reference, out);
            worst = result > worst ? result : worst;
            next = end + 1;
        }
    }
    return worst;
}
