/* Puts a team's name and vars in place of `{{team}}` and `{{team.VAR}}`. Vars go in as they are
 * written, so whoever reads the result treats a `${...}` in one like any other. */
#include <string.h>
#include <strings.h>

#include "tfbell/rules/team.h"

#define SPACE " \t"

struct team_placeholder {
    const char *start, *end;
    const char *var; /* not terminated; NULL for `{{team}}` */
    size_t var_length;
};

/* Finds the first one in `text`. */
static bool find_placeholder(const char *text, struct team_placeholder *found)
{
    for (const char *open = strstr(text, "{{"); open; open = strstr(open + 1, "{{")) {
        const char *name = open + 2 + strspn(open + 2, SPACE);
        if (!text_starts_with(name, "team"))
            continue;
        const char *rest = name + strlen("team");
        *found = (struct team_placeholder){.start = open};
        if (*rest == '.') {
            found->var = rest + 1;
            found->var_length = strcspn(found->var, "{}" SPACE);
            rest = found->var + found->var_length;
        }
        rest += strspn(rest, SPACE);
        if (text_starts_with(rest, "}}")) {
            found->end = rest + 2;
            return true;
        }
    }
    return false;
}

bool team_is_used(const struct node *node)
{
    struct team_placeholder found;
    if (node && node->type == NODE_SCALAR)
        return find_placeholder(node->text, &found);
    for (size_t i = 0; node && i < node->count; i++)
        if (team_is_used(node->values[i]))
            return true;
    return false;
}

bool teams_exist(struct option_reader *reader, const struct teams *teams, const struct node *user)
{
    return teams->count > 0 || diagnose(reader->diagnostics, user->at,
                                        "this uses {{team...}}, but there are no \"teams\"");
}

/* A chart's values turn a bare `off` into false on the way here. */
static bool is_off(const struct node *var)
{
    return var->type == NODE_SCALAR &&
           (strcasecmp(var->text, "off") == 0 || strcasecmp(var->text, "false") == 0);
}

static bool holds_secret(const struct node *var)
{
    for (size_t i = 0; i < node_length(var); i++)
        if (strstr(node_item(var, i)->text, "${"))
            return true;
    return false;
}

/* A `$` and a `{` that meet only here are text, and must not start a reference. */
static void add_piece(struct buffer *out, const char *text, size_t length)
{
    if (length > 0 && *text == '{' && text_ends_with(buffer_text(out), "$"))
        buffer_add_char(out, '$');
    buffer_add_bytes(out, text, length);
}

static void add_var(struct buffer *out, const struct node *var)
{
    for (size_t i = 0; var && !is_off(var) && i < node_length(var); i++) {
        buffer_add(out, i ? ", " : "");
        add_piece(out, node_item(var, i)->text, strlen(node_item(var, i)->text));
    }
}

/* The var as if it were written at `at`, since a team's file cannot point into the main one. */
static const struct node *moved(struct arena *arena, const struct node *var, struct position at)
{
    struct node *copy = ARENA_NEW(arena, struct node);
    *copy = *var;
    copy->at = at;
    copy->values = arena_alloc(arena, var->count * sizeof(const struct node *));
    for (size_t i = 0; i < var->count; i++)
        copy->values[i] = moved(arena, var->values[i], at);
    return copy;
}

/* NULL once the fault is reported. */
static const struct node *take_var(struct team_filling *filling, const struct node *user,
                                   const struct team_placeholder *found)
{
    struct diagnostics *diagnostics = filling->reader->diagnostics;
    const struct team *team = filling->team;
    const char *name = arena_strndup(filling->reader->arena, found->var, found->var_length);
    const struct node *var = node_get(team->vars, name);
    if (!var) {
        diagnose(diagnostics, user->at,
                 "team \"%s\" has no var \"%s\"; add it to the team's \"vars\", as off if it has "
                 "none",
                 team->name, name);
    } else if (holds_secret(var) && !filling->takes_secrets) {
        diagnose(diagnostics, user->at,
                 "var \"%s\" of team \"%s\" holds a ${...}, so only a destination can use it", name,
                 team->name);
    } else if (!var->faulty) {
        filling->off = is_off(var) ? name : filling->off;
        bool in_own_file = team->file && diagnostics == &team->file->diagnostics;
        return in_own_file ? moved(filling->reader->arena, var, user->at) : var;
    }
    filling->failed = true;
    return NULL;
}

static const struct node *fill_scalar(struct team_filling *filling, const struct node *node)
{
    struct node *filled = ARENA_NEW(filling->reader->arena, struct node);
    struct buffer out = {0};
    struct team_placeholder found;
    const char *rest = node->text;
    *filled = *node;
    for (; find_placeholder(rest, &found); rest = found.end) {
        const struct node *var = found.var ? take_var(filling, node, &found) : NULL;
        if (var && found.start == node->text && !*found.end)
            return var;
        add_piece(&out, rest, (size_t)(found.start - rest));
        buffer_add(&out, found.var ? "" : filling->team->name);
        add_var(&out, var);
        filled->faulty |= found.var && !var;
        /* An error in the result points to the var, which is more likely at fault than the
         * template. */
        filled->at = var ? var->at : filled->at;
    }
    add_piece(&out, rest, strlen(rest));
    filled->text = arena_strdup(filling->reader->arena, buffer_text(&out));
    buffer_free(&out);
    return filled;
}

const struct node *team_fill(struct team_filling *filling, const struct node *node)
{
    struct arena *arena = filling->reader->arena;
    if (!team_is_used(node))
        return node;
    if (node->type == NODE_SCALAR)
        return fill_scalar(filling, node);

    ARRAY(const struct node *) values = {0};
    for (size_t i = 0; i < node->count; i++) {
        const struct node *value = team_fill(filling, node->values[i]);
        bool is_spliced = node->type == NODE_LIST && node->values[i]->type == NODE_SCALAR;
        for (size_t j = 0; j < (is_spliced ? node_length(value) : 1); j++)
            *ARRAY_ADD(arena, &values) = is_spliced ? node_item(value, j) : value;
    }
    struct node *filled = ARENA_NEW(arena, struct node);
    *filled = *node;
    filled->values = values.items;
    filled->count = values.count;
    return filled;
}

const char *team_fill_text(struct arena *arena, const struct team *team, const char *text)
{
    struct buffer out = {0};
    struct team_placeholder found;
    if (!text || !find_placeholder(text, &found))
        return text;
    for (; find_placeholder(text, &found); text = found.end) {
        buffer_add_bytes(&out, text, (size_t)((found.var ? found.start : found.end) - text));
        if (found.var && team)
            add_var(&out, node_get(team->vars, arena_strndup(arena, found.var, found.var_length)));
    }
    buffer_add(&out, text);
    return buffer_finish(&out, arena);
}
