/* Silences: a `match` with an end and a reason. All of them are one record. */
#pragma once

#include "tfbell/rules/ledger.h"

#define SILENCES_KEY "silences"

struct silence {
    const char *id;
    const char *conditions; /* the match, as JSON */
    const char *reason;
    int64_t start, end;
    const char *by; /* NULL if that is not known */
};

struct silences {
    struct silence *items;
    size_t count;
    size_t capacity;
};

/* Those in the record that have not ended by `now`. */
struct silences silences_decode(struct arena *arena, const char *record, int64_t now);

/* Both leave open problems as they are: review them afterwards (decide_review). Adding gives the
 * silence its id, and fails if the conditions are wrong or there are too many silences. */
bool silence_add(struct ledger *ledger, struct silence *silence, struct error *error);
bool silence_remove(struct ledger *ledger, const char *id);

/* NULL if the conditions are wrong. */
const struct match *silence_compile(struct arena *arena, const char *conditions,
                                    struct error *error);

/* NULL if none that is in force has the id. */
const struct silence *silence_find(struct ledger *ledger, const char *id);

/* Why the conditions of a silence that was added may not mean what they say. */
struct strings silence_warnings(struct arena *arena, const struct ruleset *ruleset,
                                const char *conditions);

/* Adds those in another store's record that are missing here. */
void silences_merge(struct ledger *ledger, const char *record);

/* Of those that cover the event at `time`, the one that ends last; or NULL. */
const struct silence *silence_covering(struct ledger *ledger, const struct tf_event *event,
                                       int64_t time);

/* Spares each decision the compiling of their patterns. */
struct silence_cache *silence_cache_new(void);
void silence_cache_free(struct silence_cache *cache);
