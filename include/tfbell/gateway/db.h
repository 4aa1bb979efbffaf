/* A db is a store in use: decisions are run against it as transactions, and its queues have
 * consumers. A gateway has one, or with Redis two: the shared one, and the local spool. */
#pragma once

#include "tfbell/base/table.h"
#include "tfbell/gateway/config.h"
#include "tfbell/gateway/consumer.h"
#include "tfbell/rules/decide.h"

#define QUEUE_OF_DESTINATION "to/" /* and its name; holds notices */
#define QUEUE_OF_EDITS "edits/"    /* and the hash of a token */
#define QUEUE_WAKEUPS "wakeups"
#define QUEUE_ENRICH "enrich"   /* arrivals that are claimed, and wait for the API's facts */
#define QUEUE_REPLAY "replay"   /* what the shared store has yet to learn */
#define QUEUE_REPORTS "reports" /* in Redis: messages sent while their order was in doubt */

struct mirror;

struct db {
    struct event_base *base;
    struct store *store;
    struct config *config; /* the rules in force */
    struct silence_cache *silences;
    int64_t opened; /* by clock_now */
    /* With Redis, the spool fills these in. */
    bool is_spool;
    void (*before_commit)(struct ledger *ledger, struct store_commit *commit);
    void (*after_write)(struct mirror *mirror, const struct store_record *record, int64_t replaced);
    struct spool *spool;   /* on both dbs, if there are two */
    struct mirror *mirror; /* likewise */

    struct table consumers; /* by queue */
    struct record_cache *cache;
    struct table locks;  /* see transaction.c */
    size_t transactions; /* under way */
    bool closing;
};

/* Takes over the store. The silences must outlive the db. */
struct db *db_new(struct event_base *base, struct store *store, struct config *config,
                  struct silence_cache *silences);
void db_configure(struct db *db, struct config *config);

/* The queue's consumer, made if there is none yet. The db owns it. */
struct consumer *db_consume(struct db *db, const char *queue, consumer_work *work, void *context);
/* Tells the consumers of what a commit pushes, at the earliest in the callback that submits it.
 * Transactions do so by themselves. */
void db_notify(struct db *db, const struct store_commit *commit);
/* Whether a transaction is under way, or a consumer has work in hand or nearly due, that of the
 * queue `except` aside. */
bool db_is_busy(const struct db *db, const char *except);

/* Starts no more jobs; those in hand go on. */
void db_stop(struct db *db);
/* Closes the store, which ends every transaction and job, and frees the db. */
void db_free(struct db *db);

/* Makes a decision in the ledger, and may add a claim, pushes and settlements to the commit, from
 * the ledger's arena. It runs again whenever it lacked a record or lost a race, so it must have no
 * other effect. */
typedef void transaction_step(struct ledger *ledger, struct store_commit *commit, void *context);

/* Runs exactly once, and never from within db_transact. The status is never STORE_CONFLICT. */
typedef void transaction_done(const struct store_reply *reply, void *context);

/* Runs `step` and commits the result as one: records, history, notices and wake-ups. Once that has
 * worked, the decisions are logged and counted. */
void db_transact(struct db *db, transaction_step *step, transaction_done *done, void *context);

/* A transaction_done for a transaction whose commit settles the job that is its context. */
void db_end_job(const struct store_reply *reply, void *job);
