"""`during`, `min_count`, `once`, `unless_open`, and storms that wait, go elsewhere or are shared.
What takes time is a rule test; what a store takes part in runs on both."""

import itertools
import uuid

import pytest
import yaml

from harness import SECRET, eventually
from harness.admin import ADMIN, Admin

DESTINATIONS = {"chat": {"type": "stdout"}, "lead": {"type": "stdout"},
                **{name: {"type": "pagerduty", "routing_key": "0" * 32}
                   for name in ("page", "platform")}}
OFFICE = {"office": {"days": "mon-fri", "from": "08:00", "to": "19:00", "zone": "Europe/Berlin"}}
FAILED = {"kind": "run.failed"}
STARVED = {"kind": "pool.starved"}
BY_POOL = {"match": STARVED, "same": "labels.pool"}


@pytest.fixture
def check(tfbell):
    def run(rules, *stories, expect=0, **sections):
        text = {"destinations": DESTINATIONS, "windows": OFFICE, "rules": rules, **sections,
                "tests": [{"steps": steps} for steps in stories]}
        return tfbell("check", "-c", "-", stdin=yaml.safe_dump(text), expect=expect)

    return run


def step(to, at=None, kind=None, workspace="db", times=1, **fields):
    """At that time and after that event, exactly the destinations in `to` have got a message."""
    made = {"expect": {"messages": to} if isinstance(to, dict) else {"to": to}}
    if at:
        made["at"] = at
    if kind:
        made.update(event={"kind": kind, "workspace": workspace, **fields}, times=times)
    return made


def failure(to, at=None, **fields):
    return step(to, at, "run.failed", **fields)


def pool(kind, to, at=None, name="eu"):
    return step(to, at, f"pool.{kind}", labels={"pool": name})


def test_during_counts_only_office_hours_and_keeps_reminders_to_them(check):
    rule = {"name": "nag", "after": "4h", "remind": "12h", "during": "office", "to": "lead"}
    # The clocks go forward on that Sunday.
    check([rule],
          [failure([], "2025-03-28T17:00:00+01:00"), step([], "2025-03-31T09:59:00+02:00"),
           step("lead", "2025-03-31T10:00:00+02:00"), step([], "2025-04-01T07:59:00+02:00"),
           step({"lead": 1}, "2025-04-01T08:00:00+02:00")],
          [failure([], "2025-01-06T08:00:00+01:00"),
           {"silence": {"match": FAILED, "for": "13h"}},
           step([], "2025-01-07T07:59:00+01:00"), step({"lead": 1}, "2025-01-07T08:00:00+01:00")])


@pytest.mark.parametrize("opens, closes", [("assessment.failed", "assessment.recovered"),
                                           ("drift.detected", "drift.cleared"),
                                           ("run.failed", "run.applied")])
def test_min_count_counts_the_reports_of_one_problem_in_any_order(check, opens, closes):
    def report(kind, minute, to):
        return step(to, None, kind, time=f"2025-01-06T11:0{minute}:00Z")

    stories = [[report(opens, first, []), report(opens, second, []),
                report(opens, third, {"page": 1})]
               for first, second, third in itertools.permutations((1, 2, 3))]
    # An end between two reports parts them, also if it comes last.
    stories.append([report(opens, 1, []), report(opens, 3, []), report(closes, 2, []),
                    report(opens, 4, []), report(opens, 5, "page"), report(closes, 6, "page"),
                    report(opens, 7, [])])
    check([{"match": {"min_count": 3}, "to": "page"}], *stories)


def test_reaching_min_count_is_news_to_a_destination_that_knows_the_problem(check):
    check([{"to": "chat"}, {"match": {"min_count": 12}, "to": "chat", "mention": "here"}],
          [step({"chat": 1}, None, "assessment.failed", times=11),
           step("chat", None, "assessment.failed"), step([], None, "assessment.failed")])


