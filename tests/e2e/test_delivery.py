"""Retries, pacing and dead deliveries. Times are bounded only from below, so load is no matter."""

import pytest

from harness import DROP, HANG, Reply, StandIn, tfc


def everything_to(standin, **keys):
    return {"destinations": {"out": standin.destination(**keys)},
            "rules": [{"name": "everything", "to": "out"}]}


def run_ids(webhook):
    return [event["run_id"] for event in webhook.events]


def test_passing_trouble_is_retried_and_each_attempt_logged(gateway, webhook, store):
    webhook.script(500, 503, 408, 429, DROP)
    bell = gateway(everything_to(webhook), markers=True)
    bell.post(tfc.run("errored"))
    bell.flush()

    event, = webhook.events
    about = {"event": event["id"], "destination": "out", "rule": "everything"}
    retries = bell.logged("retry", **about)
    assert [line["attempt"] for line in retries[:4]] == ["1", "2", "3", "4"]
    assert "503" in retries[1]["reason"]
    assert bell.logged("sent", attempt=len(retries) + 1, **about)
    assert len({request.headers["webhook-id"] for request in webhook.requests[:6]}) == 1


def test_a_send_that_takes_too_long_is_retried(gateway, webhook):
    webhook.script(HANG)
    bell = gateway(everything_to(webhook, timeout="500ms"))
    bell.post(tfc.run("errored"))
    webhook.wait(1)
    assert "time" in bell.wait_for_log("retry")["reason"].lower()


def test_the_wait_between_attempts_grows(gateway, webhook):
    webhook.script(*[500] * 5)
    bell = gateway(everything_to(webhook, retry={"min": "50ms", "max": "1m"}))
    bell.post(tfc.run("errored"))
    *_, fifth, sixth = webhook.wait_for_requests(6)
    assert sixth.at - fifth.at > 0.2


def test_retry_after_pauses_the_whole_destination_beyond_retry_max(gateway, webhook, store):
    webhook.script(Reply(429, retry_after=2))
    bell = gateway(everything_to(webhook))
    bell.post(tfc.run("errored", "first"))
    bell.wait_for_log("retry")
    bell.post(tfc.run("errored", "second"))
    assert all(message.at - webhook.requests[0].at > 1.9 for message in webhook.wait(2))


def test_a_rate_spaces_the_messages_out(gateway, webhook, store):
    bell = gateway(everything_to(webhook, rate="4/s"))
    for number in range(10):
        bell.post(tfc.run("planning", f"ws-{number}"))
    messages = webhook.wait(10)
    assert messages[-1].at - messages[0].at > 1


def test_destinations_with_one_key_share_its_rate(gateway, pagerduty, store):
    names = ["a", "b", "c", "d"]
    bell = gateway({"destinations": {name: pagerduty.destination(rate=None) for name in names},
                    "rules": [{"to": names}]})
    bell.post(tfc.run("errored"))
    messages = pagerduty.wait(4)
    assert messages[-1].at - messages[0].at > 0.75


@pytest.mark.parametrize("kind, refusal", [
    ("webhook", 404), ("slack_api", Reply(200, {"ok": False, "error": "invalid_auth"}))])
def test_what_a_deploy_can_mend_is_retried_and_falls_back_at_once(gateway, request, smtp, store,
                                                                  kind, refusal):
    out = request.getfixturevalue(kind)
    out.always(refusal)
    bell = gateway({"destinations": {"out": out.destination(fallback={"to": "mail", "after": "1h"}),
                                     "mail": smtp.destination()},
                    "rules": [{"to": "out"}]})
    bell.post(tfc.run("planning", run_id="run-1"))
    smtp.wait(1)
    bell.post(tfc.run("planning", run_id="run-2"))  # behind the first, so it is never tried
    assert all(bell.wait_for_log("retry")["reason"] in mail.plain for mail in smtp.wait(2))

    out.recover()
    bell.wait_for_log("sent", count=2, destination="out")
    bell.post(tfc.run("planning", run_id="run-3"))
    bell.wait_for_log("sent", count=3, destination="out")
    bell.stop()
    assert len(smtp.messages) == 2 and not bell.logged("dead")


