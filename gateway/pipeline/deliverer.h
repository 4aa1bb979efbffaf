/* Deliverers deliver what one db has queued: a consumer for each destination, so that a sick one
 * hurts only itself. */
#pragma once

#include "tfbell/gateway/db.h"
#include "tfbell/gateway/sender.h"

struct deliverers *deliverers_new(struct db *db, struct sender *sender);
/* Follows the db's rules. What waits for a destination that is gone stays in its queue. */
void deliverers_configure(struct deliverers *deliverers);
/* From now on a destination that fails is left alone, so that shutting down need not wait for it.
 */
void deliverers_drain(struct deliverers *deliverers);
/* Call it after the db is freed. */
void deliverers_free(struct deliverers *deliverers);
