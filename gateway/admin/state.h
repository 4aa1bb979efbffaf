/* What the parts of the admin listener share. */
#pragma once

#include "tfbell/base/timestamp.h"
#include "tfbell/gateway/admin.h"

#define SEVERITIES (SEVERITY_CRITICAL + 1)
#define ACTIVITY_HOURS 24

/* Open problems as last counted; see checkup.c. */
struct tally {
    int64_t open[SEVERITIES];
    struct table by_team; /* the same for each team that has any, and under "" for no team */
    bool taken;
    int64_t good_until; /* by clock_elapsed */
};

/* The history as far as it was read; see activity.c. */
struct activity {
    struct activity_hour {
        int64_t start;
        int64_t events[SEVERITIES];
    } hours[ACTIVITY_HOURS]; /* a ring */
    int64_t last_entry, cursor, last_asked;
};

struct admin {
    struct pipeline *pipeline;
    const struct tfc *tfc;     /* may be NULL */
    const struct slack *slack; /* likewise */
    bool stopped;              /* the pipeline is closing, and must not be touched */
    struct http_server *listener;
    char *address; /* as the rule file had it at the start */
    struct heartbeat *heartbeat;

    int64_t started, loaded;
    char *reload_fault;
    struct table off_duty; /* by source: when this replica was last seen not to be its poller */
    struct tally tally;
    struct activity activity;
    struct report_reading *reports; /* the one that is being made, or NULL; see report.c */
};

/* NULL for the spool of a gateway without Redis. */
static inline struct db *admin_db(const struct admin *admin, bool spool)
{
    return spool ? pipeline_spool(admin->pipeline) : pipeline_db(admin->pipeline);
}

static inline struct config *admin_rules(const struct admin *admin)
{
    return pipeline_db(admin->pipeline)->config;
}
