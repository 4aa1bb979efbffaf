"""A real 0.1.0 beside the current build on one Redis. It drops the members of a record that it does
not know, so each scenario has both write a subject, and runs with either going first."""

import datetime
import itertools

import pytest

from harness import BINARY, eventually, tfc
from harness.admin import ADMIN, Admin
from releases import OLD_BINARY

pytestmark = [pytest.mark.external, pytest.mark.skipif(
    not OLD_BINARY.exists(), reason="needs release 0.1.0, which ./dev test --all builds from the "
                                    "git history; a shallow clone lacks it")]


class Pair:
    """Events and calls go to each replica in turn. Whichever is quicker sends."""

    def __init__(self, gateway, redis, binaries, destinations, rules):
        self.destinations = destinations
        self.bells = [gateway(self.file(rules), redis=redis, binary=binary) for binary in binaries]
        self.turns = itertools.cycle(self.bells)
        for bell in self.bells:
            bell.wait_for_log("redis reachable")

    def file(self, rules, opens_in_hours=6):
        opens = datetime.datetime.utcnow() + datetime.timedelta(hours=opens_in_hours)
        shuts = opens + datetime.timedelta(hours=2)
        return {"admin": ADMIN, "destinations": self.destinations, "rules": rules,
                "windows": {"office": {"from": f"{opens:%H:%M}", "to": f"{shuts:%H:%M}"}}}

    def admin(self):
        return Admin(next(self.turns))

    def post(self, *bodies):
        """Returns once all that they cause at once has been sent."""
        for body in bodies:
            next(self.turns).post(body)
        self.settle()

    def settle(self):
        eventually(lambda: not Admin(self.bells[0]).items("deliveries"), "the queues to empty")

    def reload(self, rules, then, **options):
        """The first replica gets the rules, and `then` follows before the second does."""
        self.bells[0].reload(self.file(rules, **options))
        eventually(then, "what the reload makes due")
        self.bells[1].reload(self.file(rules, **options))


@pytest.fixture(params=[(OLD_BINARY, BINARY), (BINARY, OLD_BINARY)], ids=["old_new", "new_old"])
def start(request, gateway, redis, pagerduty, webhook, slack_api):
    destinations = {"oncall": pagerduty.destination(), "out": webhook.destination(),
                    "chat": slack_api.destination()}
    return lambda rules: Pair(gateway, redis, request.param, destinations, rules)


def failures(**keys):
    return [{"name": "failures", "match": {"kind": "run.failed"}, "to": "out", **keys}]


def heard(webhook):
    """Workspace by workspace, in order."""
    return sorted(((event.get("workspace") or "", event["kind"]) for event in webhook.events),
                  key=lambda pair: pair[0])


def runs(status, *workspaces):
    return [tfc.run(status, workspace) for workspace in workspaces]


def test_a_page_from_one_is_resolved_through_the_other(start, pagerduty, slack_api):
    pair = start(failures(to=["oncall", "chat"]))
    failure = tfc.run("errored")
    pair.post(failure, failure, tfc.run("planning"), tfc.run("applied"))
    assert pagerduty.actions == ["trigger", "resolve"] and not pagerduty.alerts
    [thread] = slack_api.threads
    assert len(thread.replies) == 1
    eventually(lambda: "Resolved" in thread.body["text"], "the first line to be marked")


def test_what_one_has_told_is_a_repeat_for_both(start, webhook):
    pair = start([{"match": {"drift": True}, "to": "out"}])
    pair.post(*(tfc.drift(count=count) for count in (3, 3, 3, 4, 4, 4)))
    pair.admin().call("DELETE", "problems/tfc:acme:prod-db:drift")
    pair.settle()
    assert webhook.kinds == ["drift.detected", "drift.detected", "problem.resolved"]


def test_a_timer_that_both_run_fires_once(start, webhook):
    pair = start(failures(after="300ms"))
    workspaces = ["a", "b", "c"]
    pair.post(*runs("errored", *workspaces), *runs("planning", *workspaces))
    webhook.wait(3)
    pair.post(*runs("planning", *workspaces), *runs("applied", *workspaces))
    assert heard(webhook) == list(itertools.product(workspaces, ["run.failed", "run.applied"]))


@pytest.mark.parametrize("waiting, due", [
    ({"after": "1h"}, {"after": "1ms"}),
    ({"hold_until": "office"}, {"hold_until": "office"}),
], ids=["after", "hold_until"])
def test_what_waits_goes_once_whoever_wrote_its_record_last(start, webhook, waiting, due):
    pair = start(failures(**waiting))
    pair.post(*runs("errored", "a", "b", "mended"), *runs("planning", "a", "b"),
              *runs("applied", "mended"))
    assert webhook.messages == []
    pair.reload(failures(**due), then=lambda: len(webhook.messages) >= 2, opens_in_hours=-1)
    pair.post(*runs("planning", "a", "b"), tfc.run("planning", "other"),
              *runs("planning", "a", "b"), *runs("applied", "a", "b"))
    assert heard(webhook) == list(itertools.product("ab", ["run.failed", "run.applied"]))


