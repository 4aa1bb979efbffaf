/* The clocks, and timers on the loop. All in milliseconds. */
#pragma once

#include "tfbell/base/timestamp.h"

struct event;

int64_t clock_now(void);     /* the wall clock */
int64_t clock_elapsed(void); /* from some fixed point; never jumps */

/* Makes a libevent timer fire after `delay`, at once if that is not positive. NEVER cancels it. */
void clock_arm(struct event *timer, int64_t delay);
