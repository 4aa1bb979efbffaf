/* Teams: who owns an event, and what `{{team...}}` stands for. */
#pragma once

#include "tfbell/base/table.h"
#include "tfbell/rules/match.h"

#define TEAM_NAME_MAX 64
#define TEAM_TAG "team:"

/* The ways to own an event without a tag, the strongest first. */
enum ownership {
    OWNS_PROJECTS,
    OWNS_WORKSPACES,
    OWNS_MATCH,
    OWNERSHIPS
};

/* What `include` names. */
struct team_file {
    struct diagnostics diagnostics; /* has its path */
    const struct node *root;        /* NULL if it is too faulty to read */
    bool has_rules;
    size_t first_rule; /* in the ruleset */
};

struct team {
    const char *name;
    const struct node *entry; /* its map under `teams` */
    const struct match *owns[OWNERSHIPS];
    const struct node *vars; /* as written, so `${...}` is still in them */
    struct strings tokens;   /* for the admin API; secret */
    struct team_file *file;  /* NULL if it has none */
};

/* The teams that own events in one way. Plain names are looked up, so that hundreds of teams cost
 * an event no more than one does. */
struct owners {
    struct table *by_value;            /* in small letters: the first team that lists it */
    ARRAY(const struct team *) tested; /* those with other patterns, in the file's order */
};

struct teams {
    struct team *items;
    size_t count;
    struct table *by_name; /* in small letters */
    struct owners owners[OWNERSHIPS];
};

/* Reads `teams`, which may be NULL, but for each team's `match`: that may name a window, and
 * windows need the teams' vars first. */
bool teams_read(struct option_reader *reader, const struct node *node, struct teams *teams);
bool teams_read_matches(struct option_reader *reader, struct teams *teams);
extern const struct option_spec team_options[];

/* In any case of letters. NULL if there is none, or `name` is NULL. */
const struct team *teams_find(const struct teams *teams, const char *name);

/* The name of the team that owns the event, or NULL. If `why` is not NULL, adds the reason. */
const char *teams_owner(const struct teams *teams, const struct tf_event *event, int64_t now,
                        struct buffer *why);
/* A stored event's team, also if release 0.1.0 stored it without one. May be NULL. */
const char *teams_of_stored(const struct teams *teams, const struct tf_event *event);

/* Warns of each `team` in a map, or a list of maps, that matches no team. */
void teams_check_conditions(struct option_reader *reader, const struct teams *teams,
                            const struct node *clauses);

/* ---- Teams' files. */

/* The reader of `include`. */
bool team_file_read(struct option_reader *reader, const struct node *node, void *field);
/* A top-level key of the team's file. NULL if it has no such key, or no file. */
const struct node *team_file_part(const struct team *team, const char *key);
/* A reader whose faults are those of that file. */
struct option_reader team_file_reader(const struct option_reader *reader, const struct team *team);
/* Adds the faults of all the files, and gives how many are errors. */
size_t team_files_report(const struct teams *teams, struct buffer *out);

/* ---- `{{team}}` and `{{team.VAR}}`. */

/* Whether any value in the tree has either. */
bool team_is_used(const struct node *node);

/* For a node that does use one: reports it if there are no teams. */
bool teams_exist(struct option_reader *reader, const struct teams *teams, const struct node *user);

struct team_filling {
    struct option_reader *reader;
    const struct team *team;
    bool takes_secrets; /* a var may hold `${...}` */
    const char *off;    /* set to the name of a var that is `off` */
    bool failed;        /* set once a fault is reported */
};

/* The tree with the team's name and vars in place. A value that is one placeholder and nothing
 * else becomes the var itself, which may be a list. */
const struct node *team_fill(struct team_filling *filling, const struct node *node);

/* The same for a rule's template, whose `{{team}}` is left to the event. A var that is `off` is
 * empty, as all are if `team` is NULL. May return `text` itself; NULL gives NULL. */
const char *team_fill_text(struct arena *arena, const struct team *team, const char *text);
