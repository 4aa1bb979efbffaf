/* The lists of an outline; see outline.h. */
#pragma once

#include "outline.h"

/* Each adds at most `room` items, and says how many it left out. */
void outline_list_resources(struct arena *arena, struct outline *outline,
                            const struct notice *notice, size_t room);
void outline_list_members(struct arena *arena, struct outline *outline, const struct notice *notice,
                          size_t room);
/* A link to the run's pull request, or else to its commit. */
void outline_list_origin(struct arena *arena, struct outline *outline,
                         const struct tf_event *event);
