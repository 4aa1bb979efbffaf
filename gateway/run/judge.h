/* The event that a finished command stands for. */
#pragma once

#include "command_line.h"
#include "passthrough.h"

/* `event` says whose it is, and its time is when the command began. False if there is nothing to
 * tell. */
bool judge_command(struct arena *arena, const struct command_line *line,
                   const struct command_ending *ending, struct terraform_output *output,
                   struct tf_event *event);
