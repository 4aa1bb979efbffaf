/* Sends the notices that one db has queued. Each destination has its own deliverer, so one that is
 * down or slow holds up no other. */
#pragma once

#include "tfbell/gateway/db.h"
#include "tfbell/gateway/sender.h"

/* The caller sets `db` and `sender`. It must outlive the db. */
struct deliverers {
    struct db *db;
    struct sender *sender;
    struct table by_name;
    bool draining; /* a queue is not tried again after a failure, so shutdown need not wait */
};

/* Follows the db's rules. What waits for a destination that is gone stays in its queue. */
void deliverers_configure(struct deliverers *deliverers);
/* The part of that for the queues of edits, in editor.c. */
void editors_configure(struct deliverers *deliverers);
/* Call it after the db is freed. */
void deliverers_clear(struct deliverers *deliverers);
