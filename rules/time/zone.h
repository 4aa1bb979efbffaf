/* IANA time zones, from their TZif files (RFC 9636). A NULL zone is UTC.
 *
 * A local time is counted like any other, in milliseconds from 1970, but on the zone's clock. */
#pragma once

#include "tfbell/base/memory.h"

struct zone;

/* Whether `name` can be joined to the zone folder and stay inside it, and means the same on every
 * host. */
bool zone_name_is_valid(const char *name);
/* NULL if the bytes are not a usable TZif file of version 2 or later. */
const struct zone *zone_parse(struct arena *arena, const char *bytes, size_t length);

int64_t zone_to_local(const struct zone *zone, int64_t time);
/* When the clock first shows `local` or later. So a time that the clock skips happens at the jump,
 * and one that it shows twice happens once. Exact if changes are 52 hours apart or more. */
int64_t zone_from_local(const struct zone *zone, int64_t local);

/* Days from 1970, rounded down; and such a day's place in the week, where 0 is Monday. */
int64_t zone_day_of(int64_t local);
int zone_weekday(int64_t day);
