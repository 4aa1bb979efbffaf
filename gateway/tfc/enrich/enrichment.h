/* An enrichment is an arrival, with what it still lacks and why. Nothing here does I/O. */
#pragma once

#include "tfbell/gateway/tfc_api.h"
#include "tfbell/rules/facts.h"

/* What can be asked of the API about an event. */
enum part {
    PART_WORKSPACE,
    PART_RUN,
    PART_ERROR,
    PART_RESOURCES,
    PART_COST, /* these two are found lacking only once the run has been seen */
    PART_STOPPERS,
    PARTS
};

struct gap {
    const char *cause; /* in our own words; NULL if the part is there, or is not wanted */
    bool lasting;      /* asking again would not help */
};

#define GAP_SLOW ((struct gap){"the API did not answer in time", false})
#define GAP_DENIED ((struct gap){"not found, or the token may not read it", true})

struct enrichment {
    struct provisional routing;
    struct gap gaps[PARTS];
};

const char *enrichment_encode(struct arena *arena, const struct enrichment *enrichment);
/* Also reads a bare arrival, which lacks whatever its kind calls for and its source has not given
 * it. */
bool enrichment_decode(struct arena *arena, const char *text, struct enrichment *enrichment,
                       struct error *error);
/* Gives up on what the source's present settings rule out: all, if there are none. */
void enrichment_heed(struct enrichment *enrichment, const struct tfc_settings *settings);

/* Whether the part is missing and worth asking for; and all such parts, a bit each. */
bool enrichment_awaits(const struct enrichment *enrichment, enum part part);
unsigned enrichment_awaited(const struct enrichment *enrichment);
/* "no resources: CAUSE", for LABEL_INCOMPLETE; NULL if it lacks nothing. */
const char *enrichment_describe_gaps(struct arena *arena, const struct enrichment *enrichment);

/* The gap that a failed call leaves. */
struct gap gap_after(const struct tfc_reply *reply);

/* Whether the run did not get to its end, and so may have stopped in either phase. */
bool run_has_stopped(enum kind kind);
