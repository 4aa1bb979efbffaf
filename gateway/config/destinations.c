/* Reads `destinations`: the keys that every destination takes, and then its type's. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "sections.h"
#include "tfbell/base/timestamp.h"

#define MAX_CONCURRENCY 256
#define MAX_TIMEOUT (10 * MINUTE)
#define MAX_RATE_COUNT 1000000
#define MAX_RATE_PERIOD (7 * DAY)

/* COUNT/PERIOD, where a period of one unit needs no number. */
static bool parse_rate(struct arena *arena, const char *text, int64_t *interval_us)
{
    char *rest;
    int64_t count = strtoll(text, &rest, 10);
    rest += strspn(rest, " ");
    if (count < 1 || count > MAX_RATE_COUNT || *rest != '/')
        return false;
    rest += 1 + strspn(rest + 1, " ");
    int64_t period;
    if (!duration_parse(isdigit((unsigned char)*rest) ? rest : arena_printf(arena, "1%s", rest),
                        &period) ||
        period < 1 || period > MAX_RATE_PERIOD)
        return false;
    *interval_us = (period * 1000 + count - 1) / count;
    return true;
}

static bool read_rate(struct option_reader *reader, const struct node *node, void *field)
{
    const char *text = option_read_text(reader, node, "rate");
    return text && (option_is_placeholder(text) || parse_rate(reader->arena, text, field) ||
                    diagnose(reader->diagnostics, node->at,
                             "\"rate\" must be a rate such as 1/s, 120/m or 25/5m, or off"));
}

static const struct option_spec fallback_options[] = {
    {OPTION("to", STRING, struct destination, fallback.to),
     .flags = OPTION_REQUIRED | OPTION_SHORTHAND, .help = "The destination that gets the copy."},
    {OPTION("after", DURATION, struct destination, fallback.after), .preset = "5m",
     .help = "How long a message may stay unsent before it is copied."},
    {0},
};

static const struct option_spec destination_options[] = {
    {OPTION("type", CUSTOM, struct destination, type), .read = config_read_elsewhere,
     .flags = OPTION_REQUIRED, .schema = "{\"type\":\"string\"}", .help = "Where messages go."},
    {OPTION("resolved", BOOL, struct destination, resolved), .preset = "true",
     .help = "Whether it hears when a problem ends."},
    {OPTION("retry", SECTION, struct destination, retry), .section = config_retry_options,
     .help = "Overrides the top-level retry policy, key by key."},
    {OPTION("timeout", DURATION, struct destination, timeout), .preset = "10s", .min = 1,
     .max = MAX_TIMEOUT, .help = "How long one attempt may take."},
    {OPTION("concurrency", INT, struct destination, concurrency), .preset = "4", .min = 1,
     .max = MAX_CONCURRENCY, .help = "How many attempts may be under way at once."},
    {OPTION("rate", CUSTOM, struct destination, interval_us), .read = read_rate,
     .flags = OPTION_MAY_BE_OFF, .preset = "off",
     .schema = "{\"type\":\"string\",\"pattern\":\"^ *[0-9]+ */\"}",
     .help = "How fast to send, such as 1/s, 120/m or 25/5m."},
    {OPTION("collapse", INT, struct destination, collapse), .flags = OPTION_MAY_BE_OFF,
     .preset = "off", .min = 1, .max = INT32_MAX,
     .help = "When more messages than this are waiting, they go as one summary."},
    {.name = "fallback",
     .type = OPTION_SECTION,
     .section = fallback_options,
     .flags = OPTION_MAY_BE_OFF,
     .help = "Where to copy what cannot be delivered here."},
    {0},
};

static void set_preset(struct option_spec *table, const char *name, const char *preset)
{
    for (; preset && table->name; table++)
        if (text_equal(table->name, name))
            table->preset = preset;
}

const struct option_spec *config_destination_options(struct arena *arena,
                                                     const struct destination_type *type)
{
    struct option_spec *common = arena_alloc(arena, sizeof destination_options);
    memcpy(common, destination_options, sizeof destination_options);
    set_preset(common, "rate", type->rate);
    set_preset(common, "concurrency", type->concurrency);
    set_preset(common, "collapse", type->collapse);
    set_preset(common, "timeout", type->timeout);
    return common;
}

static bool read_options(struct option_reader *reader, const struct node *entry,
                         struct destination *destination)
{
    const struct destination_type *type = destination->type;
    const struct option_spec *common = config_destination_options(reader->arena, type);
    destination->settings = arena_alloc(reader->arena, type->settings_size);
    struct option_group groups[] = {{common, destination}, {type->options, destination->settings}};
    return options_read_groups(reader, entry, groups, COUNT_OF(groups));
}

static void read_destination(struct option_reader *reader, const struct node *entry,
                             struct destination *destination, struct retry_policy inherited)
{
    const struct destination_type *type = destination->type;
    bool good = read_options(reader, entry, destination);
    config_complete_retry(reader, node_get(entry, "retry"), &destination->retry, inherited);
    destination->burst = node_get(entry, "rate") ? 0 : type->burst;
    if (type->pages && destination->collapse)
        diagnose(reader->diagnostics, config_position(entry, "collapse"),
                 "a %s destination cannot collapse: each alert must be resolved by itself",
                 type->name);
    if (good && type->validate)
        type->validate(reader, entry, destination);
}

static void check_fallback(struct option_reader *reader, const struct node *entry,
                           struct destination *destination, const struct strings *names)
{
    if (option_is_placeholder(destination->fallback.to))
        destination->fallback.to = NULL;
    const char *to = destination->fallback.to;
    if (!to) {
        destination->fallback.after = 0;
        return;
    }
    struct position at = config_position(node_get(entry, "fallback"), "to");
    if (text_equal(to, destination->name))
        diagnose(reader->diagnostics, at, "a destination cannot be its own fallback");
    else if (!strings_contain(names, to))
        diagnose_unknown(reader->diagnostics, at, "destination", to, names->items, names->count);
}

static struct target target_of(const struct destination *destination)
{
    const struct destination_type *type = destination->type;
    return (struct target){
        .name = destination->name,
        .pages = type && type->pages,
        .pings_by_id = type && type->pings_by_id && type->pings_by_id(destination),
        .resolved = destination->resolved,
        .fallback = destination->fallback.to,
        .fallback_after = destination->fallback.after,
    };
}

void config_read_destinations(struct option_reader *reader, const struct node *map,
                              struct config *config)
{
    struct strings types = {0}, names = {0};
    for (size_t i = 0; destination_types[i]; i++)
        strings_add(reader->arena, &types, destination_types[i]->name);
    size_t count = config_count_entries(reader, map, "destination");
    for (size_t i = 0; i < count; i++)
        strings_add(reader->arena, &names, map->keys[i]->text);

    for (size_t i = 0; i < count; i++) {
        struct destination *destination = ARRAY_ADD(reader->arena, &config->destinations);
        destination->name = names.items[i];
        config_check_name(reader, map->keys[i], "destination");
        int index = config_read_type(reader, map->values[i], "destination", &types);
        if (index >= 0) {
            destination->type = destination_types[index];
            read_destination(reader, map->values[i], destination, config->retry);
            check_fallback(reader, map->values[i], destination, &names);
        }
        *ARRAY_ADD(reader->arena, &config->ruleset.targets) = target_of(destination);
    }
}
