/* What every destination must do alike, and the wording that they share. */
#include <string.h>

#include "exchange.h"
#include "unit.h"

#define SECRET "s3cr3t-Kq"
#define SLACK "{type: slack, url: 'https://chat.invalid/services/T0/" SECRET "'}"
#define SLACK_BOT "{type: slack, token: " SECRET ", channel: ops, api_url: 'https://chat.invalid'}"
#define MATTERMOST "{type: slack, flavor: mattermost, url: 'https://chat.invalid/hooks/" SECRET "'}"
#define PAGERDUTY "{type: pagerduty, routing_key: " SECRET ", url: 'https://pager.invalid'}"
#define TEAMS "{type: teams, url: 'https://flow.invalid/invoke?v=1&sig=" SECRET "'}"
#define WEBHOOK "{type: webhook, url: 'https://hook.invalid', headers: {X-Key: 'Key " SECRET "'}}"
#define EMAIL "{type: email, url: 'smtp://mail.invalid', from: a@example.com, to: b@example.com}"
#define HOSTILE \
    "<!channel> @here <https://evil.invalid|x> [x](https://evil.invalid) ``` é&\"\x1b[31m\r\n"

static const struct {
    const char *entry;
    size_t limit; /* of a request */
} over_http[] = {
    {SLACK, 40000},      {SLACK_BOT, 40000}, {MATTERMOST, 40000},
    {PAGERDUTY, 512000}, {TEAMS, 28000},     {WEBHOOK, 1 << 20},
};

static void statuses_give_the_same_verdicts_everywhere(void **state)
{
    static const struct {
        int status;
        enum verdict verdict;
    } cases[] = {
        {200, VERDICT_SENT},     {202, VERDICT_SENT},     {0, VERDICT_RETRY},
        {408, VERDICT_RETRY},    {429, VERDICT_RETRY},    {500, VERDICT_RETRY},
        {503, VERDICT_RETRY},    {301, VERDICT_REJECTED}, {307, VERDICT_REJECTED},
        {400, VERDICT_REJECTED}, {410, VERDICT_REJECTED}, {401, VERDICT_RETRY},
        {403, VERDICT_RETRY},    {404, VERDICT_RETRY},
    };
    for (size_t i = 0; i < COUNT_OF(over_http); i++) {
        exchange_configure(*state, over_http[i].entry);
        for (size_t j = 0; j < COUNT_OF(cases); j++) {
            exchange_begin(*state, KIND_WORKSPACE_DELETED, NULL);
            struct outcome outcome = exchange_answer(*state, cases[j].status, "{\"ok\":true}");
            assert_int_equal(outcome.verdict, cases[j].verdict);
            assert_int_equal(outcome.refused, cases[j].status > 400 && cases[j].status < 405);
            assert_int_equal(outcome.pause > 0, cases[j].status == 429);
            assert_int_equal(*outcome.reason == '\0', cases[j].verdict == VERDICT_SENT);
        }
        exchange_begin(*state, KIND_WORKSPACE_DELETED, NULL);
        struct http_reply busy = {.status = 503, .retry_after = HOUR};
        assert_int_equal(exchange_reply(*state, busy).pause, HOUR);
    }
}

static void pagerduty_gets_the_rest_that_it_asks_for(void **state)
{
    exchange_configure(*state, PAGERDUTY);
    exchange_begin(*state, KIND_WORKSPACE_DELETED, NULL);
    assert_int_equal(exchange_answer(*state, 429, "").pause, 30 * SECOND);
}

static void a_200_from_a_chat_is_sent_only_if_it_says_ok(void **state)
{
    static const struct {
        const char *body;
        enum verdict verdict;
    } cases[] = {
        {"ok\n", VERDICT_SENT},
        {"{\"success\":true}", VERDICT_SENT},
        {"\n<html>ok</html>", VERDICT_RETRY},
        {"{\"ok\":false}", VERDICT_REJECTED},
    };
    exchange_configure(*state, SLACK);
    exchange_begin(*state, KIND_WORKSPACE_DELETED, NULL);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(exchange_answer(*state, 200, cases[i].body).verdict, cases[i].verdict);
}

