/* Joins the log's parser to the backlog. */
#include "reporter.h"

#include <event2/event.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "tfbell/gateway/clock.h"

#define SETTLE_TIME SECOND
#define FLUSH_TIME (3 * SECOND) /* well within the 10 s that Docker allows a container to stop */

static void on_event(const struct tf_event *event, void *context)
{
    struct reporter *reporter = context;
    if (reporter->backlog)
        backlog_add(reporter->backlog, event);
}

static void on_quiet(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct reporter *reporter = context;
    agent_log_settle(reporter->log);
}

static void end_turn(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
}

static struct event_base *new_base(void)
{
    struct event_config *config = event_config_new();
    event_config_require_features(config, EV_FEATURE_FDS);
    struct event_base *base = event_base_new_with_config(config);
    event_config_free(config);
    CHECK(base);
    return base;
}

static const char *as_name(struct arena *arena, const char *bytes)
{
    return text_or(text_one_line(arena, text_repaired(arena, bytes)), NULL);
}

bool reporter_start(struct reporter *reporter, const struct invocation *invocation,
                    const char *life, struct error *error)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    struct agent_log_options options = {
        .name = as_name(invocation->arena, getenv("TFC_AGENT_NAME")),
        .host = text_or(as_name(invocation->arena, host), "localhost"),
        .life = life,
        .emit = on_event,
        .context = reporter,
    };
    *reporter = (struct reporter){.base = new_base(), .log = agent_log_new(&options)};
    reporter->settle_timer = evtimer_new(reporter->base, on_quiet, reporter);
    reporter->turn_timer = evtimer_new(reporter->base, end_turn, NULL);

    struct post_target target;
    if (post_target_read(invocation, &target, error))
        reporter->backlog = backlog_new(reporter->base, &target, error);
    return reporter->backlog != NULL;
}

void reporter_feed(struct reporter *reporter, struct agent_stream *stream, const char *bytes,
                   size_t length)
{
    reporter->bytes_fed += length;
    agent_log_feed(reporter->log, stream, bytes, length, clock_now());
    clock_arm(reporter->settle_timer, SETTLE_TIME);
}

void reporter_turn(struct reporter *reporter, int64_t patience)
{
    clock_arm(reporter->turn_timer, patience);
    event_base_loop(reporter->base, EVLOOP_ONCE);
}

static void send_for(struct reporter *reporter, int64_t duration)
{
    int64_t end = clock_elapsed() + duration;
    while (backlog_state(reporter->backlog).waiting && clock_elapsed() < end)
        reporter_turn(reporter, end - clock_elapsed());
}

void reporter_flush(struct reporter *reporter)
{
    agent_log_settle(reporter->log);
    if (!reporter->backlog)
        return;
    backlog_hurry(reporter->backlog);
    send_for(reporter, FLUSH_TIME / 2);
    /* A crash is last in line, and a slow gateway must still hear of it. */
    backlog_shed(reporter->backlog);
    send_for(reporter, FLUSH_TIME / 2);
}

void reporter_free(struct reporter *reporter)
{
    if (reporter->backlog)
        backlog_free(reporter->backlog);
    agent_log_free(reporter->log);
    event_free(reporter->settle_timer);
    event_free(reporter->turn_timer);
    event_base_free(reporter->base);
}
