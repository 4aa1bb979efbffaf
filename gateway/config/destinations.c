/* Reads `destinations`, of the main file and of each team's. An entry that uses `{{team...}}`
 * becomes one destination for each team. */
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

/* ---- One destination: the keys that every destination takes, and then its type's. */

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
    if (!destination->account || !parse_rate(arena, type->rate, &usual_us))
        return;
    destination->shared.account = HASH_OF(type->name, destination->account);
    destination->shared.interval_us = MIN(usual_us, destination->interval_us);
}

/* Fills a destination that has its name and type. */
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
    if (good)
        share_rate(reader->arena, destination);
}

/* Whether `off` is a value of that key. */
static bool takes_off(const struct destination_type *type, const char *key)
{
    const struct option_spec *tables[] = {destination_options, type->options};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct option_spec *row = tables[i]; row && row->name; row++)
            if (text_equal(row->name, key))
                return (row->flags & OPTION_MAY_BE_OFF) || row->type == OPTION_BOOL ||
                       row->type == OPTION_WORD;
    return false;
}

/* ---- A file's destinations. */

struct destination_map {
    struct option_reader *reader;
    struct config *config;
    const struct node *node;
    const struct team *owner; /* of the file; NULL for the main one */
    struct strings types;
    ARRAY(struct position) fallbacks; /* of `fallback`, for each destination added */
};

/* The entry as it is for one team. NULL if the team has turned it off. */
static const struct node *fill_entry(struct option_reader *reader, const struct node *entry,
                                     const struct destination_type *type, const struct team *team)
{
    struct node *filled = ARENA_NEW(reader->arena, struct node);
    *filled = *entry;
    filled->values = arena_alloc(reader->arena, entry->count * sizeof(const struct node *));
    bool is_off = false;
    for (size_t i = 0; i < entry->count; i++) {
        struct team_filling filling = {.reader = reader, .team = team, .takes_secrets = true};
        filled->values[i] = team_fill(&filling, entry->values[i]);
        is_off |= filling.off && !takes_off(type, entry->keys[i]->text);
    }
    return is_off ? NULL : filled;
}

/* Gives the target that it adds, or NULL. A faulty destination is added too, or each rule that
 * names it would be reported. */
static const struct target *add_destination(struct destination_map *map, size_t index,
                                            const char *name, const struct team *team)
{
    struct option_reader *reader = map->reader;
    struct ruleset *ruleset = &map->config->ruleset;
    const struct node *entry = map->node->values[index];
    int found = config_read_type(reader, entry, "destination", &map->types);
    const struct destination_type *type = found >= 0 ? destination_types[found] : NULL;
    if (type && team && !(entry = fill_entry(reader, entry, type, team)))
        return NULL;
    if (ruleset_target(ruleset, name)) {
        diagnose(reader->diagnostics, map->node->keys[index]->at,
                 "two destinations would be named \"%s\"; rename one", name);
        return NULL;
    }

    struct destination *destination = ARRAY_ADD(reader->arena, &map->config->destinations);
    *destination = (struct destination){.name = name, .type = type};
    if (type)
        read_destination(reader, entry, destination, map->config->retry);
    const struct node *fallback = node_get(entry, "fallback");
    *ARRAY_ADD(reader->arena, &map->fallbacks) =
        fallback ? config_position(fallback, "to") : entry->at;
    ruleset_add_target(reader->arena, ruleset,
                       (struct target){
                           .name = name,
                           .pages = type && type->pages,
                           .shows_answers = type && type->shows_answers,
                           .pings_by_id = destination->pings_by_id,
                           .resolved = destination->resolved,
                           .team = team ? team->name : NULL,
                           .is_private = map->owner != NULL,
                       });
    return ruleset_target(ruleset, name);
}

