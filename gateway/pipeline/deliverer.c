/* From a queue to the sender. A delivery is settled only after its destination has answered, so a
 * crash may repeat a send but cannot lose one. */
#include "deliverer.h"

#include <stdlib.h>

#include "gateway/spool/spool.h"
#include "result.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/metrics.h"

struct couriers {
    struct depot *depot;
    struct sender *sender;
    struct table by_name;
    bool draining;
};

struct courier {
    struct couriers *all;
    struct consumer *consumer;
    char *name;
    struct health health;
};

/* A delivery on its way, in its job's arena. */
struct trip {
    struct courier *courier;
    struct delivery delivery;
    struct notice summary;
    struct strings reads; /* the records that the attempt needs */
    const char *recheck_key;
};

static void delete_tree(void *tree)
{
    cJSON_Delete(tree);
}

static cJSON *tree_of(struct arena *arena, const char *text)
{
    cJSON *tree = text ? cJSON_Parse(text) : NULL;
    tree = tree ? tree : cJSON_CreateObject();
    arena_defer(arena, delete_tree, tree);
    return tree;
}

static void on_outcome(const struct outcome *outcome, void *context)
{
    struct trip *trip = context;
    struct courier *courier = trip->courier;
    /* A summary is made anew with each lease and keeps no progress, so it must go on now. */
    if (outcome->verdict == VERDICT_MORE && trip->delivery.job->gathered &&
        !consumer_is_closed(courier->consumer)) {
        sender_send(courier->all->sender, &trip->delivery.attempt, on_outcome, trip);
        return;
    }
    if (outcome->verdict == VERDICT_RETRY && courier->all->draining)
        consumer_set_pace(courier->consumer, (struct consumer_pace){0});
    receipt_file(courier->all->depot, &trip->delivery, outcome, &courier->health);
}

static void send_now(struct trip *trip)
{
    struct delivery *delivery = &trip->delivery;
    delivery->attempt.memo = tree_of(delivery->job->arena, delivery->memo);
    delivery->attempt.now = clock_now();
    sender_send(trip->courier->all->sender, &delivery->attempt, on_outcome, trip);
}

static void on_read(const struct store_reply *reply, void *context)
{
    struct trip *trip = context;
    struct delivery *delivery = &trip->delivery;
    if (reply->status != STORE_OK || consumer_is_closed(delivery->job->consumer)) {
        job_postpone(delivery->job);
        return;
    }
    struct depot *depot = trip->courier->all->depot;
    struct arena *arena = delivery->job->arena;
    const struct target *target = ruleset_target(&depot->config->ruleset, trip->courier->name);
    const char *why_not = NULL;
    for (size_t i = 0; i < reply->records.count; i++) {
        const struct store_record *record = &reply->records.items[i];
        if (text_equal(record->key, delivery->memo_key))
            delivery->memo = arena_strdup(delivery->job->arena, record->value);
        else if (!text_equal(record->key, trip->recheck_key))
            decide_members(arena, delivery->notices, record->value);
        else if (target)
            why_not = decide_recheck(arena, target, delivery->notices, record->value);
    }
    if (why_not)
        receipt_drop(depot, delivery, why_not);
    else
        send_now(trip);
}

/* Whether what the notice says may have ceased to be true while it waited. */
static bool needs_recheck(const struct trip *trip)
{
    const struct delivery *delivery = &trip->delivery;
    const struct store_item *item = delivery->job->items;
    const struct depot *depot = trip->courier->all->depot;
    if (delivery->attempt.destination->type->pages && delivery->notices->opens &&
        (item->attempts > 0 || item->age >= OUTAGE_PROMPT))
        return true;
    return depot->spool && !depot->is_spool && spool_doubts(depot->spool, delivery->notices);
}

