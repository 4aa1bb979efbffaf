/* Writing compact JSON. */
#include "tfbell/base/json.h"

#include <inttypes.h>

#include "tfbell/base/timestamp.h"

static const bool is_special[256] = {[0 ... 31] = true, ['"'] = true, ['\\'] = true};

static void add_quoted(struct buffer *out, const char *text)
{
    buffer_add_char(out, '"');
    for (;; text++) {
        const char *plain = text;
        while (!is_special[(unsigned char)*text])
            text++;
        buffer_add_bytes(out, plain, (size_t)(text - plain));
        if (!*text)
            break;
        if (*text == '\n')
            buffer_add(out, "\\n");
        else if (*text == '"' || *text == '\\')
            buffer_add_bytes(out, (char[]){'\\', *text}, 2);
        else
            buffer_printf(out, "\\u%04x", (unsigned)*text);
    }
    buffer_add_char(out, '"');
}

/* A comma is due unless this is the first thing in its bracket, or on its line. */
static void begin_value(struct buffer *out, const char *key)
{
    if (out->length > 0) {
        char last = out->data[out->length - 1];
        if (last != '{' && last != '[' && last != '\n')
            buffer_add_char(out, ',');
    }
    if (key) {
        add_quoted(out, key);
        buffer_add_char(out, ':');
    }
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
        add_quoted(out, value);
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
    buffer_printf(out, "%" PRId64, value);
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
