/* Deciding an event whose facts come from an API: with those at hand, and again when more come. */
#pragma once

#include "tfbell/rules/decide.h"

/* An arrival, and what became of it if it has been decided. */
struct provisional {
    struct arrival arrival;  /* with fresh facts only: last known ones are added when deciding */
    const char *routed_with; /* a hash of the facts that it had then; NULL until it is decided */
    const char *problem;     /* that it opened */
};

/* Decides the event, unless that has been done with just these facts, and gives what is to be
 * passed here the next time. `lacking` is for LABEL_INCOMPLETE, and may be NULL. */
struct provisional facts_decide(struct ledger *ledger, const struct provisional *given,
                                const char *lacking, bool in_spool);

/* Stores the project, tags and pool of an event that is `described`, as the last known ones. */
void facts_keep(struct ledger *ledger, const struct tf_event *event);

/* An event's project, tags and pool as text. */
const char *facts_encode(struct arena *arena, const struct tf_event *event);
/* Gives the event those of them that it lacks. `text` may be NULL. */
void facts_apply(struct arena *arena, const char *text, struct tf_event *event);
