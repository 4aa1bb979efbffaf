/* A storm as one destination knows it: the members that would have gone there. */
#pragma once

#include "tfbell/rules/problem.h"

#define STORM_LIST_PREFIX "storm/"
#define STORM_MESSAGE                                                                             \
    "Further problems of this rule join the storm and are not sent one by one. It ends when all " \
    "of them have. `tfbell problems` lists them."

struct cause_count {
    const char *cause;
    int64_t count;
};

struct storm_list {
    const char *key;
    const char *name; /* of the storm */
    const char *rule;
    enum severity severity;
    int64_t total;
    int64_t reported;                 /* the total in the last message */
    struct tf_events members;         /* the first few */
    ARRAY(struct cause_count) causes; /* the commonest first */
};

/* `storm` is a subject whose storm is open. */
struct storm_list storm_list_load(struct ledger *ledger, const struct subject *storm,
                                  const char *destination);
void storm_list_save(struct ledger *ledger, const struct storm_list *list);

void storm_list_add(struct arena *arena, struct storm_list *list, const struct tf_event *event);

/* Adds what a message shows of the event, unless there are enough to show already. */
void storm_list_name(struct arena *arena, struct tf_events *members, const struct tf_event *event);

/* Makes the list the notice's members and, while the storm is open, words its message. */
void storm_list_show(struct arena *arena, const struct storm_list *list, struct notice *notice,
                     enum member_state state);
