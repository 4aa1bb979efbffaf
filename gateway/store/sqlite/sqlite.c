/* The SQLite store, as the loop sees it. One thread owns the database. It takes whatever requests
 * are waiting as one batch, which costs one sync, and hands the replies back through an eventfd. */
#include <errno.h>
#include <event2/event.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

#include "sqlite_database.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/log.h"

#define BATCH_JOBS 256
/* Once this many requests wait, the thread gets them without waiting for the loop's turn to end, so
 * that both work at the same time. */
#define EARLY_JOBS 20
#define TIDY_INTERVAL SECOND

struct batch {
    STAILQ_ENTRY(batch) link;
    struct arena *arena; /* holds the batch itself */
    struct jobs jobs;
    const char *trouble; /* as it was afterwards */
    struct store_drops drops;
};
STAILQ_HEAD(batches, batch);

struct sqlite_store {
    struct store store;
    struct database db;
    pthread_t thread;
    int wake_loop;

    /* The loop's own. */
    struct jobs staged;
    size_t staged_count;
    struct event *end_of_turn, *collect;
    char *trouble;

    /* Shared, under the mutex. */
    pthread_mutex_t mutex;
    pthread_cond_t wake_thread;
    struct jobs waiting;
    struct batches finished;
    struct store_limits limits;
    bool new_limits, closing;
};

/* ---- The writer thread. */

static void wait_for_work(struct sqlite_store *self, int64_t delay)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    int64_t nanoseconds = until.tv_nsec + delay * 1000000;
    until.tv_sec += nanoseconds / 1000000000;
    until.tv_nsec = nanoseconds % 1000000000;
    while (STAILQ_EMPTY(&self->waiting) && !self->closing && !self->new_limits)
        if (pthread_cond_timedwait(&self->wake_thread, &self->mutex, &until) != 0)
            return;
}

static struct batch *take_batch(struct jobs *waiting)
{
    struct arena *arena = arena_new();
    struct batch *batch = ARENA_NEW(arena, struct batch);
    batch->arena = arena;
    STAILQ_INIT(&batch->jobs);
    for (size_t count = 0; count < BATCH_JOBS && !STAILQ_EMPTY(waiting); count++) {
        struct sqlite_job *job = STAILQ_FIRST(waiting);
        STAILQ_REMOVE_HEAD(waiting, link);
        STAILQ_INSERT_TAIL(&batch->jobs, job, link);
    }
    return batch;
}

/* Waits for requests, or until `*tidy_at`. Gives NULL when it is time to stop. */
static struct batch *next_batch(struct sqlite_store *self, int64_t *tidy_at)
{
    pthread_mutex_lock(&self->mutex);
    int64_t delay = *tidy_at - clock_elapsed();
    if (delay > 0)
        wait_for_work(self, delay);
    if (self->new_limits) {
        self->new_limits = false;
        database_set_limits(&self->db, self->limits);
        *tidy_at = 0;
    }
    bool stop = self->closing && STAILQ_EMPTY(&self->waiting);
    struct batch *batch = stop ? NULL : take_batch(&self->waiting);
    pthread_mutex_unlock(&self->mutex);
    return batch;
}

static void hand_back(struct sqlite_store *self, struct batch *batch)
{
    pthread_mutex_lock(&self->mutex);
    bool first = STAILQ_EMPTY(&self->finished);
    STAILQ_INSERT_TAIL(&self->finished, batch, link);
    pthread_mutex_unlock(&self->mutex);
    if (first)
        eventfd_write(self->wake_loop, 1);
}

static void *run_writer(void *context)
{
    struct sqlite_store *self = context;
    int64_t tidy_at = 0;
    for (struct batch *batch; (batch = next_batch(self, &tidy_at));) {
        bool tidy = clock_elapsed() >= tidy_at;
        batch_run(&self->db, &batch->jobs, batch->arena, tidy);
        if (self->db.untidy)
            tidy_at = 0;
        else if (tidy)
            tidy_at = clock_elapsed() + TIDY_INTERVAL;
        batch->trouble = arena_strdup(batch->arena, batch_trouble(&self->db));
        batch->drops = self->db.drops;
        hand_back(self, batch);
    }
    return NULL;
}

/* ---- The loop. */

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

