/* The Redis back end. Whatever is waiting goes to the script as one run, and the next run leaves
 * once that is answered. Housekeeping and the renewal of leases ride along, or make a run of
 * their own, which is also how a Redis that is out of reach is found again. */
#include "tfbell/gateway/redis.h"

#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "redis_wire.h"
#include "tfbell/base/table.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/log.h"

#define DEFAULT_PREFIX "tfbell"
#define PROBE_INTERVAL 250
#define RENEWAL_INTERVAL (3 * SECOND)
/* A run stalls all of Redis, so it ends with the request that reaches either of these limits. */
#define RUN_WEIGHT 128
#define RUN_BYTES (1 << 20)
/* A request that may visit thousands of items counts as this many. */
#define HEAVY_WEIGHT 32
/* Once this many requests wait, they go without waiting for the loop's turn to end, so that the
 * loop and Redis work at the same time. */
#define EARLY_JOBS 16

extern const char embedded_prelude_lua[], embedded_batch_lua[], embedded_records_lua[],
    embedded_log_lua[], embedded_queues_lua[], embedded_leases_lua[], embedded_requests_lua[];

/* In the order that prelude.lua names them. */
static const char *const key_names[] = {
    "meta",  "claims",     "records", "record-names", "record-expiries",
    "items", "item-index", "log",     "log-index",
};

enum state {
    UNTRIED,
    REACHABLE,
    OUT_OF_REACH,
};

struct redis_job {
    struct store_request request;
    STAILQ_ENTRY(redis_job) next;
};
STAILQ_HEAD(jobs, redis_job);

struct redis_store {
    struct store store;
    struct arena *arena;
    struct redis_script script;
    struct redis *redis;
    struct store_limits limits;
    int64_t highest_id;

    enum state state;
    bool full;
    struct error trouble; /* if it is full or out of reach */
    bool closing;

    struct jobs waiting;
    struct jobs running;
    struct redis_wire run; /* empty unless one is out */
    struct event *wakeup;
    struct event *probe;
    bool tidy_due;

    struct table leases; /* item id to struct redis_lease */
    int64_t renewal_due;
};

/* ---- The leases that this process holds. */

static void note_leases(struct redis_store *self, const struct store_reply *reply)
{
    if (self->leases.count == 0)
        self->renewal_due = clock_elapsed() + RENEWAL_INTERVAL;
    for (size_t i = 0; i < reply->items.count; i++) {
        struct redis_lease *lease = xmalloc(sizeof *lease);
        *lease = (struct redis_lease){reply->items.items[i].id, reply->items.items[i].lease};
        free(table_put(&self->leases, log_number(lease->item).text, lease));
    }
}

static void forget_leases(struct redis_store *self, const struct store_commit *commit)
{
    for (size_t i = 0; i < commit->settlements.count; i++) {
        const struct store_settlement *settlement = &commit->settlements.items[i];
        struct log_number key = log_number(settlement->id);
        const struct redis_lease *lease = table_get(&self->leases, key.text);
        if (lease && lease->proof == settlement->lease)
            free(table_remove(&self->leases, key.text));
    }
}

static void copy_lease(const char *key, void *lease, void *context)
{
    (void)key;
    struct redis_lease **end = context;
    *(*end)++ = *(struct redis_lease *)lease;
}

static void add_renewal(struct redis_store *self, int64_t term)
{
    struct redis_lease *leases = xcalloc(self->leases.count, sizeof *leases), *end = leases;
    table_each(&self->leases, copy_lease, &end);
    redis_wire_renewal(&self->run, term, leases, self->leases.count);
    free(leases);
    self->renewal_due = clock_elapsed() + RENEWAL_INTERVAL;
}

/* ---- Answering. */

static void answer_first(struct redis_store *self, struct jobs *jobs,
                         const struct store_reply *reply)
{
    struct redis_job *job = STAILQ_FIRST(jobs);
    STAILQ_REMOVE_HEAD(jobs, next);
    const struct store_request *request = &job->request;
    /* After a conflict or a duplicate the holder tries again. After a failure it may not, so the
     * lease is left to lapse. */
    if (request->operation == STORE_OP_COMMIT && reply->status != STORE_CONFLICT &&
        reply->status != STORE_DUPLICATE)
        forget_leases(self, request->commit);
    if (request->operation == STORE_OP_LEASE)
        note_leases(self, reply);
    request->done(reply, request->context);
    free(job);
}

/* Requests that the callbacks make are left waiting. */
static void refuse(struct redis_store *self, struct jobs *jobs, const char *cause)
{
    struct jobs refused = STAILQ_HEAD_INITIALIZER(refused);
    STAILQ_CONCAT(&refused, jobs);
    struct store_reply reply = {.status = STORE_UNAVAILABLE, .error = cause, .wait = NEVER};
    while (!STAILQ_EMPTY(&refused))
        answer_first(self, &refused, &reply);
}

