/* Passes one of the child's outputs on to ours, and a copy of it to the reporter. */
#pragma once

#include "reporter.h"

struct relay {
    struct reporter *reporter;
    struct agent_stream stream;
    int copy;
    struct event *readable;
    bool has_ended;
};

/* Takes over `from`, the reading end of the child's pipe. */
void relay_start(struct relay *relay, struct reporter *reporter, int from, int to);
/* The child is gone. The relay ends after what is in the pipe, though orphans may hold it open. */
void relay_finish(struct relay *relay);
void relay_free(struct relay *relay);
