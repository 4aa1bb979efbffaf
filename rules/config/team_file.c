/* The file that a team keeps. Its parts are read where the main file's are; this opens it, and
 * keeps from it what is the main file's alone. */
#include <string.h>

#include "tfbell/rules/team.h"

/* Secrets belong to whoever runs the gateway, and a team gets only those in its vars. */
static void refuse_references(struct diagnostics *diagnostics, const struct node *node)
{
    for (const char *at = node->text; at && (at = strstr(at, "${")); at++)
        if (at == node->text || at[-1] != '$')
            diagnose(diagnostics, node->at,
                     "a team's file cannot use ${...}; put it in the team's \"vars\" in the main "
                     "file, and write {{team.NAME}} here");
    for (size_t i = 0; i < node->count; i++)
        refuse_references(diagnostics, node->values[i]);
}

static void check_keys(struct diagnostics *diagnostics, const struct node *root)
{
    static const char *const known[] = {"destinations", "rules", "tests", NULL};
    for (size_t i = 0; i < root->count; i++) {
        const struct node *key = root->keys[i];
        if (!text_starts_with(key->text, "x-") && !text_is_one_of(key->text, known))
            diagnose_unknown(diagnostics, key->at, "key", key->text, known, COUNT_OF(known) - 1);
    }
}

static const struct node *parse(struct arena *arena, const struct buffer *text,
                                struct diagnostics *diagnostics)
{
    const struct node *root = document_parse(arena, buffer_text(text), text->length, diagnostics);
    if (!root)
        return NULL;
    if (root->type != NODE_MAP) {
        diagnose(diagnostics, root->at,
                 "a team's file is a map with \"destinations\", \"rules\" and \"tests\"");
        return NULL;
    }
    check_keys(diagnostics, root);
    size_t errors = diagnostics->errors;
    refuse_references(diagnostics, root);
    /* A file with ${...} is read no further, since that would substitute them. */
    return diagnostics->errors == errors ? root : NULL;
}

bool team_file_read(struct option_reader *reader, const struct node *node, void *field)
{
    static const struct option_spec include = {.name = "include", .type = OPTION_PATH};
    const struct surroundings *outside = reader->surroundings;
    const char *path = NULL;
    if (!option_read_value(reader, node, &include, &path))
        return false;
    if (option_is_placeholder(path))
        return true;

    struct buffer text = {0};
    struct error error;
    bool was_read = outside->read_file(outside->context, path, &text, &error);
    if (was_read) {
        struct team_file *file = ARENA_NEW(reader->arena, struct team_file);
        file->diagnostics = (struct diagnostics){.arena = reader->arena, .file = path};
        file->root = parse(reader->arena, &text, &file->diagnostics);
        *(struct team_file **)field = file;
    }
    buffer_free(&text);
    return was_read || diagnose(reader->diagnostics, node->at, "%s", error.text);
}

const struct node *team_file_part(const struct team *team, const char *key)
{
    return team->file ? node_get(team->file->root, key) : NULL;
}

struct option_reader team_file_reader(const struct option_reader *reader, const struct team *team)
{
    struct option_reader own = *reader;
    own.diagnostics = &team->file->diagnostics;
    return own;
}

size_t team_files_report(const struct teams *teams, struct buffer *out)
{
    size_t errors = 0;
    for (size_t i = 0; i < teams->count; i++) {
        struct team_file *file = teams->items[i].file;
        if (file) {
            diagnostics_format(&file->diagnostics, out);
            errors += file->diagnostics.errors;
        }
    }
    return errors;
}
