/* The one event that every source yields; docs/events.md describes its fields. Its text lives in
 * an arena that the event does not own. What is unknown is NULL.
 *
 * The type is `struct tf_event` because libevent has taken `struct event`. */
#pragma once

#include "tfbell/base/json.h"
#include "tfbell/rules/kind.h"

enum count {
    COUNT_ADD,
    COUNT_CHANGE,
    COUNT_DESTROY,
    COUNT_DRIFTED,
    COUNT_CHECKS_FAILED, /* 0 on a drift event says that its assessment's checks all passed */
    COUNT_KINDS
};
#define COUNT_UNKNOWN (-1)

/* In the order of the enum, ending in NULL. */
extern const char *const count_names[];

/* Labels that mean something to the core. A flag's value is "true". */
#define LABEL_AGENT "agent"
#define LABEL_AGENT_KEY "agent_key" /* what its problem is kept under, if not its name */
#define LABEL_POOL "pool"
#define LABEL_CLUSTER "cluster"
#define LABEL_NAMESPACE "namespace"
#define LABEL_OBJECT_KIND "object_kind"
#define LABEL_OBJECT "object"
#define LABEL_REASON "reason"
#define LABEL_ERROR "error"               /* an excerpt of the error, shown as code */
#define LABEL_CAUSE "cause"               /* its first error, less names, ids and numbers */
#define LABEL_LATE "late"                 /* flag: its problem was over before it arrived */
#define LABEL_TARGETED "targeted"         /* flag: a success that proves nothing */
#define LABEL_REFRESH_ONLY "refresh_only" /* flag: likewise */
#define LABEL_INCOMPLETE "incomplete"     /* what the API did not tell, and why */
#define LABEL_DAMAGED "damaged"           /* why not all of its stored form could be read */
#define LABEL_BASELINE "baseline"         /* flag: found by the first poll; pages nobody */
#define LABEL_PARTIAL "partial"           /* flag: its plan looked at only some resources */
#define LABEL_FOLDER "folder"             /* tells apart the folders that share a name */
#define LABEL_FOLDER_LINK "folder_link"   /* the path as it was given, if that is through a link */
#define LABEL_TF_WORKSPACE "tf_workspace" /* of that folder, unless it is the default one */
#define LABEL_ACCEPTED \
    "accepted" /* on a resolve of drift that is still there: by whom, until when */
#define LABEL_WAS_ACCEPTED \
    "was_accepted" /* on drift whose acceptance has ended: likewise, and why */

#define LABEL_STOPPED_BY "stopped_by"   /* the policies and run tasks that failed a run */
#define LABEL_COST_CHANGE "cost_change" /* in dollars a month, as "+12.50" */
#define LABEL_COMMIT_URL "commit_url"
#define LABEL_PULL_REQUEST_URL "pull_request_url"

#define OWN_SOURCE "tfbell" /* of the events that tfbell makes up */

/* Of one resource. A list as long as this may have lost some. */
#define EVENT_MAX_ATTRIBUTES 100

struct resource {
    const char *address;
    const char *type;
    const char *action;
    struct strings attributes;         /* names, never values */
    bool outside;                      /* it was changed outside Terraform */
    struct strings outside_attributes; /* which were, unless that is all of `attributes` */
    int64_t since; /* when it was first seen to drift, or 0; not in the public form */
};

struct resources {
    struct resource *items;
    size_t count;
    size_t capacity;
};

struct tf_event {
    const char *id;
    bool anonymous; /* it had no identity of its own, so it is a duplicate only briefly */
    const char *source;
    enum kind kind;
    const char *trigger;
    const char *status;
    enum severity severity;
    const char *organization;
    const char *project;
    const char *workspace;
    const char *workspace_id; /* outlasts a rename; only arrival_encode stores it */
    const char *team;         /* set by `decide` alone */
    struct strings tags;
    bool described; /* the API gave its project, tags and pool; only arrival_encode stores it */
    const char *run_id;
    const char *assessment_id; /* for enrichment to ask about; only arrival_encode stores it */
    const char *phase;
    const char *actor;
    const char *title; /* NULL until `decide` words it, unless the source has better words */
    const char *message;
    const char *url;
    int64_t time; /* 0 if the sender gave none */
    bool undated; /* `time` is that of its arrival; only arrival_encode stores it */
    int64_t counts[COUNT_KINDS];
    struct resources resources;
    struct strings
        unchanged; /* addresses that a partial plan found in order; not in the public form */
    struct pairs labels;
    const char *problem;     /* set by `decide` alone */
    struct strings resolves; /* likewise */
    int64_t reports;         /* likewise, and not stored: which report of its problem it is, or 0 */
};

struct tf_events {
    struct tf_event *items;
    size_t count;
    size_t capacity;
};

/* An event of that kind, at the kind's severity, with everything else unknown. */
struct tf_event tf_event_of(enum kind kind);

/* A copy that can be changed and added to. It shares the original's text. */
struct tf_event tf_event_fork(struct arena *arena, const struct tf_event *event);
/* A copy in the arena that shares the original's lists too. */
const struct tf_event *tf_event_keep(struct arena *arena, const struct tf_event *event);
/* A copy that shares nothing. */
struct tf_event tf_event_copy(struct arena *arena, const struct tf_event *event);

/* The last step of every source. Sets `source`, derives `id` from it and from `identity` (whatever
 * names the happening), makes `time` `now` if it is unknown or far ahead, drops a `url` that is
 * not http(s), and cuts every field to its limit. */
void tf_event_admit(struct arena *arena, struct tf_event *event, const char *source,
                    const char *identity, int64_t now);

/* The default one-line title: what happened and where. */
const char *tf_event_headline(struct arena *arena, const struct tf_event *event);
/* Where it happened: "acme/prod-db", "agent runner-1", "Pod web/api-0"; NULL if unknown. */
const char *tf_event_place(struct arena *arena, const struct tf_event *event);

/* "changed outside Terraform", after the attributes that were if not all were; or NULL. */
const char *resource_outside_words(struct arena *arena, const struct resource *resource);

/* Gives an event that has error text, and no `labels.cause` yet, its first error less all that
 * differs between workspaces. */
void cause_label(struct arena *arena, struct tf_event *event);

bool tf_event_has_flag(const struct tf_event *event, const char *label);
/* Whether the label holds the event's error text, or the cause that was made of it. */
bool tf_event_is_error_label(const struct tf_event *event, const char *label);

/* The public JSON form, with every field. */
void tf_event_write(struct buffer *out, const char *key, const struct tf_event *event);
/* The same less what is unknown or empty, for storing. */
void tf_event_write_brief(struct buffer *out, const char *key, const struct tf_event *event);

/* The member "resources" of that form. */
void resources_write_stored(struct buffer *out, const struct resources *resources);

/* Reads either form over `event`: a member that is missing or null leaves its field alone, and
 * `kind` also sets the kind's severity. Fails, naming the member, on a value of the wrong type or
 * an unknown kind or severity. The event points into the tree. */
bool tf_event_read(struct arena *arena, const cJSON *json, struct tf_event *event,
                   struct error *error);
