/* One line of tfc-agent's log, in either of its formats:
 *
 *     2024-05-06T07:08:09.120Z [INFO]  core: Job received: job_type=plan job_id=run-a
 *     {"@level":"info","@message":"Job received","@module":"core","@timestamp":"...",...}
 *
 * What syslog or a container runtime puts before a dated line is skipped, and a line of Docker's
 * json-file log is unwrapped. */
#include "line.h"

#include <string.h>

#include "tfbell/base/encoding.h"
#include "tfbell/base/json.h"
#include "tfbell/base/timestamp.h"

#define MAX_KEYS 64
#define NAME_LETTERS LETTERS_AND_DIGITS "_.-"

static const char *const level_names[] = {"trace", "debug", "info", "warn", "error"};

static bool read_level(const char *name, size_t length, enum agent_level *level)
{
    for (size_t i = 0; i < COUNT_OF(level_names); i++) {
        if (text_is_word(name, length, level_names[i])) {
            *level = (enum agent_level)i;
            return true;
        }
    }
    return false;
}

static char *clean(struct arena *arena, const char *bytes, size_t length)
{
    /* Logs that were joined, or truncated under their writer, have a mark in the middle. */
    struct buffer unmarked = {0};
    encoding_to_utf8(&unmarked, bytes, length);
    char *text =
        text_strip_colours(text_from_bytes(arena, buffer_text(&unmarked), unmarked.length));
    buffer_free(&unmarked);
    for (size_t end = strlen(text); end > 0 && strchr(" \t\r", text[end - 1]);)
        text[--end] = '\0';
    return text;
}

static void add_key(struct arena *arena, struct agent_line *line, const char *name, size_t length,
                    const char *value)
{
    if (line->keys.count == MAX_KEYS)
        return;
    char *key = arena_strndup(arena, name, length);
    for (char *dot = key; (dot = strchr(dot, '.'));)
        *dot = '_';
    pairs_set(arena, &line->keys, key, text_or(value, NULL));
}

static const cJSON *parse_ending_in(struct arena *arena, const char *text, size_t length,
                                    const char *ending)
{
    const char *whole = arena_printf(arena, "%.*s%s", (int)length, text, ending);
    return json_try(arena, whole, strlen(whole));
}

/* A line that was cut short still has its level and message, which come first. */
static const cJSON *parse_object(struct arena *arena, const char *text)
{
    size_t length = strlen(text);
    const cJSON *object = parse_ending_in(arena, text, length, "");
    if (!object)
        object = parse_ending_in(arena, text, length, "\"}");
    while (length > 0 && !text_starts_with(text + length, ",\""))
        length--;
    return object ? object : parse_ending_in(arena, text, length, "}");
}

static bool read_json(struct arena *arena, const char *text, struct agent_line *line)
{
    const cJSON *object = parse_object(arena, text), *member;
    const char *level = json_string(object, "@level");
    line->message = json_string(object, "@message");
    if (!level || !line->message || !read_level(level, strlen(level), &line->level))
        return false;
    line->module = text_or(json_string(object, "@module"), "");
    if (!timestamp_parse(text_or(json_string(object, "@timestamp"), ""), &line->time))
        line->time = 0;
    cJSON_ArrayForEach (member, object)
        add_key(arena, line, member->string, strlen(member->string),
                cJSON_IsNumber(member) ? arena_printf(arena, "%d", member->valueint)
                                       : cJSON_GetStringValue(member));
    return true;
}

/* The length of NAME if the text starts with "NAME=", else 0. */
static size_t key_length(const char *text)
{
    size_t length = strspn(text, NAME_LETTERS);
    return text[length] == '=' ? length : 0;
}

/* Escapes stay as they are: no value that is used has any. */
static const char *read_value(struct arena *arena, const char **cursor)
{
    bool quoted = **cursor == '"';
    const char *start = *cursor + quoted, *end = start;
    while (*end && *end != (quoted ? '"' : ' '))
        end += quoted && end[0] == '\\' && end[1] ? 2 : 1;
    *cursor = end + (*end != '\0');
    return arena_strndup(arena, start, (size_t)(end - start));
}

static void read_keys(struct arena *arena, const char *text, struct agent_line *line)
{
    while (*(text += strspn(text, " "))) {
        const char *name = text;
        size_t length = key_length(name);
        text += length ? length + 1 : 0;
        const char *value = read_value(arena, &text);
        if (length)
            add_key(arena, line, name, length, value);
    }
}

/* The word before the level. A line with other words there, and no time, is somebody else's. */
static bool read_time(struct arena *arena, const char *text, const char *end, int64_t *time)
{
    while (end > text && end[-1] == ' ')
        end--;
    const char *start = end;
    while (start > text && start[-1] != ' ')
        start--;
    return end == text || timestamp_parse(arena_strndup(arena, start, (size_t)(end - start)), time);
}

static void read_text(struct arena *arena, const char *text, struct agent_line *line)
{
    text += strspn(text, " ");
    size_t length = strspn(text, NAME_LETTERS);
    bool has_module = text_starts_with(text + length, ": ");
    line->module = arena_strndup(arena, text, has_module ? length : 0);
    text += has_module ? length + 2 : 0;

    const char *keys = text;
    while ((keys = strstr(keys, ": ")) && !key_length(keys + 2))
        keys += 2;
    line->message = keys ? arena_strndup(arena, text, (size_t)(keys - text)) : text;
    if (keys)
        read_keys(arena, keys + 2, line);
}

/* The first "[LEVEL]". */
static const char *find_level(const char *text, enum agent_level *level)
{
    for (; (text = strchr(text, '[')); text++) {
        size_t length = strspn(text + 1, NAME_LETTERS);
        if (text[length + 1] == ']' && read_level(text + 1, length, level))
            return text;
    }
    return NULL;
}

static bool read_line(struct arena *arena, const char *text, struct agent_line *line)
{
    text += strspn(text, " \t");
    *line = (struct agent_line){.text = text};
    /* A value of several lines goes on behind a bar, and may quote another program's log. */
    if (*text == '|')
        return false;

    const char *level = find_level(text, &line->level);
    const char *object = *text == '{' ? text : strstr(text, "{\"@");
    if (object && (!level || object < level))
        return read_json(arena, object, line);
    if (!level || !read_time(arena, text, level, &line->time))
        return false;
    read_text(arena, strchr(level, ']') + 1, line);
    return true;
}

bool agent_line_parse(struct arena *arena, const char *bytes, size_t length,
                      struct agent_line *line)
{
    const char *text = clean(arena, bytes, length);
    const cJSON *wrapper = text_starts_with(text, "{\"log\"") ? parse_object(arena, text) : NULL;
    const char *wrapped = json_string(wrapper, "log");
    if (!read_line(arena, wrapped ? clean(arena, wrapped, strcspn(wrapped, "\n")) : text, line))
        return false;
    if (wrapped && !line->time && !timestamp_parse(json_string(wrapper, "time"), &line->time))
        line->time = 0;
    return true;
}
