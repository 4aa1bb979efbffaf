/* Couriers deliver what one depot has queued: a consumer for each destination, so that a sick one
 * hurts only itself. */
#pragma once

#include "tfbell/gateway/db.h"
#include "tfbell/gateway/sender.h"

struct couriers *couriers_new(struct depot *depot, struct sender *sender);
/* Follows the depot's rules. What waits for a destination that is gone stays in its queue. */
void couriers_configure(struct couriers *couriers);
/* From now on a destination that fails is left alone, so that shutting down need not wait for it.
 */
void couriers_drain(struct couriers *couriers);
/* Call it after the depot is freed. */
void couriers_free(struct couriers *couriers);
