"""A message that a rule owes is sent, whatever comes between, and one that is not owed is not."""

import datetime
import textwrap

import pytest

from harness import SECRET, WebhookReceiver, eventually, tfc
from harness.admin import ADMIN, Admin
from harness.clock import HostClock

FAILED = {"kind": "run.failed"}
FAILED_APPLY = {"kind": "run.failed", "phase": "apply"}
AGENT = {"in": {"type": "agent", "secret": SECRET}}


@pytest.fixture
def check(tfbell):
    """Runs the tests of a rule file, for waits that are too long for a real clock."""
    def run(text):
        destinations = ("destinations: {oncall: {type: pagerduty, routing_key: %s}}\n" % ("a" * 32))
        tfbell("check", "-c", "-", stdin=destinations + textwrap.dedent(text))

    return run


def paging(pagerduty, match, *, sources=None, windows=None, **keys):
    return {"admin": ADMIN, "destinations": {"oncall": pagerduty.destination()},
            "windows": windows, **({"sources": sources} if sources else {}),
            "rules": [{"name": "page", "match": match, "to": "oncall", **keys}]}


def office(is_open):
    opens = datetime.datetime.utcnow() + datetime.timedelta(hours=-1 if is_open else 5)
    shuts = opens + datetime.timedelta(hours=2)
    return {"office": {"from": f"{opens:%H:%M}", "to": f"{shuts:%H:%M}", "zone": "UTC"}}


def fail_in(bell, phase, workspace=tfc.WORKSPACE):
    run_id = tfc.new_id(f"run-{phase}")
    for status in {"plan": "planning", "apply": "applying"}[phase], "errored":
        bell.post(tfc.run(status, workspace, run_id=run_id))
    return run_id


def post(bell, kind, **data):
    """An event with no id and no time, at the source in AGENT."""
    body = {"type": kind, "data": {"workspace": "db", **data}}
    response = bell.request("POST", "/hooks/in", body, {"Authorization": f"Bearer {SECRET}"})
    assert response.status == 200, response
    return response.json


def drain(bell):
    eventually(lambda: not Admin(bell).items("deliveries"), "empty queues")


# A failed apply, and then a retry that fails in the plan


def assert_the_apply_pages_until_mended(bell, pagerduty, apply):
    assert apply in pagerduty.wait(1)[0].text
    bell.post(tfc.run("applied"))
    drain(bell)
    assert pagerduty.actions == ["trigger", "resolve"]


def test_a_failed_plan_does_not_cancel_the_wait_of_a_failed_apply(gateway, pagerduty, store):
    bell = gateway(paging(pagerduty, FAILED_APPLY, after="1s"))
    apply = fail_in(bell, "apply")
    fail_in(bell, "plan")
    assert_the_apply_pages_until_mended(bell, pagerduty, apply)


@pytest.mark.parametrize("ending", ["runs out", "is removed"])
def test_a_silenced_apply_pages_after_a_failed_plan(gateway, pagerduty, store, ending):
    bell = gateway(paging(pagerduty, FAILED_APPLY))
    silence = Admin(bell).silence("1s" if ending == "runs out" else "1h", workspace="prod-*")
    apply = fail_in(bell, "apply")
    fail_in(bell, "plan")
    if ending == "is removed":
        bell.restart()
        drain(bell)
        assert pagerduty.messages == []
        Admin(bell).call("DELETE", f"silences/{silence['id']}")
    assert_the_apply_pages_until_mended(bell, pagerduty, apply)


def test_a_held_apply_pages_after_a_failed_plan(gateway, pagerduty, store):
    def rules(is_open):
        return paging(pagerduty, FAILED_APPLY, windows=office(is_open), hold_until="office")

    bell = gateway(rules(False))
    apply = fail_in(bell, "apply")
    fail_in(bell, "plan")
    drain(bell)
    assert pagerduty.messages == []
    bell.reload(rules(True))
    assert_the_apply_pages_until_mended(bell, pagerduty, apply)


