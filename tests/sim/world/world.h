/* Stores, queues and a clock around the real decision code, doing in memory what gateway/ does with
 * Redis, SQLite and the network. */
#pragma once

#include "../play.h"
#include "tfbell/base/timestamp.h"
#include "tfbell/rules/answer.h"
#include "tfbell/rules/outage.h"

/* Monday 2024-01-01, from which a scenario counts its minutes. */
#define EPOCH (INT64_C(1704067200) * SECOND)
/* An event's URL ends in the number of its step, which is how a message is traced to its cause. */
#define STEP_URL "https://tfc.example/"

struct record {
    const char *key, *value;
    int64_t expires;
};

/* A notice in a destination's queue. */
struct item {
    enum destination to;
    int serial; /* for the oracle */
    const char *lane, *body;
    int64_t due;
    bool pages, failed, dead;
};

struct store {
    const char *name;
    bool is_spool;
    ARRAY(struct record) records; /* in the order of their keys */
    ARRAY(struct wakeup) wakeups;
    ARRAY(struct item) items;
    struct strings replays;
    size_t replayed;
    struct silence_cache *silences;
};

struct world {
    struct arena *arena;
    const struct scenario *scenario;
    struct oracle *oracle;
    enum telling telling;
    struct tally *tally;

    int64_t now; /* moves on by a millisecond whenever anything is done */
    struct ruleset *ruleset;
    struct store shared, spools[REPLICAS];
    bool outage;
    int64_t caught_up; /* see outage_doubts */
    enum health health[DESTINATIONS];
    const char *silence_ids[MAX_SILENCES];
    int serials;
};

/* ---- store.c */

const char *store_get(const struct world *world, const struct store *store, const char *key);
void store_put(struct world *world, struct store *store, const struct ledger_write *write);
struct strings store_keys(struct world *world, const struct store *store, const char *prefix);

struct ledger begin(struct world *world, struct store *store);
/* Finishes a ledger, shows it to the oracle, applies it and frees it. */
void commit(struct world *world, struct store *store, struct ledger *ledger);
/* Applies only its writes. */
void commit_writes(struct world *world, struct store *store, struct ledger *ledger);
/* Decides the arrival, unless it is a duplicate. */
void admit(struct world *world, struct store *store, const struct arrival *arrival);
/* Runs the earliest wake-up that is due by `time`. False if there is none. */
bool wake(struct world *world, struct store *store, int64_t time);

/* ---- queues.c */

void enqueue(struct world *world, struct store *store, enum destination to, const char *lane,
             const struct notice *notice);
/* Tries the first item that is due by `time` and can move. False if there is none. */
bool deliver(struct world *world, struct store *store, int64_t time);
void retry_dead(struct world *world, struct store *store, enum destination to);
unsigned waiting(const struct store *store);

/* ---- spool.c */

void spool_refresh(struct world *world, struct store *spool);
/* Replays one item. False if there is none. */
bool spool_replay(struct world *world, struct store *spool);
void redis_down(struct world *world);
void redis_up(struct world *world, uint64_t luck);

/* ---- translate.c: from the scenario's terms to tfbell's, and back. */

struct ruleset *translate_rules(struct world *world, const struct rule_file *file);
struct tf_event translate_post(struct world *world, int step);
const char *translate_conditions(struct arena *arena, const struct conditions *conditions);
enum destination translate_destination(const char *name);
struct message translate_notice(const struct world *world, struct arena *arena, enum destination to,
                                const struct notice *notice);

/* ---- story.c */

void tell(const struct world *world, const char *format, ...) PRINTF_LIKE(2, 3);
void tell_opening(const struct world *world);
void tell_step(const struct world *world, int step);
void tell_message(const struct world *world, const char *what, const struct message *message);
void tell_ledger(const struct world *world, const struct store *store, const struct ledger *ledger);