static void a_peer_that_echoes_the_request_reveals_nothing(void **state)
{
    struct exchange *exchange = *state;
    for (size_t i = 0; i < COUNT_OF(over_http); i++) {
        exchange_configure(exchange, over_http[i].entry);
        /* At some padding the secret lies across the point where a reason is cut. */
        for (size_t padding = 0; padding < 300; padding += 3) {
            exchange_begin(exchange, KIND_WORKSPACE_DELETED, NULL);
            struct buffer echo = {0};
            buffer_printf(&echo, "no_service\n\xff %s ", exchange_render(exchange).http.url);
            for (size_t j = 0; j < padding; j++)
                buffer_add_char(&echo, '.');
            buffer_add(&echo, "\\/" SECRET "\"");
            struct outcome outcome =
                exchange_answer(exchange, 404, buffer_finish(&echo, exchange->arena));
            assert_contains(outcome.reason, "HTTP 404: no_service");
            assert_lacks(outcome.reason, "s3c");
            assert_lacks(outcome.reason, "://");
            assert_lacks(outcome.reason, "\n");
            assert_true(text_is_clean(outcome.reason, strlen(outcome.reason)));
        }
    }
}

static const char *repeat(struct arena *arena, const char *text, size_t bytes)
{
    struct buffer out = {0};
    while (out.length < bytes)
        buffer_add(&out, text);
    return buffer_finish(&out, arena);
}

/* A notice with `text`, over and over, wherever a sender can put some. */
static void begin_with_everywhere(struct exchange *exchange, const char *text)
{
    struct arena *arena = exchange->arena;
    struct notice *notice = exchange_begin(exchange, KIND_RUN_FAILED, NULL);
    struct tf_event *event = &notice->event;
    const char *huge = repeat(arena, text, 9000);
    event->title = event->message = event->workspace = event->organization = huge;
    event->project = event->actor = event->run_id = event->phase = huge;
    event->url = arena_printf(arena, "https://tfe.example.com/%s", repeat(arena, "&|", 1900));
    pairs_set(arena, &event->labels, LABEL_ERROR, huge);
    for (int i = 0; i < 30; i++)
        pairs_set(arena, &event->labels, arena_printf(arena, "%d%s", i, text), huge);
    for (int i = 0; i < 120; i++) {
        struct resource *resource = ARRAY_ADD(arena, &event->resources);
        *resource = (struct resource){.address = repeat(arena, text, 900), .action = text};
        strings_add(arena, &resource->attributes, resource->address);
        strings_add(arena, &notice->fixed, resource->address);
    }
    tf_event_admit(arena, event, "tfc", "hostile", EXCHANGE_NOW);
    notice->opens = "problem";
    notice->instead_of = "other";
    notice->reason = huge;
}

static void check_slack_markup(const char *text, size_t limit)
{
    assert_in_range(strlen(text), 1, limit);
    for (const char *at = text; (at = strpbrk(at, "<&")); at++) {
        if (*at == '<')
            assert_true(text_starts_with(at, "<https://tfe.example.com/") && strchr(at, '>'));
        else
            assert_true(text_starts_with(at, "&amp;") || text_starts_with(at, "&lt;") ||
                        text_starts_with(at, "&gt;"));
    }
}

static void check_slack_tree(const cJSON *node)
{
    if (text_equal(json_string(node, "type"), "mrkdwn")) {
        assert_true(json_bool(node, "verbatim", false));
        check_slack_markup(json_string(node, "text"), 3000);
    }
    assert_in_range(cJSON_GetArraySize(json_array(node, "blocks")), 0, 50);
    assert_in_range(cJSON_GetArraySize(json_array(node, "fields")), 0, 10);
    for (const cJSON *child = node->child; child; child = child->next)
        check_slack_tree(child);
}

static const char *const hostile_texts[] = {HOSTILE, "&", "\"", "😀"};

static void huge_text_stays_within_every_limit(void **state)
{
    for (size_t i = 0; i < COUNT_OF(over_http); i++) {
        exchange_configure(*state, over_http[i].entry);
        for (size_t j = 0; j < COUNT_OF(hostile_texts); j++) {
            begin_with_everywhere(*state, hostile_texts[j]);
            const cJSON *payload = json_object(exchange_body(*state), "payload");
            assert_in_range(exchange_render(*state).http.body_length, 1, over_http[i].limit);
            const cJSON *attachment =
                cJSON_GetArrayItem(json_array(exchange_body(*state), "attachments"), 0);
            assert_in_range(strlen(text_or(json_string(attachment, "text"), "")), 0, 16383);
            if (payload)
                assert_in_range(strlen(json_string(payload, "summary")), 1, 1024);
        }
    }
}

