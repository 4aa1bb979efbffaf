/* The API of HCP Terraform and Terraform Enterprise: its settings, a client that keeps to the rate
 * limits, and readers for its JSON:API documents. It needs only an event loop and an HTTP client,
 * so commands use it as the gateway does. */
#pragma once

#include <sys/queue.h>

#include "tfbell/gateway/http_client.h"
#include "tfbell/gateway/source.h"

/* The `api` section of a source of type tfc. It lives as long as its config. */
struct tfc_settings {
    const char *url; /* of the server, without "/api/v2" or a final slash */
    const char *token;
    struct strings organizations; /* empty: all that the token can see */
    int64_t poll;                 /* 0 for `off` */
    int64_t stale_after;          /* likewise */
    int64_t starved_after;        /* likewise */
    bool excerpts;
    const struct tfc_mask *mask; /* NULL if there is none */
};

extern const struct option_spec tfc_options[];
void tfc_settings_validate(struct option_reader *reader, const struct node *map,
                           struct source *source);

/* NULL unless the source is of type tfc and has an `api`. */
const struct tfc_settings *tfc_settings_of(const struct source *source);

/* The text with "***" for whatever `api.mask` matches; NULL if a pattern ran into its limits, as
 * the text is then not safe to show. `mask` may be NULL. */
const char *tfc_mask_apply(struct arena *arena, const struct tfc_mask *mask, const char *text);

/* The client. There is one for each source, since the limits are per user. */
struct tfc_api;

/* Both copy what they need. Calls that are waiting go out under the new settings. */
struct tfc_api *tfc_api_new(struct event_base *base, struct http_client *http, const char *source,
                            const struct tfc_settings *settings);
void tfc_api_configure(struct tfc_api *api, const struct tfc_settings *settings);
/* Fails every call now, and any that their callbacks make. Not for use within a callback. It may
 * come before or after http_client_abort, but comes before http_client_free. */
void tfc_api_free(struct tfc_api *api);

/* Whether the latest answer was a 401. Each change of this is logged. */
bool tfc_api_token_is_refused(const struct tfc_api *api);

struct tfc_reply {
    int status;        /* 0 if there was no complete answer */
    const char *error; /* NULL only for a 2xx that could be read; it holds no secret */
    bool truncated;
    int requests; /* how many it took; for a list, so far */

    struct arena *arena;   /* holds all of this, and may be used for scratch */
    const cJSON *document; /* NULL if there was none; a refusal may have one too */
    const cJSON *data;     /* its `data`: a resource or an array of them */
    const struct table *included;
};

/* The reply lasts only during the callback. */
typedef void tfc_done(const struct tfc_reply *reply, void *context);
/* Sees each good page of a list, whose `data` is an array, and returns whether to go on. */
typedef bool tfc_page(const struct tfc_reply *reply, void *context);

/* The handle by which an owner cancels its calls. It is empty while none is under way. */
LIST_HEAD(tfc_calls, tfc_request);

/* Its text is copied. */
struct tfc_call {
    const char *method; /* NULL: POST if there is a body, else GET */
    /* What follows "/api/v2", with any query, encoded: "/workspaces/ws-1". Or a whole URL, such as
     * a `log-read-url`, which is kept secret and gets the token only if it is on the API's host. */
    const char *path;
    /* "project,agent_pool". Any that the server refuses are remembered and left out. */
    const char *include;
    const char *body; /* JSON */
    bool urgent;     /* it goes first, and until it ends the rest use only half of the rate limit */
    bool background; /* every call that is not goes first */
    int64_t patience; /* how long it may wait for its turn, 429s included; 0 is no limit */
    int64_t timeout;  /* of each request; 0 is 30 s */

    /* If set, a 2xx body goes here piece by piece, with no limit, and is not parsed. Returning
     * false ends the call, with `truncated` set. */
    bool (*stream)(const char *bytes, size_t length, void *context);
    tfc_page *page; /* if set, it is a list, and is got 100 at a time */
    tfc_done *done; /* gets the answer, the last page, or the failure */
    void *context;
    struct tfc_calls *handle; /* may be NULL */
};

