/* Queued items on disk. The head of each lane is marked, and only heads are indexed by when they
 * are due, so that a lease costs the same however many items wait behind them. */
#include "sqlite_database.h"

#define DROP_ITEMS 8
#define IN_LANE "items INDEXED BY items_by_lane WHERE queue = ?1 AND lane = ?2 AND dead = 0"
#define IN_STATE "SELECT id FROM items INDEXED BY items_by_state WHERE queue = ?1 AND id > ?2"

void items_push(struct database *db, const struct store_push *push, int64_t entry)
{
    bool behind = push->lane && SQL_NUMBER(&db->sql, "SELECT id FROM " IN_LANE, TEXT(push->queue),
                                           TEXT(push->lane));
    int64_t id = ++db->counters.item;
    SQL_RUN(&db->sql, "INSERT INTO items VALUES (?, ?, ?, ?, ?, 0, ?, ?, 0, ?, NULL, NULL, ?)",
            INT(id), TEXT(push->queue), TEXT(push->lane), INT(behind ? 0 : 1 + push->solo),
            INT(push->solo), INT(database_after(db, push->delay)), INT(db->counters.now),
            INT(entry), TEXT(push->body));
    struct queue *queue = queues_get(db, push->queue);
    queue->pending++;
    queue->changed = true;
}

static struct sqlite_lease *lease_of(struct database *db, const struct store_settlement *settlement)
{
    struct sqlite_lease *lease =
        queues_find_lease(queues_get(db, settlement->queue), settlement->id);
    bool proven = lease && lease->proof == settlement->lease && lease->proof <= db->last_kept_lease;
    return proven ? lease : NULL;
}

bool items_can_settle(struct database *db, const struct store_settlement *settlement)
{
    if (settlement->fate != STORE_DISCARD)
        return lease_of(db, settlement) != NULL;
    return SQL_NUMBER(&db->sql, "SELECT dead FROM items WHERE id = ? AND queue = ?",
                      INT(settlement->id), TEXT(settlement->queue)) != 0;
}

static int64_t remove_item(struct database *db, int64_t id)
{
    return SQL_RUN(&db->sql, "DELETE FROM items WHERE id = ?", INT(id));
}

static void update_item(struct database *db, const struct store_settlement *settlement)
{
    bool dead = settlement->fate == STORE_DEAD;
    SQL_RUN(
        &db->sql,
        "UPDATE items SET dead = ?2, head = head * (NOT ?2), due = ?3, attempts = attempts + ?4,"
        "  progress = coalesce(?5, progress), error = coalesce(?6, error) WHERE id = ?1",
        INT(settlement->id), INT(dead), INT(database_after(db, dead ? 0 : settlement->delay)),
        INT(settlement->fate != STORE_RELEASE), TEXT(settlement->progress),
        TEXT(settlement->error));
}

static void mark_next_head(struct database *db, const struct sqlite_lease *lease)
{
    int64_t next = lease->lane ? SQL_NUMBER(&db->sql, "SELECT id FROM " IN_LANE " ORDER BY id",
                                            TEXT(lease->queue->name), TEXT(lease->lane))
                               : 0;
    if (next)
        SQL_RUN(&db->sql, "UPDATE items SET head = 1 + solo WHERE id = ? AND head = 0", INT(next));
}

/* This and end_lease give the item's log entry. They do nothing for an item that the commit names
 * twice. */
static int64_t discard(struct database *db, struct queue *queue, int64_t id)
{
    int64_t entry = SQL_NUMBER(&db->sql, "SELECT entry FROM items WHERE id = ?", INT(id));
    queue->dead -= remove_item(db, id);
    return entry;
}

static int64_t end_lease(struct database *db, const struct store_settlement *settlement)
{
    struct sqlite_lease *lease = lease_of(db, settlement);
    if (!lease)
        return 0;
    if (settlement->fate == STORE_DONE)
        remove_item(db, lease->id);
    else
        update_item(db, settlement);

    if (settlement->fate == STORE_DONE || settlement->fate == STORE_DEAD) {
        lease->queue->pending--;
        lease->queue->dead += settlement->fate == STORE_DEAD;
        mark_next_head(db, lease);
    }
    queues_settle(db, lease);
    return lease->entry;
}

void items_settle(struct database *db, const struct store_settlement *settlement)
{
    struct queue *queue = queues_get(db, settlement->queue);
    queue->changed = true;
    if (settlement->pause > 0 && queue->paused_until < database_after(db, settlement->pause))
        queue->paused_until = database_after(db, settlement->pause);

    int64_t entry = settlement->fate == STORE_DISCARD ? discard(db, queue, settlement->id)
                                                      : end_lease(db, settlement);
    if (entry && settlement->note)
        history_add_note(db, entry, settlement->note);
}

int64_t items_drop_dead(struct database *db, const char *name)
{
    struct queue *queue = queues_get(db, name);
    int64_t dropped = SQL_RUN(&db->sql,
                              "DELETE FROM items WHERE id IN (" IN_STATE
                              " AND dead = 1 AND head = 0 ORDER BY id LIMIT ?3)",
                              TEXT(name), INT(0), INT(DROP_ITEMS));
    queue->dead -= dropped;
    queue->changed = true;
    return dropped;
}

struct store_item *items_read(struct database *db, int64_t id, struct store_reply *reply)
{
    sqlite3_stmt *row =
        SQL_QUERY(&db->sql,
                  "SELECT queue, lane, dead, due, pushed, attempts, entry, progress, error, body"
                  " FROM items WHERE id = ?",
                  INT(id));
    if (!sql_next(&db->sql, row))
        return NULL;
    int64_t now = db->counters.now;
    int64_t due = sqlite3_column_int64(row, 3), pushed = sqlite3_column_int64(row, 4);
    struct store_item *item = ARRAY_ADD(db->arena, &reply->items);
    *item = (struct store_item){
        .id = id,
        .queue = sql_copy(db->arena, row, 0),
        .lane = sql_copy(db->arena, row, 1),
        .dead = sqlite3_column_int(row, 2),
        .wait = due > now ? due - now : 0,
        .age = now > pushed ? now - pushed : 0,
        .attempts = sqlite3_column_int64(row, 5),
        .entry = sqlite3_column_int64(row, 6),
        .progress = sql_copy(db->arena, row, 7),
        .error = sql_copy(db->arena, row, 8),
        .body = text_or(sql_copy(db->arena, row, 9), ""),
    };
    sqlite3_reset(row);
    return item;
}

void items_browse(struct database *db, const char *queue, bool dead, int64_t after, size_t limit,
                  struct store_reply *reply)
{
    /* Three runs of the index, each in order already, which SQLite merges without sorting. */
    sqlite3_stmt *row = SQL_QUERY(&db->sql,
                                  IN_STATE " AND dead = ?3 AND head = 0 UNION ALL " /**/
                                  IN_STATE " AND dead = ?3 AND head = 1 UNION ALL " /**/
                                  IN_STATE " AND dead = ?3 AND head = 2 ORDER BY id",
                                  TEXT(queue), INT(after), INT(dead));
    while (reply->items.count < limit && sql_next(&db->sql, row))
        items_read(db, sqlite3_column_int64(row, 0), reply);
    sqlite3_reset(row);
}
