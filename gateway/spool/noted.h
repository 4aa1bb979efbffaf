/* The records that this replica has written to Redis or fetched from it since the mirror last
 * published, on their way to the spool's copy. */
#pragma once

#include "tfbell/gateway/db.h"

/* In the spool: noted records that Redis may have lost, until they are merged back. */
#define UNFLUSHED_PREFIX "unflushed/"

/* All zeroes is none. */
struct noted_records {
    struct table by_key;
    size_t bytes;
    bool has_unflushed;
};

/* False, with nothing noted, if the record is a subject's and `replaced` is older than the version
 * that was noted of it: Redis has gone back. */
bool noted_add(struct noted_records *all, const struct store_record *record, int64_t replaced,
               bool is_own);
void noted_clear(struct noted_records *all);

/* Writes to the copy those that it lacks. If Redis `is_lost`, writes all under UNFLUSHED_PREFIX
 * instead, to be merged with the copy and not to overwrite it. */
void noted_write(struct noted_records *all, struct store *local, bool is_lost);

/* Adds the keys of noted subjects until `keys` has `limit`. */
void noted_list_subjects(const struct noted_records *all, struct arena *arena, struct strings *keys,
                         size_t limit);
/* Whether the record, as Redis has just given it, is older than the one noted. */
bool noted_is_ahead_of(const struct noted_records *all, const struct store_record *record);
/* The keys that this replica wrote, as {"keys": [...]}. */
const char *noted_own_keys(const struct noted_records *all, struct arena *arena);