/* Waits its turn, follows redirects and tries again after a 429; nothing else is retried. Unless it
 * is canceled, `done` runs exactly once, and never from within this call. */
void tfc_api_call(struct tfc_api *api, const struct tfc_call *call);
/* No callback of the handle's calls runs from now on. */
void tfc_api_cancel(struct tfc_calls *handle);

/* How long a list of runs would now have to wait for the rate limit. */
int64_t tfc_api_run_list_wait(const struct tfc_api *api);

/* Sets the reply's document, data and index of what is included. */
void tfc_reply_adopt(struct tfc_reply *reply, const cJSON *document);
bool tfc_reply_has_more(const struct tfc_reply *reply);
void tfc_reply_add_ids(struct arena *arena, const struct tfc_reply *page, struct strings *ids);
/* Whether it says that there is no such thing, or none that the token may see. */
bool tfc_reply_is_denial(const struct tfc_reply *reply);
/* Whether it says that the server does not take such a request, such as for its filter. */
bool tfc_reply_is_rejection(const struct tfc_reply *reply);

/* A path with each "%s" replaced by a percent-encoded argument; any other "%" stays as it is:
 * tfc_path(arena, "/organizations/%s/runs?filter%5Bstatus%5D=%s", name, status). */
const char *tfc_path(struct arena *arena, const char *pattern, ...);

/* Reading resources. Each takes NULL, and gives NULL, 0 or false for what is absent. */
const char *tfc_id(const cJSON *resource);
const cJSON *tfc_attributes(const cJSON *resource); /* for json_int and the like */
const char *tfc_string(const cJSON *resource, const char *attribute);
bool tfc_flag(const cJSON *resource, const char *attribute);
int64_t tfc_time(const cJSON *resource, const char *attribute);

/* A relationship's `data`: {type, id}, or an array of such references. */
const cJSON *tfc_relation(const cJSON *resource, const char *name);
/* The resource of `included` that a reference names, or a to-one relationship. */
const cJSON *tfc_included(const struct tfc_reply *reply, const cJSON *reference);
const cJSON *tfc_related(const struct tfc_reply *reply, const cJSON *resource, const char *name);

/* What to include with a workspace for all of its facts. */
#define TFC_FACTS_INCLUDE "project,effective_tag_bindings,agent_pool"

/* What is unknown is NULL. Where the server refuses an `include`, the ids are still there. */
struct tfc_facts {
    const char *id, *name, *organization;
    const char *project, *project_id;
    struct strings tags;        /* flat tags as they are and bindings as "key:value", sorted */
    const char *pool, *pool_id; /* only if its runs are on agents */
    bool lacks_bindings;        /* the server did not include them, so it may have more tags */
};

/* The text is copied into `arena`. */
struct tfc_facts tfc_workspace_facts(struct arena *arena, const struct tfc_reply *reply,
                                     const cJSON *workspace);
/* Adds those of a reply from /workspaces/ID/effective-tag-bindings or /tag-bindings. */
void tfc_facts_add_bindings(struct arena *arena, struct tfc_facts *facts,
                            const struct tfc_reply *reply);
/* Gives the event the project, tags and LABEL_POOL that it lacks. It shares the facts' text.
 * Only complete facts make it `described`. */
void tfc_facts_apply(struct arena *arena, const struct tfc_facts *facts, struct tf_event *event);

/* Of a run, a plan or an apply: its `status-timestamps`, and when it reached a status, or 0. */
const cJSON *tfc_stamps(const cJSON *resource);
int64_t tfc_reached(struct arena *scratch, const cJSON *resource, const char *status);
/* When the run was let apply, or 0. */
int64_t tfc_run_confirmed(struct arena *scratch, const cJSON *run);
bool tfc_run_awaits_override(const cJSON *run);
bool tfc_run_is_confirmable(const cJSON *run);
/* Sets LABEL_TARGETED and LABEL_REFRESH_ONLY where the run calls for them. The event becomes of
 * KIND_OTHER if it is the outcome of a trial plan, or claims a wait that the run does not have. */
void tfc_run_qualify(struct arena *arena, const cJSON *run, struct tf_event *event);
