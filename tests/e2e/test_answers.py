"""Acknowledging and accepting: what the destinations get, the guards, and what survives."""

import pytest

from harness import ROOT, SECRET, eventually, tfc
from harness.admin import ADMIN, Admin

RUN, DRIFT = "tfc:acme:prod-db:run", "agents:acme:prod-db:drift"


@pytest.fixture
def start(gateway, pagerduty, slack_api, webhook):
    def make(*more_rules, **options):
        return Admin(gateway({
            "admin": ADMIN,
            "sources": {"tfc": {"type": "tfc", "secret": SECRET},
                        "agents": {"type": "agent", "secret": SECRET}},
            "destinations": {"oncall": pagerduty.destination(rate="off"),
                             "chat": slack_api.destination(), "out": webhook.destination()},
            "rules": [{"name": "all", "match": {"kind": ["run.failed", "drift.detected"]},
                       "to": ["oncall", "chat", "out"]}, *more_rules]}, **options))

    return make


def drift(admin, *addresses, at=None):
    resources = [{"address": name, "action": "update", "attributes": ["tags"]}
                 for name in addresses]
    body = {"type": "drift.detected", "timestamp": at or tfc.ago(),
            "data": {"id": tfc.new_id("drift"), "organization": "acme", "workspace": "prod-db",
                     "resources": resources}}
    admin.gateway.post(body, "agents", secret=None, headers={"Authorization": f"Bearer {SECRET}"})


def settle(admin):
    eventually(lambda: not admin.items("deliveries"), "the queues to empty")


def assert_backtest_agrees(admin):
    rows = admin.gateway.command("backtest", "--json").json["destinations"]
    assert [(row["gained"], row["lost"]) for row in rows if row["before"]] == [(0, 0)] * 3


def test_what_is_held_and_for_how_long(tfbell):
    assert "13 tests passed" in tfbell("check", "-c", ROOT / "tests/e2e/answers.yaml").stdout


def test_an_acknowledgement_is_shown_holds_across_a_restart_and_can_be_undone(
        start, store, pagerduty, slack_api, webhook):
    admin = start()
    admin.gateway.post(tfc.run("errored"))
    for _ in range(2):
        admin.command("ack", RUN, "--for", "4h", "--note", "<!here> on it", "--by", "Zoë")
    settle(admin)
    admin.gateway.restart()
    admin.gateway.post(tfc.run("errored"))
    settle(admin)
    assert pagerduty.actions == ["trigger", "acknowledge"] and webhook.kinds == ["run.failed"]
    [thread] = slack_api.threads
    [reply] = thread.replies
    assert "Acknowledged by Zoë" in reply.text and "on it" in reply.text
    assert not reply.broadcast and not slack_api.pings(slack_api.messages[-1])

    failure, said, _ = admin.items("events")
    assert (said["kind"], said["actor"], said["problem"]) == ("problem.acknowledged", "Zoë", RUN)
    assert {delivery["state"] for delivery in failure["deliveries"]} == {"acknowledged"}
    assert "Zoë" in admin.command("ack").stdout and "Zoë" in admin.command("problems").stdout

    admin.command("ack", "--undo", RUN)
    pagerduty.wait(4)
    assert_backtest_agrees(admin)
    assert pagerduty.actions[2:] == ["resolve", "trigger"], "an acknowledged incident wakes nobody"
    assert not admin.items("acks")


def test_accepted_drift_is_never_called_cleared_and_comes_back_with_its_reason(
        start, store, pagerduty, slack_api, webhook):
    admin = start()
    began = "2024-03-04T09:00:00Z"
    drift(admin, "aws_instance.a", at=began)
    drift(admin, "aws_instance.a", "aws_instance.b")
    [problem] = admin.items("problems")
    assert [item["since"] for item in problem["resources"]] == [began, problem["event"]["time"]]
    assert "aws_instance.b" in admin.command("problems", "--drift").stdout

    for _ in range(2):
        admin.command("accept", DRIFT, "--for", "30d", "--reason", "ticket 12", "--by", "ada")
    settle(admin)
    admin.gateway.restart()
    drift(admin, "aws_instance.a", "aws_instance.b")
    assert not admin.items("problems") and not pagerduty.alerts
    assert webhook.kinds[2:] == ["problem.resolved"]
    [thread] = slack_api.threads
    assert "Accepted by ada until" in thread.body["text"]
    assert not any(word in post.text.lower() for post in (thread, thread.replies[-1])
                   for word in ("cleared", "resolved"))
    assert "aws_instance.b" in admin.command("accept").stdout

    admin.call("POST", f"problems/{DRIFT}/accept",
               {"resources": ["aws_instance.a"], "for": "50ms", "reason": "a moment"})
    again = slack_api.wait_for("It was accepted by an operator").text
    assert "a moment" in again and "since 2024-03-04" in again and "aws_instance.b" not in again
    assert "is empty" in admin.command("accept", "--undo", DRIFT, "", expect=64).stderr
    admin.command("accept", "--undo", DRIFT)
    slack_api.wait_for("ticket 12")
    assert_backtest_agrees(admin)
    assert len(admin.items("problems")[0]["resources"]) == 2 and not admin.items("acceptances")


