/* How far a workspace's latest runs have come, whatever order their events arrived in. */
#pragma once

#include "tfbell/rules/problem.h"

/* Notes a run's event, and gives it its `phase` unless it has one. True if it shows that a
 * failure of that run, which came before it, was in the apply. */
bool run_memory_note(struct arena *arena, struct subject *subject, struct tf_event *event);

/* Whether the event's run is known to be past waiting for anybody. */
bool run_memory_has_moved_on(const struct subject *subject, const struct tf_event *event);
bool run_memory_has_planned(const struct subject *subject, const struct tf_event *event);
