/* How commands reach the admin listener of a running gateway, and show what it says. */
#pragma once

#include "columns.h"
#include "gateway/command/command.h"

#define FLAG_ADDRESS                                                                   \
    {                                                                                  \
        "address", 0, "HOST:PORT", "the admin listener (default: as in the rule file)" \
    }
#define FLAG_JSON                                                \
    {                                                            \
        "json", 0, NULL, "print JSON, as the admin API gives it" \
    }
#define FLAG_SPOOL                                                                     \
    {                                                                                  \
        "spool", 0, NULL, "only this replica's own, from while Redis was out of reach" \
    }
#define FLAG_LIMIT(usual)                                                \
    {                                                                    \
        "limit", 'n', "N", "list at most this many (default: " usual ")" \
    }
#define FLAG_BY                                                              \
    {                                                                        \
        "by", 0, "NAME", "who is doing it, for the history (default: $USER)" \
    }
/* remote_list passes these on. */
// clang-format off
#define FLAGS_FILTER \
    {"search", 0, "WORDS", "only what the status page finds for these words, or for a run's URL"}, \
    {"team", 0, "NAME", "only this team's"}, \
    {"project", 0, "NAME", "only this project's"}, \
    {"tag", 0, "TAG", "only those of workspaces with this tag"}, \
    {"workspace", 0, "PATTERN", "only these workspaces', such as prod-*"}, \
    {"run-id", 0, "ID", "only this run's"}, \
    {"id", 0, "ID", "only those of the event with this id, as messages and the log show it"}, \
    {"kind", 0, "KIND", "only this kind, such as run.failed"}
// clang-format on
#define FLAGS_REMOTE FLAG_CONFIG, FLAG_ADDRESS, FLAG_JSON

/* How many a list shows unless --limit says otherwise. */
#define REMOTE_LIMIT "1000"

struct remote {
    const struct invocation *invocation;
    struct arena *arena;
    bool json;
    const char *origin, *authorization;
    int64_t timeout;
    const char *body; /* for remote_each to send, or NULL */
};

/* Those that can fail say why on stderr. */
bool remote_open(const struct invocation *invocation, struct remote *remote);

/* Gives the answer, or NULL. `path` follows /api/v1, and has `%s` where `operand`, if any, goes. */
const cJSON *remote_call(const struct remote *remote, const char *method, const char *path,
                         const char *operand, const char *body);

/* On one line, and fit for a terminal. */
const char *remote_json_text(struct arena *arena, const cJSON *json);

/* Calls for each of `operands`, and prints the answers: as JSON Lines, or through `show`. Gives the
 * exit status. */
int remote_each(const struct remote *remote, const char *method, const char *path,
                const struct strings *operands, void (*show)(const cJSON *answer));

struct remote_list {
    const char *path;
    struct pairs query;
    const char *usual_limit;
    const char *when_empty;
    const char *when_none_match; /* NULL for the usual words */
    const char *const *heading;  /* the table's first row, ending in NULL; NULL if there is none */
    /* Adds an item's rows to the table, or prints it in some other way. */
    void (*show)(struct columns *table, const cJSON *item);
};

/* Whether any of FLAGS_FILTER was given. */
bool remote_is_filtered(const struct invocation *invocation);
/* The name of one that was given with nothing in it, and so narrows nothing; or NULL. */
const char *remote_empty_filter(const struct invocation *invocation);

/* The `id` of every item of the list. False if they could not all be read. */
bool remote_ids(const struct remote *remote, const struct remote_list *list, struct strings *ids);

/* Follows the pages up to --limit, and prints them as they come: as JSON, or through `show`. Gives
 * the exit status. */
int remote_list(const struct invocation *invocation, const struct remote_list *list);
