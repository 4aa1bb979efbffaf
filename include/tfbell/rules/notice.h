/* A notice is one message waiting for one destination: the event, and what the rules added. It is
 * what a destination's queue holds, so it has no destination's URL or key. */
#pragma once

#include "tfbell/rules/event.h"

#define NOTICE_MAX_NOTE 1000
#define NOTICE_MAX_RUNBOOK 2000

enum notice_form {
    NOTICE_EVENT,    /* about `event` */
    NOTICE_REMINDER, /* the problem of `event` is still open: an escalation or a reminder */
    NOTICE_DIGEST,   /* a rule's gathered events, in `members` */
    NOTICE_SUMMARY,  /* a destination's backlog, in `members` */
};

enum member_state {
    MEMBER_NEW,
    MEMBER_STILL_OPEN,
    MEMBER_CLEARED,
    MEMBER_ACCEPTED,
};

struct member {
    enum member_state state;
    struct tf_event event;
};

/* A problem that this destination was told of, and that is now over. */
struct closed_problem {
    const char *key;
    enum kind kind;    /* of the event that it stood for */
    const char *title; /* likewise */
    int64_t since;     /* when it opened */
    bool presumed;     /* nothing said so: a successful run stands in for drift.cleared */
};

struct notice {
    const char *id; /* the same on every attempt and different between messages; has no dot */
    enum notice_form form;
    const char *rule; /* that chose the destination; NULL if it only gets this as a resolve */

    /* For a digest or summary, a stand-in with an id, title, time and the worst severity. */
    struct tf_event event;

    /* Templates from the rules, to be filled from `event`; NULL for the default wording. */
    const char *title;
    const char *text;
    struct strings mentions;

    /* What to do next; each may be NULL. Those from the rules are filled in already. */
    const char *runbook, *note;
    const char *external_url;

    /* The problem that this notice opens or keeps open at the destination. A pager triggers under
     * this key. It is NULL for an event that is no problem, is late, or is only sent to close. */
    const char *opens;
    int64_t open_since;
    int64_t revision; /* of that problem; 0 if release 0.1.0 queued the notice */
    bool update;      /* the destination has heard of that problem before */
    ARRAY(struct closed_problem) closes;

    /* On a notice of an acknowledgement or acceptance: the key of its problem, which `open_since`
     * is then of. */
    const char *about;
    bool acknowledges;

    /* When a drift's set of resources changed: addresses that joined it and that left it. */
    struct strings appeared;
    struct strings fixed;

    /* Of a digest, a summary or a storm. There may be more, `total`, than are listed. */
    ARRAY(struct member) members;
    int64_t total;

    bool always; /* from an `always` rule: never collapsed */
    bool test;   /* from `tfbell try` */
    bool quiet;  /* it only brings a storm's list up to date, and should notify nobody */

    int64_t queued; /* when; 0 if release 0.1.0 did it */
    bool spooled;   /* it is in a spool's queue */
    bool replayed;  /* it is a resolve that a replay queued, so a spool may have later news */
    int64_t delay;  /* before its first attempt; not stored */

    /* On a fallback copy: the destination that did not get it, and why. */
    const char *instead_of;
    const char *reason;
};

/* The state of a member whose problem the event has closed. */
enum member_state member_ended_by(const struct tf_event *event);

const char *notice_encode(struct arena *arena, const struct notice *notice);
bool notice_decode(struct arena *arena, const char *text, struct notice *notice,
                   struct error *error);

/* One NOTICE_SUMMARY that stands for all of `notices`, with their mentions, and the runbook and
 * note if they all have the same. */
struct notice notice_summarize(struct arena *arena, const struct notice *notices, size_t count);
