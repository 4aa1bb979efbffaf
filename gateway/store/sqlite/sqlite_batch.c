/* A batch of requests as one transaction. A commit is checked in full before it writes, so only the
 * disk can fail it half way, and then the whole batch is undone. From there on commits are refused
 * and the rest is served, until a trial write succeeds. */
#include "sqlite_database.h"
#include "tfbell/gateway/clock.h"

/* The size of the trial write: a disk that takes this much will take events too. */
#define TRIAL_BYTES (256 << 10)

static const char full_message[] =
    "the store has reached its size limit, and holds no history or dead messages to make room with";

const char *batch_trouble(const struct database *db)
{
    return db->broken ? db->breakage.text : db->full ? full_message : NULL;
}

static void refuse(struct database *db, struct store_reply *reply, const char *why)
{
    *reply = (struct store_reply){
        .status = STORE_UNAVAILABLE, .error = arena_strdup(db->arena, why), .wait = NEVER};
}

static enum store_status check_commit(struct database *db, const struct store_commit *commit)
{
    for (size_t i = 0; i < commit->settlements.count; i++)
        if (!items_can_settle(db, &commit->settlements.items[i]))
            return STORE_LEASE_LOST;
    if (commit->claim && claims_taken(db, commit->claim))
        return STORE_DUPLICATE;
    for (size_t i = 0; i < commit->guards.count; i++)
        if (!records_guard_holds(db, &commit->guards.items[i]))
            return STORE_CONFLICT;
    return STORE_OK;
}

/* Versions follow the clock, in microseconds, so that a new file does not repeat those of an old.
 */
static int64_t next_version(struct counters *counters)
{
    if (counters->version < counters->now * 1000)
        counters->version = counters->now * 1000;
    return ++counters->version;
}

static void apply_commit(struct database *db, const struct store_commit *commit, int64_t version)
{
    if (commit->claim)
        claims_take(db, commit->claim, commit->claim_lifetime);
    for (size_t i = 0; i < commit->writes.count; i++)
        records_write(db, &commit->writes.items[i], version);
    for (size_t i = 0; i < commit->settlements.count; i++)
        items_settle(db, &commit->settlements.items[i]);

    int64_t entry_before = db->counters.entry;
    for (size_t i = 0; i < commit->entries.count; i++)
        history_add(db, &commit->entries.items[i]);
    for (size_t i = 0; i < commit->pushes.count; i++) {
        const struct store_push *push = &commit->pushes.items[i];
        CHECK(push->entry_number <= commit->entries.count);
        items_push(db, push,
                   push->entry_number ? entry_before + (int64_t)push->entry_number : push->entry);
    }
}

static void run_commit(struct database *db, const struct store_commit *commit,
                       struct store_reply *reply)
{
    reply->status = check_commit(db, commit);
    if (reply->status != STORE_OK)
        return;
    if (db->broken || trim_refuses(db, commit)) {
        refuse(db, reply, batch_trouble(db));
        return;
    }
    reply->version = next_version(&db->counters);
    apply_commit(db, commit, reply->version);
}

static void run_job(struct database *db, struct sqlite_job *job)
{
    const struct store_request *request = &job->request;
    struct store_reply *reply = &job->reply;
    *reply = (struct store_reply){.status = STORE_OK};
    if (db->read_only &&
        (request->operation == STORE_OP_COMMIT || request->operation == STORE_OP_LEASE)) {
        refuse(db, reply, "the store was opened read-only");
        return;
    }
    switch (request->operation) {
    case STORE_OP_COMMIT:
        run_commit(db, request->commit, reply);
        break;
    case STORE_OP_GET:
        records_get(db, request->keys, reply);
        break;
    case STORE_OP_LIST:
        records_list(db, request->list.prefix, request->list.after, request->list.limit, reply);
        break;
    case STORE_OP_LEASE:
        lease_items(db, &request->lease, reply);
        break;
    case STORE_OP_QUEUES:
        queues_list(db, reply);
        break;
    case STORE_OP_BROWSE:
        items_browse(db, request->browse.queue, request->browse.dead, request->browse.after,
                     request->browse.limit, reply);
        break;
    case STORE_OP_FIND:
        items_read(db, request->id, reply);
        break;
    case STORE_OP_SEARCH:
        history_search(db, &request->search, reply);
        break;
    }
}

/* The store's clock never runs backwards, or what is due would wait for it to catch up. */
static void advance_clock(struct counters *counters)
{
    int64_t wall = clock_now();
    if (wall + counters->clock_offset < counters->now)
        counters->clock_offset = counters->now - wall;
    counters->now = wall + counters->clock_offset;
}

/* Gives a mark for end_transaction. */
static int begin_transaction(struct database *db)
{
    sql_run(&db->sql, sql_plain(&db->sql, "BEGIN"));
    return sqlite3_total_changes(db->sql.handle);
}

/* Commits, or else undoes everything and leaves the reason in `db->sql.error`. */
static bool end_transaction(struct database *db, int mark)
{
    struct sql *sql = &db->sql;
    const struct counters *counters = &db->counters;
    queues_save(db);
    if (sqlite3_total_changes(sql->handle) != mark)
        SQL_RUN(sql,
                "UPDATE counters SET version = ?, item = ?, entry = ?, latest_time = ?, now = ?,"
                "  clock_offset = ?",
                INT(counters->version), INT(counters->item), INT(counters->entry),
                INT(counters->latest_time), INT(counters->now), INT(counters->clock_offset));
    sql_run(sql, sql_plain(sql, "COMMIT"));
    if (!sql->failure) {
        queues_keep(db);
        return true;
    }
    error_prefix(&sql->error, "cannot use %s", db->path);
    sql_roll_back(sql);
    queues_undo(db);
    claims_forget(db);
    return false;
}

static bool run_together(struct database *db, struct jobs *jobs, bool tidy)
{
    struct counters before = db->counters;
    int mark = begin_transaction(db);
    struct sqlite_job *job;
    STAILQ_FOREACH (job, jobs, link)
        run_job(db, job);
    trim_step(db, tidy);
    if (end_transaction(db, mark))
        return true;
    db->counters = before;
    db->drops = (struct store_drops){0};
    return false;
}

/* Nothing is written here, and a read that fails takes no other with it. */
static void run_apart(struct database *db, struct jobs *jobs)
{
    struct sqlite_job *job;
    STAILQ_FOREACH (job, jobs, link) {
        int mark = begin_transaction(db);
        run_job(db, job);
        if (!end_transaction(db, mark))
            refuse(db, &job->reply, db->sql.error.text);
    }
}

static bool can_write_again(struct database *db)
{
    /* If the write-ahead log can be emptied, its space is there to use again. */
    sqlite3_wal_checkpoint(db->sql.handle, NULL);
    SQL_RUN(&db->sql, "UPDATE counters SET padding = randomblob(?)", INT(TRIAL_BYTES));
    SQL_RUN(&db->sql, "UPDATE counters SET padding = ?", TEXT(NULL));
    bool written = !db->sql.failure;
    sql_roll_back(&db->sql);
    return written;
}

void batch_run(struct database *db, struct jobs *jobs, struct arena *arena, bool tidy)
{
    db->arena = arena;
    db->drops = (struct store_drops){0};
    advance_clock(&db->counters);
    if (db->broken && tidy)
        db->broken = !can_write_again(db);

    if (!db->read_only && !db->broken) {
        if (run_together(db, jobs, tidy))
            return;
        db->broken = true;
        db->breakage = db->sql.error;
        db->untidy = false;
    }
    run_apart(db, jobs);
}
