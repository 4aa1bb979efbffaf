/* The replay queue holds events and reports of what was sent, in order per workspace. Redis has
 * such a queue too, for what a replica sent after its lease had lapsed. */
#include "spool.h"

#include <stdlib.h>

#include "gateway/db/admission.h"
#include "mirror.h"
#include "tfbell/gateway/clock.h"

#define REPLAYS_AT_ONCE 96

/* While this record is in the shared store, some replica is replaying events. */
#define REPLAYING_KEY "replaying"
#define REPLAYING_LIFETIME (2 * SECOND)
#define LONGEST_LOOKUP (5 * SECOND) /* for which a replayed event may wait for the API */
/* After an outage, for other replicas to reconnect and begin their replay. */
#define GRACE (3 * SECOND)

struct spool {
    struct db *local, *shared;
    struct mirror *mirror;
    int64_t caught_up; /* when this replica was last seen to be behind */
    int64_t spooled;   /* no event in the spool is later than this */
};

struct replaying {
    struct spool *spool; /* NULL if there is no Redis any more */
    struct job *job;
    struct replay replay;
};

static void push(struct arena *arena, struct store_commit *commit, const char *queue,
                 const char *lane, const char *body)
{
    *ARRAY_ADD(arena, &commit->pushes) =
        (struct store_push){.queue = queue, .lane = lane, .body = body};
}

static void confine(struct ledger *ledger, struct store_commit *commit)
{
    struct pairs replays = outage_confine(ledger);
    for (size_t i = 0; i < replays.count; i++)
        push(ledger->arena, commit, QUEUE_REPLAY, replays.items[i].name, replays.items[i].value);
}

void spool_report(const struct db *db, struct arena *arena, struct store_commit *commit,
                  const char *lane, const struct sent_report *report)
{
    /* A replica of release 0.1.0 reads the shared QUEUE_REPLAY, and would page for a report that is
     * `in_order`. So those go to QUEUE_REPORTS, which it does not read. */
    push(arena, commit, db->is_spool || !report->in_order ? QUEUE_REPLAY : QUEUE_REPORTS, lane,
         sent_report_encode(arena, report));
}

static bool is_busy(const struct db *db, const char *queue)
{
    const struct consumer *consumer = table_get(&db->consumers, queue);
    return consumer && consumer_is_busy(consumer);
}

/* Whether Redis has yet to learn something from this replica. */
static bool is_behind(void *context)
{
    struct spool *spool = context;
    bool behind = store_trouble(spool->shared->store) || is_busy(spool->local, QUEUE_REPLAY) ||
                  is_busy(spool->local, QUEUE_ENRICH);
    if (behind)
        spool->caught_up = clock_now();
    return behind;
}

bool spool_doubts(struct spool *spool, const struct notice *notice)
{
    return outage_doubts(notice, is_behind(spool) ? NEVER : spool->caught_up);
}

bool spool_holds_timers(struct spool *spool, struct ledger *ledger)
{
    return is_behind(spool) || !mirror_is_steady(spool->mirror, GRACE) ||
           ledger_get(ledger, REPLAYING_KEY);
}

bool spool_holds_events(const struct spool *spool)
{
    return mirror_is_merging(spool->mirror) && !store_trouble(spool->shared->store);
}

bool spool_holds_notice(const struct spool *spool, const struct notice *notice, int64_t token)
{
    /* A full Redis takes no replay, so waiting is no use. */
    if (store_trouble(spool->shared->store))
        return false;
    return mirror_shows_loss(spool->mirror, token) ||
           (notice->queued <= spool->spooled && is_busy(spool->local, QUEUE_REPLAY));
}

void spool_note_outage(struct spool *spool)
{
    spool->caught_up = spool->spooled = clock_now();
    mirror_note_outage(spool->mirror);
}

static void replay_step(struct ledger *ledger, struct store_commit *commit, void *context)
{
    const struct replaying *replaying = context;
    const struct replay *replay = &replaying->replay;
    const struct config *config = replaying->spool->shared->config;
    if (replay->report.destination) {
        admission_report(config, ledger, commit, &replay->report);
        return;
    }
    admission_record(config, ledger, commit, &replay->arrival);
    int64_t lookup = admission_defers(config, &replay->arrival.event) ? LONGEST_LOOKUP : 0;
    store_commit_put(ledger->arena, commit, REPLAYING_KEY, "{}", REPLAYING_LIFETIME + lookup);
}

static void on_replayed(const struct store_reply *reply, void *context)
{
    const struct replaying *replaying = context;
    if (!replaying->replay.report.in_order)
        replaying->spool->caught_up = clock_now();
    if (reply->status == STORE_UNAVAILABLE)
        job_postpone(replaying->job);
    else
        JOB_SETTLE(replaying->job, STORE_DONE);
}

/* NULL if the job cannot be read, which ends it. */
static struct replaying *open_replay(struct job *job, struct spool *spool)
{
    struct replaying *replaying = ARENA_NEW(job->arena, struct replaying);
    *replaying = (struct replaying){.spool = spool, .job = job};
    struct error error;
    if (replay_decode(job->arena, job->items->body, &replaying->replay, &error))
        return replaying;
    log_error("cannot replay", "reason", error.text);
    JOB_SETTLE(job, STORE_DEAD, .error = error.text);
    return NULL;
}

static void start_replay(struct job *job, void *context)
{
    /* A Redis that has lost data gets its problems back first, or an event would reopen one. */
    struct spool *spool = context;
    if (!mirror_is_steady(spool->mirror, 0)) {
        job_postpone(job);
        return;
    }
    struct replaying *replaying = open_replay(job, spool);
    if (replaying)
        db_transact(replaying->spool->shared, replay_step, on_replayed, replaying);
}

static void take_back(struct ledger *ledger, struct store_commit *commit, void *context)
{
    const struct replaying *replaying = context;
    job_add_settlement(ledger->arena, commit, replaying->job->items, STORE_DONE);
    outage_take_back(ledger, &replaying->replay);
}

static void on_taken_back(const struct store_reply *reply, void *replaying)
{
    db_end_job(reply, ((struct replaying *)replaying)->job);
}

static void start_taking_back(struct job *job, void *db)
{
    struct replaying *replaying = open_replay(job, NULL);
    if (replaying)
        db_transact(db, take_back, on_taken_back, replaying);
}

static void consume(struct db *db, const char *queue, consumer_work *work, void *context)
{
    consumer_set_pace(db_consume(db, queue, work, context),
                      (struct consumer_pace){.concurrency = REPLAYS_AT_ONCE});
}

void spool_wind_up(struct db *local)
{
    mirror_detach(local);
    consume(local, QUEUE_REPLAY, start_taking_back, local);
}

struct spool *spool_new(struct db *local, struct db *shared)
{
    struct spool *spool = xmalloc(sizeof *spool);
    int64_t now = clock_now();
    *spool = (struct spool){local, shared, mirror_new(local, shared, is_behind, spool), now, now};
    local->is_spool = true;
    local->before_commit = confine;
    shared->after_write = mirror_note;
    local->spool = shared->spool = spool;
    local->mirror = shared->mirror = spool->mirror;
    consume(local, QUEUE_REPLAY, start_replay, spool);
    consume(shared, QUEUE_REPLAY, start_replay, spool);
    consume(shared, QUEUE_REPORTS, start_replay, spool);
    return spool;
}

void spool_free(struct spool *spool)
{
    mirror_free(spool->mirror);
    free(spool);
}
