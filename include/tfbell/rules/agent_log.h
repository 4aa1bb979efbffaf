/* tfc-agent's log, turned into events. It does no I/O and reads no clock. */
#pragma once

#include "tfbell/base/encoding.h"
#include "tfbell/rules/event.h"

#define AGENT_LOG_MAX_LINE 65536 /* of a longer line, only this much is looked at */

struct agent_log;

struct agent_log_options {
    const char *name; /* TFC_AGENT_NAME; may be NULL */
    const char *host;
    /* Set when the log comes straight from a process on `host` whose end agent_log_exit will be
     * told. It names this one life of the process. */
    const char *life;
    /* The event lasts only during the call. */
    void (*emit)(const struct tf_event *event, void *context);
    void *context;
};

/* The unfinished line of one stream of bytes. All zeroes is an empty one. */
struct agent_stream {
    struct decoder decoder;
    struct buffer line;
};
void agent_stream_free(struct agent_stream *stream);

struct agent_log *agent_log_new(const struct agent_log_options *options);
void agent_log_free(struct agent_log *log);

/* Takes any piece of a stream. `now` dates the lines that nothing else does. */
void agent_log_feed(struct agent_log *log, struct agent_stream *stream, const char *bytes,
                    size_t length, int64_t now);
/* Takes a last line that had no newline, and leaves the stream empty. */
void agent_log_end_stream(struct agent_log *log, struct agent_stream *stream, int64_t now);

/* A job's start is held back for the next line, which names its workspace. Call this when no more
 * lines are coming for now. */
void agent_log_settle(struct agent_log *log);

/* The process has shown that it can run. Unless its log has had something to say, which at the
 * levels warn and error it does not, that is its start. */
void agent_log_presume_start(struct agent_log *log, int64_t now);

/* The process has ended; `how` is such as "Exited with status 1". */
void agent_log_exit(struct agent_log *log, bool crashed, const char *how, int64_t now);

/* How many lines were in one of tfc-agent's formats. */
int64_t agent_log_lines_understood(const struct agent_log *log);
