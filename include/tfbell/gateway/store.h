/* Durable state behind one interface: records, queues and a log, written by atomic commits. The
 * store knows nothing of Terraform. Keys, values and bodies are text without NULs.
 *
 * Every call is asynchronous. Its callback runs exactly once, on the loop, never from within the
 * call, and requests take effect in the order they were made. Whatever the arguments point to must
 * last until the callback; the reply lasts only during it. Delays are relative, and run on the
 * store's clock. */
#pragma once

#include "tfbell/base/error.h"
#include "tfbell/base/hash.h"
#include "tfbell/base/shelf.h"

struct event_base;
struct store;

/* ---- Records: versioned text under a key. */

struct store_record {
    const char *key;
    const char *value; /* NULL if absent or expired */
    int64_t version;   /* 0 if absent or expired; otherwise never repeats, even after a wipe */
};

/* ---- Queues. Items of one lane leave in order: only the oldest can be leased, and none while
 * another of the lane is out. A dead item holds nothing up. A lease lasts until it is settled or
 * its holder dies. */

struct store_item {
    int64_t id; /* unique across queues, and rising */
    const char *queue;
    const char *lane; /* NULL: it waits behind nothing */
    const char *body;
    const char *progress; /* as last settled, or NULL */
    const char *error;    /* likewise */
    int64_t attempts;     /* settlements as STORE_RETRY or STORE_DEAD */
    int64_t age;          /* since it was pushed */
    int64_t wait;         /* until it is due; 0 if it is */
    int64_t entry;        /* the log entry that it belongs to, or 0 */
    int64_t lease;        /* proves the lease, to settle it */
    bool dead;
};

/* A rate that several queues keep together, each beside its own. A queue that has an item ready
 * books the next free turn and is told to wait until then, so queues go in the order in which they
 * asked, and each asks twice for an item however many are waiting. */
struct store_shared_rate {
    struct hash_text name;
    int64_t interval_us; /* 0: there is none */
    int64_t burst;
};
#define STORE_TURN_LAPSE_US 1000000 /* a queue that comes this late for its turn books another */

struct store_lease {
    const char *queue;
    size_t limit; /* due heads of lanes, the longest due first */
    /* The queue's rate: microseconds between items, evenly spaced, over all who share the store.
     * 0 is no limit. Idle time earns 10 ms worth, and `burst` intervals besides. */
    int64_t interval_us;
    /* If not 0, and an item could be leased, and more than this many can be gathered, they are all
     * leased as one (for the rate too), oldest first, up to the limits below. An item can be
     * gathered, due or not, unless it or an older one of its lane is `solo` or leased. */
    size_t gather_over;
    int64_t burst;
    struct store_shared_rate shared; /* with one, a lease gives one item or one gathering */
    int64_t refund; /* so many earlier leases used nothing of either rate, and are not to count */
};
#define STORE_GATHER_ITEMS 2000
#define STORE_GATHER_BYTES (2 << 20)

struct store_queue {
    const char *name;
    int64_t pending; /* leased ones included */
    int64_t dead;
    int64_t oldest_age; /* of the pending; 0 if there are none */
};

/* ---- The log: entries that can be found by their terms, each with notes added later. */

struct store_entry {
    int64_t id;   /* rising; given by the store */
    int64_t time; /* given by the writer */
    const char *body;
    struct strings terms; /* not returned by a search */
    struct strings notes; /* only returned by a search, oldest first */
};

struct store_search {
    struct strings terms; /* an entry must have all of them */
    int64_t since;        /* and be no older */
    int64_t cursor;       /* 0 to start, else from the last reply */
    bool oldest_first;
    size_t limit;
};

/* ---- Commits: all or nothing. */

struct store_guard {
    const char *key;
    int64_t version;
};

struct store_write {
    const char *key;
    const char *value; /* NULL deletes */
    int64_t lifetime;  /* 0 keeps it for ever */
};

struct store_push {
    const char *queue;
    const char *lane;
    const char *body;
    int64_t delay;
    bool solo;
    size_t entry_number; /* it belongs to this commit's Nth entry, from 1; */
    int64_t entry;       /* or else to this earlier one, or to none if 0 */
};

enum store_fate {
    STORE_DONE,    /* remove it */
    STORE_RETRY,   /* count an attempt; it is due again after `delay` and keeps its place */
    STORE_RELEASE, /* the same without counting an attempt */
    STORE_DEAD,    /* count an attempt and set it aside */
    STORE_DISCARD, /* remove a dead item; needs no lease, only that it is still there */
};

struct store_settlement {
    const char *queue;
    int64_t id;
    int64_t lease;
    enum store_fate fate;
    int64_t delay;
    int64_t pause;        /* nothing is leased from the whole queue for at least this long */
    const char *progress; /* NULL leaves it as it is */
    const char *error;    /* likewise */
    const char *note;     /* added to the item's log entry, if that still exists */
};

