/* What an event does to its subject's problems. No rule has a say in this. */
#pragma once

#include "tfbell/rules/decide.h"
#include "tfbell/rules/problem.h"

struct problems {
    struct problem *items;
    size_t count;
    size_t capacity;
};

/* An open problem whose latest event has another number than it had, as something came late. */
struct renumbering {
    const char *problem;
    int64_t former;
};

struct effect {
    struct problems closed;
    struct problem *problem; /* that it opened or found open, or NULL */
    bool changed;            /* that problem is new, or differs from before */
    bool superseded;         /* the problem stands for a later event, which arrived first */
    bool outdated;           /* likewise, and that later event is the problem's whole state */
    bool late;               /* its problem was over before it came */
    bool presumed;           /* it closed drift on no better word than a successful run */
    bool shows_phase;        /* an earlier failure of its run turns out to be a failed apply */
    ARRAY(struct renumbering) renumbered;
    int64_t arrived;              /* when it reached a gateway, which a replay is later than */
    const struct tf_event *event; /* that had this effect */
    const struct tf_event *cause; /* the event before the rules see it, if it is superseded */
    struct strings appeared, fixed;
    struct strings remarks; /* why it is late, or left a problem open */
};

/* Applies the event to the subject, and fills in its `phase`, `title`, `problem` and `resolves`.
 * It is the arrival's event, or follows from it. */
struct effect track_event(struct ledger *ledger, struct subject *subject, struct tf_event *event,
                          const struct arrival *arrival);

/* The problem's latest event is about to be replaced, and stays the cause of what is owed. */
void track_pin_causes(struct arena *arena, struct problem *problem);

/* Says in the event's title and labels that its problem is over. */
void track_mark_late(struct arena *arena, struct tf_event *event);

/* Whether the event, which is of `subject`, would close the problem. */
bool track_closes(const struct ledger *ledger, const struct subject *subject,
                  const struct problem *problem, const struct tf_event *event);

/* Whether the subject has seen the end of what this event opened, or would open. */
bool track_is_over(const struct subject *subject, const struct tf_event *opening);
