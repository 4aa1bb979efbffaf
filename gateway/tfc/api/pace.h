/* The API's rate limits, as sliding windows. Times are on a clock that never jumps. */
#pragma once

#include "tfbell/base/timestamp.h"

/* Every request counts against the first, and some against one more. */
enum pace_limit {
    PACE_ANY,
    PACE_RUN_LISTS,
    PACE_VERIFICATIONS,
    PACE_LIMITS
};

#define PACE_MAX_COUNT 28

/* All zeroes is a pace at which nothing has been sent. */
struct pace {
    struct pace_window {
        int64_t free_at[PACE_MAX_COUNT]; /* a ring: when each place in the window is free again */
        size_t next;
        int64_t paused_until;
    } windows[PACE_LIMITS];
};

enum pace_limit pace_limit_of(const char *method, const char *path);

/* The earliest time at which such a request may go. */
int64_t pace_ready_at(const struct pace *pace, enum pace_limit limit);
/* The earliest time at which half of the general limit is unused. */
int64_t pace_half_free_at(const struct pace *pace);
void pace_count(struct pace *pace, enum pace_limit limit, int64_t now);
void pace_pause(struct pace *pace, enum pace_limit limit, int64_t until);
