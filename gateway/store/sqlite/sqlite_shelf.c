/* A shelf in a temporary database. SQLite makes a file for it only once its cache is full, and
 * unlinks that at once. */
#include <stdlib.h>

#include "sqlite_sql.h"
#include "tfbell/gateway/store.h"

struct disk_shelf {
    struct shelf shelf;
    struct sql sql;
};

static struct sql *sql_of(struct shelf *shelf)
{
    return &((struct disk_shelf *)shelf)->sql;
}

static void note_trouble(struct shelf *shelf)
{
    shelf->trouble = sql_of(shelf)->failure ? sql_of(shelf)->error.text : NULL;
}

static const char *get(struct shelf *shelf, struct arena *arena, const char *key)
{
    struct sql *sql = sql_of(shelf);
    sqlite3_stmt *row = SQL_QUERY(sql, "SELECT value FROM shelf WHERE key = ?1", TEXT(key));
    const char *value = NULL;
    while (sql_next(sql, row))
        value = sql_copy(arena, row, 0);
    note_trouble(shelf);
    return value;
}

static void put(struct shelf *shelf, const char *key, const char *value)
{
    if (value)
        SQL_RUN(sql_of(shelf), "REPLACE INTO shelf VALUES (?1, ?2)", TEXT(key), TEXT(value));
    else
        SQL_RUN(sql_of(shelf), "DELETE FROM shelf WHERE key = ?1", TEXT(key));
    note_trouble(shelf);
}

/* No UTF-8 has the byte FF, so all keys with the prefix come before the prefix and that byte. */
static struct pairs list(struct shelf *shelf, struct arena *arena, const char *prefix,
                         const char *after, size_t limit)
{
    struct sql *sql = sql_of(shelf);
    sqlite3_stmt *row = SQL_QUERY(
        sql, "SELECT key, value FROM shelf WHERE key > ?1 AND key < ?2 ORDER BY key LIMIT ?3",
        TEXT(text_or(after, prefix)), TEXT(arena_printf(arena, "%s\xFF", prefix)), INT(limit));
    struct pairs found = {0};
    while (sql_next(sql, row))
        *ARRAY_ADD(arena, &found) = (struct pair){sql_copy(arena, row, 0), sql_copy(arena, row, 1)};
    note_trouble(shelf);
    return found;
}

static void close_shelf(struct shelf *shelf)
{
    sql_close(sql_of(shelf));
    free(shelf);
}

struct shelf *store_open_shelf(void)
{
    struct disk_shelf *made = xcalloc(1, sizeof *made);
    made->shelf = (struct shelf){.get = get, .put = put, .list = list, .close = close_shelf};
    CHECK(sqlite3_open("", &made->sql.handle) == SQLITE_OK);
    sql_script(&made->sql, "PRAGMA cache_size = -12288; PRAGMA journal_mode = OFF;"
                           "CREATE TABLE shelf (key TEXT PRIMARY KEY, value TEXT); BEGIN");
    return &made->shelf;
}
