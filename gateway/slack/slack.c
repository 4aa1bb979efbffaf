/* docs.slack.dev/apis/events-api/using-socket-mode. Each socket needs a new address from the Web
 * API, and counts once Slack has said hello on it. Slack gives a click to any one of an app's
 * sockets, so every replica has its own, and they need not know of each other. */
#include "tfbell/gateway/slack.h"

#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "click.h"
#include "gateway/destinations/request.h"
#include "gateway/destinations/slack_buttons.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/websocket.h"

/* A click while nobody is connected is lost, so no pause is longer, whatever `retry` says. */
#define LONGEST_PAUSE MINUTE
/* `pause` goes back to 0 only after a socket that has lasted this long. */
#define STEADY MINUTE
#define MAX_CODE 60

struct slack {
    struct pipeline *pipeline;
    struct http_client *http;
    struct table connections; /* by key_of */
};

/* One app's connection, which is made again whenever it ends. */
struct slack_connection {
    struct arena *arena;
    struct slack_clicks clicks;
    const char *name;
    struct http_call ask; /* for an address */
    struct retry_policy retry;
    struct event *timer;

    /* While Slack has a socket replaced, the old one takes clicks until the new one is greeted. */
    struct websocket *live, *next;
    bool is_replacing; /* the timer, `ask` or `next` is under way */
    bool is_asking, is_closed;
    int64_t greeted, pause;
    struct error trouble;  /* empty if there is none */
    struct error farewell; /* why Slack last ended a socket */
};

static void replace(struct slack_connection *connection, int64_t least_pause)
{
    struct retry_policy retry = connection->retry;
    if (connection->greeted && clock_elapsed() - connection->greeted >= STEADY)
        connection->pause = 0;
    int64_t pause = connection->pause - random() % (connection->pause / 2 + 1);
    clock_arm(connection->timer, MAX(pause, least_pause));
    connection->pause = MIN(MAX(2 * connection->pause, retry.min), MIN(retry.max, LONGEST_PAUSE));
    connection->greeted = 0;
    connection->is_replacing = true;
}

static void note_trouble(struct slack_connection *connection, const char *reason)
{
    if (!text_equal(connection->trouble.text, reason))
        log_warning("slack connection failed", "destination", connection->name, "reason", reason);
    error_set(&connection->trouble, "%s", reason);
}

/* One of Slack's codes, such as invalid_auth. Other text might quote the token, and is left out. */
static const char *code_of(const cJSON *object, const char *key)
{
    const char *code = json_string(object, key);
    size_t length = code ? strspn(code, "abcdefghijklmnopqrstuvwxyz_") : 0;
    return code && !code[length] && length <= MAX_CODE ? code : NULL;
}

static const char *slack_said(struct error *words, const char *code)
{
    const char *advice = "";
    if (text_equal(code, "link_disabled"))
        advice = "; turn Socket Mode on for the app";
    else if (text_equal(code, "too_many_websockets"))
        advice = "; an app may have ten connections";
    else if (strstr(code, "auth") || strstr(code, "token") || text_equal(code, "missing_scope"))
        advice = "; \"app_token\" must be an app-level token with the scope connections:write";
    error_set(words, "Slack said %s%s", code, advice);
    return words->text;
}

static void on_hello(struct slack_connection *connection)
{
    if (!connection->live)
        log_info("slack connected", "destination", connection->name);
    websocket_close(connection->live);
    connection->live = connection->next;
    connection->next = NULL;
    connection->is_replacing = false;
    connection->greeted = clock_elapsed();
    connection->trouble.text[0] = '\0';
}

/* Gives why the socket is of no more use, or NULL if it serves until it is replaced. */
static const char *on_disconnect(struct slack_connection *connection, struct websocket *socket,
                                 const char *code)
{
    if (socket != connection->live ||
        !(text_equal(code, "warning") || text_equal(code, "refresh_requested")))
        return slack_said(&connection->farewell, text_or(code, "disconnect"));
    if (!connection->is_replacing)
        replace(connection, 0);
    return NULL;
}

/* Slack wants the receipt within three seconds, so it does not wait for the store. */
static void confirm_receipt(struct websocket *socket, const char *envelope_id)
{
    struct buffer out = {0};
    json_open(&out, NULL, '{');
    json_put_string(&out, "envelope_id", envelope_id);
    json_close(&out, '}');
    websocket_send(socket, buffer_text(&out));
    buffer_free(&out);
}

static const char *on_message(struct websocket *socket, const char *text, size_t length,
                              void *context)
{
    struct slack_connection *connection = context;
    struct arena *arena = arena_new();
    const cJSON *message = json_try(arena, text, length);
    const char *type = json_string(message, "type"), *ending = NULL;
    if (json_string(message, "envelope_id"))
        confirm_receipt(socket, json_string(message, "envelope_id"));

    if (text_equal(type, "hello") && socket == connection->next)
        on_hello(connection);
    else if (text_equal(type, "disconnect"))
        ending = on_disconnect(connection, socket, code_of(message, "reason"));
    else if (text_equal(type, "interactive"))
        slack_click(&connection->clicks, json_object(message, "payload"));
    arena_free(arena);
    return ending;
}

