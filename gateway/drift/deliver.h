/* Getting the events of `drift` and `run` to people, with a gateway or without. */
#pragma once

#include "gateway/client/post.h"

#define FLAG_RULES                                                                     \
    {                                                                                  \
        "config", 'c', "FILE", "route and deliver by this rule file, without a server" \
    }

/* Who is told: by the rules, through a gateway, or with neither nobody. */
struct audience {
    struct config *config;
    struct post_target gateway;
    int64_t patience;
};

/* From -c, --url and the environment. Adds what is wrong, or worth a warning, to `report`. */
bool audience_find(const struct invocation *invocation, struct audience *audience,
                   struct buffer *report);

/* With rules, it also sends whatever earlier runs left queued or dead. `*advice` is what the user
 * should know of how the events were taken, or NULL. */
bool audience_tell(struct arena *arena, const struct audience *audience,
                   const struct tf_events *events, const char **advice, struct error *error);
/* The same, for an audience that has a `config`. */
bool deliver_here(struct arena *arena, const struct audience *audience,
                  const struct tf_events *events, const char **advice, struct error *error);
