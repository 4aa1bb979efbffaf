"""What release 0.1.0 stored opens whole, and what was written against it keeps working.

tests/releases/__main__.py tells the story that the stores hold. Its timers are long overdue.
"""

import json
import re

import pytest
import yaml

import releases
from harness import BINARY, eventually, fetch, tfc
from harness.admin import ADMIN, Admin

INTERFACE = json.loads((releases.FIXTURES / "interface.json").read_text())
ALWAYS = {"from": "00:00", "to": "24:00"}
# The members of a delivery that may differ: `queued` comes from its age, so it can be 1 ms off.
AGED = ["queued"]
RETRIED = [*AGED, "attempts", "error", "next_attempt"]


class Upgrade:
    """The current build on what 0.1.0 left, among stand-ins that have what 0.1.0 sent them."""

    def __init__(self, gateway, estate, name, redis=None, start=True):
        self.estate, self.pagerduty, self.slack = estate, estate.pagerduty, estate.slack
        self.seen = json.loads(releases.read(f"{name}.seen.json"))
        self.bell = gateway(estate.rules(ALWAYS), redis=redis, start=False)
        self.admin = Admin(self.bell)
        if redis:
            releases.load_redis(redis, releases.read("redis.json"))
        if name != "redis":
            self.bell.data_dir.mkdir()
            (self.bell.data_dir / "tfbell.db").write_bytes(releases.read(f"{name}.db"))
        for key, standin in estate.standins.items():
            for path, body in self.seen["sent"][key]:
                fetch("POST", standin.origin + path, body,
                      {"Content-Type": "application/json",
                       "Authorization": f"Bearer {self.slack.token}"})
            standin.taken.clear()
        self.pagerduty.pages.clear()
        if start:
            self.bell.start()

    def at(self, destination):
        return [one for one in self.estate.webhook.messages if one.path == f"/{destination}"]

    def heard(self, destination):
        """What a webhook has got since the upgrade, as sorted "kind workspace"."""
        return sorted(f"{one['type']} {one['data'].get('workspace') or ''}".strip()
                      for one in self.at(destination))

    def settle(self):
        eventually(lambda: not self.admin.items("deliveries"), "the queues to empty")

    def expect(self, destination, *messages):
        eventually(lambda: len(self.at(destination)) >= len(messages),
                   lambda: f"{messages} at {destination}, which has {self.heard(destination)}")
        self.settle()
        assert self.heard(destination) == sorted(messages)

    def post(self, *bodies):
        for body in bodies:
            self.bell.post(body)
        self.settle()

    def problems(self):
        return {problem["workspace"]: problem for problem in self.admin.items("problems")}

    @property
    def alerts(self):
        return sorted(name_of(alert) for alert in list(self.pagerduty.alerts.values()))

    @property
    def pages(self):
        return sorted(name_of(page) for page in self.pagerduty.pages)


def name_of(trigger):
    return trigger["payload"].get("component", "storm")


def members_of(holder):
    return sorted(event["workspace"] for event in holder["events"])


