/* Acts on a click, and tells the person who clicked what came of it. */
#pragma once

#include "tfbell/gateway/pipeline.h"

/* Where one app's clicks go. */
struct slack_clicks {
    struct pipeline *pipeline;
    struct http_client *http;
    const char *app_token;
    bool allows_plain; /* `api_url` is http://, so the addresses that it hands out may lack TLS */
};

/* `payload` is that of an `interactive` envelope. Neither argument need outlast the call. */
void slack_click(const struct slack_clicks *clicks, const cJSON *payload);
