/* Retrying and discarding dead deliveries. */
#include <string.h>

#include "routes.h"
#include "tfbell/gateway/dead_letter.h"

struct burial {
    struct call *call;
    bool retry;
    struct depot *home; /* where the item is */
    struct store_item item;
    const char *destination;

    struct store_commit commit;
    const char *why_not; /* it was to be retried */
};

static void prepare(struct ledger *ledger, struct store_commit *commit, void *context)
{
    struct burial *burial = context;
    enum burial_wish wish = !burial->retry           ? BURIAL_DISCARD
                            : burial->home->is_spool ? BURIAL_RETRY_SPOOLED
                                                     : BURIAL_RETRY;
    /* Problems are in Redis even when the item is not, and then it takes a second commit. */
    burial->commit = (struct store_commit){0};
    burial->why_not = burial_prepare(burial->call->arena, ledger, &burial->item, wish,
                                     wish == BURIAL_RETRY_SPOOLED ? &burial->commit : commit);
}

static void on_done(const struct store_reply *reply, void *context)
{
    const struct burial *burial = context;
    struct call *call = burial->call;
    if (call_failed(call, reply))
        return;
    depot_notify(burial->home, &burial->commit);
    const char *outcome = burial->retry && !burial->why_not ? "requeued" : "discarded";
    log_info(outcome, "delivery", call->operand, "destination", burial->destination, "peer",
             call->request->peer, "reason", burial->why_not);
    json_open(&call->out, NULL, '{');
    json_put_string(&call->out, "id", call->operand);
    json_put_string(&call->out, "outcome", outcome);
    json_put_string(&call->out, "reason", burial->why_not);
    json_close(&call->out, '}');
    call_answer(call);
}

static void on_judged(const struct store_reply *reply, void *context)
{
    struct burial *burial = context;
    if (!call_failed(burial->call, reply))
        store_commit(burial->home->store, &burial->commit, on_done, burial);
}

/* Until Redis has learned all that the spool knows, an open problem could pass for a closed one. */
static void on_spool_queues(const struct store_reply *reply, void *context)
{
    struct burial *burial = context;
    if (call_failed(burial->call, reply))
        return;
    for (size_t i = 0; i < reply->queues.count; i++) {
        const struct store_queue *queue = &reply->queues.items[i];
        if (text_equal(queue->name, QUEUE_REPLAY) && queue->pending > 0) {
            call_refuse(burial->call, 503, "Redis has yet to catch up with this replica");
            return;
        }
    }
    depot_transact(pipeline_depot(burial->call->admin->pipeline), prepare, on_judged, burial);
}

static void keep_item(struct burial *burial, const struct store_item *item)
{
    struct arena *arena = burial->call->arena;
    burial->item = (struct store_item){
        .id = item->id,
        .queue = arena_strdup(arena, item->queue),
        .lane = arena_strdup(arena, item->lane),
        .body = arena_strdup(arena, item->body),
        .entry = item->entry,
    };
    burial->destination = burial->item.queue + strlen(QUEUE_OF_DESTINATION);
}

static void on_found(const struct store_reply *reply, void *context)
{
    struct burial *burial = context;
    struct call *call = burial->call;
    if (call_failed(call, reply))
        return;
    const struct store_item *item = reply->items.count ? reply->items.items : NULL;
    if (!item || !text_starts_with(item->queue, QUEUE_OF_DESTINATION)) {
        call_refuse(call, 404, "no delivery has that id");
        return;
    }

    keep_item(burial, item);
    struct notice notice;
    struct error error;
    if (!item->dead)
        call_refuse(call, 409, "the delivery is not dead: it is still being tried");
    else if (burial->retry && !notice_decode(call->arena, item->body, &notice, &error))
        call_refuse(call, 409, "it can only be discarded: %s", error.text);
    else if (burial->retry && burial->home->is_spool)
        store_queues(burial->home->store, on_spool_queues, burial);
    else
        depot_transact(burial->home, prepare, on_done, burial);
}

static void find(struct call *call, bool retry)
{
    bool spooled = text_starts_with(call->operand, SPOOL_ID_PREFIX);
    struct burial *burial = ARENA_NEW(call->arena, struct burial);
    *burial = (struct burial){
        .call = call,
        .retry = retry,
        .home = admin_depot(call->admin, spooled),
    };
    int64_t id;
    if (burial->home &&
        call_parse_number(call->operand + (spooled ? strlen(SPOOL_ID_PREFIX) : 0), &id))
        store_find(burial->home->store, id, on_found, burial);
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
