/* Without a server, the gateway's own pipeline runs for as long as it has something to send. Its
 * store is what lets one run remember another. */
#include "deliver.h"

#include <event2/event.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/pipeline.h"

#define LOOK_INTERVAL 25
#define MAX_REVIVED 100
#define REVIVED_FOR (35 * DAY) /* longer than the gap between monthly checks */

/* What the stores hold for the destinations. */
struct unsent {
    int64_t pending, dead;
    int64_t unreplayed; /* what the spool has yet to tell Redis */
    bool unknown;       /* a store did not answer */
    struct error cause; /* the store's error, or the oldest pending item's; may be empty */
    char stuck[256];    /* a destination's queue with something pending */
};

struct local_delivery {
    struct arena *arena;
    struct event_base *base;
    struct config *config;
    struct pipeline *pipeline;
    int64_t patience, deadline;
    size_t awaited; /* callbacks */

    bool stored;
    struct error refusal;
    const char *advice;
    struct unsent backlog;
    ARRAY(struct store_item) dead; /* to be revived */
};

static void run_for(struct local_delivery *delivery, int64_t delay)
{
    struct timeval time = {.tv_usec = (suseconds_t)delay * 1000};
    event_base_loopexit(delivery->base, &time);
    event_base_loop(delivery->base, EVLOOP_NO_EXIT_ON_EMPTY);
}

/* A store always answers, and soon. */
static void await(struct local_delivery *delivery)
{
    while (delivery->awaited > 0)
        event_base_loop(delivery->base, EVLOOP_ONCE);
}

static void on_oldest(const struct store_reply *reply, void *context)
{
    struct local_delivery *delivery = context;
    const struct store_item *item = reply->items.items;
    delivery->awaited--;
    if (reply->items.count > 0 && item->error)
        error_set(&delivery->backlog.cause, "%s: %s",
                  delivery->backlog.stuck + strlen(QUEUE_OF_DESTINATION), item->error);
}

static void on_queues(const struct store_reply *reply, void *context)
{
    struct local_delivery *delivery = context;
    struct unsent *backlog = &delivery->backlog;
    delivery->awaited--;
    if (reply->status != STORE_OK) {
        backlog->unknown = true;
        error_set(&backlog->cause, "%s", text_or(reply->error, "the store does not answer"));
    }
    for (size_t i = 0; i < reply->queues.count; i++) {
        const struct store_queue *queue = &reply->queues.items[i];
        if (text_equal(queue->name, QUEUE_REPLAY))
            backlog->unreplayed += queue->pending;
        if (!text_starts_with(queue->name, QUEUE_OF_DESTINATION) ||
            !config_destination(delivery->config, queue->name + strlen(QUEUE_OF_DESTINATION)))
            continue;
        if (queue->pending > 0)
            snprintf(backlog->stuck, sizeof backlog->stuck, "%s", queue->name);
        backlog->pending += queue->pending;
        backlog->dead += queue->dead;
    }
}

static void look_at(struct local_delivery *delivery, const struct db *db)
{
    delivery->awaited++;
    store_queues(db->store, on_queues, delivery);
    await(delivery);
    if (!delivery->backlog.stuck[0])
        return;
    delivery->awaited++;
    store_browse(db->store, delivery->backlog.stuck, false, 0, 1, on_oldest, delivery);
    await(delivery);
}

/* The spool comes first, so that what moves from there to Redis meanwhile is not missed. */
static void look(struct local_delivery *delivery)
{
    delivery->backlog = (struct unsent){0};
    if (pipeline_spool(delivery->pipeline))
        look_at(delivery, pipeline_spool(delivery->pipeline));
    look_at(delivery, pipeline_db(delivery->pipeline));
}

static bool is_worth_reviving(struct arena *arena, const struct store_item *item)
{
    struct notice notice;
    struct error ignored;
    if (!notice_decode(arena, item->body, &notice, &ignored))
        return false;
    /* Redis may be shared with a gateway, whose dead deliveries are left to `tfbell retry`. */
    const struct tf_event *event =
        notice.members.count ? &notice.members.items->event : &notice.event;
    return text_equal(event->source, DRIFT_SOURCE) && clock_now() - notice.event.time < REVIVED_FOR;
}

static void on_dead(const struct store_reply *reply, void *context)
{
    struct local_delivery *delivery = context;
    delivery->awaited--;
    for (size_t i = 0; i < reply->items.count; i++) {
        const struct store_item *item = &reply->items.items[i];
        if (is_worth_reviving(delivery->arena, item))
            *ARRAY_ADD(delivery->arena, &delivery->dead) = dead_letter_keep(delivery->arena, item);
    }
}

static void requeue(struct ledger *ledger, struct store_commit *commit, void *context)
{
    const struct local_delivery *delivery = context;
    for (size_t i = 0; i < delivery->dead.count; i++)
        dead_letter_prepare(ledger->arena, ledger, &delivery->dead.items[i], true, commit);
}

static void on_requeued(const struct store_reply *reply, void *context)
{
    struct local_delivery *delivery = context;
    delivery->awaited--;
    if (reply->status != STORE_OK)
        delivery->dead.count = 0;
}

