/* Sends the notices that one db has queued. Each destination has its own deliverer, so one that is
 * down or slow holds up no other. */
#pragma once

#include "tfbell/gateway/db.h"
#include "tfbell/gateway/sender.h"

struct deliverers *deliverers_new(struct db *db, struct sender *sender);
/* Follows the db's rules. What waits for a destination that is gone stays in its queue. */
void deliverers_configure(struct deliverers *deliverers);
/* From now on a destination is not tried again after a failure, so shutdown need not wait. */
void deliverers_drain(struct deliverers *deliverers);
/* Call it after the db is freed. */
void deliverers_free(struct deliverers *deliverers);
