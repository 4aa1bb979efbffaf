/* Retrying and discarding dead deliveries. */
#include <string.h>

#include "routes.h"

struct dead_letter {
    struct call *call;
    bool retry;
    struct db *home; /* where the item is */
    struct store_item item;
    const char *destination;

    struct store_commit commit;
    const char *why_not; /* it was to be retried */
};

static void prepare(struct ledger *ledger, struct store_commit *commit, void *context)
{
    struct dead_letter *dead_letter = context;
    bool in_two_steps = dead_letter->retry && dead_letter->home->is_spool;
    /* For an item in the spool, Redis's problems decide, and a second commit in the spool acts on
     * that. */
    dead_letter->commit = (struct store_commit){0};
    dead_letter->why_not =
        dead_letter_prepare(dead_letter->call->arena, ledger, &dead_letter->item,
                            dead_letter->retry, in_two_steps ? &dead_letter->commit : commit);
}

static void on_done(const struct store_reply *reply, void *context)
{
    const struct dead_letter *dead_letter = context;
    struct call *call = dead_letter->call;
    if (call_failed(call, reply))
        return;
    db_notify(dead_letter->home, &dead_letter->commit);
    const char *outcome = dead_letter->retry && !dead_letter->why_not ? "requeued" : "discarded";
    log_info(outcome, "delivery", call->operand, "destination", dead_letter->destination, "peer",
             call->request->peer, "reason", dead_letter->why_not);
    json_open(&call->out, NULL, '{');
    json_put_string(&call->out, "id", call->operand);
    json_put_string(&call->out, "outcome", outcome);
    json_put_string(&call->out, "reason", dead_letter->why_not);
    json_close(&call->out, '}');
    call_answer(call);
}

static void on_judged(const struct store_reply *reply, void *context)
{
    struct dead_letter *dead_letter = context;
    if (!call_failed(dead_letter->call, reply))
        store_commit(dead_letter->home->store, &dead_letter->commit, on_done, dead_letter);
}

/* Until Redis has learned all that the spool knows, an open problem could pass for a closed one. */
static void on_spool_queues(const struct store_reply *reply, void *context)
{
    struct dead_letter *dead_letter = context;
    if (call_failed(dead_letter->call, reply))
        return;
    for (size_t i = 0; i < reply->queues.count; i++) {
        const struct store_queue *queue = &reply->queues.items[i];
        if (text_equal(queue->name, QUEUE_REPLAY) && queue->pending > 0) {
            call_refuse(dead_letter->call, 503, "Redis has yet to catch up with this replica");
            return;
        }
    }
    db_transact(pipeline_db(dead_letter->call->admin->pipeline), prepare, on_judged, dead_letter);
}

static void on_found(const struct store_reply *reply, void *context)
{
    struct dead_letter *dead_letter = context;
    struct call *call = dead_letter->call;
    if (call_failed(call, reply))
        return;
    const struct store_item *item = reply->items.count ? reply->items.items : NULL;
    if (!item || !text_starts_with(item->queue, QUEUE_OF_DESTINATION)) {
        call_refuse(call, 404, "no delivery has that id");
        return;
    }

    dead_letter->item = dead_letter_keep(call->arena, item);
    dead_letter->destination = dead_letter->item.queue + strlen(QUEUE_OF_DESTINATION);
    struct notice notice;
    struct error error;
    bool readable = notice_decode(call->arena, item->body, &notice, &error);
    struct tf_event event = readable ? notice.event : tf_event_of(KIND_OTHER);
    if (!call_allows_delivery(call, dead_letter->destination, &event))
        call_refuse(call, 404, "no delivery has that id");
    else if (!item->dead)
        call_refuse(call, 409, "the delivery is not dead: it is still being tried");
    else if (dead_letter->retry && !readable)
        call_refuse(call, 409, "it can only be discarded: %s", error.text);
    else if (dead_letter->retry && dead_letter->home->is_spool)
        store_queues(dead_letter->home->store, on_spool_queues, dead_letter);
    else
        db_transact(dead_letter->home, prepare, on_done, dead_letter);
}

static void find(struct call *call, bool retry)
{
    bool spooled = text_starts_with(call->operand, SPOOL_ID_PREFIX);
    struct dead_letter *dead_letter = ARENA_NEW(call->arena, struct dead_letter);
    *dead_letter = (struct dead_letter){
        .call = call,
        .retry = retry,
        .home = admin_db(call->admin, spooled),
    };
    int64_t id;
    if (dead_letter->home &&
        call_parse_number(call->operand + (spooled ? strlen(SPOOL_ID_PREFIX) : 0), &id))
        store_find(dead_letter->home->store, id, on_found, dead_letter);
    else
        call_refuse(call, 404, "no delivery has that id");
}

void dead_retry(struct call *call)
{
    find(call, true);
}

void dead_discard(struct call *call)
{
    find(call, false);
}
