/* How the gateway is doing, as the status, the metrics and the heartbeat all see it. */
#pragma once

#include "state.h"
#include "tfbell/gateway/slack.h"

/* One destination's queues, in the main store and the spool together. */
struct queue_totals {
    const char *name;
    const struct destination *destination; /* NULL if it has left the rule file */
    int64_t pending, dead, oldest_age;
    const char *failed_at, *failure; /* its last attempt, unless that worked */
    struct slack_health buttons;
};

struct source_health {
    const struct source *source;
    bool has_api, token_refused;
    bool polls_here, overdue;
    int64_t last_poll; /* 0 if there was none */
    const char *trouble;
};

struct checkup {
    const struct config *config;
    bool ready;
    const char *store_error, *spool_error;
    bool has_spool;
    int64_t spooled;
    ARRAY(struct queue_totals) backlogs;
    ARRAY(struct source_health) sources;
    const struct tally *tally; /* NULL if the problems could not be counted */
    const char *trouble;       /* the first thing that does not work, or NULL */
};

/* What is wrong with a destination's queue, or NULL. */
const char *checkup_queue_trouble(struct arena *arena, const struct queue_totals *backlog,
                                  int64_t patience);

/* Runs exactly once, and never from within checkup_take. The checkup lasts only during it, and is
 * NULL if the gateway is stopping. */
typedef void checkup_done(const struct checkup *checkup, void *context);

/* A store that is out of reach is a finding, not a failure. */
void checkup_take(struct admin *admin, bool count_problems, checkup_done *done, void *context);
