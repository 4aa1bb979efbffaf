/* Times, durations and the calendar. */
#include <time.h>

#include "arena_test.h"
#include "tfbell/base/timestamp.h"

#define MAY_6 INT64_C(1714979289000) /* 2024-05-06T07:08:09Z */

static void a_time_is_read_in_each_form_that_senders_use(void **state)
{
    static const struct {
        const char *text;
        int64_t time;
    } cases[] = {
        {"2024-05-06T07:08:09Z", MAY_6},
        {"2024-05-06t07:08:09.5z", MAY_6 + 500},
        {"2024-05-06T07:08:09.123999999999999999999Z", MAY_6 + 123},
        {"2024-05-06 07:08:09 UTC", MAY_6},
        {"2024-05-05T23:08:09-0800", MAY_6},
        {"2024-05-06T12:38:09+05:30", MAY_6},
        {"1969-12-31T23:59:59.999Z", -1},
        {"1969-12-31T23:59:60Z", 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t time;
        assert_true(timestamp_parse(cases[i].text, &time));
        assert_int_equal(time, cases[i].time);
    }
}

static void an_impossible_or_ambiguous_time_is_refused(void **state)
{
    static const char *const cases[] = {
        NULL,
        "",
        "2024-05-06",
        "2024-05-06T07:08:09",
        "2023-02-29T00:00:00Z",
        "1900-02-29T00:00:00Z",
        "2024-00-01T00:00:00Z",
        "2024-05-00T00:00:00Z",
        "2024-05-06T24:00:00Z",
        "2024-05-06T07:08:09+24:00",
        "2024-05-06T07:08:09+01:",
        "2024-05-06T07:08:09Zx",
        "0001-01-01T00:00:00+01:00",
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t time = 7;
        assert_false(timestamp_parse(cases[i], &time));
        assert_int_equal(time, 7);
    }
}

static void any_time_can_be_written(void **state)
{
    assert_string_equal(timestamp_format(MAY_6).text, "2024-05-06T07:08:09Z");
    assert_string_equal(timestamp_format_fixed(MAY_6).text, "2024-05-06T07:08:09.000Z");
    assert_string_equal(timestamp_format(-1).text, "1969-12-31T23:59:59.999Z");
    assert_string_equal(timestamp_format(NEVER).text, "9999-12-31T23:59:59.999Z");
    assert_string_equal(timestamp_format_fixed(INT64_MIN).text, "0001-01-01T00:00:00.000Z");
}

static void the_calendar_agrees_with_libc_for_four_centuries(void **state)
{
    for (int64_t days = -40000; days < 110000; days++) {
        struct tm parts;
        gmtime_r(&(time_t){days * (DAY / SECOND)}, &parts);
        struct date date = date_from_days(days);
        assert_int_equal(date.year, parts.tm_year + 1900);
        assert_int_equal(date.month, parts.tm_mon + 1);
        assert_int_equal(date.day, parts.tm_mday);
        assert_int_equal(date_to_days(date), days);
    }
}

static void a_duration_is_read_and_written_in_its_two_largest_units(void **state)
{
    static const struct {
        const char *text;
        int64_t duration;
        const char *written;
    } cases[] = {
        {"0", 0, "0s"},
        {"500ms", 500, "500ms"},
        {"1.5h", 90 * MINUTE, "1h30m"},
        {"1H 30m 5s", 90 * MINUTE + 5 * SECOND, "1h30m"},
        {"1d5m", DAY + 5 * MINUTE, "1d"},
        {"2w", 14 * DAY, "14d"},
        {"36525d", 36525 * DAY, "36525d"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t duration;
        assert_true(duration_parse(cases[i].text, &duration));
        assert_int_equal(duration, cases[i].duration);
        assert_string_equal(duration_format(duration).text, cases[i].written);
    }
}

static void a_duration_is_not_guessed_at(void **state)
{
    static const char *const cases[] = {NULL,  "",   "30", "1h30",      "h",
                                        "-1s", "1M", "1y", "36525d1ms", "99999999999999999999w"};
    int64_t duration;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_false(duration_parse(cases[i], &duration));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_time_is_read_in_each_form_that_senders_use),
        ARENA_TEST(an_impossible_or_ambiguous_time_is_refused),
        ARENA_TEST(any_time_can_be_written),
        ARENA_TEST(the_calendar_agrees_with_libc_for_four_centuries),
        ARENA_TEST(a_duration_is_read_and_written_in_its_two_largest_units),
        ARENA_TEST(a_duration_is_not_guessed_at),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
