/* Replays history through other rules, and compares what they would have sent with what was. */
#pragma once

#include "tfbell/rules/ruleset.h"

struct backtest;

/* Entries before `since` only build up the state that later ones meet. */
struct backtest *backtest_new(const struct ruleset *ruleset, int64_t since);
void backtest_free(struct backtest *backtest);

/* Takes the history's entries, oldest first. */
void backtest_add(struct backtest *backtest, int64_t time, const char *entry);

struct backtest_destination {
    const char *name;
    int64_t before, after; /* messages */
    int64_t gained, lost;
    int64_t
        lost_lines; /* events that it had in a digest or a storm's list, and would not hear of */
    int64_t pages_before, pages_after, lost_pages;
};

/* A page that a destination got, and would not have. */
struct backtest_lost_page {
    const char *destination;
    struct tf_event event; /* as much of it as a miss has */
};

/* An event that opened or changed a problem, and would have reached nobody. */
struct backtest_miss {
    struct tf_event event; /* only its id, kind, place, title, link, time and problem */
    bool reached_before;
};

struct backtest_result {
    int64_t events, silenced;
    int64_t pages_before, pages_after;
    ARRAY(struct backtest_lost_page) lost_pages;     /* by time */
    ARRAY(struct backtest_destination) destinations; /* by name */
    ARRAY(struct backtest_miss) misses;              /* the new ones first, then by time */
};

/* Lets the timers run until `now`. The result lasts as long as the backtest. */
struct backtest_result backtest_finish(struct backtest *backtest, int64_t now);
