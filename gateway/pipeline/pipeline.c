/* Opens the dbs, gives each its deliverers and its consumer of wake-ups, and shuts all down. */
#include "tfbell/gateway/pipeline.h"

#include <stdlib.h>
#include <string.h>

#include "deliverer.h"
#include "gateway/db/sweep.h"
#include "gateway/spool/mirror.h"
#include "gateway/spool/spool.h"
#include "tfbell/rules/silence.h"

#define WAKEUPS_AT_ONCE 16
#define REPLAY_WAIT (SECOND / 4)

struct pipeline {
    struct intake intake;
    struct sender *sender;
    struct silence_cache *silences;
    struct sweep *review;

    /* The primary first: when it closes, what it could not take still reaches the spool. */
    struct deliverers sites[2];
    size_t site_count;
};

struct waking {
    struct db *db;
    struct job *job;
};

static void wake_up(struct ledger *ledger, struct store_commit *commit, void *context)
{
    const struct waking *waking = context;
    const struct db *db = waking->db;
    const struct store_item *item = waking->job->items;
    bool waits = db->spool && !db->is_spool && spool_holds_timers(db->spool, ledger);
    job_add_settlement(ledger->arena, commit, item, waits ? STORE_RELEASE : STORE_DONE)->pause =
        waits ? REPLAY_WAIT : 0;
    if (db->is_spool)
        outage_wakeup(ledger, item->body);
    else if (!waits)
        decide_wakeup(ledger, item->body);
}

static void on_woken(const struct store_reply *reply, void *waking)
{
    db_end_job(reply, ((struct waking *)waking)->job);
}

static void start_wakeup(struct job *job, void *db)
{
    struct waking *waking = ARENA_NEW(job->arena, struct waking);
    *waking = (struct waking){db, job};
    db_transact(db, wake_up, on_woken, waking);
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
    const struct db *db = context;
    for (size_t i = 0; i < reply->queues.count; i++) {
        const struct store_queue *queue = &reply->queues.items[i];
        if (!text_starts_with(queue->name, QUEUE_OF_DESTINATION) || queue->pending == 0)
            continue;
        const char *name = queue->name + strlen(QUEUE_OF_DESTINATION);
        if (!config_destination(db->config, name))
            log_warning("messages wait for a destination that the rule file lacks", "destination",
                        name, "waiting", log_number(queue->pending).text, "remedy",
                        "list it again under that name until they have gone");
    }
}

static struct db *add_site(struct pipeline *pipeline, struct event_base *base, struct store *store,
                           struct config *config)
{
    struct db *db = db_new(base, store, config, pipeline->silences);
    pipeline->sites[pipeline->site_count++] =
        (struct deliverers){.db = db, .sender = pipeline->sender};
    consumer_set_pace(db_consume(db, QUEUE_WAKEUPS, start_wakeup, db),
                      (struct consumer_pace){.concurrency = WAKEUPS_AT_ONCE});
    return db;
}

static void apply(struct pipeline *pipeline, struct config *config)
{
    sender_budget(pipeline->sender, config);
    for (size_t i = 0; i < pipeline->site_count; i++) {
        struct db *db = pipeline->sites[i].db;
        db_configure(db, config);
        deliverers_configure(&pipeline->sites[i]);
        store_queues(db->store, warn_of_orphans, db);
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

struct db *pipeline_db(const struct pipeline *pipeline)
{
    return pipeline->intake.primary;
}

struct db *pipeline_spool(const struct pipeline *pipeline)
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
        pipeline->sites[i].draining = true;
        /* Wake-ups wait for the next start: a frequent reminder would keep the queues busy. */
        consumer_set_pace(table_get(&pipeline->sites[i].db->consumers, QUEUE_WAKEUPS),
                          (struct consumer_pace){0});
    }
}

void pipeline_stop(struct pipeline *pipeline)
{
    if (pipeline->intake.spool)
        mirror_flush(pipeline->intake.local->mirror);
    for (size_t i = 0; i < pipeline->site_count; i++)
        db_stop(pipeline->sites[i].db);
}

/* Shutdown waits neither for a store that is in trouble, nor for a replay into one. */
bool pipeline_is_busy(const struct pipeline *pipeline)
{
    const struct intake *intake = &pipeline->intake;
    if (!store_trouble(intake->primary->store))
        return db_is_busy(intake->primary, NULL) || db_is_busy(intake->local, NULL);
    return intake->spool && db_is_busy(intake->local, QUEUE_REPLAY);
}

void pipeline_close(struct pipeline *pipeline)
{
    pipeline_stop(pipeline);
    sender_free(pipeline->sender);
    for (size_t i = 0; i < pipeline->site_count; i++) {
        db_free(pipeline->sites[i].db);
        deliverers_clear(&pipeline->sites[i]);
        pipeline->intake.primary = NULL;
    }
    if (pipeline->intake.spool)
        spool_free(pipeline->intake.spool);
    sweep_free(pipeline->review);
    silence_cache_free(pipeline->silences);
    free(pipeline);
}
