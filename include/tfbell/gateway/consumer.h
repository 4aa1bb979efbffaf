/* A consumer leases a queue's items as they fall due, and hands each to a function as a job. It
 * holds no more of them in memory than it is working on. */
#pragma once

#include "tfbell/gateway/store.h"

struct consumer;

/* One leased item, or several that were gathered as one. */
struct job {
    struct arena *arena; /* freed when the job ends */
    struct consumer *consumer;
    const struct store_item *items;
    size_t count;
    bool gathered;
};

/* Must end the job exactly once, now or later, by one of the job_ functions below. */
typedef void consumer_work(struct job *job, void *context);

struct consumer_pace {
    size_t concurrency; /* 0 leases nothing */
    int64_t interval_us;
    size_t gather_over;
    int64_t burst;
    struct store_shared_rate shared;
    int64_t poll; /* how often to look for what other replicas left; a second at least */
};

/* Starts with a pace of nothing. */
struct consumer *consumer_new(struct event_base *base, struct store *store, const char *queue,
                              consumer_work *work, void *context);
void consumer_set_pace(struct consumer *consumer, struct consumer_pace pace);

/* Tells it of an item that falls due after `delay`. Other processes' items it finds by polling. */
void consumer_notify(struct consumer *consumer, int64_t delay);

/* Whether it has work in hand, or expects some within about a second. */
bool consumer_is_busy(const struct consumer *consumer);

/* Starts no more jobs, and tries no settlement twice. Call it before closing the store. */
void consumer_close(struct consumer *consumer);
bool consumer_is_closed(const struct consumer *consumer);
/* Call it after closing the store, which ends every job. */
void consumer_free(struct consumer *consumer);

/* Adds the settlement of one of the job's items to a commit, for the caller to fill in further. */
struct store_settlement *job_add_settlement(struct arena *arena, struct store_commit *commit,
                                            const struct store_item *item, enum store_fate fate);

/* Says, before the job ends, that it made no request and so is not to count against the rate. */
void job_refund_rate(const struct job *job);

/* Ends the job with a commit that settles it, and has no guards. It is tried until the store takes
 * it. What it points to must be in the job's arena. */
void job_settle(struct job *job, const struct store_commit *commit);
/* The same; but if another has taken the job over meanwhile, `otherwise` is committed instead. */
void job_settle_or(struct job *job, const struct store_commit *commit,
                   const struct store_commit *otherwise);
/* The same for a job of one item, with a commit that only settles it. It copies `error`. */
void job_settle_as(struct job *job, struct store_settlement settlement);
#define JOB_SETTLE(job, ...) job_settle_as(job, (struct store_settlement){.fate = __VA_ARGS__})
/* Ends the job by putting its items back, and lets the queue rest for a second. */
void job_postpone(struct job *job);
/* Ends a job that some other commit has settled. */
void job_end(struct job *job);
