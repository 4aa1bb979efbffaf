/* Wiring. */
#include "tfbell/gateway/pipeline.h"

#include <stdlib.h>
#include <string.h>

#include "deliverer.h"
#include "gateway/db/sweep.h"
#include "gateway/spool/mirror.h"
#include "intake_internal.h"
#include "tfbell/rules/silence.h"

#define WAKEUPS_AT_ONCE 16
#define REPLAY_WAIT (SECOND / 4)

struct pipeline {
    struct intake intake;
    struct sender *sender;
    struct silence_cache *silences;
    struct sweep *review;

    /* The primary first: when it closes, what it could not take still reaches the spool. */
    struct {
        struct depot *depot;
        struct couriers *couriers;
    } sites[2];
    size_t site_count;
};

struct waking {
    struct depot *depot;
    struct job *job;
};

static void wake_up(struct ledger *ledger, struct store_commit *commit, void *context)
{
    const struct waking *waking = context;
    const struct depot *depot = waking->depot;
    const struct store_item *item = waking->job->items;
    bool waits = depot->spool && !depot->is_spool && spool_holds_timers(depot->spool, ledger);
    job_add_settlement(ledger->arena, commit, item, waits ? STORE_RELEASE : STORE_DONE)->pause =
        waits ? REPLAY_WAIT : 0;
    if (depot->is_spool)
        outage_wakeup(ledger, item->body);
    else if (!waits)
        decide_wakeup(ledger, item->body);
}

static void on_woken(const struct store_reply *reply, void *waking)
{
    depot_end_job(reply, ((struct waking *)waking)->job);
}

static void start_wakeup(struct job *job, void *depot)
{
    struct waking *waking = ARENA_NEW(job->arena, struct waking);
    *waking = (struct waking){depot, job};
    depot_transact(depot, wake_up, on_woken, waking);
}

static void review(struct ledger *ledger, const struct pair *record, void *spool)
{
    if (spool && spool_holds_timers(spool, ledger))
        decide_review_later(ledger, record->name);
    else
        decide_review(ledger, record->name);
}

static void warn_of_orphans(const struct store_reply *reply, void *context)
{
    const struct depot *depot = context;
    for (size_t i = 0; i < reply->queues.count; i++) {
        const struct store_queue *queue = &reply->queues.items[i];
        if (!text_starts_with(queue->name, QUEUE_OF_DESTINATION) || queue->pending == 0)
            continue;
        const char *name = queue->name + strlen(QUEUE_OF_DESTINATION);
        if (!config_destination(depot->config, name))
            log_warning("messages wait for a destination that the rule file lacks", "destination",
                        name, "waiting", log_number(queue->pending).text, "remedy",
                        "list it again under that name until they have gone");
    }
}

static struct depot *add_site(struct pipeline *pipeline, struct event_base *base,
                              struct store *store, struct config *config)
{
    struct depot *depot = depot_new(base, store, config, pipeline->silences);
    pipeline->sites[pipeline->site_count].depot = depot;
    pipeline->sites[pipeline->site_count++].couriers = couriers_new(depot, pipeline->sender);
    consumer_set_pace(depot_consume(depot, QUEUE_WAKEUPS, start_wakeup, depot),
                      (struct consumer_pace){.concurrency = WAKEUPS_AT_ONCE});
    return depot;
}

static void apply(struct pipeline *pipeline, struct config *config)
{
    sender_budget(pipeline->sender, config);
    for (size_t i = 0; i < pipeline->site_count; i++) {
        struct depot *depot = pipeline->sites[i].depot;
        depot_configure(depot, config);
        couriers_configure(pipeline->sites[i].couriers);
        store_queues(depot->store, warn_of_orphans, depot);
    }
    pipeline_review(pipeline);
}

struct pipeline *pipeline_open(struct event_base *base, struct config *config, bool *busy,
                               struct error *error)
{
    struct store *shared = NULL;
    struct sender *sender = sender_new(base);
    if (!sender_trust(sender, config->ca_file, error))
        goto free_sender;
    struct store *local = store_open_sqlite(base, config->data_dir, false, busy, error);
    if (!local)
        goto free_sender;
    if (config_uses_redis(config) && !(shared = store_open_redis(base, &config->redis, error)))
        goto close_local;

    struct pipeline *pipeline = xmalloc(sizeof *pipeline);
    *pipeline = (struct pipeline){.sender = sender, .silences = silence_cache_new()};
    struct intake *intake = &pipeline->intake;
    intake->primary = intake->local = add_site(pipeline, base, shared ? shared : local, config);
    if (shared) {
        intake->local = add_site(pipeline, base, local, config);
        intake->spool = spool_new(intake->local, intake->primary);
    } else {
        spool_wind_up(intake->local);
    }
    pipeline->review = sweep_new((struct sweep_plan){
        intake->primary, intake->primary, decide_timed_prefixes, review, NULL, intake->spool});
    apply(pipeline, config);
    return pipeline;

close_local:
    store_close(local);
free_sender:
    sender_free(sender);
    return NULL;
}

bool pipeline_configure(struct pipeline *pipeline, struct config *config, struct error *error)
{
    if (!sender_trust(pipeline->sender, config->ca_file, error))
        return false;
    apply(pipeline, config);
    return true;
}

struct intake *pipeline_intake(struct pipeline *pipeline)
{
    return &pipeline->intake;
}

struct depot *pipeline_depot(const struct pipeline *pipeline)
{
    return pipeline->intake.primary;
}

struct depot *pipeline_spool(const struct pipeline *pipeline)
{
    return pipeline->intake.spool ? pipeline->intake.local : NULL;
}

void pipeline_review(struct pipeline *pipeline)
{
    sweep_start(pipeline->review);
}

void pipeline_drain(struct pipeline *pipeline)
{
    for (size_t i = 0; i < pipeline->site_count; i++) {
        couriers_drain(pipeline->sites[i].couriers);
        /* Wake-ups keep, and a short reminder would never let the queues run dry. */
        consumer_set_pace(table_get(&pipeline->sites[i].depot->consumers, QUEUE_WAKEUPS),
                          (struct consumer_pace){0});
    }
}

void pipeline_stop(struct pipeline *pipeline)
{
    if (pipeline->intake.spool)
        mirror_flush(pipeline->intake.local->mirror);
    for (size_t i = 0; i < pipeline->site_count; i++)
        depot_stop(pipeline->sites[i].depot);
}

/* Nothing will come of waiting on a store that is in trouble, or of replaying into one. */
bool pipeline_is_busy(const struct pipeline *pipeline)
{
    const struct intake *intake = &pipeline->intake;
    if (!store_trouble(intake->primary->store))
        return depot_is_busy(intake->primary, NULL) || depot_is_busy(intake->local, NULL);
    return intake->spool && depot_is_busy(intake->local, QUEUE_REPLAY);
}

void pipeline_close(struct pipeline *pipeline)
{
    pipeline_stop(pipeline);
    sender_free(pipeline->sender);
    for (size_t i = 0; i < pipeline->site_count; i++) {
        depot_free(pipeline->sites[i].depot);
        couriers_free(pipeline->sites[i].couriers);
        pipeline->intake.primary = NULL;
    }
    if (pipeline->intake.spool)
        spool_free(pipeline->intake.spool);
    sweep_free(pipeline->review);
    silence_cache_free(pipeline->silences);
    free(pipeline);
}
