/* A button's value names the problem as its message showed it, so no replica has to remember the
 * message, and a click cannot reach what came later. Messages outlive releases: the ids and the
 * members of the value must stay. */
#include "slack_buttons.h"

#include <string.h>

#define MAX_VALUE 2000 /* from Slack's reference for Block Kit */

static bool names_its_drift(const struct notice *notice)
{
    return notice->event.kind == KIND_DRIFT_DETECTED && notice->event.resources.count > 0;
}

static const struct button_type {
    const char *id, *label;
    bool (*fits)(const struct notice *); /* NULL: any open problem */
    const char *question;                /* that Slack asks first, or NULL */
    answer_action *action;
    int64_t span;
    const char *note, *done;
} buttons[] = {
    {"acknowledge", "Acknowledge", .action = answer_acknowledge, .span = ANSWER_USUAL_ACK,
     .done = "You have it. Its escalations and reminders wait for a day."},
    {"resolve", "Resolve", .question = "Everyone who was told of it will hear that it is over.",
     .action = answer_resolve, .done = "Resolved."},
    {"accept", "Accept for a week", .fits = names_its_drift, .action = answer_accept,
     .span = 7 * DAY, .note = "with the button in Slack",
     .done = "Accepted for a week. Any other drift alerts as usual."},
};

static void put_label(struct buffer *out, const char *key, const char *text)
{
    json_open(out, key, '{');
    json_put_string(out, "type", "plain_text");
    json_put_string(out, "text", text);
    json_close(out, '}');
}

static void put_button(struct buffer *out, const struct button_type *type, const char *value)
{
    json_open(out, NULL, '{');
    json_put_string(out, "type", "button");
    json_put_string(out, "action_id", type->id);
    put_label(out, "text", type->label);
    json_put_string(out, "value", value);
    if (type->question) {
        json_open(out, "confirm", '{');
        put_label(out, "title", "Are you sure?");
        put_label(out, "text", type->question);
        put_label(out, "confirm", type->label);
        put_label(out, "deny", "Cancel");
        json_close(out, '}');
    }
    json_close(out, '}');
}

static const char *value_of(const struct attempt *attempt)
{
    struct buffer out = {0};
    json_open(&out, NULL, '{');
    json_put_string(&out, "destination", attempt->destination->name);
    json_put_string(&out, "problem", attempt->notice->opens);
    json_put_int(&out, "since", attempt->notice->open_since);
    json_put_int(&out, "revision", attempt->notice->revision);
    json_close(&out, '}');
    return buffer_finish(&out, attempt->arena);
}

const char *slack_buttons_block(const struct attempt *attempt)
{
    const struct notice *notice = attempt->notice;
    const char *value = notice->opens && notice->revision ? value_of(attempt) : NULL;
    if (!value || strlen(value) > MAX_VALUE)
        return NULL;
    struct buffer out = {0};
    json_open(&out, NULL, '{');
    json_put_string(&out, "type", "actions");
    json_open(&out, "elements", '[');
    for (size_t i = 0; i < COUNT_OF(buttons); i++)
        if (!buttons[i].fits || buttons[i].fits(notice))
            put_button(&out, &buttons[i], value);
    json_close(&out, ']');
    json_close(&out, '}');
    return buffer_finish(&out, attempt->arena);
}

bool slack_button_read(struct arena *arena, const cJSON *action, struct slack_button *button)
{
    const struct button_type *type = NULL;
    for (size_t i = 0; i < COUNT_OF(buttons); i++)
        if (text_equal(buttons[i].id, json_string(action, "action_id")))
            type = &buttons[i];
    const char *text = json_string(action, "value");
    if (!type || !text)
        return false;

    const cJSON *value = json_try(arena, text, strlen(text));
    *button = (struct slack_button){
        .destination = json_string(value, "destination"),
        .action = type->action,
        .answer = {.problem = json_string(value, "problem"),
                   .since = json_int(value, "since", 0),
                   .revision = json_int(value, "revision", 0),
                   .span = type->span,
                   .note = type->note},
        .done = type->done,
    };
    return button->destination && button->answer.problem && button->answer.since &&
           button->answer.revision;
}
