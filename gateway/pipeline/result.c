/* From an attempt's outcome to the commit that settles its job. */
#include "result.h"

#include <stdlib.h>
#include <sys/param.h>

#include "gateway/spool/spool.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/metrics.h"
#include "tfbell/rules/history.h"

#define MEMO_LIFETIME (365 * DAY)
/* The history notes this many retries and the final outcome; the log has every attempt. */
#define NOTED_RETRIES 20
#define TROUBLE_REFRESH (10 * SECOND)
#define TROUBLE_LIFETIME (7 * DAY)

struct result {
    struct db *db;
    const struct delivery *delivery;
    struct job *job;
    const struct destination *destination;
    const char *reason;
    bool is_dropped;
    bool is_refused;    /* it is retried, but the fallback is not to wait for that */
    bool holds_up_more; /* as decide_refused said of the latest notice */
    struct store_commit commit;
    struct store_commit if_overtaken; /* committed instead if another replica has the lease now */
    size_t looked_at; /* how many of the notices `settle` has checked for a fallback copy */
};

/* The tree as JSON, or NULL if that equals `before`. */
static const char *text_if_changed(struct arena *arena, const cJSON *tree, const char *before)
{
    if (!tree->child && !before)
        return NULL;
    struct buffer out = {0};
    json_put_tree(&out, NULL, tree);
    const char *text = buffer_finish(&out, arena);
    return text_equal(text, before) ? NULL : text;
}

int64_t result_retry_delay(const struct retry_policy *policy, const struct store_item *item,
                           long jitter)
{
    int64_t delay = policy->min;
    for (int64_t i = 0; i < item->attempts && delay < policy->max; i++)
        delay *= 2;
    delay = MIN(delay, policy->max);
    delay = MAX(delay - jitter % (delay / 2 + 1), policy->min);
    int64_t left = policy->give_up - item->age;
    return left > 0 && left < delay ? left : delay;
}

static enum store_fate fate_of(const struct result *result, size_t index,
                               const struct outcome *outcome)
{
    if (outcome->verdict == VERDICT_SENT)
        return STORE_DONE;
    if (outcome->verdict == VERDICT_MORE)
        return STORE_RELEASE;
    if (outcome->verdict == VERDICT_REJECTED)
        return STORE_DEAD;
    /* An alert that is never resolved cries wolf for ever, so a resolve does not give up. */
    int64_t give_up = result->destination->retry.give_up;
    bool outlived = give_up > 0 && result->job->items[index].age >= give_up;
    return outlived && result->delivery->notices[index].closes.count == 0 ? STORE_DEAD
                                                                          : STORE_RETRY;
}

static void put(struct result *result, const char *key, const char *value, int64_t lifetime)
{
    *ARRAY_ADD(result->job->arena, &result->commit.writes) =
        (struct store_write){key, value, lifetime};
}

/* The notice leaves its lane, so what joins the lane no longer waits behind a refusal. If it is
 * done, and not dead, the fallback needs no copy of it either. */
static void record_departure(struct result *result, size_t index, enum store_fate fate)
{
    struct arena *arena = result->job->arena;
    const struct destination *destination = result->destination;
    if (destination->fallback.to.count == 0)
        return;
    put(result, decide_refusal_key(arena, destination->name, result->job->items[index].lane), NULL,
        0);
    if (fate == STORE_DONE)
        put(result, decide_unsent_key(arena, &result->delivery->notices[index]), NULL, 0);
}

/* Puts back into the report the `closes` that decide_recheck took out, since the destination may
 * have them all the same: an earlier attempt may have arrived, and a chat gets the success itself
 * if a rule sends it there. */
static void restore_resolves(const struct result *result, const struct store_item *item,
                             struct notice *notice)
{
    bool never_went = result->is_dropped && notice->replayed && item->attempts == 0;
    struct notice queued;
    struct error error;
    if (!never_went && notice_decode(result->job->arena, item->body, &queued, &error))
        notice->closes = queued.closes;
}

/* Tells the shared store of a message that may have gone out of the shared queue's order: from the
 * spool, around an outage, or under a lease that has lapsed. */
static void record_report(struct result *result, size_t index, enum store_fate fate)
{
    struct arena *arena = result->job->arena;
    const struct db *db = result->db;
    const struct store_item *item = &result->job->items[index];
    int64_t took = clock_elapsed() - result->delivery->started;
    struct sent_report report = {
        .destination = result->destination->name,
        .notice = result->delivery->notices[index],
        .from = clock_now() - took,
        .until = clock_now(),
        .failed = fate == STORE_DEAD || result->is_dropped,
    };
    /* The replay awaits a report of the notice as queued, with resolves that a recheck took out. */
    struct error error;
    if (db->is_spool)
        notice_decode(arena, item->body, &report.notice, &error);
    else if (db->spool && result->delivery->was_rechecked)
        restore_resolves(result, item, &report.notice);
    if (!db->spool || (!report.notice.opens && report.notice.closes.count == 0))
        return;

    /* A receiver that drops repeats heeds only the first copy, which an earlier attempt, or a
     * sender that has died since, may have brought at any time after it was queued. */
    bool is_first = item->attempts == 0 && db->is_spool && report.notice.queued >= db->opened;
    if (result->destination->type->drops_repeats && !is_first)
        report.from = report.notice.queued;

    bool has_ended = fate == STORE_DONE || fate == STORE_DEAD;
    bool pages = result->destination->type->pages;
    if (!db->is_spool && pages)
        spool_report(db, arena, &result->if_overtaken, item->lane, &report);
    report.in_order = !db->is_spool;
    if (has_ended && (db->is_spool || spool_doubts(db->spool, &report.notice) ||
                      (pages && item->age + took >= OUTAGE_PROMPT)))
        spool_report(db, arena, &result->commit, item->lane, &report);
}

