/* An event passes through up to three queues. Each job is one lookup and then one transaction,
 * which decides, settles the item and queues whatever is left to do. Only the first queue has
 * lanes, and nothing stays in it beyond five seconds, so a slow API holds up no later alert.
 *
 * A spool has the same queues, so a rule that asks for a tag does not wait for Redis. */
#include "tfbell/gateway/enrich.h"

#include <event2/event.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "lookup.h"
#include "route.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/rules/outage.h"

#define TOO_SHORT_TO_ASK 100
#define FIRST_PAUSE SECOND
#define LONGEST_PAUSE MINUTE
#define GIVE_UP_AFTER HOUR

enum stage {
    STAGE_FIRST, /* it has not been routed */
    STAGE_PROOF, /* nor has this success, which may not be one that closes problems */
    STAGE_AGAIN, /* it was routed, and lacks something */
    STAGES
};

static const struct {
    const char *queue;
    size_t concurrency;
    int64_t time;       /* for the lookup, from when the item was queued; */
    int64_t least_time; /* but this much however old it is */
} stages[STAGES] = {
    [STAGE_FIRST] = {QUEUE_ENRICH, 64, 5 * SECOND, 0},
    [STAGE_PROOF] = {QUEUE_ENRICH "/proof", 16, MINUTE, 5 * SECOND},
    [STAGE_AGAIN] = {QUEUE_ENRICH "/again", 8, 0, 2 * MINUTE},
};

struct desk {
    struct enricher *enricher;
    struct depot *depot;
    enum stage stage;
    struct consumer *consumer;
    LIST_HEAD(, task) asking;
};

struct enricher {
    struct tfc *tfc;
    struct depot *primary, *spool;
    struct enrich_cache *cache;
    struct desk desks[2 * STAGES];
    size_t desk_count;
};

struct task {
    struct desk *desk;
    struct job *job;
    struct dossier dossier;
    unsigned awaited; /* when the job began */
    bool gives_up;

    struct lookup *lookup;
    struct event *timer;
    LIST_ENTRY(task) link;
};

static void pass_on(struct ledger *ledger, struct store_commit *commit, enum stage stage,
                    const struct dossier *dossier)
{
    *ARRAY_ADD(ledger->arena, &commit->pushes) = (struct store_push){
        .queue = stages[stage].queue,
        .body = dossier_encode(ledger->arena, dossier),
        .delay = FIRST_PAUSE,
    };
}

static int64_t pause_after(int64_t attempts)
{
    int64_t pause = 2 * FIRST_PAUSE;
    while (attempts-- > 0 && pause < LONGEST_PAUSE)
        pause *= 2;
    return pause < LONGEST_PAUSE ? pause : LONGEST_PAUSE;
}

static void decide(struct ledger *ledger, struct store_commit *commit, void *context)
{
    struct task *task = context;
    const struct store_item *item = task->job->items;
    struct store_settlement *settlement =
        job_add_settlement(ledger->arena, commit, item, STORE_DONE);
    if (task->desk->stage == STAGE_FIRST && enrich_needs_proof(ledger, &task->dossier)) {
        pass_on(ledger, commit, STAGE_PROOF, &task->dossier);
        return;
    }

    struct dossier after = enrich_route(ledger, &task->dossier, task->desk->depot->is_spool);
    if (!dossier_awaited(&after) || task->gives_up)
        return;
    if (dossier_awaited(&after) != task->awaited ||
        !text_equal(after.routed_with, task->dossier.routed_with)) {
        pass_on(ledger, commit, STAGE_AGAIN, &after);
        return;
    }
    settlement->fate = STORE_RETRY;
    settlement->delay = pause_after(item->attempts);
}

/* A copy of a workspace's facts on its way to the spool, for when the API is out of reach too. */
struct copy {
    struct arena *arena;
    struct tf_event event;
};

static void write_copy(struct ledger *ledger, struct store_commit *commit, void *copy)
{
    (void)commit;
    enrich_keep_facts(ledger, &((struct copy *)copy)->event);
}

static void on_copied(const struct store_reply *reply, void *copy)
{
    (void)reply; /* the next event tries again */
    arena_free(((struct copy *)copy)->arena);
}

static void copy_facts(struct depot *spool, const struct tf_event *event)
{
    struct arena *arena = arena_new();
    struct copy *copy = ARENA_NEW(arena, struct copy);
    *copy = (struct copy){arena, tf_event_copy(arena, event)};
    depot_transact(spool, write_copy, on_copied, copy);
}

static void on_decided(const struct store_reply *reply, void *context)
{
    const struct task *task = context;
    const struct tf_event *event = &task->dossier.arrival.event;
    if (reply->status == STORE_OK && task->gives_up && dossier_awaited(&task->dossier))
        log_warning("gave up on facts", "event", event->id, "workspace", event->workspace, "reason",
                    dossier_describe_gaps(task->job->arena, &task->dossier));
    struct depot *spool = task->desk->enricher->spool;
    if (reply->status == STORE_OK && event->described && spool && spool != task->desk->depot)
        copy_facts(spool, event);
    depot_end_job(reply, task->job);
}

