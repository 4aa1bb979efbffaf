/* Open problems, and the record that holds them. A subject is whatever can have problems: a
 * workspace, an agent, a pool, a cluster object, a storm. It has one record. */
#pragma once

#include "tfbell/rules/ledger.h"

enum problem_type {
    PROBLEM_RUN,
    PROBLEM_APPROVAL, /* the only one that a subject can have several of: one for each run */
    PROBLEM_DRIFT,
    PROBLEM_CHECKS,
    PROBLEM_ASSESSMENT,
    PROBLEM_DEPLOYMENT,
    PROBLEM_AGENT,
    PROBLEM_POOL,
    PROBLEM_CLUSTER,
    PROBLEM_STORM,
    PROBLEM_TYPES,
    PROBLEM_NONE = PROBLEM_TYPES,
};

/* A destination that has heard of a problem, and so is owed its end. */
struct told {
    const char *destination;
    int64_t time;
    int64_t revision; /* of the problem then; 0 if the message never arrived */
    bool directly;
    bool spooled;       /* the latest message went through a spool's queue */
    const char *digest; /* the rule in whose digest it stands, or NULL */
};

/* Another failure that an obligation's rule has matched. It becomes the cause if the present one
 * turns out to be over, or not to match. */
struct spare {
    const struct tf_event *cause;
    int64_t since; /* when its message began to wait; 0 if none was waiting when it gave way */
    int64_t due;   /* when it has waited for a storm, if nothing else holds it back; or 0 */
    struct spare *next;
};

/* What one rule owes one destination for an open problem. It stays once it is paid, as the reason
 * why that destination's alert is open. */
struct obligation {
    const char *rule;
    const char *destination;      /* NULL if it was read from a record of release 0.1.0 */
    const struct tf_event *cause; /* what the rule matched; NULL is the problem's latest event */
    struct spare *spares;         /* the last to give way first */
    bool owes;                    /* a message that waits on no timer has yet to go */
    bool reached;                 /* the destination has heard what this rule had to say */
    bool acknowledged;      /* it stood when its problem was acknowledged, if under another name */
    const char *storm;      /* the key of the storm's subject, if one took the message */
    enum severity severity; /* the highest at which it has `reached` the destination */
    int64_t waits_since;    /* when its message began to wait for a storm, or 0 */

    /* The clock of `after` and `remind`. */
    int64_t since;
    int64_t fired; /* 0 until it has */
    int64_t after; /* the rule's, by which it is recognised once the rule is renamed */
    bool timed;

    enum handling held; /* by which gate; HANDLING_QUEUED if by none */
    int64_t until;      /* when to look at it again, or NEVER */
};

struct obligations {
    struct obligation **items;
    size_t count;
    size_t capacity;
};

struct causes {
    const struct tf_event **items;
    size_t count;
    size_t capacity;
};

/* The events that have opened a problem or found it open. */
struct reports {
    ARRAY(int64_t) times; /* of the last few, in order */
    int64_t earlier;      /* how many more; COUNT_UNKNOWN if release 0.1.0 took some */
};

struct problem {
    enum problem_type type;
    const char *key;
    struct tf_event event;  /* the latest, before the rules saw it */
    enum severity severity; /* after they did */
    int64_t since;          /* the time of the event that opened it */
    int64_t revision;       /* counts its changes */
    int64_t changed;        /* when the last change arrived */
    int64_t seen;           /* when the last event did */
    struct strings reasons; /* of a cluster object: those that are no news */
    struct reports reports;
    ARRAY(struct told) told;
    struct obligations owed;
    int64_t wake; /* when to look at it again, or NEVER */

    struct pairs storms; /* on whose lists it is: the subject's key, and which of its storms */
};

/* A problem that counts toward a storm. */
struct counted {
    int64_t time;
    const char *problem; /* its key and `since`, if it waits or other rules may count it */
    int64_t since;
};

/* What the rules that name one storm remember. */
struct storm {
    ARRAY(struct counted) sent; /* its latest problems that went out singly, or wait to */
    const char *name;           /* of the storm that is open; never used again */
    int64_t joined;             /* when that last gained a member */
    int64_t total, open;
    struct tf_events members; /* the first few */
    int64_t update_at;        /* when its next update is due, or 0 */
    int64_t update_pause;     /* how long the last one waited */
    bool unlisted;            /* release 0.1.0 may have added members, and keeps no storm_list */
};

/* Bounds on when the latest message of one sort reached a destination. */
struct sending {
    int64_t from, until;
};

