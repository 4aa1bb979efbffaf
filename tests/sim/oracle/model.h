/* What the oracle remembers. Where the manual leaves tfbell a choice, a debt is `optional`: it
 * justifies a message, but none is missed. */
#pragma once

#include "oracle.h"

#define MAX_PROBLEMS (2 * MAX_STEPS)
#define MAX_DEBTS 4096
#define MAX_LINES 256
#define MAX_LETTERS 4096

#define EACH(item, list, count) for ((item) = (list); (item) < (list) + (count); (item)++)
#define EACH_RULE(rule) EACH (rule, oracle->file->rules, oracle->file->count)
#define EACH_DESTINATION(to, mask)                 \
    for (int(to) = 0; (to) < DESTINATIONS; (to)++) \
        if ((mask)&BIT(to))

struct hearing {
    int messages; /* that have not died */
    int at;
    bool in_doubt; /* one has */
};

/* A post that is no duplicate. */
struct report {
    struct post facts;
    int arrived;
    bool exists, late, spooled;
    bool doubtful;           /* nothing need be sent of it */
    bool loose;              /* what one rule owed for it may pass to any other */
    unsigned outweighed;     /* destinations for which a worse failure was waiting when it came */
    bool outdated;           /* its problem is open, but a later report is its state */
    struct problem *problem; /* NULL if it opens none */
    struct problem *counted; /* likewise, but also if it is outdated */
    int number;              /* among the reports of that problem, by their times */
    bool live;               /* it can be the cause of a message */
    struct report *news;     /* itself, or the report that it repeats */
    struct hearing heard[DESTINATIONS];
};

struct storm {
    int rule, within;
    enum owner owner;
    int joined;                        /* when it last gained a member */
    int surely_joined;                 /* ... from a workspace that was new to it */
    unsigned workspaces;               /* of its members */
    enum level known[DESTINATIONS];    /* its severity, as each was told */
    enum level spooled[DESTINATIONS];  /* ... by a spool */
    enum level copied[DESTINATIONS];   /* ... as a fallback */
    enum level absorbed[DESTINATIONS]; /* the worst that each did not get singly */
    unsigned may_page;                 /* pagers that have yet to hear of its latest outbreak */
    int counted[DESTINATIONS], count_by[DESTINATIONS];
};

struct acknowledgement {
    int until;
    unsigned resources;
    struct knowledge { /* what its actor knew of */
        unsigned rules;
        enum level severity;
    } surely, perhaps;
};

struct acceptance {
    const struct step *step; /* NULL if nothing is accepted */
    unsigned resources;
    struct post drift; /* the latest, with nothing taken out */
};

/* From an opening to its close. The same key may open again, as another problem. */
struct problem {
    struct word key;
    bool open;
    int opened;                               /* the minute */
    struct report *latest;                    /* NULL for a storm */
    int told[DESTINATIONS];                   /* messages that have not died */
    unsigned through[DESTINATIONS];           /* the names of the rules that sent them */
    enum level worst[DESTINATIONS];           /* of all that each was sent */
    enum level said[MAX_NAMES][DESTINATIONS]; /* ... by each rule, if surely */
    unsigned announced;                       /* destinations for which any was queued */
    unsigned lost;                            /* ... for which one has died */
    unsigned digested;                        /* ... that have it in a digest */
    unsigned lined;                           /* ... whose digest has yet to take its end */
    int digest_rule[DESTINATIONS];
    unsigned withdrawn, may_withdraw;
    unsigned overtaken; /* destinations at which an older resolve has undone it */
    unsigned believed;  /* destinations whose last word says that it is open */

    struct acknowledgement acknowledgement;
    struct storm storm;
    struct membership {
        struct problem *storm;
        const struct report *cause;
        int rule;
        bool may_have_left;
        unsigned absorbed; /* destinations */
        unsigned to;       /* the storm's own, when it joined */
    } memberships[MAX_RULES];
    int membership_count;
};

enum debt_kind {
    NEWS,       /* due at once */
    ESCALATION, /* due `after` from `since` */
    REMINDER,   /* due `remind` from `since` */
    ESCALATED,  /* never due: only a change starts `after` anew */
};

