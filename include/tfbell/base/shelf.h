/* Text under keys, in order, for work that may outgrow memory. Whoever starts the work decides
 * where it is kept, so the work itself does no I/O. */
#pragma once

#include "tfbell/base/text.h"

struct shelf {
    /* A copy in `arena`, or NULL. */
    const char *(*get)(struct shelf *shelf, struct arena *arena, const char *key);
    /* A NULL value deletes. */
    void (*put)(struct shelf *shelf, const char *key, const char *value);
    /* Copies of up to `limit` under `prefix`, whose keys follow `after` unless that is NULL. */
    struct pairs (*list)(struct shelf *shelf, struct arena *arena, const char *prefix,
                         const char *after, size_t limit);
    void (*close)(struct shelf *shelf);

    const char *trouble; /* why it has stopped keeping things, or NULL */
};

struct shelf *shelf_in_memory(void);

/* Visits all under `prefix` in order, a few at a time. Each lasts as long as its `arena`, which is
 * only during the visit. `visit` may put keys outside the prefix. */
void shelf_each(struct shelf *shelf, const char *prefix,
                void (*visit)(struct arena *arena, struct pair item, void *context), void *context);