static void stop_asking(struct task *task)
{
    LIST_REMOVE(task, link);
    event_free(task->timer);
    lookup_release(task->lookup);
}

static void conclude(void *context)
{
    struct task *task = context;
    if (task->lookup)
        stop_asking(task);
    depot_transact(task->desk->depot, decide, on_decided, task);
}

static void on_deadline(evutil_socket_t fd, short events, void *task)
{
    (void)fd, (void)events;
    conclude(task);
}

static void look_up(struct task *task)
{
    struct desk *desk = task->desk;
    struct depot *depot = desk->depot;
    int64_t age = task->job->items->age;
    int64_t time = stages[desk->stage].time - age;
    if (time < stages[desk->stage].least_time)
        time = stages[desk->stage].least_time;
    const struct source *source = config_source(depot->config, task->dossier.arrival.event.source);

    task->awaited = dossier_awaited(&task->dossier);
    task->gives_up = desk->stage == STAGE_AGAIN && age >= GIVE_UP_AFTER;
    dossier_heed(&task->dossier, source ? tfc_settings_of(source) : NULL);
    if (dossier_awaited(&task->dossier))
        task->lookup = lookup_start(&(struct lookup_order){
            .tfc = desk->enricher->tfc,
            .cache = desk->enricher->cache,
            .config = depot->config,
            .dossier = &task->dossier,
            .arena = task->job->arena,
            .time = time < TOO_SHORT_TO_ASK ? 0 : time,
            .background = desk->stage == STAGE_AGAIN,
            .done = conclude,
            .context = task,
        });
    if (!task->lookup) {
        conclude(task);
        return;
    }
    LIST_INSERT_HEAD(&desk->asking, task, link);
    task->timer = evtimer_new(depot->base, on_deadline, task);
    clock_arm(task->timer, time);
}

static void settle(struct job *job, enum store_fate fate, const char *error)
{
    struct store_commit commit = {0};
    job_add_settlement(job->arena, &commit, job->items, fate)->error =
        arena_strdup(job->arena, error);
    job_settle(job, &commit);
}

static void set_aside(struct job *job, const struct error *error)
{
    log_error("cannot enrich", "reason", error->text);
    settle(job, STORE_DEAD, error->text);
}

/* A report of what the spool sent, which had to wait behind its event: see admission_report. */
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
    depot_end_job(reply, ((struct reporting *)reporting)->job);
}

/* Once Redis is back, it asks for what the replayed event lacks. */
static bool is_relieved(const struct desk *desk)
{
    const struct enricher *enricher = desk->enricher;
    return desk->stage == STAGE_AGAIN && desk->depot == enricher->spool &&
           !store_trouble(enricher->primary->store);
}

static void start(struct job *job, void *context)
{
    struct desk *desk = context;
    if (is_relieved(desk)) {
        settle(job, STORE_DONE, NULL);
        return;
    }
    struct error error;
    struct reporting *reporting = ARENA_NEW(job->arena, struct reporting);
    reporting->job = job;
    if (replay_decode(job->arena, job->items->body, &reporting->replay, &error) &&
        reporting->replay.report.destination) {
        depot_transact(desk->depot, reconcile, on_reconciled, reporting);
        return;
    }
    struct task *task = ARENA_NEW(job->arena, struct task);
    *task = (struct task){.desk = desk, .job = job};
    if (dossier_decode(job->arena, job->items->body, &task->dossier, &error))
        look_up(task);
    else
        set_aside(job, &error);
}

static void open_desks(struct enricher *enricher, struct depot *depot)
{
    for (enum stage stage = 0; stage < STAGES; stage++) {
        struct desk *desk = &enricher->desks[enricher->desk_count++];
        *desk = (struct desk){.enricher = enricher, .depot = depot, .stage = stage};
        desk->consumer = depot_consume(depot, stages[stage].queue, start, desk);
        consumer_set_pace(desk->consumer,
                          (struct consumer_pace){.concurrency = stages[stage].concurrency});
    }
}

struct enricher *enricher_new(struct tfc *tfc, struct depot *primary, struct depot *spool)
{
    struct enricher *enricher = xmalloc(sizeof *enricher);
    *enricher = (struct enricher){
        .tfc = tfc, .primary = primary, .spool = spool, .cache = enrich_cache_new(tfc)};
    open_desks(enricher, primary);
    if (spool)
        open_desks(enricher, spool);
    return enricher;
}

void enricher_drain(struct enricher *enricher)
{
    for (size_t i = 0; i < enricher->desk_count; i++) {
        struct desk *desk = &enricher->desks[i];
        if (desk->stage == STAGE_FIRST)
            continue;
        consumer_set_pace(desk->consumer, (struct consumer_pace){0});
        while (!LIST_EMPTY(&desk->asking)) {
            struct task *task = LIST_FIRST(&desk->asking);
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
