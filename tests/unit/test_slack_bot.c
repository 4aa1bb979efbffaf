/* Which calls a Slack bot makes for which notice. */
#include "exchange.h"
#include "unit.h"

#define BOT "{type: slack, token: xoxb-1, api_url: 'https://chat.invalid/api/', channel: "

static int setup(void **state)
{
    exchange_setup(state);
    exchange_configure(*state, BOT "ops}");
    return 0;
}

/* Makes the attempt's calls, and lists them. A new message gets `ts`, and call number `failing`,
 * from 1, is answered with `error`. */
static void make_calls(struct exchange *exchange, struct strings *calls, const char *ts,
                       size_t failing, const char *error)
{
    struct arena *arena = exchange->arena;
    enum verdict verdict = VERDICT_MORE;
    while (verdict == VERDICT_MORE && exchange_render(exchange).transport != TRANSPORT_NONE) {
        const cJSON *body = exchange_body(exchange);
        const char *parent = json_string(body, "thread_ts"), *edited = json_string(body, "ts");
        assert_string_equal(exchange_render(exchange).http.url,
                            edited ? "https://chat.invalid/api/chat.update"
                                   : "https://chat.invalid/api/chat.postMessage");
        const char *verb = json_bool(body, "reply_broadcast", false) ? "broadcast" : "reply";
        strings_add(arena, calls,
                    edited   ? arena_printf(arena, "edit %s", edited)
                    : parent ? arena_printf(arena, "%s %s", verb, parent)
                             : "post");
        assert_in_range(calls->count, 1, 9);
        const char *answer =
            calls->count == failing
                ? arena_printf(arena, "{\"ok\":false,\"error\":\"%s\"}", error)
                : arena_printf(arena, "{\"ok\":true,\"channel\":\"C1\",\"ts\":\"%s\"}", ts);
        verdict = exchange_answer(exchange, 200, answer).verdict;
    }
    if (verdict == VERDICT_RETRY || verdict == VERDICT_REJECTED)
        strings_add(arena, calls, verdict == VERDICT_RETRY ? "retry" : "rejected");
}

/* Sends the notice and then the edits that it left, and gives the calls: "broadcast 1, edit 1". */
static const char *calls_with(struct exchange *exchange, const char *ts, size_t failing,
                              const char *error)
{
    struct attempt *attempt = &exchange->attempt;
    struct strings calls = {0};
    make_calls(exchange, &calls, ts, failing, error);
    cJSON *progress = attempt->progress;
    for (size_t i = 0; i < attempt->edits.count; i++) {
        attempt->progress = cJSON_Parse(attempt->edits.items[i].value);
        make_calls(exchange, &calls, ts, failing, error);
        cJSON_Delete(attempt->progress);
    }
    attempt->progress = progress;
    attempt->edits.count = 0;
    return strings_join(exchange->arena, &calls, ", ");
}

static void expect(struct exchange *exchange, const char *ts, const char *calls)
{
    assert_string_equal(calls_with(exchange, ts, 0, NULL), calls);
}

static void a_run_is_one_message_that_no_older_step_overwrites(void **state)
{
    exchange_begin(*state, KIND_RUN_CREATED, "run-1");
    expect(*state, "1", "post");
    exchange_begin(*state, KIND_RUN_NEEDS_ATTENTION, "run-1")->opens = "approval";
    expect(*state, "2", "broadcast 1, edit 1");
    exchange_begin(*state, KIND_RUN_APPLYING, "run-1");
    exchange_close(*state, "approval");
    expect(*state, "3", "reply 1, edit 1");
    exchange_begin(*state, KIND_RUN_APPLIED, "run-1");
    expect(*state, "4", "edit 1");
    exchange_begin(*state, KIND_RUN_PLANNING, "run-1");
    expect(*state, "5", "");
}

static void a_failure_is_broadcast_and_ends_in_its_thread(void **state)
{
    exchange_begin(*state, KIND_RUN_PLANNING, "run-1");
    expect(*state, "1", "post");
    exchange_begin(*state, KIND_RUN_FAILED, "run-1")->opens = "failure";
    expect(*state, "2", "broadcast 1, edit 1");
    struct notice *notice = exchange_begin(*state, KIND_RUN_FAILED, "run-2");
    notice->opens = "failure";
    notice->update = true;
    expect(*state, "3", "broadcast 1");
    exchange_begin(*state, KIND_RUN_APPLIED, "run-3");
    exchange_close(*state, "failure");
    expect(*state, "4", "post, reply 1, edit 1");
    exchange_begin(*state, KIND_RUN_FAILED, "run-4")->opens = "failure";
    expect(*state, "5", "post");
}

