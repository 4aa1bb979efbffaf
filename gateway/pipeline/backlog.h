/* Notices that were queued before a refusal, and now wait behind it, get their fallback copies at
 * once too. Finding them takes a pass over the destination's queue. */
#pragma once

#include "tfbell/gateway/db.h"

/* One for each destination and db, which it must outlive. The caller sets the first two. */
struct backlog_pass {
    struct db *db;
    const char *destination;

    struct arena *arena; /* of the page in hand; NULL between passes */
    struct pairs page;   /* the lane and the id of each notice */
    int64_t last_id;     /* of a full page; 0 if the queue ends in this one */
    bool again;          /* another refusal came during the pass */
};

/* Call it once a new refusal is stored. If the store fails, `fallback.after` still holds. */
void backlog_check(struct backlog_pass *backlog);
