/* Writing compact JSON. */
#include "tfbell/base/json.h"

#include <string.h>

#include "tfbell/base/timestamp.h"

static bool is_plain(char c)
{
    return (unsigned char)c >= ' ' && c != '"' && c != '\\';
}

/* Nearly all text needs no escape, so it is looked at eight bytes at a time. */
static size_t plain_span(const char *text, size_t length)
{
    const uint64_t ones = UINT64_C(0x0101010101010101);
    size_t at = 0;
    for (uint64_t word; at + sizeof word <= length; at += sizeof word) {
        memcpy(&word, text + at, sizeof word);
        /* Subtracting sets the top bit of a byte that is smaller, as one is that XOR made zero. */
        uint64_t below =
            (word - ones * ' ') | ((word ^ ones * '"') - ones) | ((word ^ ones * '\\') - ones);
        if (below & ~word & ones * 0x80)
            break;
    }
    while (at < length && is_plain(text[at]))
        at++;
    return at;
}

static void add_escaped(struct buffer *out, const char *text, size_t length)
{
    for (size_t plain; (plain = plain_span(text, length)) < length;
         text += plain + 1, length -= plain + 1) {
        buffer_add_bytes(out, text, plain);
        if (text[plain] == '\n')
            buffer_add(out, "\\n");
        else if (text[plain] == '"' || text[plain] == '\\')
            buffer_add_bytes(out, (char[]){'\\', text[plain]}, 2);
        else
            buffer_printf(out, "\\u%04x", (unsigned)text[plain]);
    }
    buffer_add_bytes(out, text, length);
}

/* `after` is a character to follow it, or NUL. */
static void add_quoted(struct buffer *out, const char *text, char after)
{
    size_t length = strlen(text);
    char *end = buffer_reserve(out, length + 3);
    *end++ = '"';
    if (plain_span(text, length) == length) {
        end = mempcpy(end, text, length);
    } else {
        out->length++;
        add_escaped(out, text, length);
        end = buffer_reserve(out, 2);
    }
    *end++ = '"';
    if (after)
        *end++ = after;
    *end = '\0';
    out->length = (size_t)(end - out->data);
}

/* A comma is due unless this is the first thing in its bracket, or on its line. */
static void begin_value(struct buffer *out, const char *key)
{
    if (out->length > 0) {
        char last = out->data[out->length - 1];
        if (last != '{' && last != '[' && last != '\n')
            buffer_add_char(out, ',');
    }
    if (key)
        add_quoted(out, key, ':');
}

void json_open(struct buffer *out, const char *key, char bracket)
{
    begin_value(out, key);
    buffer_add_char(out, bracket);
}

void json_close(struct buffer *out, char bracket)
{
    buffer_add_char(out, bracket);
}

void json_put_raw(struct buffer *out, const char *key, const char *json)
{
    begin_value(out, key);
    buffer_add(out, json);
}

void json_put_string(struct buffer *out, const char *key, const char *value)
{
    begin_value(out, key);
    if (value)
        add_quoted(out, value, '\0');
    else
        buffer_add(out, "null");
}

void json_put_optional(struct buffer *out, const char *key, const char *value)
{
    if (value)
        json_put_string(out, key, value);
}

void json_put_int(struct buffer *out, const char *key, int64_t value)
{
    begin_value(out, key);
    buffer_add_int(out, value);
}

void json_put_bool(struct buffer *out, const char *key, bool value)
{
    json_put_raw(out, key, value ? "true" : "false");
}

void json_put_time(struct buffer *out, const char *key, int64_t time)
{
    json_put_string(out, key, timestamp_format(time).text);
}

void json_put_strings(struct buffer *out, const char *key, const struct strings *values)
{
    json_open(out, key, '[');
    for (size_t i = 0; i < values->count; i++)
        json_put_string(out, NULL, values->items[i]);
    json_close(out, ']');
}

void json_put_tree(struct buffer *out, const char *key, const cJSON *tree)
{
    char *text = tree ? cJSON_PrintUnformatted(tree) : NULL;
    json_put_raw(out, key, text ? text : "null");
    cJSON_free(text);
}