static void note_failure(struct redis_store *self, const char *cause)
{
    if (self->state != OUT_OF_REACH)
        log_error("redis out of reach", "cause", cause);
    self->state = OUT_OF_REACH;
    self->tidy_due = false;
    self->renewal_due = 0;
    error_set(&self->trouble, "Redis is out of reach: %s", cause);
}

static void note_outcome(struct redis_store *self, const struct redis_outcome *outcome)
{
    struct redis_server server = redis_server(self->redis);
    bool first = self->highest_id == 0;
    if (self->state != REACHABLE)
        log_info("redis reachable", "server", server.name);
    if (first && server.frailty)
        log_warning("redis is not durable", "server", server.name, "cause", server.frailty);
    if (outcome->full && !self->full)
        log_error("redis is full", "cause", outcome->full);
    if (!outcome->full && self->full)
        log_info("redis has room again");

    self->state = REACHABLE;
    self->full = outcome->full != NULL;
    if (outcome->full)
        error_set(&self->trouble, "%s", outcome->full);
    self->highest_id = outcome->highest_id > 0 ? outcome->highest_id : 1;
    self->tidy_due |= outcome->untidy;
}

static void advance(struct redis_store *self);

static void advance_early(struct redis_store *self)
{
    if (self->run.words > 0 || self->state != REACHABLE || self->closing)
        return;
    size_t count = 0;
    for (struct redis_job *job = STAILQ_FIRST(&self->waiting); job && count < EARLY_JOBS;
         job = STAILQ_NEXT(job, next))
        count++;
    if (count == EARLY_JOBS)
        advance(self);
}

static void on_run_done(const struct redisReply *reply, const char *cause, void *context)
{
    struct redis_store *self = context;
    size_t requests = self->run.requests;
    redis_wire_clear(&self->run);
    struct redis_outcome outcome = reply ? redis_wire_outcome(reply) : (struct redis_outcome){0};
    if (!outcome.answers || outcome.count != requests) {
        note_failure(self, cause ? cause : "its answer makes no sense");
        STAILQ_CONCAT(&self->running, &self->waiting);
        refuse(self, &self->running, self->trouble.text);
        return;
    }
    note_outcome(self, &outcome);

    struct jobs answered = STAILQ_HEAD_INITIALIZER(answered);
    STAILQ_CONCAT(&answered, &self->running);
    advance_early(self);
    /* Fewer than EARLY_JOBS requests wait for those that the callbacks below will make, since fewer
     * runs cost Redis less. */
    if (!self->closing)
        clock_arm(self->wakeup, 0);
    struct arena *arena = arena_new();
    struct store_drops drops = redis_wire_drops(arena, reply);
    store_drops_log(&drops);
    for (size_t i = 0; !STAILQ_EMPTY(&answered); i++) {
        enum store_operation operation = STAILQ_FIRST(&answered)->request.operation;
        struct store_reply answer = redis_wire_answer(arena, operation, outcome.answers[i]);
        answer_first(self, &answered, &answer);
    }
    arena_free(arena);
}

/* ---- Sending. */

static size_t weight_of(const struct store_request *request)
{
    switch (request->operation) {
    case STORE_OP_COMMIT:
    case STORE_OP_GET:
    case STORE_OP_FIND:
        return 1;
    case STORE_OP_LEASE:
        return request->lease.gather_over > 0 ? HEAVY_WEIGHT : 1;
    default:
        return HEAVY_WEIGHT;
    }
}

static void begin_run(struct redis_store *self, struct jobs *jobs)
{
    redis_wire_settings(&self->run, self->highest_id, self->limits,
                        redis_server(self->redis).max_memory);
    size_t weight = 0;
    while (!STAILQ_EMPTY(jobs) && weight < RUN_WEIGHT && redis_wire_size(&self->run) < RUN_BYTES) {
        struct redis_job *job = STAILQ_FIRST(jobs);
        STAILQ_REMOVE_HEAD(jobs, next);
        STAILQ_INSERT_TAIL(&self->running, job, next);
        redis_wire_request(&self->run, &job->request);
        weight += weight_of(&job->request);
    }
}

static void advance(struct redis_store *self)
{
    struct jobs none = STAILQ_HEAD_INITIALIZER(none);
    struct jobs *jobs = self->state == OUT_OF_REACH ? &none : &self->waiting;
    if (self->run.words > 0 || (STAILQ_EMPTY(jobs) && !self->tidy_due))
        return;
    begin_run(self, jobs);
    if (self->leases.count > 0 && clock_elapsed() >= self->renewal_due)
        add_renewal(self, REDIS_LEASE_TERM);
    if (self->tidy_due) {
        redis_wire_tidy(&self->run);
        self->tidy_due = false;
    }
    redis_run(self->redis, &self->run.packed, &self->run.texts, on_run_done, self);
}

