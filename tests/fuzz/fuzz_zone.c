/* A TZif file. In any zone that is accepted, what is scheduled lies ahead. */
#include "fuzz.h"
#include "rules/time/zone.h"

static void check_at(const struct zone *zone, int64_t time)
{
    int64_t local = zone_to_local(zone, time);
    CHECK(local > time - 2 * DAY && local < time + 2 * DAY);
    int64_t back = zone_from_local(zone, local);
    CHECK(back > local - 2 * DAY && back < local + 2 * DAY);

    struct cadence cadence = {.at = 150 * MINUTE, .days = 0x7F, .zone = zone};
    int64_t due = cadence_next(&cadence, time);
    CHECK(due > time && due != NEVER);

    struct window night = {.days = 0x41, .from = 22 * HOUR, .to = 150 * MINUTE, .zone = zone};
    CHECK(window_next_open(&night, time) >= time);
}

void fuzz(struct arena *arena, const char *bytes, size_t length)
{
    static const int64_t times[] = {0, FUZZ_NOW, FUZZ_NOW + 49 * HOUR, FUZZ_NOW + 278 * DAY,
                                    FUZZ_NOW + 36525 * DAY};
    const struct zone *zone = zone_parse(arena, bytes, length);
    for (size_t i = 0; zone && i < COUNT_OF(times); i++)
        check_at(zone, times[i]);
}
