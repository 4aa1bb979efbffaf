/* Reads a map against tables: unknown keys, missing keys and presets. Values are in
 * option_value.c. */
#include "tfbell/rules/options.h"

#include <string.h>

#include "option_value.h"

#define MAX_KEY_SHOWN 30

struct option_reading {
    struct option_reader *reader;
    const struct node *map; /* NULL for presets alone */
    const struct option_group *groups;
    size_t group_count;
    struct strings known;    /* filled at the first unknown key */
    struct strings misspelt; /* keys that were meant, so they need no error for being missing */
};

static bool is_known(const struct option_reading *reading, const char *key)
{
    for (size_t i = 0; i < reading->group_count; i++)
        for (const struct option_spec *row = reading->groups[i].table; row && row->name; row++)
            if (text_equal(row->name, key))
                return true;
    return false;
}

static void list_known(struct option_reading *reading)
{
    for (size_t i = 0; i < reading->group_count; i++)
        for (const struct option_spec *row = reading->groups[i].table; row && row->name; row++)
            strings_add(reading->reader->arena, &reading->known, row->name);
}

/* A slip of punctuation turns a value, or part of one, into a key: {password:x}, {password: a,b}.
 * Such a key may be a secret, and is not shown. */
static void report_unknown(struct option_reading *reading, const struct node *key,
                           const struct node *value)
{
    struct option_reader *reader = reading->reader;
    if (reading->known.count == 0)
        list_known(reading);
    const struct strings *known = &reading->known;
    size_t length = strspn(key->text, LETTERS_AND_DIGITS "_-. ");
    const char *nearest = diagnostics_are_full(reader->diagnostics)
                              ? NULL
                              : text_nearest(key->text, known->items, known->count);
    bool bare = value->is_null && !*value->text;

    if (nearest)
        strings_add_once(reader->arena, &reading->misspelt, nearest);
    if (key->text[length] == ':')
        diagnose(reader->diagnostics, key->at, "a key needs a space after its colon");
    else if (bare && !nearest)
        diagnose(reader->diagnostics, key->at,
                 "unknown key without a value; if this belongs to the value before it, quote that, "
                 "or write a list as [a, b]");
    else if (!nearest && (key->text[length] || length > MAX_KEY_SHOWN))
        diagnose(reader->diagnostics, key->at, "unknown key");
    else
        diagnose_unknown(reader->diagnostics, key->at, "key", key->text, known->items,
                         known->count);
}

static bool read_section(struct option_reader *reader, const struct node *node,
                         const struct option_spec *option, void *field)
{
    if (node->type == NODE_MAP || node->is_null || node->faulty)
        return options_read(reader, node, option->section, field);
    const struct option_spec *row = option->section;
    while (row->name && !(row->flags & OPTION_SHORTHAND))
        row++;
    if (!row->name)
        return diagnose(reader->diagnostics, node->at, "\"%s\" must be a map, such as {%s: ...}",
                        text_or(option->name, "value"), option->section->name);
    const struct node *key = &(struct node){.at = node->at, .text = row->name};
    struct node map = {.type = NODE_MAP, .at = node->at, .count = 1, .keys = &key, .values = &node};
    return options_read(reader, &map, option->section, field);
}

bool option_read_value(struct option_reader *reader, const struct node *node,
                       const struct option_spec *option, void *field)
{
    if (option->type != OPTION_SECTION && option->type != OPTION_CUSTOM)
        return option_read_plain(reader, node, option, field);
    if (option_is_switched_off(reader, node, option))
        return true;
    return option->type == OPTION_SECTION ? read_section(reader, node, option, field)
                                          : option->read(reader, node, field);
}

static void apply_preset(const struct option_reading *reading, const struct option_spec *row,
                         void *field)
{
    struct option_reader *reader = reading->reader;
    const struct node *node = &(struct node){
        .at = reading->map ? reading->map->at : (struct position){1, 1},
        .text = row->preset,
    };
    if (row->preset[0] == '[' || (row->preset[0] == '{' && row->preset[1] != '{'))
        node = document_parse(reader->arena, row->preset, strlen(row->preset), reader->diagnostics);
    CHECK(node);
    option_read_value(reader, node, row, field);
}

/* Generators write `null` for what they leave out, whereas a bare `key:` is a slip. */
static bool is_left_out(const struct node *node)
{
    return !node || (node->is_null && *node->text);
}

static bool read_row(const struct option_reading *reading, const struct option_spec *row,
                     void *target)
{
    struct option_reader *reader = reading->reader;
    const struct node *node = node_get(reading->map, row->name);
    void *field = (char *)target + row->offset;
    if (!is_left_out(node))
        return option_read_value(reader, node, row, field);

    if (row->preset)
        apply_preset(reading, row, field);
    else if (row->type == OPTION_SECTION)
        options_read(reader, NULL, row->section, field);
    if (reading->map && (row->flags & OPTION_REQUIRED) &&
        !strings_contain(&reading->misspelt, row->name))
        return diagnose(reader->diagnostics, reading->map->at, "missing key \"%s\"", row->name);
    return true;
}

bool options_read_groups(struct option_reader *reader, const struct node *map,
                         const struct option_group *groups, size_t count)
{
    size_t errors_before = reader->diagnostics->errors;
    struct option_reading reading = {
        .reader = reader, .map = map, .groups = groups, .group_count = count};
    if (map && map->type != NODE_MAP && !map->is_null) {
        if (map->faulty)
            reader->diagnostics->errors++;
        else
            diagnose(reader->diagnostics, map->at,
                     "expected a map of \"key: value\" here, not a %s",
                     map->type == NODE_LIST ? "list" : "single value");
        reading.map = NULL;
    }
    for (size_t i = 0; reading.map && i < map->count; i++)
        if (!is_known(&reading, map->keys[i]->text))
            report_unknown(&reading, map->keys[i], map->values[i]);

    bool good = true;
    for (size_t i = 0; i < count; i++)
        for (const struct option_spec *row = groups[i].table; row && row->name; row++)
            good &= read_row(&reading, row, groups[i].target);
    return good && reader->diagnostics->errors == errors_before;
}

bool options_read(struct option_reader *reader, const struct node *map,
                  const struct option_spec *table, void *target)
{
    return options_read_groups(reader, map, &(struct option_group){table, target}, 1);
}
