/* Every decision that tfbell makes, as pure functions of a ledger. The server, `explain`, rule
 * tests and `backtest` all come through here, so they cannot disagree. */
#pragma once

#include "tfbell/rules/ledger.h"

/* An event on its way to a decision. It waits in this form for enrichment, or for Redis. */
struct arrival {
    struct tf_event event;
    struct strings served; /* destinations that have it already, and are not to get it again */
    bool again;            /* it was decided before, on fewer facts */
    const char *accepted; /* by whom and until when, if an acceptance brings it again; not stored */

    /* What a spool did with the event, if this is its replay: see outage.h. */
    int64_t spooled;       /* when; 0 if this is no replay */
    struct strings opened; /* "DESTINATION PROBLEM" for each message that it queued of a problem */
    struct strings resolved; /* likewise, for each resolve */
    struct strings absorbed; /* destinations for which an open storm took the problem */
    bool is_filtered; /* it is a problem's own event, without its ignored and accepted drift */
};

const char *arrival_encode(struct arena *arena, const struct arrival *arrival);
bool arrival_decode(struct arena *arena, const char *text, struct arrival *arrival,
                    struct error *error);

/* What the commit of a new event must claim: it is a duplicate if that is taken. */
struct claim {
    const char *key; /* NULL if duplicates are not looked for */
    int64_t lifetime;
};
struct claim decide_claim(struct ledger *ledger, const struct arrival *arrival);

/* The lane within which an event keeps its order: as a rule, its workspace. */
const char *decide_lane(struct arena *arena, const struct tf_event *event);

/* Decides an event that is no duplicate. */
struct decision *decide_event(struct ledger *ledger, const struct arrival *arrival);

/* Whether the event would close a problem other than its own run's wait. Writes nothing. */
bool decide_would_close(struct ledger *ledger, const struct tf_event *event);

/* Acts on one of the ledger's wake-ups. One that is out of date does nothing. */
void decide_wakeup(struct ledger *ledger, const char *body);

/* Records under these prefixes may have timers. After the rules or the silences have changed, pass
 * each one's key to decide_review. Ends in NULL. */
extern const char *const decide_timed_prefixes[];
void decide_review(struct ledger *ledger, const char *key);

/* Leaves the review to a wake-up. */
void decide_review_later(struct ledger *ledger, const char *key);

/* Closes a problem by hand. False if it is not open. */
bool decide_resolve(struct ledger *ledger, const char *key, const char *actor);

/* The last step of a ledger whose notices will really be sent: it starts the clock of each
 * fallback. */
void decide_finish(struct ledger *ledger);
/* Asks for the records that decide_finish reads, while the step can still be run again. */
void decide_look_ahead(struct ledger *ledger);

/* ---- Just before a notice is sent. Each `_key` function gives the record that the function after
 * it needs, or NULL if there is nothing to do. */

/* A storm's list grows while its notice waits. */
const char *decide_members_key(struct arena *arena, const char *destination,
                               const struct notice *notice);
void decide_members(struct arena *arena, struct notice *notice, const char *record);

/* For a notice that has waited: takes out a page for a problem that is over, and a resolve for a
 * problem that a spool has announced anew. Gives why nothing is left to send, or NULL. */
const char *decide_recheck_key(struct arena *arena, const struct notice *notice);
const char *decide_recheck(struct arena *arena, const struct target *target, struct notice *notice,
                           const char *record);

/* ---- After an attempt. */

/* A notice was refused for good or given up. Its destination no longer counts as having heard it,
 * and the fallback, if there is one, gets a copy now. */
void decide_died(struct ledger *ledger, const char *destination, const struct notice *notice,
                 const char *reason);
/* A notice was refused in a way that may be mended, and stays at the head of its lane. The fallback
 * gets a copy now, and of each notice that joins the lane until the record under decide_refusal_key
 * is gone, or joins any lane during the destination's `pause`. True if notices that are queued
 * already may be newly held up: each of those needs decide_held_up. */
bool decide_refused(struct ledger *ledger, const char *destination, const char *lane,
                    const struct notice *notice, const char *reason, int64_t pause);
/* Has a queued notice copied now if it waits behind a refusal. */
void decide_held_up(struct ledger *ledger, const char *destination, const char *lane,
                    const char *notice_id);
const char *decide_refusal_key(struct arena *arena, const char *destination, const char *lane);
/* Someone retries a dead notice. Takes out what later news has overtaken, and gives why nothing is
 * left to send, or NULL. */
const char *decide_revive(struct ledger *ledger, const char *destination, struct notice *notice);

/* A record to delete once the notice is sent or dropped, if its destination has a fallback. */
const char *decide_unsent_key(struct arena *arena, const struct notice *notice);
/* A record in which to keep why a destination is failing, for fallback copies to quote. */
const char *decide_trouble_key(struct arena *arena, const char *destination);
