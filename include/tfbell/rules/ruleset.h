/* The part of a rule file that decides: everything `decide` needs, and no secret. */
#pragma once

#include "tfbell/rules/team.h"

/* A destination, as far as deciding goes. */
struct target {
    const char *name;
    bool pages;       /* it wakes people, and holds an alert open until that is resolved */
    bool resolved;    /* it wants to hear when a problem ends */
    bool pings_by_id; /* a mention of "@name" pings nobody there */
    const char *fallback;
    int64_t fallback_after;
};

struct storm_limit {
    int64_t count; /* 0 if the rule has none */
    int64_t within;
    struct strings by; /* templates, such as "{{labels.pool}}" */
};

struct rule {
    const char *name;          /* "rule 3" if it was given none */
    const struct match *match; /* NULL matches everything */
    const struct match *unless;
    bool otherwise, always, stop;
    bool sets_severity;
    enum severity severity;
    struct pairs set;  /* label to template */
    struct strings to; /* templates; those without placeholders name a target */
    const char *title, *text;
    struct strings mentions; /* "here", "channel", a Slack id, or "@name" for Mattermost */

    int64_t after, remind; /* 0 if not given */
    const struct cadence *digest;
    const struct window *hold_until;
    struct storm_limit storm;
};

struct drift_filter;

struct ruleset {
    ARRAY(struct rule) rules;
    ARRAY(struct target) targets;
    struct teams teams;
    struct windows windows;
    const struct drift_filter *ignore_drift; /* NULL if there is none */
    struct strings polled_sources;           /* those that can tell when drift has cleared */
    int64_t dedup_window;
    int64_t dedup_repeat;
    struct ruleset_index *index; /* of names, once ruleset_read has run */
};

/* Reads `windows`, `rules` and `ignore_drift` from the file's top-level map. The teams and the
 * targets must be in place already. */
bool ruleset_read(struct option_reader *reader, const struct node *root, struct ruleset *ruleset);

/* For the JSON Schema: the keys of one rule, and of one entry of `ignore_drift`. */
extern const struct option_spec rule_options[];
extern const struct option_spec ignore_drift_options[];

/* NULL if there is none of that name. */
const struct target *ruleset_target(const struct ruleset *ruleset, const char *name);
const struct rule *ruleset_rule(const struct ruleset *ruleset, const char *name);

/* Takes what is ignored out of a drift.detected event, whose lists must be its own (see
 * tf_event_fork). It becomes drift.cleared if nothing is left. Returns in words what was taken
 * out, or NULL if nothing was. `filter` may be NULL. */
const char *drift_filter_apply(struct arena *arena, const struct drift_filter *filter,
                               struct tf_event *event);
