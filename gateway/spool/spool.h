/* With Redis configured, the local store is a spool: it takes the events that Redis cannot, sends
 * their messages, and tells Redis afterwards. This is the I/O around tfbell/rules/outage.h. */
#pragma once

#include "tfbell/gateway/db.h"
#include "tfbell/rules/outage.h"

/* Starts replaying into `shared`, and keeping a copy of it in `local`. */
struct spool *spool_new(struct db *local, struct db *shared);
/* Call it after both dbs are freed. */
void spool_free(struct spool *spool);

/* Without a Redis: decides in `local` whatever it was still to tell one. */
void spool_wind_up(struct db *local);

/* Call it before giving the spool an event. */
void spool_note_outage(struct spool *spool);

/* Whether a timer of the shared store must wait, since a spool may hold the end of its problem. */
bool spool_holds_timers(struct spool *spool, struct ledger *ledger);

/* Whether a new event should wait, since Redis is about to be given open problems that it lacks. */
bool spool_holds_events(const struct spool *spool);

/* Whether a notice of the shared queue must wait to be rechecked, since the spool knows what Redis
 * has lost or has yet to learn. `token` is the version of mirror_token_key, as just read there. */
bool spool_holds_notice(const struct spool *spool, const struct notice *notice, int64_t token);

/* outage_doubts, for a notice of the shared queue. */
bool spool_doubts(struct spool *spool, const struct notice *notice);

/* Queues a report in the commit that settles a delivery of that db. */
void spool_report(const struct db *db, struct arena *arena, struct store_commit *commit,
                  const char *lane, const struct sent_report *report);
