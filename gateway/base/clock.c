/* The clocks, and timers on the loop. */
#include "tfbell/gateway/clock.h"

#include <event2/event.h>
#include <time.h>

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec / 1000000;
}

int64_t clock_now(void)
{
    return read_clock(CLOCK_REALTIME);
}

int64_t clock_elapsed(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

void clock_arm(struct event *timer, int64_t delay)
{
    if (delay == NEVER) {
        event_del(timer);
        return;
    }
    if (delay < 0)
        delay = 0;
    event_add(timer, &(struct timeval){delay / SECOND, delay % SECOND * 1000});
}
