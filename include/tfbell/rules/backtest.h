/* Replays history through other rules, and compares what they would have sent with what was. */
#pragma once

#include "tfbell/base/shelf.h"
#include "tfbell/rules/ruleset.h"

struct backtest;

/* Entries before `since` only build up the state that later ones meet. All that grows
 * with the history is kept on `shelf`, which it closes. */
struct backtest *backtest_new(const struct ruleset *ruleset, int64_t since, struct shelf *shelf);
void backtest_free(struct backtest *backtest);

/* Takes the history's entries, oldest first. */
void backtest_add(struct backtest *backtest, int64_t time, const char *entry);

struct backtest_destination {
    const char *name;
    int64_t before, after; /* messages */
    int64_t gained, lost;
    int64_t lost_lines; /* events in its digests and storms that it would not hear of */
    int64_t pages_before, pages_after, lost_pages;
};

enum backtest_list {
    BACKTEST_LOST_PAGES, /* that a destination got, and would not have */
    /* Events that opened or changed a problem, and would have reached nobody. */
    BACKTEST_NEW_MISSES, /* they did reach somebody */
    BACKTEST_OLD_MISSES,
    BACKTEST_LISTS
};

struct backtest_finding {
    enum backtest_list list;
    struct tf_event event;   /* only its id, kind, place, title, link, time and problem */
    const char *destination; /* of a lost page */
};

struct backtest_result {
    int64_t events, silenced;
    int64_t pages_before, pages_after;
    ARRAY(struct backtest_destination) destinations; /* by name */
    int64_t found[BACKTEST_LISTS];                   /* how long each list is */
    struct shelf *shelf;                             /* which has them */
};

/* Lets the timers run until `now`. The result lasts as long as the backtest. */
struct backtest_result backtest_finish(struct backtest *backtest, int64_t now);

/* Visits one of the lists, by time. `place` counts from 0. */
typedef void backtest_visitor(const struct backtest_finding *finding, int64_t place);
void backtest_each(const struct backtest_result *result, enum backtest_list list,
                   backtest_visitor *visit);
