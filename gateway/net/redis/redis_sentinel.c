/* One Sentinel is asked for as long as it answers; then the next. */
#include "redis_sentinel.h"

#include <event2/event.h>
#include <stdlib.h>

#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/worker.h"

#define ASK_INTERVAL 200

struct redis_watch {
    const struct redis_sentinels *sentinels;
    redis_watch_report *report; /* NULL once it is stopping */
    void *context;
    struct worker_pool *thread; /* its own, so that a frozen Sentinel holds up no run */
    struct event *timer;
    size_t current;
    size_t failures; /* in a row */
    bool doubted;

    /* The thread's, while it asks. */
    struct redis_link link;
    struct redis_address sentinel;
    struct redis_endpoint master;
    struct error error;
    bool answered;
};

static bool read_master(const redisReply *reply, struct redis_endpoint *master)
{
    if (reply->type != REDIS_REPLY_ARRAY || reply->elements != 2)
        return false;
    const redisReply *host = reply->element[0], *port = reply->element[1];
    return host->type == REDIS_REPLY_STRING && port->type == REDIS_REPLY_STRING &&
           redis_endpoint_set(master, host->str, host->len, strtoll(port->str, NULL, 10));
}

static void ask(void *context)
{
    struct redis_watch *watch = context;
    struct redis_link *link = &watch->link;
    const char *name = watch->sentinels->master;
    redisReply *reply = NULL;
    if (link->stream ||
        redis_link_open(link, &watch->sentinel.endpoint, &watch->sentinel, &watch->error))
        reply = REDIS_LINK_CALL(link, &watch->error, "SENTINEL", "get-master-addr-by-name", name);
    watch->answered = reply && read_master(reply, &watch->master);
    if (reply && !watch->answered) {
        if (reply->type == REDIS_REPLY_ERROR)
            error_set(&watch->error, "%s", reply->str);
        else
            error_set(&watch->error, "it knows no master called \"%s\"", name);
        error_prefix(&watch->error, "%s", redis_endpoint_format(&link->endpoint).text);
    }
    freeReplyObject(reply);
}

static void on_asked(void *context)
{
    struct redis_watch *watch = context;
    watch->failures = watch->answered ? 0 : watch->failures + 1;
    watch->doubted |= !watch->answered;
    bool has_news = watch->failures % watch->sentinels->addresses.count == 0;
    clock_arm(watch->timer, has_news ? ASK_INTERVAL : 0);
    if (!watch->answered)
        error_prefix(&watch->error, "no Sentinel names the master");
    if (has_news && watch->report)
        watch->report(watch->answered ? &watch->master : NULL, watch->error.text, watch->context);
}

static void on_timer(evutil_socket_t unused, short what, void *context)
{
    (void)unused, (void)what;
    struct redis_watch *watch = context;
    if (watch->doubted) {
        redis_link_close(&watch->link);
        watch->current = (watch->current + 1) % watch->sentinels->addresses.count;
        watch->doubted = false;
    }
    watch->sentinel = watch->sentinels->addresses.items[watch->current];
    worker_pool_run(watch->thread, ask, on_asked, watch);
}

struct redis_watch *redis_watch_start(struct event_base *base, SSL_CTX *tls,
                                      const struct redis_sentinels *sentinels,
                                      redis_watch_report *report, void *context)
{
    struct redis_watch *watch = xmalloc(sizeof *watch);
    *watch = (struct redis_watch){
        .sentinels = sentinels,
        .report = report,
        .context = context,
        .thread = worker_pool_new(base, 1),
        .timer = evtimer_new(base, on_timer, watch),
        .link = {.tls = tls},
    };
    clock_arm(watch->timer, 0);
    return watch;
}

void redis_watch_stop(struct redis_watch *watch)
{
    if (!watch)
        return;
    watch->report = NULL;
    worker_pool_free(watch->thread);
    redis_link_free(&watch->link);
    event_free(watch->timer);
    free(watch);
}

void redis_watch_doubt(struct redis_watch *watch)
{
    watch->doubted = true;
}
