/* The client's queue: which request goes next, and when. A request that has to wait for a limit of
 * its own holds up none of the others. */
#include <event2/event.h>
#include <stdlib.h>
#include <sys/param.h>

#include "request.h"
#include "tfbell/gateway/clock.h"

#define MAX_IN_FLIGHT 8
#define MAX_IN_FLIGHT_FOR_BACKGROUND 4 /* so that a slow poll leaves room for the rest */
#define FORGET_REFUSALS_AFTER DAY      /* servers get upgraded */

TAILQ_HEAD(requests, tfc_request);

struct tfc_api {
    struct http_client *http;
    struct tfc_server server;
    int64_t refusals_since;
    struct requests urgent, waiting, background, flying;
    size_t flying_count;
    struct event *timer;
};

static struct requests *queue_of(struct tfc_api *api, const struct tfc_request *request)
{
    return request->call.urgent       ? &api->urgent
           : request->call.background ? &api->background
                                      : &api->waiting;
}

static bool has_urgent_call(const struct tfc_api *api)
{
    const struct tfc_request *request;
    TAILQ_FOREACH (request, &api->flying, link)
        if (request->call.urgent)
            return true;
    return !TAILQ_EMPTY(&api->urgent);
}

static int64_t ready_at(const struct tfc_api *api, const struct tfc_request *request)
{
    int64_t ready = pace_ready_at(&api->server.pace, request->limit);
    bool gives_way = !request->call.urgent && has_urgent_call(api);
    return gives_way ? MAX(ready, pace_half_free_at(&api->server.pace)) : ready;
}

static void on_answer(const struct http_reply *answer, void *context)
{
    struct tfc_request *request = context;
    struct tfc_api *api = request->api;
    if (api) {
        TAILQ_REMOVE(&api->flying, request, link);
        api->flying_count--;
        clock_arm(api->timer, 0);
    }
    if (api && tfc_request_absorb(request, &api->server, answer))
        TAILQ_INSERT_HEAD(queue_of(api, request), request, link);
    else
        arena_free(request->arena);
}

static void launch(struct tfc_api *api, struct tfc_request *request, int64_t now)
{
    struct http_call call = tfc_request_prepare(request, &api->server);
    if (request->token)
        pace_count(&api->server.pace, request->limit, now);
    TAILQ_INSERT_TAIL(&api->flying, request, link);
    api->flying_count++;
    http_client_call(api->http, &call, on_answer, request);
}

/* Sends what may go, and moves to `expired` what is canceled or may wait no longer. Gives when to
 * look again. */
static int64_t serve(struct tfc_api *api, struct requests *queue, size_t room,
                     struct requests *expired, int64_t now)
{
    int64_t wake = NEVER;
    struct tfc_request *next = TAILQ_FIRST(queue);
    for (struct tfc_request *request; (request = next);) {
        next = TAILQ_NEXT(request, link);
        int64_t ready = api->flying_count < room ? ready_at(api, request) : NEVER;
        int64_t due = MIN(ready, request->deadline);
        if (due > now && request->call.done) {
            wake = MIN(wake, due);
            continue;
        }
        TAILQ_REMOVE(queue, request, link);
        if (ready <= now && request->call.done)
            launch(api, request, now);
        else
            TAILQ_INSERT_TAIL(expired, request, link);
    }
    return wake;
}

/* Requests that the callbacks add to the queue meanwhile are not failed. */
static void fail_all(struct requests *queue, const char *why)
{
    struct tfc_request *next = TAILQ_FIRST(queue);
    TAILQ_INIT(queue);
    for (struct tfc_request *request; (request = next);) {
        next = TAILQ_NEXT(request, link);
        tfc_request_fail(request, why);
        arena_free(request->arena);
    }
}

static void forget_refusals(struct tfc_api *api)
{
    for (size_t i = 0; i < PACE_LIMITS; i++)
        table_clear(&api->server.refused[i], NULL);
    api->refusals_since = clock_elapsed();
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct tfc_api *api = context;
    int64_t now = clock_elapsed();
    if (now - api->refusals_since > FORGET_REFUSALS_AFTER)
        forget_refusals(api);

    struct requests expired = TAILQ_HEAD_INITIALIZER(expired);
    int64_t wake = serve(api, &api->urgent, MAX_IN_FLIGHT + 1, &expired, now);
    int64_t waiting = serve(api, &api->waiting, MAX_IN_FLIGHT, &expired, now);
    int64_t background = serve(api, &api->background, MAX_IN_FLIGHT_FOR_BACKGROUND, &expired, now);
    wake = MIN(wake, MIN(waiting, background));
    clock_arm(api->timer, wake == NEVER ? NEVER : wake - now);
    fail_all(&expired, "its turn did not come in time: the API is slow or at its rate limit");
}

void tfc_api_call(struct tfc_api *api, const struct tfc_call *call)
{
    struct tfc_request *request = tfc_request_new(call);
    request->api = api;
    request->deadline = call->patience ? clock_elapsed() + call->patience : NEVER;
    TAILQ_INSERT_TAIL(queue_of(api, request), request, link);
    clock_arm(api->timer, 0);
}

int64_t tfc_api_run_list_wait(const struct tfc_api *api)
{
    int64_t wait = pace_ready_at(&api->server.pace, PACE_RUN_LISTS) - clock_elapsed();
    return wait > 0 ? wait : 0;
}

bool tfc_api_token_is_refused(const struct tfc_api *api)
{
    return api->server.token_refused;
}

void tfc_api_configure(struct tfc_api *api, const struct tfc_settings *settings)
{
    struct tfc_server *server = &api->server;
    if (!text_equal(server->url, settings->url))
        forget_refusals(api);
    free(server->url);
    free(server->token);
    server->url = xstrdup(settings->url);
    server->token = xstrdup(settings->token);
}

struct tfc_api *tfc_api_new(struct event_base *base, struct http_client *http, const char *source,
                            const struct tfc_settings *settings)
{
    struct tfc_api *api = xcalloc(1, sizeof *api);
    api->http = http;
    api->server.source = xstrdup(source);
    api->timer = evtimer_new(base, on_timer, api);
    CHECK(api->timer);
    TAILQ_INIT(&api->urgent);
    TAILQ_INIT(&api->waiting);
    TAILQ_INIT(&api->background);
    TAILQ_INIT(&api->flying);
    tfc_api_configure(api, settings);
    return api;
}

void tfc_api_free(struct tfc_api *api)
{
    static const char why[] = "cut short by a shutdown or a reload";
    /* The HTTP client still points into the requests in flight, so on_answer frees them. */
    struct tfc_request *request;
    TAILQ_FOREACH (request, &api->flying, link) {
        request->api = NULL;
        tfc_request_fail(request, why);
    }
    while (!TAILQ_EMPTY(&api->urgent) || !TAILQ_EMPTY(&api->waiting) ||
           !TAILQ_EMPTY(&api->background)) {
        fail_all(&api->urgent, why);
        fail_all(&api->waiting, why);
        fail_all(&api->background, why);
    }
    event_free(api->timer);
    forget_refusals(api);
    free(api->server.source);
    free(api->server.url);
    free(api->server.token);
    free(api);
}
