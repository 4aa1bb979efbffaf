/* The way in. Every event, from a webhook or a poll, is decided and committed here. */
#pragma once

#include "tfbell/gateway/config.h"

struct intake {
    struct db *primary;  /* Redis if there is one */
    struct db *local;    /* the same as `primary` if there is none */
    struct spool *spool; /* NULL if there is none */
};

struct intake_result {
    size_t accepted;
    size_t duplicates;
    const char *error;  /* not NULL if some event could not be stored anywhere */
    const char *advice; /* for the sender, or NULL */
};

typedef void intake_done(const struct intake_result *result, void *context);

/* Calls `done` exactly once, when all the events are durable or one has failed, and never from
 * within this call. The events must last until then. */
void intake_submit(struct intake *intake, const struct tf_event *events, size_t count,
                   intake_done *done, void *context);

/* Why events cannot be stored now, or NULL if they can. */
const char *intake_trouble(const struct intake *intake);
/* Whether a failure can be, at least. A load balancer must go on sending while it can. */
bool intake_is_ready(const struct intake *intake);

/* The rules in force. Retain them to keep them across a turn of the loop. */
struct config *intake_config(const struct intake *intake);
