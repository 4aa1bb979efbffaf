/* The parts of the SQLite back end. Once open, a database belongs to the worker thread alone. */
#pragma once

#include <sys/queue.h>

#include "gateway/store/backend.h"
#include "sqlite_sql.h"
#include "tfbell/base/table.h"
#include "tfbell/base/timestamp.h"

#define DATABASE_PAGE_BYTES 4096
#define CLAIM_SHARDS 64

/* The one row of the `counters` table, saved with every transaction that writes. */
struct counters {
    int64_t version, item, entry; /* the last of each that was given out */
    int64_t latest_time;          /* of any log entry */
    int64_t now;                  /* the store's clock: the wall clock plus... */
    int64_t clock_offset;         /* ...all that the wall clock was ever set back by */
};

/* How far the search for expired rows of one table has come. */
struct expiry_sweep {
    struct buffer from;
    size_t added; /* rows written since the last step */
};

SLIST_HEAD(leases, sqlite_lease);

struct database {
    struct sql sql;
    char *path;
    int lock; /* a descriptor, or -1 */
    bool read_only;
    struct store_limits limits;
    struct counters counters;
    struct arena *arena; /* of the batch in hand; holds its replies */

    struct table queues;            /* name to struct queue */
    struct leases granted, settled; /* by the transaction in hand */
    int64_t last_lease;             /* the last proof of a lease that was given out */
    int64_t last_kept_lease;        /* the last of those whose transaction committed */

    struct table new_claims[CLAIM_SHARDS]; /* key to when it expires */
    bool claims_loaded;

    struct expiry_sweep claims, records;
    size_t logged;    /* entries added to the log since it was last trimmed */
    bool untidy;      /* there is more to remove right now */
    bool full;        /* pending items and records alone fill the size limit */
    bool has_reserve; /* it is full, but urgent commits still have room */
    bool broken;      /* the last write failed, and `breakage` says why */
    struct error breakage;
    struct store_drops drops; /* by the batch in hand */
};

/* A time on the store's clock. */
static inline int64_t database_after(const struct database *db, int64_t delay)
{
    return delay >= NEVER - db->counters.now ? NEVER : db->counters.now + (delay > 0 ? delay : 0);
}

/* Part of the file format. */
static inline uint64_t database_hash(const char *text)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325); /* FNV-1a */
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    return hash;
}

/* ---- sqlite_open.c */

bool database_open(struct database *db, const char *data_dir, bool *busy, struct error *error);
void database_set_limits(struct database *db, struct store_limits limits);
void database_close(struct database *db); /* also after a failure to open */

/* ---- sqlite_batch.c */

struct sqlite_job {
    STAILQ_ENTRY(sqlite_job) link;
    struct store_request request;
    struct store_reply reply;
};
STAILQ_HEAD(jobs, sqlite_job);

/* Runs the jobs in one transaction and fills in their replies, from `arena`. */
void batch_run(struct database *db, struct jobs *jobs, struct arena *arena, bool tidy);
const char *batch_trouble(const struct database *db);

/* ---- sqlite_records.c */

bool records_guard_holds(struct database *db, const struct store_guard *guard);
void records_write(struct database *db, const struct store_write *write, int64_t version);
void records_get(struct database *db, const struct strings *keys, struct store_reply *reply);
void records_list(struct database *db, const char *prefix, const char *after, size_t limit,
                  struct store_reply *reply);

/* ---- sqlite_claims.c */

bool claims_taken(struct database *db, const char *key);
/* Drops what is in memory, to be read again when it is needed. */
void claims_forget(struct database *db);
/* Only after claims_taken, in the same transaction. */
void claims_take(struct database *db, const char *key, int64_t lifetime);

/* ---- sqlite_queues.c: what is known of each queue in memory. Leases and rates live only here,
 * since they end with the one process that can hold them. */

struct queue {
    char *name;
    int64_t pending, dead, paused_until; /* a copy of its row, if `loaded` */
    bool loaded, changed;
    int64_t last_slot_us; /* when the rate last let an item go */
    int64_t turn_us;      /* what it has booked of a shared rate, or 0 */
    struct table leases;  /* item id to struct sqlite_lease */
    struct table lanes;   /* those with items out, to how many */
};

struct sqlite_lease {
    SLIST_ENTRY(sqlite_lease) link;
    struct queue *queue;
    int64_t id, proof, entry;
    char *lane;
};

struct queue *queues_get(struct database *db, const char *name);
void queues_list(struct database *db, struct store_reply *reply);

struct sqlite_lease *queues_find_lease(const struct queue *queue, int64_t id);
/* Whether the item, or another of its lane, is leased. */
bool queues_is_out(const struct queue *queue, int64_t id, const char *lane);
void queues_grant(struct database *db, struct queue *queue, struct store_item *item);
void queues_settle(struct database *db, struct sqlite_lease *lease);

/* Memory follows the transaction: save before it commits, then keep or undo. */
void queues_save(struct database *db);
void queues_keep(struct database *db);
void queues_undo(struct database *db);
void queues_free(struct database *db);

/* ---- sqlite_items.c */

void items_push(struct database *db, const struct store_push *push, int64_t entry);
bool items_can_settle(struct database *db, const struct store_settlement *settlement);
void items_settle(struct database *db, const struct store_settlement *settlement);
/* Removes a few of the queue's oldest dead items, and gives how many. */
int64_t items_drop_dead(struct database *db, const char *queue);
/* Adds the item to the reply and gives it, or NULL if there is none. */
struct store_item *items_read(struct database *db, int64_t id, struct store_reply *reply);
void items_browse(struct database *db, const char *queue, bool dead, int64_t after, size_t limit,
                  struct store_reply *reply);

/* ---- sqlite_lease.c */

void lease_define_functions(struct database *db);
void lease_items(struct database *db, const struct store_lease *request, struct store_reply *reply);

/* ---- sqlite_history.c: the log. */

void history_add(struct database *db, const struct store_entry *entry);
void history_add_note(struct database *db, int64_t entry, const char *note);
void history_search(struct database *db, const struct store_search *search,
                    struct store_reply *reply);
int64_t history_count(struct database *db);
/* Removes a few of the oldest entries, as far as they are older than `time`; false if none was. */
bool history_remove_oldest(struct database *db, int64_t time);

/* ---- sqlite_trim.c */

/* Removes a little of what has expired or does not fit: enough to keep up with what was written,
 * and with `tidy` a step more. */
void trim_step(struct database *db, bool tidy);
/* Whether the store is too full for the commit. */
bool trim_refuses(struct database *db, const struct store_commit *commit);
