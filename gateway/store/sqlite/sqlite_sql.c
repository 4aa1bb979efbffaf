/* Prepared statements, their values, and the first error, which later calls keep. */
#include "sqlite_sql.h"

#include <errno.h>
#include <string.h>

static void check(struct sql *sql, int code)
{
    if (code == SQLITE_OK || code == SQLITE_DONE)
        return;
    sql->failure = code;
    int cause = errno; /* sqlite3_system_errno misses a failed COMMIT */
    if (cause && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN))
        error_set(&sql->error, "%s (%s)", sqlite3_errmsg(sql->handle), strerror(cause));
    else
        error_set(&sql->error, "%s", sqlite3_errmsg(sql->handle));
}

sqlite3_stmt *sql_plain(struct sql *sql, const char *text)
{
    if (sql->failure)
        return NULL;
    size_t slot = (uintptr_t)text % SQL_STATEMENTS;
    for (size_t tried = 1; sql->prepared[slot].text && sql->prepared[slot].text != text; tried++) {
        CHECK(tried < SQL_STATEMENTS);
        slot = (slot + 1) % SQL_STATEMENTS;
    }
    sqlite3_stmt **statement = &sql->prepared[slot].statement;
    sql->prepared[slot].text = text;
    if (!*statement)
        check(sql, sqlite3_prepare_v3(sql->handle, text, -1, SQLITE_PREPARE_PERSISTENT, statement,
                                      NULL));
    return *statement;
}

static int bind_value(sqlite3_stmt *statement, int place, const struct sql_value *value)
{
    if (value->type == SQLITE_INTEGER)
        return sqlite3_bind_int64(statement, place, value->number);
    if (value->type == SQLITE_TEXT)
        return sqlite3_bind_text(statement, place, value->bytes, -1, SQLITE_STATIC);
    return sqlite3_bind_blob64(statement, place, value->bytes, (uint64_t)value->number,
                               SQLITE_STATIC);
}

sqlite3_stmt *sql_query(struct sql *sql, const char *text, const struct sql_value *values,
                        size_t count)
{
    sqlite3_stmt *statement = sql_plain(sql, text);
    for (size_t i = 0; i < count && !sql->failure; i++)
        check(sql, bind_value(statement, (int)i + 1, &values[i]));
    return statement;
}

bool sql_next(struct sql *sql, sqlite3_stmt *row)
{
    errno = 0;
    int code = sql->failure ? SQLITE_DONE : sqlite3_step(row);
    if (code == SQLITE_ROW)
        return true;
    check(sql, code);
    sqlite3_reset(row);
    return false;
}

int64_t sql_run(struct sql *sql, sqlite3_stmt *statement)
{
    while (sql_next(sql, statement))
        continue;
    return sql->failure ? 0 : sqlite3_changes(sql->handle);
}

int64_t sql_number(struct sql *sql, sqlite3_stmt *row)
{
    if (!sql_next(sql, row))
        return 0;
    int64_t number = sqlite3_column_int64(row, 0);
    sqlite3_reset(row);
    return number;
}

void sql_script(struct sql *sql, const char *text)
{
    errno = 0;
    if (!sql->failure)
        check(sql, sqlite3_exec(sql->handle, text, NULL, NULL, NULL));
}

const char *sql_text(sqlite3_stmt *row, int column)
{
    return (const char *)sqlite3_column_text(row, column);
}

const char *sql_copy(struct arena *arena, sqlite3_stmt *row, int column)
{
    return arena_strdup(arena, sql_text(row, column));
}

void sql_roll_back(struct sql *sql)
{
    /* After some failures SQLite has rolled back already. */
    if (!sqlite3_get_autocommit(sql->handle))
        sqlite3_exec(sql->handle, "ROLLBACK", NULL, NULL, NULL);
    sql->failure = 0;
}

void sql_close(struct sql *sql)
{
    for (size_t i = 0; i < SQL_STATEMENTS; i++)
        sqlite3_finalize(sql->prepared[i].statement);
    sqlite3_close(sql->handle);
}
