/* Made-up events, and what docs/problems.md says must come of them. The model shares no code with
 * rules/decide/, and sees a story whole instead of one event at a time. */
#pragma once

#include "tfbell/rules/event.h"

#define STORY_END INT64_C(1736157600000) /* Monday, 6 January 2025, 10:00 UTC */

/* Seeded, so that a failure can be had again. */
struct dice {
    uint64_t state;
};
size_t dice_roll(struct dice *dice, size_t sides);

/* These add events from just before STORY_END, many of them at the same time. The actor is "ann"
 * or "bob". */
void story_of_workspace(struct arena *arena, struct dice *dice, const char *name,
                        struct tf_events *story);
void story_of_agent(struct arena *arena, struct dice *dice, struct tf_events *story);
void story_of_cluster_object(struct arena *arena, struct dice *dice, struct tf_events *story);

/* Every event at least once, in any order. */
struct tf_events story_shuffle(struct arena *arena, struct dice *dice,
                               const struct tf_events *story);

/* The key of the problem that the event would open, or NULL. */
const char *model_problem(struct arena *arena, const struct tf_event *event);
/* Whether any of `known` ends the problem that `event` would open. */
bool model_is_over(const struct tf_event *event, const struct tf_events *known, bool polled);
/* Sorted. */
struct strings model_open_problems(struct arena *arena, const struct tf_events *known, bool polled);