struct debt {
    enum debt_kind kind;
    const struct rule_plan *rule;
    enum destination to;
    struct report *origin, *cause;
    int since;
    bool optional;
    bool silenced; /* it was due, and a silence covered it */
    bool until_silence_ends;
    bool only_silenced; /* ... when nothing else stood in its way */
    bool lapses;        /* with this minute */
    bool derived;       /* from another rule's debt, and so maybe for another of the failures */
    bool adrift;        /* its event is no problem, and a reload has changed what held it */
    bool absorbed;      /* by a spool's copy of a storm, which the replay must bear out */
    struct single *counted;
    int waits_until;              /* for a storm to form; 0 if it has not begun to */
    const struct report *blocker; /* that was last seen to hold it back */
    int blocked;                  /* when */
};

/* What a digest has promised to say. */
struct line {
    const struct rule_plan *rule;
    enum destination to;
    struct report *report;
    struct problem *problem;
    int deadline;
};

/* A message that was queued, by its serial. */
struct letter {
    enum destination to;
    struct problem *problem;
    struct report *report;
    int queued;
    bool waiting, wants_copy, died;
};

struct oracle {
    const struct scenario *scenario;
    const struct settings *settings;
    const struct rule_file *file;
    int now;
    struct verdict verdict;

    const struct step *silences[MAX_SILENCES];
    struct acceptance acceptance;
    bool outage, replaying;
    unsigned waiting;      /* destinations with a queue */
    struct report *posted; /* by the step in hand */
    const struct problem *resolved_storm;

    struct workspace {
        int closed[TROUBLES]; /* the second before which an event is late */
        const struct report *last;
        unsigned replicas; /* that took its events in this outage */
        /* A spool had to decide on less than the oracle knows, so it may say too much. */
        bool confused;
        bool spooled; /* any of its events has been */
    } workspaces[MAX_WORKSPACES];
    struct run {
        bool planning, applying, ended;
    } runs[MAX_STEPS + 1];
    struct report reports[MAX_STEPS];

    int problem_count, debt_count, line_count, letter_count, single_count;
    /* From here on, nothing is cleared between scenarios. */
    struct problem problems[MAX_PROBLEMS];
    struct debt debts[MAX_DEBTS];
    struct line lines[MAX_LINES];
    struct letter letters[MAX_LETTERS];
    struct single { /* a problem that a rule with `storm` may have counted */
        int rule, at;
        enum owner owner;
    } singles[MAX_LETTERS];
};

/* ---- oracle.c */

