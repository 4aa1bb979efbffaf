/* What people say about a problem: "I have it" (an acknowledgement), "this drift may stay" (an
 * acceptance), and "it is over". Each action is a function of a ledger, and enters the history. */
#pragma once

#include "tfbell/base/timestamp.h"
#include "tfbell/rules/problem.h"
#include "tfbell/rules/silence.h"

#define ANSWER_USUAL_ACTOR "an operator"
#define ANSWER_USUAL_ACK DAY

#define LABEL_UNTIL "until" /* on an answer in the history: when it ends */

/* ---- Acting. */

struct answer {
    const char *problem; /* its key */
    const char *actor;
    /* The problem as the actor saw it, so that a stale button acts on nothing; 0 is not checked. */
    int64_t since, revision;

    int64_t span;             /* how long an acknowledgement or an acceptance lasts */
    const char *note;         /* may be NULL */
    struct strings addresses; /* to accept, or to accept no longer; none is all */
};

enum answer_result {
    ANSWER_DONE,
    ANSWER_REPEATED, /* the same actor has just said the same, so nothing was done */
    ANSWER_ABSENT,   /* there is no such open problem, or nothing to take back */
    ANSWER_STALE,    /* the problem is not the one that the actor saw */
    ANSWER_REFUSED,  /* the answer does not fit the problem */
};

/* From ANSWER_ABSENT on, nothing is written and `error` says why. */
typedef enum answer_result answer_action(struct ledger *ledger, const struct answer *answer,
                                         struct error *error);
answer_action answer_acknowledge, answer_unacknowledge;
answer_action answer_accept, answer_unaccept;
answer_action answer_resolve;
/* Does nothing: says whether the problem is open, and is the one that the actor saw. */
answer_action answer_check;

/* The name as it is kept: one short line, and ANSWER_USUAL_ACTOR if there is none. */
const char *answer_actor(struct arena *arena, const char *name);

/* Enters in the history that `actor` added the silence, or removed it. */
void answer_note_silence(struct ledger *ledger, const struct silence *silence, const char *actor,
                         bool added);

/* ---- What was said. It is not in the subject's record, since a replica of release 0.1.0 would
 * drop it from there, but under this prefix and the subject's key. */
#define ANSWERS_PREFIX "answers/"

struct statement {
    const char *by;
    const char *note; /* may be NULL */
    int64_t start, end;
};

struct acknowledgement {
    struct statement said;
    const char *problem;
    int64_t since, revision; /* of that problem */

    /* What the actor knew of. Anything beyond it is not held. */
    enum severity severity;
    struct strings rules;
    struct strings addresses;
    int64_t drifted;
};

struct acceptance {
    struct statement said;
    struct resources resources; /* no address is in two acceptances */
};

struct answers {
    ARRAY(struct acknowledgement) acknowledgements;
    ARRAY(struct acceptance) acceptances;
    struct tf_event drift; /* with any acceptance: the latest report, and nothing taken out */
    int64_t spoken;        /* when somebody last said something */
    int64_t wake;          /* of the wake-up that is on its way, or 0 */
};

struct answers *answers_decode(struct arena *arena, const char *record);
/* Reads them when they are first asked for, and keeps them in `subject->answers`. */
struct answers *answers_load(struct ledger *ledger, struct subject *subject);
void answers_save(struct ledger *ledger, const struct subject *subject);

/* The one in force for the problem, or NULL. Both may be NULL. */
struct acknowledgement *answers_acknowledgement(const struct answers *answers,
                                                const struct problem *problem, int64_t now);

/* "by ada until 2025-03-04 10:00 UTC" */
const char *statement_words(struct arena *arena, const struct statement *said);
