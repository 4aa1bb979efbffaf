/* ${NAME}, ${NAME:-default}, ${file:PATH} and $${ in the values of a rule file. */
#pragma once

#include "tfbell/rules/options.h"

enum substitution {
    SUBSTITUTION_DONE,
    SUBSTITUTION_UNAVAILABLE, /* a lenient reader lacked something, and has warned of it */
    SUBSTITUTION_FAILED,      /* the error is reported */
};

/* Adds the scalar's text to `out`. What is put in is not searched for further references. */
enum substitution substitute(struct option_reader *reader, const struct node *node,
                             struct buffer *out);

/* Reports that a value cannot be had: as a warning if the reader is lenient, else as an error. */
enum substitution substitute_lacks(struct option_reader *reader, const struct node *node,
                                   const char *why);