void broken(struct oracle *oracle, enum property property, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Gives the next free index of one of the oracle's arrays. */
int grow(int *count, int limit);
bool is_confused(const struct oracle *oracle, const struct report *report);

/* ---- routing.c: docs/rules.md */

struct route {
    unsigned to[MAX_RULES];
    enum level severity;
    enum owner owner;
};
bool is_timed(const struct rule_plan *rule);
bool is_digest(const struct rule_plan *rule);
const struct rule_plan *rule_named(const struct oracle *oracle, int name);
bool window_open(const struct oracle *oracle, int minute);
struct route route(const struct oracle *oracle, const struct report *report, bool window_open);
/* The destinations that a rule of the present file chooses: at that minute, or at some hour. */
unsigned chosen_at(const struct oracle *oracle, const struct rule_plan *rule,
                   const struct report *report, int minute);
unsigned chosen_ever(const struct oracle *oracle, const struct rule_plan *rule,
                     const struct report *report);
unsigned chosen_by_any(const struct oracle *oracle, const struct report *report);
bool is_silenced(const struct oracle *oracle, const struct report *report);
/* A silence may ask for a severity that a rule gives only at some hours. */
bool is_silenced_at(const struct oracle *oracle, const struct report *report, bool window_open);

/* For a silence or an `unless_open`, which see the severity and owner that the rules give. */
bool fits(const struct oracle *oracle, const struct conditions *conditions,
          const struct report *report);

/* ---- gates.c */

/* When the rule's clock is first up. */
int first_due(const struct oracle *oracle, const struct rule_plan *rule, int since);
/* Whether `once` or `unless_open` forbids the debt's message now. */
bool gates_forbid(const struct oracle *oracle, const struct debt *debt);
/* Whether either may be why a debt that is otherwise free has not been paid. */
bool gates_excuse(const struct oracle *oracle, struct debt *debt);

/* ---- problems.c: docs/problems.md */

struct problem *problem_new(struct oracle *oracle, const char *key);
/* The latest of that key, open or not; or NULL. */
struct problem *problem_named(struct oracle *oracle, const char *key);
void problems_post(struct oracle *oracle, int step);
/* Drift that is no longer accepted becomes a report of that step, unless it has cleared. */
void problems_report_again(struct oracle *oracle, int step, const struct post *drift);
void problems_resolve(struct oracle *oracle, struct problem *problem);

/* ---- answers.c: docs/answering.md. The actions are false if there is nothing to act on. */

bool answers_acknowledge(struct oracle *oracle, const struct step *step);
bool answers_accept(struct oracle *oracle, const struct step *step);
bool answers_end_acceptance(struct oracle *oracle);
/* Whether an acknowledgement holds the debt: `surely`, or else perhaps. */
bool answers_hold(const struct oracle *oracle, const struct debt *debt, bool surely);
/* Takes out the resources that are accepted. */
void answers_filter(struct oracle *oracle, struct post *facts);

/* ---- debts.c */

struct debt *debt_add(struct oracle *oracle, struct debt debt);
/* Takes out those that are marked with `rule = NULL`. */
void debts_sweep(struct oracle *oracle);
void debts_forget(struct oracle *oracle, const struct report *report);
enum reach {
    EVERY_RULE,
    RULES_THAT_WAIT, /* with `digest` or `hold_until` */
    ITS_OWN_RULE,
    PERHAPS, /* it leaves debts optional */
};
/* Whether the message's own rule owed it. */
bool debts_pay(struct oracle *oracle, struct report *report, const struct message *message,
               enum reach reach);
/* What fell due in this minute may have begun to wait for a storm, with nothing to show for it. */
void debts_begin_waits(struct oracle *oracle, const struct problem *except);
void debts_check(struct oracle *oracle);

/* ---- owing.c and reloads.c */

/* Of failed runs, tfbell remembers who has heard of the problem, and not of which run. */
bool has_heard(const struct report *report, int to);
bool has_surely_heard(const struct report *report, int to);
struct debt *owe(struct oracle *oracle, enum debt_kind kind, const struct rule_plan *rule, int to,
                 struct report *cause, int since, bool optional);
/* Whether the rule has a later or worse event of the problem to tell the destination of. */
bool is_overtaken(const struct oracle *oracle, const struct rule_plan *rule, int to,
                  const struct report *report);
enum debt_kind first_timer(const struct rule_plan *rule);
/* The kinds of debt that the rule has for the problem and destination, as bits. */
unsigned kinds_owed(const struct oracle *oracle, const struct rule_plan *rule, int to,
                    const struct problem *problem, bool certain_only);

/* `previous` was the latest event of its problem, if that was open. */
void owe_for_report(struct oracle *oracle, struct report *report, const struct report *previous);
void owe_for_phase(struct oracle *oracle, struct report *report, enum phase phase);
void owe_for_less_drift(struct oracle *oracle, struct report *report, unsigned resources);
void owe_for_number(struct oracle *oracle, struct report *report, int number);
void owe_after_silence(struct oracle *oracle);
void owe_after_reload(struct oracle *oracle, const struct rule_file *before);
/* Timers that ran for an earlier failure may go on for the problem's latest. */
void owe_after_late_success(struct oracle *oracle, const struct problem *problem);
void owe_after_outage(struct oracle *oracle);

/* ---- messages.c */

void hear(struct oracle *oracle, struct report *report, const struct message *message);
void messages_check(struct oracle *oracle);

/* ---- digests.c */

void digests_queued(struct oracle *oracle, const struct message *message);
void digests_died(struct oracle *oracle, const struct message *message);
void digests_reload(struct oracle *oracle);
void digests_check(struct oracle *oracle);

/* ---- storms.c */

struct problem *storms_queued(struct oracle *oracle, const struct message *message);
void storms_single(struct oracle *oracle, struct report *report, const struct message *message);
/* Whether a storm may be holding back what the rule has to say of the problem. */
bool storms_hold(const struct problem *problem, const struct rule_plan *rule);
/* Whether the debt, which is free to go, may be waiting for a storm to form. */
bool storms_awaited(struct oracle *oracle, struct debt *debt);
/* A storm's resolve is on its way, which ends it if it can be over. */
void storms_resolving(struct oracle *oracle, struct problem *storm);
void storms_follow_members(struct oracle *oracle);
void storms_after_outage(struct oracle *oracle);
void storms_check(struct oracle *oracle);
