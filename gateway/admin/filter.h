/* Which events a request may see, and which of those it asks for. */
#pragma once

#include "tfbell/rules/pattern.h"
#include "tfbell/rules/team.h"

/* The parameters of every list that can be narrowed. */
#define FILTER_PARAMETERS \
    "q", "team", "project", "tag", "workspace", "run_id", "id", "kind", "problem"

enum filter_field {
    FILTER_TEAM,
    FILTER_PROJECT,
    FILTER_TAG,
    FILTER_WORKSPACE,
    FILTER_RUN,
    FILTER_ID,
    FILTER_KIND,
    FILTER_ANY, /* a word of `q` that names no field */
};

struct filter_term {
    enum filter_field field;
    const char *text;
    const struct pattern *pattern;
    bool is_plain; /* the text has no wildcard, and stands in JSON as it is */
};

struct filter {
    const struct teams *teams;
    const char *own;     /* the team whose token came with the request; NULL for the admin's */
    const char *problem; /* a key, or NULL */
    ARRAY(struct filter_term) terms;
};

/* Adds what the query asks for. */
bool filter_read(struct arena *arena, const struct pairs *query, struct filter *filter,
                 struct error *error);
/* What the field must be, if the filter names one plain value for it; otherwise NULL. */
const char *filter_value(const struct filter *filter, enum filter_field field);

/* Whether the token may see the event, and act on it. */
bool filter_allows(const struct filter *filter, const struct tf_event *event);
/* Whether it may, and the event is asked for. */
bool filter_takes(const struct filter *filter, const struct tf_event *event);
/* False only if filter_takes would be, for an event that is somewhere in this JSON. It is quick. */
bool filter_may_take(const struct filter *filter, const char *json);
