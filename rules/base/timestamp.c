/* Reading and writing times and durations. Reading is by hand, as strptime takes no fraction of a
 * second, and lets much through that is no time. */
#include "tfbell/base/timestamp.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "tfbell/base/text.h"

#define LONGEST_DURATION (36525 * DAY)
#define EARLIEST_TIME INT64_C(-62135596800000) /* 0001-01-01 */
#define LATEST_TIME INT64_C(253402300799999)   /* the end of 9999 */

static const struct {
    const char *name;
    int64_t length;
    const char *words[2]; /* which may end in s */
} units[] = {
    {"w", 7 * DAY, {"wk", "week"}},   {"d", DAY, {"day"}},
    {"h", HOUR, {"hr", "hour"}},      {"m", MINUTE, {"min", "minute"}},
    {"s", SECOND, {"sec", "second"}}, {"ms", 1, {"msec", "millisecond"}},
};

int64_t date_to_days(struct date date)
{
    struct tm civil = {.tm_year = date.year - 1900, .tm_mon = date.month - 1, .tm_mday = date.day};
    return timegm(&civil) / (DAY / SECOND);
}

struct date date_from_days(int64_t days)
{
    struct tm civil = {0};
    gmtime_r(&(time_t){days * (DAY / SECOND)}, &civil);
    return (struct date){civil.tm_year + 1900, civil.tm_mon + 1, civil.tm_mday};
}

static bool take_digits(const char **text, int count, int max, int *value)
{
    for (*value = 0; count > 0; count--, (*text)++) {
        if (!isdigit((unsigned char)**text))
            return false;
        *value = *value * 10 + (**text - '0');
    }
    return *value <= max;
}

static bool take_one_of(const char **text, const char *characters)
{
    if (!**text || !strchr(characters, **text))
        return false;
    (*text)++;
    return true;
}

/* The digits after a decimal point, as that share of `whole`. */
static int64_t take_fraction(const char **text, int64_t whole)
{
    int64_t digits = 0, scale = 1;
    for (; isdigit((unsigned char)**text); (*text)++) {
        if (scale < 1000000000) {
            digits = digits * 10 + (**text - '0');
            scale *= 10;
        }
    }
    return whole * digits / scale;
}

static bool parse_offset(const char *text, int64_t *offset)
{
    *offset = 0;
    take_one_of(&text, " ");
    if (strcasecmp(text, "Z") == 0 || strcmp(text, "UTC") == 0)
        return true;

    int sign = *text == '-' ? -1 : 1, hours, minutes = 0;
    if (!take_one_of(&text, "+-") || !take_digits(&text, 2, 23, &hours))
        return false;
    if ((take_one_of(&text, ":") || *text) && !take_digits(&text, 2, 59, &minutes))
        return false;
    *offset = sign * (hours * HOUR + minutes * MINUTE);
    return *text == '\0';
}

bool timestamp_parse(const char *text, int64_t *time)
{
    struct date date;
    int hour, minute, second;
    if (!text || !take_digits(&text, 4, 9999, &date.year) || !take_one_of(&text, "-") ||
        !take_digits(&text, 2, 12, &date.month) || !take_one_of(&text, "-") ||
        !take_digits(&text, 2, 31, &date.day) || !take_one_of(&text, "Tt ") ||
        !take_digits(&text, 2, 23, &hour) || !take_one_of(&text, ":") ||
        !take_digits(&text, 2, 59, &minute) || !take_one_of(&text, ":") ||
        !take_digits(&text, 2, 60, &second))
        return false;
    if (date.month < 1 || date_from_days(date_to_days(date)).day != date.day)
        return false;

    int64_t fraction = take_one_of(&text, ".,") ? take_fraction(&text, SECOND) : 0;
    int64_t offset;
    if (!parse_offset(text, &offset))
        return false;
    int64_t result = date_to_days(date) * DAY + hour * HOUR + minute * MINUTE + second * SECOND +
                     fraction - offset;
    if (result < EARLIEST_TIME || result > LATEST_TIME)
        return false;
    *time = result;
    return true;
}

struct time_text timestamp_format_fixed(int64_t time)
{
    time = time < EARLIEST_TIME ? EARLIEST_TIME : time > LATEST_TIME ? LATEST_TIME : time;
    int milliseconds = (int)((time - EARLIEST_TIME) % SECOND);
    struct tm civil = {0};
    gmtime_r(&(time_t){(time - milliseconds) / SECOND}, &civil);

    struct time_text out;
    size_t length = strftime(out.text, sizeof out.text, "%04Y-%m-%dT%H:%M:%S.000Z", &civil);
    for (char *digit = out.text + length - 2; milliseconds > 0; milliseconds /= 10)
        *digit-- = (char)('0' + milliseconds % 10);
    return out;
}

struct time_text timestamp_format(int64_t time)
{
    struct time_text out = timestamp_format_fixed(time);
    if (time % SECOND == 0)
        memcpy(out.text + 19, "Z", 2);
    return out;
}

/* The length of the unit that is named here, or 0. */
static int64_t take_unit(const char **text)
{
    const char *word = *text;
    while (isalpha((unsigned char)**text))
        (*text)++;
    size_t length = (size_t)(*text - word);
    size_t singular = length - (length > 0 && tolower((unsigned char)word[length - 1]) == 's');
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        /* A capital M could as well mean months, so it is not guessed at. */
        if ((text_is_word(word, length, units[i].name) && *word != 'M') ||
            text_is_word(word, singular, units[i].words[0]) ||
            text_is_word(word, singular, units[i].words[1]))
            return units[i].length;
    }
    return 0;
}

/* One "1.5h", or -1. */
static int64_t take_term(const char **text)
{
    if (!isdigit((unsigned char)**text))
        return -1;
    int64_t whole = 0;
    for (; isdigit((unsigned char)**text); (*text)++)
        if ((whole = whole * 10 + (**text - '0')) > LONGEST_DURATION)
            return -1;

    const char *fraction = "";
    if (take_one_of(text, ".")) {
        fraction = *text;
        *text += strspn(*text, "0123456789");
    }
    *text += strspn(*text, " ");
    int64_t unit = take_unit(text);
    *text += strspn(*text, " ");
    if (unit == 0 || whole > LONGEST_DURATION / unit)
        return -1;
    return whole * unit + take_fraction(&fraction, unit);
}

bool duration_parse(const char *text, int64_t *duration)
{
    if (!text || !*text)
        return false;
    int64_t total = 0;
    if (strcmp(text, "0") == 0)
        text++;
    while (*text) {
        int64_t term = take_term(&text);
        if (term < 0 || (total += term) > LONGEST_DURATION)
            return false;
    }
    *duration = total;
    return true;
}

struct time_text duration_format(int64_t duration)
{
    if (duration <= 0)
        return (struct time_text){"0s"};
    size_t unit = 1; /* people count in days, not weeks */
    while (duration < units[unit].length)
        unit++;

    struct time_text out;
    int length = snprintf(out.text, sizeof out.text, "%" PRId64 "%s", duration / units[unit].length,
                          units[unit].name);
    int64_t rest = duration % units[unit].length;
    if (rest > 0 && rest >= units[unit + 1].length)
        snprintf(out.text + length, sizeof out.text - (size_t)length, "%" PRId64 "%s",
                 rest / units[unit + 1].length, units[unit + 1].name);
    return out;
}
