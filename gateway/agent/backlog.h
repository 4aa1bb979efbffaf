/* Events on their way from `tfbell agent` to the gateway, in order and in bounded memory. */
#pragma once

#include "gateway/client/post.h"

#define BACKLOG_CAPACITY 1000

struct backlog;

struct backlog_state {
    size_t waiting;
    int64_t lost;          /* dropped for room, or refused for good */
    int64_t failing_since; /* by clock_elapsed; 0 while the gateway takes events */
    bool is_turned_away;   /* the last answer says that the URL or the secret is wrong */
};

/* NULL if the CA file is unusable. */
struct backlog *backlog_new(struct event_base *base, const struct post_target *target,
                            struct error *error);
/* Logs what was never sent. */
void backlog_free(struct backlog *backlog);

/* Never waits: when it is full, the oldest of the least important events makes room. */
void backlog_add(struct backlog *backlog, const struct tf_event *event);
struct backlog_state backlog_state(const struct backlog *backlog);

/* For the last seconds of the process: retries come quickly from now on. */
void backlog_hurry(struct backlog *backlog);
/* Drops the events that neither page nor resolve, so that a crash is sent in time. */
void backlog_shed(struct backlog *backlog);
