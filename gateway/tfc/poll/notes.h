/* What the poller remembers of one organization: short texts by key, each of which is a record in
 * the store. They keep track of what has changed, so that a quiet poll writes nothing. */
#pragma once

#include "tfbell/base/table.h"
#include "tfbell/base/text.h"

#define NOTE_CURSOR "cursor"

/* All zeroes is empty. */
struct notes {
    struct table values;
    struct table changed; /* a set of keys */
};

/* NULL if there is none. Valid until that note changes. */
const char *notes_get(const struct notes *notes, const char *key);
/* Copies the value; NULL deletes. */
void notes_put(struct notes *notes, const char *key, const char *value);
/* The same for what the store has already. */
void notes_restore(struct notes *notes, const char *key, const char *value);

/* What follows `prefix` in each key that has it, sorted. */
struct strings notes_under(struct arena *arena, const struct notes *notes, const char *prefix);
/* The keys that have changed since this was last called. The cursor vouches for the rest, so it
 * comes last. */
struct strings notes_take_changes(struct arena *arena, struct notes *notes);

void notes_clear(struct notes *notes);
