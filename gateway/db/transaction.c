/* Optimistic transactions: decide on the records as last seen, commit on condition that they still
 * are, and otherwise read them and decide again.
 *
 * Between processes the store's guards settle races. Within this one they are avoided: a record
 * that is being read or written is locked for that one request, and those who want it wait their
 * turn. So a burst for one workspace keeps its order, and costs one commit for each event. */
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "commit.h"
#include "record_cache.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/db.h"

/* The history gives a verdict for every rule that matches, and for this many that do not. */
#define MAX_UNMATCHED 50
#define LONGEST_RACE (10 * SECOND)

struct transaction {
    struct db *db;
    transaction_step *step;
    transaction_done *done;
    void *context;
    int64_t started;
    TAILQ_ENTRY(transaction) link;

    /* One try, from its first read to its commit. */
    struct arena *arena;
    struct config *config;
    ARRAY(struct store_record) reads;
    struct {
        const char *prefix, *after;
        size_t limit;
        bool at_hand;
        struct pairs records;
    } listing;

    /* One run of the step. */
    struct ledger ledger;
    struct store_commit commit;
    struct strings missing;
    struct lock *blocked_by;

    ARRAY(struct lock) held;
};

struct lock {
    const char *key;
    TAILQ_HEAD(, transaction) waiting;
};

static void run_step(struct transaction *transaction);

static void start_over(struct transaction *transaction)
{
    arena_free(transaction->arena);
    config_release(transaction->config);
    *transaction = (struct transaction){
        .db = transaction->db,
        .step = transaction->step,
        .done = transaction->done,
        .context = transaction->context,
        .started = transaction->started,
    };
}

static void lock_keys(struct transaction *transaction, const struct strings *keys)
{
    /* The locks are on the heap, since the try's arena is freed before they are released. */
    transaction->held.items = xcalloc(keys->count, sizeof(struct lock));
    transaction->held.count = keys->count;
    for (size_t i = 0; i < keys->count; i++) {
        struct lock *lock = &transaction->held.items[i];
        lock->key = xstrdup(keys->items[i]);
        TAILQ_INIT(&lock->waiting);
        table_put(&transaction->db->locks, lock->key, lock);
    }
}

static void wake_waiting(struct db *db, struct lock *lock)
{
    while (!TAILQ_EMPTY(&lock->waiting)) {
        struct lock *taken = table_get(&db->locks, lock->key);
        if (taken) {
            TAILQ_CONCAT(&taken->waiting, &lock->waiting, link);
            break;
        }
        struct transaction *next = TAILQ_FIRST(&lock->waiting);
        TAILQ_REMOVE(&lock->waiting, next, link);
        run_step(next);
    }
    free((char *)lock->key);
}

/* Releases the transaction's locks, lets it go on first if `resume` is given, and then the rest. */
static void unlock(struct transaction *transaction, void (*resume)(struct transaction *))
{
    struct db *db = transaction->db;
    struct lock *locks = transaction->held.items;
    size_t count = transaction->held.count;
    memset(&transaction->held, 0, sizeof transaction->held);

    for (size_t i = 0; i < count; i++)
        table_remove(&db->locks, locks[i].key);
    if (resume)
        resume(transaction);
    for (size_t i = 0; i < count; i++)
        wake_waiting(db, &locks[i]);
    free(locks);
}

static void finish(struct transaction *transaction, const struct store_reply *reply)
{
    unlock(transaction, NULL);
    transaction->db->transactions--;
    transaction->done(reply, transaction->context);
    start_over(transaction);
    free(transaction);
}

static const struct store_record *find_read(const struct transaction *transaction, const char *key)
{
    for (size_t i = 0; i < transaction->reads.count; i++)
        if (strcmp(transaction->reads.items[i].key, key) == 0)
            return &transaction->reads.items[i];
    return NULL;
}

static const struct store_record *keep_read(struct transaction *transaction,
                                            const struct store_record *record)
{
    struct store_record *kept = ARRAY_ADD(transaction->arena, &transaction->reads);
    *kept = (struct store_record){arena_strdup(transaction->arena, record->key),
                                  arena_strdup(transaction->arena, record->value), record->version};
    return kept;
}

static bool read_record(void *context, const char *key, const char **value)
{
    struct transaction *transaction = context;
    if (!transaction->blocked_by)
        transaction->blocked_by = table_get(&transaction->db->locks, key);
    if (transaction->blocked_by)
        return false;

    const struct store_record *record = find_read(transaction, key);
    if (!record && (record = record_cache_get(transaction->db->cache, key)))
        record = keep_read(transaction, record);
    if (record)
        *value = record->value;
    else
        strings_add_once(transaction->arena, &transaction->missing, key);
    return record != NULL;
}

/* A step lists one thing at most, and the same thing as long as its reads stand. */
static bool list_records(void *context, const char *prefix, const char *after, size_t limit,
                         struct pairs *records)
{
    struct transaction *transaction = context;
    transaction->listing.prefix = prefix;
    transaction->listing.after = after;
    transaction->listing.limit = limit;
    *records = transaction->listing.records;
    return transaction->listing.at_hand;
}

static void on_read(const struct store_reply *reply, void *context)
{
    struct transaction *transaction = context;
    if (reply->status != STORE_OK) {
        finish(transaction, reply);
        return;
    }
    for (size_t i = 0; i < reply->records.count; i++)
        record_cache_put(transaction->db->cache, keep_read(transaction, &reply->records.items[i]));
    unlock(transaction, run_step);
}

