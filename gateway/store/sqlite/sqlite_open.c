/* Opening the database: the folder, the lock, the checks that come before any write, the schema. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sqlite_database.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/log.h"

#define APPLICATION_ID 0x7466626c /* "tfbl" */
#define FORMAT_VERSION 1
#define BUSY_TIMEOUT_MS 2000
/* A larger file is not read through at start: webhooks would be lost while it was. */
#define FULL_CHECK_BYTES (128 << 20)
/* The write-ahead log is folded into the file at an eighth of the size limit, within these. */
#define WAL_MIN_BYTES (256 << 10)
#define WAL_MAX_BYTES (32 << 20)

/* Bodies come last in their rows, so that the other columns can be read without them. */
static const char schema[] =
    "CREATE TABLE counters (version INT, item INT, entry INT, latest_time INT, now INT,"
    "                       clock_offset INT, padding BLOB);"
    "INSERT INTO counters VALUES (0, 0, 0, 0, 0, 0, NULL);"

    "CREATE TABLE records (key TEXT UNIQUE, version INT, expires INT, value TEXT);"
    "CREATE TABLE claims (key TEXT PRIMARY KEY, expires INT) WITHOUT ROWID;"
    "CREATE TABLE new_claims (id INTEGER PRIMARY KEY, key TEXT, expires INT);"

    "CREATE TABLE queues (name TEXT PRIMARY KEY, pending INT, dead INT, paused_until INT)"
    "    WITHOUT ROWID;"
    /* `head` is 1 for the oldest pending item of a lane, 2 if that is solo, and otherwise 0. */
    "CREATE TABLE items (id INTEGER PRIMARY KEY, queue TEXT, lane TEXT, head INT, solo INT,"
    "                    dead INT, due INT, pushed INT, attempts INT, entry INT, progress TEXT,"
    "                    error TEXT, body TEXT);"
    "CREATE INDEX items_by_state ON items (queue, dead, head);"
    "CREATE INDEX items_by_lane ON items (queue, lane) WHERE lane IS NOT NULL AND dead = 0;"
    "CREATE INDEX heads_by_due ON items (queue, due) WHERE head > 0;"

    "CREATE TABLE entries (id INTEGER PRIMARY KEY, time INT, latest_time INT, added INT,"
    "                      terms BLOB, body TEXT);"
    "CREATE TABLE notes (entry INT, number INT, note TEXT, PRIMARY KEY (entry, number))"
    "    WITHOUT ROWID;"
    "CREATE TABLE filters (block INTEGER PRIMARY KEY, bits BLOB);";

static bool make_folders(const char *data_dir, struct error *error)
{
    char *path = xstrdup(data_dir);
    bool made = true;
    for (size_t end = 1; made && data_dir[end - 1]; end++) {
        if (data_dir[end] && data_dir[end] != '/')
            continue;
        path[end] = '\0';
        if (access(path, F_OK) != 0 && mkdir(path, 0700) != 0 && errno != EEXIST)
            made = error_set(error, "cannot create the folder %s: %s", path, strerror(errno));
        path[end] = data_dir[end];
    }
    free(path);
    return made;
}

static bool take_lock(struct database *db, const char *data_dir, bool *busy, struct error *error)
{
    struct buffer path = {0};
    buffer_printf(&path, "%s/tfbell.lock", data_dir);
    db->lock = open(path.data, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    bool locked = db->lock >= 0 && flock(db->lock, LOCK_EX | LOCK_NB) == 0;
    if (!locked && errno == EWOULDBLOCK) {
        error_set(error, "%s is in use by another tfbell process; give each its own data_dir",
                  data_dir);
        if (busy)
            *busy = true;
    } else if (!locked) {
        error_set(error, "cannot lock %s: %s", path.data, strerror(errno));
    }
    buffer_free(&path);
    return locked;
}

/* SQLite would make the file readable by all. Its side files take the mode of this one. */
static bool create_file(const char *path, struct error *error)
{
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file >= 0)
        close(file);
    else if (errno != EEXIST)
        return error_set(error, "cannot create %s: %s", path, strerror(errno));
    return true;
}

static bool refuse_damaged(const struct database *db, const char *detail, struct error *error)
{
    return error_set(error, "%s is damaged (%s); restore it, or move it aside to start afresh",
                     db->path, detail);
}

static bool no_failure(const struct database *db, struct error *error)
{
    if (db->sql.failure == SQLITE_CORRUPT || db->sql.failure == SQLITE_NOTADB)
        return refuse_damaged(db, db->sql.error.text, error);
    return !db->sql.failure || error_set(error, "cannot use %s: %s", db->path, db->sql.error.text);
}

static bool connect_to_file(struct database *db, struct error *error)
{
    /* Saves a lock around each allocation. Has no effect once SQLite is in use. */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);

    int access_mode = db->read_only ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE;
    int code = sqlite3_open_v2(db->path, &db->sql.handle, access_mode | SQLITE_OPEN_NOMUTEX, NULL);
    sqlite3 *handle = db->sql.handle;
    if (code != SQLITE_OK) {
        int cause = sqlite3_system_errno(handle);
        return error_set(error, "cannot open %s: %s", db->path,
                         cause ? strerror(cause) : sqlite3_errstr(code));
    }
    if (!db->read_only && sqlite3_db_readonly(handle, "main"))
        return error_set(error, "cannot write to %s: it is read-only", db->path);

    sqlite3_busy_timeout(handle, BUSY_TIMEOUT_MS);
    sqlite3_db_config(handle, SQLITE_DBCONFIG_ENABLE_QPSG, 1, NULL); /* plan each query once */
    /* Until the file is known to be ours, even closing it must not write. */
    sqlite3_db_config(handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    return true;
}

