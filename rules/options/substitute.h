/* ${NAME}, ${NAME:-default}, ${file:PATH} and $${ in the values of a rule file. */
#pragma once

#include "tfbell/rules/options.h"

/* Adds the scalar's text to `out`. What is put in is not searched for further references. False
 * once a fault is reported; to a lenient reader, a missing variable or file is only a warning. */
bool substitute(struct option_reader *reader, const struct node *node, struct buffer *out);
