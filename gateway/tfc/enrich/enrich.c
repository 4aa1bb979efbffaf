/* An event passes through up to three queues. Each job is one lookup and then one transaction,
 * which decides, settles the item and queues whatever is left to do. Only the first queue has
 * lanes, and nothing stays in it beyond five seconds, so a slow API holds up no later alert.
 *
 * A spool has the same queues, so a rule that asks for a tag does not wait for Redis. */
#include "tfbell/gateway/enrich.h"

#include <event2/event.h>
#include <stdlib.h>
#include <sys/param.h>

#include "lookup.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/rules/outage.h"
#include "tfbell/rules/problem.h"

#define TOO_SHORT_TO_ASK 100
#define FIRST_PAUSE SECOND
#define LONGEST_PAUSE MINUTE
#define GIVE_UP_AFTER HOUR

enum stage {
    STAGE_FIRST, /* not routed yet */
    STAGE_PROOF, /* a success that would close a problem, unless its run proves to be targeted */
    STAGE_AGAIN, /* routed, but some facts are still to be asked for */
    STAGES
};

static const struct {
    const char *name;
    size_t concurrency;
    int64_t time;       /* for the lookup, from when the item was queued; */
    int64_t least_time; /* but this much however old it is */
} stages[STAGES] = {
    [STAGE_FIRST] = {QUEUE_ENRICH, 64, 5 * SECOND, 0},
    [STAGE_PROOF] = {QUEUE_ENRICH "/proof", 16, MINUTE, 5 * SECOND},
    [STAGE_AGAIN] = {QUEUE_ENRICH "/again", 8, 0, 2 * MINUTE},
};

struct stage_queue {
    struct enricher *enricher;
    struct db *db;
    enum stage stage;
    struct consumer *consumer;
    LIST_HEAD(, enrich_task) asking;
};

struct enricher {
    struct tfc *tfc;
    struct db *primary, *spool;
    struct enrich_cache *cache;
    struct stage_queue queues[2][STAGES]; /* of the primary db, and of the spool */
};

struct enrich_task {
    struct stage_queue *queue;
    struct job *job;
    struct enrichment enrichment;
    unsigned awaited; /* the parts that it lacked when the job began */
    bool gives_up;

    struct lookup lookup;
    struct event *timer; /* while the lookup waits */
    LIST_ENTRY(enrich_task) link;
};

static void pass_on(struct ledger *ledger, struct store_commit *commit, enum stage stage,
                    const struct enrichment *enrichment)
{
    *ARRAY_ADD(ledger->arena, &commit->pushes) = (struct store_push){
        .queue = stages[stage].name,
        .body = enrichment_encode(ledger->arena, enrichment),
        .delay = FIRST_PAUSE,
    };
}

/* A replay is exempt, as its spool has waited for the run's facts already. */
static bool needs_proof(struct ledger *ledger, const struct enrichment *enrichment)
{
    const struct arrival *arrival = &enrichment->routing.arrival;
    return enrichment_awaits(enrichment, PART_RUN) && !arrival->spooled &&
           problem_is_full_success(&arrival->event) && decide_would_close(ledger, &arrival->event);
}

static void decide(struct ledger *ledger, struct store_commit *commit, void *context)
{
    struct enrich_task *task = context;
    const struct store_item *item = task->job->items;
    struct store_settlement *settlement =
        job_add_settlement(ledger->arena, commit, item, STORE_DONE);
    if (task->queue->stage == STAGE_FIRST && needs_proof(ledger, &task->enrichment)) {
        pass_on(ledger, commit, STAGE_PROOF, &task->enrichment);
        return;
    }

    struct enrichment after = task->enrichment;
    after.routing =
        facts_decide(ledger, &task->enrichment.routing,
                     enrichment_describe_gaps(ledger->arena, &after), task->queue->db->is_spool);
    if (!enrichment_awaited(&after) || task->gives_up)
        return;
    if (enrichment_awaited(&after) != task->awaited ||
        !text_equal(after.routing.routed_with, task->enrichment.routing.routed_with)) {
        pass_on(ledger, commit, STAGE_AGAIN, &after);
        return;
    }
    settlement->fate = STORE_RETRY;
    settlement->delay = MIN(2 * FIRST_PAUSE << MIN(item->attempts, 8), LONGEST_PAUSE);
}

/* A workspace's facts on their way to the spool, for when Redis and the API are both down. */
struct copy {
    struct arena *arena;
    struct tf_event event;
};

static void write_copy(struct ledger *ledger, struct store_commit *commit, void *copy)
{
    (void)commit;
    facts_keep(ledger, &((struct copy *)copy)->event);
}

static void on_copied(const struct store_reply *reply, void *copy)
{
    (void)reply; /* the next event tries again */
    arena_free(((struct copy *)copy)->arena);
}

static void copy_facts(struct db *spool, const struct tf_event *event)
{
    struct arena *arena = arena_new();
    struct copy *copy = ARENA_NEW(arena, struct copy);
    *copy = (struct copy){arena, tf_event_copy(arena, event)};
    db_transact(spool, write_copy, on_copied, copy);
}

static void on_decided(const struct store_reply *reply, void *context)
{
    const struct enrich_task *task = context;
    const struct tf_event *event = &task->enrichment.routing.arrival.event;
    if (reply->status == STORE_OK && task->gives_up && enrichment_awaited(&task->enrichment))
        log_warning("gave up on facts", "event", event->id, "workspace", event->workspace, "reason",
                    enrichment_describe_gaps(task->job->arena, &task->enrichment));
    struct db *spool = task->queue->enricher->spool;
    if (reply->status == STORE_OK && event->described && spool && spool != task->queue->db)
        copy_facts(spool, event);
    db_end_job(reply, task->job);
}

