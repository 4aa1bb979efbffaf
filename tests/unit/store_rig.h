/* A store to test, with calls that wait for their replies. Replies last until the test ends. */
#pragma once

#include "tfbell/base/timestamp.h"
#include "tfbell/gateway/store.h"
#include "unit.h"

struct rig {
    struct arena *arena;
    struct event_base *base;
    const char *folder; /* empty at first; removed at the end */
    struct store *store;
    void (*open)(struct rig *); /* sets `store`, to the same data each time */
    int64_t deadline;
};
extern struct rig rig;

/* Fixtures. The Redis ones need a server, which the group's fixtures run. */
int rig_set_up_sqlite(void **state);
int rig_set_up_redis(void **state);
int rig_tear_down(void **state);
int rig_start_redis(void **state);
int rig_stop_redis(void **state);

void rig_close(void);
void rig_reopen(void);
/* Goes on with a store that has lost all its data. */
void rig_wipe(void);

/* Lets a moment pass, and fails a test that has run for too long. */
void rig_idle(void);
#define EVENTUALLY(condition) \
    while (!(condition))      \
    rig_idle()

/* A callback for any request, with rig_expect() as its context. */
struct answer {
    struct store_reply reply;
    int calls;
};
struct answer *rig_expect(void);
void rig_on_reply(const struct store_reply *reply, void *answer);
struct store_reply rig_await(struct answer *answer);

/* Fills an ARRAY or a list of strings in an initializer: .writes = WRITES({"key", "value"}). */
#define ITEMS_OF(type, ...)                                                        \
    {                                                                              \
        .items = (type[]){__VA_ARGS__}, .count = COUNT_OF(((type[]){__VA_ARGS__})) \
    }
#define GUARDS(...) ITEMS_OF(struct store_guard, __VA_ARGS__)
#define WRITES(...) ITEMS_OF(struct store_write, __VA_ARGS__)
#define PUSHES(...) ITEMS_OF(struct store_push, __VA_ARGS__)
#define SETTLEMENTS(...) ITEMS_OF(struct store_settlement, __VA_ARGS__)
#define ENTRIES(...) ITEMS_OF(struct store_entry, __VA_ARGS__)
#define STRINGS(...) ITEMS_OF(const char *, __VA_ARGS__)

#define TRY_COMMIT(...) rig_commit(&(struct store_commit){__VA_ARGS__})
#define COMMIT(...) rig_ok(TRY_COMMIT(__VA_ARGS__))
#define LEASE(...) rig_lease((struct store_lease){__VA_ARGS__})
#define SEARCH(...) rig_search((struct store_search){__VA_ARGS__})
#define SETTLE(item, ...) rig_settle(item, (struct store_settlement){__VA_ARGS__})

/* Fails the test unless the status is STORE_OK, as do all below but rig_commit and rig_settle. */
struct store_reply rig_ok(struct store_reply reply);
struct store_reply rig_commit(const struct store_commit *commit);
enum store_status rig_settle(struct store_item item, struct store_settlement settlement);
struct store_record rig_get(const char *key);
struct store_reply rig_list(const char *prefix, const char *after, size_t limit);
/* The queue is "q" and the limit 100 unless given. */
struct store_reply rig_lease(struct store_lease lease);
struct store_reply rig_queues(void);
struct store_reply rig_browse(bool dead, int64_t after, size_t limit);
struct store_reply rig_find(int64_t id);
/* Follows the cursor to the end, and gives all the pages as one. The limit is 100 unless given. */
struct store_reply rig_search(struct store_search search);

/* Pushes one item to "q" for each word: "a1 a2 b1 -1" makes lanes a and b and an item without a
 * lane. A word that ends in "!" is solo, and one that ends in "+" is due in an hour. */
void rig_push(const char *words);
/* Leases exactly one item from "q". */
struct store_item rig_lease_one(void);
/* The bodies or keys of a reply, with spaces between them. */
const char *rig_words(struct store_reply reply);
const char *rig_filler(size_t length);

#define assert_words(reply, expected) assert_string_equal(rig_words(reply), expected)
