/* What follows from an attempt: the delivery's fate, its history and log line, a copy for the
 * fallback, its edits, and a report for the shared store. */
#pragma once

#include "backlog.h"
#include "tfbell/gateway/destination.h"

/* One job of a destination's queue, as it was attempted. It lives in the job's arena. */
struct delivery {
    struct job *job;
    struct backlog_pass *backlog;
    struct notice *notices; /* one for each of the job's items */
    struct attempt attempt;
    const char *memo_key; /* NULL if the destination remembers nothing */
    const char *memo;     /* as it was read */
    int64_t started;      /* by clock_elapsed */
    bool was_rechecked;   /* so decide_recheck may have taken something out of the notice */
};

/* What this process last stored of a destination's trouble. */
struct health {
    bool known_well;
    int64_t refresh_due; /* by clock_elapsed */
};

/* Ends the delivery's job. */
void result_record(struct db *db, const struct delivery *delivery, const struct outcome *outcome,
                   struct health *health);
/* Ends the job without sending, since later news has overtaken the notice. */
void result_drop(struct db *db, const struct delivery *delivery, const char *reason);

/* Doubles with each attempt, less up to half as jitter. The last try falls on `give_up`. */
int64_t result_retry_delay(const struct retry_policy *policy, const struct store_item *item,
                           long jitter);
/* The queue for the destination's edits, or NULL if it makes none. */
const char *result_edit_queue(struct arena *arena, const struct destination *destination);
