/* A depot is a store at work: decisions are run against it as transactions, and its queues have
 * consumers. A gateway has one, or with Redis two: the shared one, and the local spool. */
#pragma once

#include "tfbell/base/table.h"
#include "tfbell/gateway/config.h"
#include "tfbell/gateway/consumer.h"
#include "tfbell/rules/decide.h"

#define QUEUE_OF_DESTINATION "to/" /* and its name; holds notices */
#define QUEUE_WAKEUPS "wakeups"
#define QUEUE_ENRICH "enrich" /* arrivals that are claimed, and wait for the API's facts */
#define QUEUE_REPLAY "replay" /* what the shared store has yet to learn */
#define QUEUE_REPORTS                                                           \
    "reports" /* in the shared store: messages that it sent in a doubtful order \
               */

struct depot {
    struct event_base *base;
    struct store *store;
    struct config *config; /* the rules in force */
    struct silence_cache *silences;
    bool is_spool;
    struct spool *spool;   /* on both depots, if there are two */
    struct mirror *mirror; /* likewise */

    struct table consumers; /* by queue */
    struct record_cache *cache;
    struct table locks;  /* see transaction.c */
    size_t transactions; /* under way */
    bool closing;
};

/* Takes over the store. The silences must outlive the depot. */
struct depot *depot_new(struct event_base *base, struct store *store, struct config *config,
                        struct silence_cache *silences);
void depot_configure(struct depot *depot, struct config *config);

/* The queue's consumer, made if there is none yet. The depot owns it. */
struct consumer *depot_consume(struct depot *depot, const char *queue, consumer_work *work,
                               void *context);
/* Tells the consumers of what a commit pushes, at the earliest in the callback that submits it.
 * Transactions do so by themselves. */
void depot_notify(struct depot *depot, const struct store_commit *commit);
/* Whether a transaction is under way, or a consumer has work in hand or nearly due, that of the
 * queue `except` aside. */
bool depot_is_busy(const struct depot *depot, const char *except);

/* Starts no more jobs; those in hand go on. */
void depot_stop(struct depot *depot);
/* Closes the store, which ends every transaction and job, and frees the depot. */
void depot_free(struct depot *depot);

/* Makes a decision in the ledger, and may add a claim, pushes and settlements to the commit, from
 * the ledger's arena. It runs again whenever it lacked a record or lost a race, so it must have no
 * other effect. */
typedef void transaction_step(struct ledger *ledger, struct store_commit *commit, void *context);

/* Runs exactly once, and never from within depot_transact. The status is never STORE_CONFLICT. */
typedef void transaction_done(const struct store_reply *reply, void *context);

/* Runs `step` and commits the result as one: records, history, notices and wake-ups. Once that has
 * worked, the decisions are logged and counted. */
void depot_transact(struct depot *depot, transaction_step *step, transaction_done *done,
                    void *context);

/* A transaction_done for a transaction whose commit settles the job that is its context. */
void depot_end_job(const struct store_reply *reply, void *job);