/* The team for which `chat-web` is written out, in place of what `chat` would make; or NULL. */
static const struct team *written_out_for(const struct destination_map *map, const char *name)
{
    for (const char *dash = strchr(name, '-'); dash; dash = strchr(dash + 1, '-')) {
        const struct team *team = teams_find(&map->config->ruleset.teams, dash + 1);
        if (team && text_equal(team->name, dash + 1) &&
            team_is_used(node_get(map->node,
                                  arena_strndup(map->reader->arena, name, (size_t)(dash - name)))))
            return team;
    }
    return NULL;
}

static void add_for_each_team(struct destination_map *map, size_t index)
{
    struct arena *arena = map->reader->arena;
    struct ruleset *ruleset = &map->config->ruleset;
    struct target all = {.name = map->node->keys[index]->text};
    teams_exist(map->reader, &ruleset->teams, map->node->keys[index]);
    for (size_t i = 0; i < ruleset->teams.count; i++) {
        const struct team *team = &ruleset->teams.items[i];
        const char *name = arena_printf(arena, TARGET_OF_TEAM, all.name, team->name);
        const struct target *own = ruleset_target(ruleset, name);
        if (!own || !text_equal(own->team, team->name))
            own = add_destination(map, index, name, team);
        all.pages |= own && own->pages;
        all.pings_by_id |= own && own->pings_by_id;
    }
    ruleset_add_team_target(arena, ruleset, all);
}

/* Runs once all of the file's destinations have their names. */
static void resolve_fallbacks(struct destination_map *map, size_t position, struct position at)
{
    struct option_reader *reader = map->reader;
    struct ruleset *ruleset = &map->config->ruleset;
    struct destination *destination = &map->config->destinations.items[position];
    struct target *target = &ruleset->targets.items[position];
    for (size_t i = 0; i < destination->fallback.to.count; i++) {
        const char *to = destination->fallback.to.items[i];
        to = option_is_placeholder(to) ? NULL
                                       : ruleset_resolve_name(reader, ruleset, map->owner, to, at);
        if (to && ruleset_target_for(ruleset, to, target->team) == target)
            diagnose(reader->diagnostics, at, "a destination cannot be its own fallback");
        else if (to)
            strings_add(reader->arena, &target->fallbacks, to);
    }
    if (target->fallbacks.count == 0)
        destination->fallback.after = 0;
    destination->fallback.to = target->fallbacks;
    target->fallback_after = destination->fallback.after;
}

static void read_map(struct option_reader *reader, const struct node *node,
                     const struct team *owner, struct config *config)
{
    struct destination_map map = {.reader = reader, .config = config, .node = node, .owner = owner};
    for (size_t i = 0; destination_types[i]; i++)
        strings_add(reader->arena, &map.types, destination_types[i]->name);
    size_t first = config->destinations.count;
    size_t count = config_count_entries(reader, node, "destination");

    /* Entries that use {{team...}} come last, so that `chat` finds a `chat-web` that is written
     * out. */
    ARRAY(size_t) for_each_team = {0};
    for (size_t i = 0; i < count; i++) {
        const char *name = node->keys[i]->text;
        const struct team *team = owner ? owner : written_out_for(&map, name);
        config_check_name(reader, node->keys[i], "destination");
        if (owner)
            name = arena_printf(reader->arena, TARGET_OF_FILE, owner->name, name);
        if (team || !team_is_used(node->values[i]))
            add_destination(&map, i, name, team);
        else
            *ARRAY_ADD(reader->arena, &for_each_team) = i;
    }
    for (size_t i = 0; i < for_each_team.count; i++)
        add_for_each_team(&map, for_each_team.items[i]);
    for (size_t i = 0; i < map.fallbacks.count; i++)
        resolve_fallbacks(&map, first + i, map.fallbacks.items[i]);
}

void config_read_destinations(struct option_reader *reader, const struct node *map,
                              struct config *config)
{
    read_map(reader, map, NULL, config);
    for (size_t i = 0; i < config->ruleset.teams.count; i++) {
        const struct team *team = &config->ruleset.teams.items[i];
        if (!team->file)
            continue;
        struct option_reader own = team_file_reader(reader, team);
        read_map(&own, team_file_part(team, "destinations"), team, config);
        reader->substituted = own.substituted;
    }
}
