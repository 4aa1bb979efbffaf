"""A storm stands for its members, and hides nothing. test_resolve.py closes them by hand."""

import re
import time

import yaml

from harness import ROOT, WebhookReceiver, eventually, tfc
from harness.admin import ADMIN, Admin
from harness.clock import HostClock

CRITICAL = {"name": "production", "match": {"workspace": "prod-*"}, "severity": "critical"}


def storming(destinations, *, first=(), count=1, within="1h", to=None):
    """Tests gather a storm within an hour, and then shorten `within` in place of waiting."""
    return {"admin": ADMIN,
            "destinations": {name: standin.destination() for name, standin in destinations.items()},
            "rules": [*first, {"name": "failures", "match": {"kind": "run.failed"},
                               "to": to or list(destinations),
                               "storm": {"count": count, "within": within}}]}


def fail(bell, *workspaces):
    for workspace in workspaces:
        bell.post(tfc.run("errored", workspace))


def numbered(prefix, count):
    return [f"{prefix}-{number}" for number in range(count)]


def drain(bell):
    eventually(lambda: not Admin(bell).items("deliveries"), "empty queues")


def storm_messages(webhook):
    return [message.json for message in webhook.messages if message["type"] == "storm.started"]


def wait_for_total(webhook, total):
    """Waits until the last word on the storm counts so many, and returns it."""
    def totals():
        return [message["members"]["total"] for message in storm_messages(webhook)]

    eventually(lambda: totals()[-1:] == [total], lambda: f"a total of {total} after {totals()}")
    return storm_messages(webhook)[-1]


def storm_pages(pagerduty):
    return [message for message in pagerduty.messages if message["dedup_key"].endswith(":storm")]


def test_a_member_that_retries_for_hours_hides_no_unrelated_failure(tfbell):
    def failure(workspace):
        return {"kind": "run.failed", "workspace": workspace, "phase": "apply"}

    rules = yaml.safe_load((ROOT / "conf/examples/large-estate.yaml").read_text())
    rules["tests"] = [{"steps": [
        {"event": failure("pay-{n}-prod"), "times": 30},
        *({"at": f"{minute}m", "event": failure("pay-30-prod")} for minute in range(4, 481, 4)),
        {"event": failure("pay-unrelated-prod")},
        {"at": "481m", "expect": {"messages": {"page-payments": 1, "chat-payments": 1}}},
    ]}]
    tfbell("check", "-c", "-", stdin=yaml.safe_dump(rules, sort_keys=False))


def test_only_a_new_member_keeps_a_storm_taking_members(gateway, pagerduty, store):
    bell = gateway(storming({"oncall": pagerduty}, count=3))
    fail(bell, *numbered("single", 3), "retries")
    calm = time.monotonic() + 1.1
    bell.reload(storming({"oncall": pagerduty}, count=3, within="1s"))
    eventually(lambda: fail(bell, "retries") or time.monotonic() > calm)
    fail(bell, "unrelated")
    drain(bell)
    assert "tfc:acme:unrelated:run" in [page["dedup_key"] for page in pagerduty.pages]


def test_a_milder_storm_hides_no_severe_failure(gateway, pagerduty, webhook, store):
    destinations = {"oncall": pagerduty, "team": webhook}
    bell = gateway(storming(destinations, first=[CRITICAL]))
    fail(bell, *numbered("dev", 4))
    drain(bell)
    fail(bell, "prod-db")
    drain(bell)
    page, = [page for page in pagerduty.pages if page["dedup_key"] == "tfc:acme:prod-db:run"]
    assert page["payload"]["severity"] == "critical"
    assert ("prod-db", "critical") in [(event["workspace"], event["severity"])
                                       for event in webhook.events]

    # The storm is as severe now, so it can stand for the next such failure.
    fail(bell, "prod-web")
    bell.reload(storming(destinations, first=[CRITICAL], within="1ms"))
    webhook.wait_for("prod-web")
    drain(bell)
    assert [page["payload"]["severity"] for page in storm_pages(pagerduty)] == ["error", "critical"]
    assert "prod-web" not in [event["workspace"] for event in webhook.events]

    for workspace in *numbered("dev", 4), "prod-db", "prod-web":
        bell.post(tfc.run("applied", workspace))
    drain(bell)
    assert not pagerduty.alerts


def test_a_member_that_turns_severe_is_not_hidden(gateway, pagerduty, store):
    applies = {"name": "applies", "match": {"phase": "apply"}, "severity": "critical"}
    bell = gateway(storming({"oncall": pagerduty}, first=[applies]))
    fail(bell, "single", "member")
    drain(bell)
    for status in "applying", "errored":
        bell.post(tfc.run(status, "member", run_id="run-1"))
    drain(bell)
    assert ("tfc:acme:member:run", "critical") in [
        (page["dedup_key"], page["payload"]["severity"]) for page in pagerduty.pages]


