/* Threads for work that blocks. They start when first needed, and take no signals. */
#pragma once

#include "tfbell/base/memory.h"

struct event_base;
struct worker_pool;

struct worker_pool *worker_pool_new(struct event_base *base, size_t max_threads);
/* Starts one of the `max_threads` before it is needed. Gives an errno value, or 0. */
int worker_pool_add_thread(struct worker_pool *pool);

/* Runs `work(job)` on a thread, then `done(job)` on the loop. Jobs start in order. */
void worker_pool_run(struct worker_pool *pool, void (*work)(void *job), void (*done)(void *job),
                     void *job);

/* Blocks until all jobs are over and their `done` has run, also those that a `done` starts. */
void worker_pool_wait(struct worker_pool *pool);
/* The same, and frees the pool. Make the jobs hurry first. */
void worker_pool_free(struct worker_pool *pool);
