/* Slack and Mattermost: through an incoming webhook here, or with a bot token in slack_bot.c. */
#include "slack.h"

#include <stdlib.h>
#include <string.h>

#include "outcome.h"
#include "request.h"
#include "slack_buttons.h"

enum flavor {
    FLAVOR_SLACK,
    FLAVOR_MATTERMOST,
};

struct slack_settings {
    const char *url;
    enum flavor flavor;
    struct slack_bot bot;
    struct strings may_act;
};

static const char *const flavor_names[] = {"slack", "mattermost", NULL};

/* Only an id will do, since people can change their names. */
static bool read_may_act(struct option_reader *reader, const struct node *node, void *field)
{
    bool ok = node_length(node) > 0 ||
              diagnose(reader->diagnostics, node->at,
                       "\"may_act\" is empty; leave it out to let the whole channel act");
    for (size_t i = 0; i < node_length(node); i++) {
        const char *id = option_read_text(reader, node_item(node, i), "may_act");
        if (!id)
            ok = false;
        else if (option_is_placeholder(id) ||
                 ((*id == 'U' || *id == 'W') && !id[strspn(id, CAPITALS DIGITS)]))
            strings_add(reader->arena, field, arena_strdup(reader->arena, id));
        else
            ok = diagnose(reader->diagnostics, node_item(node, i)->at,
                          "\"may_act\" takes the ids of users, such as U012AB3CD, and no names or "
                          "groups; a Slack profile has \"Copy member ID\"");
    }
    return ok;
}

static const struct option_spec options[] = {
    {OPTION("url", URL, struct slack_settings, url), .flags = OPTION_SECRET,
     .help = "An incoming webhook. Give this, or token and channel."},
    {OPTION("flavor", WORD, struct slack_settings, flavor), .words = flavor_names,
     .preset = "slack", .help = "Whose incoming webhook it is."},
    {OPTION("token", STRING, struct slack_settings, bot.token), .flags = OPTION_SECRET,
     .help = "A bot token with the scope chat:write, for edits and threads."},
    {OPTION("channel", STRING, struct slack_settings, bot.channel),
     .help = "The id or name of the channel that the bot posts in."},
    {OPTION("api_url", URL, struct slack_settings, bot.api_url), .preset = "https://slack.com/api",
     .help = "The base of Slack's Web API."},
    {OPTION("app_token", STRING, struct slack_settings, bot.app_token),
     .flags = OPTION_SECRET | OPTION_MAY_BE_OFF,
     .help = "An app-level token with the scope connections:write, for buttons."},
    {OPTION("may_act", CUSTOM, struct slack_settings, may_act), .read = read_may_act,
     .schema = "{\"type\":[\"string\",\"array\"],\"minItems\":1,\"items\":{\"type\":\"string\"}}",
     .help = "The ids of the users who may press the buttons; by default, whoever sees them."},
    {0},
};

static void validate_buttons(struct diagnostics *faults, const struct node *map,
                             const struct slack_settings *settings)
{
    const struct node *given = node_get(map, "app_token");
    const char *token = settings->bot.app_token;
    if (settings->may_act.count > 0 && !given)
        diagnose(faults, node_get(map, "may_act")->at,
                 "\"may_act\" is about buttons, which need \"app_token\"");
    else if (token && settings->flavor == FLAVOR_MATTERMOST)
        diagnose(faults, given->at, "Mattermost has no Socket Mode, and takes no \"app_token\"");
    else if (token && strpbrk(token, "\r\n"))
        diagnose(faults, given->at, "\"app_token\" has a line break in it");
    else if (text_starts_with(token, "xox"))
        diagnose(faults, given->at,
                 "\"app_token\" has a bot's or a user's token; an app-level one starts with xapp-");
}

static void validate(struct option_reader *reader, const struct node *map,
                     struct destination *destination)
{
    const struct slack_settings *settings = destination->settings;
    struct diagnostics *faults = reader->diagnostics;
    const struct node *url = node_get(map, "url"), *token = node_get(map, "token"),
                      *channel = node_get(map, "channel");
    if (url && token)
        diagnose(faults, token->at, "give either \"url\" or \"token\", not both");
    else if (!url && !token)
        diagnose(faults, map->at,
                 "a slack destination needs \"url\", or \"token\" and \"channel\"");
    else if (url && channel)
        diagnose(faults, channel->at,
                 "an incoming webhook is tied to its own channel; \"channel\" goes with \"token\"");
    else if (token && (!channel || text_equal(settings->bot.channel, "")))
        diagnose(faults, token->at, "\"token\" needs a \"channel\" to post in");
    else if (token && settings->flavor == FLAVOR_MATTERMOST)
        diagnose(faults, token->at,
                 "Mattermost takes the \"url\" of an incoming webhook, not a token");
    else if (token && settings->bot.token && strpbrk(settings->bot.token, "\r\n"))
        diagnose(faults, token->at, "\"token\" has a line break in it");
    else if (token && text_starts_with(settings->bot.token, "xoxe."))
        diagnose_warning(faults, token->at,
                         "\"token\" is a rotating one, which expires in 12 hours, and tfbell does "
                         "not renew it; use an app without token rotation");
    validate_buttons(faults, map, settings);