/* What a destination was sent about a problem while the order of sending was in doubt. */
struct said {
    const char *problem, *destination;
    struct sending opened, closed;
    int64_t awaited; /* messages that a spool has queued and not yet reported */
    bool astray;     /* some message did go outside the shared queue's order */
    int64_t noted;   /* when this last changed */
};

struct subject {
    const char *key;
    ARRAY(struct problem) problems;
    int64_t closed[PROBLEM_TYPES]; /* an event older than this is late */
    struct pairs closers;          /* by type: which folder set `closed`, if one did */
    int64_t ended[PROBLEM_TYPES];  /* when resolves were last queued, other than by a replay */
    struct pairs normal;           /* of a cluster object: when each reason was last Normal */
    const char *runs;              /* how far its latest runs have come; see run_memory.c */
    struct storm storm;
    struct pairs stormed; /* the storms that it has joined, as in a problem's `storms` */
    ARRAY(struct said) said;

    /* See claim.c. */
    const char *last_anonymous;
    int64_t anonymous_count;

    /* See rename.c. */
    const char *workspace_id;
    bool renamed;
    struct strings formerly;

    struct answers *answers; /* see answer.h; NULL until they are read */

    int64_t wake; /* of the wake-up that is on its way, or 0 */
    bool indexed;
    const char *damage; /* why a stored problem could not be read, or NULL */
};

/* Each subject with an open problem has a record under this prefix, followed by its key. */
#define PROBLEM_INDEX "open/"
/* Its own record is under this one. */
#define SUBJECT_PREFIX "subject/"

/* The key of the subject that a problem's key belongs to. */
const char *problem_subject_key(struct arena *arena, const char *problem_key);

/* The prefix within PROBLEM_INDEX of an organization's workspaces and pools. */
const char *problem_index_of_organization(struct arena *arena, const char *source,
                                          const char *organization);

/* The kind by which a health assessment ends that type of problem; KIND_OTHER if it ends none. */
enum kind problem_all_clear(enum problem_type type);
/* Whether it is a run's success that speaks for the whole workspace, and so closes its failure. */
bool problem_is_full_success(const struct tf_event *event);
/* A problem.resolved or problem.expired for what `opening` opened, yet to be admitted. */
struct tf_event problem_ending(struct arena *arena, enum kind kind, const struct tf_event *opening);

/* Reads a subject's record; NULL gives a subject with no past. */
struct subject *subject_decode(struct arena *arena, const char *key, const char *record);
const char *subject_encode(struct arena *arena, const struct subject *subject);
const char *subject_record_key(struct arena *arena, const char *key);
/* Gives the same subject each time that one ledger asks for it. */
struct subject *subject_load(struct ledger *ledger, const char *key);
/* The same, for the subject that a problem's key belongs to. */
struct subject *subject_load_for(struct ledger *ledger, const char *problem_key);
/* Also schedules its next wake-up. With no problem open, it is forgotten after `lifetime`. */
void subject_save(struct ledger *ledger, struct subject *subject, int64_t lifetime);

/* NULL if it is not open. */
struct problem *subject_problem(const struct subject *subject, const char *key);
/* Takes a problem out of its subject, and gives it back. */
struct problem subject_remove(struct subject *subject, struct problem *problem);

/* NULL if that destination has not heard of it. */
struct told *problem_told(const struct problem *problem, const char *destination);
/* Notes that it has now: through that rule's digest, or directly if `digest` is NULL. */
void problem_tell(struct ledger *ledger, struct problem *problem, const char *destination,
                  const char *digest);

/* NULL if that rule has no obligation to that destination. */
struct obligation *problem_obligation(const struct problem *problem, const char *rule,
                                      const char *destination);

/* The event that an obligation's `cause` stands for. */
const struct tf_event *problem_cause(const struct problem *problem, const struct tf_event *cause);
/* Gives `cause` to each obligation that has `old`. */
void problem_replace_cause(struct problem *problem, const struct tf_event *old,
                           const struct tf_event *cause);

/* Since when a resource of the problem's event is known to have drifted. */
int64_t problem_drifted_since(const struct problem *problem, const struct resource *resource);

/* What a problem waits for, by rule rather than by destination. */
struct waits {
    struct obligations timers; /* one of each `after` or `remind` rule */
    struct strings held;       /* rules whose message waits, other than for a silence */
    bool silenced;
};
struct waits problem_waits(struct arena *arena, const struct problem *problem);

void obligations_add(struct arena *arena, struct obligations *list, struct obligation *obligation);
/* Whether its first message, or its escalation, has yet to go. */
bool obligation_is_pending(const struct obligation *obligation);
/* Gives its place in the list. */
size_t causes_add_once(struct arena *arena, struct causes *causes, const struct tf_event *cause);
