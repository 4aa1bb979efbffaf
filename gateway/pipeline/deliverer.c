/* From a queue to the sender. A delivery is settled only after its destination has answered, so a
 * crash may repeat a send but cannot lose one. */
#include "deliverer.h"

#include <stdlib.h>

#include "gateway/spool/mirror.h"
#include "gateway/spool/spool.h"
#include "result.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/metrics.h"

/* Of all destinations together, so that hundreds of idle ones do not keep Redis busy. */
#define POLLS_A_SECOND 100

struct deliverer {
    struct deliverers *all;
    struct consumer *consumer;
    char *name;
    struct health health;
    struct backlog_pass backlog;
};

/* A delivery on its way, in its job's arena. */
struct delivery_task {
    struct deliverer *deliverer;
    struct delivery delivery;
    struct notice summary;
    struct strings reads; /* the records that the attempt needs */
    const char *recheck_key, *token_key;
};

static void on_outcome(const struct outcome *outcome, void *context)
{
    struct delivery_task *task = context;
    struct deliverer *deliverer = task->deliverer;
    /* A summary is made anew with each lease and stores no `progress`, so its next request goes
     * now. */
    if (outcome->verdict == VERDICT_MORE && task->delivery.job->gathered &&
        !consumer_is_closed(deliverer->consumer)) {
        sender_send(deliverer->all->sender, &task->delivery.attempt, on_outcome, task);
        return;
    }
    if (outcome->verdict == VERDICT_RETRY && deliverer->all->draining)
        consumer_set_pace(deliverer->consumer, (struct consumer_pace){0});
    result_record(deliverer->all->db, &task->delivery, outcome, &deliverer->health);
}

static void send_now(struct delivery_task *task)
{
    struct delivery *delivery = &task->delivery;
    delivery->attempt.memo = sender_tree(delivery->job->arena, delivery->memo);
    delivery->attempt.now = clock_now();
    sender_send(task->deliverer->all->sender, &delivery->attempt, on_outcome, task);
}

static void on_read(const struct store_reply *reply, void *context)
{
    struct delivery_task *task = context;
    struct delivery *delivery = &task->delivery;
    if (reply->status != STORE_OK || consumer_is_closed(delivery->job->consumer)) {
        job_postpone(delivery->job);
        return;
    }
    struct db *db = task->deliverer->all->db;
    struct arena *arena = delivery->job->arena;
    const struct target *target = ruleset_target(&db->config->ruleset, task->deliverer->name);
    const char *why_not = NULL;
    bool must_wait = false;
    for (size_t i = 0; i < reply->records.count; i++) {
        const struct store_record *record = &reply->records.items[i];
        if (text_equal(record->key, delivery->memo_key))
            delivery->memo = arena_strdup(delivery->job->arena, record->value);
        else if (text_equal(record->key, task->token_key))
            must_wait = spool_holds_notice(db->spool, delivery->notices, record->version);
        else if (!text_equal(record->key, task->recheck_key))
            decide_members(arena, delivery->notices, record->value);
        else if (target)
            why_not = decide_recheck(arena, target, delivery->notices, record->value);
    }
    /* Only its own lane waits for the spool: job_postpone would hold up new pages too. */
    if (must_wait)
        JOB_SETTLE(delivery->job, STORE_RELEASE, .delay = SECOND / 2);
    else if (why_not)
        result_drop(db, delivery, why_not);
    else
        send_now(task);
}

/* Whether the notice's problem may have closed, or opened again, while the notice waited. */
static bool needs_recheck(const struct db *db, const struct delivery *delivery)
{
    const struct store_item *item = delivery->job->items;
    if (delivery->attempt.destination->type->pages && delivery->notices->opens &&
        (item->attempts > 0 || item->age >= OUTAGE_PROMPT))
        return true;
    return db->spool && !db->is_spool && spool_doubts(db->spool, delivery->notices);
}

static void list_reads(struct delivery_task *task)
{
    struct delivery *delivery = &task->delivery;
    struct arena *arena = delivery->job->arena;
    const struct destination *destination = delivery->attempt.destination;
    const char *members_key = decide_members_key(arena, destination->name, delivery->notices);
    if (members_key)
        strings_add(arena, &task->reads, members_key);
    const struct db *db = task->deliverer->all->db;
    if (needs_recheck(db, delivery)) {
        if (db->spool && !db->is_spool) {
            task->token_key = mirror_token_key(db->mirror, arena);
            strings_add(arena, &task->reads, task->token_key);
        }
        delivery->was_rechecked = true;
        task->recheck_key = decide_recheck_key(arena, delivery->notices);
        strings_add(arena, &task->reads, task->recheck_key);
    }
    if (!destination->remembers)
        return;
    /* The lease holds the lane, so nobody else reads or writes this memo meanwhile. */
    delivery->memo_key = arena_printf(arena, "memo/%s/%s", destination->name,
                                      text_or(delivery->job->items->lane, ""));
    strings_add(arena, &task->reads, delivery->memo_key);
}

