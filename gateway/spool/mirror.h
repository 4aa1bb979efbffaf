/* The mirror keeps the spool's copy of Redis up to date, and notices when Redis has lost data,
 * which it then merges back from the copy. */
#pragma once

#include "tfbell/gateway/db.h"

/* Nothing is fetched from Redis while `is_behind` says that the spool knows more. */
struct mirror *mirror_new(struct db *local, struct db *shared, bool (*is_behind)(void *),
                          void *context);
/* Call it after both dbs are freed. */
void mirror_free(struct mirror *mirror);

/* Without a Redis: the local store is a copy no longer, so a later Redis will get all of it. */
void mirror_detach(struct db *local);

/* This replica has written the record to Redis, over the version `replaced`. */
void mirror_note(struct mirror *mirror, const struct store_record *record, int64_t replaced);

/* Writes to the copy what was noted since the last round. */
void mirror_flush(struct mirror *mirror);
/* The same, as Redis has just failed to take an event. */
void mirror_note_outage(struct mirror *mirror);

/* This replica's token in Redis. Its version tells mirror_shows_loss whether Redis has lost data,
 * without waiting for the next round. */
const char *mirror_token_key(const struct mirror *mirror, struct arena *arena);
bool mirror_shows_loss(const struct mirror *mirror, int64_t token);

/* Whether the copy may have open problems that Redis is about to get. */
bool mirror_is_merging(const struct mirror *mirror);

/* Whether Redis is known to have lost nothing, and has been in reach for `duration` if it was ever
 * not. */
bool mirror_is_steady(const struct mirror *mirror, int64_t duration);
