/* Who hears the result of `drift` or `run`: a gateway, a rule file's destinations, or Slack. */
#include "deliver.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "tfbell/gateway/clock.h"

#define POST_INTERVAL (2 * SECOND)

/* `max` is short since a run is, and `give_up` long since the next run may be weeks away. */
static const char slack_rules[] = "retry: {max: 4s, give_up: 365d}\n"
                                  "destinations:\n"
                                  "  slack:\n"
                                  "    type: slack\n"
                                  "    url: ${TFBELL_SLACK_URL}\n"
                                  "rules:\n"
                                  "  - name: drift\n"
                                  "    match: {kind: [drift.detected, assessment.failed]}\n"
                                  "    to: slack\n"
                                  "  - name: failures\n"
                                  "    match: {kind: [check.failed, run.failed]}\n"
                                  "    to: slack\n";

static struct config *slack_config(struct error *error)
{
    struct buffer report = {0};
    struct config *config =
        config_parse("(built in)", slack_rules, strlen(slack_rules), CONFIG_TO_SEND, &report);
    buffer_free(&report);
    if (!config)
        error_set(error, "TFBELL_SLACK_URL must be the whole URL of a Slack webhook, such as "
                         "https://hooks.slack.com/services/...");
    return config;
}

static bool post_one(struct arena *arena, const struct post_target *target,
                     const struct tf_event *event, int64_t deadline, const char **advice,
                     struct error *error)
{
    const char *body = post_event_body(arena, event);
    for (int64_t left; (left = deadline - clock_elapsed()) > 0; poll(NULL, 0, POST_INTERVAL)) {
        struct http_call call = post_as_webhook(arena, target, event->id, body, clock_now());
        struct http_reply reply = post_and_wait(arena, target, call, left);
        if (post_succeeded(&reply, error)) {
            const cJSON *answer = json_try(arena, reply.body, reply.body_length);
            *advice = text_or(text_one_line(arena, json_string(answer, "advice")), *advice);
            return true;
        }
        bool may_pass = reply.status == 0 || reply.status == 429 || reply.status >= 500;
        if (!may_pass || deadline - clock_elapsed() < 2 * POST_INTERVAL)
            break;
    }
    return false;
}

bool audience_tell(struct arena *arena, const struct audience *audience,
                   const struct tf_events *events, const char **advice, struct error *error)
{
    *advice = NULL;
    if (audience->config)
        return deliver_here(arena, audience, events, advice, error);
    /* Each event may take the whole of `patience`. After the first that fails, no more go. */
    error_set(error, "there was no time");
    for (size_t i = 0; audience->gateway.url && i < events->count; i++)
        if (!post_one(arena, &audience->gateway, &events->items[i],
                      clock_elapsed() + audience->patience, advice, error))
            return error_prefix(error, "the gateway did not take the result");
    return true;
}

bool audience_find(const struct invocation *invocation, struct audience *audience,
                   struct buffer *report)
{
    struct error error;
    bool found = true;
    if (command_flag(invocation, "config")) {
        audience->config =
            config_load(config_path(command_flag(invocation, "config")), CONFIG_TO_SEND, report);
        if (!audience->config)
            return false;
    } else if (post_url(invocation)) {
        found = post_target_read(invocation, &audience->gateway, &error);
    } else if (text_or(getenv("TFBELL_SLACK_URL"), NULL)) {
        found = (audience->config = slack_config(&error)) != NULL;
    }
    config_release_with(invocation->arena, audience->config);
    if (!found)
        buffer_printf(report, "tfbell %s: %s\n", invocation->command->name, error.text);
    return found;
}