@pytest.mark.parametrize("wait", ["after: 2h", "hold_until: afternoon"])
def test_the_apply_pages_neither_before_nor_after_it_is_due(check, wait):
    check("""\
        windows: {afternoon: {from: "14:00", to: "18:00"}}
        rules: [{name: page, match: {kind: run.failed, phase: apply}, %s, to: oncall}]
        tests:
          - steps:
              - {event: {kind: run.failed, phase: apply}}
              - {at: 10m, event: {kind: run.failed, phase: plan}}
              - {at: 1h59m, expect: {to: []}}
              - {at: 2h, expect: {messages: {oncall: 1}}}
              - {at: 30d, expect: {to: [], open: 1}}
        """ % wait)


def test_the_apply_pages_just_when_its_silence_ends(check):
    check("""\
        rules: [{name: page, match: {kind: run.failed, phase: apply}, to: oncall}]
        tests:
          - steps:
              - {silence: {match: {workspace: db}, for: 2h}}
              - {event: {kind: run.failed, workspace: db, phase: apply}}
              - {at: 10m, event: {kind: run.failed, workspace: db, phase: plan}}
              - {at: 1h59m, expect: {to: []}}
              - {at: 2h, expect: {opens: oncall, messages: {oncall: 1}}}
              - {at: 30d, expect: {to: [], open: 1}}
        """)


def test_the_first_word_does_not_wait_for_the_first_reminder(check):
    check("""\
        rules:
          - {name: page, match: {kind: run.failed, phase: apply}, after: 30m, remind: 24h,
             to: oncall}
        tests:
          - steps:
              - {event: {kind: run.failed, run_id: run-1, phase: apply}}
              - {at: 10m, event: {kind: run.failed, run_id: run-2, phase: plan}}
              - {at: 29m, expect: {to: []}}
              - {at: 30m, expect: {messages: {oncall: 1}}}
              - {at: 40m, event: {kind: run.failed, run_id: run-3, phase: apply}}
              - {at: 24h29m, expect: {to: []}}
              - {at: 24h30m, expect: {messages: {oncall: 1}}}
        """)


def test_a_rule_that_reminds_pages_for_the_apply_when_due(gateway, pagerduty, store):
    bell = gateway(paging(pagerduty, FAILED_APPLY, after="1s", remind="24h"))
    apply = fail_in(bell, "apply")
    fail_in(bell, "plan")
    assert_the_apply_pages_until_mended(bell, pagerduty, apply)


# A window in `match`


def test_what_falls_due_after_hours_goes_when_the_window_next_opens(check):
    check("""\
        windows: {office: {days: mon-fri, from: "08:00", to: "19:00"}}
        rules: [{name: page, match: {window: office}, after: 1h, remind: 24h, to: oncall}]
        tests:
          - steps:
              - {at: 2025-01-06T18:30:00Z, event: {kind: run.failed}}
              - {at: 2025-01-07T07:59:00Z, expect: {to: []}}
              - {at: 2025-01-07T08:00:00Z, expect: {messages: {oncall: 1}}}
              - {at: 2025-01-08T08:00:00Z, expect: {messages: {oncall: 1}}}
          - name: over a weekend
            steps:
              - {at: 2025-01-10T18:30:00Z, event: {kind: run.failed}}
              - {at: 2025-01-13T07:59:00Z, expect: {to: []}}
              - {at: 2025-01-13T08:00:00Z, expect: {messages: {oncall: 1}}}
          - name: unless it is over by then
            steps:
              - {at: 2025-01-06T18:30:00Z, event: {kind: run.failed}}
              - {at: 2025-01-06T23:00:00Z, event: {kind: run.applied}}
              - {at: 2025-01-20T12:00:00Z, expect: {to: []}}
        """)


def test_a_wait_that_ends_while_its_window_is_shut_is_still_owed(
        gateway, pagerduty, webhook, store):
    def rules(after, is_open):
        made = paging(pagerduty, {"window": "office"}, windows=office(is_open), after=after,
                      remind="24h")
        made["destinations"]["witness"] = webhook.destination()
        made["rules"].append({"name": "due at the same time", "after": after, "to": "witness"})
        return made

    bell = gateway(rules("1h", True))
    bell.post(tfc.run("errored"))
    bell.reload(rules("1ms", False))
    webhook.wait(1)
    drain(bell)
    assert pagerduty.messages == []
    bell.reload(rules("1ms", True))
    pagerduty.wait(1)


# A rule is renamed


