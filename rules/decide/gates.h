/* What can stand between a debt and its message. */
#pragma once

#include "settle.h"

/* As an objection's `until`: the message is not put off, but needed no longer. */
#define CANCELLED 0

struct objection {
    enum handling handling;
    int64_t until;       /* when to try again, or CANCELLED */
    const char *reason;  /* for the history; NULL leaves no entry there */
    bool has_heard;      /* it is cancelled because the destination knows */
    int64_t waits_since; /* if it is put off to see whether a storm forms */
};

/* Whether a gate objects; the first that does fills in `objection`. */
bool gates_object(const struct settling *settling, const struct debt *debt,
                  struct objection *objection);
