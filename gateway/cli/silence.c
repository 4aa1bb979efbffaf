/* tfbell silence */
#include <stdio.h>
#include <string.h>

#include "gateway/cli/shared/columns.h"
#include "gateway/cli/shared/remote.h"

static const struct flag flags[] = {
    FLAGS_REMOTE,
    {"for", 0, "DURATION", "how long a new silence lasts, such as 2h"},
    {"reason", 0, "TEXT", "why, for whoever wonders later"},
    FLAG_BY,
    FLAG_LIMIT(REMOTE_LIMIT),
    {0},
};

static const char *const heading[] = {"ID", "ENDS IN", "MATCH", "REASON", NULL};

static void show_row(struct columns *table, const cJSON *silence)
{
    struct arena *arena = table->arena;
    const cJSON *match = json_get(silence, "match");
    COLUMNS_ADD(table, json_string(silence, "id"), columns_span(arena, json_string(silence, "end")),
                match ? remote_json_text(arena, match) : NULL, json_string(silence, "reason"));
}

/* A key that is given twice takes either pattern. */
static void write_match(struct arena *arena, struct buffer *out, const struct strings *conditions)
{
    struct strings keys = {0};
    for (size_t i = 0; i < conditions->count; i++)
        strings_add_once(
            arena, &keys,
            arena_strndup(arena, conditions->items[i], strcspn(conditions->items[i], "=")));
    json_open(out, "match", '{');
    for (size_t i = 0; i < keys.count; i++) {
        const char *lead = arena_printf(arena, "%s=", keys.items[i]);
        struct strings patterns = {0};
        for (size_t j = 0; j < conditions->count; j++)
            if (text_starts_with(conditions->items[j], lead))
                strings_add(arena, &patterns, conditions->items[j] + strlen(lead));
        if (patterns.count == 1)
            json_put_string(out, keys.items[i], patterns.items[0]);
        else
            json_put_strings(out, keys.items[i], &patterns);
    }
    json_close(out, '}');
}

static int add(const struct invocation *invocation, const struct strings *conditions)
{
    struct arena *arena = invocation->arena;
    if (conditions->count == 0 || !command_flag(invocation, "for"))
        return command_misused(invocation, "a silence needs --for, and a KEY=PATTERN");
    for (size_t i = 0; i < conditions->count; i++)
        if (!strchr(conditions->items[i], '='))
            return command_misused(invocation, "\"%s\" is not KEY=PATTERN, as workspace=prod-db is",
                                   conditions->items[i]);
    struct remote remote;
    if (!remote_open(invocation, &remote))
        return EXIT_FAILED;

    struct buffer body = {0};
    json_open(&body, NULL, '{');
    write_match(arena, &body, conditions);
    json_put_string(&body, "for", command_flag(invocation, "for"));
    json_put_optional(&body, "reason", command_flag(invocation, "reason"));
    json_close(&body, '}');
    const cJSON *made =
        remote_call(&remote, "POST", "/silences", NULL, buffer_finish(&body, arena));
    if (!made)
        return EXIT_FAILED;
    const cJSON *warning;
    cJSON_ArrayForEach (warning, json_get(made, "warnings")) {
        const char *text = text_one_line(arena, text_or(cJSON_GetStringValue(warning), ""));
        fprintf(stderr, "tfbell silence: warning: %s%s\n", text,
                strstr(text, "for a list") ? ", which here is a KEY=PATTERN for each" : "");
    }
    puts(remote.json ? remote_json_text(arena, made) : text_or(json_string(made, "id"), ""));
    return EXIT_DONE;
}

static void show_removed(const cJSON *answer)
{
    printf("Removed %s.\n", text_or(json_string(answer, "removed"), "it"));
}

static int take_out(const struct invocation *invocation, const struct strings *ids)
{
    struct remote remote;
    if (ids->count == 0)
        return command_misused(invocation, "give the id of the silence to remove");
    if (!remote_open(invocation, &remote))
        return EXIT_FAILED;
    return remote_each(&remote, "DELETE", "/silences/%s", ids, show_removed);
}

static int run(const struct invocation *invocation)
{
    const struct strings *operands = &invocation->operands;
    const char *action = operands->count ? operands->items[0] : "list";
    struct strings rest = {0};
    for (size_t i = 1; i < operands->count; i++)
        strings_add(invocation->arena, &rest, operands->items[i]);

    if (text_equal(action, "add"))
        return add(invocation, &rest);
    if (text_equal(action, "remove"))
        return take_out(invocation, &rest);
    if (!text_equal(action, "list") || rest.count > 0 || command_flag(invocation, "for"))
        return command_misused(invocation, "say add, remove, or list alone");
    return remote_list(invocation, &(struct remote_list){.path = "/silences",
                                                         .usual_limit = REMOTE_LIMIT,
                                                         .when_empty = "Nothing is silenced.",
                                                         .heading = heading,
                                                         .show = show_row});
}

const struct command command_silence = {
    .name = "silence",
    .usage = "[-c FILE] (add --for DURATION [--reason TEXT] KEY=PATTERN... | list | remove ID...)",
    .summary = "Hold back messages for a while",
    .details =
        "The keys are those of a rule's `match`, and all must hold; one that is given twice\n"
        "takes either pattern. Adding prints the id. A problem that is still open when its\n"
        "silence ends is sent then.\n\n"
        "  tfbell silence add --for 2h --reason migration 'workspace=prod-*' kind=run.failed",
    .flags = flags,
    .max_operands = SIZE_MAX,
    .run = run,
};
