/* Which events open and close which problems, and whose problems they are. */
#pragma once

#include "tfbell/rules/problem.h"

#define LABEL_STORM "storm"

/* What makes a further event of an open problem news. */
enum change {
    CHANGE_STATUS,    /* another kind or status */
    CHANGE_ALWAYS,    /* each further failure */
    CHANGE_REASON,    /* a reason that it has not had: an object may fail in two ways by turns */
    CHANGE_COUNT,     /* another status, or other failed checks */
    CHANGE_RESOURCES, /* another status, or other resources */
};

struct problem_traits {
    const char *name; /* part of its key */
    enum change change;
    bool is_state;       /* its latest event replaces the others; otherwise they add up */
    int64_t quiet_limit; /* how long it lasts without news */
};
extern const struct problem_traits problem_types[PROBLEM_TYPES];

/* PROBLEM_NONE if it opens none. */
enum problem_type lifecycle_opens(enum kind kind);
/* The types that it would close, as bits, were they open and older. Approvals close by run, not
 * by type, unless the workspace is deleted. */
unsigned lifecycle_closes(const struct ruleset *ruleset, const struct tf_event *event);
/* The type that a problem.resolved or problem.expired event ends, or PROBLEM_NONE. */
enum problem_type lifecycle_ends(const struct tf_event *event);
/* Whether the kind says nothing but that a problem is over. */
bool lifecycle_only_closes(enum kind kind);

const char *lifecycle_subject_key(struct arena *arena, const struct tf_event *event);
const char *lifecycle_problem_key(struct arena *arena, const char *subject_key,
                                  enum problem_type type, const struct tf_event *event);
/* How long the event's subject is remembered once it has no problem. */
int64_t lifecycle_memory(const struct tf_event *event);

/* The event that ends `problem` when no sender did. `kind` is problem.resolved or problem.expired,
 * and its `status` is the kind that it ends, so that a chained gateway can follow. */
struct tf_event lifecycle_ending(struct ledger *ledger, enum kind kind,
                                 const struct tf_event *opening);
