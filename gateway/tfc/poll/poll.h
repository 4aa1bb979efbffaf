/* The polling of one organization. Each has its own timer and its own notes, so one that fails or
 * hangs holds up no other. */
#pragma once

#include "diff.h"
#include "leader.h"
#include "tfbell/gateway/pipeline.h"

/* What the polls of one source share. Its owner keeps it current until it has freed them. */
struct poll_source {
    char *name;
    struct db *db;
    struct intake *intake;
    struct tfc_api *api;
    struct leader *leader;
    struct config *config;
    const struct tfc_settings *settings;
};

struct poll {
    const struct poll_source *source; /* NULL if it was freed while it waited for the store */
    char *organization;
    struct event *timer;
    int64_t started;   /* the latest poll, by clock_elapsed */
    int64_t last_good; /* when a poll last ended without a fault; 0 if none has */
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

/* Polls at once, and then at the source's interval. */
struct poll *poll_new(const struct poll_source *source, const char *organization);
/* For after the interval has changed. */
void poll_schedule(struct poll *poll);
/* Cancels a poll that is under way. */
void poll_free(struct poll *poll);

/* Logs a trouble, or with NULL its end, if `*logged` shows that to be news. */
void poll_log_trouble(const struct poll_source *source, const char *organization, char **logged,
                      const char *trouble);

/* ---- For the steps, in poll.c and questions.c. */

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
