/* Removing what has expired or does not fit, in steps small enough to ride along with commits.
 * Expiry has no index, which every write would pay for: a sweep goes round each table instead. */
#include "sqlite_database.h"

#define SWEEP_ROWS 512
#define SWEEP_AFTER_ADDED (SWEEP_ROWS / 4) /* a sweep outruns the writers fourfold */
#define RESERVE_SHARE 10                   /* urgent commits may go a tenth beyond the size limit */
#define TRIM_STEPS 16 /* in one transaction, and one more for each entry that it added */

struct sweep_queries {
    const char *find_end, *remove;
};
#define SWEEP_QUERIES(table)                                                      \
    {                                                                             \
        "SELECT key FROM " table " WHERE key >= ? ORDER BY key LIMIT 1 OFFSET ?", \
            "DELETE FROM " table " WHERE key >= ? AND key < ? AND expires <= ?"   \
    }

static const struct sweep_queries claim_queries = SWEEP_QUERIES("claims");
static const struct sweep_queries record_queries = SWEEP_QUERIES("records");

static void sweep_step(struct database *db, struct expiry_sweep *sweep,
                       const struct sweep_queries *queries)
{
    const char *from = buffer_text(&sweep->from);
    sqlite3_stmt *row = SQL_QUERY(&db->sql, queries->find_end, TEXT(from), INT(SWEEP_ROWS));
    const char *end = sql_next(&db->sql, row) ? sql_copy(db->arena, row, 0) : NULL;
    sqlite3_reset(row);

    /* No key holds the byte 0xff. */
    int64_t removed = SQL_RUN(&db->sql, queries->remove, TEXT(from), TEXT(end ? end : "\xff"),
                              INT(db->counters.now));
    if (removed >= SWEEP_ROWS / 4)
        db->untidy = true;
    buffer_truncate(&sweep->from, 0);
    buffer_add(&sweep->from, end ? end : "");
}

static void sweep_table(struct database *db, struct expiry_sweep *sweep,
                        const struct sweep_queries *queries, bool tidy)
{
    if (tidy)
        sweep_step(db, sweep, queries);
    for (; sweep->added >= SWEEP_AFTER_ADDED; sweep->added -= SWEEP_AFTER_ADDED)
        sweep_step(db, sweep, queries);
}

/* Free pages do not count: they are used again before the file grows. */
static bool is_over(struct database *db, int64_t limit)
{
    struct sql *sql = &db->sql;
    if (limit <= 0)
        return false;
    int64_t pages = sql_number(sql, sql_plain(sql, "PRAGMA page_count")) -
                    sql_number(sql, sql_plain(sql, "PRAGMA freelist_count"));
    return pages * DATABASE_PAGE_BYTES > limit;
}

static bool has_reserve(struct database *db)
{
    return db->full && !is_over(db, db->limits.bytes + db->limits.bytes / RESERVE_SHARE);
}

bool trim_refuses(struct database *db, const struct store_commit *commit)
{
    return db->full && commit->claim && !(commit->is_urgent && has_reserve(db));
}

/* The queue with the most dead items, if the dead of all queues outnumber the log's entries. So a
 * flood of dead items costs neither the whole log, nor the few of another queue. */
static const char *queue_to_thin(struct database *db)
{
    struct sql *sql = &db->sql;
    queues_save(db);
    if (sql_number(sql, sql_plain(sql, "SELECT sum(dead) FROM queues")) <= history_count(db))
        return NULL;
    sqlite3_stmt *row = sql_plain(sql, "SELECT name FROM queues ORDER BY dead DESC LIMIT 1");
    const char *name = sql_next(sql, row) ? sql_copy(db->arena, row, 0) : NULL;
    sqlite3_reset(row);
    return name;
}

/* Gives false if nothing is left that may be trimmed. */
static bool make_room(struct database *db)
{
    const char *queue = queue_to_thin(db);
    if (!queue)
        return history_remove_oldest(db, NEVER);
    int64_t count = items_drop_dead(db, queue);
    store_drops_add(db->arena, &db->drops, (struct store_drop){queue, count});
    return count > 0;
}

/* Gives false once there is no more to remove. */
static bool trim(struct database *db)
{
    if (is_over(db, db->limits.bytes)) {
        db->full = !make_room(db);
        return !db->full;
    }
    db->full = false;
    int64_t wall = db->counters.now - db->counters.clock_offset;
    return db->limits.log_age > 0 && history_remove_oldest(db, wall - db->limits.log_age);
}

void trim_step(struct database *db, bool tidy)
{
    db->untidy = false;
    sweep_table(db, &db->claims, &claim_queries, tidy);
    sweep_table(db, &db->records, &record_queries, tidy);

    size_t steps = TRIM_STEPS + db->logged;
    db->logged = 0;
    while (steps > 0 && trim(db))
        steps--;
    if (steps == 0)
        db->untidy = true;
    db->has_reserve = has_reserve(db);
}
