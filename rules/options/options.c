/* Reads a map against tables: unknown keys, missing keys and presets. Values are in
 * option_value.c. */
#include "tfbell/rules/options.h"

#include <string.h>

#define MAX_KEY_SHOWN 30

/* A slip of punctuation turns a value, or part of one, into a key: {password:x}, {password: a,b}.
 * Such a key may be a secret, and is not shown. Gives the key that was probably meant, or NULL. */
static const char *report_unknown(struct option_reader *reader, const struct strings *known,
                                  const struct node *key, const struct node *value)
{
    size_t length = strspn(key->text, LETTERS_AND_DIGITS "_-. ");
    const char *nearest = diagnostics_are_full(reader->diagnostics)
                              ? NULL
                              : text_nearest(key->text, known->items, known->count);
    bool bare = value->is_null && !*value->text;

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
    return nearest;
}

/* Gives the keys that were misspelt, which need no second error for being missing. */
static struct strings check_keys(struct option_reader *reader, const struct node *map,
                                 const struct option_group *groups, size_t count)
{
    struct arena *scratch = arena_new();
    struct strings known = {0}, misspelt = {0};
    for (size_t i = 0; i < count; i++)
        for (const struct option_spec *row = groups[i].table; row && row->name; row++)
            strings_add(scratch, &known, row->name);
    for (size_t i = 0; map && i < map->count; i++) {
        const struct node *key = map->keys[i];
        if (!strings_contain(&known, key->text) &&
            !(groups->takes_anchors && text_starts_with(key->text, "x-")))
            strings_add_once(reader->arena, &misspelt,
                             report_unknown(reader, &known, key, map->values[i]));
    }
    arena_free(scratch);
    return misspelt;
}

static void apply_preset(struct option_reader *reader, const struct node *map,
                         const struct option_spec *row, void *field)
{
    const struct node *node = &(struct node){
        .at = map ? map->at : (struct position){1, 1},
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

static bool read_row(struct option_reader *reader, const struct node *map,
                     const struct strings *misspelt, const struct option_spec *row, void *target)
{
    const struct node *node = node_get(map, row->name);
    void *field = (char *)target + row->offset;
    if (!is_left_out(node))
        return option_read_value(reader, node, row, field);

    if (row->preset)
        apply_preset(reader, map, row, field);
    else if (row->type == OPTION_SECTION)
        options_read(reader, NULL, row->section, field);
    if (map && (row->flags & OPTION_REQUIRED) && !strings_contain(misspelt, row->name))
        return diagnose(reader->diagnostics, map->at, "missing key \"%s\"", row->name);
    return true;
}

bool options_read_groups(struct option_reader *reader, const struct node *map,
                         const struct option_group *groups, size_t count)
{
    size_t errors_before = reader->diagnostics->errors;
    if (map && map->type != NODE_MAP && !map->is_null) {
        if (map->faulty)
            reader->diagnostics->errors++;
        else
            diagnose(reader->diagnostics, map->at,
                     "expected a map of \"key: value\" here, not a %s",
                     map->type == NODE_LIST ? "list" : "single value");
        map = NULL;
    }
    struct strings misspelt = check_keys(reader, map, groups, count);

    bool good = true;
    for (size_t i = 0; i < count; i++)
        for (const struct option_spec *row = groups[i].table; row && row->name; row++)
            good &= read_row(reader, map, &misspelt, row, groups[i].target);
    return good && reader->diagnostics->errors == errors_before;
}

bool options_read(struct option_reader *reader, const struct node *map,
                  const struct option_spec *table, void *target)
{
    return options_read_groups(reader, map, &(struct option_group){table, target, false}, 1);
}
