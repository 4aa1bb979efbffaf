"""What the gateway accepts at /hooks/SOURCE, and the event that each body becomes."""

import datetime
import json

import pytest

from harness import SECRET, tfc

MIB = 1024 * 1024


def everything_to(webhook, **more):
    return {"destinations": {"all": webhook.destination()}, "rules": [{"to": "all"}], **more}


@pytest.fixture
def bell(gateway, webhook):
    return gateway(everything_to(webhook), markers=True)


def events_of(bell, webhook, bodies):
    """Posts bodies of different workspaces, and returns their events by workspace."""
    for body in bodies:
        assert bell.post(body).json == {"accepted": 1, "duplicates": 0}
    webhook.wait(len(bodies))
    return {event["workspace"]: event for event in webhook.events}


def test_a_run_becomes_an_event_with_every_field(bell, webhook):
    body = tfc.run("errored", "prod-db", run_id="run-1", project="data", message="Grow the disk",
                   at="2024-05-06T09:08:07.000+02:00")
    assert bell.post(body).json == {"accepted": 1, "duplicates": 0}

    event = webhook.wait(1)[0]["data"]
    assert event.pop("id") == bell.wait_for_log("accepted", kind="run.failed", to="all")["event"]
    assert "prod-db" in event.pop("title")
    assert event.pop("time") in ("2024-05-06T07:08:07Z", "2024-05-06T07:08:07.000Z")
    assert event.pop("problem")
    assert not event.pop("counts") and not event.pop("labels")
    assert event == {
        "source": "tfc", "kind": "run.failed", "trigger": "run:errored", "status": "errored",
        "severity": "error", "drift": False, "organization": "acme", "project": "data",
        "workspace": "prod-db", "tags": [], "run_id": "run-1", "phase": None, "actor": "robin",
        "message": "Grow the disk", "url": body["run_url"], "resources": [], "resolves": [],
        "team": None,
    }


RUNS = [
    ("pending", "run:created", "run.created", "info"),
    ("planning", "run:planning", "run.planning", "info"),
    ("applying", "run:applying", "run.applying", "info"),
    ("planned", "run:needs_attention", "run.needs_attention", "warning"),
    ("planned", "run:pending_apply_approval", "run.needs_attention", "warning"),
    ("cost_estimated", "run:cost_estimated", "run.needs_attention", "warning"),
    ("policy_override", "run:policy_override_required", "run.needs_attention", "warning"),
    ("policy_checked", "run:policies_checked", "run.needs_attention", "warning"),
    ("a_new_status", "run:needs_attention", "run.needs_attention", "warning"),
    ("applied", "run:completed", "run.applied", "info"),
    ("planned_and_finished", "run:completed", "run.no_changes", "info"),
    ("planned_and_saved", "run:completed", "run.plan_saved", "info"),
    ("errored", "run:errored", "run.failed", "error"),
    ("errored", "run:run_errored", "run.failed", "error"),
    ("canceled", "run:errored", "run.canceled", "info"),
    ("canceled", "run:run_canceled", "run.canceled", "info"),
    ("force_canceled", "run:errored", "run.canceled", "info"),
    ("discarded", "run:errored", "run.discarded", "info"),
    ("discarded", "run:completed", "run.discarded", "info"),
    ("policy_soft_failed", "run:errored", "run.policy_failed", "warning"),
    ("policy_soft_failed", "run:policy_soft_failed", "run.policy_failed", "warning"),
    ("a_new_status", "run:a_new_trigger", "other", "info"),
]


@pytest.mark.parametrize("spelling", [dict, tfc.otf], ids=["hcp", "otf"])
def test_status_and_trigger_decide_the_kind_of_a_run(bell, webhook, spelling):
    events = events_of(bell, webhook, [spelling(tfc.run(status, f"ws-{n}", trigger=trigger))
                                       for n, (status, trigger, _, _) in enumerate(RUNS)])
    assert [tuple(events[f"ws-{n}"][key] for key in ("status", "trigger", "kind", "severity"))
            for n in range(len(RUNS))] == RUNS


def test_the_other_bodies_have_their_kinds(bell, webhook):
    cases = [
        (tfc.drift("a"), "drift.detected", "warning"),
        (tfc.check_failure("b"), "check.failed", "warning"),
        (tfc.assessment_failure("c"), "assessment.failed", "warning"),
        (tfc.destroy_reminder("d"), "workspace.destroy_reminder", "warning"),
        (tfc.destroy_result("e"), "workspace.destroy_result", "info"),
        (tfc.destroy_result("f", trigger="workspace:auto_destroy_run_results"),
         "workspace.destroy_result", "info"),
        (tfc.destroy_result("g", "errored"), "workspace.destroy_result", "error"),
        (tfc.destroy_result("h", error="It is locked"), "workspace.destroy_result", "error"),
        (tfc.workspace_event("workspace:deleted", "i"), "workspace.deleted", "warning"),
        (tfc.workspace_event("workspace:teleported", "j"), "other", "info"),
        (tfc.change_request("k"), "change_request.created", "info"),
        ({**tfc.drift("l"), "payload_version": 2}, "drift.detected", "warning"),
    ]
    events = events_of(bell, webhook, [body for body, _, _ in cases])
    assert [(event["kind"], event["severity"]) for _, event in sorted(events.items())] == [
        (kind, severity) for _, kind, severity in cases]
    assert sorted(name for name, event in events.items() if event["drift"]) == ["a", "l"]


