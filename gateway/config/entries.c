/* What the sections of a rule file share: names, types and retry policies. */
#include <ctype.h>
#include <string.h>

#include "sections.h"

const struct option_spec config_retry_options[] = {
    {OPTION("min", DURATION, struct retry_policy, min), .min = 1,
     .help = "The wait before the first retry."},
    {OPTION("max", DURATION, struct retry_policy, max), .min = 1,
     .help = "The longest wait between retries."},
    {OPTION("give_up", DURATION, struct retry_policy, give_up), .min = 1,
     .help = "How long to keep trying."},
    {0},
};

/* An inherited `min` or `max` is moved if it would cross the other one, which was written. */
void config_complete_retry(struct option_reader *reader, const struct node *node,
                           struct retry_policy *retry, struct retry_policy inherited)
{
    if (retry->max && retry->min > retry->max)
        diagnose(reader->diagnostics, config_position(node, "min"),
                 "\"min\" must not be longer than \"max\"");
    if (!retry->min)
        retry->min = retry->max && retry->max < inherited.min ? retry->max : inherited.min;
    if (!retry->max)
        retry->max = retry->min > inherited.max ? retry->min : inherited.max;
    if (!retry->give_up)
        retry->give_up = inherited.give_up;
}

struct position config_position(const struct node *map, const char *key)
{
    const struct node *value = node_get(map, key);
    return value ? value->at : map->at;
}

size_t config_count_entries(struct option_reader *reader, const struct node *map, const char *what)
{
    if (!map || map->is_null || map->faulty)
        return 0;
    if (map->type == NODE_MAP)
        return map->count;
    diagnose(reader->diagnostics, map->at,
             "\"%ss\" must be a map with a name for each %s, as in NAME: {type: ...}", what, what);
    return 0;
}

/* Names stand unescaped in URL paths, log lines and metrics. */
void config_check_name(struct option_reader *reader, const struct node *name, const char *what)
{
    size_t length = strspn(name->text, LETTERS_AND_DIGITS "-_.");
    if (name->text[length] || length > TARGET_NAME_MAX || !isalnum((unsigned char)name->text[0]))
        diagnose(reader->diagnostics, name->at,
                 "a %s's name must start with a letter or digit, and have at most %d letters, "
                 "digits, \"-\", \"_\" and \".\"",
                 what, TARGET_NAME_MAX);
}

int config_read_type(struct option_reader *reader, const struct node *entry, const char *what,
                     const struct strings *types)
{
    const struct node *node = node_get(entry, "type");
    for (size_t i = 0; !node && entry->type == NODE_MAP && i < entry->count; i++) {
        const struct node *key = entry->keys[i];
        if (text_is_one_slip_from(key->text, "type")) {
            diagnose(reader->diagnostics, key->at, "unknown key \"%s\"; did you mean \"type\"?",
                     key->text);
            return -1;
        }
    }
    if (!node) {
        if (!entry->faulty)
            diagnose(reader->diagnostics, entry->at, "a %s must be a map with a \"type\": %s", what,
                     strings_join(reader->arena, types, ", "));
        return -1;
    }
    const char **words = arena_alloc(reader->arena, (types->count + 1) * sizeof *words);
    for (size_t i = 0; i < types->count; i++)
        words[i] = types->items[i];
    struct option_spec option = {.name = "type", .type = OPTION_WORD, .words = words};

    /* Nothing else in the entry can be checked without its type, so no placeholder will do. */
    bool lenient = reader->lenient;
    int index = -1;
    reader->lenient = false;
    option_read_value(reader, node, &option, &index);
    reader->lenient = lenient;
    return index;
}
