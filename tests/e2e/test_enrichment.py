"""What the API adds to a webhook's event, and that it never costs an alert."""

import concurrent.futures
import contextlib
import datetime
import http.server
import json
import threading

import pytest

from harness import PATIENCE, RELEASE_BINARY, SECRET, Reply, eventually, tfc
from harness.tfc_model import error_log, plan_json

MIB = 1024 * 1024
PRINT = {"type": "stdout", "format": "json"}
WITHOUT_API = {"tfc": {"type": "tfc", "secret": SECRET}}


@pytest.fixture
def rule_file(tfc_api, pagerduty, webhook):
    """By default `out` gets everything, and `oncall` the failures of workspaces tagged prod."""
    def make(rules=None, api=None, **keys):
        return {
            "sources": {"tfc": tfc_api.source(**{"poll": "off", **(api or {})})},
            "destinations": {"out": PRINT, "oncall": pagerduty.destination(),
                             "hook": webhook.destination()},
            "rules": rules or [{"to": "out"},
                               {"match": {"kind": "run.failed", "tag": "prod"}, "to": "oncall"}],
            **keys,
        }

    return make


@pytest.fixture
def database(tfc_api):
    return tfc_api.workspace("prod-db", project="data", tags=["prod"], bindings={"team": "db"})


def printed(bell, count=1):
    eventually(lambda: len(bell.printed) >= count, f"{count} printed events")
    return bell.printed[count - 1]


def shown(bell, body):
    """Posts the body, and gives its event as `out` got it."""
    before = len(bell.printed)
    bell.post(body)
    return printed(bell, before + 1)


# The facts

def test_a_run_gains_what_its_webhook_lacks(gateway, rule_file, tfc_api, store):
    tfc_api.project("data", bindings={"cost": "42"})
    workspace = tfc_api.workspace("prod-db", project="data", tags=["prod"],
                                  bindings={"team": "db"}, pool=tfc_api.pool("on-prem"))
    bell = gateway(rule_file())
    run = workspace.run("applying", counts=(1, 2, 3), targets=["aws_db.main"]).to("errored")
    event = shown(bell, run.webhook)
    assert (event["project"], event["tags"]) == ("data", ["cost:42", "prod", "team:db"])
    assert (event["phase"], event["counts"]) == ("apply", {"add": 1, "change": 2, "destroy": 3})
    assert event["labels"] == {"pool": "on-prem", "targeted": "true"}
    assert bell.post(run.webhook).json == {"accepted": 0, "duplicates": 1}
    assert (len(tfc_api.requests), len(tfc_api.blobs.requests)) == (2, 0)
    bell.wait_for_log("duplicate")
    assert len(bell.logged("accepted")) == 1


def test_an_older_server_gives_what_it_has(gateway, rule_file, tfc_api, database):
    tfc_api.older = True
    event = shown(gateway(rule_file()), database.run("errored").webhook)
    assert (event["project"], event["tags"], event["labels"]) == ("data", ["prod"], {})


def test_a_rule_raises_severity_by_the_destroy_count(gateway, rule_file, database):
    bell = gateway(rule_file([{"match": {"min_destroy": 10}, "severity": "critical"},
                              {"to": "out"}]))
    assert shown(bell, database.run("planned", counts=(0, 0, 12)).webhook)["severity"] == "critical"
    assert shown(bell, database.run("planned", counts=(0, 0, 1)).webhook)["severity"] == "warning"


def test_only_a_failed_apply_alerts_with_or_without_its_excerpt(
        gateway, rule_file, tfc_api, database, webhook):
    error = error_log("Quota exceeded", "\n".join(f"Line {n} of a long tale." for n in range(40)))
    bell = gateway(rule_file(
        [{"match": {"kind": "run.failed", "phase": "apply", "tag": "prod"}, "to": "hook"}],
        api={"excerpts": True}), markers=True)

    def fail_twice():
        applying = database.run("applying", log=error).to("errored")
        for body in database.run("errored", log=error).webhooks + applying.webhooks:
            bell.post(body)
        bell.flush("hook")
        return applying

    run = fail_twice()
    [event] = webhook.events
    assert event["url"].endswith(run.id)
    assert event["labels"]["error"].startswith("Error: Quota exceeded\nLine 0")
    assert 400 < len(event["labels"]["error"]) <= 500

    tfc_api.down()
    run = fail_twice()
    [_, event] = webhook.events
    assert event["run_id"] == run.id
    assert event["labels"] == {"incomplete": "no run facts, error text: the API did not answer"}


