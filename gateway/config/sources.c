/* Reads `sources`: the keys that every source takes, and then its type's. */
#include "sections.h"

const struct option_spec config_source_options[] = {
    {OPTION("type", CUSTOM, struct source, type), .flags = OPTION_REQUIRED,
     .schema = "{\"type\":\"string\"}", .help = "What sends the events."},
    {OPTION("secret", STRINGS, struct source, secrets), .flags = OPTION_SECRET,
     .help = "What the sender signs or authenticates with; a list allows rotation."},
    {OPTION("insecure", BOOL, struct source, insecure), .preset = "false",
     .help = "Accept requests from anyone, without a secret."},
    {0},
};

static void check_authentication(struct option_reader *reader, const struct node *entry,
                                 const struct source *source, bool listens)
{
    if (!listens && source->polls)
        return;
    if (source->insecure && source->secrets.count > 0)
        diagnose_warning(reader->diagnostics, config_position(entry, "insecure"),
                         "\"insecure\" has no effect: source \"%s\" has a \"secret\"",
                         source->name);
    if (!source->insecure && source->secrets.count == 0 && !source->needs_no_secret)
        diagnose(reader->diagnostics, entry->at,
                 "source \"%s\" needs a \"secret\", or \"insecure: true\" to accept anyone",
                 source->name);
}

static bool read_source(struct option_reader *reader, const struct node *entry,
                        struct source *source, bool listens)
{
    const struct source_type *type = source->type;
    source->settings = arena_alloc(reader->arena, type->settings_size);
    struct option_group groups[] = {
        {config_source_options, source, false},
        {type->options, type->settings_size ? source->settings : source, false}};
    if (!options_read_groups(reader, entry, groups, COUNT_OF(groups)))
        return false;
    if (type->validate)
        type->validate(reader, entry, source);
    check_authentication(reader, entry, source, listens);
    return true;
}

void config_read_sources(struct option_reader *reader, const struct node *map,
                         struct config *config)
{
    struct strings types = {0};
    for (size_t i = 0; source_types[i]; i++)
        strings_add(reader->arena, &types, source_types[i]->name);

    size_t count = config_count_entries(reader, map, "source");
    for (size_t i = 0; i < count; i++) {
        config_check_name(reader, map->keys[i], "source");
        int index = config_read_type(reader, map->values[i], "source", &types);
        *ARRAY_ADD(reader->arena, &config->ruleset.vocabulary.sources) = (struct known_source){
            map->keys[i]->text, index < 0 ? SPEAKER_USER : source_types[index]->speaker};
        if (index < 0)
            continue;
        struct source *source = ARRAY_ADD(reader->arena, &config->sources);
        source->name = map->keys[i]->text;
        source->type = source_types[index];
        if (!read_source(reader, map->values[i], source, config->listen != NULL))
            continue;
        if (source->polls)
            strings_add(reader->arena, &config->ruleset.polled_sources, source->name);
        for (size_t j = 0; j < source->resolved_by.count; j++)
            *ARRAY_ADD(reader->arena, &config->ruleset.resolving_reasons) =
                (struct pair){source->name, source->resolved_by.items[j]};
        if (source->stale_after)
            *ARRAY_ADD(reader->arena, &config->ruleset.stale_limits) =
                (struct stale_limit){source->name, source->stale_after};
    }
}