/* Queues dead deliveries again, and gives how many. Their destinations count as told, and with no
 * gateway nobody can run `tfbell retry`, so once a wrong URL or key is corrected the open drift
 * would otherwise never be sent. */
static int64_t revive(struct local_delivery *delivery)
{
    struct db *db = pipeline_db(delivery->pipeline);
    for (size_t i = 0; i < delivery->config->destinations.count; i++) {
        const char *queue = arena_printf(delivery->arena, QUEUE_OF_DESTINATION "%s",
                                         delivery->config->destinations.items[i].name);
        delivery->awaited++;
        store_browse(db->store, queue, true, 0, MAX_REVIVED, on_dead, delivery);
    }
    await(delivery);
    if (delivery->dead.count == 0)
        return 0;
    delivery->awaited++;
    db_transact(db, requeue, on_requeued, delivery);
    await(delivery);
    return (int64_t)delivery->dead.count;
}

static void on_submitted(const struct intake_result *result, void *context)
{
    struct local_delivery *delivery = context;
    delivery->awaited--;
    delivery->stored = !result->error;
    delivery->advice = arena_strdup(delivery->arena, result->advice);
    if (result->error)
        error_set(&delivery->refusal, "%s", result->error);
}

/* Whether the store that keeps the problems has had all of the spool's replay. */
static bool is_current(const struct unsent *backlog)
{
    return backlog->unreplayed == 0 && !backlog->unknown;
}

static bool is_empty(const struct unsent *backlog)
{
    return backlog->pending == 0 && is_current(backlog);
}

/* Waits for the spool's replay: until Redis has it, drift that was sent would be sent again. */
static void catch_up(struct local_delivery *delivery)
{
    const struct unsent *backlog = &delivery->backlog;
    while (backlog->unreplayed > 0 && !backlog->unknown &&
           clock_elapsed() < delivery->deadline - delivery->patience / 2) {
        run_for(delivery, LOOK_INTERVAL);
        look(delivery);
    }
}

/* pipeline_is_busy also waits for the reminders and digests that fell due since the last run. */
static void work_off(struct local_delivery *delivery)
{
    for (bool done = false; !done && clock_elapsed() < delivery->deadline;) {
        run_for(delivery, LOOK_INTERVAL);
        bool was_idle = !pipeline_is_busy(delivery->pipeline);
        look(delivery);
        done = was_idle && is_empty(&delivery->backlog);
    }
}

static bool send_all(struct local_delivery *delivery, const struct tf_events *events,
                     struct error *error)
{
    const struct unsent *backlog = &delivery->backlog;
    look(delivery);
    int64_t dead_before = backlog->dead;
    catch_up(delivery);
    if (dead_before > 0 && is_current(backlog))
        dead_before -= revive(delivery);

    delivery->awaited++;
    intake_submit(pipeline_intake(delivery->pipeline), events->items, events->count, on_submitted,
                  delivery);
    await(delivery);
    work_off(delivery);

    if (!delivery->stored)
        return error_set(error, "the result could not be stored: %s", delivery->refusal.text);
    if (!is_empty(backlog))
        return error_set(error, "not all was sent within %s, and the next run will try again: %s",
                         duration_format(delivery->patience).text,
                         text_or(backlog->cause.text, "no answer yet"));
    int64_t dead = backlog->dead - dead_before;
    return dead <= 0 || error_set(error, "%" PRId64 " message%s could not be delivered", dead,
                                  text_plural(dead));
}

/* Runs that overlap take turns. */
static bool open_pipeline(struct local_delivery *delivery, struct error *error)
{
    for (;;) {
        bool busy = false;
        delivery->pipeline = pipeline_open(delivery->base, delivery->config, &busy, error);
        if (delivery->pipeline || !busy)
            return delivery->pipeline != NULL;
        if (clock_elapsed() >= delivery->deadline)
            return error_set(error,
                             "nothing was sent: another tfbell has kept %s for %s. If that is a "
                             "gateway, post to it with --url",
                             delivery->config->data_dir, duration_format(delivery->patience).text);
        poll(NULL, 0, 4 * LOOK_INTERVAL);
    }
}

bool deliver_here(struct arena *arena, const struct audience *audience,
                  const struct tf_events *events, const char **advice, struct error *error)
{
    struct config *config = audience->config;
    struct local_delivery delivery = {.arena = arena,
                                      .base = event_base_new(),
                                      .config = config,
                                      .patience = audience->patience,
                                      .deadline = clock_elapsed() + audience->patience};
    if (!delivery.base)
        return error_set(error, "cannot start an event loop");
    /* Cron mails whatever is printed, and a retry that worked is not worth a mail. */
    log_configure(config->log.level == LOG_LEVEL_DEBUG ? LOG_LEVEL_DEBUG : LOG_LEVEL_ERROR,
                  config->log.format);

    bool sent = open_pipeline(&delivery, error) && send_all(&delivery, events, error);
    *advice = delivery.advice;
    if (delivery.pipeline)
        pipeline_close(delivery.pipeline);
    event_base_free(delivery.base);
    return sent;
}
