/* Time zones. libc knows one zone at a time, through the environment, so the files are read here.
 * A file lists past changes and ends in a POSIX TZ string that gives all later ones. */
#include "zone.h"

#include <ctype.h>
#include <string.h>

#include "tfbell/base/text.h"
#include "tfbell/base/timestamp.h"

#define ZONE_NAME_MAX 64
#define HEADER_SIZE 44
#define TYPE_SIZE 6
#define OFFSET_MAX (26 * HOUR)
#define CHANGE_HOURS_MAX 167

/* The day and time of a yearly change. */
struct yearly {
    char form; /* 'M': `day` of `week` in `month`; 'J': from 1, less leap days; 'D': from 0 */
    int month, week, day;
    int64_t at;
};

struct transition {
    int64_t second;
    int64_t offset;
};

struct zone {
    int64_t first_offset;
    struct transition *transitions;
    size_t count;

    bool has_footer, has_summer;
    int64_t standard, summer;
    struct yearly summer_starts, summer_ends;
};

static int64_t floor_divide(int64_t value, int64_t unit)
{
    return value / unit - (value % unit < 0);
}

int64_t zone_day_of(int64_t local)
{
    return floor_divide(local, DAY);
}

int zone_weekday(int64_t day)
{
    return (int)((day % 7 + 7 + 3) % 7); /* 1970 began on a Thursday */
}

bool zone_name_is_valid(const char *name)
{
    if (!isalpha((unsigned char)name[0]) || strlen(name) > ZONE_NAME_MAX ||
        strcasestr(name, "localtime"))
        return false;
    for (; *name; name++) {
        if (!isalnum((unsigned char)*name) && !strchr("/_+-", *name))
            return false;
    }
    return true;
}

static bool take(const char **text, char c)
{
    if (**text != c)
        return false;
    ++*text;
    return true;
}

static bool take_number(const char **text, int least, int most, int *number)
{
    if (!isdigit((unsigned char)**text))
        return false;
    for (*number = 0; isdigit((unsigned char)**text) && *number <= most; ++*text)
        *number = *number * 10 + (**text - '0');
    return *number >= least && *number <= most;
}

static bool take_abbreviation(const char **text)
{
    const char *start = *text;

    if (take(text, '<')) {
        *text += strcspn(*text, ">");
        return take(text, '>');
    }
    while (isalpha((unsigned char)**text))
        ++*text;
    return *text > start;
}

static bool take_clock(const char **text, int hours_max, int64_t *clock)
{
    int sign = !take(text, '+') && take(text, '-') ? -1 : 1;
    int hours, minutes = 0, seconds = 0;

    if (!take_number(text, 0, hours_max, &hours) ||
        (take(text, ':') && !take_number(text, 0, 59, &minutes)) ||
        (take(text, ':') && !take_number(text, 0, 59, &seconds)))
        return false;
    *clock = sign * (hours * HOUR + minutes * MINUTE + seconds * SECOND);
    return true;
}

/* POSIX counts offsets westward. */
static bool take_offset(const char **text, int64_t *offset)
{
    if (!take_clock(text, 24, offset))
        return false;
    *offset = -*offset;
    return true;
}

static bool take_yearly(const char **text, struct yearly *yearly)
{
    bool ok = take(text, ',');

    if (take(text, 'M')) {
        yearly->form = 'M';
        ok = ok && take_number(text, 1, 12, &yearly->month) && take(text, '.') &&
             take_number(text, 1, 5, &yearly->week) && take(text, '.') &&
             take_number(text, 0, 6, &yearly->day);
    } else {
        yearly->form = take(text, 'J') ? 'J' : 'D';
        ok = ok && take_number(text, yearly->form == 'J', 365, &yearly->day);
    }
    yearly->at = 2 * HOUR;
    return ok && (!take(text, '/') || take_clock(text, CHANGE_HOURS_MAX, &yearly->at));
}

/* Such as "\nCET-1CEST,M3.5.0,M10.5.0/3\n". */
static bool parse_footer(struct zone *zone, const char *text)
{
    if (!take(&text, '\n'))
        return false;
    zone->has_footer = *text != '\n';
    if (zone->has_footer && !(take_abbreviation(&text) && take_offset(&text, &zone->standard)))
        return false;
    if (*text == '\n')
        return true;

    zone->has_summer = true;
    zone->summer = zone->standard + HOUR;
    return take_abbreviation(&text) && (*text == ',' || take_offset(&text, &zone->summer)) &&
           take_yearly(&text, &zone->summer_starts) && take_yearly(&text, &zone->summer_ends) &&
           *text == '\n';
}

static uint64_t big_endian(const unsigned char *bytes, size_t size)
{
    uint64_t value = 0;

    for (size_t i = 0; i < size; i++)
        value = value << 8 | bytes[i];
    return value;
}

/* A header and its data. A file has two: one with times of four bytes, then one of eight. */
struct zone_block {
    const unsigned char *data;
    uint64_t leaps, times, types;
    uint64_t size;
};

