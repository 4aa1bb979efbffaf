/* A scenario is plain data: a rule file, and what happens at which minute. It is all that the
 * gateway and the oracle have in common, so this header includes nothing of tfbell's. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define BIT(n) (1u << (n))
#define LENGTH(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define NONE (-1)

/* Times are minutes from a Monday's midnight. Everything happens on a multiple of TICK, and spans
 * that are compared (`within`, `dedup.repeat`) are not multiples, so that no tie has to be judged.
 */
#define TICK 4
#define HOURS(n) (60 * (n))

#define MAX_WORKSPACES 6
#define MAX_RULES 8
#define MAX_STEPS 48
#define MAX_RELOADS 3
#define MAX_SILENCES 3
#define REPLICAS 2
#define MAX_NAMES 16
#define SHARED_STORM 99 /* its name, as if it were a rule's */

enum destination {
    CHAT,
    TEAM_A,
    TEAM_B,
    PAGER,
    BACKUP_PAGER,
    DESTINATIONS
};
#define PAGES(destination) ((destination) >= PAGER)

enum happening {
    PLANNING,
    NEEDS_ATTENTION,
    APPLYING,
    APPLIED,
    FAILED,
    DRIFTED,
    DRIFT_CLEARED,
    CHECK_FAILED,
    CHECK_PASSED,
    DELETED,
    HAPPENINGS
};
enum trouble {
    RUN,
    APPROVAL,
    DRIFT,
    CHECKS,
    TROUBLES
};
enum phase {
    NO_PHASE,
    PLAN,
    APPLY
};
enum level {
    NO_LEVEL,
    INFO,
    WARNING,
    ERROR,
    CRITICAL
};
enum owner {
    NO_OWNER,
    OWNER_A,
    OWNER_B,
    OWNER_WITHOUT_TEAM
};
#define RESOURCE_TYPES 3

/* An event, as its sender posts it. */
struct post {
    enum happening kind;
    int identity;   /* a repeated post has the same */
    bool anonymous; /* it has no id, run or time */
    int second;     /* when it happened, by the sender's clock */
    int workspace;
    bool renamed; /* the workspace goes by its second name */
    int run;
    enum phase phase; /* if the API told */
    bool targeted;
    unsigned resources; /* one bit for each type */
    int failed_checks;
};

/* What is zero is not asked. */
struct conditions {
    unsigned kinds, workspaces, resources;
    enum phase phase;
    enum level severity, min_severity;
    enum owner owner;
    int min_count;
    bool by_team; /* the owner is asked for as `team` */
    bool window;
};

struct rule_plan {
    int name; /* "r7" */
    struct conditions match, or_match, unless;
    unsigned to;
    bool to_team; /* team-{{labels.owner}} */
    bool by_team; /* ... or `team`, a destination that each team has */
    bool own;     /* it is in team a's file */
    enum level severity;
    enum owner set_owner;
    bool stop, otherwise, always, worded, hold, during, once;
    struct conditions unless_open;
    bool same_owner;
    int after, remind;
    int digest_every, digest_at; /* minutes, or an hour of the day */
    int storm_count, storm_within, storm_wait;
    unsigned storm_to;
    bool storm_by_owner, storm_shared;
};

struct rule_file {
    struct rule_plan rules[MAX_RULES];
    int count;
    int opens, shuts;                  /* the hours of the one window */
    enum owner owners[MAX_WORKSPACES]; /* with `teams` */
};

/* What no reload changes. */
struct settings {
    int repeat;
    bool polled;
    bool teams, team_hours; /* the file has `teams`; the window's hours are their vars */
    unsigned ignored_resources;
    unsigned unresolved; /* destinations with `resolved: false` */
    int fallback[DESTINATIONS];
    int fallback_after;
};

enum health {
    UP,
    DOWN,
    MUTE, /* it takes a message, but does not say so */
    REFUSING,
};

enum action {
    POST,
    SILENCE,
    UNSILENCE,
    RELOAD,
    RESOLVE,
    RESOLVE_STORM,
    ACKNOWLEDGE,
    UNACKNOWLEDGE,
    ACCEPT, /* the resources of its post */
    UNACCEPT,
    SET_HEALTH,
    RETRY_DEAD,
    REDIS_DOWN,
    REDIS_UP,
};

struct step {
    int minute;
    enum action action;
    struct post post; /* other actions name the problem that this would open */
    int replica;
    int index; /* of the silence, the rule file or the destination */
    struct conditions silenced;
    int until;
    enum health health;
    uint64_t luck; /* REDIS_UP: the order in which the queues catch up */
};

struct scenario {
    struct settings settings;
    struct rule_file files[1 + MAX_RELOADS];
    struct step steps[MAX_STEPS];
    int count;
    int end;
};

/* ---- draw.c and cases.c */

void draw_scenario(uint64_t seed, struct scenario *scenario);
/* Gives its name, or NULL after the last. */
const char *written_case(int index, struct scenario *scenario);

/* ---- spell.c: the words of a rule file. */

extern const char *const destination_words[],
    *const happening_words[], *const phase_words[], *const level_words[], *const resource_words[];

struct word {
    char text[64];
};
struct word spell_workspace(const struct post *post);
/* The key of the problem that the post would open. */
struct word spell_problem(const struct post *post);
struct word spell_minute(int minute);
void spell_conditions(FILE *out, const struct conditions *conditions);
void spell_rule_file(FILE *out, const struct rule_file *file, const struct settings *settings);
void spell_team_file(FILE *out, const struct rule_file *file);

bool conditions_given(const struct conditions *conditions);