static void hostile_text_stays_text_in_slack(void **state)
{
    struct exchange *exchange = *state;
    exchange_configure(exchange, SLACK);
    for (size_t i = 0; i < 4 * COUNT_OF(hostile_texts); i++) {
        begin_with_everywhere(exchange, hostile_texts[i / 4]);
        if (i & 1)
            exchange->notice.title = exchange->notice.text = "see {{message}}";
        if (i & 2)
            assert_int_equal(exchange_answer(exchange, 400, "invalid_blocks").verdict,
                             VERDICT_MORE);
        const cJSON *body = exchange_body(exchange);
        assert_int_equal(cJSON_GetArraySize(json_array(body, "attachments")), i & 2 ? 0 : 1);
        check_slack_markup(json_string(body, "text"), 4000);
        check_slack_tree(body);
    }
}

static void hostile_text_stays_text_elsewhere(void **state)
{
    begin_with_everywhere(*state, HOSTILE);
    exchange_configure(*state, MATTERMOST);
    const char *sent = exchange_render(*state).http.body;
    assert_lacks(sent, "@here");
    assert_lacks(sent, "<!channel");
    assert_lacks(sent, "<https://evil");
    assert_lacks(sent, "\"blocks\"");

    exchange_configure(*state, TEAMS);
    assert_lacks(exchange_render(*state).http.body, "\"TextBlock\"");

    exchange_configure(*state, "{type: stdout}");
    assert_null(strpbrk(exchange_render(*state).text, "\x1b\r"));

    exchange_configure(*state, EMAIL);
    for (const char *line = exchange_render(*state).mail.message; *line;) {
        size_t length = strcspn(line, "\r\n");
        assert_in_range(length, 0, 78);
        assert_true(text_starts_with(line + length, "\r\n"));
        line += length + 2;
    }
}

static void a_long_digest_is_bounded_and_gives_its_true_total(void **state)
{
    struct notice *digest = exchange_begin_digest(*state, 800);
    digest->members.items[798].state = MEMBER_CLEARED;
    digest->members.items[799].event.severity = SEVERITY_CRITICAL;
    for (size_t i = 0; i < COUNT_OF(over_http); i++) {
        exchange_configure(*state, over_http[i].entry);
        if (strstr(over_http[i].entry, "pagerduty"))
            continue;
        struct http_call call = exchange_render(*state).http;
        assert_in_range(call.body_length, 1, over_http[i].limit);
        assert_contains(call.body,
                        strstr(over_http[i].entry, "webhook") ? "\"total\":800" : "800 in all");
        assert_contains(call.body, "space-798");
        assert_contains(call.body, "space-799");
    }
}

static const char *wording(struct exchange *exchange)
{
    struct buffer out = {0};
    notice_describe_at(exchange->arena, &out, &exchange->notice, EXCHANGE_NOW);
    return buffer_finish(&out, exchange->arena);
}

static void drift_says_what_changed(void **state)
{
    struct exchange *exchange = *state;
    struct arena *arena = exchange->arena;
    struct notice *notice = exchange_begin(exchange, KIND_DRIFT_DETECTED, NULL);
    struct resource *resource = ARRAY_ADD(arena, &notice->event.resources);
    *resource = (struct resource){.address = "aws_vpc.main", .action = "update", .outside = true};
    strings_add(arena, &resource->attributes, "tags");
    notice->event.counts[COUNT_DRIFTED] = 3;
    strings_add(arena, &notice->appeared, "aws_vpc.main");
    strings_add(arena, &notice->fixed, "aws_eip.nat");
    assert_string_equal(wording(exchange),
                        "Drift detected in acme/prod-db [warning]\n"
                        "  https://tfe.example.com/app/acme/workspaces/prod-db\n"
                        "  Workspace: prod-db\n"
                        "  Organization: acme\n"
                        "  Drifted: 3 resources\n"
                        "  New since last time (1):\n"
                        "  - aws_vpc.main\n"
                        "  Fixed since last time (1):\n"
                        "  - aws_eip.nat\n"
                        "  Resources (3):\n"
                        "  - aws_vpc.main (update: tags; changed outside Terraform)\n"
                        "  … and 2 more\n"
                        "  2023-11-14 22:13 UTC · rule \"everything\" · evt_1\n");
}