def test_once_sends_the_first_failure_a_worse_one_and_the_end(check):
    critical = {"match": {"phase": "apply"}, "severity": "critical"}
    once = {"name": "once", "match": FAILED, "once": True, "to": "page"}
    check([critical, once, {"match": FAILED, "to": "chat"}],
          [failure(["page", "chat"]), failure("chat"), failure("chat", time="2025-01-06T11:00:00Z"),
           failure(["page", "chat"], phase="apply"), failure("chat"),
           failure("chat", "3d", phase="apply"), step(["page", "chat"], None, "run.applied"),
           failure(["page", "chat"])])
    check([{**once, "after": "1h"}, {**once, "name": "nag", "remind": "5h", "to": "lead"}],
          [failure("lead"), step("page", "1h"), failure([], "2h"), step([], "4h"),
           step("lead", "5h")])


def test_unless_open_holds_that_pools_failures_and_then_sends_those_still_open(check):
    def in_pool(to, workspace, name="eu", at=None):
        return failure(to, at, workspace=workspace, labels={"pool": name})

    rules = [{"match": STARVED, "to": "platform"},
             {"name": "failures", "match": FAILED, "unless_open": BY_POOL, "to": "page"}]
    check(rules, [pool("starved", "platform"), in_pool([], "a"), in_pool([], "b"),
                  in_pool("page", "c", "us"), failure("page", workspace="of no pool"),
                  step([], "1h", "run.applied", "b"),
                  pool("recovered", {"platform": 1, "page": 1}, "122m"), in_pool("page", "d")])


def test_problems_cannot_hold_back_themselves_or_each_other(check):
    check([{"name": "all", "unless_open": {"match": FAILED}, "to": "page"}],
          [failure("page", workspace="a"), failure("page", workspace="b")])
    check([{"name": "runs", "match": FAILED, "after": "1m", "to": "page",
            "unless_open": {"match": STARVED}},
           {"name": "pools", "match": STARVED, "after": "2m", "to": "platform",
            "unless_open": {"match": FAILED}}],
          [failure([]), pool("starved", []), step("platform", "1h")])


def storm_rule(name="failures", to="page", match=FAILED, **storm):
    return {"name": name, "match": match, "to": to, "storm": {"count": 3, "within": "5m", **storm}}


@pytest.mark.parametrize("wait", ["1m", "5m"])
def test_a_problem_that_waits_goes_singly_or_in_the_storm_by_the_end_of_its_wait(check, wait):
    check([storm_rule(to=["page", "chat"], wait=wait)],
          [failure([], workspace="w{n}", times=3), step([], "59s"),
           step({"page": 3, "chat": 3}, wait)],
          [failure([], workspace="w{n}", times=3), failure([], "30s", workspace="x{n}", times=9),
           step({"page": 1, "chat": 1}, wait), failure([], workspace="y"), step([], "1h")],
          [failure([]), failure([], "30s"), step({"page": 1}, wait)],
          [failure([], workspace="w{n}", times=9),
           step([], "30s", "run.applied", "w{n}", times=8), step({"page": 1}, "330s"),
           step(["chat", "page"], "1h", "run.applied", "w9")],
          [failure([], workspace="w{n}", times=9), step([], "30s", "run.applied", "w{n}", times=9),
           {"at": "1h", "expect": {"to": [], "open": 0}}])


def test_a_milder_failure_waits_for_a_storm_and_not_for_a_worse_ones_silence(check):
    worse = {"match": {"phase": "apply"}, "severity": "critical"}
    start = [{"silence": {"match": {"severity": "critical"}, "for": "1h"}},
             failure([], phase="apply"), failure([], phase="plan")]
    check([worse, storm_rule(wait="1m")],
          [*start, step([], "59s"), step({"page": 1}, "1m"), step({"page": 1}, "1h")],
          [*start, step([], "30s", "run.applied"), step([], "2h")],
          [*start, failure([], "10s", workspace="w{n}", times=9), step({"page": 1}, "59m")])


