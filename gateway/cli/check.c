/* tfbell check: validates a rule file and runs its tests, with no network and no secrets. */
#include <stdio.h>

#include "gateway/cli/shared/payload.h"
#include "gateway/command/command.h"
#include "tfbell/rules/rule_test.h"

/* One file's tests. */
struct test_file {
    struct config *config;
    const char *path;
};

static bool read_payload(void *context, struct arena *arena, const char *source, const char *path,
                         int64_t now, struct tf_events *events, struct error *error)
{
    const struct test_file *file = context;
    return payload_read(arena, file->config, source, config_path_beside(arena, file->path, path),
                        now, events, error) != SOURCE_REFUSED;
}

static void print_summary(const struct config *config, struct rule_test_tally tests)
{
    size_t sources = config->sources.count, destinations = config->destinations.count;
    size_t rules = config->ruleset.rules.count;
    printf("%s is valid: %zu source%s, %zu destination%s, %zu rule%s", config->path, sources,
           text_plural(sources), destinations, text_plural(destinations), rules,
           text_plural(rules));
    if (config->ruleset.teams.count)
        printf(", %zu team%s", config->ruleset.teams.count,
               text_plural(config->ruleset.teams.count));
    if (tests.passed)
        printf("; %zu test%s passed", tests.passed, text_plural(tests.passed));
    putchar('\n');
}

/* Runs the tests of a team's file, or of the main one. False if they are badly written. Sets
 * `has_doubts` if they, or a team's file, got a warning. */
static bool run_file(struct arena *arena, struct config *config, const struct team *team,
                     struct rule_test_tally *sum, bool *has_doubts)
{
    struct test_file file = {config, team ? team->file->diagnostics.file : config->path};
    struct rule_test_setup setup = {
        .ruleset = &config->ruleset, .team = team, .read_payload = read_payload, .context = &file};
    for (size_t i = 0; i < config->sources.count; i++)
        strings_add(arena, &setup.sources, config->sources.items[i].name);

    struct diagnostics diagnostics = {.arena = arena, .file = file.path};
    struct buffer report = {0};
    struct rule_test_tally tally = rule_tests_run(
        &setup, team ? team_file_part(team, "tests") : config->tests, &diagnostics, &report);
    diagnostics_format(&diagnostics, &report);
    fputs(buffer_text(&report), stderr);
    buffer_free(&report);
    sum->passed += tally.passed;
    sum->failed += tally.failed;
    *has_doubts |= diagnostics.doubts || (team && team->file->diagnostics.doubts);
    return diagnostics.errors == 0;
}

static int run_check(const struct invocation *invocation)
{
    struct config *config = command_load_config(invocation, CONFIG_TO_INSPECT);
    if (!config)
        return EXIT_FAILED;
    const struct teams *teams = &config->ruleset.teams;
    struct rule_test_tally tally = {0};
    bool has_doubts = config->has_doubts;
    bool sound = run_file(invocation->arena, config, NULL, &tally, &has_doubts);
    for (size_t i = 0; i < teams->count; i++)
        if (teams->items[i].file)
            sound &= run_file(invocation->arena, config, &teams->items[i], &tally, &has_doubts);

    size_t total = tally.passed + tally.failed;
    if (tally.failed)
        return command_fail(invocation, "%zu of %zu test%s failed", tally.failed, total,
                            text_plural(total));
    if (!sound)
        return EXIT_FAILED;
    if (has_doubts && command_flag(invocation, "strict"))
        return command_fail(invocation, "there are warnings, and --strict allows none");
    print_summary(config, tally);
    return EXIT_DONE;
}

const struct command command_check = {
    .name = "check",
    .usage = "[-c FILE] [--strict]",
    .summary = "Validate a rule file and run its tests",
    .details = "Reports every error as FILE:LINE:COLUMN. It needs no network and no secrets: one\n"
               "that is not set is only a warning.",
    .flags = (const struct flag[]){FLAG_CONFIG,
                                   {"strict", 0, NULL,
                                    "fail on any warning but that of a missing variable or file"},
                                   {0}},
    .run = run_check,
};
