/* The SQLite store, as the loop sees it. One worker thread owns the database. Requests gather in a
 * batch until the thread is free to begin it, and a batch costs one sync. */
#include <event2/event.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "sqlite_database.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/log.h"
#include "tfbell/gateway/worker.h"

#define BATCH_JOBS 256
/* Once this many requests wait, the thread gets them without waiting for the loop's turn to end, so
 * that both work at the same time. */
#define EARLY_JOBS 20
#define TIDY_INTERVAL SECOND

struct batch {
    struct arena *arena; /* holds the batch itself */
    struct sqlite_store *store;
    struct jobs jobs;
    size_t count;
    bool tidy; /* it also sweeps for what has expired */

    /* As the database had them afterwards. */
    const char *trouble;
    struct store_drops drops;
    bool untidy, has_reserve;
};

struct sqlite_store {
    struct store store;
    struct database db;
    struct worker_pool *thread;

    /* The loop's own. */
    struct jobs staged;
    size_t staged_count;
    struct event *end_of_turn, *tidy_timer;
    char *trouble;
    bool closing;

    /* Shared, under the mutex. */
    pthread_mutex_t mutex;
    struct batch *open; /* the last batch, until the thread begins it */
    struct store_limits limits;
    bool new_limits;
};

/* The only function here that runs on the thread. */
static void run_batch(void *context)
{
    struct batch *batch = context;
    struct sqlite_store *self = batch->store;
    pthread_mutex_lock(&self->mutex);
    if (self->open == batch)
        self->open = NULL;
    if (self->new_limits)
        database_set_limits(&self->db, self->limits);
    self->new_limits = false;
    pthread_mutex_unlock(&self->mutex);

    batch_run(&self->db, &batch->jobs, batch->arena, batch->tidy || self->db.untidy);
    batch->trouble = arena_strdup(batch->arena, batch_trouble(&self->db));
    batch->has_reserve = self->db.has_reserve && !self->db.broken;
    batch->drops = self->db.drops;
    batch->untidy = self->db.untidy;
}

static void answer(struct jobs *jobs)
{
    while (!STAILQ_EMPTY(jobs)) {
        struct sqlite_job *job = STAILQ_FIRST(jobs);
        STAILQ_REMOVE_HEAD(jobs, link);
        job->request.done(&job->reply, job->request.context);
        free(job);
    }
}

static void note_trouble(struct sqlite_store *self, const char *trouble)
{
    if (text_equal(trouble, self->trouble))
        return;
    free(self->trouble);
    self->trouble = xstrdup(trouble);
    if (trouble)
        log_error("the store cannot take events", "reason", trouble);
    else
        log_info("the store takes events again");
}

static void on_batch_done(void *context)
{
    struct batch *batch = context;
    if (batch->tidy || batch->untidy)
        clock_arm(batch->store->tidy_timer, batch->untidy ? 0 : TIDY_INTERVAL);
    store_drops_log(&batch->drops);
    batch->store->store.has_reserve = batch->has_reserve;
    note_trouble(batch->store, batch->trouble);
    answer(&batch->jobs);
    arena_free(batch->arena);
}

/* Moves the staged requests to the open batch, or to a new one. */
static void hand_over(struct sqlite_store *self, bool tidy)
{
    if (self->staged_count == 0 && !tidy)
        return;
    pthread_mutex_lock(&self->mutex);
    bool is_new = !self->open || self->open->count + self->staged_count > BATCH_JOBS;
    if (is_new) {
        struct arena *arena = arena_new();
        self->open = ARENA_NEW(arena, struct batch);
        *self->open = (struct batch){.arena = arena, .store = self};
        STAILQ_INIT(&self->open->jobs);
    }
    struct batch *batch = self->open;
    STAILQ_CONCAT(&batch->jobs, &self->staged);
    batch->count += self->staged_count;
    batch->tidy |= tidy;
    pthread_mutex_unlock(&self->mutex);
    self->staged_count = 0;
    if (is_new)
        worker_pool_run(self->thread, run_batch, on_batch_done, batch);
}

/* Runs after the other callbacks of this turn of the loop, so their requests go over together. */
static void on_end_of_turn(evutil_socket_t fd, short what, void *self)
{
    (void)fd, (void)what;
    hand_over(self, false);
}

static void on_tidy_due(evutil_socket_t fd, short what, void *self)
{
    (void)fd, (void)what;
    hand_over(self, true);
}

static void submit(struct store *store, const struct store_request *request)
{
    struct sqlite_store *self = (struct sqlite_store *)store;
    struct sqlite_job *job = xmalloc(sizeof *job);
    job->request = *request;
    job->reply = (struct store_reply){
        .status = STORE_UNAVAILABLE, .error = "the store is closed", .wait = NEVER};
    if (STAILQ_EMPTY(&self->staged))
        event_active(self->end_of_turn, 0, 0);
    STAILQ_INSERT_TAIL(&self->staged, job, link);
    if (++self->staged_count == EARLY_JOBS && !self->closing)
        hand_over(self, false);
}

static void set_limits(struct store *store, struct store_limits limits)
{
    struct sqlite_store *self = (struct sqlite_store *)store;
    pthread_mutex_lock(&self->mutex);
    self->limits = limits;
    self->new_limits = true;
    pthread_mutex_unlock(&self->mutex);
    hand_over(self, true);
}

static const char *get_trouble(const struct store *store)
{
    return ((const struct sqlite_store *)store)->trouble;
}

static void close_store(struct store *store)
{
    struct sqlite_store *self = (struct sqlite_store *)store;
    self->closing = true;
    hand_over(self, false);
    worker_pool_free(self->thread);
    answer(&self->staged); /* what the last callbacks asked for */

    event_free(self->end_of_turn);
    event_free(self->tidy_timer);
    database_close(&self->db);
    pthread_mutex_destroy(&self->mutex);
    free(self->trouble);
    free(self);
}

struct store *store_open_sqlite(struct event_base *base, const char *data_dir, bool read_only,
                                bool *busy, struct error *error)
{
    struct sqlite_store *self = xcalloc(1, sizeof *self);
    self->store = (struct store){
        .submit = submit, .set_limits = set_limits, .trouble = get_trouble, .close = close_store};
    self->db.read_only = read_only;
    self->thread = worker_pool_new(base, 1);
    self->end_of_turn = event_new(base, -1, 0, on_end_of_turn, self);
    self->tidy_timer = evtimer_new(base, on_tidy_due, self);
    CHECK(self->end_of_turn && self->tidy_timer);
    STAILQ_INIT(&self->staged);
    pthread_mutex_init(&self->mutex, NULL);

    if (busy)
        *busy = false;
    if (database_open(&self->db, data_dir, busy, error)) {
        int failure = worker_pool_add_thread(self->thread);
        if (!failure) {
            hand_over(self, true);
            return &self->store;
        }
        error_set(error, "cannot start the store: %s", strerror(failure));
    }
    close_store(&self->store);
    return NULL;
}
