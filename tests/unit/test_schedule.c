/* Windows and digests. In 2024 Berlin's clocks changed at 01:00 UTC on 31 March and 27 October. */
#include <stdlib.h>
#include <time.h>

#include "rule_text.h"
#include "tfbell/base/timestamp.h"
#include "unit.h"

static int64_t at(const char *text)
{
    int64_t time = 0;

    assert_true(timestamp_parse(text, &time));
    return time;
}

static const char *with_window(struct rule_text *rules, const char *window)
{
    return arena_printf(rules->arena, "windows: {w: %s}", window);
}

static const struct window *window_of(void **state, const char *window)
{
    return rule_text_accept(*state, with_window(*state, window))->windows.items;
}

/* Asserts the first stretch for which the window is open after `since`. */
static void expect_open(const struct window *window, const char *since, const char *opens,
                        const char *closes)
{
    assert_string_equal(timestamp_format(window_next_open(window, at(since))).text, opens);
    assert_false(window_is_open(window, at(opens) - 1));
    for (int64_t time = at(opens); time < at(closes); time += 10 * MINUTE)
        assert_true(window_is_open(window, time));
    assert_true(window_is_open(window, at(closes) - 1));
    assert_false(window_is_open(window, at(closes)));
}

static void office_hours_wait_for_monday(void **state)
{
    expect_open(window_of(state, "{days: [mon-fri], from: 9:00, to: 17:00}"),
                "2024-05-03T17:00:00Z", "2024-05-06T09:00:00Z", "2024-05-06T17:00:00Z");
}

static void whole_days_join_up(void **state)
{
    expect_open(window_of(state, "{days: Friday - mon, from: '00:00', to: '24:00'}"),
                "2024-05-01T00:00:00Z", "2024-05-03T00:00:00Z", "2024-05-07T00:00:00Z");
    assert_int_equal(window_of(state, "{days: ['sat, sun', tues], from: 1:00, to: 2:00}")->days,
                     0x62);
}

static void a_night_belongs_to_its_evening_across_both_changes(void **state)
{
    const struct window *night =
        window_of(state, "{days: sat, from: 22:00, to: 07:00, zone: Europe/Berlin}");

    expect_open(night, "2024-03-30T00:00:00Z", "2024-03-30T21:00:00Z", "2024-03-31T05:00:00Z");
    expect_open(night, "2024-10-26T00:00:00Z", "2024-10-26T20:00:00Z", "2024-10-27T06:00:00Z");
}

static void a_window_opens_at_the_jump_and_only_once(void **state)
{
    const struct window *early = window_of(state, "{from: 2:30, to: 4:00, zone: Europe/Berlin}");
    expect_open(early, "2024-03-31T00:00:00Z", "2024-03-31T01:00:00Z", "2024-03-31T02:00:00Z");
    expect_open(early, "2024-10-27T00:00:00Z", "2024-10-27T00:30:00Z", "2024-10-27T03:00:00Z");

    const struct window *brief =
        window_of(state, "{days: sun, from: 2:10, to: 2:40, zone: Europe/Berlin}");
    expect_open(brief, "2024-03-25T00:00:00Z", "2024-04-07T00:10:00Z", "2024-04-07T00:40:00Z");
    expect_open(brief, "2024-10-27T00:40:00Z", "2024-11-03T01:10:00Z", "2024-11-03T01:40:00Z");
}

static void expect_due(void **state, const char *digest, const char *first_event, const char *due)
{
    struct rule_text *rules = *state;
    const struct ruleset *ruleset = rule_text_accept(
        rules, arena_printf(rules->arena, "rules: [{name: a, to: chat, digest: %s}]", digest));

    assert_string_equal(
        timestamp_format(cadence_next(ruleset->rules.items[0].digest, at(first_event))).text, due);
}

static void digests_fall_due(void **state)
{
    const char *berlin = "{at: 2:30, zone: Europe/Berlin}";

    expect_due(state, "15m", "2024-05-03T09:01:00Z", "2024-05-03T09:16:00Z");
    expect_due(state, "{at: 9:00, days: mon-fri}", "2024-05-03T09:00:00Z", "2024-05-06T09:00:00Z");
    expect_due(state, "{at: 24:00, days: fri}", "2024-05-03T09:00:00Z", "2024-05-04T00:00:00Z");
    expect_due(state, berlin, "2024-03-30T12:00:00Z", "2024-03-31T01:00:00Z");
    expect_due(state, berlin, "2024-10-26T12:00:00Z", "2024-10-27T00:30:00Z");
    expect_due(state, berlin, "2024-10-27T00:30:00Z", "2024-10-28T01:30:00Z");
}

static void refuses_mistakes(void **state)
{
    static const char *const cases[][2] = {
        {"{zone: Europe/Berlin}", "missing key \"from\""},
        {"null", "needs times"},
        {"{from: 1:00, to: 2:00, zone: Europe/Berlim}", "unknown time zone \"Europe/Berlim\""},
        {"{from: 1:00, to: 2:00, zone: ../zoneinfo/UTC}", "unknown time zone"},
        {"{from: 1:00, to: 2:00, zone: Europe}", "unknown time zone"},
        {"{from: 1:00, to: 2:00, days: mon-}", "is not a day"},
        {"{from: 1:00, to: 2:00, days: []}", "\"days\" is empty"},
        {"{from: 9, to: 17:00}", "is not a time of day"},
        {"{from: 9:60, to: 17:00}", "is not a time of day"},
        {"{from: 9:00, to: 24:01}", "is not a time of day"},
        {"{from: 24:00, to: 2:00}", "cannot open at 24:00"},
        {"{from: 9:00, to: 09:00}", "closes as it opens"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        rule_text_refuse(*state, with_window(*state, cases[i][0]), cases[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RULE_TEST(office_hours_wait_for_monday),
        RULE_TEST(whole_days_join_up),
        RULE_TEST(a_night_belongs_to_its_evening_across_both_changes),
        RULE_TEST(a_window_opens_at_the_jump_and_only_once),
        RULE_TEST(digests_fall_due),
        RULE_TEST(refuses_mistakes),
    };

    setenv("TZ", "Asia/Seoul", 1); /* the host's zone must play no part */
    tzset();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
