/* Reading rules. */
#include "rule_text.h"
#include "tfbell/base/timestamp.h"
#include "unit.h"

static void reads_every_key(void **state)
{
    const struct ruleset *ruleset = rule_text_accept(
        *state, "windows: {office: {from: 8:00, to: 19:00}}\n"
                "rules:\n"
                "- {set: {owner: '{{tag.team}}'}, severity: Critical}\n"
                "- name: nag\n"
                "  to: [chat, 'team-{{labels.owner}}']\n"
                "  mention: ['@Here', channel, '@U012AB3CD', S0123, '@jo.doe']\n"
                "  after: 30m\n"
                "  remind: 1d\n"
                "  hold_until: office\n"
                "- {name: calm, to: oncall, storm: {count: 20, within: 5m, by: labels.pool}}\n"
                "- {name: daily, to: chat, digest: 15m, otherwise: yes, title: '{{kind}}'}\n");
    const struct rule *nag = ruleset_rule(ruleset, "nag");
    struct arena *arena = ((struct rule_text *)*state)->arena;

    assert_true(ruleset_rule(ruleset, "rule 1")->sets_severity);
    assert_int_equal(ruleset->rules.items[0].severity, SEVERITY_CRITICAL);
    assert_string_equal(pairs_get(&ruleset->rules.items[0].set, "owner"), "{{tag.team}}");
    assert_false(nag->sets_severity);
    assert_string_equal(strings_join(arena, &nag->mentions, " "),
                        "here channel U012AB3CD S0123 @jo.doe");
    assert_int_equal(nag->after, 30 * MINUTE);
    assert_int_equal(nag->remind, DAY);
    assert_string_equal(nag->hold_until->name, "office");
    assert_int_equal(nag->storm.count, 0);
    assert_string_equal(ruleset_rule(ruleset, "calm")->storm.by.items[0], "{{labels.pool}}");
    assert_int_equal(ruleset_rule(ruleset, "daily")->digest->interval, 15 * MINUTE);
    assert_null(ruleset_rule(ruleset, "other"));
    assert_true(ruleset_target(ruleset, "oncall")->pages);
    assert_null(ruleset_target(ruleset, "team-"));
}

static void a_null_key_was_left_out(void **state)
{
    const struct ruleset *ruleset =
        rule_text_accept(*state, "rules: [{to: chat, severity: null, after: null, digest: null}]");

    assert_false(ruleset->rules.items[0].sets_severity);
}

static void refuses_mistakes(void **state)
{
    static const char *const cases[][2] = {
        {"{to: oncal}", "f:1:14: unknown destination \"oncal\"; did you mean \"oncall\"?"},
        {"{to: []}", "\"to\" is empty"},
        {"{to: '{{labels.owner}}'}", "needs a literal prefix"},
        {"{to: 'squad-{{labels.owner}}'}", "starts with \"squad-\""},
        {"{to: chat, text: '{{wrkspace}}'}", "did you mean \"workspace\"?"},
        {"{set: {a: '{{nope'}}", "not closed"},
        {"{set: {labels.a: b}}", "bare names"},
        {"{to: chat, mention: alice}", "cannot mention \"alice\""},
        {"{to: chat, mention: 'U1><!channel'}", "cannot mention"},
        {"{name: a, to: chat}, {name: a, to: chat}", "duplicate rule name \"a\""},
        {"{match: {drift: true}}", "does nothing"},
        {"chat", "a rule is a map"},
        {"{to: chat, after: 5m}", "needs a \"name\""},
        {"{name: a, stop: true, remind: 5m}", "needs \"to\""},
        {"{name: a, to: oncall, digest: 5m}", "a digest cannot go to \"oncall\""},
        {"{name: a, to: 'page-{{tag.team}}', digest: 5m}", "a digest cannot go to \"page-db\""},
        {"{name: a, to: chat, digest: 5m, after: 5m}", "cannot be in one rule"},
        {"{name: a, to: chat, digest: 5m, storm: {count: 2, within: 1m}}", "cannot be in one rule"},
        {"{name: a, to: chat, always: true, storm: {count: 2, within: 1m}}", "\"always\" forbids"},
        {"{name: a, to: chat, storm: {count: 2}}", "missing key \"within\""},
        {"{name: a, to: chat, storm: {count: 2, within: 1m, by: projct}}", "\"project\"?"},
        {"{name: a, to: chat, hold_until: office}", "unknown window \"office\""},
    };
    struct rule_text *rules = *state;

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        rule_text_refuse(rules, arena_printf(rules->arena, "rules: [%s]", cases[i][0]),
                         cases[i][1]);
}

static void reports_each_fault_once_and_all_in_one_go(void **state)
{
    struct rule_text *rules = *state;

    rule_text_read(rules, "rules:\n- {stpo: true}\n- {to: cht}\n");
    assert_string_equal(rules->report,
                        "f:2:4: unknown key \"stpo\"; did you mean \"stop\"?\n"
                        "f:3:8: unknown destination \"cht\"; did you mean \"chat\"?\n");
}

static void warns_of_rules_behind_a_stop_for_everything(void **state)
{
    struct rule_text *rules = *state;

    rule_text_read(rules, "rules: [{name: all, to: chat, stop: true}, {to: oncall}]");
    assert_true(rules->ok);
    assert_contains(rules->report, "\"rule 2\" is never reached, since \"all\" stops every event");
    rule_text_accept(rules, "rules: [{to: 'team-{{tag.team}}', stop: true}, "
                            "{otherwise: true, stop: true}, {to: chat}]");
}

static void substitutes_nothing(void **state)
{
    struct rule_text *rules = *state;

    rule_text_read(rules, "rules: [{to: chat, text: '${STAGE}'}]");
    assert_string_equal(rules->ruleset.rules.items[0].text, "${STAGE}");
    assert_contains(rules->report, "is not substituted inside rules");
}

static void check_schemas(const struct option_spec *table)
{
    for (; table->name; table++) {
        if (table->type == OPTION_SECTION)
            check_schemas(table->section);
        if (table->type != OPTION_CUSTOM)
            continue;
        cJSON *schema = cJSON_ParseWithOpts(table->schema, NULL, true);
        assert_non_null(schema);
        cJSON_Delete(schema);
    }
}

static void every_custom_key_has_a_schema(void **state)
{
    check_schemas(rule_options);
    check_schemas(window_options);
    check_schemas(ignore_drift_options);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RULE_TEST(reads_every_key),
        RULE_TEST(a_null_key_was_left_out),
        RULE_TEST(refuses_mistakes),
        RULE_TEST(reports_each_fault_once_and_all_in_one_go),
        RULE_TEST(warns_of_rules_behind_a_stop_for_everything),
        RULE_TEST(substitutes_nothing),
        RULE_TEST(every_custom_key_has_a_schema),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
