/* What poll.c, which orders the steps of a poll, shares with questions.c. */
#pragma once

#include "diff.h"
#include "poll.h"

struct poll {
    const struct poll_source *source; /* NULL if it was freed while it waited for the store */
    char *organization;
    struct event *timer;
    int64_t started; /* the latest poll, by clock_elapsed */
    int64_t last_good;
    char *logged_trouble;
    struct tfc_calls calls;

    struct notes notes;
    bool has_notes;
    int64_t runs_due; /* when to list them again, by clock_elapsed */
    size_t pool_turn;
    struct table warned; /* the set of reasons for which "polling in part" has been logged */
    bool refuses_ping_filter;

    /* The poll that is under way; all zeroes between polls. */
    struct poll_progress {
        struct arena *arena;
        const char *prefix; /* of the notes in the store */
        struct diff *diff;
        const char *trouble;
        int requests;
        size_t accepted;

        size_t step, item; /* `item` counts the answers that the present step has had */
        const struct question *question;
        struct strings ids; /* what the present step works through */
        const char *after;  /* the last record that it has listed */
        bool saw_workspaces, lists_runs, lacks_run_list, saw_all_runs, saw_unfinished;
        size_t run_pages;
        ARRAY(struct diff_pool) pools;
        struct tf_events events;
        size_t kept;
        struct store_search search;
        bool fenced_off;
    } now;
};

/* A step either starts to wait and gives true, and is run again with the next item when the answer
 * has come; or it has no more to do, and gives false. */
typedef bool poll_step(struct poll *poll);

poll_step poll_list_workspaces, poll_read_assessments, poll_read_missing_workspaces;
poll_step poll_list_latest_runs, poll_list_moved_runs, poll_list_unfinished_runs;
poll_step poll_read_missing_runs, poll_list_pools, poll_list_agents;

/* After an answer: runs the same step again, or the next one. */
void poll_next_item(struct poll *poll);
void poll_next_step(struct poll *poll);
/* Keeps the first trouble for the log, and lets the poll go on. */
void poll_complain(struct poll *poll, const char *what, const char *why);
/* Ends the poll and discards the notes, as they are ahead of the store. */
void poll_give_up(struct poll *poll, const char *what, const char *why);
