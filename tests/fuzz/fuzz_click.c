/* Socket Mode's envelopes, one a line. Each click is acted on while drift and a failed run are
 * open, and the messages that follow are rendered. */
#include "fuzz.h"
#include "gateway/destinations/slack_buttons.h"

#define MAX_CLICKS 8

static const char rule_file[] =
    "sources: {tfc: {type: tfc, secret: s3cr3t}}\n"
    "destinations:\n"
    "  bot: {type: slack, token: s3cr3t, app_token: xapp-1, channel: ops, api_url: '${URL}'}\n"
    "  pager: {type: pagerduty, routing_key: key, url: '${URL}'}\n"
    "rules: [{name: a, to: bot, remind: 20h}, {name: b, to: pager, after: 30m}]\n";

static void act(struct ledger *ledger, void *context)
{
    const struct slack_button *button = context;
    struct error error = {""};
    if (button->action(ledger, &button->answer, &error) >= ANSWER_ABSENT)
        check_error(&error);
}

static void click(struct arena *arena, struct simulation *simulation, const char *line, size_t size)
{
    struct error error;
    const cJSON *payload = json_object(json_parse(arena, line, size, &error), "payload");
    struct slack_button button;
    if (!slack_button_read(arena, cJSON_GetArrayItem(json_array(payload, "actions"), 0), &button))
        return;
    button.answer.actor =
        answer_actor(arena, json_string(json_object(payload, "user"), "username"));
    check_text(button.answer.actor);
    simulation_run(simulation, act, &button);
}

void fuzz(struct arena *arena, const char *bytes, size_t length)
{
    static const struct config *config;
    struct buffer report = {0};
    if (!config)
        config = config_parse("fuzz.yaml", rule_file, strlen(rule_file), CONFIG_TO_SERVE, &report);
    buffer_free(&report);
    CHECK(config);

    struct simulation *simulation = delivery_simulation(arena, config);
    simulation_submit(simulation,
                      &(struct arrival){.event = fuzz_event(arena, KIND_DRIFT_DETECTED)});
    simulation_submit(simulation, &(struct arrival){.event = fuzz_event(arena, KIND_RUN_FAILED)});
    for (size_t at = 0, count = 0; at < length && count < MAX_CLICKS; count++) {
        size_t size = strcspn(bytes + at, "\n");
        click(arena, simulation, bytes + at, size);
        at += size + 1;
    }
    simulation_advance(simulation, FUZZ_NOW + 2 * DAY);
}
