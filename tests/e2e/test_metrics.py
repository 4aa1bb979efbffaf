"""Metrics, the alert rules on them, and the heartbeat."""

import re
import subprocess

import pytest

from harness import ROOT, SECRET, StandIn, eventually, tfc
from harness.admin import ADMIN, Admin

ALERTS = ROOT / "conf/prometheus/alerts.yaml"


def rules_for(webhook, **keys):
    return {"admin": ADMIN, "destinations": {"out": webhook.destination()},
            "rules": [{"to": "out"}], **keys}


def promtool(*arguments, stdin=""):
    done = subprocess.run(["promtool", *arguments], input=stdin, text=True, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.needs("promtool")
def test_counters_and_gauges_follow_what_happens(gateway, webhook, store):
    webhook.script(400)
    webhook.always(503)
    bell = gateway(rules_for(webhook))
    admin = Admin(bell)
    failure = tfc.run("errored")
    for body in (failure, failure, tfc.drift()):
        bell.post(body)
    admin.wait_for_metric('tfbell_dead_deliveries{destination="out"}', 1)
    admin.wait_for_metric('tfbell_open_problems{severity="warning"}', 1)
    metrics = admin.metrics()
    for name in ('events_total{source="tfc",kind="run.failed"}', 'duplicates_total{source="tfc"}',
                 'queue_depth{destination="out"}', 'open_problems{severity="error"}', "store_up"):
        assert metrics[f"tfbell_{name}"] == 1
    assert metrics['tfbell_destination_up{destination="out"}'] == 0

    webhook.recover()
    bell.post(tfc.run("applied"))
    admin.wait_for_metric('tfbell_delivery_delay_seconds_count{destination="out"}', 2)
    admin.wait_for_metric('tfbell_queue_depth{destination="out"}', 0)
    admin.wait_for_metric('tfbell_open_problems{severity="error"}', 0)
    promtool("check", "metrics", stdin=admin.scrape())


def test_a_retired_secret_is_counted_and_a_made_up_source_is_no_label(gateway, webhook):
    def with_secrets(*secrets):
        return rules_for(webhook, sources={"tfc": {"type": "tfc", "secret": list(secrets)}})

    bell = gateway(with_secrets("the-new-token", SECRET))
    admin = Admin(bell)
    bell.post(tfc.run("errored"))
    assert admin.metrics()['tfbell_refusals_total{source="tfc",status="401"}'] == 0
    bell.reload(with_secrets("the-new-token"))
    bell.post(tfc.run("errored"), expect=401)
    bell.post(tfc.run("errored"), "made-up", expect=404)
    assert {name: count for name, count in admin.metrics().items() if "refusals" in name} == {
        'tfbell_refusals_total{source="tfc",status="400"}': 0,
        'tfbell_refusals_total{source="tfc",status="401"}': 1,
        'tfbell_refusals_total{source="",status="404"}': 1}


def test_what_the_listener_refuses_unread_is_counted(gateway, webhook):
    bell = gateway(rules_for(webhook))
    bell.post(bytes(2 << 20), expect=413)
    assert Admin(bell).metrics()['tfbell_refusals_total{source="",status="413"}'] == 1


def test_the_refusals_of_a_new_source_start_at_zero(gateway, webhook):
    bell = gateway(rules_for(webhook))
    bell.reload(rules_for(webhook, sources={"new": {"type": "tfc", "secret": SECRET}}))
    metrics = Admin(bell).metrics()
    assert [metrics[f'tfbell_refusals_total{{source="new",status="{status}"}}']
            for status in (400, 401)] == [0, 0]


def test_a_rule_file_that_does_not_load_shows_until_it_does(gateway, webhook):
    bell = gateway(rules_for(webhook))
    admin = Admin(bell)
    bell.reload(rules_for(webhook, rules=[{"to": "nowhere"}]), expect="reload failed")
    assert admin.metrics()["tfbell_last_reload_successful"] == 0
    assert "nowhere" in admin.get("status")["rule_file"]["error"]
    bell.reload(rules_for(webhook))
    assert admin.metrics()["tfbell_last_reload_successful"] == 1


def test_metrics_answer_without_redis(gateway, webhook, redis):
    bell = gateway(rules_for(webhook), redis=redis)
    admin = Admin(bell)
    admin.wait_for_metric("tfbell_redis_up", 1)
    redis.kill()
    bell.post(tfc.drift())
    metrics = admin.metrics()
    assert (metrics["tfbell_redis_up"], metrics["tfbell_store_up"]) == (0, 1)
    assert metrics["tfbell_spool_backlog"] > 0
    assert not any("open_problems" in name for name in metrics)
    for name in set(re.findall(r"tfbell_\w+", ALERTS.read_text())):
        assert f"# TYPE {name} " in admin.scrape()


@pytest.mark.needs("promtool")
def test_the_alert_rules_fire_when_they_should():
    promtool("check", "rules", ALERTS)
    promtool("test", "rules", ROOT / "tests/prometheus/alerts_test.yaml")


def beating(webhook, switch, **keys):
    return rules_for(webhook, heartbeat={"url": f"{switch.origin}/ping", "every": "50ms", **keys})


def assert_stopped(bell, switch, cause):
    """Returns how many pings there were by then."""
    assert cause in bell.wait_for_log("heartbeat stopped")["reason"]
    assert cause in Admin(bell).get("status")["trouble"]
    return len(switch.requests)


def test_the_heartbeat_stops_while_a_message_is_stuck(gateway, webhook, own, store):
    switch = own(StandIn())
    bell = gateway(beating(webhook, switch))
    switch.wait_for_requests(2)
    webhook.always(503)
    bell.post(tfc.run("errored"))
    pings = assert_stopped(bell, switch, "out has had a message waiting")
    webhook.wait_for_requests(len(webhook.requests) + 3)  # several beats
    assert len(switch.requests) == pings and len(bell.logged("heartbeat stopped")) == 1

    webhook.recover()
    bell.wait_for_log("heartbeat resumed")
    assert len(switch.requests) > pings


def test_the_heartbeat_stops_while_a_destination_refuses(gateway, webhook, own):
    switch = own(StandIn())
    bell = gateway(beating(webhook, switch, stuck_after="1h"))
    webhook.script(400)
    bell.post(tfc.run("errored"))
    assert_stopped(bell, switch, "dead delivery")
    bell.post(tfc.drift())
    bell.wait_for_log("heartbeat resumed")


def test_the_heartbeat_stops_without_redis_and_needs_no_listener(gateway, webhook, own, redis):
    switch = own(StandIn())
    bell = gateway({**beating(webhook, switch), "admin": None}, redis=redis)
    switch.wait_for_requests()
    redis.kill()
    assert "store" in bell.wait_for_log("heartbeat stopped")["reason"]
    pings = len(switch.requests)
    redis.start()
    eventually(lambda: len(switch.requests) > pings)


def test_the_heartbeat_stops_while_polls_fail(gateway, webhook, own, tfc_api):
    switch = own(StandIn())
    tfc_api.workspace("prod-db")
    tfc_api.always(500)
    bell = gateway({**beating(webhook, switch), "sources": {"tfc": tfc_api.source(poll="1s")}})
    assert_stopped(bell, switch, "no poll")
    assert Admin(bell).metrics()['tfbell_poller_up{source="tfc"}'] == 0
    tfc_api.recover()
    bell.wait_for_log("heartbeat resumed")
    assert Admin(bell).metrics()['tfbell_last_poll_time_seconds{source="tfc"}'] > 0


@pytest.mark.needs("promtool")
def test_the_heartbeat_stops_when_the_api_token_is_revoked(gateway, webhook, own, tfc_api):
    switch = own(StandIn())
    tfc_api.workspace("prod-db")
    bell = gateway({**beating(webhook, switch, stuck_after="1h"),
                    "sources": {"tfc": tfc_api.source(poll="1s")}})
    tfc_api.revoke()
    assert_stopped(bell, switch, "token")
    assert Admin(bell).metrics()['tfbell_api_token_accepted{source="tfc"}'] == 0
    promtool("check", "metrics", stdin=Admin(bell).scrape())
