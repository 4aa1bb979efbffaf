/* Reads one destination: the keys that every destination takes, and then its type's. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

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
    size_t separator = *rest == '/' ? 1 : text_starts_with(rest, "per ") ? strlen("per") : 0;
    if (count < 1 || count > MAX_RATE_COUNT || !separator)
        return false;
    rest += separator + strspn(rest + separator, " ");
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
    {OPTION("to", STRINGS, struct destination, fallback.to),
     .flags = OPTION_REQUIRED | OPTION_SHORTHAND | OPTION_COMMAS,
     .help = "The destinations that get a copy."},
    {OPTION("after", DURATION, struct destination, fallback.after), .preset = "5m",
     .help = "How long a message may stay unsent before it is copied."},
    {0},
};

static const struct option_spec destination_options[] = {
    {OPTION("type", CUSTOM, struct destination, type), .flags = OPTION_REQUIRED,
     .schema = "{\"type\":\"string\"}", .help = "Where messages go."},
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
     .schema = "{\"type\":\"string\",\"pattern\":\"^ *[0-9]+ *(/|per )\"}",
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
    struct arena *scratch = arena_new();
    const struct option_spec *common = config_destination_options(scratch, type);
    destination->settings = arena_alloc(reader->arena, type->settings_size);
    struct option_group groups[] = {{common, destination, false},
                                    {type->options, destination->settings, false}};
    bool good = options_read_groups(reader, entry, groups, COUNT_OF(groups));
    arena_free(scratch);
    return good;
}

/* A `rate` below the type's default slows only this destination. One above it says that the vendor
 * allows more. */
static void share_rate(struct arena *arena, struct destination *destination)
{
    const struct destination_type *type = destination->type;
    int64_t usual_us;
    if (!type->account || !parse_rate(arena, type->rate, &usual_us))
        return;
    destination->shared.account = HASH_OF(type->name, type->account(arena, destination));
    destination->shared.interval_us = MIN(usual_us, destination->interval_us);
}

void config_read_destination(struct option_reader *reader, const struct node *entry,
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
    if (good)
        share_rate(reader->arena, destination);
}

bool config_destination_takes_off(const struct destination_type *type, const char *key)
{
    const struct option_spec *tables[] = {destination_options, type->options};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct option_spec *row = tables[i]; row && row->name; row++)
            if (text_equal(row->name, key))
                return (row->flags & OPTION_MAY_BE_OFF) || row->type == OPTION_BOOL ||
                       row->type == OPTION_WORD;
    return false;
}
