/* Warnings of conditions that are well formed, but cannot mean what they say. */
#pragma once

#include "condition.h"
#include "tfbell/rules/vocabulary.h"

void slips_in_clause(struct option_reader *reader, const struct node *map,
                     const struct clause *clause);
/* For patterns outside a clause, which are tried on the field `key`. */
void slips_in_patterns(struct option_reader *reader, const char *key,
                       const struct patterns *patterns);

/* ---- Between slips.c and vocabulary.c. */

struct slip_check {
    struct option_reader *reader;
    struct arena *scratch;
    const char *key;
    bool is_clause;
    const struct patterns *sources; /* the clause's `source`, or NULL */
};

/* What is wrong and its cure, worded to follow the pattern; or NULL. */
const char *vocabulary_advice(const struct slip_check *check,
                              const struct written_pattern *written);
/* The cure for a label that nothing gives, or NULL if something may. */
const char *vocabulary_label_advice(const struct slip_check *check, const char *label);
