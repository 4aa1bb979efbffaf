/* The event that a finished command stands for. */
#pragma once

#include "command_line.h"
#include "passthrough.h"

/* `event` says whose it is, and its time is when the command began. False if there is nothing to
 * tell. */
bool judge_command(struct arena *arena, const struct command_line *line,
                   const struct command_ending *ending, struct terraform_output *output,
                   struct tf_event *event);

/* The apply of a saved refresh-only plan prints what a whole one without changes does. For such an
 * event this runs `binary show`, and sets `labels.refresh_only` unless the plan proves whole. Gives
 * what the user should hear if `show` fails, or NULL. */
const char *judge_saved_plan(struct arena *arena, const struct command_line *line,
                             const char *binary, struct tf_event *event);
