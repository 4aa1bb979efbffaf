/* Time zones, checked against libc. */
#include <stdlib.h>
#include <time.h>

#include "rule_text.h"
#include "rules/time/zone.h"
#include "tfbell/base/timestamp.h"
#include "unit.h"

static int64_t libc_local(int64_t time)
{
    time_t second = time / SECOND;
    struct tm parts;

    assert_non_null(localtime_r(&second, &parts));
    return time + parts.tm_gmtoff * SECOND;
}

/* Looks at every day, and at every quarter of an hour of a day on which the offset changes. */
static void compare(const struct zone *zone, const char *name, int first_year, int last_year)
{
    setenv("TZ", name, 1);
    tzset();
    int64_t end = date_to_days((struct date){last_year, 12, 1}) * DAY;
    for (int64_t day = date_to_days((struct date){first_year, 2, 1}) * DAY; day < end; day += DAY) {
        bool changes = libc_local(day + DAY) - libc_local(day) != DAY;
        for (int64_t time = day; time < day + DAY; time += changes ? 15 * MINUTE : DAY) {
            int64_t local = libc_local(time);
            int64_t first = zone_from_local(zone, local);
            if (zone_to_local(zone, time) != local || first > time || libc_local(first) != local ||
                zone_to_local(zone, time - SECOND) != libc_local(time - SECOND))
                fail_msg("%s at %s", name, timestamp_format(time).text);
        }
    }
}

static void agrees_with_libc_on_listed_and_on_far_years(void **state)
{
    static const char *const names[] = {
        "Europe/Berlin",    "America/New_York", "Australia/Lord_Howe", "Europe/Dublin",
        "Asia/Kathmandu",   "Pacific/Apia",     "America/Nuuk",        "Africa/Casablanca",
        "America/Santiago", "Asia/Jerusalem",   "Etc/GMT+12",
    };

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct buffer file = {0};
        assert_true(rule_text_read_zone(NULL, names[i], &file));
        const struct zone *zone =
            zone_parse(((struct rule_text *)*state)->arena, file.data, file.length);
        buffer_free(&file);
        assert_non_null(zone);
        compare(zone, names[i], 2005, 2045);
        compare(zone, names[i], 2099, 2101);
    }
}

/* A file with no changes listed, one type, and the footer. */
static const struct zone *slim_zone(struct arena *arena, const char *footer)
{
    static const char block[51] = {'T', 'Z', 'i', 'f', '2', [39] = 1, [43] = 1};
    struct buffer file = {0};

    buffer_add_bytes(&file, block, sizeof(block));
    buffer_add_bytes(&file, block, sizeof(block));
    buffer_printf(&file, "\n%s\n", footer);
    const struct zone *zone = zone_parse(arena, file.data, file.length);
    buffer_free(&file);
    return zone;
}

static void follows_every_form_of_footer(void **state)
{
    static const char *const footers[] = {
        "CET-1CEST,M3.5.0,M10.5.0/3",
        "<+0330>-3:30<+0430>,J79/24,J263/24",
        "AAA3BBB1:30,300/-1,59/26:15",
    };
    struct arena *arena = ((struct rule_text *)*state)->arena;

    for (size_t i = 0; i < COUNT_OF(footers); i++)
        compare(slim_zone(arena, footers[i]), footers[i], 2023, 2031);
    assert_null(slim_zone(arena, "CET-1CEST,M13.5.0,M10.5.0"));
    assert_null(slim_zone(arena, "CET"));
}

static void survives_a_damaged_file(void **state)
{
    struct arena *arena = ((struct rule_text *)*state)->arena;
    struct buffer file = {0};

    assert_true(rule_text_read_zone(NULL, "Europe/Berlin", &file));
    for (size_t i = 0; i < file.length; i++) {
        assert_null(zone_parse(arena, file.data, i));
        file.data[i] = (char)~file.data[i];
        const struct zone *zone = zone_parse(arena, file.data, file.length);
        assert_true(llabs(zone_from_local(zone, 20000 * DAY) - 20000 * DAY) < 2 * DAY);
        file.data[i] = (char)~file.data[i];
    }
    buffer_free(&file);
}

static void a_name_stays_in_the_zone_folder(void **state)
{
    assert_true(zone_name_is_valid("America/Port-au-Prince"));
    assert_false(zone_name_is_valid("Europe/../UTC"));
    assert_false(zone_name_is_valid("/UTC"));
    assert_false(zone_name_is_valid("localtime"));
    assert_false(zone_name_is_valid(""));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RULE_TEST(agrees_with_libc_on_listed_and_on_far_years),
        RULE_TEST(follows_every_form_of_footer),
        RULE_TEST(survives_a_damaged_file),
        RULE_TEST(a_name_stays_in_the_zone_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