def test_failures_in_development_can_make_the_storm_form_and_each_problem_counts_once(check):
    pages = storm_rule("pages", match={**FAILED, "workspace": "prod*"})
    pages["storm"].update(name="outage", to="platform")
    posts = storm_rule("posts", "chat")
    posts["storm"]["name"] = "outage"
    check([pages, posts],
          [failure({"page": 3, "chat": 3, "platform": 0}, workspace="prod{n}", times=3)],
          [failure({"chat": 4, "platform": 0}, workspace="dev{n}", times=9),
           failure({"page": 0, "chat": 0, "platform": 1}, workspace="prod{n}", times=9),
           step([], "10m", "run.applied", "prod{n}", times=9),
           step({"chat": 4, "platform": 1}, None, "run.applied", "dev{n}", times=9)])


def test_storms_count_across_teams_and_each_team_keeps_its_own_hours(check):
    teams = {name: {"workspaces": f"{name}-*", "vars": {"zone": zone}}
             for name, zone in (("web", "Europe/Berlin"), ("pay", "America/New_York"))}
    hook = {"type": "webhook", "url": "http://127.0.0.1:9/{{team}}"}
    sections = {"teams": teams, "destinations": {**DESTINATIONS, "own": hook},
                "windows": {"office": {**OFFICE["office"], "zone": "{{team.zone}}"}}}
    web, pay = (failure([], workspace=name + "-{n}", times=3) for name in ("web", "pay"))
    check([storm_rule(to="own", wait="1m")],
          [web, pay, step({"own-web": 1, "own-pay": 1}, "1m")], **sections)
    check([storm_rule(to="own", wait="1m", by="team")],
          [web, pay, step({"own-web": 3, "own-pay": 3}, "1m")], **sections)
    check([{"name": "nag", "after": "1h", "during": "office", "to": "own"}],
          [web, pay, step("own-web", "1h"), step("own-pay", "2h")], **sections)


@pytest.mark.parametrize("keys, complaint", [
    ({"during": "office"}, '"during" needs "after" or "remind"'),
    ({"during": "ofice", "after": "1h"}, 'did you mean "office"'),
    ({"match": {"min_count": 0}}, "min_count"),
    ({"once": True, "always": True}, '"once" holds messages back'),
    ({"unless_open": {"same": "labels.pool"}}, '"match"'),
    ({"unless_open": {**BY_POOL, "same": "workspce"}}, 'did you mean "workspace"'),
    ({"storm": {"count": 3, "within": "1m", "wait": "2m"}}, 'no longer than "within"'),
    ({"storm": {"count": 3, "within": "1m", "to": "platfrom"}}, 'did you mean "platform"'),
    ({"storm": {"count": 4, "within": "5m", "name": "failures"}}, '"failures" shares the storm'),
])
def test_keys_that_make_no_sense_are_refused(check, keys, complaint):
    assert complaint in check([storm_rule(), {"name": "x", "to": "chat", **keys}], expect=1).stderr


@pytest.mark.parametrize("match, warns", [
    ({"kind": "storm.*"}, True), ([{"kind": "storm.started"}, FAILED], False),
    ({"kind": "storm.started", "source": "another-gateway"}, False)])
def test_a_rule_for_storms_alone_gets_a_warning(check, match, warns):
    assert ("never fires" in check([{"match": match, "to": "page"}]).stderr) == warns


def test_a_cause_is_the_first_error_in_plain_words(check):
    causes = {
        "\x1b[31m│\x1b[0m \x1b[1mError: \x1b[0mNo valid credential sources found\n│ x\nError: Two":
            "Error: No valid credential sources found",
        "Error: creating S3 Bucket (pay logs): StatusCode: 403, RequestID: 7QX9A1, AccessDenied":
            "Error: creating S3 Bucket …: StatusCode: …, RequestID: …, AccessDenied",
        'Error: Invalid value "correct horse" for aws_db_instance.main in db':
            "Error: Invalid value … for … in …",
        "Error: can't reach postgres://admin:hunter@host/x with wJalrXUtnFEMIbPxRfiCY":
            "Error: can't reach … with …",
        "Error: login with password: correct horse": "Error: login with password:",
        "Error: pin = horse was 'not right": "Error: pin … was …",
        "timed out after 30 seconds": "timed out after … seconds",
    }
    check([{"to": "chat"}], *(
        [{"event": {**FAILED, "workspace": "db", "labels": {"error": error}},
          "expect": {"labels": {"cause": cause}}}] for error, cause in causes.items()))


