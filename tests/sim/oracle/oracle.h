/* The oracle knows the manual and the scenario, sees the messages, and says when a promise is
 * broken. It includes and links nothing of tfbell's. */
#pragma once

#include "../scenario.h"

enum form {
    SINGLE,
    DIGEST,
    STORM,
};

/* One line of a digest. */
struct entry {
    enum {
        NEW,
        STILL_OPEN,
        CLEARED
    } state;
    int step;
    struct word problem; /* that it opens, or the first that it resolves */
};

/* A message as its reader sees it. */
struct message {
    int serial;
    enum destination to;
    enum form form;
    int rule; /* the number in its name, or NONE */
    int step; /* that posted its event, or NONE */
    enum level severity;
    bool mentions;
    const char *opens; /* a problem's key, or NULL */
    const char *closes[2 * TROUBLES + MAX_STEPS / 2];
    int close_count;
    int instead_of; /* a destination, or NONE */

    int storm_rule;
    enum owner storm_owner;
    int total;
    bool is_update;
    bool waits_on;   /* it joins a storm that has yet to be sent */
    bool singly_too; /* it joins a storm, and is sent as well */

    const struct entry *entries;
    int entry_count;
};

enum fate {
    ARRIVED,
    ARRIVED_UNANSWERED, /* it is still in its queue */
    DIED,
    DROPPED,
};

enum property {
    ON_TIME = 1, /* whatever is owed is sent by its deadline */
    OWED,        /* nobody gets what no rule owes them, nor a page for what is over */
    LAST_WORD,   /* each destination's last word agrees with the problem */
};

struct verdict {
    enum property broken; /* 0 if none is */
    const char *check;    /* the same for the same kind of fault */
    char text[200];
};

struct oracle;

struct oracle *oracle_new(const struct scenario *scenario);
void oracle_free(struct oracle *oracle);
const struct verdict *oracle_verdict(const struct oracle *oracle);

/* Each comes before the gateway does the same. False if the step cannot be taken now. */
void oracle_tick(struct oracle *oracle, int minute);
bool oracle_step(struct oracle *oracle, int step);
/* The storm that RESOLVE_STORM has just resolved. */
const char *oracle_resolved_storm(const struct oracle *oracle);

void oracle_queued(struct oracle *oracle, const struct message *message);
void oracle_requeued(struct oracle *oracle, const struct message *message);
/* The history says that the event joined a digest or a storm. That is a promise too. */
void oracle_gathered(struct oracle *oracle, const struct message *message);
void oracle_absorbed(struct oracle *oracle, const struct message *message);
void oracle_settled(struct oracle *oracle, const struct message *message, enum fate fate);

/* The gateway has nothing more to do now. `waiting` are the destinations with a queue. */
void oracle_check(struct oracle *oracle, unsigned waiting);
