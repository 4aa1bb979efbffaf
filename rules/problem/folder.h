/* Folders that share a workspace's name share its subject, but not its problems. An event that
 * names no folder is of every folder. */
#pragma once

#include "tfbell/rules/problem.h"

bool folder_is_same(const struct tf_event *a, const struct tf_event *b);

/* The key of the problem of that type that the event is news of, or would open. */
const char *folder_problem_key(struct arena *arena, const struct subject *subject,
                               enum problem_type type, const struct tf_event *event);

/* The subject's `closed` time of that type, or 0 if another folder's event set it. */
int64_t folder_closed(const struct subject *subject, enum problem_type type,
                      const struct tf_event *event);
void folder_mark_closed(struct arena *arena, struct subject *subject, enum problem_type type,
                        const struct tf_event *event, int64_t time);

/* What to do about another folder's problem under the event's name; NULL if there is none. */
const char *folder_advice(struct arena *arena, const struct subject *subject,
                          const struct tf_event *event);
