/* From an attempt's outcome to the commit that settles its job. */
#include "result.h"

#include <stdlib.h>

#include "gateway/spool/mirror.h"
#include "gateway/spool/spool.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/metrics.h"
#include "tfbell/rules/history.h"

#define MEMO_LIFETIME (365 * DAY)
/* A day of retries is in the log; the history keeps the first of them, and the end. */
#define NOTED_RETRIES 20
#define TROUBLE_REFRESH (10 * SECOND)
#define TROUBLE_LIFETIME (7 * DAY)

struct receipt {
    struct depot *depot;
    const struct delivery *delivery;
    struct job *job;
    const struct destination *destination;
    const char *reason;
    bool is_dropped;
    struct store_commit commit;
    struct store_commit if_overtaken; /* by a replica that took this one for dead */
    size_t looked_at; /* how many of the notices are known not to need decide_died */
};

/* NULL if it is as it was. */
static const char *text_if_changed(struct arena *arena, const cJSON *tree, const char *before)
{
    if (!tree->child && !before)
        return NULL;
    struct buffer out = {0};
    json_put_tree(&out, NULL, tree);
    const char *text = buffer_finish(&out, arena);
    return text_equal(text, before) ? NULL : text;
}

/* Doubles with each attempt, less up to half as jitter. The last try falls on `give_up`. */
static int64_t retry_delay(const struct retry_policy *policy, const struct store_item *item,
                           long jitter)
{
    int64_t delay = policy->min;
    for (int64_t i = 0; i < item->attempts && delay < policy->max; i++)
        delay *= 2;
    if (delay > policy->max)
        delay = policy->max;
    delay -= jitter % (delay / 2 + 1);
    if (delay < policy->min)
        delay = policy->min;
    int64_t left = policy->give_up - item->age;
    return left > 0 && left < delay ? left : delay;
}

static enum store_fate fate_of(const struct receipt *receipt, size_t index,
                               const struct outcome *outcome)
{
    if (outcome->verdict == VERDICT_SENT)
        return STORE_DONE;
    if (outcome->verdict == VERDICT_MORE)
        return STORE_RELEASE;
    if (outcome->verdict == VERDICT_REJECTED)
        return STORE_DEAD;
    /* An alert that is never resolved cries wolf for ever, so a resolve does not give up. */
    int64_t give_up = receipt->destination->retry.give_up;
    bool outlived = give_up > 0 && receipt->job->items[index].age >= give_up;
    return outlived && receipt->delivery->notices[index].closes.count == 0 ? STORE_DEAD
                                                                           : STORE_RETRY;
}

static void put(struct receipt *receipt, const char *key, const char *value, int64_t lifetime)
{
    *ARRAY_ADD(receipt->job->arena, &receipt->commit.writes) =
        (struct store_write){key, value, lifetime};
}

static void record_sent(struct receipt *receipt, size_t index)
{
    struct arena *arena = receipt->job->arena;
    const struct store_item *item = &receipt->job->items[index];
    const struct destination *destination = receipt->destination;
    metrics_observe_delivery(destination->name,
                             item->age + clock_elapsed() - receipt->delivery->started);
    if (destination->fallback.to)
        put(receipt, decide_unsent_key(arena, &receipt->delivery->notices[index]), NULL, 0);
}

/* Tells the shared store of a message that may have gone out of the shared queue's order: from the
 * spool, around an outage, or under a lease that has lapsed. */
