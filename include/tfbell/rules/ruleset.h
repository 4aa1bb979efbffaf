/* The part of a rule file that decides: everything `decide` needs, and no secret but teams' tokens.
 */
#pragma once

#include "tfbell/rules/team.h"
#include "tfbell/rules/vocabulary.h"

#define TARGET_NAME_MAX 100
/* The names of destinations that are made for a team, and of those that its file has. */
#define TARGET_OF_TEAM "%s-%s" /* chat-web */
#define TARGET_OF_FILE "%s.%s" /* web.alerts */

/* A destination, as far as deciding goes. */
struct target {
    const char *name;
    bool pages;               /* it wakes people, and holds an alert open until that is resolved */
    bool resolved;            /* it wants to hear when a problem ends */
    bool shows_answers;       /* it can show who has acknowledged a problem */
    bool pings_by_id;         /* a mention of "@name" pings nobody there */
    const char *team;         /* whose it is; NULL if it is everyone's */
    bool is_private;          /* it is from that team's file */
    struct strings fallbacks; /* see ruleset_fallback */
    int64_t fallback_after;
};

struct storm_limit {
    int64_t count; /* 0 if the rule has none */
    int64_t within;
    struct strings by; /* templates, such as "{{labels.pool}}" */
    const char *name;  /* the rule's, unless it was given one */
    bool is_shared;    /* another rule has a storm of that name */
    int64_t wait;      /* 0 if not given */
    struct strings to; /* as a rule's; empty if the storm goes where the rule sends */
};

struct unless_open {
    const struct match *match; /* NULL if the rule has none */
    struct strings same;       /* templates */
};

struct rule {
    const struct team *team;   /* whose file has it; NULL for the main one */
    const char *name;          /* "rule 3" if it was given none */
    const struct match *match; /* NULL matches everything */
    const struct match *unless;
    bool otherwise, always, stop, once;
    bool sets_severity;
    bool may_page; /* some entry of `to` may stand for a destination that pages */
    enum severity severity;
    struct pairs set;  /* label to template */
    struct strings to; /* templates; those without placeholders name a target */
    const char *title, *text;
    const char *runbook, *note;
    struct strings mentions;       /* "here", "channel", a Slack id, or "@name" for Mattermost */
    struct strings *team_mentions; /* if they use `{{team...}}`: by the team's place in `teams` */

    int64_t after, remind; /* 0 if not given */
    const struct cadence *digest;
    const struct window *during, *hold_until;
    struct unless_open unless_open;
    struct storm_limit storm;
};

/* How long a source's workspaces may go without a drift check. */
struct stale_limit {
    const char *source;
    int64_t after;
};

struct drift_filter;

struct ruleset {
    ARRAY(struct rule) rules; /* the main file's, and then each team's; see ruleset_next_rule */
    ARRAY(struct target) targets;
    ARRAY(struct target) team_targets; /* each stands for one of `targets` in each team */
    struct teams teams;
    struct windows windows;
    const struct drift_filter *ignore_drift; /* NULL if there is none */
    struct strings polled_sources;           /* those that can tell when drift has cleared */
    struct pairs resolving_reasons;          /* a source's name, and one of its `resolved_by` */
    ARRAY(struct stale_limit) stale_limits;
    struct vocabulary vocabulary;
    /* Whether routing may depend on these facts of an event, which a late event can correct. */
    bool reads_phase, reads_count;
    int64_t dedup_window;
    int64_t dedup_repeat;
    const char *external_url; /* of the status page, or NULL */
    /* From a name to its position in that array, which moves as it grows. NULL while empty. */
    struct table *rule_index, *target_index, *team_target_index;
};

void ruleset_add_target(struct arena *arena, struct ruleset *ruleset, struct target target);
void ruleset_add_team_target(struct arena *arena, struct ruleset *ruleset, struct target target);

/* Reads `windows`, `rules` and `ignore_drift` from the file's top-level map. The teams and the
 * targets must be in place already. */
bool ruleset_read(struct option_reader *reader, const struct node *root, struct ruleset *ruleset);

/* For the JSON Schema: the keys of one rule, and of one entry of `ignore_drift`. */
extern const struct option_spec rule_options[];
extern const struct option_spec ignore_drift_options[];

/* NULL if there is none of that name. */
const struct target *ruleset_target(const struct ruleset *ruleset, const char *name);
const struct target *ruleset_team_target(const struct ruleset *ruleset, const char *name);
const struct rule *ruleset_rule(const struct ruleset *ruleset, const char *name);

/* What a name in a rule means for an event of that team, which may be NULL: `chat` is `chat-web`.
 * NULL if there is no such destination, or the team lacks it. */
const struct target *ruleset_target_for(const struct ruleset *ruleset, const char *name,
                                        const char *team);
/* Likewise for one of the target's `fallbacks`. The target's own team goes before `team`. */
const struct target *ruleset_fallback(const struct ruleset *ruleset, const struct target *target,
                                      size_t index, const char *team);
/* A destination's name as `team`'s file writes it, or the main one if that is NULL, in the form
 * that ruleset_target_for takes. NULL once the fault is reported. */
const char *ruleset_resolve_name(struct option_reader *reader, const struct ruleset *ruleset,
                                 const struct team *team, const char *name, struct position at);

/* Walks the rules that see a team's events: the main file's, and then its own. NULL starts the
 * walk, and ends it. */
const struct rule *ruleset_next_rule(const struct ruleset *ruleset, const char *team,
                                     const struct rule *after);
#define FOR_EACH_RULE(name, ruleset, team) \
    for (const struct rule *(name) = NULL; ((name) = ruleset_next_rule(ruleset, team, name));)

/* Whom the rule mentions for an event of that team. */
struct strings rule_mentions(const struct ruleset *ruleset, const struct rule *rule,
                             const char *team);

/* `node` may be NULL. Leaves `*filter` alone if there is nothing to ignore. */
bool drift_filter_read(struct option_reader *reader, const struct node *node,
                       const struct drift_filter **filter);

/* Takes attributes out of one of the event's resources, and says whether it goes altogether. */
typedef bool drift_strip(const void *context, const struct tf_event *event,
                         struct resource *resource);
/* drift_filter_apply, with `strip` to say what goes. */
const char *drift_take_out(struct arena *arena, struct tf_event *event, drift_strip *strip,
                           const void *context);

/* Takes what is ignored out of a drift.detected event, whose lists must be its own (see
 * tf_event_fork). It becomes drift.cleared if nothing is left. Returns in words what was taken
 * out, or NULL if nothing was. `filter` may be NULL. */
const char *drift_filter_apply(struct arena *arena, const struct drift_filter *filter,
                               struct tf_event *event);