static void stop_asking(struct enrich_task *task)
{
    LIST_REMOVE(task, link);
    event_free(task->timer);
    lookup_stop(&task->lookup);
}

static void conclude(void *context)
{
    struct enrich_task *task = context;
    if (task->timer)
        stop_asking(task);
    db_transact(task->queue->db, decide, on_decided, task);
}

static void on_deadline(evutil_socket_t fd, short events, void *task)
{
    (void)fd, (void)events;
    conclude(task);
}

static void look_up(struct enrich_task *task)
{
    struct stage_queue *queue = task->queue;
    struct db *db = queue->db;
    int64_t age = task->job->items->age;
    int64_t time = MAX(stages[queue->stage].time - age, stages[queue->stage].least_time);
    const struct source *source =
        config_source(db->config, task->enrichment.routing.arrival.event.source);

    task->awaited = enrichment_awaited(&task->enrichment);
    task->gives_up = queue->stage == STAGE_AGAIN && age >= GIVE_UP_AFTER;
    const struct tfc_settings *settings = source ? tfc_settings_of(source) : NULL;
    config_release_with(task->job->arena, config_retain(db->config));
    enrichment_heed(&task->enrichment, settings);
    task->lookup = (struct lookup){.tfc = queue->enricher->tfc,
                                   .cache = queue->enricher->cache,
                                   .settings = settings,
                                   .enrichment = &task->enrichment,
                                   .arena = task->job->arena,
                                   .deadline = time < TOO_SHORT_TO_ASK ? 0 : clock_elapsed() + time,
                                   .background = queue->stage == STAGE_AGAIN,
                                   .done = conclude,
                                   .context = task};
    if (!enrichment_awaited(&task->enrichment) || !lookup_start(&task->lookup)) {
        conclude(task);
        return;
    }
    LIST_INSERT_HEAD(&queue->asking, task, link);
    task->timer = evtimer_new(db->base, on_deadline, task);
    clock_arm(task->timer, time);
}

/* A report of what the spool sent. It is queued here so that it waits behind its event's lookup. */
struct reporting {
    struct job *job;
    struct replay replay;
};

static void reconcile(struct ledger *ledger, struct store_commit *commit, void *context)
{
    const struct reporting *reporting = context;
    job_add_settlement(ledger->arena, commit, reporting->job->items, STORE_DONE);
    outage_reconcile(ledger, &reporting->replay.report);
}

static void on_reconciled(const struct store_reply *reply, void *reporting)
{
    db_end_job(reply, ((struct reporting *)reporting)->job);
}

/* Once Redis is back the spool stops asking, since the replayed event is looked up anew. */
static bool is_relieved(const struct stage_queue *queue)
{
    const struct enricher *enricher = queue->enricher;
    return queue->stage == STAGE_AGAIN && queue->db == enricher->spool &&
           !store_trouble(enricher->primary->store);
}

static void start(struct job *job, void *context)
{
    struct stage_queue *queue = context;
    if (is_relieved(queue)) {
        JOB_SETTLE(job, STORE_DONE);
        return;
    }
    struct error error;
    struct reporting *reporting = ARENA_NEW(job->arena, struct reporting);
    reporting->job = job;
    if (replay_decode(job->arena, job->items->body, &reporting->replay, &error) &&
        reporting->replay.report.destination) {
        db_transact(queue->db, reconcile, on_reconciled, reporting);
        return;
    }
    struct enrich_task *task = ARENA_NEW(job->arena, struct enrich_task);
    *task = (struct enrich_task){.queue = queue, .job = job};
    if (enrichment_decode(job->arena, job->items->body, &task->enrichment, &error)) {
        look_up(task);
    } else {
        log_error("cannot enrich", "reason", error.text);
        JOB_SETTLE(job, STORE_DEAD, .error = error.text);
    }
}

static void open_stage_queues(struct enricher *enricher, struct db *db)
{
    for (enum stage stage = 0; stage < STAGES; stage++) {
        struct stage_queue *queue = &enricher->queues[db == enricher->spool][stage];
        *queue = (struct stage_queue){.enricher = enricher, .db = db, .stage = stage};
        queue->consumer = db_consume(db, stages[stage].name, start, queue);
        consumer_set_pace(queue->consumer,
                          (struct consumer_pace){.concurrency = stages[stage].concurrency});
    }
}

struct enricher *enricher_new(struct tfc *tfc, struct db *primary, struct db *spool)
{
    struct enricher *enricher = xmalloc(sizeof *enricher);
    *enricher = (struct enricher){
        .tfc = tfc, .primary = primary, .spool = spool, .cache = enrich_cache_new(tfc)};
    open_stage_queues(enricher, primary);
    if (spool)
        open_stage_queues(enricher, spool);
    return enricher;
}

void enricher_drain(struct enricher *enricher)
{
    for (size_t i = 0; i < 2 * (size_t)STAGES; i++) {
        struct stage_queue *queue = &enricher->queues[i / STAGES][i % STAGES];
        if (!queue->db || queue->stage == STAGE_FIRST)
            continue;
        consumer_set_pace(queue->consumer, (struct consumer_pace){0});
        while (!LIST_EMPTY(&queue->asking)) {
            struct enrich_task *task = LIST_FIRST(&queue->asking);
            stop_asking(task);
            job_postpone(task->job);
        }
    }
}

void enricher_free(struct enricher *enricher)
{
    if (!enricher)
        return;
    enrich_cache_free(enricher->cache);
    free(enricher);
}
