/* The two ways in which `tfbell agent` reports on tfc-agent. */
#pragma once

#include "gateway/command/command.h"

/* Runs the invocation's operands. Gives the child's exit status, or dies of the same signal. */
int wrapper_run(const struct invocation *invocation);
/* Reads `path` to its end or, if it `follows`, until a signal. Gives the exit status. */
int follower_run(const struct invocation *invocation, const char *path, bool follows);