def test_what_a_renamed_rule_held_goes_to_those_who_have_not_heard(gateway, webhook, own, store):
    lead = own(WebhookReceiver())

    def rules(name, is_open):
        return {"admin": ADMIN, "windows": office(is_open),
                "destinations": {"team": webhook.destination(), "lead": lead.destination()},
                "rules": [{"name": "at once", "match": FAILED, "to": "lead"},
                          {"name": name, "match": FAILED, "hold_until": "office",
                           "to": ["team", "lead"]}]}

    bell = gateway(rules("old", False))
    bell.post(tfc.run("errored"))
    bell.reload(rules("new", False))
    bell.reload(rules("newer", True))
    webhook.wait(1)
    drain(bell)
    assert (webhook.kinds, lead.kinds) == (["run.failed"], ["run.failed"])


@pytest.mark.parametrize("wait", ["after", "silence"])
def test_a_renamed_rule_is_matched_against_the_cause(gateway, pagerduty, store, wait):
    bell = gateway(paging(pagerduty, FAILED_APPLY, **({"after": "1h"} if wait == "after" else {})))
    silence = wait == "silence" and Admin(bell).silence(workspace="prod-*")
    apply = fail_in(bell, "apply")
    fail_in(bell, "plan")
    bell.reload(paging(pagerduty, FAILED_APPLY, name="renamed",
                       **({"after": "1ms"} if wait == "after" else {})))
    if silence:
        Admin(bell).call("DELETE", f"silences/{silence['id']}")
    assert_the_apply_pages_until_mended(bell, pagerduty, apply)


def test_nobody_hears_again_from_a_renamed_rule(gateway, webhook, store):
    def rules(name):
        return {"admin": ADMIN, "destinations": {"team": webhook.destination()},
                "rules": [{"name": name, "match": FAILED, "after": "1ms", "to": "team"}]}

    bell = gateway(rules("old"))
    bell.post(tfc.run("errored", "heard"))
    webhook.wait(1)
    bell.reload(rules("new"))
    # By the time two more have waited in turn, the reload has looked at the first.
    for workspace in "second", "third":
        bell.post(tfc.run("errored", workspace))
        webhook.wait_for(workspace)
    drain(bell)
    assert [event["workspace"] for event in webhook.events] == ["heard", "second", "third"]


# Drift


@pytest.mark.parametrize("fate", ["dead", "discarded"])
def test_drift_is_no_repeat_to_one_whose_message_never_arrived(gateway, webhook, store, fate):
    webhook.script(400)
    bell = gateway({"admin": ADMIN, "destinations": {"team": webhook.destination()},
                    "rules": [{"match": {"drift": True}, "to": "team"}]})
    bell.post(tfc.drift())
    dead, = Admin(bell).wait_for_items(1, "deliveries", state="dead")
    if fate == "discarded":
        Admin(bell).command("retry", "--discard", dead["id"])

    for _ in "news", "a repeat":
        bell.post(tfc.drift())
        drain(bell)
        assert webhook.kinds == ["drift.detected"]


def test_the_latest_assessment_decides_whether_drift_pages(gateway, pagerduty, store):
    bell = gateway(paging(pagerduty, {"drift": True, "resource_type": "*_iam_*"}, sources=AGENT))

    def assess(number, *types):
        post(bell, "drift.detected", id=f"assessment-{number}", resources=[
            {"address": f"{name}.main", "type": name, "action": "update"} for name in types])
        drain(bell)

    assess(1, "aws_iam_role", "aws_s3_bucket")
    assess(2, "aws_s3_bucket")
    assert pagerduty.actions == ["trigger", "resolve"]
    assert [problem["kind"] for problem in Admin(bell).items("problems")] == ["drift.detected"]
    assess(3, "aws_iam_role")
    post(bell, "drift.cleared")
    drain(bell)
    assert pagerduty.actions == ["trigger", "resolve"] * 2


def test_checks_are_a_state_and_failed_runs_add_up(gateway, pagerduty, store):
    bell = gateway(paging(pagerduty, [{"kind": "check.failed", "message": "*certificate*"},
                                      FAILED_APPLY], sources=AGENT))
    post(bell, "run.failed", run_id="run-1", phase="apply")
    post(bell, "check.failed", message="the certificate expires", counts={"checks_failed": 2})
    pagerduty.wait(2)
    post(bell, "run.failed", run_id="run-2", phase="plan")
    post(bell, "check.failed", message="the budget is spent", counts={"checks_failed": 1})
    drain(bell)
    assert [alert["dedup_key"] for alert in pagerduty.alerts.values()] == ["in::db:run"]


