/* From a queue of edits to the sender. An edit notifies nobody and has a tighter limit than a post,
 * so it waits in a queue of its own, one for each token. The destination's type renders and judges
 * it as it does a notice, and renders nothing for one that a later edit has overtaken. */
#include "deliverer.h"
#include "result.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/log.h"

/* Slack's chat.update takes 50 calls a minute for each token: ten at once, and forty more. */
static const struct consumer_pace paced = {.concurrency = 1, .interval_us = 1500000, .burst = 9};
static const struct consumer_pace unpaced = {.concurrency = 1};

/* An edit on its way, in its job's arena. */
struct edit_task {
    struct deliverers *deliverers;
    struct job *job;
    struct notice notice;
    struct attempt attempt;
    struct strings memo_key;
};

static void on_outcome(const struct outcome *outcome, void *context)
{
    struct edit_task *task = context;
    struct job *job = task->job;
    const struct destination *destination = task->attempt.destination;
    const char *event = task->notice.event.id;
    int64_t give_up = destination->retry.give_up;

    if (outcome->verdict == VERDICT_MORE && consumer_is_closed(job->consumer)) {
        job_postpone(job);
    } else if (outcome->verdict == VERDICT_MORE) {
        sender_send(task->deliverers->sender, &task->attempt, on_outcome, task);
    } else if (outcome->verdict == VERDICT_SENT) {
        log_info(outcome->no_request ? "edit overtaken" : "edited", "event", event, "destination",
                 destination->name);
        if (outcome->no_request)
            job_refund_rate(job);
        JOB_SETTLE(job, STORE_DONE);
    } else if (outcome->verdict == VERDICT_RETRY && (give_up == 0 || job->items->age < give_up)) {
        log_warning("edit postponed", "event", event, "destination", destination->name, "reason",
                    outcome->reason);
        if (task->deliverers->draining)
            consumer_set_pace(job->consumer, (struct consumer_pace){0});
        JOB_SETTLE(job, STORE_RETRY,
                   .delay = result_retry_delay(&destination->retry, job->items, 0),
                   .pause = outcome->pause);
    } else {
        log_warning("edit given up", "event", event, "destination", destination->name, "reason",
                    outcome->reason);
        JOB_SETTLE(job, STORE_DONE);
    }
}

static void on_memo(const struct store_reply *reply, void *context)
{
    struct edit_task *task = context;
    if (reply->status != STORE_OK || consumer_is_closed(task->job->consumer)) {
        job_postpone(task->job);
        return;
    }
    task->attempt.memo = sender_tree(task->job->arena, reply->records.items[0].value);
    task->attempt.now = clock_now();
    sender_send(task->deliverers->sender, &task->attempt, on_outcome, task);
}

static void edit(struct job *job, void *context)
{
    struct deliverers *deliverers = context;
    struct arena *arena = job->arena;
    struct config *config = deliverers->db->config;
    config_release_with(arena, config_retain(config));

    const cJSON *body = sender_tree(arena, job->items->body);
    const char *name = text_or(json_string(body, "destination"), "");
    const struct destination *destination = config_destination(config, name);
    struct edit_task *task = ARENA_NEW(arena, struct edit_task);
    *task = (struct edit_task){.deliverers = deliverers, .job = job};
    struct error error;
    bool can_edit = destination && result_edit_queue(arena, destination);
    if (!can_edit ||
        !notice_decode(arena, text_or(json_string(body, "notice"), ""), &task->notice, &error)) {
        log_warning("edit given up", "destination", name, "reason",
                    can_edit ? error.text : "the rule file no longer gives it a token");
        job_refund_rate(job);
        JOB_SETTLE(job, STORE_DONE);
        return;
    }
    task->attempt = (struct attempt){
        .arena = arena,
        .destination = destination,
        .notice = &task->notice,
        .progress = sender_tree(arena, json_string(body, "progress")),
    };
    strings_add(arena, &task->memo_key, text_or(json_string(body, "memo"), ""));
    store_get(deliverers->db->store, &task->memo_key, on_memo, task);
}

/* An edit names its destination, so those queued under an earlier token go with the new one. */
static void adopt_old_queues(const struct store_reply *reply, void *context)
{
    struct deliverers *deliverers = context;
    struct db *db = deliverers->db;
    for (size_t i = 0; i < reply->queues.count && !db->closing; i++) {
        const char *queue = reply->queues.items[i].name;
        if (text_starts_with(queue, QUEUE_OF_EDITS) && !table_get(&db->consumers, queue))
            consumer_set_pace(db_consume(db, queue, edit, deliverers), paced);
    }
}

static void set_paces(struct deliverers *deliverers, bool with_rate)
{
    const struct config *config = deliverers->db->config;
    struct arena *arena = arena_new();
    for (size_t i = 0; i < config->destinations.count; i++) {
        const struct destination *destination = &config->destinations.items[i];
        const char *queue = result_edit_queue(arena, destination);
        if (queue && (destination->interval_us > 0) == with_rate)
            consumer_set_pace(db_consume(deliverers->db, queue, edit, deliverers),
                              with_rate ? paced : unpaced);
    }
    arena_free(arena);
}

void editors_configure(struct deliverers *deliverers)
{
    /* A token's edits are paced unless all of its destinations have `rate: off`. */
    set_paces(deliverers, false);
    set_paces(deliverers, true);
    store_queues(deliverers->db->store, adopt_old_queues, deliverers);
}