def test_an_assessment_has_its_counts_and_links_to_the_workspace(bell, webhook):
    event = events_of(bell, webhook, [tfc.drift("prod-db", 4, checks_failed=2)])["prod-db"]
    assert event["counts"] == {"drifted": 4, "checks_failed": 2}
    assert event["url"].startswith(f"{tfc.HOST}/app/acme/workspaces/prod-db")


def test_the_phase_follows_from_what_the_run_was_seen_doing(gateway, webhook, store):
    bell = gateway({"destinations": {"all": webhook.destination()},
                    "rules": [{"match": {"kind": "run.failed"}, "to": "all"}]})
    for run_id, before in ("run-a", ["planning"]), ("run-b", ["planning", "applying"]):
        for status in [*before, "errored"]:
            bell.post(tfc.run(status, run_id=run_id))
    webhook.wait(2)
    assert [event["phase"] for event in webhook.events] == ["plan", "apply"]


def test_a_batch_of_notifications_gives_an_event_each(bell, webhook):
    body = tfc.run("planning", run_id="run-1")
    bell.post(body)
    body["notifications"] += tfc.run("errored", run_id="run-1")["notifications"]
    assert bell.post(body).json == {"accepted": 1, "duplicates": 1}
    bell.flush()
    assert webhook.kinds == ["run.planning", "run.failed"]


def test_an_event_is_never_later_than_its_arrival(bell, webhook):
    bell.post(tfc.run("errored", at=tfc.ago(days=-400)))
    time = webhook.wait(1)[0]["data"]["time"]
    assert time[:19] <= datetime.datetime.now(datetime.timezone.utc).isoformat()[:19]


def test_the_verification_request_is_answered_and_reaches_nobody(bell, webhook):
    assert bell.post(tfc.verification()).json == {"accepted": 0, "duplicates": 0}
    bell.post(tfc.run("pending"))
    bell.flush()
    assert webhook.kinds == ["run.created"]


def test_a_body_without_the_right_signature_is_refused(bell, webhook):
    forged = tfc.run("errored")
    header = "X-TFE-Notification-Signature"
    bell.post(forged, secret=None, expect=401)
    bell.post(forged, secret="another token", expect=401)
    bell.post(forged, headers={header: ""}, expect=401)
    bell.post(forged, headers={header: tfc.sign(b"another body", SECRET)}, expect=401)
    bell.post(b"{}", headers={header: tfc.sign(b"{}", SECRET)[:64]}, expect=401)
    bell.post(b"not JSON, which must not be noticed", secret="another token", expect=401)

    bell.post(tfc.run("pending"))
    bell.flush()
    assert webhook.kinds == ["run.created"]


def test_the_signature_covers_the_bytes_as_they_came(bell):
    spaced = json.dumps(tfc.run("errored", message="Größe"), indent=3).replace("\n", "\r\n")
    assert bell.post(spaced + "\r\n").json["accepted"] == 1


def test_an_insecure_source_takes_unsigned_bodies(gateway, webhook):
    bell = gateway(everything_to(webhook, sources={"otf": {"type": "tfc", "insecure": True}}))
    bell.post(tfc.otf(tfc.run("errored")), "otf", secret=None)
    assert webhook.wait(1)[0]["data"]["source"] == "otf"


def test_a_body_that_is_not_a_notification_gets_a_400_with_the_cause(bell):
    cases = [
        (b"", "empty|json"),
        (b'{"notifications": [', "json"),
        (b"[" * 100_000, "json|deep"),
        ([1, 2], "notification"),
        ({"hello": "world"}, "notification"),
        ({"notifications": "none"}, "notifications"),
        ({"payload_version": 1, "stage": "post_plan", "access_token": "test-token",
          "task_result_callback_url": f"{tfc.HOST}/callback"}, "run task"),
        ({"format_version": "1.2", "terraform_version": "1.9.0", "planned_values": {},
          "resource_changes": []}, "plan"),
        ({"apiVersion": "v1", "kind": "Event", "reason": "BackOff",
          "involvedObject": {"kind": "Pod", "name": "agent"}}, "kubernetes"),
        ({"message": {"data": "e30=", "messageId": "1"},
          "subscription": "projects/p/subscriptions/s"}, "pub/sub"),
    ]
    for body, words in cases:
        error = bell.post(body, expect=400).json["error"].lower()
        assert any(word in error for word in words.split("|")), error


def test_a_body_may_be_a_mebibyte_and_no_more(bell):
    body = json.dumps(tfc.run("errored"))
    bell.post(body.ljust(MIB + 1), expect=413)
    assert bell.post(body.ljust(MIB)).json["accepted"] == 1


def test_other_requests_get_their_statuses_as_json(bell):
    assert bell.post(tfc.run("errored"), "nobody", expect=404).json["error"]
    for path, status in ("/hooks/tfc", 405), ("/", 404), ("/healthz", 200), ("/readyz", 200):
        response = bell.get(path)
        assert (path, response.status) == (path, status)
        assert isinstance(response.json, dict)
