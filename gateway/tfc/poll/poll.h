/* A round is one poll of one organization: a row of steps, each of which waits for one thing at a
 * time, from the API (round_fetch.c) or from the store (round_store.c). */
#pragma once

#include "diff.h"
#include "leader.h"
#include "tfbell/gateway/intake.h"

/* What passes from one round to the next. All zeroes is how it starts. */
struct round_memory {
    struct notes notes;
    bool loaded;
    int64_t runs_due; /* when to list them again, by clock_elapsed */
    size_t pool_turn;
    bool told_of_runs, told_of_pools, told_of_assessments; /* that they are out of reach */
    bool refuses_ping_filter;
};

struct round;
typedef void round_step(struct round *round);

struct round {
    /* Whoever starts it fills these in. */
    struct arena *arena; /* holds the round, and the names */
    const char *source, *organization;
    const struct tfc_settings *settings;
    int64_t dedup_window;
    struct tfc_api *api;
    struct depot *depot;
    struct intake *intake;
    struct lease_proof lease;
    struct round_memory *memory;
    void (*done)(struct round *round);
    void *context;

    /* Once this is set, the round ends as soon as what it waits for has come. */
    bool abandoned;
    const char *trouble; /* the first thing that went wrong */
    int requests;
    size_t accepted;

    round_step *const *steps; /* the present one and those to come, ending in NULL */
    size_t item;              /* how far the step has come; each starts at 0 */
    struct census *census;
    struct strings ids;
    bool saw_workspaces, lists_runs, lacks_run_list, saw_all_runs, saw_unfinished;
    size_t run_pages;
    ARRAY(struct census_pool) pools;
    struct tf_events events;
    size_t kept;
    struct store_search search;
    const char *prefix, *after; /* of the records being listed */
    bool fenced_off;
};

/* For the steps. One goes on to its next item or, when it has none, to the next step. */
void round_next_item(struct round *round);
void round_next_step(struct round *round);
void round_complain(struct round *round, const char *what, const char *why);
/* Ends the round and discards the notes, as they are ahead of the store. */
void round_give_up(struct round *round, const char *what, const char *why);