struct store_commit {
    const char *claim; /* must not have been claimed within its lifetime; NULL claims nothing */
    int64_t claim_lifetime;
    bool is_urgent; /* see store_limits */
    ARRAY(struct store_guard) guards;
    ARRAY(struct store_write) writes;
    ARRAY(struct store_push) pushes;
    ARRAY(struct store_settlement) settlements; /* applied before the pushes */
    ARRAY(struct store_entry) entries;
};

/* ---- Replies. */

/* Of several that apply, a commit gives the first. */
enum store_status {
    STORE_OK,
    STORE_LEASE_LOST, /* another has leased the item since, or it is gone */
    STORE_DUPLICATE,  /* the claim is taken */
    STORE_CONFLICT,   /* a guard failed */
    STORE_UNAVAILABLE /* see `error`. On a shared store the commit may have happened all the same */
};

struct store_reply {
    enum store_status status;
    const char *error;
    int64_t version; /* commit: of every record that it wrote */
    ARRAY(struct store_record) records;
    ARRAY(struct store_item) items;
    ARRAY(struct store_queue) queues;
    ARRAY(struct store_entry) entries;
    bool gathered; /* lease: the items were leased as one */
    int64_t depth; /* lease: pending items, leased ones included */
    int64_t wait;  /* lease: until more can be leased; NEVER if that takes a push or a settlement */
    int64_t cursor; /* search: where to go on, or 0 at the end. A short page need not be the last */
};

typedef void store_done(const struct store_reply *reply, void *context);

/* Once the reply says STORE_OK, the commit is durable. */
void store_commit(struct store *, const struct store_commit *, store_done *, void *context);
/* Gives one record for each key, in order. */
void store_get(struct store *, const struct strings *keys, store_done *, void *context);
/* Gives the records under `prefix` whose keys follow `after` (NULL to start), in byte order. Fewer
 * than `limit` means that there are no more. */
void store_list(struct store *, const char *prefix, const char *after, size_t limit, store_done *,
                void *context);
void store_lease(struct store *, struct store_lease, store_done *, void *context);
/* Gives every queue that holds anything, by name. */
void store_queues(struct store *, store_done *, void *context);
/* Gives a queue's pending or dead items whose ids follow `after`, in order, leasing none. */
void store_browse(struct store *, const char *queue, bool dead, int64_t after, size_t limit,
                  store_done *, void *context);
/* Gives the one item with that id, or none. */
void store_find(struct store *, int64_t id, store_done *, void *context);
void store_search(struct store *, struct store_search, store_done *, void *context);

/* ---- Life cycle. */

struct store_limits {
    int64_t log_age;
    /* All that is stored. To stay below it the log is trimmed; or, while dead items outnumber its
     * entries, the oldest of them are dropped from the queue that has most, which is logged.
     * Pending items and records never go: once they alone fill it, commits with a claim are refused
     * until there is room. SQLite, which has no spool behind it, takes urgent ones up to a tenth
     * beyond. */
    int64_t bytes;
};

void store_set_limits(struct store *store, struct store_limits limits);

/* Why it cannot take commits, or NULL if it can as far as is known. A store that cannot keeps
 * checking by itself, and logs each change once. */
const char *store_trouble(const struct store *store);
/* Whether it is full, but still takes urgent commits. */
bool store_has_reserve(const struct store *store);
/* Whether other processes may be using it too. */
bool store_is_shared(const struct store *store);

/* Answers what is outstanding (STORE_UNAVAILABLE if need be), gives up its leases and frees the
 * store. Those callbacks may still make requests, which fail the same way before this returns.
 * Not to be called from a callback of this store. */
void store_close(struct store *store);

/* Opens DATA_DIR/tfbell.db, creating both if need be. Fails if another process has it (and then
 * sets `*busy`, if given), or if it is damaged or of a newer format; such a file is left untouched.
 * `read_only` works beside a running gateway, and can only read. */
struct store *store_open_sqlite(struct event_base *base, const char *data_dir, bool read_only,
                                bool *busy, struct error *error);

/* No store, but a shelf in a temporary file under $TMPDIR. It blocks, so it is for commands. */
struct shelf *store_open_shelf(void);

struct redis_settings {
    const char *url; /* redis:// or rediss://; secret */
    const char *ca_file;
    const char *prefix;
    struct strings sentinels;
    const char *master;
};

/* Copies the settings and connects in the background; fails only if they make no sense. Requests
 * wait for the first attempt to connect. After that they fail at once while Redis is out of reach,
 * which includes a second without an answer. The leases of a dead process lapse within 15 s. */
struct store *store_open_redis(struct event_base *base, const struct redis_settings *settings,
                               struct error *error);
/* For a store that the above gave: later connections use the users and passwords of `settings`.
 * False, with nothing changed, if they name other servers. */
bool store_update_redis_logins(struct store *store, const struct redis_settings *settings);

/* Adds a write to the commit, with copies of the key and the value. */
void store_commit_put(struct arena *arena, struct store_commit *commit, const char *key,
                      const char *value, int64_t lifetime);
/* For writes whose failure only the store need log. It frees the arena, which holds the commit. */
void store_commit_unheeded(struct store *store, struct arena *arena,
                           const struct store_commit *commit);
