/* Keeps the connections that the rule file asks for. */
#include "tfbell/gateway/slack.h"

#include <stdlib.h>

#include "connection.h"

struct slack {
    struct pipeline *pipeline;
    struct http_client *http;
    struct table connections; /* by key_of */
};

static struct hash_text key_of(struct slack_app app)
{
    return HASH_OF(app.token, app.api_url);
}

static void close_connection(void *connection)
{
    slack_connection_close(connection);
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
            connection = slack_connection_open(slack->pipeline, slack->http, destination);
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
    return connection ? slack_connection_health(connection, arena)
                      : (struct slack_health){.has_buttons = app.token != NULL};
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