/* The notice has left the shared queue. Reports its page, if decide_recheck took that out. */
static void record_withdrawal(struct result *result)
{
    struct arena *arena = result->job->arena;
    const struct db *db = result->db;
    const struct store_item *item = result->job->items;
    struct notice queued;
    struct error error;
    if (!db->spool || db->is_spool || !result->delivery->was_rechecked ||
        result->delivery->notices->opens || !notice_decode(arena, item->body, &queued, &error) ||
        !queued.opens)
        return;
    struct sent_report report = sent_report_of_withdrawal(result->destination->name, queued);
    spool_report(db, arena, &result->commit, item->lane, &report);
}

static void record_attempt(struct result *result, size_t index, const struct outcome *outcome,
                           long jitter)
{
    struct arena *arena = result->job->arena;
    const struct store_item *item = &result->job->items[index];
    const struct notice *notice = &result->delivery->notices[index];
    const struct destination *destination = result->destination;
    enum store_fate fate = fate_of(result, index, outcome);
    struct store_settlement *settlement = job_add_settlement(arena, &result->commit, item, fate);
    settlement->pause = outcome->pause;
    if (!result->job->gathered)
        settlement->progress =
            text_if_changed(arena, result->delivery->attempt.progress, item->progress);
    record_report(result, index, fate);
    if (fate == STORE_RELEASE)
        return;

    const char *word = fate == STORE_DONE ? "sent" : fate == STORE_RETRY ? "retry" : "dead";
    const char *reason = result->reason;
    if (fate == STORE_DEAD && outcome->verdict == VERDICT_RETRY)
        reason = arena_printf(arena, "gave up after %s: %s", duration_format(item->age).text,
                              text_or(reason, ""));
    if (fate == STORE_RETRY)
        settlement->delay = result_retry_delay(&destination->retry, item, jitter);
    if (fate != STORE_DONE)
        settlement->error = reason;
    if (fate != STORE_RETRY || item->attempts < NOTED_RETRIES)
        settlement->note =
            history_note(arena, notice->id, clock_now(), item->attempts + 1, word, reason);

    metrics_add(METRIC_ATTEMPTS, destination->name, word, 1);
    int64_t age = item->age + clock_elapsed() - result->delivery->started;
    int64_t wait = MAX(settlement->delay, outcome->pause);
    LOG_AT(fate == STORE_DONE    ? LOG_LEVEL_INFO
           : fate == STORE_RETRY ? LOG_LEVEL_WARNING
                                 : LOG_LEVEL_ERROR,
           word, "event", notice->event.id, "destination", destination->name, "rule", notice->rule,
           "attempt", log_number(item->attempts + 1).text, "age", duration_format(age).text, "next",
           fate == STORE_RETRY ? arena_strdup(arena, duration_format(wait).text) : NULL,
           "collapsed", result->job->gathered ? "true" : NULL, "instead_of", notice->instead_of,
           "reason", reason);
    if (fate == STORE_DONE)
        metrics_observe_delivery(destination->name, age);
    if (fate == STORE_RETRY)
        return;
    record_withdrawal(result);
    record_departure(result, index, fate);
}

/* Keeps, for every replica to see, why the destination is failing. */
static void record_health(struct result *result, struct health *health, bool failed)
{
    struct arena *arena = result->job->arena;
    const char *name = result->destination->name;
    if (!failed && !health->known_well) {
        put(result, decide_trouble_key(arena, name), NULL, 0);
        *health = (struct health){.known_well = true};
    } else if (failed && clock_elapsed() >= health->refresh_due) {
        struct buffer out = {0};
        json_open(&out, NULL, '{');
        json_put_time(&out, "time", clock_now());
        json_put_string(&out, "reason", result->reason);
        json_close(&out, '}');
        put(result, decide_trouble_key(arena, name), buffer_finish(&out, arena), TROUBLE_LIFETIME);
        *health = (struct health){.refresh_due = clock_elapsed() + TROUBLE_REFRESH};
    }
}

static void record_memo(struct result *result)
{
    const struct delivery *delivery = result->delivery;
    const char *memo = text_if_changed(result->job->arena, delivery->attempt.memo, delivery->memo);
    if (!memo)
        return;
    struct store_record record = {delivery->memo_key, delivery->attempt.memo->child ? memo : NULL,
                                  0};
    put(result, record.key, record.value, MEMO_LIFETIME);
    if (result->db->after_write)
        result->db->after_write(result->db->mirror, &record, 0);
}