static void on_wakeup(evutil_socket_t unused, short what, void *context)
{
    (void)unused, (void)what;
    struct redis_store *self = context;
    if (self->state == OUT_OF_REACH)
        refuse(self, &self->waiting, self->trouble.text);
    advance(self);
}

static void on_probe(evutil_socket_t unused, short what, void *context)
{
    (void)unused, (void)what;
    struct redis_store *self = context;
    self->tidy_due = true;
    clock_arm(self->probe, PROBE_INTERVAL);
    advance(self);
}

static void submit(struct store *store, const struct store_request *request)
{
    struct redis_store *self = (struct redis_store *)store;
    struct redis_job *job = xmalloc(sizeof *job);
    job->request = *request;
    /* A timer, so that a caller who retries at once cannot keep the loop from its sockets. */
    if (STAILQ_EMPTY(&self->waiting))
        clock_arm(self->wakeup, 0);
    STAILQ_INSERT_TAIL(&self->waiting, job, next);
    advance_early(self);
}

/* ---- Life cycle. */

static void set_limits(struct store *store, struct store_limits limits)
{
    struct redis_store *self = (struct redis_store *)store;
    self->limits = limits;
    self->tidy_due = true;
}

static const char *trouble(const struct store *store)
{
    const struct redis_store *self = (const struct redis_store *)store;
    return self->state == OUT_OF_REACH || self->full ? self->trouble.text : NULL;
}

static void run_to_end(struct redis_store *self)
{
    redis_run(self->redis, &self->run.packed, &self->run.texts, on_run_done, self);
    redis_wait(self->redis);
}

/* Sends the last requests and gives up the leases. */
static void take_leave(struct redis_store *self, struct jobs *last)
{
    while (self->state == REACHABLE && !STAILQ_EMPTY(last)) {
        begin_run(self, last);
        run_to_end(self);
    }
    if (self->state == REACHABLE && self->leases.count > 0) {
        begin_run(self, last);
        add_renewal(self, 0);
        run_to_end(self);
    }
}

static void close_store(struct store *store)
{
    static const char cause[] = "the store is closing";
    struct redis_store *self = (struct redis_store *)store;
    self->closing = true;
    struct jobs last = STAILQ_HEAD_INITIALIZER(last);
    STAILQ_CONCAT(&last, &self->waiting);

    redis_wait(self->redis);
    take_leave(self, &last);
    redis_free(self->redis);

    refuse(self, &last, cause);
    while (!STAILQ_EMPTY(&self->waiting))
        refuse(self, &self->waiting, cause);
    event_free(self->wakeup);
    event_free(self->probe);
    table_clear(&self->leases, free);
    buffer_free(&self->run.packed);
    arena_free(self->arena);
}

static struct redis_script make_script(struct arena *arena, const char *prefix)
{
    struct redis_script script = {
        .source = arena_printf(arena, "%s%s%s%s%s%s%s", embedded_prelude_lua, embedded_batch_lua,
                               embedded_records_lua, embedded_log_lua, embedded_queues_lua,
                               embedded_leases_lua, embedded_requests_lua),
    };
    for (size_t i = 0; i < COUNT_OF(key_names); i++)
        strings_add(arena, &script.keys,
                    arena_printf(arena, "%s:{store}:%s", prefix, key_names[i]));
    return script;
}

struct store *store_open_redis(struct event_base *base, const struct redis_settings *settings,
                               struct error *error)
{
    const char *prefix = text_or(settings->prefix, DEFAULT_PREFIX);
    if (strstr(prefix, "{}")) {
        error_set(error, "redis: a prefix with \"{}\" would scatter the keys over a Cluster");
        return NULL;
    }
    struct arena *arena = arena_new();
    struct redis_store *self = ARENA_NEW(arena, struct redis_store);
    self->store = (struct store){.shared = true,
                                 .submit = submit,
                                 .set_limits = set_limits,
                                 .trouble = trouble,
                                 .close = close_store};
    self->arena = self->run.arena = arena;
    self->script = make_script(arena, prefix);
    self->redis = redis_new(base, settings, &self->script, error);
    if (!self->redis) {
        error_prefix(error, "redis");
        arena_free(arena);
        return NULL;
    }
    STAILQ_INIT(&self->waiting);
    STAILQ_INIT(&self->running);
    self->wakeup = evtimer_new(base, on_wakeup, self);
    self->probe = evtimer_new(base, on_probe, self);
    CHECK(self->wakeup && self->probe);
    clock_arm(self->probe, 0);
    return &self->store;
}

bool store_update_redis_logins(struct store *store, const struct redis_settings *settings)
{
    CHECK(store->submit == submit);
    return redis_update_logins(((struct redis_store *)store)->redis, settings);
}
