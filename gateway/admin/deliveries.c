/* Listing what is queued or dead: queue by queue, in the main store and then in the spool. A cursor
 * is "STORE ID QUEUE", of the last item given. */
#include <inttypes.h>
#include <string.h>

#include "routes.h"
#include "tfbell/gateway/clock.h"

#define ROUND_ITEMS 100

struct delivery_listing {
    struct call *call;
    bool dead;
    const char *only; /* the one queue that is wanted, or NULL */
    size_t room;

    bool in_spool;
    struct strings queues; /* of that store, in order */
    const char *queue;
    int64_t after;
};

static struct store *store_in_hand(const struct delivery_listing *listing)
{
    return admin_db(listing->call->admin, listing->in_spool)->store;
}

static void write_outline(struct buffer *out, const struct tf_event *event)
{
    json_open(out, "event", '{');
    json_put_string(out, "id", event->id);
    json_put_string(out, "kind", kind_names[event->kind]);
    json_put_string(out, "severity", severity_names[event->severity]);
    json_put_string(out, "title", event->title);
    json_put_string(out, "workspace", event->workspace);
    json_put_string(out, "team", event->team);
    json_put_string(out, "run_id", event->run_id);
    json_put_string(out, "url", event->url);
    json_close(out, '}');
}

/* `notice` is NULL if the item is damaged. */
static void write_item(const struct delivery_listing *listing, const struct store_item *item,
                       const struct notice *notice)
{
    struct buffer *out = &listing->call->out;
    struct arena *arena = listing->call->arena;
    int64_t now = clock_now();

    json_open(out, NULL, '{');
    json_put_string(
        out, "id",
        arena_printf(arena, "%s%" PRId64, listing->in_spool ? SPOOL_ID_PREFIX : "", item->id));
    json_put_string(out, "destination", listing->queue + strlen(QUEUE_OF_DESTINATION));
    json_put_string(out, "state", listing->dead ? "dead" : "pending");
    json_put_int(out, "attempts", item->attempts);
    json_put_string(out, "error", item->error);
    json_put_time(out, "queued", now - item->age);
    call_put_time(listing->call, "next_attempt", listing->dead ? NEVER : now + item->wait);
    json_put_string(out, "rule", notice ? notice->rule : NULL);
    if (notice)
        write_outline(out, &notice->event);
    else
        json_put_string(out, "event", NULL);
    json_close(out, '}');
}

/* False if the item is wanted and there is no room for it. */
static bool take(struct delivery_listing *listing, const struct store_item *item)
{
    struct arena *arena = arena_new();
    struct notice notice;
    struct error ignored;
    bool readable = notice_decode(arena, item->body, &notice, &ignored);
    struct tf_event event = readable ? notice.event : tf_event_of(KIND_OTHER);
    struct filter asked = listing->call->filter;
    asked.own = NULL; /* for messages, call_allows_delivery has the say */
    bool is_wanted = call_allows_delivery(listing->call,
                                          listing->queue + strlen(QUEUE_OF_DESTINATION), &event) &&
                     filter_takes(&asked, &event);
    bool fits = listing->room > 0;
    if (is_wanted && fits) {
        write_item(listing, item, readable ? &notice : NULL);
        listing->room--;
    }
    arena_free(arena);
    return fits || !is_wanted;
}

static void open_next_queue(struct delivery_listing *listing);
static store_done on_items;

static void read_on(struct delivery_listing *listing)
{
    store_browse(store_in_hand(listing), listing->queue, listing->dead, listing->after, ROUND_ITEMS,
                 on_items, listing);
}

static void on_items(const struct store_reply *reply, void *context)
{
    struct delivery_listing *listing = context;
    struct call *call = listing->call;
    if (call_failed(call, reply))
        return;
    for (size_t i = 0; i < reply->items.count; i++) {
        if (!take(listing, &reply->items.items[i])) {
            call_answer_list(call, arena_printf(call->arena, "%d %" PRId64 " %s", listing->in_spool,
                                                listing->after, listing->queue));
            return;
        }
        listing->after = reply->items.items[i].id;
    }
    if (reply->items.count == ROUND_ITEMS)
        read_on(listing);
    else
        open_next_queue(listing);
}

static void on_queues(const struct store_reply *reply, void *context)
{
    struct delivery_listing *listing = context;
    struct arena *arena = listing->call->arena;
    if (call_failed(listing->call, reply))
        return;
    for (size_t i = 0; i < reply->queues.count; i++) {
        const struct store_queue *queue = &reply->queues.items[i];
        if (text_starts_with(queue->name, QUEUE_OF_DESTINATION) &&
            (listing->dead ? queue->dead : queue->pending) > 0 &&
            (!listing->only || text_equal(listing->only, queue->name)) &&
            strcmp(queue->name, listing->queue) >= 0)
            strings_add(arena, &listing->queues, arena_strdup(arena, queue->name));
    }
    open_next_queue(listing);
}

static void open_next_queue(struct delivery_listing *listing)
{
    if (listing->queues.count > 0) {
        const char *queue = *listing->queues.items++;
        listing->queues.count--;
        if (!text_equal(queue, listing->queue))
            listing->after = 0;
        listing->queue = queue;
        read_on(listing);
    } else if (!listing->in_spool && pipeline_spool(listing->call->admin->pipeline)) {
        listing->in_spool = true;
        listing->queues = (struct strings){0};
        listing->queue = "";
        store_queues(store_in_hand(listing), on_queues, listing);
    } else {
        call_answer_list(listing->call, NULL);
    }
}

static bool read_cursor(struct delivery_listing *listing)
{
    char *rest = arena_strdup(listing->call->arena, listing->call->cursor);
    listing->in_spool = text_equal(strsep(&rest, " "), "1");
    const char *after = strsep(&rest, " ");
    listing->queue = rest;
    return rest && call_parse_number(after, &listing->after) &&
           admin_db(listing->call->admin, listing->in_spool);
}

void deliveries_list(struct call *call)
{
    const char *state = text_or(call_parameter(call, "state"), "pending");
    const char *only = call_parameter(call, "destination");
    struct delivery_listing *listing = ARENA_NEW(call->arena, struct delivery_listing);
    *listing = (struct delivery_listing){
        .call = call,
        .dead = text_equal(state, "dead"),
        .only = only ? arena_printf(call->arena, QUEUE_OF_DESTINATION "%s", only) : NULL,
        .room = call->limit,
        .in_spool = call->in_spool,
        .queue = "",
    };
    if (!listing->dead && !text_equal(state, "pending")) {
        call_refuse(call, 400, "\"state\" must be pending or dead");
    } else if (call->cursor && !read_cursor(listing)) {
        call_refuse_cursor(call);
    } else {
        call_open_list(call);
        store_queues(store_in_hand(listing), on_queues, listing);
    }
}