    /* Slack counts posts by channel, and a webhook stands for one. */
    const char *bot = settings->bot.token, *name = text_or(settings->bot.channel, "");
    destination->account =
        bot ? arena_printf(reader->arena, "%s %s", bot, name + (*name == '#')) : settings->url;
    destination->edit_account = bot;
    destination->remembers = bot != NULL;
    destination->pings_by_id = settings->flavor == FLAVOR_SLACK;
}

struct slack_app slack_app_of(const struct destination *destination)
{
    const struct slack_settings *settings = destination->settings;
    if (destination->type->options != options)
        return (struct slack_app){0};
    return (struct slack_app){settings->bot.app_token, settings->bot.api_url, settings->may_act};
}

static enum slack_layout layout_of(const struct attempt *attempt)
{
    const struct slack_settings *settings = attempt->destination->settings;
    if (settings->flavor == FLAVOR_MATTERMOST)
        return SLACK_MATTERMOST;
    return json_get(attempt->progress, "plain") ? SLACK_PLAIN : SLACK_BLOCKS;
}

static struct outbound render(struct attempt *attempt)
{
    const struct slack_settings *settings = attempt->destination->settings;
    if (settings->bot.token)
        return slack_bot_render(attempt, &settings->bot);

    struct buffer body = {0};
    json_open(&body, NULL, '{');
    slack_put_message(attempt->arena, &body, attempt->notice, attempt->now, layout_of(attempt),
                      true, settings->bot.app_token ? slack_buttons_block(attempt) : NULL);
    json_close(&body, '}');
    return request_json(attempt->arena, settings->url, &body);
}

/* Slack and Mattermost answer "ok". Slack's workflows and some look-alikes say it in JSON. */
static bool says_ok(struct arena *arena, const struct http_reply *reply)
{
    /* A body that broke off or never came is no reason to post the message twice. */
    const char *length = pairs_get(&reply->headers, "content-length");
    if (reply->body_length < 2 && (!length || strtoul(length, NULL, 10) > reply->body_length))
        return true;
    const cJSON *answer = json_try(arena, reply->body, reply->body_length);
    return text_equal(text_one_line(arena, reply->body), "ok") || json_bool(answer, "ok", false) ||
           json_bool(answer, "success", false);
}

/* A web page is a proxy's, which has kept the message from the chat. Any other answer may be from
 * a server that has posted it, and would post each retry too. */
static struct outcome judge_strange_200(struct attempt *attempt, const char *body)
{
    if (body[strspn(body, " \t\r\n\xef\xbb\xbf")] != '<')
        return outcome_of(attempt, VERDICT_REJECTED, "HTTP 200, but not \"ok\": %s",
                          text_or(body, "an empty answer"));
    struct outcome outcome =
        outcome_of(attempt, VERDICT_RETRY,
                   "HTTP 200, but a web page in place of \"ok\"; check \"url\" and any proxy");
    outcome.refused = true;
    return outcome;
}

static struct outcome judge(struct attempt *attempt, union inbound inbound)
{
    const struct slack_settings *settings = attempt->destination->settings;
    if (settings->bot.token)
        return slack_bot_judge(attempt, &settings->bot, inbound);

    if (inbound.http->status == 400 && layout_of(attempt) == SLACK_BLOCKS &&
        slack_refused_layout(inbound.http->body)) {
        state_set_int(attempt->progress, "plain", 1);
        return (struct outcome){.verdict = VERDICT_MORE};
    }
    if (inbound.http->status == 200 && !says_ok(attempt->arena, inbound.http))
        return judge_strange_200(attempt, inbound.http->body);
    return outcome_of_http(attempt, inbound);
}

const struct destination_type destination_slack = {
    .name = "slack",
    .options = options,
    .settings_size = sizeof(struct slack_settings),
    .shows_answers = true,
    .rate = "1/s", /* api.slack.com/apis/rate-limits */
    .concurrency = "4",
    .collapse = "10",
    .timeout = "15s",
    .validate = validate,
    .render = render,
    .judge = judge,
};
