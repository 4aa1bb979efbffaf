/* The syntax of one line of tfc-agent's log. */
#pragma once

#include "tfbell/base/text.h"

enum agent_level {
    AGENT_TRACE,
    AGENT_DEBUG,
    AGENT_INFO,
    AGENT_WARN,
    AGENT_ERROR,
};

struct agent_line {
    const char *text; /* all of it, without colours */
    int64_t time;     /* 0 if it has none */
    enum agent_level level;
    const char *module; /* "" if it has none */
    const char *message;
    struct pairs keys; /* dots in their names are underscores */
};

/* False if the bytes are in neither the text nor the JSON format. */
bool agent_line_parse(struct arena *arena, const char *bytes, size_t length,
                      struct agent_line *line);
