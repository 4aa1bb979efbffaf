/* The sender's own part: standard output, and attempts with nothing to send. */
#include <event2/event.h>
#include <fcntl.h>
#include <unistd.h>

#include "exchange.h"
#include "tfbell/gateway/sender.h"
#include "unit.h"

struct result {
    int calls;
    struct outcome outcome;
};

static void on_done(const struct outcome *outcome, void *context)
{
    struct result *result = context;
    result->calls++;
    result->outcome = *outcome;
}

static void having_nothing_to_send_counts_as_sent_once_the_loop_turns(void **state)
{
    struct exchange *exchange = *state;
    exchange_configure(exchange, "{type: pagerduty, url: 'https://pager.invalid', routing_key: A}");
    exchange_begin(exchange, KIND_RUN_APPLIED, "run-1")->rule = NULL;
    assert_int_equal(exchange_render(exchange).transport, TRANSPORT_NONE);

    struct event_base *base = event_base_new();
    struct sender *sender = sender_new(base);
    struct result result = {0};
    sender_send(sender, &exchange->attempt, on_done, &result);
    assert_int_equal(result.calls, 0);
    event_base_loop(base, EVLOOP_ONCE);
    assert_int_equal(result.calls, 1);
    assert_int_equal(result.outcome.verdict, VERDICT_SENT);
    sender_free(sender);
    event_base_free(base);
}

static void a_full_pipe_blocks_neither_the_loop_nor_the_end(void **state)
{
    struct exchange *exchange = *state;
    int ends[2], saved = dup(STDOUT_FILENO);
    assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
    while (write(ends[1], "filler..", 8) > 0)
        continue;
    fcntl(ends[1], F_SETFL, 0);
    exchange_configure(exchange, "{type: stdout, timeout: 1ms}");
    exchange_begin(exchange, KIND_RUN_FAILED, "run-1");
    struct attempt hasty = exchange->attempt;
    exchange_configure(exchange, "{type: stdout, timeout: 10m}");

    dup2(ends[1], STDOUT_FILENO);
    struct event_base *base = event_base_new();
    struct sender *sender = sender_new(base);
    struct result timed_out = {0}, cut_short = {0};
    sender_send(sender, &hasty, on_done, &timed_out);
    while (!timed_out.calls)
        event_base_loop(base, EVLOOP_ONCE);
    sender_send(sender, &exchange->attempt, on_done, &cut_short);
    sender_free(sender);
    event_base_free(base);
    dup2(saved, STDOUT_FILENO);
    close(saved);
    close(ends[0]);
    close(ends[1]);

    assert_int_equal(timed_out.outcome.verdict, VERDICT_RETRY);
    assert_contains(timed_out.outcome.reason, "nothing is reading it");
    assert_int_equal(cut_short.calls, 1);
    assert_int_equal(cut_short.outcome.verdict, VERDICT_RETRY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        EXCHANGE_TEST(having_nothing_to_send_counts_as_sent_once_the_loop_turns),
        EXCHANGE_TEST(a_full_pipe_blocks_neither_the_loop_nor_the_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
