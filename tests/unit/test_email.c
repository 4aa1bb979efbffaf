/* The headers of a mail, and what SMTP's replies mean for each recipient. */
#include <string.h>

#include "exchange.h"
#include "unit.h"

static int setup(void **state)
{
    exchange_setup(state);
    exchange_configure(*state,
                       "{type: email, url: 'smtp://mail.invalid', username: bell, "
                       "password: hunter2, from: 'Bëll <bell@example.com>', "
                       "to: ['\"Doe, Jo\" <a@example.com>; b@example.com', c@example.com]}");
    exchange_begin(*state, KIND_RUN_FAILED, "run-1");
    return 0;
}

static const char *header(struct exchange *exchange, const char *name)
{
    const char *lead = arena_printf(exchange->arena, "\r\n%s: ", name);
    const char *line = strstr(exchange_render(exchange).mail.message, lead);
    if (!line)
        return "";
    line += strlen(lead);
    return arena_strndup(exchange->arena, line, strcspn(line, "\r"));
}

static const char *recipients(struct exchange *exchange)
{
    struct mail mail = exchange_render(exchange).mail;
    return strings_join(exchange->arena, &mail.recipients, " ");
}

static struct outcome reply(struct exchange *exchange, struct mail_reply mail)
{
    return exchange->attempt.destination->type->judge(&exchange->attempt,
                                                      (union inbound){.mail = &mail});
}

static void names_go_in_headers_and_not_in_the_envelope(void **state)
{
    assert_string_equal(header(*state, "From"), "=?UTF-8?B?QsOrbGw=?=");
    assert_string_equal(header(*state, "To"), "\"Doe, Jo\" <a@example.com>,");
    assert_string_equal(exchange_render(*state).mail.from, "bell@example.com");
    assert_string_equal(recipients(*state), "a@example.com b@example.com c@example.com");
    assert_contains(exchange_render(*state).mail.message, "Date: Tue, 14 Nov 2023 22:13:20 +0000");
}

static void event_text_forges_no_header_and_no_html(void **state)
{
    struct exchange *exchange = *state;
    exchange->notice.event.message = "x\r\nBcc: d@example.com";
    exchange->notice.event.actor = "<b>";
    exchange->notice.title = "{{message}}";
    assert_string_equal(header(exchange, "Subject"), "x Bcc: d@example.com");
    const char *html = strstr(exchange_render(exchange).mail.message, "text/html");
    assert_lacks(html, "<b>");
    assert_contains(html, "&lt;b&gt;");
}

static void a_problem_is_one_thread(void **state)
{
    struct exchange *exchange = *state;
    assert_string_equal(header(exchange, "References"), "");
    exchange->notice.opens = "p";
    exchange->notice.open_since = EXCHANGE_NOW - 2 * HOUR;
    const char *root = header(exchange, "References"), *id = header(exchange, "Message-ID");
    assert_contains(root, "@example.com>");
    exchange->attempt.now += HOUR;
    assert_string_equal(header(exchange, "Message-ID"), id);
    exchange->notice.open_since = EXCHANGE_NOW;
    assert_string_not_equal(header(exchange, "References"), root);

    exchange_begin(exchange, KIND_RUN_APPLIED, "run-2")->id = "msg_2";
    exchange_close(exchange, "p");
    assert_string_equal(header(exchange, "In-Reply-To"), root);
    assert_string_not_equal(header(exchange, "Message-ID"), id);
}

static void replies_give_verdicts_and_no_password(void **state)
{
    static const struct {
        int code;
        enum verdict verdict;
        const char *said;
    } cases[] = {
        {0, VERDICT_RETRY, "no"},          {421, VERDICT_RETRY, "421 no"},
        {454, VERDICT_RETRY, "454 no"},    {535, VERDICT_RETRY, "authentication failed"},
        {554, VERDICT_REJECTED, "554 no"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct outcome outcome =
            reply(*state, (struct mail_reply){.code = cases[i].code, .text = "no hunter2"});
        assert_int_equal(outcome.verdict, cases[i].verdict);
        assert_contains(outcome.reason, cases[i].said);
        assert_lacks(outcome.reason, "hunter2");
        assert_string_equal(recipients(*state), "a@example.com b@example.com c@example.com");
    }
}

static void a_used_up_quota_keeps_the_mail_and_calls_the_fallback(void **state)
{
    struct outcome outcome =
        reply(*state,
              (struct mail_reply){.code = 550, .text = "5.4.5 Daily user sending limit exceeded"});
    assert_int_equal(outcome.verdict, VERDICT_RETRY);
    assert_true(outcome.refused && outcome.pause > 0);
    outcome = reply(*state, (struct mail_reply){.code = 550, .text = "5.7.1 10.5.4.5 is blocked"});
    assert_int_equal(outcome.verdict, VERDICT_REJECTED);
}

static void a_deferred_recipient_is_retried_alone(void **state)
{
    struct mail_refusal refusals[] = {{"b@example.com", 552, "too many recipients"},
                                      {"c@example.com", 550, "unknown"}};
    struct mail_reply partial = {.accepted = true, .code = 250, .refused = {refusals, 2, 2}};
    assert_int_equal(reply(*state, partial).verdict, VERDICT_RETRY);
    assert_string_equal(recipients(*state), "b@example.com");

    struct outcome outcome = reply(*state, (struct mail_reply){.accepted = true, .code = 250});
    assert_int_equal(outcome.verdict, VERDICT_SENT);
    assert_string_equal(outcome.reason, "c@example.com was refused: 550 unknown");
}

#define MAIL_TEST(test) cmocka_unit_test_setup_teardown(test, setup, exchange_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        MAIL_TEST(names_go_in_headers_and_not_in_the_envelope),
        MAIL_TEST(event_text_forges_no_header_and_no_html),
        MAIL_TEST(a_problem_is_one_thread),
        MAIL_TEST(replies_give_verdicts_and_no_password),
        MAIL_TEST(a_used_up_quota_keeps_the_mail_and_calls_the_fallback),
        MAIL_TEST(a_deferred_recipient_is_retried_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
