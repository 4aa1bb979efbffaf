/* A poll is one poll of one organization: a row of steps, each of which waits for one thing at a
 * time, from the API (poll_fetch.c) or from the store (poll_store.c). */
#pragma once

#include "diff.h"
#include "leader.h"
#include "tfbell/gateway/intake.h"

/* What passes from one poll to the next. All zeroes is how it starts. */
struct poll_memory {
    struct notes notes;
    bool loaded;
    int64_t runs_due; /* when to list them again, by clock_elapsed */
    size_t pool_turn;
    bool told_of_runs, told_of_pools, told_of_assessments; /* that they are out of reach */
    bool refuses_ping_filter;
};

struct poll;
typedef void poll_step(struct poll *poll);

struct poll {
    /* Whoever starts it fills these in. */
    struct arena *arena; /* holds the poll, and the names */
    const char *source, *organization;
    const struct tfc_settings *settings;
    int64_t dedup_window;
    struct tfc_api *api;
    struct db *db;
    struct intake *intake;
    struct leader_token leader;
    struct poll_memory *memory;
    void (*done)(struct poll *poll);
    void *context;

    /* Once this is set, the poll ends as soon as what it waits for has come. */
    bool abandoned;
    const char *trouble; /* the first thing that went wrong */
    int requests;
    size_t accepted;

    poll_step *const *steps; /* the present one and those to come, ending in NULL */
    size_t item;             /* how far the step has come; each starts at 0 */
    struct diff *diff;
    struct strings ids;
    bool saw_workspaces, lists_runs, lacks_run_list, saw_all_runs, saw_unfinished;
    size_t run_pages;
    ARRAY(struct diff_pool) pools;
    struct tf_events events;
    size_t kept;
    struct store_search search;
    const char *prefix, *after; /* of the records being listed */
    bool fenced_off;
};

/* For the steps. One goes on to its next item or, when it has none, to the next step. */
void poll_next_item(struct poll *poll);
void poll_next_step(struct poll *poll);
void poll_complain(struct poll *poll, const char *what, const char *why);
/* Ends the poll and discards the notes, as they are ahead of the store. */
void poll_give_up(struct poll *poll, const char *what, const char *why);