static void record_report(struct receipt *receipt, size_t index, enum store_fate fate)
{
    struct arena *arena = receipt->job->arena;
    const struct depot *depot = receipt->depot;
    const struct store_item *item = &receipt->job->items[index];
    int64_t took = clock_elapsed() - receipt->delivery->started;
    struct sent_report report = {
        .destination = receipt->destination->name,
        .notice = receipt->delivery->notices[index],
        .from = clock_now() - took,
        .until = clock_now(),
        .failed = fate == STORE_DEAD || receipt->is_dropped,
    };
    /* The replay awaits a report of all that the spool queued, also what was taken out since. */
    struct error error;
    if (depot->is_spool)
        notice_decode(arena, item->body, &report.notice, &error);
    if (!depot->spool || (!report.notice.opens && report.notice.closes.count == 0))
        return;

    bool has_ended = fate == STORE_DONE || fate == STORE_DEAD;
    bool pages = receipt->destination->type->pages;
    if (!depot->is_spool && pages)
        spool_report(depot, arena, &receipt->if_overtaken, item->lane, &report);
    report.in_order = !depot->is_spool;
    if (has_ended && (depot->is_spool || spool_doubts(depot->spool, &report.notice) ||
                      (pages && item->age + took >= OUTAGE_PROMPT)))
        spool_report(depot, arena, &receipt->commit, item->lane, &report);
}

static void record_attempt(struct receipt *receipt, size_t index, const struct outcome *outcome,
                           long jitter)
{
    struct arena *arena = receipt->job->arena;
    const struct store_item *item = &receipt->job->items[index];
    const struct notice *notice = &receipt->delivery->notices[index];
    const struct destination *destination = receipt->destination;
    enum store_fate fate = fate_of(receipt, index, outcome);
    struct store_settlement *settlement = job_add_settlement(arena, &receipt->commit, item, fate);
    settlement->pause = outcome->pause;
    if (!receipt->job->gathered)
        settlement->progress =
            text_if_changed(arena, receipt->delivery->attempt.progress, item->progress);
    record_report(receipt, index, fate);
    if (fate == STORE_RELEASE)
        return;

    const char *word = fate == STORE_DONE ? "sent" : fate == STORE_RETRY ? "retry" : "dead";
    const char *reason = receipt->reason;
    if (fate == STORE_DEAD && outcome->verdict == VERDICT_RETRY)
        reason = arena_printf(arena, "gave up after %s: %s", duration_format(item->age).text,
                              text_or(reason, ""));
    if (fate == STORE_RETRY)
        settlement->delay = retry_delay(&destination->retry, item, jitter);
    if (fate != STORE_DONE)
        settlement->error = reason;
    if (fate != STORE_RETRY || item->attempts < NOTED_RETRIES)
        settlement->note =
            history_note(arena, notice->id, clock_now(), item->attempts + 1, word, reason);

    metrics_add(METRIC_ATTEMPTS, destination->name, word, 1);
    int64_t wait = settlement->delay > outcome->pause ? settlement->delay : outcome->pause;
    LOG_AT(fate == STORE_DONE    ? LOG_LEVEL_INFO
           : fate == STORE_RETRY ? LOG_LEVEL_WARNING
                                 : LOG_LEVEL_ERROR,
           word, "event", notice->event.id, "destination", destination->name, "rule", notice->rule,
           "attempt", log_number(item->attempts + 1).text, "age",
           duration_format(item->age + clock_elapsed() - receipt->delivery->started).text, "next",
           fate == STORE_RETRY ? arena_strdup(arena, duration_format(wait).text) : NULL,
           "collapsed", receipt->job->gathered ? "true" : NULL, "instead_of", notice->instead_of,
           "reason", reason);
    if (fate == STORE_DONE)
        record_sent(receipt, index);
}

/* Keeps, for every replica to see, why the destination is failing. */
static void record_health(struct receipt *receipt, struct health *health, bool failed)
{
    struct arena *arena = receipt->job->arena;
    const char *name = receipt->destination->name;
    if (!failed && !health->known_well) {
        put(receipt, decide_trouble_key(arena, name), NULL, 0);
        *health = (struct health){.known_well = true};
    } else if (failed && clock_elapsed() >= health->refresh_due) {
        struct buffer out = {0};
        json_open(&out, NULL, '{');
        json_put_time(&out, "time", clock_now());
        json_put_string(&out, "reason", receipt->reason);
        json_close(&out, '}');
        put(receipt, decide_trouble_key(arena, name), buffer_finish(&out, arena), TROUBLE_LIFETIME);
        *health = (struct health){.refresh_due = clock_elapsed() + TROUBLE_REFRESH};
    }
}