# Events that are alike, overtake each other, or change their name


def test_equal_bodies_are_duplicates_only_with_nothing_between_them(gateway, pagerduty, store):
    bell = gateway(paging(pagerduty, FAILED, sources=AGENT))
    for kind in ["run.failed", "run.applied"] * 2:
        assert post(bell, kind) == {"accepted": 1, "duplicates": 0}
        post(bell, "run.applied", workspace="another")
        assert post(bell, kind) == {"accepted": 0, "duplicates": 1}
        drain(bell)
    assert pagerduty.actions == ["trigger", "resolve"] * 2


def test_rule_tests_agree_on_equal_bodies(check, tmp_path):
    for kind in "failed", "applied":
        (tmp_path / f"{kind}.json").write_text('{"type": "run.%s", "data": {}}' % kind)
    check("""\
        sources: {cron: {type: agent, insecure: true}}
        rules: [{match: {kind: run.failed}, to: oncall}]
        tests:
          - steps:
              - {payload: failed.json, expect: {to: oncall}}
              - {at: 1m, payload: applied.json, expect: {to: oncall, open: 0}}
              - {at: 2m, payload: failed.json, expect: {to: oncall, open: 1}}
              - {at: 3m, payload: failed.json, expect: {to: []}}
        """)


def test_a_failure_that_overtook_its_applying_pages_once_that_arrives(
        gateway, pagerduty, webhook, store):
    rules = paging(pagerduty, FAILED, unless={"phase": "plan"})
    rules["destinations"]["team"] = webhook.destination()
    rules["rules"].append({"match": FAILED, "to": "team"})
    bell = gateway(rules)
    planning, applying, errored = (tfc.run(status, run_id="run-1")
                                   for status in ("planning", "applying", "errored"))
    bell.post(planning)
    bell.post(errored)
    drain(bell)
    assert pagerduty.messages == []

    bell.post(applying)
    assert_the_apply_pages_until_mended(bell, pagerduty, "run-1")
    assert webhook.kinds == ["run.failed", "run.applied"]


@pytest.mark.parametrize("rules", [
    [{"match": {"phase": "plan"}, "to": "on-plan"}],
    [{"match": FAILED, "unless": {"phase": "apply"}, "to": "on-plan"}],
    [{"match": {"phase": "apply"}, "stop": True}, {"match": FAILED, "to": "on-plan"}],
    [{"set": {"step": "{{phase}}"}}, {"match": {"labels.step": "plan"}, "to": "on-plan"}],
    [{"match": FAILED, "to": "on-{{phase}}"}],
], ids=["match", "unless", "stop", "set", "to"])
def test_a_failed_plan_keeps_its_page_when_the_next_proves_to_be_an_apply(gateway, pagerduty,
                                                                          rules):
    bell = gateway({"admin": ADMIN, "destinations": {"on-plan": pagerduty.destination()},
                    "rules": rules})
    silence = Admin(bell).silence("1h", workspace="prod-*")
    plan = fail_in(bell, "plan")
    planning, applying, errored = (tfc.run(status, run_id="run-2")
                                   for status in ("planning", "applying", "errored"))
    for body in planning, errored, applying:
        bell.post(body)
    Admin(bell).call("DELETE", f"silences/{silence['id']}")
    assert plan in pagerduty.wait(1)[0].text


def test_a_renamed_workspaces_success_resolves_its_alert(gateway, pagerduty, store):
    bell = gateway(paging(pagerduty, FAILED))
    for workspace in "old-name", "bystander":
        bell.post(tfc.run("errored", workspace))
    pagerduty.wait(2)
    bell.restart()
    bell.post({**tfc.run("applied", "new-name"), "workspace_id": tfc.workspace_id("old-name")})
    eventually(lambda: len(pagerduty.alerts) == 1, "one alert to be resolved")
    assert [key for _, key in pagerduty.alerts] == ["tfc:acme:bystander:run"]
    assert [problem["workspace"] for problem in Admin(bell).items("problems")] == ["bystander"]