# ---- On the stores.

def serving(rules, **standins):
    return {"admin": ADMIN, "rules": rules,
            "sources": {"tfc": {"type": "tfc", "secret": SECRET},
                        "ci": {"type": "agent", "secret": SECRET}},
            "destinations": {name: standin.destination(rate="off")
                             for name, standin in standins.items()}}


def send(bell, kind, *workspaces, **labels):
    for workspace in workspaces or [None]:
        data = {"organization": "acme", "workspace": workspace, "labels": labels}
        bell.post({"type": kind, "id": uuid.uuid4().hex, "data": data}, "ci", secret=None,
                  headers={"Authorization": f"Bearer {SECRET}"})


def drain(bell):
    eventually(lambda: not Admin(bell).items("deliveries"), "empty queues")


def workspaces(webhook):
    return sorted(event["workspace"] for event in webhook.events if event["kind"] == "run.failed")


def blocked(name="failures"):
    return [{"name": name, "match": FAILED, "unless_open": BY_POOL, "to": "out"}]


def test_a_hold_outlasts_a_rename_and_a_restart_and_ends_with_its_blocker(gateway, webhook, store):
    bell = gateway(serving(blocked(), out=webhook))
    send(bell, "pool.starved", pool="eu")
    send(bell, "run.failed", "a", "b", "mended", pool="eu")
    bell.reload(serving(blocked("renamed"), out=webhook))
    bell.restart()
    send(bell, "run.applied", "mended")
    send(bell, "run.failed", "other", pool="us")
    drain(bell)
    assert workspaces(webhook) == ["other"]
    assert "ci:acme:pool=eu:pool is open" in str(Admin(bell).items("events", workspace="a"))

    send(bell, "pool.recovered", pool="eu")
    eventually(lambda: workspaces(webhook) == ["a", "b", "other"])


def test_a_reload_that_takes_unless_open_away_sends_what_it_held(gateway, webhook):
    bell = gateway(serving(blocked(), out=webhook))
    send(bell, "pool.starved", pool="eu")
    send(bell, "run.failed", "a", pool="eu")
    bell.reload(serving([{"match": FAILED, "to": "out"}], out=webhook))
    eventually(lambda: workspaces(webhook) == ["a"])


def test_without_redis_nothing_waits_for_a_blocker_or_a_storm(gateway, redis, webhook):
    rules = [{**blocked()[0], "storm": {"count": 5, "within": "1h", "wait": "1h"}}]
    bell = gateway(serving(rules, out=webhook), redis=redis)
    bell.wait_for_log("redis reachable")
    send(bell, "pool.starved", pool="eu")
    redis.kill()
    send(bell, "pool.starved", pool="eu")
    send(bell, "run.failed", "a", pool="eu")
    eventually(lambda: workspaces(webhook) == ["a"])

    redis.start()
    eventually(lambda: not bell.queued())
    send(bell, "pool.recovered", pool="eu")
    send(bell, "run.applied", "a")
    eventually(lambda: webhook.kinds == ["run.failed", "run.applied"])


def test_a_storm_that_waited_is_one_page_that_leads_with_its_causes(gateway, pagerduty, webhook,
                                                                    store):
    def rules(wait):
        rule = storm_rule(to="out", within="1h", wait=wait)
        rule["storm"]["to"] = "platform"
        return serving([rule], out=webhook, platform=pagerduty)

    bell = gateway(rules("1h"))
    send(bell, "run.failed", "a", error="Error: Invalid count argument")
    for name in "bcdef":
        send(bell, "run.failed", name, error=f'Error: role "{name}-7" has expired')
    eventually(lambda: sum(bool(item["storms"]) for item in Admin(bell).items("problems")) == 6)
    bell.reload(rules("1ms"))
    pagerduty.wait(1)
    assert "5 of 6: Error: role … has expired\n1 of 6: Error: Invalid count argument\n" in "".join(
        map(str, pagerduty.messages[0]["payload"]["custom_details"].values()))

    send(bell, "run.applied", *"abcdef")
    eventually(lambda: pagerduty.actions == ["trigger", "resolve"])
    assert not webhook.messages