def test_an_empty_value_widens_no_answer(start):
    admin = start()
    drift(admin, "a.x", "a.y")
    path, body = f"problems/{DRIFT}/accept", {"for": "1d", "reason": "known"}
    admin.call("POST", path, {**body, "resources": []}, expect=400)
    admin.call("DELETE", f"problems/{DRIFT}", revision="", expect=400)
    admin.call("POST", path, body)
    assert "is empty" in admin.call("DELETE", path, resource="", expect=400)["error"]
    admin.command("accept", "--undo", DRIFT, "a.x")
    [acceptance] = admin.items("acceptances")
    assert [item["address"] for item in acceptance["resources"]] == ["a.y"]


def test_a_senders_label_does_not_make_a_failure_read_as_accepted(start, slack_api):
    body = {"type": "run.failed",
            "data": {"id": "e-1", "workspace": "prod-db",
                     "labels": {"accepted": "by nobody", "was_accepted": "never"}}}
    start().gateway.post(body, "agents", secret=None,
                         headers={"Authorization": f"Bearer {SECRET}"})
    text = slack_api.wait_for("prod-db").text
    assert "*Error*" in text and "by nobody" in text and "It was accepted" not in text


def test_both_lists_take_the_filters_of_problems(start):
    admin = start()
    drift(admin, "a.x")
    admin.gateway.post(tfc.run("errored"))
    admin.command("ack", RUN)
    admin.command("accept", DRIFT, "--for", "1d", "--reason", "known")
    for command, path, key in ("ack", "acks", RUN), ("accept", "acceptances", DRIFT):
        assert key in admin.command(command, "--workspace", "prod-*").stdout
        assert admin.command(command, "--team", "web").stdout == "Nothing matches.\n"
        assert "only the list" in admin.command(command, "--undo", key, "--team", "web",
                                                expect=64).stderr
        assert len(admin.items(path, problem=key)) == 1


def test_nothing_acts_on_a_newer_problem_than_was_seen(start):
    admin = start()
    drift(admin, "a.x")
    [old] = admin.items("problems")
    actions = [("POST", "/ack", None), ("DELETE", "", None),
               ("POST", "/accept", {"for": "7d", "reason": "known"})]

    def refused(complaint, **seen):
        for method, path, body in actions:
            assert complaint in admin.call(method, f"problems/{DRIFT}{path}", body, expect=409,
                                           **seen)["error"]

    drift(admin, "a.x", "a.y")
    refused("changed", since=old["since"], revision=old["revision"])
    admin.call("DELETE", f"problems/{DRIFT}", since=old["since"])
    drift(admin, "a.x")
    refused("newer", since=old["since"])
    assert admin.items("problems")[0]["acknowledged"] is None


def test_what_does_not_fit_is_refused_with_the_cause(start):
    admin = start()
    drift(admin, "aws_instance.web")
    admin.gateway.post(tfc.run("errored"))
    admin.gateway.post(tfc.drift())
    good = {"for": "7d", "reason": "known"}
    for path, body, status, complaint in [
        ("tfc:acme:web:run/ack", {}, 404, "no open problem"),
        (f"{RUN}/ack", {"for": "soon"}, 400, "duration"),
        (f"{RUN}/ack", {"reason": "x"}, 400, "unknown key"),
        (f"{RUN}/accept", good, 400, "only drift"),
        ("tfc:acme:prod-db:drift/accept", good, 400, "not known"),
        (f"{DRIFT}/accept", {"for": "7d"}, 400, '"reason" is missing'),
        (f"{DRIFT}/accept", {**good, "resources": "aws_instance.web"}, 400, "list of addresses"),
        (f"{DRIFT}/accept", {**good, "resources": ["aws_instance.wbe"]}, 400, '"aws_instance.web"'),
    ]:
        assert complaint in admin.call("POST", f"problems/{path}", body, expect=status)["error"]
    assert len(admin.items("problems")) == 3


def test_the_history_says_who_silenced_and_who_resolved(start):
    admin = start()
    admin.gateway.post(tfc.run("errored"))
    silence = admin.command("silence", "add", "--for", "1h", "workspace=x", env={"USER": "ada"})
    admin.command("silence", "remove", silence.stdout.strip(), "--by", "bo")
    admin.command("resolve", RUN, "--by", "cy")
    assert [(event["kind"], event["actor"]) for event in admin.items("events")[:3]] == [
        ("problem.resolved", "cy"), ("silence.removed", "bo"), ("silence.added", "ada")]


def test_answers_hold_without_redis_and_are_restored_after_a_loss(start, redis, pagerduty):
    admin = start(redis=redis)
    bell = admin.gateway
    bell.wait_for_log("redis reachable")
    bell.post(tfc.run("errored"))
    drift(admin, "a.x")
    admin.call("POST", f"problems/{RUN}/ack", {"note": "mine"})
    admin.call("POST", f"problems/{DRIFT}/accept", {"for": "1d", "reason": "known"})
    settle(admin)
    bell.wait_for_copy("mine")
    bell.wait_for_copy("known")
    before = pagerduty.actions

    redis.flush()
    redis.kill()
    bell.post(tfc.run("errored"))
    drift(admin, "a.x")
    redis.start()
    eventually(lambda: not bell.queued() and admin.get("status")["store"]["up"])
    admin.wait_for_items(1, "acks")
    admin.wait_for_items(1, "acceptances")
    settle(admin)
    assert pagerduty.actions == before
    admin.command("accept", "--undo", DRIFT)
    pagerduty.wait(len(before) + 1)