static bool find_block(const unsigned char *bytes, uint64_t length, uint64_t time_size,
                       struct zone_block *block)
{
    if (length < HEADER_SIZE || memcmp(bytes, "TZif", 4) != 0 || bytes[4] < '2')
        return false;
    uint64_t indicators = big_endian(bytes + 20, 4) + big_endian(bytes + 24, 4);
    uint64_t characters = big_endian(bytes + 40, 4);

    block->data = bytes + HEADER_SIZE;
    block->leaps = big_endian(bytes + 28, 4);
    block->times = big_endian(bytes + 32, 4);
    block->types = big_endian(bytes + 36, 4);
    block->size = HEADER_SIZE + block->times * (time_size + 1) + block->types * TYPE_SIZE +
                  characters + block->leaps * (time_size + 4) + indicators;
    return block->size <= length;
}

static bool offset_of_type(const struct zone_block *block, size_t type, int64_t *offset)
{
    if (type >= block->types)
        return false;
    *offset = (int32_t)big_endian(block->data + block->times * 9 + type * TYPE_SIZE, 4) * SECOND;
    return *offset >= -OFFSET_MAX && *offset <= OFFSET_MAX;
}

const struct zone *zone_parse(struct arena *arena, const char *bytes, size_t length)
{
    const unsigned char *file = (const unsigned char *)bytes;
    struct zone_block old, block;

    /* The "right/" zones count leap seconds, which the system's clock does not. */
    if (!find_block(file, length, 4, &old) ||
        !find_block(file + old.size, length - old.size, 8, &block) || block.leaps > 0)
        return NULL;

    struct zone *zone = ARENA_NEW(arena, struct zone);
    zone->count = block.times;
    zone->transitions = arena_alloc(arena, zone->count * sizeof(*zone->transitions));
    for (size_t i = 0; i < zone->count; i++) {
        struct transition *transition = &zone->transitions[i];
        transition->second = (int64_t)big_endian(block.data + i * 8, 8);
        if (!offset_of_type(&block, block.data[zone->count * 8 + i], &transition->offset) ||
            (i > 0 && transition->second <= transition[-1].second))
            return NULL;
    }
    size_t used = old.size + block.size;
    if (!offset_of_type(&block, 0, &zone->first_offset) ||
        !parse_footer(zone, arena_strndup(arena, bytes + used, length - used)))
        return NULL;
    return zone;
}

static int64_t first_of_month(int year, int month)
{
    return date_to_days((struct date){year, month, 1});
}

static int64_t yearly_day(const struct yearly *yearly, int year)
{
    if (yearly->form == 'D')
        return first_of_month(year, 1) + yearly->day;
    if (yearly->form == 'J')
        return yearly->day < 60 ? first_of_month(year, 1) + yearly->day - 1
                                : first_of_month(year, 3) + yearly->day - 60;

    /* POSIX weeks start on Sunday, and the fifth of a weekday is the last. */
    int64_t first = first_of_month(year, yearly->month);
    int64_t day = first + (yearly->day + 6 - zone_weekday(first)) % 7 + 7 * (yearly->week - 1);
    return day < first_of_month(year, yearly->month + 1) ? day : day - 7;
}

/* A change may lie some days outside its own year, so the neighbouring years are asked too. */
static int64_t latest_change(const struct yearly *yearly, int64_t offset_before, int64_t time)
{
    for (int year = date_from_days(zone_day_of(time)).year + 1;; year--) {
        int64_t change = yearly_day(yearly, year) * DAY + yearly->at - offset_before;
        if (change <= time)
            return change;
    }
}

static int64_t footer_offset(const struct zone *zone, int64_t time)
{
    bool summer = zone->has_summer && latest_change(&zone->summer_starts, zone->standard, time) >=
                                          latest_change(&zone->summer_ends, zone->summer, time);
    return summer ? zone->summer : zone->standard;
}

static int64_t offset_at(const struct zone *zone, int64_t time)
{
    if (!zone)
        return 0;

    int64_t second = floor_divide(time, SECOND);
    size_t passed = 0;
    for (size_t limit = zone->count; passed < limit;) {
        size_t middle = passed + (limit - passed) / 2;
        if (zone->transitions[middle].second <= second)
            passed = middle + 1;
        else
            limit = middle;
    }
    if (passed == zone->count && zone->has_footer)
        return footer_offset(zone, time);
    return passed ? zone->transitions[passed - 1].offset : zone->first_offset;
}

int64_t zone_to_local(const struct zone *zone, int64_t time)
{
    return time + offset_at(zone, time);
}

int64_t zone_from_local(const struct zone *zone, int64_t local)
{
    int64_t by_old_offset = local - offset_at(zone, local - OFFSET_MAX);
    if (zone_to_local(zone, by_old_offset) == local)
        return by_old_offset;

    /* The offset changes nearby. From the earliest candidate on the clock passes `local` once. */
    int64_t by_new_offset = local - offset_at(zone, local + OFFSET_MAX);
    int64_t early = by_new_offset;
    int64_t late = by_old_offset;
    while (early < late) {
        int64_t middle = early + (late - early) / 2;
        if (zone_to_local(zone, middle) < local)
            early = middle + 1;
        else
            late = middle;
    }
    return early;
}