def test_a_silence_from_one_holds_for_both_and_ends_through_the_other(start, pagerduty):
    pair = start(failures(to="oncall"))
    silence = pair.admin().silence(workspace="prod-*")
    pair.post(*runs("errored", "prod-a", "prod-b", "loud"), *runs("planning", "prod-a", "prod-b"))
    assert pagerduty.actions == ["trigger"]
    Admin(pair.bells[1]).call("DELETE", f"silences/{silence['id']}")
    pagerduty.wait(3)
    pair.post(*runs("planning", "prod-a", "prod-b", "loud"),
              *runs("applied", "prod-a", "prod-b", "loud"))
    assert pagerduty.actions == ["trigger"] * 3 + ["resolve"] * 3 and not pagerduty.alerts


def test_both_fill_one_storm_and_empty_it(start, pagerduty, webhook):
    pair = start(failures(to=["oncall", "out"], storm={"count": 2, "within": "1h"}))
    workspaces = [f"ws-{number}" for number in range(7)]
    pair.post(*runs("errored", *workspaces))
    assert pagerduty.actions == ["trigger"] * 3
    pair.post(*runs("planning", *workspaces), *runs("planning", *workspaces),
              *runs("applied", *workspaces[:-1]))
    assert len(pagerduty.alerts) == 1
    pair.post(tfc.run("applied", workspaces[-1]))
    assert pagerduty.actions == ["trigger"] * 3 + ["resolve"] * 3 and not pagerduty.alerts
    assert heard(webhook) == [("", "storm.started"), ("", "storm.ended"),
                              *itertools.product(workspaces[:2], ["run.failed", "run.applied"])]
    ended = webhook.messages[-1]["members"]
    assert [event["workspace"] for event in ended["events"]] == workspaces[2:]


def test_both_fill_one_digest(start, webhook):
    def listed():
        return [sorted((event["workspace"], event["kind"]) for event in digest["events"])
                for digest in webhook.events]

    pair = start(failures(digest="1h"))
    pair.post(*runs("errored", "a", "b", "c"), *runs("planning", "a", "b", "c"))
    pair.reload(failures(digest="1ms"), then=lambda: webhook.messages)
    pair.post(*runs("planning", "a", "b", "c"), tfc.run("applied", "a"))
    webhook.wait(2)
    pair.settle()
    rest = [("b", "run.failed"), ("c", "run.failed")]
    assert listed() == [[("a", "run.failed"), *rest], [("a", "run.applied"), *rest]]


def test_an_acknowledgement_outlasts_what_the_old_one_writes(gateway, redis, webhook):
    rules = [*failures(), {"name": "escalate", "after": "1h", "to": "out"}]
    pair = Pair(gateway, redis, (OLD_BINARY, BINARY), {"out": webhook.destination()}, rules)
    old, new = pair.bells
    old.post(tfc.run("errored"))
    ack = Admin(new).call("POST", "problems/tfc:acme:prod-db:run/ack", {"for": "4h"})
    old.post(tfc.run("planning"))
    [problem] = Admin(old).items("problems")
    assert problem["waiting"]["until"] == ack["end"]
    new.post(tfc.run("errored"))
    pair.settle()
    assert webhook.kinds == ["run.failed"] and len(Admin(new).items("acks")) == 1


def test_keys_that_0_1_0_lacks_err_toward_sending_where_it_has_written(gateway, redis, webhook):
    def file(*rules):
        return {"admin": ADMIN, "destinations": {"out": webhook.destination()}, "rules": rules}

    def failures_of(workspace):
        return heard(webhook).count((workspace, "run.failed"))

    [plain] = failures()
    old = gateway(file(plain), redis=redis, binary=OLD_BINARY)
    new = gateway(file({**plain, "once": True, "unless_open": {"match": {"drift": True}}},
                       {"match": {"kind": "assessment.failed", "min_count": 3}, "to": "out"}),
                  redis=redis)
    for bell in old, new:
        bell.wait_for_log("redis reachable")

    new.post(tfc.run("errored", "once"))
    old.post(tfc.run("planning", "once"))
    new.post(tfc.run("errored", "once"))
    new.post(tfc.run("errored", "once"))

    for bell in new, old, new:
        bell.post(tfc.assessment_failure("counted"))

    new.post(tfc.drift("blocker"))
    new.post(tfc.run("errored", "held"))
    old.post(tfc.run("planning", "held"))
    old.post(tfc.run("applied", "blocker"))
    new.reload()
    eventually(lambda: failures_of("held") == 1)
    eventually(lambda: ("counted", "assessment.failed") in heard(webhook))
    eventually(lambda: not Admin(new).items("deliveries"), "the queues to empty")
    assert failures_of("once") == 2
