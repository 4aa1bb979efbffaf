/* A beat is a checkup and then, if that found nothing wrong, a ping. One runs at a time. */
#include "heartbeat.h"

#include <event2/event.h>
#include <stdlib.h>

#include "checkup.h"
#include "tfbell/gateway/clock.h"

#define PING_TIMEOUT (10 * SECOND)
#define PING_AGAIN (10 * SECOND) /* so that one lost ping does not trip the switch */

struct heartbeat {
    struct admin *admin;
    struct http_client *client;
    struct event *timer;
    struct config *config; /* of the beat in hand, or NULL */
    int64_t began;
    bool ended, withheld, failing;
};

static void end_beat(struct heartbeat *heartbeat, int64_t longest_wait)
{
    config_release(heartbeat->config);
    heartbeat->config = NULL;
    if (heartbeat->ended)
        return;
    int64_t wait =
        heartbeat->began + admin_rules(heartbeat->admin)->heartbeat.every - clock_elapsed();
    clock_arm(heartbeat->timer, wait < longest_wait ? wait : longest_wait);
}

static void on_pinged(const struct http_reply *reply, void *context)
{
    struct heartbeat *heartbeat = context;
    bool failed = reply->status < 200 || reply->status > 299;
    if (failed && !heartbeat->failing && !heartbeat->ended)
        log_warning("heartbeat failed", "status",
                    reply->status ? log_number(reply->status).text : NULL, "reason", reply->error);
    if (!failed && (heartbeat->failing || heartbeat->withheld))
        log_info("heartbeat resumed");
    heartbeat->failing = failed;
    heartbeat->withheld = false;
    end_beat(heartbeat, failed ? PING_AGAIN : NEVER);
}

static void on_checkup(const struct checkup *checkup, void *context)
{
    struct heartbeat *heartbeat = context;
    if (!checkup || heartbeat->ended) {
        end_beat(heartbeat, NEVER);
    } else if (checkup->trouble) {
        if (!heartbeat->withheld)
            log_error("heartbeat stopped", "reason", checkup->trouble);
        heartbeat->withheld = true;
        end_beat(heartbeat, PING_AGAIN);
    } else {
        struct http_call call = {.url = heartbeat->config->heartbeat.url, .timeout = PING_TIMEOUT};
        http_client_call(heartbeat->client, &call, on_pinged, heartbeat);
    }
}

static void beat(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct heartbeat *heartbeat = context;
    struct config *config = admin_rules(heartbeat->admin);
    if (!config->heartbeat.url || heartbeat->config)
        return;
    heartbeat->config = config_retain(config);
    heartbeat->began = clock_elapsed();
    checkup_take(heartbeat->admin, false, on_checkup, heartbeat);
}

struct heartbeat *heartbeat_new(struct admin *admin, struct http_client *client)
{
    struct heartbeat *heartbeat = xmalloc(sizeof *heartbeat);
    *heartbeat = (struct heartbeat){
        .admin = admin,
        .client = client,
        .timer = evtimer_new(pipeline_db(admin->pipeline)->base, beat, heartbeat),
    };
    return heartbeat;
}

void heartbeat_configure(struct heartbeat *heartbeat)
{
    clock_arm(heartbeat->timer, 0);
}

void heartbeat_end(struct heartbeat *heartbeat)
{
    heartbeat->ended = true;
    clock_arm(heartbeat->timer, NEVER);
}

void heartbeat_free(struct heartbeat *heartbeat)
{
    event_free(heartbeat->timer);
    free(heartbeat);
}
