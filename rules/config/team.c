/* Reads `teams`, and finds the owner of an event. */
#include "tfbell/rules/team.h"

#include <ctype.h>
#include <string.h>

#include "rules/match/condition.h"

#define VAR_TYPES "\"string\",\"number\",\"boolean\""

/* Reads patterns as the one condition `field`, which can then explain itself as any other does. */
static bool read_owned(struct option_reader *reader, const struct node *node, const char *field,
                       const struct match **match)
{
    const struct node *key = &(struct node){.at = node->at, .text = field};
    struct node map = {.type = NODE_MAP, .at = node->at, .count = 1, .keys = &key, .values = &node};
    return (*match = match_read(reader, &map)) != NULL;
}

static bool read_projects(struct option_reader *reader, const struct node *node, void *field)
{
    return read_owned(reader, node, "project", field);
}

static bool read_workspaces(struct option_reader *reader, const struct node *node, void *field)
{
    return read_owned(reader, node, "workspace", field);
}

static bool check_var(struct option_reader *reader, const char *name, const struct node *var)
{
    struct option_reader literal = *reader;
    literal.substitute = false;
    bool ok =
        node_length(var) > 0 || diagnose(reader->diagnostics, var->at,
                                         "\"%s\" is empty; write off if the team has none", name);
    for (size_t i = 0; i < node_length(var); i++) {
        const char *text = option_read_text(&literal, node_item(var, i), name);
        ok &= text && (!strstr(text, "{{") || diagnose(reader->diagnostics, node_item(var, i)->at,
                                                       "a var cannot hold a {{placeholder}}"));
    }
    return ok;
}

/* A var with an error becomes a faulty node, so team_fill finds only values and lists of them. */
static bool read_vars(struct option_reader *reader, const struct node *node, void *field)
{
    if (node->type != NODE_MAP)
        return !node->faulty && diagnose(reader->diagnostics, node->at,
                                         "\"vars\" is a map, such as {channel: \"#pay\"}");
    struct node *vars = ARENA_NEW(reader->arena, struct node);
    struct node *faulty = ARENA_NEW(reader->arena, struct node);
    *faulty = (struct node){.text = "", .faulty = true};
    *vars = *node;
    vars->values = arena_alloc(reader->arena, node->count * sizeof(const struct node *));
    bool ok = true;
    for (size_t i = 0; i < node->count; i++) {
        bool sound = check_var(reader, node->keys[i]->text, node->values[i]);
        vars->values[i] = sound ? node->values[i] : faulty;
        ok &= sound;
    }
    *(const struct node **)field = vars;
    return ok;
}

const struct option_spec team_options[] = {
    {OPTION("projects", CUSTOM, struct team, owns[OWNS_PROJECTS]), .read = read_projects,
     .schema = PATTERNS_SCHEMA, .help = "The projects that it owns."},
    {OPTION("workspaces", CUSTOM, struct team, owns[OWNS_WORKSPACES]), .read = read_workspaces,
     .schema = PATTERNS_SCHEMA, .help = "The workspaces that it owns, outside any team's project."},
    /* teams_read_matches reads it, once the windows are known. */
    {OPTION("match", CUSTOM, struct team, owns[OWNS_MATCH]), .schema = MATCH_SCHEMA,
     .help = "Conditions for the other events that it owns."},
    {OPTION("vars", CUSTOM, struct team, vars), .read = read_vars,
     .schema = "{\"type\":\"object\",\"patternProperties\":{\"^<<$\":{}},\"additionalProperties\":"
               "{\"type\":[" VAR_TYPES ",\"array\"],\"items\":{\"type\":[" VAR_TYPES "]}}}",
     .help = "Values for {{team.NAME}}; off says that the team has no such destination."},
    {OPTION("token", STRINGS, struct team, tokens), .flags = OPTION_SECRET,
     .help = "A token for the status page and the admin API that sees only this team; or a list."},
    {OPTION("include", CUSTOM, struct team, file), .read = team_file_read,
     .schema = "{\"type\":\"string\"}",
     .help = "A file that the team keeps, with its own destinations, rules and tests."},
    {0},
};

/* False if the name is too long to be a team's. */
static bool fold_case(const char *name, char folded[TEAM_NAME_MAX + 1])
{
    size_t length = strnlen(name, TEAM_NAME_MAX + 1);
    for (size_t i = 0; i <= length && length <= TEAM_NAME_MAX; i++)
        folded[i] = (char)tolower((unsigned char)name[i]);
    return length <= TEAM_NAME_MAX;
}

/* A team's name becomes part of its destinations' names. */
static bool name_team(struct option_reader *reader, const struct node *key, struct teams *teams,
                      struct team *team)
{
    char folded[TEAM_NAME_MAX + 1];
    team->name = key->text;
    if (!fold_case(key->text, folded) || !isalnum((unsigned char)folded[0]) ||
        folded[strspn(folded, SMALL_LETTERS DIGITS "-_")])
        return diagnose(reader->diagnostics, key->at,
                        "a team's name must start with a letter or digit, and have at most %d "
                        "letters, digits, \"-\" and \"_\"",
                        TEAM_NAME_MAX);
    const struct team *twin = table_put(teams->by_name, folded, team);
    return !twin || diagnose(reader->diagnostics, key->at,
                             "teams \"%s\" and \"%s\" differ only in case, which tags do not keep",
                             twin->name, team->name);
}