def test_a_mask_holds_in_every_destination_and_in_the_store(
        gateway, rule_file, database, slack, smtp, teams, pagerduty, webhook, store):
    rules = rule_file(api={"excerpts": True, "mask": [r"/hunter2-\w{40}/"]})
    rules["destinations"].update(chat=slack.destination(), mail=smtp.destination(),
                                 teams=teams.destination())
    bell = gateway({**rules, "rules": [{"to": list(rules["destinations"])}],
                    "log": {"level": "debug"}})
    secret = "hunter2-" + "x" * 40
    # A cut that came first would leave the start of the second one.
    log = error_log(f"Login {secret} refused", "." * 400 + secret)
    event = shown(bell, database.run("errored", log=log).webhook)
    assert event["labels"]["error"] == f"Error: Login *** refused\n{'.' * 400}***"
    texts = [inbox.wait()[0].text for inbox in (slack, smtp, teams, pagerduty, webhook)]
    assert all("Login" in text and "hunter2" not in text for text in texts)

    bell.stop()
    stored = b"".join(file.read_bytes() for file in bell.data_dir.iterdir())
    stored += store.redis.everything_written() if store.redis else b""
    assert b"Login ***" in stored
    for private in ("hunter2", "blob-secret"):
        assert private.encode() not in stored and private not in bell.stderr


def test_a_mask_that_runs_past_its_limits_drops_the_excerpt(gateway, rule_file, database):
    bell = gateway(rule_file(api={"excerpts": True, "mask": ["/(a+)+$/"]}))
    labels = shown(bell, database.run("errored", error="a" * 60 + "!").webhook)["labels"]
    assert labels == {"incomplete": "no error text: a pattern of api.mask ran past its limits"}


def test_a_failed_assessment_says_why(gateway, rule_file, database):
    bell = gateway(rule_file(api={"excerpts": True, "mask": ["/key-\\d+/"]}))
    event = shown(bell, database.assess(error="Expired: key-123").webhook)
    assert event["labels"] == {"error": "Expired: ***", "cause": "Expired: …"}


def test_a_waiting_run_says_what_is_at_stake(gateway, rule_file, database, slack):
    rules = rule_file([{"match": {"min_cost": 100}, "to": "chat"}, {"to": "out"}])
    rules["destinations"]["chat"] = slack.destination()
    bell = gateway(rules, markers=True)
    assert shown(bell, database.run("planned", cost="-250.0").webhook)["labels"] == {
        "cost_change": "-250.00"}
    event = shown(bell, database.run("planned", counts=(1, 0, 12), cost="120.504",
                                     commit="c0ffee1" * 5, pull_request=42).webhook)
    assert event["title"] == "Run needs attention in acme/prod-db: 12 to destroy"
    bell.flush()
    [message] = slack.messages
    assert "+$120.50" in message.text and "/acme/infra/pull/42|Pull request 42>" in message.text


STOPS = {"good": "passed", "mild": "advisory", "strict": "mandatory"}


def test_a_run_names_the_policy_or_task_that_stopped_it(gateway, rule_file, tfc_api, database):
    bell = gateway(rule_file([{"to": "out", "always": True}]))
    for details, words in (
            ({"tasks": STOPS}, "run task strict"), ({"policies": STOPS}, "policy strict"),
            ({"sentinel": STOPS}, "policy strict"),
            ({"tasks": STOPS, "policies": STOPS}, "policy strict, run task strict")):
        event = shown(bell, database.run("planned", **details).to("errored").webhook)
        assert event["labels"] == {"stopped_by": words}
        assert event["title"] == f"Run failed in acme/prod-db: stopped by {words}"
    event = shown(bell, database.run("policy_override", policies=STOPS).webhook)
    assert event["labels"] == {"stopped_by": "policy strict"}

    asked = len(tfc_api.requests)
    event = shown(bell, database.run("errored", tasks={"good": "passed"}, sentinel=STOPS).webhook)
    assert (event["labels"], len(tfc_api.requests)) == ({}, asked + 1)


