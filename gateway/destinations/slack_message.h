/* A notice in the markup of Slack or Mattermost. */
#pragma once

#include "tfbell/rules/notice.h"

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
