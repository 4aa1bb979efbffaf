/* The buttons on a problem's message, and what a click on one stands for. */
#pragma once

#include "tfbell/gateway/destination.h"
#include "tfbell/rules/answer.h"

/* The Slack app that a destination's clicks come through. */
struct slack_app {
    const char *token; /* NULL if the destination has no buttons */
    const char *api_url;
    struct strings may_act; /* ids of users; none is everyone */
};

/* All zeroes for a destination of another type. */
struct slack_app slack_app_of(const struct destination *destination);

/* The `actions` block for the attempt's notice, as JSON. NULL if it gets no buttons. */
const char *slack_buttons_block(const struct attempt *attempt);

struct slack_button {
    const char *destination; /* whose message has it */
    answer_action *action;
    struct answer answer; /* less its actor */
    const char *done;     /* what to tell the person once it has worked */
};

/* Reads one of a click's `actions`. False if that is not from one of these buttons. */
bool slack_button_read(struct arena *arena, const cJSON *action, struct slack_button *button);
