/* One Sentinel is asked for as long as it answers; then the next. */
#include "redis_sentinel.h"

#include <event2/event.h>
#include <stdlib.h>

#include "tfbell/gateway/clock.h"

#define ASK_INTERVAL 200

struct redis_watch {
    struct redis_network *network;
    const struct redis_sentinels *sentinels;
    redis_watch_report *report;
    void *context;
    struct redis_link *link;
    struct event *timer;
    size_t current;
    size_t failures; /* in a row */
    bool doubted;
};

static void turn_to_next(struct redis_watch *watch)
{
    redis_link_close(watch->link);
    watch->link = NULL;
    watch->current = (watch->current + 1) % watch->sentinels->addresses.count;
    watch->doubted = false;
}

static void on_failed(const char *cause, void *context)
{
    struct redis_watch *watch = context;
    turn_to_next(watch);
    bool all_failed = ++watch->failures % watch->sentinels->addresses.count == 0;
    clock_arm(watch->timer, all_failed ? ASK_INTERVAL : 0);
    if (all_failed) {
        struct error error;
        error_set(&error, "no Sentinel names the master: %s", cause);
        watch->report(NULL, error.text, watch->context);
    }
}

static bool read_master(const redisReply *reply, struct redis_endpoint *master)
{
    if (reply->type != REDIS_REPLY_ARRAY || reply->elements != 2)
        return false;
    const redisReply *host = reply->element[0], *port = reply->element[1];
    return host->type == REDIS_REPLY_STRING && port->type == REDIS_REPLY_STRING &&
           redis_endpoint_set(master, host->str, host->len, strtoll(port->str, NULL, 10));
}

static void on_reply(const redisReply *reply, void *context)
{
    struct redis_watch *watch = context;
    struct redis_endpoint master;
    if (read_master(reply, &master)) {
        watch->failures = 0;
        clock_arm(watch->timer, ASK_INTERVAL);
        watch->report(&master, NULL, watch->context);
        return;
    }
    struct error error;
    if (reply->type == REDIS_REPLY_ERROR)
        error_set(&error, "%s", reply->str);
    else
        error_set(&error, "it knows no master called \"%s\"", watch->sentinels->master);
    const struct redis_address *sentinel = &watch->sentinels->addresses.items[watch->current];
    error_prefix(&error, "%s", redis_endpoint_format(&sentinel->endpoint).text);
    on_failed(error.text, watch);
}

static void ask(evutil_socket_t unused, short what, void *context)
{
    (void)unused, (void)what;
    struct redis_watch *watch = context;
    if (watch->doubted)
        turn_to_next(watch);
    const struct redis_address *sentinel = &watch->sentinels->addresses.items[watch->current];
    if (!watch->link)
        watch->link = redis_link_open(watch->network, &sentinel->endpoint, sentinel,
                                      (struct redis_link_handler){on_reply, on_failed, watch});
    REDIS_LINK_SEND(watch->link, "SENTINEL", "get-master-addr-by-name", watch->sentinels->master);
}

struct redis_watch *redis_watch_start(struct redis_network *network,
                                      const struct redis_sentinels *sentinels,
                                      redis_watch_report *report, void *context)
{
    struct redis_watch *watch = xmalloc(sizeof *watch);
    *watch = (struct redis_watch){
        .network = network,
        .sentinels = sentinels,
        .report = report,
        .context = context,
        .timer = evtimer_new(network->base, ask, watch),
    };
    CHECK(watch->timer);
    clock_arm(watch->timer, 0);
    return watch;
}

void redis_watch_stop(struct redis_watch *watch)
{
    if (!watch)
        return;
    redis_link_close(watch->link);
    event_free(watch->timer);
    free(watch);
}

void redis_watch_doubt(struct redis_watch *watch)
{
    watch->doubted = true;
}
