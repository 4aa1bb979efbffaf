/* The parts of the API client that need no server: its settings, its pace, and where its token
 * may go. */
#include <string.h>

#include "gateway/tfc/api/request.h"
#include "tfbell/gateway/config.h"
#include "tfbell/gateway/tfc_api.h"
#include "unit.h"

static struct config *load(const char *api, struct buffer *report)
{
    struct buffer text = {0};
    buffer_printf(&text,
                  "sources: {tfc: {type: tfc, secret: s, api: %s}}\n"
                  "destinations: {out: {type: stdout}}\nrules: [{to: out}]\n",
                  api);
    struct config *config =
        config_parse("tfbell.yaml", text.data, text.length, CONFIG_TO_SERVE, report);
    buffer_free(&text);
    return config;
}

static void any_address_of_the_server_will_do(void **state)
{
    (void)state;
    static const char *const sections[] = {
        "{token: ' t ', url: 'https://tfe.test'}",
        "{token: t, url: 'https://tfe.test/'}",
        "{token: t, url: 'https://tfe.test/api/v2/'}",
        "{token: t, url: 'https://tfe.test/app/acme/workspaces?page=2'}",
    };
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        struct buffer report = {0};
        struct config *config = load(sections[i], &report);
        assert_string_equal(buffer_text(&report), "");
        const struct tfc_settings *settings = tfc_settings_of(config_source(config, "tfc"));
        assert_string_equal(settings->url, "https://tfe.test");
        assert_string_equal(settings->token, "t");
        config_release(config);
    }
}

static void faults_are_named(void **state)
{
    (void)state;
    static const struct pair cases[] = {
        {"{organizations: acme}", "missing key \"token\""},
        {"{token: t, organizations: 'acme labs'}", "must be a list of names"},
        {"{token: t, poll: 0}", "\"poll\" must be"},
        {"{token: t, mask: '/(hunter2/'}", "bad regular expression in \"mask\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer report = {0};
        assert_null(load(cases[i].name, &report));
        assert_contains(buffer_text(&report), cases[i].value);
        assert_lacks(buffer_text(&report), "hunter2");
        buffer_free(&report);
    }
}

static void masks_hide_what_any_pattern_matches(void **state)
{
    (void)state;
    struct buffer report = {0};
    struct config *config = load("{token: t, mask: ['akia*', '/pass=\\w+/', '/=hu/']}", &report);
    const struct tfc_mask *mask = tfc_settings_of(config_source(config, "tfc"))->mask;
    assert_string_equal(tfc_mask_apply(config->arena, mask, "key AKIA12 and pass=hunter2, é"),
                        "key *** and ***, é");
    config_release(config);
}

static void no_window_holds_more_than_the_limit(void **state)
{
    (void)state;
    static const struct {
        enum pace_limit limit;
        int64_t period;
    } cases[] = {{PACE_ANY, SECOND}, {PACE_RUN_LISTS, MINUTE}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct pace pace = {0};
        int64_t sent[100];
        for (size_t n = 0; n < COUNT_OF(sent); n++) {
            sent[n] = pace_ready_at(&pace, cases[i].limit);
            pace_count(&pace, cases[i].limit, sent[n]);
            assert_true(n < 30 || sent[n] - sent[n - 30] > cases[i].period);
        }
        assert_true(sent[99] < 4 * cases[i].period);
    }
}

static void a_pause_of_run_lists_holds_up_nothing_else(void **state)
{
    (void)state;
    struct pace pace = {0};
    pace_pause(&pace, pace_limit_of("GET", "/organizations/acme/runs?a=b"), MINUTE);
    assert_int_equal(pace_ready_at(&pace, pace_limit_of("GET", "/workspaces/ws-1/runs")), MINUTE);
    assert_int_equal(pace_ready_at(&pace, pace_limit_of("GET", "/runs/run-1")), 0);
}

static void an_origin_is_scheme_host_and_port(void **state)
{
    (void)state;
    const char *server = "https://tfe.test";
    assert_true(origin_is_shared("https://TFE.test:443/_archivist/x", server));
    assert_false(origin_is_shared("https://archivist.tfe.test/x", server));
    assert_false(origin_is_shared("https://tfe.test:8443/x", server));
    assert_false(origin_is_shared("http://tfe.test:443/x", server));

    struct arena *arena = arena_new();
    assert_string_equal(origin_follow(arena, "https://tfe.test/a/b", "/c"), "https://tfe.test/c");
    assert_null(origin_follow(arena, server, "http://tfe.test/c"));
    assert_null(origin_follow(arena, server, NULL));
    arena_free(arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_address_of_the_server_will_do),
        cmocka_unit_test(faults_are_named),
        cmocka_unit_test(masks_hide_what_any_pattern_matches),
        cmocka_unit_test(no_window_holds_more_than_the_limit),
        cmocka_unit_test(a_pause_of_run_lists_holds_up_nothing_else),
        cmocka_unit_test(an_origin_is_scheme_host_and_port),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