/* For `projects` and `workspaces`, which read_owned has made one condition each. */
static void add_owner(struct arena *arena, struct owners *owners, struct team *team,
                      const struct match *match)
{
    const struct patterns *patterns = &match->clauses->conditions->patterns;
    bool has_others = false;
    owners->by_value = owners->by_value ? owners->by_value : table_new(arena);
    for (size_t i = 0; i < patterns->list.count; i++) {
        const struct written_pattern *written = &patterns->list.items[i];
        char folded[TEAM_NAME_MAX + 1];
        if (!pattern_is_literal(written->pattern) || !fold_case(written->text, folded))
            has_others = true;
        else if (!table_get(owners->by_value, folded))
            table_put(owners->by_value, folded, team);
    }
    if (has_others)
        *ARRAY_ADD(arena, &owners->tested) = team;
}

bool teams_read(struct option_reader *reader, const struct node *node, struct teams *teams)
{
    if (!node || node->is_null || node->faulty)
        return true;
    if (node->type != NODE_MAP)
        return diagnose(reader->diagnostics, node->at,
                        "\"teams\" is a map from names to teams, as in web: {workspaces: web-*}");
    teams->items = arena_alloc(reader->arena, node->count * sizeof *teams->items);
    teams->count = node->count;
    teams->by_name = table_new(reader->arena);

    bool ok = true;
    for (size_t i = 0; i < node->count; i++) {
        struct team *team = &teams->items[i];
        team->entry = node->values[i];
        ok &= name_team(reader, node->keys[i], teams, team);
        ok &= options_read(reader, team->entry, team_options, team);
        for (enum ownership way = 0; way < OWNS_MATCH; way++)
            if (team->owns[way])
                add_owner(reader->arena, &teams->owners[way], team, team->owns[way]);
    }
    return ok;
}

bool teams_read_matches(struct option_reader *reader, struct teams *teams)
{
    bool ok = true;
    for (struct team *team = teams->items; team && team < teams->items + teams->count; team++) {
        const struct node *match = node_get(team->entry, "match");
        if (!match || (match->is_null && *match->text))
            continue;
        for (size_t i = 0; i < node_length(match); i++)
            if (node_get(node_item(match, i), "team"))
                ok = diagnose(reader->diagnostics, node_item(match, i)->at,
                              "a team's \"match\" decides \"team\", and so cannot test it");
        team->owns[OWNS_MATCH] = match_read(reader, match);
        ok &= team->owns[OWNS_MATCH] != NULL;
        if (team->owns[OWNS_MATCH])
            *ARRAY_ADD(reader->arena, &teams->owners[OWNS_MATCH].tested) = team;
    }
    return ok;
}

static const struct team *look_up(const struct table *table, const char *name)
{
    char folded[TEAM_NAME_MAX + 1];
    return table && name && fold_case(name, folded) ? table_get(table, folded) : NULL;
}

const struct team *teams_find(const struct teams *teams, const char *name)
{
    return look_up(teams->by_name, name);
}

static const struct team *tagged_team(const struct teams *teams, const struct tf_event *event,
                                      struct buffer *why)
{
    for (size_t i = 0; i < event->tags.count; i++) {
        const char *tag = event->tags.items[i];
        const struct team *team =
            text_starts_like(tag, TEAM_TAG) ? teams_find(teams, tag + strlen(TEAM_TAG)) : NULL;
        if (team && why)
            buffer_printf(why, "it has the tag \"%s\"", tag);
        if (team)
            return team;
    }
    return NULL;
}

static const struct team *first_owner(const struct teams *teams, enum ownership way,
                                      const struct tf_event *event, int64_t now)
{
    const struct owners *owners = &teams->owners[way];
    const struct team *named =
        look_up(owners->by_value, way == OWNS_PROJECTS ? event->project : event->workspace);
    for (size_t i = 0; i < owners->tested.count; i++) {
        const struct team *team = owners->tested.items[i];
        if (named && named <= team)
            break;
        if (match_test(team->owns[way], event, now, NULL) == MATCH_YES)
            return team;
    }
    return named;
}

const char *teams_owner(const struct teams *teams, const struct tf_event *event, int64_t now,
                        struct buffer *why)
{
    const struct team *tagged = tagged_team(teams, event, why);
    if (tagged)
        return tagged->name;
    for (enum ownership way = 0; way < OWNERSHIPS; way++) {
        const struct team *team = first_owner(teams, way, event, now);
        if (team && why)
            match_test(team->owns[way], event, now, why);
        if (team)
            return team->name;
    }
    if (why)
        buffer_add(why, "no team's tag, `projects`, `workspaces` or `match` fits it");
    return NULL;
}

/* A shared storm or digest has no team, and no team's `match` may claim it. */
const char *teams_of_stored(const struct teams *teams, const struct tf_event *event)
{
    if (event->team || !event->source || text_equal(event->source, OWN_SOURCE))
        return event->team;
    return teams_owner(teams, event, event->time, NULL);
}
