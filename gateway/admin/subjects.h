/* Reading subjects, a page at a time. */
#pragma once

#include "state.h"
#include "tfbell/rules/answer.h"

enum subject_set {
    SUBJECTS_OPEN,              /* those with an open problem */
    SUBJECTS_OPEN_WITH_ANSWERS, /* the same, with their `answers` */
    SUBJECTS_ANSWERED,          /* those with `answers`, whether or not a problem is open */
};

struct subject_page {
    ARRAY(struct subject) subjects;
    const char *next; /* the key to go on after, or NULL at the end */
};

/* Runs exactly once, and never from within subjects_read. The page lasts only during it, and is
 * empty if the reply is a failure or the gateway is stopping. */
typedef void subjects_done(const struct store_reply *reply, const struct subject_page *page,
                           void *context);

/* Reads up to `limit` of them, whose keys follow `after` (NULL to start). */
void subjects_read(struct admin *admin, enum subject_set set, const char *after, size_t limit,
                   subjects_done *done, void *context);