static void record_memo(struct receipt *receipt)
{
    const struct delivery *delivery = receipt->delivery;
    const char *memo = text_if_changed(receipt->job->arena, delivery->attempt.memo, delivery->memo);
    if (!memo)
        return;
    struct store_record record = {delivery->memo_key, delivery->attempt.memo->child ? memo : NULL,
                                  0};
    put(receipt, record.key, record.value, MEMO_LIFETIME);
    if (receipt->depot->mirror && !receipt->depot->is_spool)
        mirror_note(receipt->depot->mirror, &record, 0);
}

static void note_death(struct ledger *ledger, struct store_commit *commit, void *context)
{
    (void)commit;
    const struct receipt *receipt = context;
    const char *reason = receipt->commit.settlements.items[receipt->looked_at].error;
    decide_died(ledger, receipt->destination->name, &receipt->delivery->notices[receipt->looked_at],
                text_or(reason, "refused"));
}

static void settle(struct receipt *receipt);

/* Should it have failed, the fallback's own wake-up still makes the copy. */
static void on_death_noted(const struct store_reply *reply, void *context)
{
    (void)reply;
    struct receipt *receipt = context;
    receipt->looked_at++;
    settle(receipt);
}

static void settle(struct receipt *receipt)
{
    struct depot *depot = receipt->depot;
    for (; receipt->looked_at < receipt->job->count; receipt->looked_at++) {
        if (receipt->commit.settlements.items[receipt->looked_at].fate == STORE_DEAD) {
            depot_transact(depot, note_death, on_death_noted, receipt);
            return;
        }
    }
    depot_notify(depot, &receipt->commit);
    job_settle_or(receipt->job, &receipt->commit,
                  receipt->if_overtaken.pushes.count > 0 ? &receipt->if_overtaken : NULL);
}

static struct receipt *receipt_new(struct depot *depot, const struct delivery *delivery,
                                   const char *reason)
{
    struct job *job = delivery->job;
    struct receipt *receipt = ARENA_NEW(job->arena, struct receipt);
    *receipt = (struct receipt){
        .depot = depot,
        .delivery = delivery,
        .job = job,
        .destination = delivery->attempt.destination,
        .reason = arena_strdup(job->arena, text_or(reason, NULL)),
    };
    return receipt;
}

void receipt_file(struct depot *depot, const struct delivery *delivery,
                  const struct outcome *outcome, struct health *health)
{
    const struct job *job = delivery->job;
    struct receipt *receipt = receipt_new(depot, delivery, outcome->reason);
    long jitter = random(); // NOLINT(cert-msc30-c,cert-msc50-cpp): it only spreads retries
    for (size_t i = 0; i < job->count; i++)
        record_attempt(receipt, i, outcome, jitter);
    record_health(receipt, health,
                  outcome->verdict == VERDICT_RETRY || outcome->verdict == VERDICT_REJECTED);
    if (delivery->memo_key)
        record_memo(receipt);
    settle(receipt);
}

void receipt_drop(struct depot *depot, const struct delivery *delivery, const char *reason)
{
    struct arena *arena = delivery->job->arena;
    const struct store_item *item = delivery->job->items;
    const struct notice *notice = delivery->notices;
    struct receipt *receipt = receipt_new(depot, delivery, reason);
    receipt->is_dropped = true;
    job_add_settlement(arena, &receipt->commit, item, STORE_DONE)->note =
        history_note(arena, notice->id, clock_now(), item->attempts, "dropped", reason);
    record_report(receipt, 0, STORE_DONE);
    if (receipt->destination->fallback.to)
        put(receipt, decide_unsent_key(arena, notice), NULL, 0);
    metrics_add(METRIC_ATTEMPTS, receipt->destination->name, "dropped", 1);
    log_info("dropped", "event", notice->event.id, "destination", receipt->destination->name,
             "rule", notice->rule, "reason", reason);
    settle(receipt);
}