static bool check_pages(struct database *db, struct error *error)
{
    struct sql *sql = &db->sql;
    int64_t pages = sql_number(sql, sql_plain(sql, "PRAGMA page_count"));
    if (db->read_only || pages > FULL_CHECK_BYTES / DATABASE_PAGE_BYTES)
        return no_failure(db, error);

    sqlite3_stmt *row = sql_plain(sql, "PRAGMA quick_check(1)");
    bool sound = sql_next(sql, row) && text_equal(sql_text(row, 0), "ok");
    sqlite3_reset(row);
    return no_failure(db, error) &&
           (sound || refuse_damaged(db, "it fails SQLite's integrity check", error));
}

static bool check_file(struct database *db, bool *empty, struct error *error)
{
    struct sql *sql = &db->sql;
    int64_t application = sql_number(sql, sql_plain(sql, "PRAGMA application_id"));
    int64_t format = sql_number(sql, sql_plain(sql, "PRAGMA user_version"));
    int64_t tables = sql_number(sql, sql_plain(sql, "SELECT count(*) FROM sqlite_master"));
    if (!no_failure(db, error))
        return false;

    *empty = application == 0 && format == 0 && tables == 0;
    if (*empty)
        return !db->read_only || error_set(error, "%s holds nothing yet", db->path);
    if (application != APPLICATION_ID)
        return error_set(error, "%s is not a tfbell database", db->path);
    if (format > FORMAT_VERSION)
        return error_set(error,
                         "%s has format %" PRId64 ", from a newer tfbell; this one reads format %d",
                         db->path, format, FORMAT_VERSION);
    return check_pages(db, error);
}

/* Where SQLite cannot switch to WAL it reports no error, and only names the mode that it keeps. */
static void check_journal(struct database *db)
{
    sqlite3_stmt *row = sql_plain(&db->sql, "PRAGMA journal_mode");
    while (sql_next(&db->sql, row))
        if (!text_equal(sql_text(row, 0), "wal"))
            log_warning("the store has no write-ahead log, so reads and commits take turns", "path",
                        db->path, "journal_mode", sql_text(row, 0));
}

static void prepare_to_write(struct database *db, bool empty)
{
    struct buffer script = {0};
    buffer_printf(&script,
                  "PRAGMA page_size = %d; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                  "PRAGMA secure_delete = OFF;",
                  DATABASE_PAGE_BYTES);
    if (empty)
        buffer_printf(&script,
                      "BEGIN; PRAGMA application_id = %d; PRAGMA user_version = %d; %s COMMIT;",
                      APPLICATION_ID, FORMAT_VERSION, schema);
    sql_script(&db->sql, script.data);
    buffer_free(&script);
    check_journal(db);
    sqlite3_db_config(db->sql.handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    database_set_limits(db, db->limits);
}

static void load_counters(struct database *db)
{
    sqlite3_stmt *row = sql_plain(
        &db->sql, "SELECT version, item, entry, latest_time, now, clock_offset FROM counters");
    while (sql_next(&db->sql, row))
        db->counters = (struct counters){
            .version = sqlite3_column_int64(row, 0),
            .item = sqlite3_column_int64(row, 1),
            .entry = sqlite3_column_int64(row, 2),
            .latest_time = sqlite3_column_int64(row, 3),
            .now = sqlite3_column_int64(row, 4),
            .clock_offset = sqlite3_column_int64(row, 5),
        };
}

bool database_open(struct database *db, const char *data_dir, bool *busy, struct error *error)
{
    db->lock = -1;
    if (!*data_dir)
        return error_set(error, "data_dir is empty");
    struct buffer path = {0};
    /* SQLite would take a path that starts with "file:" for a URI. */
    buffer_printf(&path, "%s%s/tfbell.db", text_starts_with(data_dir, "file:") ? "./" : "",
                  data_dir);
    db->path = path.data;

    if (!db->read_only && !(make_folders(data_dir, error) && take_lock(db, data_dir, busy, error) &&
                            create_file(db->path, error)))
        return false;
    bool empty = false;
    if (!connect_to_file(db, error) || !check_file(db, &empty, error))
        return false;

    sql_script(&db->sql, "PRAGMA temp_store = MEMORY; PRAGMA cache_size = -3072");
    if (!db->read_only)
        prepare_to_write(db, empty);
    load_counters(db);
    db->last_lease = db->last_kept_lease = clock_now() * 1000; /* unlike any of an earlier run */
    lease_define_functions(db);
    return no_failure(db, error);
}

void database_set_limits(struct database *db, struct store_limits limits)
{
    db->limits = limits;
    int64_t wal = limits.bytes / 8;
    wal = wal > 0 ? MAX(WAL_MIN_BYTES, MIN(wal, WAL_MAX_BYTES)) : WAL_MAX_BYTES;
    sqlite3_wal_autocheckpoint(db->sql.handle, (int)(wal / DATABASE_PAGE_BYTES));

    /* Writing over a file is cheaper than growing it, so it is cut back only from well above. */
    char pragma[64];
    snprintf(pragma, sizeof pragma, "PRAGMA journal_size_limit = %" PRId64, wal + wal / 4);
    sql_script(&db->sql, pragma);
}

void database_close(struct database *db)
{
    sql_close(&db->sql);
    if (db->lock >= 0)
        close(db->lock);
    queues_free(db);
    claims_forget(db);
    buffer_free(&db->claims.from);
    buffer_free(&db->records.from);
    free(db->path);
}
