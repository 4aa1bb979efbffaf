/* Slack with a bot token: one message for each run or problem, kept current, with a thread. */
#pragma once

#include "tfbell/gateway/destination.h"

struct slack_bot {
    const char *token;
    const char *channel;
    const char *api_url;
    const char *app_token; /* NULL: no buttons */
};

struct outbound slack_bot_render(struct attempt *attempt, const struct slack_bot *bot);
struct outcome slack_bot_judge(struct attempt *attempt, const struct slack_bot *bot,
                               union inbound inbound);
