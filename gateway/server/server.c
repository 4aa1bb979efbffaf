/* The life of the gateway: starting, reloading, and shutting down. */
#include "tfbell/gateway/server.h"

#include <event2/event.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tfbell/gateway/admin.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/enrich.h"
#include "tfbell/gateway/hooks.h"
#include "tfbell/gateway/metrics.h"
#include "tfbell/gateway/pipeline.h"
#include "tfbell/gateway/slack.h"
#include "tfbell/gateway/systemd.h"
#include "tfbell/gateway/tfc.h"
#include "watch.h"

#define WATCH_INTERVAL 500
#define RELOAD_RETRY (5 * SECOND)
/* With a second each for mail and the log to let go, these keep an exit within ten seconds. */
#define DRAIN_TIME (5 * SECOND)
#define STOP_TIME (7 * SECOND)
#define DRAIN_CHECK 20

static const int handled_signals[] = {SIGHUP, SIGTERM, SIGINT};

struct server {
    struct event_base *base;
    struct config *config;
    struct config *first; /* the one at the start, for the settings that need a restart */
    struct pipeline *pipeline;
    struct http_client *client;
    struct tfc *tfc;
    struct enricher *enricher;
    struct slack *slack;
    struct hooks *hooks;
    struct http_server *listener;
    struct admin *admin;

    struct event *signals[COUNT_OF(handled_signals)];
    struct event *tick;
    struct watch watch;
    char *reload_fault; /* why the files as they stand do not load, or NULL */
    int64_t last_reload;
    int64_t stopping_since; /* 0 while it serves */
};

/* Whether the new settings are in force. Of Redis's, only users and passwords can change. */
static bool follow_redis(const struct server *server, const struct config *config)
{
    const struct config *first = server->first;
    if (!config_uses_redis(first))
        return !config_uses_redis(config);
    return store_update_redis_logins(pipeline_db(server->pipeline)->store, &config->redis) &&
           text_equal(first->redis.prefix, config->redis.prefix) &&
           text_equal(first->redis.ca_file, config->redis.ca_file);
}

static void warn_unless(bool unchanged, const char *key)
{
    if (!unchanged)
        log_warning("a change needs a restart", "key", key);
}

static bool adopt(struct server *server, struct config *config, struct error *error)
{
    const struct config *first = server->first;
    if (server->listener && first->tls.cert && config->tls.cert &&
        !http_server_load_certificate(server->listener, config->tls.cert, config->tls.key, error))
        return false;
    if (!http_client_trust(server->client, config->ca_file, error) ||
        !pipeline_configure(server->pipeline, config, error))
        return false;

    tfc_configure(server->tfc, config);
    slack_configure(server->slack, config);

    warn_unless(text_equal(first->listen, config->listen), "listen");
    warn_unless(!first->tls.cert == !config->tls.cert, "tls");
    warn_unless(text_equal(first->data_dir, config->data_dir), "data_dir");
    warn_unless(follow_redis(server, config), "redis");
    log_configure(config->log.level, config->log.format);

    bool same_files = server->config->files.count == config->files.count;
    for (size_t i = 0; same_files && i < config->files.count; i++)
        same_files = text_equal(server->config->files.items[i], config->files.items[i]);
    if (!same_files)
        watch_reset(&server->watch, &config->files);
    config_release(server->config);
    server->config = config_retain(config);
    return true;
}

