/* Records. An expired one counts as absent from that moment, and is swept up later. */
#include <string.h>

#include "sqlite_database.h"

bool records_guard_holds(struct database *db, const struct store_guard *guard)
{
    return guard->version == SQL_NUMBER(&db->sql,
                                        "SELECT version FROM records WHERE key = ? AND expires > ?",
                                        TEXT(guard->key), INT(db->counters.now));
}

void records_write(struct database *db, const struct store_write *write, int64_t version)
{
    if (!write->value) {
        SQL_RUN(&db->sql, "DELETE FROM records WHERE key = ?", TEXT(write->key));
        return;
    }
    int64_t expires = write->lifetime ? database_after(db, write->lifetime) : NEVER;
    if (SQL_RUN(&db->sql, "UPDATE records SET version = ?, expires = ?, value = ? WHERE key = ?",
                INT(version), INT(expires), TEXT(write->value), TEXT(write->key)))
        return;
    SQL_RUN(&db->sql, "INSERT INTO records VALUES (?, ?, ?, ?)", TEXT(write->key), INT(version),
            INT(expires), TEXT(write->value));
    db->records.added++;
}

void records_get(struct database *db, const struct strings *keys, struct store_reply *reply)
{
    for (size_t i = 0; i < keys->count; i++) {
        struct store_record *record = ARRAY_ADD(db->arena, &reply->records);
        record->key = arena_strdup(db->arena, keys->items[i]);
        sqlite3_stmt *row =
            SQL_QUERY(&db->sql, "SELECT version, value FROM records WHERE key = ? AND expires > ?",
                      TEXT(record->key), INT(db->counters.now));
        while (sql_next(&db->sql, row)) {
            record->version = sqlite3_column_int64(row, 0);
            record->value = sql_copy(db->arena, row, 1);
        }
    }
}

void records_list(struct database *db, const char *prefix, const char *after, size_t limit,
                  struct store_reply *reply)
{
    /* Keys are UTF-8 without NULs: none holds 0xff, and none lies between KEY and KEY 0x01. */
    const char *first =
        after && strcmp(after, prefix) >= 0 ? arena_printf(db->arena, "%s\x01", after) : prefix;
    const char *end = arena_printf(db->arena, "%s\xff", prefix);
    sqlite3_stmt *row = SQL_QUERY(&db->sql,
                                  "SELECT key, value, version FROM records"
                                  " WHERE key >= ? AND key < ? AND expires > ? ORDER BY key",
                                  TEXT(first), TEXT(end), INT(db->counters.now));
    while (reply->records.count < limit && sql_next(&db->sql, row)) {
        struct store_record *record = ARRAY_ADD(db->arena, &reply->records);
        record->key = sql_copy(db->arena, row, 0);
        record->value = sql_copy(db->arena, row, 1);
        record->version = sqlite3_column_int64(row, 2);
    }
    sqlite3_reset(row);
}
