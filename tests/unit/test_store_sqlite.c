/* What only the SQLite store does: its files, its lock, and a disk that fails. */
#include <sqlite3.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store_rig.h"
#include "tfbell/base/hash.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/file.h"

static const char *path_of(const char *name)
{
    return arena_printf(rig.arena, "%s/%s", rig.folder, name);
}

static struct stat status_of(const char *name)
{
    struct stat status;
    assert_int_equal(stat(path_of(name), &status), 0);
    return status;
}

/* Runs SQL on the file from outside, and gives the first value. */
static int64_t run_sql(const char *text)
{
    sqlite3 *handle;
    sqlite3_stmt *statement;
    assert_int_equal(sqlite3_open(path_of("tfbell.db"), &handle), SQLITE_OK);
    sqlite3_busy_timeout(handle, MINUTE);
    assert_int_equal(sqlite3_prepare_v2(handle, text, -1, &statement, NULL), SQLITE_OK);
    int64_t value = sqlite3_step(statement) == SQLITE_ROW ? sqlite3_column_int64(statement, 0) : 0;
    assert_int_equal(sqlite3_finalize(statement), SQLITE_OK);
    sqlite3_close(handle);
    return value;
}

static void overwrite(long offset, const char *text)
{
    FILE *file = fopen(path_of("tfbell.db"), "r+");
    assert_non_null(file);
    assert_int_equal(fseek(file, offset, SEEK_SET), 0);
    assert_true(fputs(text, file) >= 0);
    assert_int_equal(fclose(file), 0);
}

static struct hash_text hash_of_file(void)
{
    struct buffer bytes = {0};
    struct error error;
    assert_true(file_read(path_of("tfbell.db"), 1 << 24, &bytes, &error));
    struct hash_text hash = hash_bytes(bytes.data, bytes.length);
    buffer_free(&bytes);
    return hash;
}

static void assert_refused_untouched(const char *why)
{
    struct hash_text before = hash_of_file();
    struct error error;
    bool busy = true;
    assert_null(store_open_sqlite(rig.base, rig.folder, false, &busy, &error));
    assert_false(busy);
    assert_contains(error.text, path_of("tfbell.db"));
    assert_contains(error.text, why);
    assert_string_equal(hash_of_file().text, before.text);
}

static void folders_and_files_are_created_private(void **state)
{
    struct error error;
    mode_t mask = umask(0);
    struct store *store = store_open_sqlite(rig.base, path_of("a/b/"), false, NULL, &error);
    umask(mask);
    assert_non_null(store);
    assert_int_equal(status_of("a").st_mode & 0777, 0700);
    assert_int_equal(status_of("a/b").st_mode & 0777, 0700);
    const char *files[] = {"a/b/tfbell.db", "a/b/tfbell.db-wal", "a/b/tfbell.lock"};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        assert_int_equal(status_of(files[i]).st_mode & 0777, 0600);
    store_close(store);

    assert_null(store_open_sqlite(rig.base, path_of("tfbell.db/a"), false, NULL, &error));
    assert_contains(error.text, "tfbell.db/a: Not a directory");
}

static void a_second_writer_is_refused(void **state)
{
    struct error error;
    bool busy = false;
    assert_null(store_open_sqlite(rig.base, rig.folder, false, &busy, &error));
    assert_true(busy);
    assert_contains(error.text, "in use by another tfbell");
    rig_push("a1");
}

static void a_reader_works_beside_the_writer(void **state)
{
    struct error error;
    assert_null(store_open_sqlite(rig.base, path_of("none"), true, NULL, &error));
    assert_contains(error.text, "No such file");
    assert_int_equal(access(path_of("none"), F_OK), -1);

    struct store *writer = rig.store;
    struct store *reader = store_open_sqlite(rig.base, rig.folder, true, NULL, &error);
    assert_non_null(reader);
    rig_push("a1");
    COMMIT(.entries = ENTRIES({.time = clock_now(), .body = "entry"}));
    rig.store = reader;
    assert_words(rig_queues(), "q");
    assert_words(SEARCH(.since = 0), "entry");
    assert_contains(TRY_COMMIT(.claim = "c").error, "read-only");
    rig_close();
    rig.store = writer;
}

static void a_newer_format_is_refused(void **state)
{
    rig_close();
    run_sql("PRAGMA user_version = 2");
    assert_refused_untouched("has format 2, from a newer tfbell");
}

static void a_foreign_database_is_refused(void **state)
{
    rig_close();
    assert_int_equal(unlink(path_of("tfbell.db")), 0);
    run_sql("CREATE TABLE recipes (name)");
    assert_refused_untouched("is not a tfbell database");
}

static void a_damaged_database_is_refused(void **state)
{
    rig_close();
    off_t size = status_of("tfbell.db").st_size;
    overwrite(size - 4096, rig_filler(100));
    assert_refused_untouched("is damaged");
    assert_int_equal(truncate(path_of("tfbell.db"), size / 2), 0);
    assert_refused_untouched("is damaged");
    overwrite(0, "something else altogether");
    assert_refused_untouched("is damaged");
}