static void news_of_a_problem_is_quiet_unless_it_must_notify(void **state)
{
    struct exchange *exchange = *state;
    static const char *const expected[] = {"post", "reply 1, edit 1", "broadcast 1, edit 1",
                                           "broadcast 1"};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        struct notice *notice = exchange_begin(exchange, KIND_DRIFT_DETECTED, NULL);
        notice->opens = "drift";
        notice->update = i > 0;
        if (i == 2)
            strings_add(exchange->arena, &notice->mentions, "here");
        notice->form = i == 3 ? NOTICE_REMINDER : NOTICE_EVENT;
        expect(exchange, "1", expected[i]);
    }
    exchange_begin(exchange, KIND_DRIFT_CLEARED, NULL);
    exchange_close(exchange, "drift");
    expect(exchange, "2", "reply 1, edit 1");
    assert_int_equal(cJSON_GetArraySize(json_array(exchange->attempt.memo, "threads")), 0);

    exchange_begin(exchange, KIND_DRIFT_CLEARED, NULL);
    exchange_close(exchange, "unknown");
    expect(exchange, "3", "post");
}

static void errors_inside_a_200_never_cost_the_failure(void **state)
{
    static const struct {
        size_t failing;
        const char *error, *calls;
    } cases[] = {
        {1, "cannot_reply_to_message", "broadcast 1, post, edit 1"},
        {1, "invalid_blocks", "broadcast 1, broadcast 1, edit 1"},
        {1, "internal_error", "broadcast 1, retry, edit 1"},
        {1, "token_expired", "broadcast 1, retry, edit 1"},
        {1, "message_limit_exceeded", "broadcast 1, retry, edit 1"},
        {2, "edit_window_closed", "broadcast 1, edit 1, rejected"},
        {2, "ratelimited", "broadcast 1, edit 1, retry"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        exchange_begin(*state, KIND_RUN_PLANNING, cases[i].error);
        expect(*state, "1", "post");
        exchange_begin(*state, KIND_RUN_FAILED, cases[i].error)->opens = "failure";
        assert_string_equal(calls_with(*state, "2", cases[i].failing, cases[i].error),
                            cases[i].calls);
    }
    exchange_begin(*state, KIND_RUN_PLANNING, "run-1");
    assert_string_equal(calls_with(*state, "3", 1, "is_archived"), "post, rejected");
    assert_int_equal(exchange_answer(*state, 200, "<html>").verdict, VERDICT_RETRY);
}

static void the_memo_is_bounded_and_keeps_open_problems(void **state)
{
    struct exchange *exchange = *state;
    exchange_begin(exchange, KIND_DRIFT_DETECTED, NULL)->opens = "drift";
    expect(exchange, "1", "post");
    for (int i = 0; i < 500; i++) {
        exchange_begin(exchange, i % 2 ? KIND_RUN_APPLIED : KIND_RUN_PLANNING,
                       arena_printf(exchange->arena, "run-%d", i));
        expect(exchange, "2", "post");
    }
    assert_in_range(cJSON_GetArraySize(json_array(exchange->attempt.memo, "threads")), 1, 200);
    exchange_begin(exchange, KIND_DRIFT_CLEARED, NULL);
    exchange_close(exchange, "drift");
    expect(exchange, "3", "reply 1, edit 1");
}

static void a_new_channel_gets_new_messages(void **state)
{
    exchange_begin(*state, KIND_RUN_PLANNING, "run-1");
    expect(*state, "1", "post");
    exchange_configure(*state, BOT "dev}");
    exchange_begin(*state, KIND_RUN_FAILED, "run-1")->opens = "failure";
    expect(*state, "2", "post");
}

#define BOT_TEST(test) cmocka_unit_test_setup_teardown(test, setup, exchange_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        BOT_TEST(a_run_is_one_message_that_no_older_step_overwrites),
        BOT_TEST(a_failure_is_broadcast_and_ends_in_its_thread),
        BOT_TEST(news_of_a_problem_is_quiet_unless_it_must_notify),
        BOT_TEST(errors_inside_a_200_never_cost_the_failure),
        BOT_TEST(the_memo_is_bounded_and_keeps_open_problems),
        BOT_TEST(a_new_channel_gets_new_messages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
