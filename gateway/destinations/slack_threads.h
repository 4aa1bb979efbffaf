/* The messages that a bot may come back to, kept in an attempt's memo, oldest first:
 *
 *     {"for": "#ops", "threads": [{"channel": "C123", "ts": "1700000000.000100",
 *                                  "run": "run-1", "stage": 4, "time": 1700000000000,
 *                                  "problem": "KEY"}]}
 *
 * A thread has `run` if its message shows a run, and `problem` while it stands for an open one. */
#pragma once

#include "tfbell/rules/event.h"

#define THREAD_RUN "run"
#define THREAD_PROBLEM "problem"

/* The thread whose `field` is `value`. NULL if there is none, if `value` is NULL, or if the memo
 * is from when the destination had another `channel`. */
cJSON *slack_thread_find(cJSON *memo, const char *channel, const char *field, const char *value);

/* Remembers a new message, given Slack's answer to chat.postMessage. */
cJSON *slack_thread_add(cJSON *memo, const char *channel, const cJSON *answer);
void slack_thread_forget(cJSON *memo, cJSON *thread);

/* Records that the message now shows `event`. */
void slack_thread_show(cJSON *thread, const struct tf_event *event);
/* Whether the message shows a later step of its run than `event`. */
bool slack_thread_is_ahead(const cJSON *thread, const struct tf_event *event);
/* Whether the thread shows a later event than an earlier copy of it did. */
bool slack_thread_has_moved_on(const cJSON *thread, const cJSON *copy);

/* Makes `thread` the one that stands for the problem; with NULL, none does. */
void slack_threads_assign(cJSON *memo, const char *problem, cJSON *thread);

/* Forgets threads that have neither a run nor an open problem, and the oldest beyond the limits. */
void slack_threads_prune(cJSON *memo);

/* The id of the run of which the event is a step, or NULL. */
const char *slack_run_of(const struct tf_event *event);
