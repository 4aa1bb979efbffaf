/* A subject's notes on messages whose order of sending is in doubt. See reconcile.c. */
#pragma once

#include "tfbell/rules/decide.h"
#include "tfbell/rules/problem.h"

/* An entry of an arrival's `opened` or `resolved`. */
const char *said_entry(struct arena *arena, const char *destination, const char *problem);
bool said_is_listed(struct arena *arena, const struct strings *entries, const char *destination,
                    const char *problem);

/* NULL if there is no such note. */
struct said *said_find(const struct subject *subject, const char *problem, const char *destination);
/* The same, made if need be, and about to be changed. */
struct said *said_note(struct ledger *ledger, struct subject *subject, const char *problem,
                       const char *destination);

/* Notes that a report will come of each message that the spool queued for the arrival. */
void said_await(struct ledger *ledger, struct subject *subject, const struct arrival *arrival);
/* Counts as told the destinations for which the spool queued a message of this problem. */
void said_note_opened(struct ledger *ledger, struct problem *problem,
                      const struct arrival *arrival);
