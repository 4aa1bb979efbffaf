/* One timer drives a queue: ask for as much as there is room for, and if nothing is due, sleep
 * until something will be. At most one lease request is out at a time. */
#include "tfbell/gateway/consumer.h"

#include <event2/event.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "tfbell/gateway/clock.h"

#define POLL_INTERVAL SECOND
#define REST_AFTER_FAILURE SECOND
#define REST_WHEN_DRAINED (SECOND / 10)
#define SOON (SECOND + SECOND / 10) /* just over Slack's interval of a second */

/* A job, as its consumer sees it. */
struct consumer_task {
    struct job job;
    struct store_commit commit;
    const struct store_commit *otherwise;
    bool overdue;
    LIST_ENTRY(consumer_task) link;
};

struct consumer {
    struct store *store;
    char *queue;
    consumer_work *work;
    void *context;
    struct consumer_pace pace;
    int64_t refund; /* for the next lease */

    struct event *timer;
    int64_t next_lease; /* by clock_elapsed; NEVER if only a push or a settlement can help */
    int64_t next_due;   /* the same, for work that is known of rather than polled for */
    bool leasing, closed;
    bool is_drained; /* as far as this process knows, its jobs are all that the queue holds */
    size_t working;  /* jobs that count against `pace.concurrency` */
    size_t settling; /* jobs whose commit is on its way */
    size_t overdue;  /* jobs whose commit has failed; nothing is leased while there are any */
    LIST_HEAD(, consumer_task) unsettled; /* those of them that wait to try it again */
};

static void wake_after(struct consumer *consumer, int64_t delay)
{
    if (delay == NEVER || consumer->closed)
        return;
    int64_t time = delay > 0 ? clock_elapsed() + delay : 0;
    if (time >= consumer->next_lease)
        return;
    consumer->next_lease = time;
    if (consumer->leasing)
        return;
    if (delay > 0)
        clock_arm(consumer->timer, delay);
    else
        event_active(consumer->timer, EV_TIMEOUT, 0);
}

void consumer_notify(struct consumer *consumer, int64_t delay)
{
    consumer->is_drained &= delay == NEVER;
    if (delay != NEVER && clock_elapsed() + delay < consumer->next_due)
        consumer->next_due = clock_elapsed() + delay;
    if (consumer->overdue == 0)
        wake_after(consumer, delay);
}

static void start_job(struct consumer *consumer, const struct store_item *items, size_t count,
                      bool gathered)
{
    struct arena *arena = arena_new();
    struct store_item *copies = arena_alloc(arena, count * sizeof *copies);
    for (size_t i = 0; i < count; i++) {
        copies[i] = items[i];
        copies[i].queue = consumer->queue;
        copies[i].lane = arena_strdup(arena, items[i].lane);
        copies[i].body = arena_strdup(arena, items[i].body);
        copies[i].progress = arena_strdup(arena, items[i].progress);
        copies[i].error = arena_strdup(arena, items[i].error);
    }
    struct consumer_task *task = ARENA_NEW(arena, struct consumer_task);
    task->job = (struct job){arena, consumer, copies, count, gathered};

    consumer->working++;
    if (consumer->pace.concurrency == 0)
        job_postpone(&task->job);
    else
        consumer->work(&task->job, consumer->context);
}

static void on_leased(const struct store_reply *reply, void *context)
{
    struct consumer *consumer = context;
    consumer->is_drained &= reply->status == STORE_OK &&
                            reply->depth <= (int64_t)(consumer->working + reply->items.count);
    if (reply->gathered)
        start_job(consumer, reply->items.items, reply->items.count, true);
    for (size_t i = 0; i < reply->items.count && !reply->gathered; i++)
        start_job(consumer, &reply->items.items[i], 1, false);

    /* While the request was out, wake_after set `next_lease` but no timer. */
    int64_t noted = consumer->next_lease;
    consumer->leasing = false;
    consumer->next_lease = NEVER;
    if (noted != NEVER)
        wake_after(consumer, noted - clock_elapsed());

    if (reply->status != STORE_OK)
        wake_after(consumer, REST_AFTER_FAILURE);
    else if (consumer->working < consumer->pace.concurrency)
        consumer_notify(consumer, reply->wait > 0 || reply->items.count > 0 ? reply->wait : 1);
    if (!consumer->closed && store_is_shared(consumer->store))
        wake_after(consumer,
                   consumer->pace.poll > POLL_INTERVAL ? consumer->pace.poll : POLL_INTERVAL);
}

static void submit(struct consumer *consumer, struct consumer_task *task);

static void on_settled(const struct store_reply *reply, void *context)
{
    struct consumer_task *task = context;
    struct consumer *consumer = task->job.consumer;
    consumer->settling--;
    if (reply->status == STORE_LEASE_LOST && task->otherwise) {
        task->commit = *task->otherwise;
        task->otherwise = NULL;
        submit(consumer, task);
        return;
    }
    if (reply->status != STORE_UNAVAILABLE || consumer->closed) {
        if (task->overdue && --consumer->overdue == 0)
            consumer_notify(consumer, 0);
        arena_free(task->job.arena);
        return;
    }
    /* The settlement is kept and tried again: without it, the item would be delivered twice. */
    consumer->overdue += !task->overdue;
    task->overdue = true;
    LIST_INSERT_HEAD(&consumer->unsettled, task, link);
    wake_after(consumer, REST_AFTER_FAILURE);
}

