/* Runs tfc-agent and reports on it. */
#pragma once

#include "gateway/command/command.h"

/* Runs the invocation's operands. Gives the child's exit status, or dies of the same signal. */
int wrapper_run(const struct invocation *invocation);