const char *result_edit_queue(struct arena *arena, const struct destination *destination)
{
    const char *account = destination->edit_account;
    return account ? arena_printf(arena, QUEUE_OF_EDITS "%s", HASH_OF(account).text) : NULL;
}

/* editor.c reads these. Each message has a lane, so that its edits keep their order. */
static void record_edits(struct result *result)
{
    struct arena *arena = result->job->arena;
    const struct attempt *attempt = &result->delivery->attempt;
    for (size_t i = 0; i < attempt->edits.count; i++) {
        struct buffer out = {0};
        json_open(&out, NULL, '{');
        json_put_string(&out, "destination", result->destination->name);
        json_put_string(&out, "memo", result->delivery->memo_key);
        json_put_string(&out, "notice", notice_encode(arena, attempt->notice));
        json_put_string(&out, "progress", attempt->edits.items[i].value);
        json_close(&out, '}');
        *ARRAY_ADD(arena, &result->commit.pushes) = (struct store_push){
            .queue = result_edit_queue(arena, result->destination),
            .lane = attempt->edits.items[i].name,
            .body = buffer_finish(&out, arena),
        };
    }
}

static void note_failure(struct ledger *ledger, struct store_commit *commit, void *context)
{
    (void)commit;
    struct result *result = context;
    size_t index = result->looked_at;
    const struct store_settlement *settlement = &result->commit.settlements.items[index];
    const struct notice *notice = &result->delivery->notices[index];
    const char *name = result->destination->name, *reason = text_or(settlement->error, "refused");
    if (settlement->fate == STORE_DEAD)
        decide_died(ledger, name, notice, reason);
    else
        result->holds_up_more = decide_refused(ledger, name, result->job->items[index].lane, notice,
                                               reason, settlement->pause);
}

static void settle(struct result *result);

/* If that transaction failed, the wake-up at `fallback.after` still makes the copy. */
static void on_failure_noted(const struct store_reply *reply, void *context)
{
    (void)reply;
    struct result *result = context;
    if (result->holds_up_more)
        backlog_check(result->delivery->backlog);
    result->looked_at++;
    settle(result);
}

static void settle(struct result *result)
{
    struct db *db = result->db;
    for (; result->looked_at < result->job->count; result->looked_at++) {
        if (result->commit.settlements.items[result->looked_at].fate == STORE_DEAD ||
            result->is_refused) {
            db_transact(db, note_failure, on_failure_noted, result);
            return;
        }
    }
    db_notify(db, &result->commit);
    job_settle_or(result->job, &result->commit,
                  result->if_overtaken.pushes.count > 0 ? &result->if_overtaken : NULL);
}

static struct result *result_new(struct db *db, const struct delivery *delivery, const char *reason)
{
    struct job *job = delivery->job;
    struct result *result = ARENA_NEW(job->arena, struct result);
    *result = (struct result){
        .db = db,
        .delivery = delivery,
        .job = job,
        .destination = delivery->attempt.destination,
        .reason = arena_strdup(job->arena, text_or(reason, NULL)),
    };
    return result;
}

void result_record(struct db *db, const struct delivery *delivery, const struct outcome *outcome,
                   struct health *health)
{
    const struct job *job = delivery->job;
    bool only_edits = outcome->no_request && delivery->attempt.edits.count > 0;
    struct result *result =
        result_new(db, delivery, only_edits ? "queued as an edit" : outcome->reason);
    result->is_refused = outcome->refused && result->destination->fallback.to.count > 0;
    if (outcome->no_request)
        job_refund_rate(job);
    long jitter = random(); // NOLINT(cert-msc30-c,cert-msc50-cpp): it only spreads retries
    for (size_t i = 0; i < job->count; i++)
        record_attempt(result, i, outcome, jitter);
    if (!outcome->no_request)
        record_health(result, health,
                      outcome->verdict == VERDICT_RETRY || outcome->verdict == VERDICT_REJECTED);
    if (delivery->memo_key)
        record_memo(result);
    record_edits(result);
    settle(result);
}

void result_drop(struct db *db, const struct delivery *delivery, const char *reason)
{
    struct arena *arena = delivery->job->arena;
    const struct store_item *item = delivery->job->items;
    const struct notice *notice = delivery->notices;
    struct result *result = result_new(db, delivery, reason);
    result->is_dropped = true;
    job_add_settlement(arena, &result->commit, item, STORE_DONE)->note =
        history_note(arena, notice->id, clock_now(), item->attempts, "dropped", reason);
    record_report(result, 0, STORE_DONE);
    record_withdrawal(result);
    record_departure(result, 0, STORE_DONE);
    metrics_add(METRIC_ATTEMPTS, result->destination->name, "dropped", 1);
    log_info("dropped", "event", notice->event.id, "destination", result->destination->name, "rule",
             notice->rule, "reason", reason);
    settle(result);
}
