/* Finding a rule or a target by name. */
#include "ruleset_index.h"

#include "tfbell/base/table.h"

/* Holds positions in the arrays rather than addresses, since the arrays move as they grow. */
struct ruleset_index {
    struct table targets;
    struct table rules;
};

static void free_index(void *resource)
{
    struct ruleset_index *index = resource;

    table_clear(&index->targets, NULL);
    table_clear(&index->rules, NULL);
}

static void index_name(struct arena *arena, struct table *table, const char *name, size_t position)
{
    size_t *kept = ARENA_NEW(arena, size_t);

    *kept = position;
    table_put(table, name, kept);
}

const struct target *ruleset_target(const struct ruleset *ruleset, const char *name)
{
    if (ruleset->index && name) {
        const size_t *position = table_get(&ruleset->index->targets, name);
        return position ? &ruleset->targets.items[*position] : NULL;
    }
    for (size_t i = 0; i < ruleset->targets.count; i++) {
        if (text_equal(ruleset->targets.items[i].name, name))
            return &ruleset->targets.items[i];
    }
    return NULL;
}

const struct rule *ruleset_rule(const struct ruleset *ruleset, const char *name)
{
    const size_t *position =
        ruleset->index && name ? table_get(&ruleset->index->rules, name) : NULL;

    return position ? &ruleset->rules.items[*position] : NULL;
}

void ruleset_index_targets(struct arena *arena, struct ruleset *ruleset)
{
    ruleset->index = ARENA_NEW(arena, struct ruleset_index);
    arena_defer(arena, free_index, ruleset->index);
    for (size_t i = 0; i < ruleset->targets.count; i++)
        index_name(arena, &ruleset->index->targets, ruleset->targets.items[i].name, i);
}

void ruleset_index_rule(struct arena *arena, struct ruleset *ruleset, size_t position)
{
    index_name(arena, &ruleset->index->rules, ruleset->rules.items[position].name, position);
}
