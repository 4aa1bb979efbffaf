/* The polling of one organization. Each has its own timer and its own notes, so one that fails or
 * hangs holds up no other. */
#pragma once

#include "leader.h"
#include "tfbell/gateway/pipeline.h"
#include "tfbell/gateway/tfc_api.h"

/* What the polls of one source share. Its owner keeps it current until it has freed them. */
struct poll_source {
    char *name;
    struct db *db;
    struct intake *intake;
    struct tfc_api *api;
    struct leader *leader;
    struct config *config;
    const struct tfc_settings *settings;
};

/* Polls at once, and then at the source's interval. */
struct poll *poll_new(const struct poll_source *source, const char *organization);
/* For after the interval has changed. */
void poll_schedule(struct poll *poll);
/* When a poll last ended without a fault; 0 if none has. */
int64_t poll_last_good(const struct poll *poll);
/* Cancels a poll that is under way. */
void poll_free(struct poll *poll);

/* Logs a trouble, or with NULL its end, if `*logged` shows that to be news. */
void poll_log_trouble(const struct poll_source *source, const char *organization, char **logged,
                      const char *trouble);
