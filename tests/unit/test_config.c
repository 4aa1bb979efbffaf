/* Whole rule files: defaults, what sections take from each other, and bad files by message. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tfbell/base/timestamp.h"
#include "tfbell/gateway/config.h"
#include "unit.h"

#define SLACK "type: slack, url: 'http://127.0.0.1:1/hush'"
#define PAGER "type: pagerduty, routing_key: 0123456789abcdef0123456789abcdef"
#define RULES "rules: [{to: chat}]\n"
#define MINIMAL "destinations: {chat: {" SLACK "}}\n" RULES
#define CHAT_WITH(keys) "destinations: {chat: {" SLACK ", " keys "}}\n" RULES

static struct arena *arena;
static const char *report;

static void release(void *config)
{
    config_release(config);
}

static const struct config *load_as(const char *path, const char *text, enum config_purpose purpose)
{
    struct buffer out = {0};
    struct config *config = config_parse(path, text, strlen(text), purpose, &out);
    report = buffer_finish(&out, arena);
    arena_defer(arena, release, config);
    return config;
}

static const struct config *load_valid(const char *text)
{
    const struct config *config = load_as("/etc/t/f", text, CONFIG_TO_SEND);
    assert_string_equal(report, "");
    return config;
}

static void a_minimal_file_gets_the_defaults(void **state)
{
    const struct config *config = load_valid(MINIMAL);
    assert_string_equal(config->listen, "127.0.0.1:8080");
    assert_false(config_uses_redis(config));
    assert_int_equal(config->ruleset.dedup_window, DAY);
    assert_int_equal(config->ruleset.dedup_repeat, 7 * DAY);
    assert_int_equal(config->limits.log_age, 30 * DAY);
    assert_int_equal(config->limits.bytes, 1 << 30);
    assert_int_equal(config->log.level, LOG_LEVEL_INFO);
    const struct destination *chat = config_destination(config, "chat");
    assert_true(chat->resolved);
    assert_int_equal(chat->collapse, 10);
    assert_int_equal(chat->retry.give_up, DAY);
    assert_int_equal(chat->fallback.to.count, 0);
}

static void the_data_folder_follows_the_file_then_systemd_then_xdg(void **state)
{
    setenv("STATE_DIRECTORY", "/state:/other", 1);
    setenv("XDG_STATE_HOME", "/xdg", 1);
    setenv("HOME", "/home/u", 1);
    assert_string_equal(load_valid("data_dir: data\n" MINIMAL)->data_dir, "/etc/t/data");
    assert_string_equal(load_valid(MINIMAL)->data_dir, "/state");
    unsetenv("STATE_DIRECTORY");
    assert_string_equal(load_valid(MINIMAL)->data_dir, "/xdg/tfbell");
    unsetenv("XDG_STATE_HOME");
    assert_string_equal(load_valid(MINIMAL)->data_dir, "/home/u/.local/state/tfbell");
}

static void redis_is_a_url_or_a_map(void **state)
{
    assert_string_equal(load_valid("redis: rediss://:p@h/1\n" MINIMAL)->redis.url,
                        "rediss://:p@h/1");
    assert_true(config_uses_redis(load_valid("redis: {sentinels: 'h:1', master: m}\n" MINIMAL)));
    assert_false(config_uses_redis(load_valid("redis: ${TFBELL_UNSET:-off}\n" MINIMAL)));
}

static void retry_is_inherited_key_by_key(void **state)
{
    const struct config *config =
        load_valid("retry: {min: 2s, give_up: 1h}\n" CHAT_WITH("retry: {give_up: 2h}"));
    struct retry_policy retry = config->destinations.items[0].retry;
    assert_int_equal(retry.min, 2 * SECOND);
    assert_int_equal(retry.max, 5 * MINUTE);
    assert_int_equal(retry.give_up, 2 * HOUR);
    assert_int_equal(load_valid("retry: {max: 200ms}\n" MINIMAL)->retry.min, 200);
}

static void rates_become_intervals(void **state)
{
    assert_int_equal(load_valid(CHAT_WITH("rate: 120/m"))->destinations.items->interval_us, 500000);
    assert_int_equal(load_valid(CHAT_WITH("rate: 25/5m"))->destinations.items->interval_us,
                     12000000);
    assert_int_equal(load_valid(CHAT_WITH("rate: off"))->destinations.items->interval_us, 0);
}

static void the_rules_see_each_destination_as_a_target(void **state)
{
    const struct config *config = load_valid("x-quiet: &quiet {resolved: false}\n"
                                             "destinations:\n  pager: {" PAGER ", fallback: chat}\n"
                                             "  chat: {<<: *quiet, " SLACK "}\n" RULES);
    const struct target *pager = ruleset_target(&config->ruleset, "pager");
    assert_true(pager->pages);
    assert_string_equal(pager->fallbacks.items[0], "chat");
    assert_int_equal(pager->fallback_after, 5 * MINUTE);
    assert_false(ruleset_target(&config->ruleset, "chat")->resolved);
}

static void the_purpose_decides_which_secrets_are_needed(void **state)
{
    const char *source = "sources: {tfc: {type: tfc, secret: '${TFBELL_UNSET}'}}\n" MINIMAL;
    const char *destination = "destinations: {chat: {type: slack, url: '${TFBELL_UNSET}'}}\n" RULES;
    assert_null(load_as("f", source, CONFIG_TO_SERVE));
    assert_non_null(load_as("f", source, CONFIG_TO_SEND));
    assert_null(load_as("f", destination, CONFIG_TO_SEND));
    assert_non_null(load_as("f", destination, CONFIG_TO_INSPECT));
    assert_contains(report, "warning: the environment variable TFBELL_UNSET is not set");
    assert_null(load_as("f", MINIMAL, CONFIG_TO_SERVE));
    assert_contains(report, "nothing to serve");
}

static void a_secret_file_is_found_beside_the_rule_file_and_watched(void **state)
{
    char path[] = "/tmp/tfbell-secret-XXXXXX";
    int fd = mkstemp(path);
    assert_int_equal(write(fd, "hush\r\n", 6), 6);
    close(fd);
    const char *text = arena_printf(arena, "sources: {in: {type: tfc, secret: '${file:%s}'}}\n%s",
                                    strrchr(path, '/') + 1, MINIMAL);
    const struct config *config = load_as("/tmp/f", text, CONFIG_TO_SERVE);
    unlink(path);
    assert_string_equal(report, "");
    assert_string_equal(config_source(config, "in")->secrets.items[0], "hush");
    assert_string_equal(strings_join(arena, &config->files, " "),
                        arena_printf(arena, "/tmp/f %s", path));
}

static void each_bad_file_gets_one_message(void **state)
{
    static const struct pair cases[] = {
        {"- a\n", "f:1:1: a rule file is a map"},
        {"destinations: {}\n", "missing key \"rules\""},
        {"lisen: off\n" MINIMAL, "f:1:1: unknown key \"lisen\"; did you mean \"listen\"?"},
        {"listen: 127.0.0.1:99999\n" MINIMAL, "f:1:9: "},
        {"tls: {cert: /dev/null}\n" MINIMAL, "missing key \"key\""},
        {"ca_file: /no/such.pem\n" MINIMAL, "f:1:10: cannot read /no/such.pem"},
        {"ca_file: '-----BEGIN hush'\n" MINIMAL, "the path of a file, not its contents"},
        {"redis: http://:hush@h\n" MINIMAL, "starts with redis:// or rediss://"},
        {"redis: {prefix: a}\n" MINIMAL, "needs a \"url\" or \"sentinels\""},
        {"redis: {sentinels: h}\n" MINIMAL, "needs the name of the \"master\""},
        {"retry: {min: 2m, max: 1m}\n" MINIMAL, "f:1:14: \"min\" must not be longer"},
        {"sources: [{type: tfc}]\n" MINIMAL, "\"sources\" must be a map with a name for each"},
        {"sources: {in: {type: tfc}}\n" MINIMAL, "needs a \"secret\", or \"insecure: true\""},
        {"sources: {in: {type: tfc, secret: []}}\n" MINIMAL, "needs a \"secret\""},
        {"sources: {a/b: {type: tfc, secret: hush}}\n" MINIMAL, "f:1:11: a source's name must"},
        {"sources: {..: {type: tfc, secret: hush}}\n" MINIMAL, "a source's name must"},
        {"destinations: {chat: {type: slak}}\n" RULES, "did you mean \"slack\"?"},
        {"destinations: {chat: 'https://hush'}\n" RULES, "must be a map with a \"type\""},
        {"destinations: {chat: {" PAGER ", collapse: 5}}\n" RULES, "cannot collapse"},
        {CHAT_WITH("rate: 0/s"), "\"rate\" must be a rate such as"},
        {CHAT_WITH("rate: 5"), "\"rate\" must be a rate such as"},
        {CHAT_WITH("concurrency: 0"), "\"concurrency\" must be at least 1"},
        {CHAT_WITH("fallback: {to: chat}"), "cannot be its own fallback"},
        {CHAT_WITH("fallback: {to: mail}"), "unknown destination \"mail\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct config *config = load_as("f", cases[i].name, CONFIG_TO_SEND);
        assert_contains(report, cases[i].value);
        assert_lacks(report, "hush");
        assert_string_equal(strchr(report, '\n'), "\n");
        assert_null(config);
    }
}

static void thousands_of_rules_load(void **state)
{
    struct buffer text = {0};
    buffer_add(&text, "destinations: {chat: {" SLACK "}}\nrules:\n");
    for (int i = 0; i < 2000; i++)
        buffer_printf(&text, "- {name: r%d, match: {workspace: w%d-*}, to: chat}\n", i, i);
    assert_int_equal(load_valid(buffer_finish(&text, arena))->ruleset.rules.count, 2000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_minimal_file_gets_the_defaults),
        cmocka_unit_test(the_data_folder_follows_the_file_then_systemd_then_xdg),
        cmocka_unit_test(redis_is_a_url_or_a_map),
        cmocka_unit_test(retry_is_inherited_key_by_key),
        cmocka_unit_test(rates_become_intervals),
        cmocka_unit_test(the_rules_see_each_destination_as_a_target),
        cmocka_unit_test(the_purpose_decides_which_secrets_are_needed),
        cmocka_unit_test(a_secret_file_is_found_beside_the_rule_file_and_watched),
        cmocka_unit_test(each_bad_file_gets_one_message),
        cmocka_unit_test(thousands_of_rules_load),
    };
    arena = arena_new();
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(arena);
    return failures;
}
