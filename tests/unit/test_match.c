/* Conditions, and the reasons that they give. */
#include "rule_text.h"
#include "tfbell/base/timestamp.h"
#include "unit.h"

static const char *with_match(struct rule_text *rules, const char *match)
{
    return arena_printf(rules->arena,
                        "windows: {day: {from: 9:00, to: 17:00}, night: {from: 17:00, to: 9:00}}\n"
                        "rules:\n- to: chat\n  match: %s\n",
                        match);
}

static void expect(void **state, const char *condition, enum match_result result,
                   const char *reason)
{
    struct rule_text *rules = *state;
    struct tf_event event = tf_event_of(KIND_RUN_FAILED);
    struct buffer why = {0};

    event.workspace = "dev";
    event.message = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa\n!";
    event.counts[COUNT_DESTROY] = 3;
    strings_add(rules->arena, &event.tags, "team:db");
    strings_add(rules->arena, &event.tags, "Team:web");
    pairs_set(rules->arena, &event.labels, "pool", "blue");
    *ARRAY_ADD(rules->arena, &event.resources) = (struct resource){.address = "a.b"};

    const struct match *match =
        rule_text_accept(rules, with_match(rules, condition))->rules.items[0].match;
    assert_int_equal(match_test(match, &event, 12 * HOUR, NULL), result);
    assert_int_equal(match_test(match, &event, 12 * HOUR, &why), result);
    assert_string_equal(buffer_finish(&why, rules->arena), reason);
}

static void names_the_condition_that_failed(void **state)
{
    expect(state, "{kind: run.*, workspace: [prod-*, core]}", MATCH_NO,
           "workspace \"dev\" does not match prod-* or core");
    expect(state, "{kind: /^drift/}", MATCH_NO, "kind \"run.failed\" does not match /^drift/");
    expect(state, "{drift: yes}", MATCH_NO, "kind \"run.failed\" is not drift");
    expect(state, "{min_severity: CRITICAL}", MATCH_NO, "severity \"error\" is below critical");
    expect(state, "{min_destroy: 4}", MATCH_NO,
           "counts.destroy \"3\" does not reach min_destroy 4");
    expect(state, "{window: night}", MATCH_NO, "window \"night\" is closed");
    expect(state, "{tag: prod}", MATCH_NO,
           "no tag matches prod (the event has \"team:db\", \"Team:web\")");
}

static void what_is_unknown_matches_no_pattern(void **state)
{
    expect(state, "{project: '*'}", MATCH_NO, "project is unknown, so it does not match *");
    expect(state, "{min_cost: $0.50}", MATCH_NO,
           "labels.cost_change is unknown, so it does not reach min_cost 0.50");
    expect(state, "{tag.tea: '*'}", MATCH_NO, "tag.tea is unknown, so it does not match *");
    expect(state, "{resource_type: '*'}", MATCH_NO,
           "no resource_type matches * (the event has none)");
}

static void names_all_that_held(void **state)
{
    expect(state, "{drift: false, min_severity: error, min_destroy: 3, window: day}", MATCH_YES,
           "kind \"run.failed\" is not drift and severity \"error\" is at least error and "
           "counts.destroy \"3\" reaches min_destroy 3 and window \"day\" is open");
    expect(state, "{tag.team: web, labels.pool: b*, resource: a.?}", MATCH_YES,
           "tag.team \"web\" matches web and labels.pool \"blue\" matches b* and "
           "resource \"a.b\" matches a.?");
}

static void one_map_of_a_list_is_enough(void **state)
{
    expect(state, "[{workspace: a}, {severity: error}]", MATCH_YES,
           "severity \"error\" matches error");
    expect(state, "[{workspace: a}, {severity: info}]", MATCH_NO,
           "workspace \"dev\" does not match a; severity \"error\" does not match info");
}

static void is_unsure_only_if_the_runaway_pattern_decides(void **state)
{
    expect(state, "{message: '/^(a+)+$/'}", MATCH_UNSURE,
           "message \"aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa !\" could not be tested, as "
           "/^(a+)+$/ ran past its limits");
    expect(state, "{message: '/^(a+)+$/', workspace: a}", MATCH_NO,
           "workspace \"dev\" does not match a");
    expect(state, "[{message: '/^(a+)+$/'}, {workspace: dev}]", MATCH_YES,
           "workspace \"dev\" matches dev");
}

static void refuses_mistakes(void **state)
{
    static const char *const cases[][2] = {
        {"{workspce: a}", "f:4:11: unknown key \"workspce\"; did you mean \"workspace\"?"},
        {"{label.pool: a}", "did you mean \"labels.pool\"?"},
        {"{kind: [run.*, run.faild]}", "matches no kind; did you mean \"run.failed\"?"},
        {"{kind: zzz*}", "matches no kind"},
        {"{severity: warnin}", "did you mean \"warning\"?"},
        {"{min_severity: eror}", "did you mean \"error\"?"},
        {"{window: nigt}", "did you mean \"night\"?"},
        {"{workspace: ''}", "\"workspace\" is empty"},
        {"{workspace: []}", "\"workspace\" is empty"},
        {"{workspace: null}", "\"workspace\" is empty"},
        {"{workspace: {a: b}}", "takes a pattern"},
        {"{workspace: '/(/'}", "bad regular expression"},
        {"{}", "this match is empty"},
        {"[]", "this match is empty"},
        {"", "this match is empty"},
        {"run.failed", "a match is a map"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        rule_text_refuse(*state, with_match(*state, cases[i][0]), cases[i][1]);
}

static void warns_of_what_is_probably_a_mistake(void **state)
{
    static const char *const cases[][2] = {
        {"{kind: run.failed, drift: true}", "can never hold"},
        {"{severity: info, min_severity: error}", "can never hold"},
        {"{workspace: ^prod}", "is read as a glob"},
    };
    struct rule_text *rules = *state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        rule_text_read(rules, with_match(rules, cases[i][0]));
        assert_true(rules->ok);
        assert_contains(rules->report, cases[i][1]);
    }
}

static void the_schema_lists_only_keys_that_are_read(void **state)
{
    struct rule_text *rules = *state;
    struct buffer text = {0};
    match_write_schema(rules->arena, &text, NULL);
    cJSON *schema = cJSON_Parse(buffer_finish(&text, rules->arena));
    const cJSON *keys = cJSON_GetObjectItem(schema, "properties");
    const cJSON *key;

    assert_int_equal(cJSON_GetArraySize(keys), 21);
    cJSON_ArrayForEach (key, keys) {
        rule_text_read(rules,
                       with_match(rules, arena_printf(rules->arena, "{%s: x}", key->string)));
        assert_lacks(rules->report, "unknown key");
    }
    cJSON_Delete(schema);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RULE_TEST(names_the_condition_that_failed),
        RULE_TEST(what_is_unknown_matches_no_pattern),
        RULE_TEST(names_all_that_held),
        RULE_TEST(one_map_of_a_list_is_enough),
        RULE_TEST(is_unsure_only_if_the_runaway_pattern_decides),
        RULE_TEST(refuses_mistakes),
        RULE_TEST(warns_of_what_is_probably_a_mistake),
        RULE_TEST(the_schema_lists_only_keys_that_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
