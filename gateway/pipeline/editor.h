/* Editors make the edits that deliveries leave behind. An edit notifies nobody and has a tighter
 * limit than a post, so it waits in a queue of its own, one for each token, and holds up no news.
 */
#pragma once

#include "result.h"
#include "tfbell/gateway/sender.h"

struct editors {
    struct db *db;
    struct sender *sender;
    bool draining; /* after a failure, the rest of that queue is left for the next start */
};

/* Follows the db's rules. The editors must outlive the db. */
void editors_configure(struct editors *editors);