static void list_reads(struct trip *trip)
{
    struct delivery *delivery = &trip->delivery;
    struct arena *arena = delivery->job->arena;
    const struct destination *destination = delivery->attempt.destination;
    const char *members_key = decide_members_key(arena, destination->name, delivery->notices);
    if (members_key)
        strings_add(arena, &trip->reads, members_key);
    if (needs_recheck(trip)) {
        trip->recheck_key = decide_recheck_key(arena, delivery->notices);
        strings_add(arena, &trip->reads, trip->recheck_key);
    }
    if (!destination->type->remembers || !destination->type->remembers(destination))
        return;
    /* The lease holds the lane, so nobody else reads or writes this memo meanwhile. */
    delivery->memo_key = arena_printf(arena, "memo/%s/%s", destination->name,
                                      text_or(delivery->job->items->lane, ""));
    strings_add(arena, &trip->reads, delivery->memo_key);
}

/* Sets aside what cannot be read, and puts back the rest of its job. */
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
    struct courier *courier = context;
    struct depot *depot = courier->all->depot;
    struct arena *arena = job->arena;
    const struct destination *destination = config_destination(depot->config, courier->name);
    config_release_with(arena, config_retain(depot->config));

    struct trip *trip = ARENA_NEW(arena, struct trip);
    *trip = (struct trip){.courier = courier};
    struct delivery *delivery = &trip->delivery;
    *delivery = (struct delivery){
        .job = job,
        .started = clock_elapsed(),
        .notices = arena_alloc(arena, job->count * sizeof(struct notice)),
    };
    for (size_t i = 0; i < job->count; i++) {
        struct error error;
        if (!notice_decode(arena, job->items[i].body, &delivery->notices[i], &error)) {
            set_aside(job, i, courier->name, error.text);
            return;
        }
    }
    if (job->gathered)
        trip->summary = notice_summarize(arena, delivery->notices, job->count);
    delivery->attempt = (struct attempt){
        .arena = arena,
        .destination = destination,
        .notice = job->gathered ? &trip->summary : delivery->notices,
        .progress = tree_of(arena, job->gathered ? NULL : job->items->progress),
    };

    if (!job->gathered)
        list_reads(trip);
    if (trip->reads.count > 0)
        store_get(depot->store, &trip->reads, on_read, trip);
    else
        send_now(trip);
}

static void set_pace(const char *name, void *value, void *context)
{
    const struct courier *courier = value;
    const struct destination *destination = config_destination(context, name);
    struct consumer_pace pace = {0};
    if (destination)
        pace = (struct consumer_pace){sender_concurrency(courier->all->sender, destination),
                                      destination->interval_us, (size_t)destination->collapse,
                                      destination->burst};
    consumer_set_pace(courier->consumer, pace);
}

static void hire(struct couriers *couriers, const char *name)
{
    struct courier *courier = xmalloc(sizeof *courier);
    *courier = (struct courier){.all = couriers, .name = xstrdup(name)};
    struct buffer queue = {0};
    buffer_printf(&queue, QUEUE_OF_DESTINATION "%s", name);
    courier->consumer = depot_consume(couriers->depot, queue.data, deliver, courier);
    buffer_free(&queue);
    table_put(&couriers->by_name, name, courier);

    /* A counter that is born at 1 shows no increase, so its first failure would go unseen. */
    static const char *const outcomes[] = {"sent", "retry", "dead", "dropped"};
    for (size_t i = 0; i < COUNT_OF(outcomes); i++)
        metrics_add(METRIC_ATTEMPTS, name, outcomes[i], 0);
}

void couriers_configure(struct couriers *couriers)
{
    struct config *config = couriers->depot->config;
    for (size_t i = 0; i < config->destinations.count; i++)
        if (!table_get(&couriers->by_name, config->destinations.items[i].name))
            hire(couriers, config->destinations.items[i].name);
    table_each(&couriers->by_name, set_pace, config);
}

struct couriers *couriers_new(struct depot *depot, struct sender *sender)
{
    struct couriers *couriers = xmalloc(sizeof *couriers);
    *couriers = (struct couriers){.depot = depot, .sender = sender};
    return couriers;
}

void couriers_drain(struct couriers *couriers)
{
    couriers->draining = true;
}

static void free_courier(void *courier)
{
    free(((struct courier *)courier)->name);
    free(courier);
}

void couriers_free(struct couriers *couriers)
{
    table_clear(&couriers->by_name, free_courier);
    free(couriers);
}
