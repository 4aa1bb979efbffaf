/* A ledger is the scratch pad of one decision: it reads records through its owner, and collects
 * all that is to be written. Nothing has happened until the owner commits it, so a ledger can be
 * thrown away and the decision made again. */
#pragma once

#include "tfbell/rules/notice.h"
#include "tfbell/rules/ruleset.h"

/* What became of an event at one destination. */
enum handling {
    HANDLING_QUEUED,
    HANDLING_LATER,  /* an `after` rule has it */
    HANDLING_HELD,   /* until a window opens */
    HANDLING_DIGEST, /* it joined a digest */
    HANDLING_STORM,  /* it joined a storm's list */
    HANDLING_SILENCED,
    HANDLING_REPEAT,
    HANDLING_SKIPPED, /* see the reason */
    HANDLING_ACKNOWLEDGED,
};
extern const char *const handling_names[];

/* The reason of a HANDLING_STORM that has told nobody yet. Another follows when the wait is over.
 */
#define REASON_STORM_WAITS "it is on the list of a storm that is yet to go"

struct disposition {
    const char *destination;
    const char *rule; /* NULL for a resolve that no rule chose */
    enum handling handling;
    const char *reason;    /* NULL if the handling says it all */
    struct notice *notice; /* if queued */
};

struct rule_verdict {
    const char *rule;
    bool matched;
    const char *reason;
    bool pages; /* the rule has a destination that does */
};

/* What brought a decision about. */
enum occasion {
    OCCASION_EVENT,    /* an event arrived */
    OCCASION_REROUTE,  /* better facts about it did */
    OCCASION_TIMER,    /* an escalation, a reminder, a window, the end of a silence, a quiet day */
    OCCASION_DIGEST,   /* one fell due */
    OCCASION_STORM,    /* one began or ended */
    OCCASION_FALLBACK, /* a delivery was overdue or refused */
    OCCASION_REJOIN,   /* the shared store learned what was sent without it */
    OCCASION_UPDATE,   /* a storm's list had grown */
    OCCASION_WITHDRAWAL, /* an open problem ceased to be what some destinations were told of */
    OCCASION_ANSWER,     /* somebody acknowledged, accepted or silenced, or took that back */
};
extern const char *const occasion_names[];

/* One entry of the history: an event, where it went, and why. */
struct decision {
    enum occasion occasion;
    struct tf_event event;           /* as messages show it */
    const struct tf_event *original; /* as it arrived, if the rules changed it */
    const struct tf_event *for_team; /* as its team's own rules left it, if there are any */
    const struct arrival *arrival;   /* if decide_event was given one for it */
    const char *lane;                /* its messages keep their order within this */
    ARRAY(struct rule_verdict) verdicts;
    size_t unexplained; /* rules that did not match and are left out of `verdicts` */
    ARRAY(struct disposition) dispositions;
    struct strings pagers;   /* the destinations among them that page */
    struct strings remarks;  /* what else there is to know */
    struct strings warnings; /* likewise, but pointing at a fault in the rules */
    const char *advice;      /* for whoever sent the event, or NULL */
};

struct ledger_write {
    const char *key;
    const char *value; /* NULL deletes */
    int64_t lifetime;  /* 0 is for ever */
};

struct wakeup {
    int64_t time;
    const char *body; /* for decide_wakeup */
};

/* A reader that does not have something at hand returns false, and will run the decision again
 * once it does. */
struct ledger_reader {
    bool (*get)(void *context, const char *key, const char **value);
    /* Up to `limit` records under `prefix` whose keys follow `after`, in order. */
    bool (*list)(void *context, const char *prefix, const char *after, size_t limit,
                 struct pairs *records);
    void *context;
};

struct silence_cache;

struct ledger {
    struct arena *arena;
    const struct ruleset *ruleset;
    int64_t now;
    struct ledger_reader reader;
    struct silence_cache *silences;
    bool is_spool;        /* none of its timers will fire: see outage.h */
    size_t max_unmatched; /* how many rules that did not match get a verdict */

    bool incomplete;                  /* the reader lacked something, so all below is void */
    ARRAY(struct subject *) subjects; /* as loaded, so that each is changed in one place */
    ARRAY(struct ledger_write) writes;
    ARRAY(struct wakeup) wakeups;
    ARRAY(struct decision *) decisions;
    struct pairs damage; /* records that could not be read whole, and why: for the log */
};

/* NULL if there is no such record. Sees this ledger's own writes. */
const char *ledger_get(struct ledger *ledger, const char *key);
/* Is not guarded against other writers: read first a record that all of them write. */
struct pairs ledger_list(struct ledger *ledger, const char *prefix, const char *after,
                         size_t limit);
void ledger_put(struct ledger *ledger, const char *key, const char *value, int64_t lifetime);
/* Asks for a wake-up whose body is {`what`: `key`, "time": `time`}. */
void ledger_wake(struct ledger *ledger, int64_t time, const char *what, const char *key);

/* Starts a decision about a fork of `event`. */
struct decision *ledger_decide(struct ledger *ledger, enum occasion occasion,
                               const struct tf_event *event, const char *lane);

/* The event as a rule's messages show it. `rule` may be NULL. */
const struct tf_event *decision_event_for(const struct decision *decision, const struct rule *rule);

/* The destinations for which it queued a message; or also those that will hear of it later. */
struct strings decision_destinations(struct arena *arena, const struct decision *decision,
                                     bool later_too);