def test_a_trial_plan_opens_and_closes_nothing(gateway, rule_file, tfc_api, database, pagerduty):
    bell = gateway(rule_file(), markers=True)
    event = shown(bell, database.run("errored", saved=True).webhook)
    assert (event["kind"], event["title"]) == ("other", "Trial plan in acme/prod-db: errored")
    shown(bell, database.run("errored", at=tfc.ago(seconds=5)).webhook)
    assert shown(bell, database.run("planned_and_finished", saved=True).webhook)["resolves"] == []
    saved = database.run("planned_and_saved", saved=True)
    assert shown(bell, saved.to("confirmed").to("applying").to("applied").webhook)["resolves"]
    bell.flush()
    assert pagerduty.actions == ["trigger", "resolve"]


@pytest.mark.parametrize("real_failure", [False, True])
def test_a_page_for_what_proves_to_be_a_trial_is_taken_back(
        gateway, rule_file, tfc_api, database, pagerduty, real_failure):
    bell = gateway(rule_file(), markers=True)
    if real_failure:
        shown(bell, database.run("errored", at=tfc.ago(minutes=1)).webhook)
    tfc_api.fail("runs/", Reply(503))
    assert shown(bell, database.run("errored", saved=True).webhook)["kind"] == "run.failed"
    pagerduty.wait(1 + real_failure)
    tfc_api.recover()
    bell.wait_for_log("reroute")
    bell.flush()
    assert len(pagerduty.alerts) == real_failure


def test_an_estimate_needs_attention_only_if_its_run_waits(gateway, rule_file, database):
    bell = gateway(rule_file())
    run = database.run("planning").to("cost_estimated", waits=False)
    estimate = tfc.run("cost_estimated", run_id=run.id, trigger="run:cost_estimated")
    assert shown(bell, estimate)["kind"] == "other"
    assert shown(bell, run.to("cost_estimated").webhook)["kind"] == "run.needs_attention"
    checked = tfc.run("policy_checked", run_id=database.run("policy_checked").id,
                      trigger="run:policies_checked")
    assert shown(bell, checked)["kind"] == "run.needs_attention"


# Drift

def test_drift_has_names_or_else_its_count(gateway, rule_file, tfc_api, database):
    bell = gateway(rule_file([{"to": "out", "always": True}]))
    event = shown(bell, database.assess(["aws_db.main", "aws_vpc.main"]).webhook)
    assert [one["address"] for one in event["resources"]] == ["aws_db.main", "aws_vpc.main"]
    assert (event["counts"]["drifted"], event["labels"]) == (2, {})
    assert "plan-secret" not in bell.stdout

    bell.reload(rule_file([{"to": "out"}], api={"token": tfc_api.token("organization")}))
    for count in range(3, 8):
        event = shown(bell, database.assess(count).webhook)
        assert (event["resources"], event["counts"]["drifted"]) == ([], count)
        assert event["labels"] == {
            "incomplete": "no resources: not found, or the token may not read it"}
    assert len(tfc_api.asked("json-output")) == 1 + 2


def test_an_unreadable_plan_leaves_the_count(gateway, rule_file, database):
    event = shown(gateway(rule_file()), database.assess(2, plan=b'{"format_version": "1.').webhook)
    assert (event["kind"], event["counts"]["drifted"]) == ("drift.detected", 2)
    assert "unreadable" in event["labels"]["incomplete"]


