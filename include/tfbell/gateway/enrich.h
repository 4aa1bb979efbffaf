/* Enrichment takes the arrivals of QUEUE_ENRICH, adds what the API knows of them, and has them
 * decided. It never costs an alert: what the API does not tell in time is left out, and asked for
 * again afterwards. */
#pragma once

#include "tfbell/gateway/db.h"
#include "tfbell/gateway/tfc.h"

struct enricher;

/* Starts at once, whether or not any source has an `api`: the queues may hold work from when one
 * had. It also works for `spool`, which may be NULL. */
struct enricher *enricher_new(struct tfc *tfc, struct db *primary, struct db *spool);

/* For shutting down: leaves all but the first routing of events to the next start. */
void enricher_drain(struct enricher *enricher);

/* Call it once the API's calls have ended and the dbs are freed. NULL is allowed. */
void enricher_free(struct enricher *enricher);
