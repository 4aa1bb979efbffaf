/* Choosing what to lease: the due heads of lanes as far as the rate allows, or everything at once.
 * Nothing here writes, so deliveries go on while the disk is full. */
#include <string.h>
#include <sys/param.h>

#include "sqlite_database.h"

#define BURST_US 10000

/* is_out(queue, id, lane), for SQL. */
static void is_out(sqlite3_context *call, int count, sqlite3_value **values)
{
    (void)count;
    const struct database *db = sqlite3_user_data(call);
    const struct queue *queue = table_get(&db->queues, (const char *)sqlite3_value_text(values[0]));
    sqlite3_result_int(call, queues_is_out(queue, sqlite3_value_int64(values[1]),
                                           (const char *)sqlite3_value_text(values[2])));
}

void lease_define_functions(struct database *db)
{
    CHECK(sqlite3_create_function(db->sql.handle, "is_out", 3, SQLITE_UTF8, db, is_out, NULL,
                                  NULL) == SQLITE_OK);
}

/* When the queue's pause and rate let the next item go. */
static int64_t opens_at(const struct queue *queue, int64_t interval_us)
{
    int64_t slot = interval_us ? (queue->last_slot_us + interval_us + 999) / 1000 : 0;
    return MAX(slot, queue->paused_until);
}

/* The next slot is one interval after the last, even if this lease came a little late. After a
 * longer rest the slots start anew, with as many whole intervals in hand as fit in the burst. */
static void use_slot(struct queue *queue, const struct store_lease *request, int64_t now)
{
    int64_t interval_us = request->interval_us, earned_us = BURST_US + request->burst * interval_us;
    if (!interval_us)
        return;
    queue->last_slot_us += interval_us;
    if (queue->last_slot_us < now * 1000 - earned_us)
        queue->last_slot_us = now * 1000 - earned_us / interval_us * interval_us;
}

/* A shared rate is kept as a queue that holds nothing, and so is never saved. */
static struct queue *shared_queue(struct database *db, const struct store_shared_rate *rate)
{
    return queues_get(db, arena_printf(db->arena, "shared/%s", rate->name.text));
}

/* Gives the time of the queue's turn. If that has come, the turn is used up. */
static int64_t take_turn(struct database *db, struct queue *queue,
                         const struct store_shared_rate *rate, int64_t now)
{
    if (queue->turn_us < now * 1000 - STORE_TURN_LAPSE_US) {
        struct queue *shared = shared_queue(db, rate);
        int64_t earliest_us = now * 1000 - BURST_US - rate->burst * rate->interval_us;
        shared->last_slot_us = MAX(shared->last_slot_us + rate->interval_us, earliest_us);
        queue->turn_us = shared->last_slot_us;
    }
    int64_t turn = (queue->turn_us + 999) / 1000;
    if (turn <= now)
        queue->turn_us = 0;
    return turn;
}

static void refund(struct database *db, struct queue *queue, const struct store_lease *request)
{
    queue->last_slot_us -= request->refund * request->interval_us;
    if (request->shared.interval_us)
        shared_queue(db, &request->shared)->last_slot_us -=
            request->refund * request->shared.interval_us;
}

/* Walks all the lanes that are open to gathering at once, always taking the oldest item next. */
static sqlite3_stmt *query_gatherable(struct database *db, const struct queue *queue, size_t limit)
{
    return SQL_QUERY(&db->sql,
                     "WITH RECURSIVE gathered (id, lane) AS ("
                     "  SELECT * FROM (SELECT id, lane FROM items INDEXED BY items_by_state"
                     "    WHERE queue = ?1 AND dead = 0 AND head = 1 AND NOT is_out(?1, id, lane)"
                     "    ORDER BY id LIMIT ?2)"
                     "  UNION ALL"
                     "  SELECT next.id, next.lane FROM gathered JOIN items AS next ON next.id ="
                     "    (SELECT id FROM items INDEXED BY items_by_lane WHERE queue = ?1"
                     "     AND lane = gathered.lane AND dead = 0 AND id > gathered.id ORDER BY id)"
                     "  WHERE NOT next.solo ORDER BY 1 LIMIT ?2)"
                     "SELECT id FROM gathered",
                     TEXT(queue->name), INT(limit));
}

static bool gather(struct database *db, struct queue *queue, size_t over, struct store_reply *reply)
{
    if (!over || (size_t)queue->pending - queue->leases.count <= over)
        return false;
    ARRAY(int64_t) ids = {0};
    sqlite3_stmt *row =
        query_gatherable(db, queue, over < STORE_GATHER_ITEMS ? STORE_GATHER_ITEMS : over + 1);
    while (sql_next(&db->sql, row))
        *ARRAY_ADD(db->arena, &ids) = sqlite3_column_int64(row, 0);
    if (ids.count <= over)
        return false;

    size_t bytes = 0;
    for (size_t i = 0; i < ids.count && i < STORE_GATHER_ITEMS; i++) {
        struct store_item *item = items_read(db, ids.items[i], reply);
        if (!item)
            break;
        bytes += strlen(item->body);
        if (i > 0 && bytes > STORE_GATHER_BYTES) {
            reply->items.count--;
            break;
        }
        queues_grant(db, queue, item);
    }
    return true;
}

/* Moves on to a head that can be leased once it is due. */
static bool next_free_head(struct database *db, const struct queue *queue, sqlite3_stmt *heads)
{
    while (sql_next(&db->sql, heads)) {
        int64_t id = sqlite3_column_int64(heads, 0);
        if (!queues_find_lease(queue, id) && !queues_is_out(queue, id, sql_text(heads, 2)))
            return true;
    }
    return false;
}

void lease_items(struct database *db, const struct store_lease *request, struct store_reply *reply)
{
    struct queue *queue = queues_get(db, request->queue);
    int64_t now = db->counters.now;
    reply->depth = queue->pending;
    reply->wait = NEVER;
    if (request->refund)
        refund(db, queue, request);
    if ((size_t)queue->pending == queue->leases.count)
        return;

    sqlite3_stmt *heads = SQL_QUERY(&db->sql,
                                    "SELECT id, due, lane FROM items INDEXED BY heads_by_due"
                                    " WHERE queue = ? AND head > 0 ORDER BY due, id",
                                    TEXT(queue->name));
    while (next_free_head(db, queue, heads)) {
        int64_t id = sqlite3_column_int64(heads, 0), ready = sqlite3_column_int64(heads, 1);
        if (ready < opens_at(queue, request->interval_us))
            ready = opens_at(queue, request->interval_us);

        bool may_go = ready <= now && !reply->gathered && reply->items.count < request->limit;
        if (may_go && request->shared.interval_us) {
            if (reply->items.count == 0)
                ready = take_turn(db, queue, &request->shared, now);
            may_go = reply->items.count == 0 && ready <= now;
        }
        if (may_go && reply->items.count == 0 && gather(db, queue, request->gather_over, reply)) {
            reply->gathered = true;
            sqlite3_reset(heads); /* to learn the wait from what is left */
        } else if (may_go) {
            struct store_item *item = items_read(db, id, reply);
            if (item)
                queues_grant(db, queue, item);
        } else {
            reply->wait = ready == NEVER ? NEVER : ready > now ? ready - now : 0;
            break;
        }
        use_slot(queue, request, now);
    }
    sqlite3_reset(heads);
}
