/* Working without the shared store, and catching up with it. Pure, as all decisions are.
 *
 * Each replica keeps in its spool a copy of the shared store's subjects, storm lists and silences.
 * In an outage an event is decided on that copy by the ordinary decide_event. The replay queue then
 * tells the shared store of the event, and of each message once it has been sent. The shared store
 * decides the event as if it had just come, less what the spool did, and corrects any destination
 * whose last word is wrong because two queues sent to it at once. */
#pragma once

#include "tfbell/base/timestamp.h"
#include "tfbell/rules/decide.h"

/* ---- In the spool. */

/* Follows every step on a spool's ledger, before decide_finish. Takes out what only the shared
 * store may do (timers, digests, forming and ending storms). Gives what to push to the replay
 * queue, as lane and body. */
struct pairs outage_confine(struct ledger *ledger);

/* decide_wakeup for a spool, which may hold wake-ups from before there was a shared store. Those of
 * problems and storms are now the shared store's to act on. */
void outage_wakeup(struct ledger *ledger, const char *body);

/* ---- The replay queue. */

/* A notice that may have reached its destination out of the shared queue's order. That is any with
 * `opens` or `closes` that leaves a spool's queue, and those of the shared queue for which
 * outage_doubts holds. */
struct sent_report {
    const char *destination;
    struct notice notice;
    int64_t from, until; /* it arrived between these */
    bool failed;         /* it died or was dropped, though an attempt may have arrived */
    bool in_order;       /* it left the shared queue, under a lease that still held */
    bool withdrawn;      /* it says only that decide_recheck took out this page */
};
const char *sent_report_encode(struct arena *arena, const struct sent_report *report);
/* The further report that is due once a notice has left the shared queue without the `opens` that
 * it was queued with. A replay may have counted on that page. */
struct sent_report sent_report_of_withdrawal(const char *destination, struct notice queued);

/* A pager's notice that is sent later than this after it was queued is reported too, since its
 * sender may be unaware of another replica's outage. */
#define OUTAGE_PROMPT (2 * SECOND)

/* Whether a spool may have overtaken this notice of the shared queue, if the last replay ended at
 * `caught_up` (NEVER while Redis is out of reach or one is under way). It then needs
 * decide_recheck before it is sent, and a report afterwards. */
bool outage_doubts(const struct notice *notice, int64_t caught_up);

/* One item of the queue: a report if that has a destination, and otherwise an arrival. */
struct replay {
    struct sent_report report;
    struct arrival arrival;
};
bool replay_decode(struct arena *arena, const char *text, struct replay *replay,
                   struct error *error);

/* Applies a report. An arrival goes through decide_claim, unless it is `again`, and decide_event.
 * Wake-ups and reviews must wait until every spool's replay is over. */
void outage_reconcile(struct ledger *ledger, const struct sent_report *report);

/* For a spool that has become the only store: applies one item of its replay queue to itself. */
void outage_take_back(struct ledger *ledger, const struct replay *replay);

/* ---- The copy. */

/* The prefixes of the records that are copied, in the order in which to restore them. Ends in NULL.
 */
extern const char *const outage_copied_prefixes[];
bool outage_is_copied(const char *key);

/* Writes the shared store's record, which may be NULL, to a spool's ledger. Reads nothing. */
void outage_copy(struct ledger *ledger, const char *key, const char *record);

/* Merges a spool's record into a shared store that has lost data, or is new. */
void outage_restore(struct ledger *ledger, const char *key, const char *record);