/* Makes a dead delivery of the item that cannot be decoded, and puts back the job's others. */
static void set_aside(struct job *job, size_t damaged, const char *destination, const char *reason)
{
    struct store_commit commit = {0};
    for (size_t i = 0; i < job->count; i++)
        job_add_settlement(job->arena, &commit, &job->items[i],
                           i == damaged ? STORE_DEAD : STORE_RELEASE);
    commit.settlements.items[damaged].error = arena_strdup(job->arena, reason);
    log_error("dead", "destination", destination, "reason", reason);
    job_settle(job, &commit);
}

static void deliver(struct job *job, void *context)
{
    struct deliverer *deliverer = context;
    struct db *db = deliverer->all->db;
    struct arena *arena = job->arena;
    const struct destination *destination = config_destination(db->config, deliverer->name);
    config_release_with(arena, config_retain(db->config));

    struct delivery_task *task = ARENA_NEW(arena, struct delivery_task);
    *task = (struct delivery_task){.deliverer = deliverer};
    struct delivery *delivery = &task->delivery;
    *delivery = (struct delivery){
        .job = job,
        .backlog = &deliverer->backlog,
        .started = clock_elapsed(),
        .notices = arena_alloc(arena, job->count * sizeof(struct notice)),
    };
    for (size_t i = 0; i < job->count; i++) {
        struct error error;
        if (!notice_decode(arena, job->items[i].body, &delivery->notices[i], &error)) {
            set_aside(job, i, deliverer->name, error.text);
            return;
        }
    }
    if (job->gathered)
        task->summary = notice_summarize(arena, delivery->notices, job->count);
    delivery->attempt = (struct attempt){
        .arena = arena,
        .destination = destination,
        .notice = job->gathered ? &task->summary : delivery->notices,
        .progress = sender_tree(arena, job->gathered ? NULL : job->items->progress),
    };

    if (!job->gathered)
        list_reads(task);
    if (task->reads.count > 0)
        store_get(db->store, &task->reads, on_read, task);
    else
        send_now(task);
}

static void set_pace(const char *name, void *value, void *context)
{
    const struct deliverer *deliverer = value;
    const struct config *config = context;
    const struct destination *destination = config_destination(config, name);
    struct consumer_pace pace = {0};
    if (destination)
        pace = (struct consumer_pace){
            .concurrency = sender_concurrency(deliverer->all->sender, destination),
            .interval_us = destination->interval_us,
            .gather_over = (size_t)destination->collapse,
            .burst = destination->burst,
            .shared = {destination->shared.account, destination->shared.interval_us,
                       destination->type->burst},
            .poll = (int64_t)config->destinations.count * SECOND / POLLS_A_SECOND,
        };
    consumer_set_pace(deliverer->consumer, pace);
}

static void add_deliverer(struct deliverers *deliverers, const char *name)
{
    struct deliverer *deliverer = xmalloc(sizeof *deliverer);
    *deliverer = (struct deliverer){.all = deliverers, .name = xstrdup(name)};
    deliverer->backlog =
        (struct backlog_pass){.db = deliverers->db, .destination = deliverer->name};
    struct buffer queue = {0};
    buffer_printf(&queue, QUEUE_OF_DESTINATION "%s", name);
    deliverer->consumer = db_consume(deliverers->db, queue.data, deliver, deliverer);
    buffer_free(&queue);
    table_put(&deliverers->by_name, name, deliverer);

    /* Prometheus sees no increase in a counter that starts at 1, so each outcome starts at 0. */
    static const char *const outcomes[] = {"sent", "retry", "dead", "dropped"};
    for (size_t i = 0; i < COUNT_OF(outcomes); i++)
        metrics_add(METRIC_ATTEMPTS, name, outcomes[i], 0);
}

void deliverers_configure(struct deliverers *deliverers)
{
    struct config *config = deliverers->db->config;
    for (size_t i = 0; i < config->destinations.count; i++)
        if (!table_get(&deliverers->by_name, config->destinations.items[i].name))
            add_deliverer(deliverers, config->destinations.items[i].name);
    table_each(&deliverers->by_name, set_pace, config);
    editors_configure(deliverers);
}

static void free_deliverer(void *deliverer)
{
    free(((struct deliverer *)deliverer)->name);
    free(deliverer);
}

void deliverers_clear(struct deliverers *deliverers)
{
    table_clear(&deliverers->by_name, free_deliverer);
}
