#include "rule_text.h"

#include <stdio.h>
#include <string.h>

#include "tfbell/gateway/file.h"
#include "unit.h"

int rule_text_setup(void **state)
{
    struct arena *arena = arena_new();
    struct rule_text *rules = ARENA_NEW(arena, struct rule_text);

    rules->arena = arena;
    *state = rules;
    return 0;
}

int rule_text_teardown(void **state)
{
    arena_free(((struct rule_text *)*state)->arena);
    return 0;
}

bool rule_text_read_zone(void *context, const char *name, struct buffer *out)
{
    char path[200];
    struct error error;

    snprintf(path, sizeof(path), "/usr/share/zoneinfo/%s", name);
    return file_read(path, 1 << 20, out, &error);
}

static const char *variable(void *context, const char *name)
{
    return text_equal(name, "STAGE") ? "prod" : NULL;
}

static const char *locate(void *context, struct arena *arena, const char *path)
{
    return path;
}

static bool read_included(void *context, const char *path, struct buffer *out, struct error *error)
{
    const struct rule_text *rules = context;
    if (!rules->included)
        return error_set(error, "there is no file %s", path);
    buffer_add(out, rules->included);
    return true;
}

void rule_text_read(struct rule_text *rules, const char *yaml)
{
    const struct surroundings outside = {.variable = variable,
                                         .locate = locate,
                                         .read_file = read_included,
                                         .read_zone = rule_text_read_zone,
                                         .context = rules};
    static const struct target targets[] = {
        {.name = "chat"},
        {.name = "team-web"},
        {.name = "team-db"},
        {.name = "oncall", .pages = true, .resolved = true},
        {.name = "page-db", .pages = true},
    };
    struct diagnostics diagnostics = {.arena = rules->arena, .file = "f"};
    struct option_reader reader = {.arena = rules->arena,
                                   .diagnostics = &diagnostics,
                                   .surroundings = &outside,
                                   .substitute = true};
    struct buffer report = {0};

    rules->ruleset = (struct ruleset){0};
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        ruleset_add_target(rules->arena, &rules->ruleset, targets[i]);
    const struct node *root = document_parse(rules->arena, yaml, strlen(yaml), &diagnostics);
    assert_non_null(root);
    rules->ok = teams_read(&reader, node_get(root, "teams"), &rules->ruleset.teams);
    rules->ok &= ruleset_read(&reader, root, &rules->ruleset);
    diagnostics_format(&diagnostics, &report);
    rules->report = buffer_finish(&report, rules->arena);
    assert_int_equal(rules->ok, diagnostics.errors == 0);
}

const struct ruleset *rule_text_accept(struct rule_text *rules, const char *yaml)
{
    rule_text_read(rules, yaml);
    assert_string_equal(rules->report, "");
    return &rules->ruleset;
}

void rule_text_refuse(struct rule_text *rules, const char *yaml, const char *message)
{
    rule_text_read(rules, yaml);
    assert_contains(rules->report, message);
    assert_false(rules->ok);
}