def part_like(new, old):
    """`new` less what a later build, or a later day, may add: members, and the ends of lists."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: part_like(new[key], old[key]) for key in old if key in new}
    if isinstance(new, list) and isinstance(old, list):
        return [part_like(*pair) for pair in zip(new, old)]
    return new


def assert_kept(new, old, key, but=()):
    """Each item of `old` is in `new`, with all that it had but those members."""
    assert old
    now = {item[key]: item for item in new}
    for item in old:
        lasting = {name: value for name, value in item.items() if name not in but}
        assert part_like(now.get(item[key]), lasting) == lasting


@pytest.fixture
def estate(pagerduty, slack_api, webhook):
    return releases.Estate(pagerduty, slack_api, webhook)


@pytest.fixture
def old(gateway, estate, store):
    return Upgrade(gateway, estate, store.name, store.redis)


# The stores

def test_a_store_shows_all_that_it_showed(gateway, estate, store):
    old = Upgrade(gateway, estate, store.name, store.redis, start=False)
    for standin in estate.standins.values():
        standin.down()
    old.bell.start()
    admin, seen = old.admin, old.seen
    assert_kept(admin.items("problems"), seen["problems"], "key", but=["waiting", "told"])
    assert len(admin.items("problems")) == len(seen["problems"])
    assert_kept(admin.items("events"), seen["events"], "entry")
    assert_kept(admin.items("silences"), seen["silences"], "id", but=["end"])
    assert_kept(admin.items("deliveries", state="dead"), seen["dead"], "id", AGED)
    assert_kept(admin.items("deliveries"), seen["pending"], "id", RETRIED)
    assert [line for line in old.bell.log if line["level"] == "error"] == []


def test_overdue_timers_fire_once_and_others_wait(old):
    overdue = ["run.needs_attention approve-slow", "run.needs_attention approve-soon",
               "run.failed forgotten"]
    old.expect("team", *overdue)
    old.bell.restart()
    old.post(tfc.run("applying", "approve-soon", run_id="run-soon"))
    old.expect("lead")

    # Due only if the timer still counts from when 0.1.0 started it.
    old.bell.reload(old.estate.rules(ALWAYS, patience="365d"))
    old.expect("lead", "run.needs_attention approve-slow")
    old.expect("team", *overdue, "run.applying approve-soon")


def test_what_was_held_goes_and_is_resolved(old):
    old.expect("night", "run.failed night-job", "run.applied night-report")
    old.post(tfc.run("planned_and_finished", "night-job"))
    assert old.at("night")[-1]["data"]["resolves"] == ["tfc:acme:night-job:run"]


def test_the_digest_goes(old):
    old.expect("daily", "digest")
    assert members_of(old.at("daily")[0]["data"]) == ["dev-a", "dev-b", "dev-c"]


def test_the_storm_goes_on_and_ends_with_its_last_member(old):
    old.post(tfc.run("errored", "fleet-6"))
    assert old.problems()[None]["storm"]["total"] == 4
    old.post(*(tfc.run("applied", f"fleet-{number}") for number in range(1, 6)))
    assert "storm" in old.alerts and "storm.ended" not in old.heard("fleet")

    old.post(tfc.run("applied", "fleet-6"))
    assert old.alerts == ["prod-db", "prod-unsent", "prod-web"] and old.pages == ["prod-unsent"]
    assert [one for one in old.heard("fleet") if one != "storm.started"] == [
        "run.applied fleet-1", "run.applied fleet-2", "storm.ended"]
    assert members_of(old.at("fleet")[-1]["members"]) == [f"fleet-{n}" for n in range(3, 7)]


def test_the_silence_holds_until_it_is_removed(old):
    old.post(tfc.run("errored", "prod-quiet-too"))
    assert old.pages == ["prod-unsent"]
    old.admin.call("DELETE", f"silences/{old.seen['silences'][0]['id']}")
    eventually(lambda: len(old.pages) == 3, "the silenced pages")
    assert old.pages == ["prod-quiet", "prod-quiet-too", "prod-unsent"]


def test_a_success_resolves_the_old_page_and_ends_the_old_thread(old):
    [thread] = old.slack.threads
    replies = len(thread.replies)
    assert "prod-db" in old.alerts and "Resolved" not in thread.body["text"]
    old.post(tfc.run("applied", "prod-db"))
    assert "prod-db" not in old.alerts
    assert len(thread.replies) == replies + 1
    eventually(lambda: "Resolved" in thread.body["text"], "the edit, which waits in its own queue")


def test_queued_deliveries_go_in_order_and_a_dead_one_when_retried(old):
    old.settle()
    assert [one["type"] for one in old.at("stuck")] == ["run.failed", "run.applied"]
    assert old.pages == ["prod-unsent"]
    old.expect("refusing")
    old.admin.command("retry", old.seen["dead"][0]["id"])
    old.expect("refusing", "run.failed dead-end")


def test_nobody_is_told_again_and_whoever_was_told_hears_of_the_end(old):
    assert {old.bell.post(body).json["accepted"] for body in old.seen["posted"]} == {0}
    old.post(tfc.drift("prod-net"))
    eventually(lambda: len(old.at("team")) >= 3 and len(old.at("night")) >= 2 and old.at("daily"),
               "what was overdue")
    old.bell.reload()
    old.bell.restart()
    old.settle()
    assert {name: len(old.at(name)) for name in releases.WEBHOOKS if name != "fleet"} == {
        "team": 3, "lead": 0, "night": 2, "daily": 1, "stuck": 2, "refusing": 0}
    assert set(old.heard("fleet")) <= {"storm.started"}  # which may be brought up to date
    assert (old.pagerduty.actions, old.slack.messages) == (["trigger"], [])

    old.post(tfc.run("applied", "urgent"), tfc.run("applied", "prod-net"))
    old.expect("lead", "run.applied urgent")
    assert old.at("team")[-1]["data"]["resolves"] == ["tfc:acme:prod-net:drift"]


# The spool

def wait_for_replay(old):
    eventually(lambda: not old.bell.queued(), "the spool to empty")
    old.settle()


def test_the_spool_shows_all_that_it_showed(gateway, estate, redis):
    old = Upgrade(gateway, estate, "spool", redis, start=False)
    redis.kill()
    estate.webhook.down()
    old.bell.start()
    admin, seen = old.admin, old.seen
    assert_kept(admin.items("events", spool="true"), seen["events"], "entry")
    assert_kept(admin.items("deliveries", spool="true", state="dead"), seen["dead"], "id", AGED)
    assert_kept(admin.items("deliveries", spool="true"), seen["pending"], "id", RETRIED)
    assert admin.get("status")["spool"]["backlog"] > len(seen["posted"])  # and word of two pages
    assert {old.bell.post(body).json["accepted"] for body in seen["posted"]} == {0}


def test_the_spool_is_replayed_less_what_was_sent(gateway, estate, redis):
    old = Upgrade(gateway, estate, "spool", redis)
    wait_for_replay(old)
    assert old.alerts == ["fleet-1", "fleet-2", "prod-api", "prod-db", "prod-unsent", "storm"]
    assert old.pages == ["prod-unsent"]
    problems = old.problems()
    assert {"prod-api", "dev-outage"} <= set(problems)
    assert not {"prod-web", "prod-blip", "approve-soon"} & set(problems)
    old.expect("night", "run.failed night-job", "run.applied night-report",
               "run.failed night-outage")
    old.expect("stuck", "run.failed queued-up", "run.applied queued-up", "run.failed queued-outage")

    old.admin.command("retry", old.seen["dead"][0]["id"])
    old.expect("refusing", "run.failed dead-outage")
    wait_for_replay(old)
    old.post(tfc.run("applied", "prod-api"))
    assert "prod-api" not in old.alerts


def test_the_spool_is_taken_back_if_redis_is_turned_off(gateway, estate):
    old = Upgrade(gateway, estate, "spool")
    eventually(lambda: "prod-api" in old.problems() and "prod-blip" not in old.alerts,
               "the spool to be taken back")
    old.expect("night", "run.failed night-outage")
    old.post(tfc.run("applied", "prod-api"))
    eventually(lambda: "prod-api" not in old.alerts, "the page from the spool to be resolved")
    assert old.pages == []


# Rule files, commands and metrics

@pytest.mark.parametrize("path", sorted(releases.FIXTURES.glob("conf/*")), ids=lambda one: one.name)
def test_a_rule_file_passes_check_with_its_tests(tfbell, path):
    passed = re.search(r"(\d+) tests? passed", tfbell("check", "-c", path).stdout)
    assert int(passed[1] if passed else 0) == len(yaml.safe_load(path.read_text()).get("tests", []))


def test_every_command_and_flag_remains(tmp_path):
    now = releases.flags_of(BINARY, tmp_path)
    assert "--push-secret" in INTERFACE["flags"]["enroll"]
    assert [(command, flag) for command, flags in INTERFACE["flags"].items() for flag in flags
            if flag not in now.get(command, [])] == []


def test_every_metric_remains(gateway, redis):
    bell = gateway({"admin": ADMIN, "destinations": {"out": {"type": "stdout"}},
                    "rules": [{"to": "out"}]}, redis=redis)
    assert "tfbell_redis_up" in INTERFACE["metrics"]
    assert part_like(releases.metrics_of(bell), INTERFACE["metrics"]) == INTERFACE["metrics"]
