/* The order of a poll. */
#pragma once

#include "poll.h"

/* Runs the poll's `done` exactly once, never from within this call, and leaves the arena to it. */
void poll_start(struct poll *poll);
