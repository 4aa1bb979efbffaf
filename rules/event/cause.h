/* What many failures have in common. */
#pragma once

#include "tfbell/rules/event.h"

/* Gives an event that has error text, and no `labels.cause` yet, its first error less all that
 * differs between workspaces. */
void cause_label(struct arena *arena, struct tf_event *event);