def test_ignore_drift_sees_the_resources(gateway, rule_file, tfc_api, database):
    bell = gateway(rule_file(ignore_drift=[{"attribute": "tags"}]))
    bell.post(database.assess({"aws_db.main": ["tags"]}).webhook)
    assert bell.wait_for_log("accepted", kind="drift.cleared").to == []
    event = shown(bell, database.assess({"aws_db.main": ["tags"], "aws_vpc.a": ["cidr"]}).webhook)
    assert [one["address"] for one in event["resources"]] == ["aws_vpc.a"]
    assert event["counts"]["drifted"] == 1

    # Two more were counted than the plan names.
    partial = tfc_api.workspace("other").assess(3, plan=plan_json({"aws_db.main": ["tags"]}))
    assert shown(bell, partial.webhook)["counts"]["drifted"] == 2


def test_drift_that_proves_all_ignored_is_taken_back(
        gateway, rule_file, tfc_api, database, pagerduty, webhook):
    bell = gateway(rule_file([{"match": {"drift": True}, "to": ["oncall", "hook"]}],
                             ignore_drift=[{"attribute": "tags"}]))
    tfc_api.fail("json-output", Reply(503))
    bell.post(database.assess({"aws_db.main": ["tags"]}).webhook)
    webhook.wait()
    tfc_api.recover()
    webhook.wait(2), pagerduty.wait(2)
    assert webhook.kinds == ["drift.detected", "drift.cleared"]
    assert pagerduty.actions == ["trigger", "resolve"]


def test_drift_that_passed_for_a_repeat_is_sent_once_it_proves_new(
        gateway, rule_file, tfc_api, database):
    bell = gateway(rule_file())
    shown(bell, database.assess(["aws_db.main"]).webhook)
    tfc_api.fail("json-output", Reply(503))
    bell.post(database.assess(["aws_vpc.main"]).webhook)
    assert bell.wait_for_log("accepted", count=2)["withheld"] == "out:repeat"
    tfc_api.recover()
    assert printed(bell, 2)["resources"][0]["address"] == "aws_vpc.main"


class LargePlan(http.server.BaseHTTPRequestHandler):
    """Serves 64 MiB, with the one change at the end, and rests halfway until it may go on."""

    def do_GET(self):
        entry = plan_json(["aws_instance.web"])["resource_changes"][0]
        entry["change"].update(actions=["no-op"], before={f"key{n}": "v" * 20 for n in range(40)})
        filler = (json.dumps(entry) + ",").encode()
        half = filler * (32 * MIB // len(filler))
        head, opening, tail = json.dumps(plan_json(["aws_db.main"])).encode().partition(
            b'"resource_changes": [')
        self.send_response(200)
        self.end_headers()
        with contextlib.suppress(ConnectionError):  # after 5 s the gateway starts anew
            self.wfile.write(head + opening + half)
            self.server.halfway.set()
            self.server.go_on.wait(PATIENCE)
            self.wfile.write(half + tail)


@pytest.fixture
def large_plan():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), LargePlan) as server:
        server.halfway, server.go_on = threading.Event(), threading.Event()
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.go_on.set()
        server.shutdown()


def test_a_large_plan_takes_little_memory_and_holds_nothing_up(
        gateway, rule_file, tfc_api, database, large_plan):
    link = f"http://127.0.0.1:{large_plan.server_port}/plan"
    tfc_api.fail("json-output", Reply(307, headers={"Location": link}))
    bell = gateway(rule_file([{"match": [{"resource": "aws_db.main"}, {"kind": "run.failed"}],
                               "to": "out"}]), binary=RELEASE_BINARY)
    bell.post(database.assess(1).webhook)
    assert large_plan.halfway.wait(PATIENCE)
    assert shown(bell, tfc_api.workspace("other").run("errored").webhook)["kind"] == "run.failed"
    large_plan.go_on.set()
    assert [one["address"] for one in printed(bell, 2)["resources"]] == ["aws_db.main"]
    print(f"peak memory: {bell.memory('VmHWM') / MIB:.1f} MiB")
    assert bell.memory("VmHWM") < 32 * MIB


# A slow or dead API

