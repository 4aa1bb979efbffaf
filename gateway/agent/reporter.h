/* What the wrapper and the follower share: a loop on which a log's bytes become posted events. */
#pragma once

#include "backlog.h"
#include "tfbell/rules/agent_log.h"

struct reporter {
    struct event_base *base; /* it can watch regular files too */
    struct agent_log *log;
    struct backlog *backlog; /* NULL if there is nowhere to post */
    struct event *settle_timer, *turn_timer;
    size_t bytes_fed;
};

/* `life` is as in agent_log_options. If this fails, the reporter still works but posts nothing. */
bool reporter_start(struct reporter *reporter, const struct invocation *invocation,
                    const char *life, struct error *error);
void reporter_free(struct reporter *reporter);

void reporter_feed(struct reporter *reporter, struct agent_stream *stream, const char *bytes,
                   size_t length);

/* Runs the loop until every event is sent, or for a few seconds. */
void reporter_flush(struct reporter *reporter);

/* Runs the loop until something has happened, or for at most `patience`, which may be NEVER. */
void reporter_turn(struct reporter *reporter, int64_t patience);