static void log_each_line(enum log_level level, const char *message, const char *report)
{
    char *lines = xstrdup(report), *rest = NULL;
    for (char *line = strtok_r(lines, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        LOG_AT(level, message, "reason", line);
    free(lines);
}

/* A reload that is only being tried again logs its failure only if the report has changed. */
static void reload(struct server *server, bool is_retry)
{
    struct buffer report = {0};
    struct error error;
    watch_reset(&server->watch, &server->config->files);
    server->last_reload = clock_elapsed();
    const char *fifo = watch_find_pipe(&server->config->files);
    if (fifo)
        buffer_printf(&report, "%s is a pipe, which is read only at the start; restart instead",
                      fifo);
    struct config *config =
        fifo ? NULL : config_load(server->config->path, CONFIG_TO_SERVE, &report);
    bool adopted = config && adopt(server, config, &error);
    if (config && !adopted)
        buffer_add(&report, error.text);
    config_release(config);

    if (adopted) {
        log_each_line(LOG_LEVEL_WARNING, "rule file", buffer_text(&report));
        log_info("reloaded", "rules",
                 log_number((int64_t)server->config->ruleset.rules.count).text);
        metrics_add(METRIC_RELOADS, "ok", NULL, 1);
    } else if (!is_retry || !text_equal(server->reload_fault, buffer_text(&report))) {
        log_each_line(LOG_LEVEL_ERROR, "reload failed", buffer_text(&report));
        metrics_add(METRIC_RELOADS, "failed", NULL, 1);
    }
    free(server->reload_fault);
    server->reload_fault = adopted ? NULL : xstrdup(buffer_text(&report));
    admin_configure(server->admin, server->reload_fault);
    buffer_free(&report);
}

static void watch_files(struct server *server)
{
    /* A rule file that failed to load may lack a file that is not watched yet, such as a new
     * secret. */
    if (watch_has_changed(&server->watch, &server->config->files))
        reload(server, false);
    else if (server->reload_fault && clock_elapsed() - server->last_reload >= RELOAD_RETRY)
        reload(server, true);
    clock_arm(server->tick, WATCH_INTERVAL);
}

static void wind_down(struct server *server)
{
    int64_t elapsed = clock_elapsed() - server->stopping_since;
    bool busy = (server->listener && http_server_is_busy(server->listener)) ||
                admin_is_busy(server->admin) || pipeline_is_busy(server->pipeline);
    if (elapsed >= DRAIN_TIME)
        pipeline_stop(server->pipeline);
    if (busy && elapsed < STOP_TIME)
        clock_arm(server->tick, DRAIN_CHECK);
    else
        event_base_loopbreak(server->base);
}

static void on_tick(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct server *server = context;
    if (server->stopping_since)
        wind_down(server);
    else
        watch_files(server);
}

static void on_signal(evutil_socket_t number, short events, void *context)
{
    (void)events;
    struct server *server = context;
    if (server->stopping_since)
        return;
    if (number == SIGHUP) {
        if (strcmp(server->config->path, "-") == 0)
            log_error("reload failed", "reason", "the rules came from standard input");
        else
            reload(server, false);
        return;
    }

    log_info("stopping");
    systemd_notify("STOPPING=1");
    server->stopping_since = clock_elapsed();
    if (server->listener)
        http_server_drain(server->listener);
    admin_drain(server->admin);
    tfc_stop(server->tfc);
    slack_stop(server->slack);
    enricher_drain(server->enricher);
    pipeline_drain(server->pipeline);
    clock_arm(server->tick, 0);
}

static bool start(struct server *server, struct error *error)
{
    struct config *config = server->config;
    if (!http_client_trust(server->client, config->ca_file, error))
        return false;
    if (!(server->pipeline = pipeline_open(server->base, config, NULL, error)))
        return false;
    server->tfc = tfc_new(server->base, server->pipeline, server->client);
    tfc_configure(server->tfc, config);
    server->enricher =
        enricher_new(server->tfc, pipeline_db(server->pipeline), pipeline_spool(server->pipeline));
    server->slack = slack_new(server->pipeline, server->client);
    slack_configure(server->slack, config);
    server->hooks = hooks_new(pipeline_intake(server->pipeline), server->client);

    if (config->listen) {
        struct http_server_settings settings = {
            .address = config->listen, .cert_file = config->tls.cert, .key_file = config->tls.key};
        if (!(server->listener =
                  http_server_open(server->base, &settings, hooks_handle, server->hooks, error)))
            return false;
        log_info("listening", "address", http_server_address(server->listener), "tls",
                 config->tls.cert ? "true" : NULL);
    }
    if (!(server->admin = admin_new(server->pipeline, server->client, error)))
        return false;
    admin_observe(server->admin, server->tfc, server->slack);
    metrics_add(METRIC_SPOOLED, NULL, NULL, 0);
    metrics_add(METRIC_RELOADS, "ok", NULL, 0);
    metrics_add(METRIC_RELOADS, "failed", NULL, 0);
    clock_arm(server->tick, WATCH_INTERVAL);
    return true;
}

/* The order matters: freeing a part runs the callbacks of those that wait on it, which must still
 * exist. */
static void take_apart(struct server *server)
{
    admin_stop(server->admin);
    tfc_free(server->tfc);
    slack_free(server->slack);
    http_client_abort(server->client);
    if (server->pipeline)
        pipeline_close(server->pipeline);
    http_client_free(server->client);
    enricher_free(server->enricher);
    admin_free(server->admin);
    hooks_free(server->hooks);
    http_server_free(server->listener);

    /* A second SIGTERM must not turn a clean exit into a death by signal. */
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (size_t i = 0; i < COUNT_OF(handled_signals); i++)
        event_free(server->signals[i]);
    event_free(server->tick);
    event_base_free(server->base);
    free(server->reload_fault);
    config_release(server->config);
}

/* A request switches its socket between reading and writing several times, and the change list
 * tells the kernel only where that ends up. */
static struct event_base *new_loop(void)
{
    struct event_config *settings = event_config_new();
    event_config_set_flag(settings, EVENT_BASE_FLAG_EPOLL_USE_CHANGELIST | EVENT_BASE_FLAG_NOLOCK);
    struct event_base *base = event_base_new_with_config(settings);
    event_config_free(settings);
    return base;
}

bool server_run(struct config *config, struct error *error)
{
    struct server server = {.base = new_loop(), .config = config_retain(config), .first = config};
    CHECK(server.base);
    server.client = http_client_new(server.base);
    server.tick = evtimer_new(server.base, on_tick, &server);
    for (size_t i = 0; i < COUNT_OF(handled_signals); i++) {
        server.signals[i] = evsignal_new(server.base, handled_signals[i], on_signal, &server);
        event_add(server.signals[i], NULL);
    }
    srandom((unsigned)(clock_now() ^ getpid())); /* so that replicas do not retry in step */
    watch_reset(&server.watch, &config->files);
    log_configure(config->log.level, config->log.format);
    log_start_writer();

    bool started = start(&server, error);
    if (started) {
        log_info("ready", "version", TFBELL_VERSION, "store",
                 config_uses_redis(config) ? "redis" : "sqlite", "data_dir", config->data_dir);
        systemd_notify("READY=1");
        event_base_dispatch(server.base);
    }
    take_apart(&server);
    if (started)
        log_info("stopped");
    log_stop_writer();
    return started;
}