static void submit(struct consumer *consumer, struct consumer_task *task)
{
    consumer->settling++;
    store_commit(consumer->store, &task->commit, on_settled, task);
}

static void settle_again(struct consumer *consumer)
{
    while (!LIST_EMPTY(&consumer->unsettled)) {
        struct consumer_task *task = LIST_FIRST(&consumer->unsettled);
        LIST_REMOVE(task, link);
        submit(consumer, task);
    }
}

static void on_timer(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct consumer *consumer = context;
    event_del(consumer->timer);
    consumer->next_lease = consumer->next_due = NEVER;
    if (consumer->overdue > 0) {
        settle_again(consumer);
    } else if (consumer->working < consumer->pace.concurrency) {
        consumer->leasing = consumer->is_drained = true;
        struct store_lease lease = {consumer->queue,
                                    consumer->pace.concurrency - consumer->working,
                                    consumer->pace.interval_us,
                                    consumer->pace.gather_over,
                                    consumer->pace.burst,
                                    consumer->pace.shared,
                                    consumer->refund};
        consumer->refund = 0;
        store_lease(consumer->store, lease, on_leased, consumer);
    }
}

struct consumer *consumer_new(struct event_base *base, struct store *store, const char *queue,
                              consumer_work *work, void *context)
{
    struct consumer *consumer = xmalloc(sizeof *consumer);
    *consumer = (struct consumer){
        .store = store,
        .queue = xstrdup(queue),
        .work = work,
        .context = context,
        .timer = evtimer_new(base, on_timer, consumer),
        .next_lease = NEVER,
        .next_due = NEVER,
    };
    return consumer;
}

void consumer_set_pace(struct consumer *consumer, struct consumer_pace pace)
{
    consumer->pace = consumer->closed ? (struct consumer_pace){0} : pace;
    if (pace.concurrency > 0)
        consumer_notify(consumer, 0);
}

bool consumer_is_busy(const struct consumer *consumer)
{
    bool expects_work =
        consumer->pace.concurrency > 0 && consumer->next_due < clock_elapsed() + SOON;
    return consumer->leasing || consumer->working || consumer->settling || expects_work;
}

void consumer_close(struct consumer *consumer)
{
    consumer->closed = true;
    consumer->pace = (struct consumer_pace){0};
    event_del(consumer->timer);
    settle_again(consumer);
}

bool consumer_is_closed(const struct consumer *consumer)
{
    return consumer->closed;
}

void consumer_free(struct consumer *consumer)
{
    CHECK(!consumer->leasing && !consumer->working && !consumer->settling);
    event_free(consumer->timer);
    free(consumer->queue);
    free(consumer);
}

struct store_settlement *job_add_settlement(struct arena *arena, struct store_commit *commit,
                                            const struct store_item *item, enum store_fate fate)
{
    struct store_settlement *settlement = ARRAY_ADD(arena, &commit->settlements);
    *settlement = (struct store_settlement){
        .queue = item->queue, .id = item->id, .lease = item->lease, .fate = fate};
    return settlement;
}

/* Requests take effect in order, so the next lease need not wait for the commit's answer. After the
 * last known item it would only find another replica's, and with hundreds of queues it is worth
 * leaving to the next push. */
static void free_place(struct consumer *consumer, bool is_done)
{
    consumer->working--;
    if (is_done && consumer->is_drained && !consumer->leasing && consumer->overdue == 0)
        wake_after(consumer, REST_WHEN_DRAINED);
    else
        consumer_notify(consumer, 0);
}

void job_refund_rate(const struct job *job)
{
    job->consumer->refund++;
}

void job_settle(struct job *job, const struct store_commit *commit)
{
    struct consumer_task *task = (struct consumer_task *)job;
    task->commit = *commit;
    submit(job->consumer, task);
    free_place(job->consumer, job->count == 1 && commit->settlements.count == 1 &&
                                  commit->settlements.items[0].fate == STORE_DONE);
}

void job_settle_or(struct job *job, const struct store_commit *commit,
                   const struct store_commit *otherwise)
{
    ((struct consumer_task *)job)->otherwise = otherwise;
    job_settle(job, commit);
}

void job_settle_as(struct job *job, struct store_settlement settlement)
{
    struct store_commit commit = {0};
    struct store_settlement *added =
        job_add_settlement(job->arena, &commit, job->items, settlement.fate);
    added->delay = settlement.delay;
    added->pause = settlement.pause;
    added->error = arena_strdup(job->arena, settlement.error);
    job_settle(job, &commit);
}

void job_postpone(struct job *job)
{
    struct store_commit commit = {0};
    for (size_t i = 0; i < job->count; i++)
        job_add_settlement(job->arena, &commit, &job->items[i], STORE_RELEASE)->pause =
            REST_AFTER_FAILURE;
    job_settle(job, &commit);
}

void job_end(struct job *job)
{
    free_place(job->consumer, false);
    arena_free(job->arena);
}
