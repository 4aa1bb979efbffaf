/* A pool of threads for work that blocks. Threads never touch libevent: they put what they have
 * finished on a list, and wake the loop through an eventfd. */
#include "tfbell/gateway/worker.h"

#include <event2/event.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <unistd.h>

/* musl's default is too small for deep JSON. */
#define STACK_SIZE (2 << 20)

struct worker_task {
    void (*work)(void *job);
    void (*done)(void *job);
    void *job;
    STAILQ_ENTRY(worker_task) link;
};
STAILQ_HEAD(tasks, worker_task);

struct worker_pool {
    /* The working threads leave these alone. */
    pthread_t *threads;
    size_t thread_count, max_threads;
    size_t outstanding; /* jobs whose `done` has not begun */
    struct event *wakeup;

    int wakeup_fd;
    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t has_work;
    struct tasks waiting, finished;
    bool stopping;
};

static struct worker_task *take_first(struct tasks *tasks)
{
    struct worker_task *task = STAILQ_FIRST(tasks);
    if (task)
        STAILQ_REMOVE_HEAD(tasks, link);
    return task;
}

static void run_task(struct worker_pool *pool, struct worker_task *task)
{
    task->work(task->job);

    pthread_mutex_lock(&pool->lock);
    bool is_first = STAILQ_EMPTY(&pool->finished);
    STAILQ_INSERT_TAIL(&pool->finished, task, link);
    pthread_mutex_unlock(&pool->lock);
    if (is_first)
        eventfd_write(pool->wakeup_fd, 1);
}

static void *run_thread(void *argument)
{
    struct worker_pool *pool = argument;
    for (;;) {
        pthread_mutex_lock(&pool->lock);
        while (STAILQ_EMPTY(&pool->waiting) && !pool->stopping)
            pthread_cond_wait(&pool->has_work, &pool->lock);
        struct worker_task *task = take_first(&pool->waiting);
        pthread_mutex_unlock(&pool->lock);
        if (!task)
            return NULL;
        run_task(pool, task);
    }
}

int worker_pool_add_thread(struct worker_pool *pool)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    /* Signals are for the loop. This also turns SIGXFSZ into a failed write. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&pool->threads[pool->thread_count], &attributes, run_thread, pool);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    pool->thread_count += failure == 0;
    return failure;
}

static void on_wakeup(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct worker_pool *pool = context;
    eventfd_t count;
    eventfd_read(fd, &count);
    struct tasks finished = STAILQ_HEAD_INITIALIZER(finished);
    pthread_mutex_lock(&pool->lock);
    STAILQ_CONCAT(&finished, &pool->finished);
    pthread_mutex_unlock(&pool->lock);

    for (struct worker_task *task; (task = take_first(&finished));) {
        pool->outstanding--;
        task->done(task->job);
        free(task);
    }
}

struct worker_pool *worker_pool_new(struct event_base *base, size_t max_threads)
{
    struct worker_pool *pool = xcalloc(1, sizeof *pool);
    pool->threads = xcalloc(max_threads, sizeof *pool->threads);
    pool->max_threads = max_threads;
    pool->wakeup_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    CHECK(pool->wakeup_fd >= 0);
    pool->wakeup = event_new(base, pool->wakeup_fd, EV_READ | EV_PERSIST, on_wakeup, pool);
    CHECK(pool->wakeup);
    event_add(pool->wakeup, NULL);
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->has_work, NULL);
    STAILQ_INIT(&pool->waiting);
    STAILQ_INIT(&pool->finished);
    return pool;
}

void worker_pool_run(struct worker_pool *pool, void (*work)(void *job), void (*done)(void *job),
                     void *job)
{
    struct worker_task *task = xmalloc(sizeof *task);
    *task = (struct worker_task){.work = work, .done = done, .job = job};
    /* If the system has no thread to give, the job waits for one of those that there are. */
    if (pool->thread_count < ++pool->outstanding && pool->thread_count < pool->max_threads)
        worker_pool_add_thread(pool);
    CHECK(pool->thread_count > 0);

    pthread_mutex_lock(&pool->lock);
    STAILQ_INSERT_TAIL(&pool->waiting, task, link);
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_signal(&pool->has_work);
}

void worker_pool_wait(struct worker_pool *pool)
{
    while (pool->outstanding > 0) {
        poll(&(struct pollfd){.fd = pool->wakeup_fd, .events = POLLIN}, 1, -1);
        on_wakeup(pool->wakeup_fd, EV_READ, pool);
    }
}

void worker_pool_free(struct worker_pool *pool)
{
    worker_pool_wait(pool);
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_broadcast(&pool->has_work);
    for (size_t i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);

    event_free(pool->wakeup);
    close(pool->wakeup_fd);
    pthread_cond_destroy(&pool->has_work);
    pthread_mutex_destroy(&pool->lock);
    free(pool->threads);
    free(pool);
}
