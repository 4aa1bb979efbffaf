/* A partial plan speaks only for the resources that it looked at. */
#pragma once

#include "tfbell/rules/problem.h"

/* Makes the event, whose lists must be its own, tell of the whole workspace: open drift that it
 * did not look at is added. Gives what became of that drift in words, or NULL if there is none. */
const char *partial_complete(struct arena *arena, const struct subject *subject,
                             struct tf_event *event);
