/* Runs one Lua script on whichever server is the master: a lone Redis, the one that Sentinel names,
 * or the Cluster node that has the script's keys. It connects when it has something to run. If the
 * master has replicas, a run has failed unless one of them confirms it.
 *
 * One run is out at a time, so that neither a redirection nor a reloaded script can reorder
 * anything. Callers get their throughput by putting many requests in a run. */
#pragma once

#include "tfbell/gateway/store.h"

struct redis;
struct redisReply;

struct redis_script {
    const char *source;
    /* In one hash slot. Declare all that the script uses, and keep them in existence: a Cluster
     * then holds a run back while they are split between two nodes. */
    struct strings keys;
};

/* What the master last said of itself. */
struct redis_server {
    const char *name;    /* host:port */
    const char *frailty; /* why it may lose what it was given, or NULL */
    int64_t max_memory;  /* 0 if there is no limit */
};

/* Copies the settings, but not the script. Fails only if they make no sense. */
struct redis *redis_new(struct event_base *base, const struct redis_settings *settings,
                        const struct redis_script *script, struct error *error);
/* No run may be out. */
void redis_free(struct redis *redis);

/* Has either a reply or a cause; after a failure the script may have run all the same. It is never
 * called from within redis_run, and may start the next run. */
typedef void redis_done(const struct redisReply *reply, const char *cause, void *context);

/* `packed` becomes ARGV[1], and `texts` follow it. Both must last until `done`. */
void redis_run(struct redis *redis, const struct buffer *packed, const struct strings *texts,
               redis_done *done, void *context);

struct redis_server redis_server(const struct redis *redis);

/* Later connections log in as `settings` say. False, with nothing changed, if they name other
 * servers. */
bool redis_update_logins(struct redis *redis, const struct redis_settings *settings);

/* Blocks until no run is out, for shutting down. */
void redis_wait(struct redis *redis);
