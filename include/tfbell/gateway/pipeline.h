/* The gateway less its listeners: stores, intake, timers and deliverers, wired together. */
#pragma once

#include "tfbell/gateway/db.h"
#include "tfbell/gateway/intake.h"

struct pipeline;

/* Opens the stores and starts delivering whatever they hold. `busy` is as for store_open_sqlite. */
struct pipeline *pipeline_open(struct event_base *base, struct config *config, bool *busy,
                               struct error *error);

/* Puts new rules in force; the stores stay as they are. On failure nothing has changed. */
bool pipeline_configure(struct pipeline *pipeline, struct config *config, struct error *error);

struct intake *pipeline_intake(struct pipeline *pipeline);
/* The db that holds the truth: Redis if there is one. */
struct db *pipeline_db(const struct pipeline *pipeline);
/* The local db beside Redis, or NULL without one. */
struct db *pipeline_spool(const struct pipeline *pipeline);

/* Looks at every open problem again, in the background. Call it once silences have changed. */
void pipeline_review(struct pipeline *pipeline);

/* Shutting down has three steps. Draining goes on sending to destinations that work; stopping only
 * finishes what is in flight; closing cuts that short, answers all who wait, and frees everything.
 */
void pipeline_drain(struct pipeline *pipeline);
void pipeline_stop(struct pipeline *pipeline);
bool pipeline_is_busy(const struct pipeline *pipeline);
void pipeline_close(struct pipeline *pipeline);

/* What dead_letter_prepare needs of an item, copied out of the store's reply. */
struct store_item dead_letter_keep(struct arena *arena, const struct store_item *item);
/* Adds a dead item's discard to `commit`, from `arena`, and with `retry` a push of its notice.
 * Gives why it is only discarded in spite of `retry`, or NULL. */
const char *dead_letter_prepare(struct arena *arena, struct ledger *ledger,
                                const struct store_item *item, bool retry,
                                struct store_commit *commit);
