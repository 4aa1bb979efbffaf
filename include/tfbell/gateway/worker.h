/* Threads for work that blocks. They start when first needed, and take no signals. */
#pragma once

#include "tfbell/base/memory.h"

struct event_base;
struct worker_pool;

struct worker_pool *worker_pool_new(struct event_base *base, size_t max_threads);

/* Runs `work(job)` on a thread, then `done(job)` on the loop. Jobs start in order. */
void worker_pool_run(struct worker_pool *pool, void (*work)(void *job), void (*done)(void *job),
                     void *job);

/* Waits for all jobs, calls their `done`, and frees the pool. Make them hurry first. */
void worker_pool_free(struct worker_pool *pool);

/* For jobs that cannot be hurried: returns at once, and calls no more `done`. When the last job is
 * over, if the process lasts that long, `dispose(remains)` runs on any thread. */
void worker_pool_abandon(struct worker_pool *pool, void (*dispose)(void *remains), void *remains);
