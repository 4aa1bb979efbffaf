/* The parts of the `slack` destination. */
#pragma once

#include "tfbell/gateway/destination.h"

/* ---- slack_bot.c: one message for each run or problem, kept current, with a thread. */

struct slack_bot {
    const char *token;
    const char *channel;
    const char *api_url;
    const char *app_token; /* NULL: no buttons */
};

struct outbound slack_bot_render(struct attempt *attempt, const struct slack_bot *bot);
struct outcome slack_bot_judge(struct attempt *attempt, const struct slack_bot *bot,
                               union inbound inbound);

/* ---- slack_message.c: a notice in the markup of Slack or Mattermost. */

enum slack_layout {
    SLACK_BLOCKS,
    SLACK_PLAIN, /* text alone, for when blocks were refused */
    SLACK_MATTERMOST,
};

/* These add members to the JSON object that is open in `out`. With `ping`, the message has the
 * rule's mentions. `buttons` is a block as JSON, or NULL. */
void slack_put_message(struct arena *arena, struct buffer *out, const struct notice *notice,
                       int64_t now, enum slack_layout layout, bool ping, const char *buttons);
/* Only a new first line for the message that opened the problem, whose details stay. */
void slack_put_ending(struct arena *arena, struct buffer *out, const struct notice *notice,
                      const struct closed_problem *closed);

/* Whether one of Slack's error codes means that the message would pass as SLACK_PLAIN. */
bool slack_refused_layout(const char *error);