def test_a_storm_gives_its_true_size_when_members_stop_coming(
        gateway, pagerduty, webhook, slack, store):
    destinations = {"oncall": pagerduty, "hook": webhook, "chat": slack}
    bell = gateway(storming(destinations))
    fail(bell, "single", "first")
    drain(bell)
    fail(bell, *numbered("w", 59))
    bell.stop()
    bell.write(storming(destinations, within="1ms"))
    bell.start()

    wait_for_total(webhook, 60)
    drain(bell)
    assert "60 in all" in slack.messages[-1].text
    assert len(storm_messages(webhook)) == 2
    assert len(storm_pages(pagerduty)) == 1


def test_the_last_update_needs_no_further_event(gateway, webhook, store):
    bell = gateway(storming({"hook": webhook}, within="1s"))
    for workspace in numbered("w", 6):
        fail(bell, workspace)
        drain(bell)

    def named():
        listed = [event for message in storm_messages(webhook)
                  for event in message["members"]["events"]]
        return {event["workspace"] for event in webhook.events + listed}

    eventually(lambda: named() >= set(numbered("w", 6)), "every failure to be named")


def test_updates_come_ever_more_rarely_while_members_do(gateway, pagerduty, webhook, tmp_path):
    """On SQLite only: with Redis, its own clock says when a wake-up is due."""
    clock = HostClock(tmp_path)
    webhook.secret = None  # a signature from minutes ahead would be refused
    bell = gateway(storming({"oncall": pagerduty, "hook": webhook}), env=clock.env)
    fail(bell, "single", "first")
    drain(bell)

    def skip_to(seconds):
        bell.stop()
        clock.set(seconds)
        bell.start()

    fail(bell, "second")
    skip_to(90)
    wait_for_total(webhook, 2)
    fail(bell, "third")
    skip_to(155)
    fail(bell, "fourth")
    drain(bell)
    skip_to(300)
    wait_for_total(webhook, 4)
    drain(bell)
    assert [message["members"]["total"] for message in storm_messages(webhook)] == [1, 2, 4]
    assert len(storm_pages(pagerduty)) == 1


def test_rule_tests_count_no_updates(tfbell):
    tfbell("check", "-c", "-", stdin="""
        destinations: {team: {type: stdout}}
        rules: [{name: s, match: {kind: run.failed}, to: team, storm: {count: 2, within: 5m}}]
        tests:
          - steps:
              - {event: {kind: run.failed, workspace: "w{n}"}, times: 9, expect: {to: team}}
              - {at: 1d, expect: {to: []}}
        """)


def test_each_destination_hears_of_its_own_members(gateway, own, store):
    teams = {name: own(WebhookReceiver()) for name in ("pay", "web", "data")}
    owners = [{"name": name, "match": {"workspace": f"{name}-*"}, "set": {"owner": name}}
              for name in teams]

    def rules(**keys):
        return storming({f"team-{name}": team for name, team in teams.items()}, first=owners,
                        to="team-{{labels.owner}}", **keys)

    bell = gateway(rules())
    # The last team's members come after more than a storm lists.
    sizes = {"pay": 55, "web": 3, "data": 2}
    fail(bell, "pay-single", "pay-0", "web-0", *numbered("pay", 55)[1:], "web-1", "web-2",
         *numbered("data", 2))
    bell.reload(rules(within="1ms"))
    for name, size in sizes.items():
        last = wait_for_total(teams[name], size)
        listed = [event["workspace"] for event in last["members"]["events"]]
        assert listed and (size > 50 or listed == numbered(name, size))
        for message in storm_messages(teams[name]):
            for event in message["data"], *message["members"]["events"]:
                assert f"/acme/{name}-" in event["url"]


def test_those_told_of_a_storm_hear_how_many_members_a_resolve_leaves_open(
        gateway, webhook, slack, store):
    bell = gateway(storming({"hook": webhook, "chat": slack}))
    fail(bell, "single", *numbered("w", 14))
    bell.post(tfc.run("applied", "w-0"))
    key, = [problem["key"] for problem in Admin(bell).items("problems") if problem["storm"]]
    Admin(bell).command("resolve", key)
    drain(bell)
    assert webhook.kinds[-1] == "problem.resolved"
    for standin in webhook, slack:
        assert re.search(r"\b13 [\w ]*open", standin.messages[-1].text)