def test_a_workspace_keeps_its_order_through_retries(gateway, webhook, store):
    webhook.script(*[500, None, None, 503, DROP, None] * 4)
    bell = gateway(everything_to(webhook, concurrency=8), markers=True)
    expected = {name: [f"run-{name}-{number}" for number in range(8)] for name in "abc"}
    for batch in zip(*expected.values()):
        for name, run_id in zip(expected, batch):
            bell.post(tfc.run("planning", name, run_id=run_id))
    bell.flush()
    assert {name: [event["run_id"] for event in webhook.events if event["workspace"] == name]
            for name in expected} == expected


def test_a_message_that_keeps_failing_holds_up_no_other_workspace(gateway, webhook, store):
    webhook.always(lambda request: 500 if request["data"]["workspace"] == "cursed" else None)
    bell = gateway(everything_to(webhook))
    bell.post(tfc.run("errored", "cursed"))
    bell.wait_for_log("retry", count=2)
    bell.post(tfc.run("errored", "healthy"))
    webhook.wait_for("healthy")


@pytest.mark.parametrize("sickness", ["hang", "down"])
def test_a_sick_destination_hurts_only_itself(gateway, slack, pagerduty, store, sickness):
    getattr(slack, sickness)()
    bell = gateway({
        "destinations": {"chat": slack.destination(timeout="2m"),
                         "oncall": pagerduty.destination()},
        "rules": [{"to": ["chat", "oncall"]}],
    })
    for number in range(40):
        bell.post(tfc.run("errored", f"ws-{number}"))
    pagerduty.wait(40)
    assert slack.messages == []

    slack.recover()
    slack.wait(40)


def test_what_is_refused_for_good_is_dead_and_holds_nothing_up(gateway, webhook, store):
    webhook.script(Reply(400, "no such field"))
    bell = gateway(everything_to(webhook), markers=True)
    bell.post(tfc.run("planning", run_id="run-1"))
    bell.post(tfc.run("planning", run_id="run-2"))
    assert "400" in bell.wait_for_log("dead", destination="out", rule="everything")["reason"]
    bell.flush()
    bell.restart().flush()
    assert run_ids(webhook) == ["run-2"]


def test_a_message_is_dead_once_it_outlives_give_up(gateway, webhook, store):
    webhook.always(lambda request: 500 if request["data"]["run_id"] == "run-1" else None)
    bell = gateway(everything_to(webhook, retry={"give_up": "1s"}))
    bell.post(tfc.run("planning", run_id="run-1"))
    bell.wait_for_log("dead", destination="out")
    bell.post(tfc.run("planning", run_id="run-2"))
    webhook.wait(1)
    assert run_ids(webhook) == ["run-2"]


def test_a_redirect_is_not_followed(gateway, webhook, own):
    elsewhere = own(StandIn())
    webhook.script(Reply(307, headers={"Location": elsewhere.url}))
    bell = gateway(everything_to(webhook))
    bell.post(tfc.run("errored"))
    assert "307" in bell.wait_for_log("dead")["reason"]
    assert elsewhere.requests == []


def test_the_log_can_be_json_and_outside_text_cannot_forge_a_line(gateway, webhook):
    workspace = 'x" to=forged\n2024-01-01T00:00:00.000Z info stopped'
    for log_format in "text", "json":
        bell = gateway({**everything_to(webhook), "log": {"format": log_format}})
        bell.post(tfc.run("errored", workspace))
        bell.wait_for_log("sent")
        assert bell.wait_for_log("accepted").to == ["out"]
        assert all(line["level"] for line in bell.log) and not bell.logged("stopped")
        assert bell.stderr.startswith("{") == (log_format == "json")


def test_credentials_that_will_not_do_are_warned_of(gateway, pagerduty, slack_api, smtp):
    destinations = {"oncall": pagerduty.destination(routing_key="u+" + "k" * 18),
                    "chat": slack_api.destination(token="xoxe.xoxb-1-abc"),
                    "mail": smtp.destination(username="bell", password="correct horse")}
    bell = gateway({"destinations": destinations, "rules": [{"to": list(destinations)}]},
                   start=False)
    said = bell.command("check").stderr
    assert "REST API key" in said and "rotating" in said and "unencrypted" in said
