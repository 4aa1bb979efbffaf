/* Values that hold no table of their own: scalars, lists of strings and maps of strings. */
#pragma once

#include "tfbell/rules/options.h"

bool option_read_plain(struct option_reader *reader, const struct node *node,
                       const struct option_spec *option, void *field);

/* Whether the option may be `off`, and the node says that it is. */
bool option_is_switched_off(struct option_reader *reader, const struct node *node,
                            const struct option_spec *option);
