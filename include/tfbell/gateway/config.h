/* A loaded rule file. It never changes: a reload makes a new one, and work in flight keeps a
 * reference to the one that it started under. */
#pragma once

#include "tfbell/gateway/destination.h"
#include "tfbell/gateway/log.h"
#include "tfbell/gateway/source.h"
#include "tfbell/gateway/store.h"
#include "tfbell/rules/ruleset.h"

struct config {
    const char *path;
    const char *listen; /* NULL for `off` */
    struct {
        const char *cert, *key;
    } tls;
    const char *data_dir;
    struct redis_settings redis; /* in use if `url` or `sentinels` is set; see config_uses_redis */
    struct store_limits limits;  /* `history` and `max_storage` */
    struct retry_policy retry;
    const char *ca_file;
    struct {
        enum log_level level;
        enum log_format format;
    } log;
    struct {
        const char *listen; /* NULL without an `admin` */
        struct strings tokens;
    } admin;
    struct {
        const char *url; /* NULL without a `heartbeat`; secret */
        int64_t every;
        int64_t stuck_after;
    } heartbeat;

    ARRAY(struct source) sources;
    ARRAY(struct destination) destinations;
    struct ruleset ruleset;
    const struct node *tests; /* NULL if there are none */
    bool has_doubts;          /* the main file got a warning, other than of something missing */

    struct strings files; /* the rule file and each file that it names, to watch for changes */
    struct arena *arena;
    int references;
};

enum config_purpose {
    CONFIG_TO_SERVE,      /* needs every secret, and a source */
    CONFIG_TO_SEND,       /* needs every secret but those of sources */
    CONFIG_TO_SURVEY,     /* needs the secrets of sources, and no other */
    CONFIG_TO_INSPECT,    /* an unset secret is only a warning */
    CONFIG_TO_ADMINISTER, /* needs `admin`, and reads nothing else */
};

/* `given` if not NULL, else $TFBELL_CONFIG, else /etc/tfbell/tfbell.yaml. */
const char *config_path(const char *given);

/* Adds errors and warnings to `report`, one a line. NULL if there was an error. A path of "-" is
 * standard input. */
struct config *config_load(const char *path, enum config_purpose purpose, struct buffer *report);
/* The same for text in memory, as if it were the file at `path`. */
struct config *config_parse(const char *path, const char *text, size_t length,
                            enum config_purpose purpose, struct buffer *report);

struct config *config_retain(struct config *config);
void config_release(struct config *config); /* NULL is allowed */
/* Releases it when the arena is freed. */
void config_release_with(struct arena *arena, struct config *config);

bool config_uses_redis(const struct config *config);
/* NULL if there is none of that name. */
const struct source *config_source(const struct config *config, const char *name);
const struct destination *config_destination(const struct config *config, const char *name);

/* Resolves a path that is relative to `file`. */
const char *config_path_beside(struct arena *arena, const char *file, const char *path);

/* The JSON Schema (draft 7, which editors know best) of a rule file, on one line. */
const char *config_schema(struct arena *arena);
