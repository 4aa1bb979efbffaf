/* One app's Socket Mode connection, which is made again whenever it ends. */
#pragma once

#include "gateway/destinations/slack_buttons.h"
#include "tfbell/gateway/slack.h"

struct slack_connection;

/* It copies the destination's app, `timeout` and `retry`, and logs under its name. */
struct slack_connection *slack_connection_open(struct pipeline *pipeline, struct http_client *http,
                                               const struct destination *destination);
struct slack_health slack_connection_health(const struct slack_connection *connection,
                                            struct arena *arena);
void slack_connection_close(struct slack_connection *connection);
