/* Times and durations, both as milliseconds in an int64_t; times count from 1970 in UTC. */
#pragma once

#include "tfbell/base/memory.h"

#define SECOND INT64_C(1000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define NEVER INT64_MAX

struct time_text {
    char text[32];
};

/* RFC 3339 with any fraction and offset; also "-0800", a space for the "T", and " UTC". A time
 * without a zone is refused. */
bool timestamp_parse(const char *text, int64_t *time);
/* "2024-05-06T07:08:09Z", with milliseconds unless they are zero. */
struct time_text timestamp_format(int64_t time);
/* "2024-05-06T07:08:09.000Z": always the same width, for logs. */
struct time_text timestamp_format_fixed(int64_t time);

/* "500ms", "30s", "1h30m", "7d", "2w", "1.5h" or "0"; at most a hundred years. */
bool duration_parse(const char *text, int64_t *duration);
/* The two largest units, in a form that duration_parse reads: "1h30m". */
struct time_text duration_format(int64_t duration);

/* The proleptic Gregorian calendar; months and days count from 1. */
struct date {
    int year, month, day;
};
int64_t date_to_days(struct date date);
struct date date_from_days(int64_t days);
