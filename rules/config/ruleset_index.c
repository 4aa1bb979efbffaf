/* Finding a rule or a target by name, and what a name means to a team. */
#include <stdio.h>
#include <string.h>

#include "rule.h"

static void index_name(struct arena *arena, struct table **index, const char *name, size_t position)
{
    size_t *kept = ARENA_NEW(arena, size_t);

    *kept = position;
    if (!*index)
        *index = table_new(arena);
    table_put(*index, name, kept);
}

static const size_t *position_of(const struct table *index, const char *name)
{
    return index && name ? table_get(index, name) : NULL;
}

void ruleset_add_target(struct arena *arena, struct ruleset *ruleset, struct target target)
{
    index_name(arena, &ruleset->target_index, target.name, ruleset->targets.count);
    *ARRAY_ADD(arena, &ruleset->targets) = target;
}

void ruleset_add_team_target(struct arena *arena, struct ruleset *ruleset, struct target target)
{
    index_name(arena, &ruleset->team_target_index, target.name, ruleset->team_targets.count);
    *ARRAY_ADD(arena, &ruleset->team_targets) = target;
}

void ruleset_index_rule(struct arena *arena, struct ruleset *ruleset, size_t position)
{
    index_name(arena, &ruleset->rule_index, ruleset->rules.items[position].name, position);
}

const struct target *ruleset_target(const struct ruleset *ruleset, const char *name)
{
    const size_t *position = position_of(ruleset->target_index, name);

    CHECK(!position || ruleset->targets.items);
    return position ? &ruleset->targets.items[*position] : NULL;
}

const struct target *ruleset_team_target(const struct ruleset *ruleset, const char *name)
{
    const size_t *position = position_of(ruleset->team_target_index, name);

    CHECK(!position || ruleset->team_targets.items);
    return position ? &ruleset->team_targets.items[*position] : NULL;
}

const struct target *ruleset_target_for(const struct ruleset *ruleset, const char *name,
                                        const char *team)
{
    if (!ruleset_team_target(ruleset, name))
        return ruleset_target(ruleset, name);

    char own_name[TARGET_NAME_MAX + sizeof "-" + TEAM_NAME_MAX];
    snprintf(own_name, sizeof own_name, TARGET_OF_TEAM, name, text_or(team, ""));
    const struct target *own = ruleset_target(ruleset, own_name);
    return team && own && text_equal(own->team, team) ? own : NULL;
}

const struct target *ruleset_fallback(const struct ruleset *ruleset, const struct target *target,
                                      size_t index, const char *team)
{
    const struct target *fallback =
        ruleset_target_for(ruleset, target->fallbacks.items[index], text_or(target->team, team));

    return fallback && !text_equal(fallback->name, target->name) ? fallback : NULL;
}

/* The name by which `team`'s file, or the main one, knows the target. NULL if it may not use it. */
static const char *known_as(const struct target *target, const struct team *team)
{
    if (team && target->team && !text_equal(target->team, team->name))
        return NULL;
    if (!target->is_private)
        return target->name;
    return team ? target->name + strlen(team->name) + strlen(".") : NULL;
}

const char *ruleset_resolve_name(struct option_reader *reader, const struct ruleset *ruleset,
                                 const struct team *team, const char *name, struct position at)
{
    const struct target *own =
        team
            ? ruleset_target(ruleset, arena_printf(reader->arena, TARGET_OF_FILE, team->name, name))
            : NULL;
    if (own && own->is_private)
        return own->name;
    const struct target *target = ruleset_target(ruleset, name);
    if (ruleset_team_target(ruleset, name) || (target && known_as(target, team)))
        return name;
    if (target) {
        diagnose(reader->diagnostics, at, "destination \"%s\" is private to team \"%s\"", name,
                 target->team);
        return NULL;
    }

    struct arena *scratch = arena_new();
    struct strings known = {0};
    for (size_t i = 0; i < ruleset->team_targets.count; i++)
        strings_add(scratch, &known, ruleset->team_targets.items[i].name);
    for (size_t i = 0; i < ruleset->targets.count; i++)
        if (known_as(&ruleset->targets.items[i], team))
            strings_add(scratch, &known, known_as(&ruleset->targets.items[i], team));
    diagnose_unknown(reader->diagnostics, at, "destination", name, known.items, known.count);
    arena_free(scratch);
    return NULL;
}

const struct rule *ruleset_rule(const struct ruleset *ruleset, const char *name)
{
    const size_t *position = position_of(ruleset->rule_index, name);

    return position ? &ruleset->rules.items[*position] : NULL;
}

const struct rule *ruleset_next_rule(const struct ruleset *ruleset, const char *team,
                                     const struct rule *after)
{
    const struct rule *rules = ruleset->rules.items;
    size_t next = after ? (size_t)(after - rules) + 1 : 0;
    if (next < ruleset->rules.count && rules[next].team == (after ? after->team : NULL))
        return &rules[next];
    const struct team *owner = after && after->team ? NULL : teams_find(&ruleset->teams, team);
    return owner && owner->file && owner->file->has_rules ? &rules[owner->file->first_rule] : NULL;
}
