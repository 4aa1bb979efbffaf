/* A rule file, and after a form feed the team.yaml that it may include. One that loads must also be
 * able to decide, word its messages and run its tests. */
#include "fuzz.h"
#include "tfbell/rules/rule_test.h"

static void release(void *config)
{
    config_release(config);
}

static void exercise(struct arena *arena, const struct config *config)
{
    static const enum kind story[] = {KIND_DRIFT_DETECTED, KIND_RUN_FAILED, KIND_RUN_APPLIED};
    struct simulation *simulation = delivery_simulation(arena, config);
    for (size_t i = 0; i < COUNT_OF(story); i++) {
        simulation_submit(simulation, &(struct arrival){.event = fuzz_event(arena, story[i])});
        simulation_advance(simulation, FUZZ_NOW + (int64_t)(i + 1) * MINUTE);
    }
    simulation_advance(simulation, FUZZ_NOW + 10 * MINUTE);
}

static bool read_payload(void *context, struct arena *arena, const char *source, const char *path,
                         int64_t now, struct tf_events *events, struct error *error)
{
    (void)context, (void)source, (void)now;
    if (!text_ends_with(path, ".json"))
        return error_set(error, "cannot read %s", path);
    *ARRAY_ADD(arena, events) = fuzz_event(arena, KIND_DRIFT_DETECTED);
    return true;
}

static void run_tests(struct arena *arena, const struct config *config)
{
    struct rule_test_setup setup = {.ruleset = &config->ruleset, .read_payload = read_payload};
    for (size_t i = 0; i < config->sources.count; i++)
        strings_add(arena, &setup.sources, config->sources.items[i].name);
    struct diagnostics diagnostics = {.arena = arena, .file = config->path};
    struct buffer report = {0};
    struct rule_test_tally tally = rule_tests_run(&setup, config->tests, &diagnostics, &report);
    CHECK(tally.failed == 0 || report.length > 0);
    diagnostics_format(&diagnostics, &report);
    check_text(buffer_finish(&report, arena));
}

void fuzz(struct arena *arena, const char *bytes, size_t length)
{
    const char *feed = memchr(bytes, '\f', length);
    buffer_free(&fuzz_team_file);
    if (feed) {
        buffer_add_bytes(&fuzz_team_file, feed + 1, length - (size_t)(feed + 1 - bytes));
        length = (size_t)(feed - bytes);
    }
    enum config_purpose purpose = length % 2 ? CONFIG_TO_INSPECT : CONFIG_TO_SEND;
    struct buffer report = {0};
    struct config *config = config_parse("conf/fuzz.yaml", bytes, length, purpose, &report);
    arena_defer(arena, release, config);
    CHECK(config || report.length > 0);
    check_text(buffer_finish(&report, arena));
    if (!config)
        return;
    exercise(arena, config);
    run_tests(arena, config);
}
