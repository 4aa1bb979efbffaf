/* Playing a scenario to the real decision code, with the oracle watching. */
#pragma once

#include "oracle/oracle.h"

enum telling {
    SILENTLY,
    AS_STORY,  /* the steps and the messages */
    IN_DETAIL, /* also what was held back, and the records */
};

struct tally {
    long events, messages;
};

/* Stops at the first broken promise. Adds to `tally`. */
struct verdict play(const struct scenario *scenario, enum telling telling, struct tally *tally);

/* Takes out of a failing scenario all that it fails in the same way without. */
void shrink(struct scenario *scenario);
