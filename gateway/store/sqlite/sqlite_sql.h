/* Running SQL. The first failure sticks: until it is cleared every statement does nothing and gives
 * no rows, so that a transaction is checked once, at its end. */
#pragma once

#include <sqlite3.h>

#include "tfbell/base/error.h"

#define SQL_STATEMENTS 127 /* a prime, well above the number in use */

struct sql {
    sqlite3 *handle;
    int failure; /* an SQLite result code, or 0 */
    struct error error;
    struct {
        const char *text;
        sqlite3_stmt *statement;
    } prepared[SQL_STATEMENTS];
};

struct sql_value {
    int type;
    int64_t number; /* or the length of a blob */
    const void *bytes;
};
#define INT(number)                             \
    {                                           \
        SQLITE_INTEGER, (int64_t)(number), NULL \
    }
#define TEXT(text)           \
    {                        \
        SQLITE_TEXT, 0, text \
    } /* NULL is allowed */
#define BLOB(bytes, length)                   \
    {                                         \
        SQLITE_BLOB, (int64_t)(length), bytes \
    }

/* SQL_QUERY(sql, "... ?1 ... ?2", TEXT(name), INT(id)) gives a statement for sql_next. The text
 * must be a constant, as its address finds the prepared statement. Values are not copied. */
#define SQL_QUERY(sql, text, ...)                                 \
    sql_query(sql, text, (const struct sql_value[]){__VA_ARGS__}, \
              COUNT_OF(((const struct sql_value[]){__VA_ARGS__})))
#define SQL_RUN(sql, ...) sql_run(sql, SQL_QUERY(sql, __VA_ARGS__))
#define SQL_NUMBER(sql, ...) sql_number(sql, SQL_QUERY(sql, __VA_ARGS__))
sqlite3_stmt *sql_query(struct sql *sql, const char *text, const struct sql_value *values,
                        size_t count);
sqlite3_stmt *sql_plain(struct sql *sql, const char *text);

/* Moves to the next row. Whoever stops before the end calls sqlite3_reset. */
bool sql_next(struct sql *sql, sqlite3_stmt *row);
/* Gives the number of rows changed. */
int64_t sql_run(struct sql *sql, sqlite3_stmt *statement);
/* Gives the first value of the first row, or 0. */
int64_t sql_number(struct sql *sql, sqlite3_stmt *row);
/* Runs several statements, keeping none. */
void sql_script(struct sql *sql, const char *text);

const char *sql_text(sqlite3_stmt *row, int column);
const char *sql_copy(struct arena *arena, sqlite3_stmt *row, int column);

/* Ends the transaction, if there is one, and clears the failure. */
void sql_roll_back(struct sql *sql);
void sql_close(struct sql *sql);