static void on_ended(struct websocket *socket, const char *reason, void *context)
{
    struct slack_connection *connection = context;
    bool was_live = socket == connection->live;
    *(was_live ? &connection->live : &connection->next) = NULL;
    if (was_live && connection->is_replacing)
        return;
    note_trouble(connection, reason);
    replace(connection, 0);
}

/* The address in the reply, or NULL. */
static const char *read_address(const struct slack_connection *connection, struct arena *arena,
                                const struct http_reply *reply, struct error *error)
{
    const cJSON *answer = json_parse(arena, reply->body, reply->body_length, error);
    const char *url = json_bool(answer, "ok", false) ? json_string(answer, "url") : NULL;
    if (text_starts_with(url, "wss://") ||
        (text_starts_with(url, "ws://") && connection->clicks.allows_plain))
        return url;
    if (url)
        error_set(error, "the socket's address is not wss://");
    else if (code_of(answer, "error"))
        slack_said(error, code_of(answer, "error"));
    else if (reply->status)
        error_set(error, "HTTP %d, but no address for a socket; check \"api_url\"", reply->status);
    else
        error_set(error, "%s", reply->error);
    return NULL;
}

static void on_address(const struct http_reply *reply, void *context)
{
    static const struct websocket_handlers handlers = {on_message, on_ended};
    struct slack_connection *connection = context;
    connection->is_asking = false;
    if (connection->is_closed) {
        arena_free(connection->arena);
        return;
    }
    struct arena *arena = arena_new();
    struct error error;
    const char *url = read_address(connection, arena, reply, &error);
    if (url) {
        connection->next =
            websocket_open(event_get_base(connection->timer), connection->clicks.http, url,
                           connection->ask.timeout, &handlers, connection);
        clock_arm(connection->timer, 3 * connection->ask.timeout);
    } else {
        note_trouble(connection, error.text);
        replace(connection, reply->retry_after);
    }
    arena_free(arena);
}

/* The timer ends a pause, or the wait for a hello: one `timeout` each to connect, upgrade and
 * greet. */
static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct slack_connection *connection = context;
    struct websocket *mute = connection->next;
    if (mute) {
        on_ended(mute, "Slack did not say hello", connection);
        websocket_close(mute);
    } else if (connection->is_replacing) {
        connection->is_asking = true;
        http_client_call(connection->clicks.http, &connection->ask, on_address, connection);
    }
}

/* It copies the destination's app, `timeout` and `retry`, and logs under its name. */
static struct slack_connection *open_connection(const struct slack *slack,
                                                const struct destination *destination)
{
    struct slack_app app = slack_app_of(destination);
    struct arena *arena = arena_new();
    struct slack_connection *connection = ARENA_NEW(arena, struct slack_connection);
    *connection = (struct slack_connection){
        .arena = arena,
        .clicks = {.pipeline = slack->pipeline,
                   .http = slack->http,
                   .app_token = arena_strdup(arena, app.token),
                   .allows_plain = text_starts_like(app.api_url, "http:")},
        .name = arena_strdup(arena, destination->name),
        .ask = {.method = "POST",
                .url = request_url(arena, app.api_url, "apps.connections.open"),
                .timeout = destination->timeout},
        .retry = destination->retry,
        .timer = evtimer_new(pipeline_db(slack->pipeline)->base, on_timer, connection),
    };
    CHECK(connection->timer);
    pairs_set(arena, &connection->ask.headers, "Authorization",
              arena_printf(arena, "Bearer %s", app.token));
    replace(connection, 0);
    return connection;
}

static void close_connection(void *value)
{
    struct slack_connection *connection = value;
    websocket_close(connection->live);
    websocket_close(connection->next);
    event_free(connection->timer);
    connection->is_closed = true;
    if (!connection->is_asking) /* or else on_address frees it */
        arena_free(connection->arena);
}

static struct hash_text key_of(struct slack_app app)
{
    return HASH_OF(app.token, app.api_url);
}

struct slack *slack_new(struct pipeline *pipeline, struct http_client *http)
{
    struct slack *slack = xmalloc(sizeof *slack);
    *slack = (struct slack){.pipeline = pipeline, .http = http};
    return slack;
}

void slack_configure(struct slack *slack, const struct config *config)
{
    struct table kept = {0};
    for (size_t i = 0; i < config->destinations.count; i++) {
        const struct destination *destination = &config->destinations.items[i];
        struct slack_app app = slack_app_of(destination);
        struct hash_text key = key_of(app);
        if (!app.token || table_get(&kept, key.text))
            continue;
        struct slack_connection *connection = table_remove(&slack->connections, key.text);
        if (!connection)
            connection = open_connection(slack, destination);
        table_put(&kept, key.text, connection);
    }
    slack_stop(slack);
    slack->connections = kept;
}

struct slack_health slack_health(const struct slack *slack, struct arena *arena,
                                 const struct destination *destination)
{
    struct slack_app app = slack_app_of(destination);
    const struct slack_connection *connection =
        app.token ? table_get(&slack->connections, key_of(app).text) : NULL;
    struct slack_health health = {.has_buttons = app.token != NULL,
                                  .connected = connection && connection->live};
    if (connection && !connection->live)
        health.trouble = arena_strdup(arena, text_or(connection->trouble.text, NULL));
    return health;
}

void slack_stop(struct slack *slack)
{
    table_clear(&slack->connections, close_connection);
}

void slack_free(struct slack *slack)
{
    if (slack)
        slack_stop(slack);
    free(slack);
}