def test_a_hanging_api_delays_a_backlog_once_and_facts_follow(
        gateway, rule_file, tfc_api, database, pagerduty):
    bell = gateway(rule_file(), markers=True)
    tfc_api.hang()
    runs = [database.run("errored") for _ in range(20)]  # at 5 s each, beyond a test's patience
    for run in runs:
        bell.post(run.webhook)
    assert "did not answer in time" in printed(bell, 20)["labels"]["incomplete"]
    assert not pagerduty.messages

    tfc_api.recover()
    bell.wait_for_log("reroute", count=20)
    bell.flush()
    assert pagerduty.actions == ["trigger"]  # older failures are no news the second time
    assert [event["run_id"] for event in bell.printed] == [run.id for run in runs]


def test_last_known_facts_outlive_a_restart_and_are_not_routed_twice(
        gateway, rule_file, tfc_api, database, store):
    rules = [{"to": "out"}, {"match": {"tag": "team:web"}, "to": "hook"}]
    other = tfc_api.workspace("other", bindings={"team": "db"})
    bell = gateway(rule_file(rules))
    for workspace in (database, other):
        shown(bell, workspace.run("planning").webhook)
    tfc_api.down()
    bell.restart()
    event = shown(bell, database.run("planning").webhook)
    assert (event["project"], event["tags"]) == ("data", ["prod", "team:db"])
    shown(bell, other.run("planning").webhook)

    other.bindings["team"] = "web"
    tfc_api.up()
    assert bell.wait_for_log("reroute", workspace="other").to == ["hook"]
    eventually(lambda: len(tfc_api.asked("prod-db")) == 2, "the second lookup")
    bell.stop()
    assert not bell.logged("reroute", workspace="prod-db")


def test_late_facts_page_nobody_for_what_is_over(
        gateway, rule_file, tfc_api, database, pagerduty):
    bell = gateway(rule_file())
    tfc_api.fail("workspaces", Reply(503))
    shown(bell, database.run("errored", at=tfc.ago(minutes=1)).webhook)
    shown(bell, database.run("applied").webhook)
    tfc_api.recover()
    again = bell.wait_for_log("reroute", kind="run.failed")
    assert (again.to, again["late"]) == ([], "true")


def test_a_message_that_waits_for_its_window_outlives_a_second_routing(
        gateway, rule_file, tfc_api, database):
    start = datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(hours=5)
    window = {"from": f"{start:%H}:00", "to": f"{start:%H}:30", "zone": "UTC"}
    bell = gateway(rule_file([{"name": "by day", "hold_until": "day", "to": "out"}],
                             windows={"day": window}))
    tfc_api.down()
    bell.post(database.run("errored").webhook)
    bell.wait_for_log("accepted", withheld="out:held")
    tfc_api.up()
    bell.wait_for_log("reroute", withheld="out:held")
    bell.reload(rule_file([{"name": "by day", "to": "out"}]))
    assert printed(bell)["kind"] == "run.failed"


@pytest.mark.parametrize("details", [{"targets": ["aws_db.main"]}, {"refresh_only": True}])
def test_a_success_resolves_nothing_before_a_second_look(
        gateway, rule_file, tfc_api, database, pagerduty, details):
    bell = gateway(rule_file(), markers=True)
    shown(bell, database.run("errored", at=tfc.ago(minutes=1)).webhook)
    tfc_api.script(Reply(503))
    assert shown(bell, database.run("applied", **details).webhook)["resolves"] == []
    bell.flush()
    assert pagerduty.actions == ["trigger"]

    tfc_api.down()
    assert shown(bell, database.run("applied").webhook)["resolves"]
    pagerduty.wait(2)
    assert pagerduty.actions == ["trigger", "resolve"]


def test_800_failures_get_their_facts_within_the_rate_limit(gateway, rule_file, tfc_api):
    bodies = [one.run("applying", counts=(0, 0, 2)).to("errored").webhook
              for one in tfc_api.workspaces(800, tags=["prod"])]
    bell = gateway(rule_file([{"match": {"tag": "prod", "phase": "apply", "min_destroy": 2},
                               "to": "out"}]))
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(bell.post, bodies))
    bell.wait_for_log("sent", count=800)
    assert len({event["workspace"] for event in bell.printed}) == 800
    print(f"{len(tfc_api.requests)} requests, {tfc_api.throttled} of them throttled")
    assert len(tfc_api.requests) < 600


