/* Reading the subjects that have open problems, a page at a time. */
#pragma once

#include "state.h"
#include "tfbell/rules/answer.h"

struct subject_page {
    const char *error; /* if so, there is nothing else */
    ARRAY(struct subject) subjects;
    const char *next; /* the key to go on after, or NULL at the end */
};

/* Runs exactly once, and never from within subjects_read. The page lasts only during it. */
typedef void subjects_done(const struct subject_page *page, void *context);

/* Reads up to `limit` of them, whose keys follow `after` (NULL to start). */
void subjects_read(struct admin *admin, const char *after, size_t limit, subjects_done *done,
                   void *context);
/* The same with their `answers`. `index` is PROBLEM_INDEX; or ANSWERS_PREFIX, for the subjects that
 * have any, whether or not a problem is open. */
void subjects_read_with_answers(struct admin *admin, const char *index, const char *after,
                                size_t limit, subjects_done *done, void *context);