static void limit_files_to(rlim_t bytes)
{
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
    limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

static void a_full_disk_refuses_commits_serves_the_rest_and_recovers(void **state)
{
    rig_push("a1 a2 b1");
    struct store_item a1 = rig_lease_one();
    struct store_commit commit = {
        .claim = "claim",
        .claim_lifetime = HOUR,
        .writes = WRITES({"k", rig_filler(2 << 20), 0}),
        .settlements = SETTLEMENTS({.queue = "q", .id = a1.id, .lease = a1.lease}),
    };
    struct answer *failed = rig_expect(), *leased = rig_expect();
    limit_files_to(200 << 10);
    store_commit(rig.store, &commit, rig_on_reply, failed);
    store_lease(rig.store, (struct store_lease){.queue = "q", .limit = 9}, rig_on_reply, leased);
    rig_await(leased);
    const char *trouble = arena_strdup(rig.arena, store_trouble(rig.store));
    struct store_record record = rig_get("k");
    limit_files_to(RLIM_INFINITY);

    assert_int_equal(failed->reply.status, STORE_UNAVAILABLE);
    assert_contains(failed->reply.error, path_of("tfbell.db"));
    assert_contains(trouble, "File too large");
    assert_null(record.value);
    assert_words(leased->reply, "b1"); /* and not a2, since a1 is still out */
    assert_int_equal(leased->reply.depth, 3);

    EVENTUALLY(!store_trouble(rig.store));
    rig_ok(rig_commit(&commit));
    assert_int_equal(SETTLE(leased->reply.items.items[0], .fate = STORE_DONE), STORE_OK);
    assert_words(LEASE(.limit = 9), "a2");
}

static void the_files_stay_near_the_size_limit(void **state)
{
    enum {
        LIMIT = 4 << 20
    };
    store_set_limits(rig.store, (struct store_limits){.log_age = DAY, .bytes = LIMIT});
    struct store_commit commit = {0};
    for (int i = 0; i < 100; i++)
        *ARRAY_ADD(rig.arena, &commit.entries) =
            (struct store_entry){.time = clock_now(), .body = rig_filler(1000)};
    for (int i = 0; i < 4 * LIMIT / 100000; i++)
        rig_ok(rig_commit(&commit));
    assert_in_range(status_of("tfbell.db").st_size, LIMIT / 2, LIMIT + LIMIT / 8);
    assert_in_range(status_of("tfbell.db-wal").st_size, 0, LIMIT / 4);
}

static void what_has_expired_leaves_the_file(void **state)
{
    struct answer *last = NULL;
    for (int i = 0; i < 10000; i++) {
        struct store_commit *commit = ARENA_NEW(rig.arena, struct store_commit);
        commit->claim = arena_printf(rig.arena, "%d", i);
        commit->claim_lifetime = i % 2000 ? 1 : HOUR;
        *ARRAY_ADD(rig.arena, &commit->writes) =
            (struct store_write){commit->claim, "v", commit->claim_lifetime};
        store_commit(rig.store, commit, rig_on_reply, last = rig_expect());
    }
    rig_ok(rig_await(last));
    EVENTUALLY(run_sql("SELECT count(*) FROM claims") <= 5);
    EVENTUALLY(run_sql("SELECT count(*) FROM records") == 5);
}

/* Gives how many of the claims 0, 1, 2... were still free. */
static int claim_many(int count)
{
    struct answer *answers = arena_alloc(rig.arena, (size_t)count * sizeof *answers);
    for (int i = 0; i < count; i++) {
        struct store_commit *commit = ARENA_NEW(rig.arena, struct store_commit);
        commit->claim = arena_printf(rig.arena, "%d", i);
        commit->claim_lifetime = HOUR;
        store_commit(rig.store, commit, rig_on_reply, &answers[i]);
    }
    int free_claims = 0;
    for (int i = 0; i < count; i++)
        free_claims += rig_await(&answers[i]).status == STORE_OK;
    return free_claims;
}

static void claims_hold_on_their_way_from_the_journal_to_their_place(void **state)
{
    assert_int_equal(claim_many(10000), 10000);
    rig_reopen();
    assert_int_equal(claim_many(30000), 20000);
    assert_true(run_sql("SELECT count(*) FROM new_claims") < 20000);
    rig_reopen();
    assert_int_equal(claim_many(30000), 0);
}

static void a_clock_that_was_set_back_delays_nothing(void **state)
{
    rig_push("a1");
    rig_close();
    run_sql("UPDATE counters SET now = now + 86400000");
    run_sql("UPDATE items SET due = due + 86400000");
    rig.open(&rig);
    assert_words(LEASE(.limit = 1), "a1");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, rig_set_up_sqlite, rig_tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(folders_and_files_are_created_private),
        TEST(a_second_writer_is_refused),
        TEST(a_reader_works_beside_the_writer),
        TEST(a_newer_format_is_refused),
        TEST(a_foreign_database_is_refused),
        TEST(a_damaged_database_is_refused),
        TEST(a_full_disk_refuses_commits_serves_the_rest_and_recovers),
        TEST(the_files_stay_near_the_size_limit),
        TEST(what_has_expired_leaves_the_file),
        TEST(claims_hold_on_their_way_from_the_journal_to_their_place),
        TEST(a_clock_that_was_set_back_delays_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
