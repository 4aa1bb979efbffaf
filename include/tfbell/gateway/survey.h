/* A survey is what `enroll` and `audit` share: a session with one source's API, the projects and
 * workspaces that were chosen, and a way to work on many of them at once. It runs its own loop. */
#pragma once

#include "tfbell/gateway/config.h"
#include "tfbell/gateway/notification.h"

struct organization {
    const char *name;
    bool enforces_assessments;
    enum trigger_set triggers; /* the newest that it is not known to refuse */
};

/* A project or a workspace. */
struct place {
    struct survey *survey;
    struct organization *organization;
    bool is_project;
    const char *label; /* "acme/prod-db", "project acme/data" */
    struct tfc_facts facts;

    /* Of a workspace. */
    struct place *project;  /* NULL on a server without projects */
    bool local, assessed;   /* its execution mode; whether health assessments are on */
    const char *run_status; /* of its current run; NULL if it has none */

    ARRAY(struct notification) notifications; /* once survey_read_notifications has run */
    bool hooks_hidden;                        /* the token may not read them */
    void *work;                               /* the command's own */
};

struct places {
    struct place **items;
    size_t count;
    size_t capacity;
};

struct survey {
    struct arena *arena;
    const struct config *config;
    const struct source *source;
    int64_t began; /* to the minute */
    struct event_base *base;
    struct http_client *http;
    struct tfc_api *api;
    struct places projects, workspaces;
    void *work; /* the command's own */

    size_t running;
    const char *stopped; /* why no more work is started */
};

/* What the pairs named "workspace" and "project" choose. NULL if a pattern is bad. */
const struct selection *survey_selection(struct arena *arena, const struct pairs *flags,
                                         struct error *error);

/* Finds the places; finding none is a failure. The caller sets `arena`, `config` and `work`, and
 * calls survey_end either way. `source` may be NULL if only one has an `api`. */
bool survey_begin(struct survey *survey, const char *source, const struct selection *selection,
                  struct error *error);
void survey_end(struct survey *survey);

/* Calls `start` for each place, a few at a time, until all have come to survey_done or the survey
 * is stopped. Progress goes to stderr, led by `doing`. */
void survey_visit(struct survey *survey, const struct places *places, const char *doing,
                  void (*start)(struct place *));
void survey_done(struct place *place);
/* Work in hand is finished, and no more is started. The first reason is kept. */
void survey_stop(struct survey *survey, const char *reason);

/* The API's calls, with the place as the context of `done`. */
void survey_call(struct place *place, const char *method, const char *path, const char *body,
                 tfc_done *done);
void survey_read_notifications(struct place *place, tfc_done *done);

/* Why a call failed, on one line in the survey's arena. */
const char *survey_failure(struct survey *survey, const struct tfc_reply *reply);

/* The team that would own a failed run of the workspace, or NULL. */
const char *coverage_team(const struct survey *survey, const struct tfc_facts *workspace);
/* NULL if the rules tell someone of such a failure at every time of the week, be it later or in a
 * digest. Else says when not, in the survey's arena. */
const char *coverage_gap(const struct survey *survey, const struct tfc_facts *workspace);
