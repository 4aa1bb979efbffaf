/* Values that would be taken as they are written, though that cannot be what was meant. */
#pragma once

#include "tfbell/rules/options.h"

/* Warns of `text`, which is the node's after substitution, if it looks like a variable in another
 * tool's syntax, or is a secret with something around it. False, with an error, for a secret that
 * names a variable which is set. */
bool misread_check(struct option_reader *reader, const struct node *node,
                   const struct option_spec *option, const char *text);
