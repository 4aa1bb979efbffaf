/* The order of a round. */
#pragma once

#include "poll.h"

/* Runs the round's `done` exactly once, never from within this call, and leaves the arena to it. */
void round_start(struct round *round);