static void on_collect(evutil_socket_t descriptor, short what, void *context)
{
    (void)what;
    struct sqlite_store *self = context;
    eventfd_t count;
    eventfd_read(descriptor, &count);

    struct batches finished = STAILQ_HEAD_INITIALIZER(finished);
    pthread_mutex_lock(&self->mutex);
    STAILQ_CONCAT(&finished, &self->finished);
    pthread_mutex_unlock(&self->mutex);

    for (struct batch *batch = STAILQ_FIRST(&finished), *next; batch; batch = next) {
        next = STAILQ_NEXT(batch, link);
        store_drops_log(&batch->drops);
        note_trouble(self, batch->trouble);
        answer(&batch->jobs);
        arena_free(batch->arena);
    }
}

static void hand_over(struct sqlite_store *self)
{
    self->staged_count = 0;
    pthread_mutex_lock(&self->mutex);
    STAILQ_CONCAT(&self->waiting, &self->staged);
    pthread_mutex_unlock(&self->mutex);
    pthread_cond_signal(&self->wake_thread);
}

/* Runs after the other callbacks of this turn of the loop, so their requests go over together. */
static void on_end_of_turn(evutil_socket_t descriptor, short what, void *self)
{
    (void)descriptor;
    (void)what;
    hand_over(self);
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
        hand_over(self);
}

static void set_limits(struct store *store, struct store_limits limits)
{
    struct sqlite_store *self = (struct sqlite_store *)store;
    pthread_mutex_lock(&self->mutex);
    self->limits = limits;
    self->new_limits = true;
    pthread_mutex_unlock(&self->mutex);
    pthread_cond_signal(&self->wake_thread);
}

static const char *get_trouble(const struct store *store)
{
    return ((const struct sqlite_store *)store)->trouble;
}

static void free_store(struct sqlite_store *self)
{
    if (self->collect)
        event_free(self->collect);
    if (self->end_of_turn)
        event_free(self->end_of_turn);
    if (self->wake_loop >= 0)
        close(self->wake_loop);
    database_close(&self->db);
    pthread_cond_destroy(&self->wake_thread);
    pthread_mutex_destroy(&self->mutex);
    free(self->trouble);
    free(self);
}

static void close_store(struct store *store)
{
    struct sqlite_store *self = (struct sqlite_store *)store;
    pthread_mutex_lock(&self->mutex);
    STAILQ_CONCAT(&self->waiting, &self->staged);
    self->closing = true;
    pthread_mutex_unlock(&self->mutex);
    pthread_cond_signal(&self->wake_thread);
    pthread_join(self->thread, NULL);

    on_collect(self->wake_loop, 0, self);
    answer(&self->staged);
    free_store(self);
}

static struct sqlite_store *new_store(bool read_only)
{
    struct sqlite_store *self = xcalloc(1, sizeof *self);
    self->store = (struct store){
        .submit = submit, .set_limits = set_limits, .trouble = get_trouble, .close = close_store};
    self->db.read_only = read_only;
    self->wake_loop = -1;
    STAILQ_INIT(&self->staged);
    STAILQ_INIT(&self->waiting);
    STAILQ_INIT(&self->finished);

    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&self->wake_thread, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_mutex_init(&self->mutex, NULL);
    return self;
}

static bool start_writer(struct sqlite_store *self, struct event_base *base, struct error *error)
{
    self->wake_loop = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (self->wake_loop < 0)
        return error_set(error, "cannot start the store: %s", strerror(errno));
    self->end_of_turn = event_new(base, -1, 0, on_end_of_turn, self);
    self->collect = event_new(base, self->wake_loop, EV_READ | EV_PERSIST, on_collect, self);
    CHECK(self->end_of_turn && self->collect);
    event_add(self->collect, NULL);

    /* Signals are for the loop. This also turns SIGXFSZ into a failed write. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&self->thread, NULL, run_writer, self);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return !failure || error_set(error, "cannot start the store: %s", strerror(failure));
}

struct store *store_open_sqlite(struct event_base *base, const char *data_dir, bool read_only,
                                bool *busy, struct error *error)
{
    if (busy)
        *busy = false;
    struct sqlite_store *self = new_store(read_only);
    if (database_open(&self->db, data_dir, busy, error) && start_writer(self, base, error))
        return &self->store;
    free_store(self);
    return NULL;
}
