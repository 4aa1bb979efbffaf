/* Reports on tfc-agent from its log. */
#pragma once

#include "gateway/command/command.h"

/* Reads `path` to its end or, if it `follows`, until a signal. Gives the exit status. */
int follower_run(const struct invocation *invocation, const char *path, bool follows);