static void a_message_says_why_it_comes(void **state)
{
    exchange_begin(*state, KIND_RUN_APPLIED, "run-2");
    exchange_close(*state, "failure");
    assert_contains(wording(*state), "[resolved]");
    assert_contains(wording(*state), "Resolved after 2h: Run failed in acme/prod-db");
    exchange_close(*state, "drift")->presumed = true;
    assert_contains(wording(*state), "presumed cleared after 2h");

    struct notice *notice = exchange_begin(*state, KIND_RUN_NEEDS_ATTENTION, "run-1");
    notice->form = NOTICE_REMINDER;
    notice->open_since = EXCHANGE_NOW - 4 * HOUR - 1234;
    assert_contains(wording(*state), "Still open after 4h: Run needs attention");
    notice->update = true;
    assert_contains(wording(*state), "Reminder, still open after 4h: Run needs attention");
    notice->instead_of = "oncall";
    notice->reason = "HTTP 503";
    assert_contains(wording(*state), "\"oncall\" did not get it: HTTP 503");
    notice->test = true;
    assert_true(text_starts_with(wording(*state), "[TEST] "));
}

static void templates_replace_the_wording_and_keep_their_own_markup(void **state)
{
    struct exchange *exchange = *state;
    struct notice *notice = exchange_begin(exchange, KIND_RUN_FAILED, "run-1");
    notice->event.actor = "<@U1>";
    notice->title = "*{{workspace}}* broke";
    notice->text = "<https://wiki.example.com|Runbook> for {{actor}}";
    strings_add(exchange->arena, &notice->mentions, "here");
    strings_add(exchange->arena, &notice->mentions, "U2");
    strings_add(exchange->arena, &notice->mentions, "S3");
    exchange_configure(exchange, SLACK);
    assert_string_equal(json_string(exchange_body(exchange), "text"),
                        "*prod-db* broke <!here> <@U2> <!subteam^S3>");
    const char *sent = exchange_render(exchange).http.body;
    assert_contains(sent, "<https://wiki.example.com|Runbook> for &lt;@U1&gt;");
    assert_lacks(sent, "Organization");

    pairs_set(exchange->arena, &notice->event.labels, LABEL_LATE, "true");
    assert_contains(wording(exchange), "broke (already over)");
    notice->title = "{{project}}";
    assert_true(text_starts_with(wording(exchange), "Run failed in acme/prod-db"));
}

static void settings_that_cannot_work_are_refused_by_name(void **state)
{
    static const char *const cases[][2] = {
        {"{type: slack}", "needs \"url\""},
        {"{type: slack, token: t}", "needs a \"channel\""},
        {"{type: slack, url: 'https://a.invalid', token: t}", "not both"},
        {"{type: slack, url: 'https://a.invalid', channel: c}", "tied to its own channel"},
        {"{type: slack, flavor: mattermost, token: t, channel: c}", "not a token"},
        {"{type: pagerduty, routing_key: []}", "routing_key"},
        {"{type: webhook, url: 'https://a.invalid', headers: {A: \"b\\nC: d\"}}", "line break"},
        {"{type: webhook, url: 'https://a.invalid', headers: {Webhook-Id: x}}", "itself"},
        {"{type: email, url: 'smtp://a.invalid', from: a@b, to: \"c@d\\r\\nDATA\"}",
         "not a mail address"},
        {"{type: email, url: 'smtp://a.invalid', from: 'a@b, c@d', to: c@d}", "one address"},
        {"{type: email, url: 'smtp://a.invalid', from: a@b, to: ','}", "at least one"},
        {"{type: email, url: 'smtp://a.invalid', from: a@b, to: c@d, username: u}", "or neither"},
        {"{type: email, url: 'smtp://a.invalid', from: a@b, to: c@d, oauth: "
         "{token_url: 'https://a.invalid', client_id: i, client_secret: s}}",
         "needs \"username\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(exchange_refusal(*state, cases[i][0]), cases[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        EXCHANGE_TEST(statuses_give_the_same_verdicts_everywhere),
        EXCHANGE_TEST(pagerduty_gets_the_rest_that_it_asks_for),
        EXCHANGE_TEST(a_200_from_a_chat_is_sent_only_if_it_says_ok),
        EXCHANGE_TEST(a_peer_that_echoes_the_request_reveals_nothing),
        EXCHANGE_TEST(huge_text_stays_within_every_limit),
        EXCHANGE_TEST(hostile_text_stays_text_in_slack),
        EXCHANGE_TEST(hostile_text_stays_text_elsewhere),
        EXCHANGE_TEST(a_long_digest_is_bounded_and_gives_its_true_total),
        EXCHANGE_TEST(drift_says_what_changed),
        EXCHANGE_TEST(a_message_says_why_it_comes),
        EXCHANGE_TEST(templates_replace_the_wording_and_keep_their_own_markup),
        EXCHANGE_TEST(settings_that_cannot_work_are_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