def test_a_resolve_by_hand_gives_no_all_clear_for_a_former_names_problem(gateway, pagerduty):
    bell = gateway(paging(pagerduty, FAILED_APPLY))
    for phase in "apply", "plan":
        fail_in(bell, phase, "old-name")
    bell.post({**tfc.run("errored", "new-name"), "workspace_id": tfc.workspace_id("old-name")})
    Admin(bell).command("resolve", "tfc:acme:new-name:run")
    bell.post(tfc.run("planning", "old-name"))
    drain(bell)
    assert [key for _, key in pagerduty.alerts] == ["tfc:acme:old-name:run"]


def test_one_id_under_many_names_answers_for_only_the_last_eight(gateway, pagerduty):
    bell = gateway(paging(pagerduty, FAILED))
    for number in range(11):
        bell.post({**tfc.run("errored" if number < 10 else "applied", f"name-{number}"),
                   "workspace_id": "ws-same"})
    assert [one["workspace"] for one in Admin(bell).items("problems")] == ["name-0", "name-1"]


# PagerDuty is down


def test_a_page_that_is_over_before_pagerduty_is_back_is_dropped(gateway, pagerduty, store):
    pagerduty.always(503)
    bell = gateway(paging(pagerduty, FAILED))
    for workspace in "mended", "broken":
        bell.post(tfc.run("errored", workspace))
    bell.wait_for_failure()
    bell.post(tfc.run("applied", "mended"))
    Admin(bell).wait_for_metric('tfbell_attempts_total{destination="oncall",outcome="dropped"}', 1)
    pagerduty.recover()
    drain(bell)
    assert sorted((message["dedup_key"], message["event_action"])
                  for message in pagerduty.messages) == [
        ("tfc:acme:broken:run", "trigger"), ("tfc:acme:mended:run", "resolve")]

    failure, = Admin(bell).items("events", workspace="mended", kind="run.failed")
    delivery, = failure["deliveries"]
    last = delivery["attempts"][-1]
    assert (delivery["state"], last["outcome"]) == ("dropped", "dropped") and last["reason"]


def test_a_failure_that_returns_while_pagerduty_is_down_pages_once(gateway, pagerduty, store):
    pagerduty.always(503)
    bell = gateway(paging(pagerduty, FAILED))
    bell.post(tfc.run("errored", run_id="run-first"))
    bell.wait_for_failure()
    bell.post(tfc.run("applied"))
    bell.post(tfc.run("errored", run_id="run-second"))
    bell.stop()
    pagerduty.recover()
    bell.start()
    drain(bell)
    page, = pagerduty.pages
    assert "run-second" in page.text and list(pagerduty.alerts.values()) == [page]


# The host's clock is behind the sender's


def test_a_failure_after_the_clock_stepped_back_is_not_late(gateway, pagerduty, store, tmp_path):
    clock = HostClock(tmp_path)
    bell = gateway(paging(pagerduty, FAILED), env=clock.env)
    bell.post(tfc.run("applied"))
    clock.set(-120)
    run_id = fail_in(bell, "apply")
    assert_the_apply_pages_until_mended(bell, pagerduty, run_id)


def test_a_success_after_the_clock_stepped_back_resolves(gateway, pagerduty, store, tmp_path):
    clock = HostClock(tmp_path)
    bell = gateway(paging(pagerduty, FAILED), env=clock.env)
    run_id = fail_in(bell, "apply")
    drain(bell)
    clock.set(-120)
    assert_the_apply_pages_until_mended(bell, pagerduty, run_id)


def test_the_order_of_a_sender_that_is_ahead_decides(gateway, pagerduty, store):
    bell = gateway(paging(pagerduty, FAILED))
    bell.post(tfc.run("errored", at=tfc.ago(seconds=-120)))
    bell.post(tfc.run("applied", at=tfc.ago(seconds=-110)))
    drain(bell)
    bell.post(tfc.run("errored", at=tfc.ago(seconds=-125)))
    bell.post(tfc.run("applied", at=tfc.ago(seconds=-115)))
    drain(bell)
    assert pagerduty.actions == ["trigger", "trigger"]
    bell.post(tfc.run("applied", at=tfc.ago(seconds=-130)))
    drain(bell)
    assert not pagerduty.alerts
