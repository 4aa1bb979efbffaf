/* The poller's notes, in memory. */
#include "notes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tfbell/base/json.h"

const char *notes_get(const struct notes *notes, const char *key)
{
    return table_get(&notes->values, key);
}

void notes_restore(struct notes *notes, const char *key, const char *value)
{
    free(value ? table_put(&notes->values, key, xstrdup(value))
               : table_remove(&notes->values, key));
}

struct note_key {
    char text[128];
};

static struct note_key key_of(const char *prefix, const char *id)
{
    struct note_key key;
    snprintf(key.text, sizeof key.text, "%s%s", prefix, text_or(id, ""));
    return key;
}

bool notes_read(struct arena *arena, const struct notes *notes, const char *prefix, const char *id,
                const struct note_field *fields, void *note)
{
    const cJSON *json = json_parse_stored(arena, notes_get(notes, key_of(prefix, id).text));
    for (const struct note_field *field = fields; field && field->name; field++) {
        void *member = (char *)note + field->offset;
        if (field->type == NOTE_TEXT)
            *(const char **)member = json_string(json, field->name);
        else if (field->type == NOTE_TEXTS)
            *(struct strings *)member = json_strings(arena, json, field->name);
        else if (field->type == NOTE_NUMBER)
            *(int64_t *)member = json_int(json, field->name, 0);
        else
            *(bool *)member = json_bool(json, field->name, false);
    }
    return json != NULL;
}

static void put_field(struct buffer *out, const struct note_field *field, const void *member)
{
    if (field->type == NOTE_TEXT)
        json_put_optional(out, field->name, *(const char *const *)member);
    else if (field->type == NOTE_TEXTS && ((const struct strings *)member)->count)
        json_put_strings(out, field->name, member);
    else if (field->type == NOTE_NUMBER && *(const int64_t *)member)
        json_put_int(out, field->name, *(const int64_t *)member);
    else if (field->type == NOTE_FLAG && *(const bool *)member)
        json_put_bool(out, field->name, true);
}

void notes_write(struct notes *notes, const char *prefix, const char *id,
                 const struct note_field *fields, const void *note)
{
    struct buffer out = {0};
    json_open(&out, NULL, '{');
    for (const struct note_field *field = fields; field && field->name; field++)
        put_field(&out, field, (const char *)note + field->offset);
    json_close(&out, '}');
    struct note_key key = key_of(prefix, id);
    const char *value = fields ? buffer_text(&out) : NULL;
    if (!text_equal(notes_get(notes, key.text), value)) {
        notes_restore(notes, key.text, value);
        table_put(&notes->changed, key.text, notes);
    }
    buffer_free(&out);
}

struct gathering {
    struct arena *arena;
    const char *prefix;
    struct strings keys;
};

static void gather(const char *key, void *value, void *context)
{
    (void)value;
    struct gathering *gathering = context;
    if (text_starts_with(key, gathering->prefix))
        strings_add(gathering->arena, &gathering->keys,
                    arena_strdup(gathering->arena, key + strlen(gathering->prefix)));
}

static struct strings keys_of(struct arena *arena, const struct table *table, const char *prefix)
{
    struct gathering gathering = {.arena = arena, .prefix = prefix};
    table_each(table, gather, &gathering);
    strings_sort(&gathering.keys);
    return gathering.keys;
}

struct strings notes_under(struct arena *arena, const struct notes *notes, const char *prefix)
{
    return keys_of(arena, &notes->values, prefix);
}

struct strings notes_take_changes(struct arena *arena, struct notes *notes)
{
    bool cursor_moved = table_remove(&notes->changed, NOTE_CURSOR) != NULL;
    struct strings keys = keys_of(arena, &notes->changed, "");
    if (cursor_moved)
        strings_add(arena, &keys, NOTE_CURSOR);
    table_clear(&notes->changed, NULL);
    return keys;
}

void notes_clear(struct notes *notes)
{
    table_clear(&notes->values, free);
    table_clear(&notes->changed, NULL);
}
