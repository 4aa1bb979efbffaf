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

/* A member of the struct that a note is read into. A table of them ends in {0}. */
struct note_field {
    const char *name;
    enum {
        NOTE_TEXT,
        NOTE_TEXTS,
        NOTE_NUMBER,
        NOTE_FLAG
    } type;
    size_t offset;
};
#define NOTE_FIELD(name, type, owner, member)             \
    {                                                     \
        name, NOTE_##type, offsetof(struct owner, member) \
    }

/* A note's key is its kind's prefix and an id. If there is none, the fields are set to zero. */
bool notes_read(struct arena *arena, const struct notes *notes, const char *prefix, const char *id,
                const struct note_field *fields, void *note);
/* Fields that are zero are left out. NULL for `fields` deletes. */
void notes_write(struct notes *notes, const char *prefix, const char *id,
                 const struct note_field *fields, const void *note);

/* As it is stored; NULL if there is none. Valid until that note changes. */
const char *notes_get(const struct notes *notes, const char *key);
/* Takes a note that the store has already. */
void notes_restore(struct notes *notes, const char *key, const char *value);

/* What follows `prefix` in each key that has it, sorted. */
struct strings notes_under(struct arena *arena, const struct notes *notes, const char *prefix);
/* The keys that have changed since this was last called. The cursor comes last, as it
 * says that the runs before it have their notes. */
struct strings notes_take_changes(struct arena *arena, struct notes *notes);

void notes_clear(struct notes *notes);