# Durability

def test_kill_9_between_the_answer_and_the_decision(gateway, rule_file, tfc_api, database,
                                                    pagerduty, store):
    bell = gateway(rule_file())
    tfc_api.hang()
    body = database.run("errored").webhook
    assert bell.post(body).json["accepted"] == 1
    bell.kill()
    assert not bell.logged("accepted")
    tfc_api.recover()
    bell.start()
    assert bell.post(body).json["duplicates"] == 1
    pagerduty.wait()
    assert printed(bell)["kind"] == "run.failed"
    assert len(bell.logged("accepted")) == 1


@pytest.mark.parametrize("change", ["the api goes", "redis comes"])
def test_a_backlog_outlives_a_change_of_setup(gateway, rule_file, tfc_api, database, redis, change):
    bell = gateway(rule_file())
    tfc_api.hang()
    bell.post(database.run("errored").webhook)
    bell.kill()
    assert not bell.logged("accepted")
    tfc_api.recover()
    bell.write(rule_file(redis=redis.url) if change == "redis comes"
               else rule_file(sources=WITHOUT_API))
    bell.start()
    assert printed(bell)["kind"] == "run.failed"
    eventually(lambda: bell.logged("accepted", spooled=None), "the store to have the event")


# Redis is down

BY_TAG = [{"match": {"kind": "run.failed", "tag": "prod"}, "to": ["oncall", "hook"], "stop": True},
          {"match": {"kind": "run.failed"}, "to": "out"}]


@pytest.mark.parametrize("api", ["up", "down too", "down at first"])
def test_a_page_by_tag_does_not_wait_for_redis(
        gateway, rule_file, tfc_api, database, redis, pagerduty, webhook, api):
    bell = gateway(rule_file(BY_TAG), redis=redis, markers=True)
    if api == "down too":
        bell.post(database.run("planning").webhook)
        bell.wait_for_log("accepted")
        bell.restart()
    if api != "up":
        tfc_api.down()
    redis.kill()
    bell.post(database.run("errored", at=tfc.ago(minutes=1)).webhook)
    first = bell.wait_for_log("accepted", kind="run.failed")
    assert first.to == (["out"] if api == "down at first" else ["hook", "oncall"])
    tfc_api.up()
    bell.wait_for_log("sent", destination="oncall")

    redis.start()
    bell.wait_for_log("accepted", kind="run.failed", count=2)
    webhook.wait()
    bell.post(database.run("applied").webhook)
    eventually(lambda: pagerduty.actions[-1] == "resolve", "the resolve")
    bell.flush()
    assert pagerduty.actions == ["trigger", "resolve"]
    assert webhook.kinds == ["run.failed", "run.applied"]


def test_word_of_a_spooled_page_waits_behind_its_event(
        gateway, rule_file, tfc_api, database, redis, pagerduty, webhook):
    bell = gateway(rule_file([{"match": {"kind": "run.failed"}, "to": "oncall"},
                              {"match": {"tag": "prod"}, "to": "hook"}]), redis=redis, markers=True)
    redis.kill()
    tfc_api.hang()
    bell.post(database.run("errored", at=tfc.ago(minutes=1)).webhook)
    bell.wait_for_log("sent", destination="oncall")
    redis.start()
    bell.wait_for_log("accepted", kind="run.failed", count=2)
    tfc_api.recover()
    webhook.wait()
    bell.flush()
    assert pagerduty.actions == ["trigger"]
    assert webhook.events[0]["project"] == "data"


# Beside a poller

def test_polled_drift_gains_its_resources_and_no_second_lookup(
        gateway, rule_file, tfc_api, database):
    database.assess(["aws_db.main"])
    event = printed(gateway(rule_file(api={"poll": "1s"})))
    assert (event["resources"][0]["address"], event["tags"]) == ("aws_db.main", ["prod", "team:db"])
    assert not tfc_api.asked("workspaces/prod-db")
