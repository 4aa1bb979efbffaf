/* A gateway in memory, on a clock that its caller turns. It decides as the server does, and takes
 * every message to be sent at once. */
#pragma once

#include "tfbell/base/shelf.h"
#include "tfbell/rules/decide.h"

struct simulation;

/* Sees each decision as it is made. The decision lasts only during the call. */
typedef void simulation_observer(const struct decision *decision, int64_t now, void *context);

/* `explain` gives every rule a verdict, and not only those that matched. */
struct simulation *simulation_new(const struct ruleset *ruleset, int64_t now, bool explain,
                                  simulation_observer *observer, void *context);
void simulation_free(struct simulation *simulation);
/* Before anything else: keeps its records on that shelf, and not in memory. It closes the shelf. */
void simulation_keep_on(struct simulation *simulation, struct shelf *shelf);

/* Turns the clock forward, stopping at each wake-up on the way. */
void simulation_advance(struct simulation *simulation, int64_t time);

/* Decides an arrival now. False if it is a duplicate. */
bool simulation_submit(struct simulation *simulation, const struct arrival *arrival);

/* Decides one from the history, which is known to be no duplicate. If it is marked `again`, it
 * goes only to those who did not get it the first time. */
void simulation_replay(struct simulation *simulation, const struct arrival *arrival);

/* Runs any function of a ledger now, and commits what it writes. */
void simulation_run(struct simulation *simulation, void (*function)(struct ledger *, void *),
                    void *context);

/* The keys of the open problems, sorted. */
struct strings simulation_problems(struct arena *arena, const struct simulation *simulation);
