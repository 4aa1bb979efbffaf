/* Where the rules send one event, now and as windows open and shut. */
#pragma once

#include "route.h"

struct routing_at {
    int64_t time;
    struct routing routing;
};

struct outlook {
    const struct ledger *ledger;
    const struct tf_event *event;
    ARRAY(struct routing_at) known;
};

/* The rule's choice at `time`, or NULL. */
const struct choice *outlook_choice(struct outlook *outlook, const struct rule *rule, int64_t time);

/* The first time from now at which the rule chooses that destination, or any if it is NULL. NEVER
 * if it does not within a week, after which windows repeat. */
int64_t outlook_next(struct outlook *outlook, const struct rule *rule, const char *destination);
