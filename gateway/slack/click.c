/* A click is one transaction, like the same answer through the admin API. The channel hears of it
 * by the notices that this queues; the reply here is for the eyes of one person, and is tried once.
 */
#include "click.h"

#include "gateway/destinations/request.h"
#include "gateway/destinations/slack_buttons.h"

#define REPLY_TIMEOUT (10 * SECOND)

struct click {
    struct arena *arena;
    struct pipeline *pipeline;
    struct http_client *http;
    struct slack_button button;
    const char *action_id;
    const char *response_url; /* NULL if there is none that may be used */

    enum answer_result result;
    struct error error;
    bool is_of_storm;
};

static void on_replied(const struct http_reply *reply, void *context)
{
    struct click *click = context;
    if (reply->status / 100 != 2)
        log_warning("reply to a click failed", "status",
                    reply->status ? log_number(reply->status).text : NULL, "reason", reply->error);
    arena_free(click->arena);
}

/* Ends the click. With a NULL `text` it does so in silence. */
static void reply(struct click *click, const char *text)
{
    if (!text || !click->response_url) {
        arena_free(click->arena);
        return;
    }
    struct buffer body = {0};
    json_open(&body, NULL, '{');
    json_put_string(&body, "response_type", "ephemeral");
    json_put_bool(&body, "replace_original", false);
    json_put_string(&body, "text", text);
    json_close(&body, '}');
    struct http_call call = request_json(click->arena, click->response_url, &body).http;
    call.timeout = REPLY_TIMEOUT;
    http_client_call(click->http, &call, on_replied, click);
}

static void log_click(const struct click *click, const char *refusal)
{
    LOG_AT(refusal ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, refusal ? "click refused" : "clicked",
           "button", click->action_id, "problem", click->button.answer.problem, "by",
           click->button.answer.actor, "destination", click->button.destination, "reason", refusal);
}

static void refuse(struct click *click, const char *reason)
{
    log_click(click, reason);
    reply(click, arena_printf(click->arena, "Nothing was done: %s.", reason));
}

/* Whoever owns an app can post buttons with any value. So a destination answers only for the
 * problems that were sent to it, and a team's own app cannot reach another team's. */
static void act(struct ledger *ledger, struct store_commit *commit, void *context)
{
    (void)commit;
    struct click *click = context;
    const struct answer *answer = &click->button.answer;
    const struct problem *problem = subject_problem(
        subject_load(ledger, problem_subject_key(ledger->arena, answer->problem)), answer->problem);
    if (!problem || !problem_told(problem, click->button.destination)) {
        click->result = ANSWER_ABSENT;
        error_set(&click->error, "that problem is no longer open here");
        return;
    }
    click->is_of_storm = problem->type == PROBLEM_STORM;
    click->result = click->button.action(ledger, answer, &click->error);
}

static void on_acted(const struct store_reply *stored, void *context)
{
    struct click *click = context;
    if (stored->status != STORE_OK) {
        log_click(click, text_or(stored->error, "the store is failing"));
        reply(click, "tfbell could not store that. Press the button again in a moment.");
    } else if (click->result >= ANSWER_ABSENT) {
        refuse(click, click->error.text);
    } else if (click->result == ANSWER_REPEATED) {
        log_click(click, "the same person has just done that");
        reply(click, NULL);
    } else {
        /* A storm's members may be waiting for the end of an earlier acknowledgement. */
        if (click->is_of_storm && !pipeline_db(click->pipeline)->closing)
            pipeline_review(click->pipeline);
        log_click(click, NULL);
        reply(click, click->button.done);
    }
}

/* Why that user may not press the button, or NULL. */
static const char *objection(const struct slack_clicks *clicks, const struct click *click,
                             const char *user)
{
    const struct destination *destination =
        config_destination(pipeline_db(clicks->pipeline)->config, click->button.destination);
    struct slack_app app = destination ? slack_app_of(destination) : (struct slack_app){0};
    if (!text_equal(app.token, clicks->app_token))
        return "this message is not from a destination with this `app_token`";
    if (app.may_act.count > 0 && !strings_contain(&app.may_act, user))
        return "you are not in this destination's `may_act`";
    return NULL;
}

void slack_click(const struct slack_clicks *clicks, const cJSON *payload)
{
    const cJSON *action = cJSON_GetArrayItem(json_array(payload, "actions"), 0);
    const cJSON *user = json_object(payload, "user");
    const char *id = json_string(user, "id"), *name = json_string(user, "username");
    const char *url = json_string(payload, "response_url");
    bool is_safe = text_starts_with(url, "https://") ||
                   (clicks->allows_plain && text_starts_with(url, "http://"));

    struct arena *arena = arena_new();
    struct click *click = ARENA_NEW(arena, struct click);
    *click = (struct click){.arena = arena,
                            .pipeline = clicks->pipeline,
                            .http = clicks->http,
                            .action_id = arena_strdup(arena, json_string(action, "action_id")),
                            .response_url = is_safe ? arena_strdup(arena, url) : NULL};
    if (!id || !text_equal(json_string(payload, "type"), "block_actions") ||
        !slack_button_read(arena, action, &click->button)) {
        log_warning("click refused", "reason", "it is on none of tfbell's buttons");
        reply(click, NULL);
        return;
    }
    /* People can change their names, so the history has the id too. */
    click->button.answer.actor =
        answer_actor(arena, name ? arena_printf(arena, "%s (%s)", name, id) : id);
    const char *reason = objection(clicks, click, id);
    if (reason)
        refuse(click, reason);
    else
        db_transact(pipeline_db(clicks->pipeline), act, on_acted, click);
}