static void on_listed(const struct store_reply *reply, void *context)
{
    struct transaction *transaction = context;
    if (reply->status != STORE_OK) {
        finish(transaction, reply);
        return;
    }
    for (size_t i = 0; i < reply->records.count; i++) {
        const struct store_record *record = &reply->records.items[i];
        *ARRAY_ADD(transaction->arena, &transaction->listing.records) =
            (struct pair){arena_strdup(transaction->arena, record->key),
                          arena_strdup(transaction->arena, record->value)};
    }
    transaction->listing.at_hand = true;
    unlock(transaction, run_step);
}

static void run_afresh(struct transaction *transaction)
{
    start_over(transaction);
    run_step(transaction);
}

static void update_cache(struct transaction *transaction, int64_t version)
{
    for (size_t i = 0; i < transaction->commit.writes.count; i++) {
        const struct store_write *write = &transaction->commit.writes.items[i];
        const struct store_record *read = find_read(transaction, write->key);
        if (transaction->db->after_write)
            transaction->db->after_write(transaction->db->mirror,
                                         &(struct store_record){write->key, write->value, version},
                                         read ? read->version : version);
        if (read)
            record_cache_put(
                transaction->db->cache,
                &(struct store_record){write->key, write->value, write->value ? version : 0});
        else
            record_cache_forget(transaction->db->cache, write->key);
    }
}

static void on_committed(const struct store_reply *reply, void *context)
{
    struct transaction *transaction = context;
    if (reply->status == STORE_OK) {
        update_cache(transaction, reply->version);
        commit_report(&transaction->ledger, transaction->db->is_spool);
    }
    if (reply->status != STORE_CONFLICT) {
        finish(transaction, reply);
        return;
    }

    for (size_t i = 0; i < transaction->reads.count; i++)
        record_cache_forget(transaction->db->cache, transaction->reads.items[i].key);
    if (clock_elapsed() - transaction->started < LONGEST_RACE)
        unlock(transaction, run_afresh);
    else
        finish(transaction,
               &(struct store_reply){.status = STORE_UNAVAILABLE,
                                     .error = "other replicas keep changing the same record"});
}

static void commit(struct transaction *transaction, int64_t now)
{
    struct arena *arena = transaction->arena;
    if (transaction->db->before_commit)
        transaction->db->before_commit(&transaction->ledger, &transaction->commit);
    decide_finish(&transaction->ledger);
    commit_prepare(&transaction->ledger, &transaction->commit, now);

    struct strings rewritten = {0};
    for (size_t i = 0; i < transaction->reads.count; i++)
        *ARRAY_ADD(arena, &transaction->commit.guards) = (struct store_guard){
            transaction->reads.items[i].key, transaction->reads.items[i].version};
    for (size_t i = 0; i < transaction->commit.writes.count; i++) {
        const char *key = transaction->commit.writes.items[i].key;
        if (find_read(transaction, key) && !table_get(&transaction->db->locks, key))
            strings_add_once(arena, &rewritten, key);
    }
    lock_keys(transaction, &rewritten);
    /* Consumers are told before the commit is answered, so their lease shares its disk sync. */
    db_notify(transaction->db, &transaction->commit);
    store_commit(transaction->db->store, &transaction->commit, on_committed, transaction);
}

/* The records that the step read stay locked during the listing, so that this process's other
 * transactions cannot add to what is listed. */
static void list(struct transaction *transaction)
{
    struct strings read = {0};
    for (size_t i = 0; i < transaction->reads.count; i++)
        if (!table_get(&transaction->db->locks, transaction->reads.items[i].key))
            strings_add(transaction->arena, &read, transaction->reads.items[i].key);
    lock_keys(transaction, &read);
    store_list(transaction->db->store, transaction->listing.prefix, transaction->listing.after,
               transaction->listing.limit, on_listed, transaction);
}

static void run_step(struct transaction *transaction)
{
    struct db *db = transaction->db;
    if (!transaction->arena) {
        transaction->arena = arena_new();
        transaction->config = config_retain(db->config);
    }
    int64_t now = clock_now();
    transaction->missing = (struct strings){0};
    transaction->commit = (struct store_commit){0};
    transaction->ledger = (struct ledger){
        .arena = transaction->arena,
        .ruleset = &transaction->config->ruleset,
        .now = now,
        .reader = {read_record, list_records, transaction},
        .silences = db->silences,
        .is_spool = db->is_spool,
        .max_unmatched = MAX_UNMATCHED,
    };
    transaction->step(&transaction->ledger, &transaction->commit, transaction->context);
    decide_look_ahead(&transaction->ledger);

    struct lock *lock = transaction->blocked_by;
    if (lock) {
        start_over(transaction);
        TAILQ_INSERT_TAIL(&lock->waiting, transaction, link);
    } else if (transaction->missing.count > 0) {
        lock_keys(transaction, &transaction->missing);
        store_get(db->store, &transaction->missing, on_read, transaction);
    } else if (transaction->ledger.incomplete) {
        list(transaction);
    } else {
        commit(transaction, now);
    }
}

void db_transact(struct db *db, transaction_step *step, transaction_done *done, void *context)
{
    struct transaction *transaction = xmalloc(sizeof *transaction);
    *transaction = (struct transaction){
        .db = db, .step = step, .done = done, .context = context, .started = clock_elapsed()};
    db->transactions++;
    run_step(transaction);
}
