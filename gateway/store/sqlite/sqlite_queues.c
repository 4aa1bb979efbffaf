/* What is known of each queue in memory: its counts, written once a transaction, and its leases,
 * never written. Memory grows with the items that are out, not with those that wait. */
#include <stdlib.h>

#include "sqlite_database.h"

struct queue *queues_get(struct database *db, const char *name)
{
    struct queue *queue = table_get(&db->queues, name);
    if (!queue) {
        queue = xcalloc(1, sizeof *queue);
        queue->name = xstrdup(name);
        table_put(&db->queues, name, queue);
    }
    if (queue->loaded)
        return queue;

    queue->loaded = true;
    queue->pending = queue->dead = queue->paused_until = 0;
    sqlite3_stmt *row = SQL_QUERY(
        &db->sql, "SELECT pending, dead, paused_until FROM queues WHERE name = ?", TEXT(name));
    while (sql_next(&db->sql, row)) {
        queue->pending = sqlite3_column_int64(row, 0);
        queue->dead = sqlite3_column_int64(row, 1);
        queue->paused_until = sqlite3_column_int64(row, 2);
    }
    return queue;
}

void queues_list(struct database *db, struct store_reply *reply)
{
    queues_save(db);
    /* The oldest pending item is always the head of a lane. */
    sqlite3_stmt *row = SQL_QUERY(
        &db->sql,
        "SELECT name, pending, dead, (SELECT max(0, ? - min(pushed)) FROM items WHERE id IN ("
        "  (SELECT min(id) FROM items WHERE queue = name AND dead = 0 AND head = 1),"
        "  (SELECT min(id) FROM items WHERE queue = name AND dead = 0 AND head = 2)))"
        " FROM queues WHERE pending + dead > 0 ORDER BY name",
        INT(db->counters.now));
    while (sql_next(&db->sql, row)) {
        struct store_queue *queue = ARRAY_ADD(db->arena, &reply->queues);
        queue->name = sql_copy(db->arena, row, 0);
        queue->pending = sqlite3_column_int64(row, 1);
        queue->dead = sqlite3_column_int64(row, 2);
        queue->oldest_age = sqlite3_column_int64(row, 3);
    }
}

/* ---- Leases. */

struct id_key {
    char text[17];
};

static struct id_key key_of(int64_t id)
{
    struct id_key key = {{0}};
    char *digit = key.text;
    for (uint64_t rest = (uint64_t)id; rest; rest >>= 4)
        *digit++ = (char)('a' + (rest & 15));
    return key;
}

struct sqlite_lease *queues_find_lease(const struct queue *queue, int64_t id)
{
    return table_get(&queue->leases, key_of(id).text);
}

bool queues_is_out(const struct queue *queue, int64_t id, const char *lane)
{
    return lane ? table_get(&queue->lanes, lane) != NULL : queues_find_lease(queue, id) != NULL;
}

static void hold(struct sqlite_lease *lease)
{
    struct queue *queue = lease->queue;
    table_put(&queue->leases, key_of(lease->id).text, lease);
    if (!lease->lane)
        return;
    size_t *out = table_get(&queue->lanes, lease->lane);
    if (!out) {
        out = xcalloc(1, sizeof *out);
        table_put(&queue->lanes, lease->lane, out);
    }
    ++*out;
}

static void let_go(struct sqlite_lease *lease)
{
    struct queue *queue = lease->queue;
    table_remove(&queue->leases, key_of(lease->id).text);
    size_t *out = lease->lane ? table_get(&queue->lanes, lease->lane) : NULL;
    if (out && --*out == 0)
        free(table_remove(&queue->lanes, lease->lane));
}

static void free_lease(void *value)
{
    struct sqlite_lease *lease = value;
    free(lease->lane);
    free(lease);
}

void queues_grant(struct database *db, struct queue *queue, struct store_item *item)
{
    item->lease = ++db->last_lease;
    struct sqlite_lease *lease = xmalloc(sizeof *lease);
    *lease = (struct sqlite_lease){.queue = queue,
                                   .id = item->id,
                                   .proof = item->lease,
                                   .entry = item->entry,
                                   .lane = xstrdup(item->lane)};
    hold(lease);
    SLIST_INSERT_HEAD(&db->granted, lease, link);
}

void queues_settle(struct database *db, struct sqlite_lease *lease)
{
    let_go(lease);
    SLIST_INSERT_HEAD(&db->settled, lease, link);
}

/* ---- Following the transaction. */

static void save_queue(const char *name, void *value, void *context)
{
    struct queue *queue = value;
    struct database *db = context;
    if (!queue->changed)
        return;
    queue->changed = false;
    SQL_RUN(&db->sql, "REPLACE INTO queues VALUES (?, ?, ?, ?)", TEXT(name), INT(queue->pending),
            INT(queue->dead), INT(queue->paused_until));
}

void queues_save(struct database *db)
{
    table_each(&db->queues, save_queue, db);
}

static struct sqlite_lease *take_first(struct leases *leases)
{
    struct sqlite_lease *lease = SLIST_FIRST(leases);
    if (lease)
        SLIST_REMOVE_HEAD(leases, link);
    return lease;
}

void queues_keep(struct database *db)
{
    SLIST_INIT(&db->granted);
    for (struct sqlite_lease *lease; (lease = take_first(&db->settled));)
        free_lease(lease);
    db->last_kept_lease = db->last_lease;
}

static void forget_counts(const char *name, void *value, void *context)
{
    (void)name;
    (void)context;
    struct queue *queue = value;
    queue->loaded = queue->changed = false;
}

void queues_undo(struct database *db)
{
    for (struct sqlite_lease *lease; (lease = take_first(&db->granted));) {
        let_go(lease);
        free_lease(lease);
    }
    for (struct sqlite_lease *lease; (lease = take_first(&db->settled));)
        hold(lease);
    table_each(&db->queues, forget_counts, NULL);
}

static void free_queue(void *value)
{
    struct queue *queue = value;
    table_clear(&queue->leases, free_lease);
    table_clear(&queue->lanes, free);
    free(queue->name);
    free(queue);
}

void queues_free(struct database *db)
{
    table_clear(&db->queues, free_queue);
}
