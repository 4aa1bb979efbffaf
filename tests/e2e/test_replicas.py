"""Gateways that share a Redis act as one."""

import concurrent.futures
import signal
import threading

import pytest

from harness import HANG, Redis, eventually, tfc
from harness.sentinel import Sentinel


def everything_to(standin, **keys):
    return {"destinations": {"out": standin.destination(**keys)}, "rules": [{"to": "out"}]}


def paging(pagerduty, **keys):
    return {"destinations": {"oncall": pagerduty.destination(rate="off", **keys)},
            "rules": [{"match": {"kind": "run.failed"}, "to": "oncall"}]}


def runs_at(webhook):
    return [event["run_id"] for event in webhook.events]


@pytest.fixture
def replicas(gateway, redis):
    return lambda rules: [gateway(rules, redis=redis) for _ in range(2)]


def test_an_event_that_both_replicas_get_at_once_is_delivered_once(replicas, webhook):
    pair = replicas(everything_to(webhook))
    bodies = [tfc.run("errored") for _ in range(20)]
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        for body in bodies:
            answers = pool.map(lambda bell: bell.post(body).json["accepted"], pair)
            assert sorted(answers) == [0, 1]
    bodies.append(tfc.run("applied"))
    pair[0].post(bodies[-1])
    webhook.wait_for(bodies[-1]["run_id"])
    assert runs_at(webhook) == [body["run_id"] for body in bodies]


def test_a_workspace_keeps_its_order_across_replicas_and_retries(replicas, webhook):
    pair = replicas(everything_to(webhook))
    webhook.script(*[500, None, None] * 10)
    bodies = [tfc.run("errored") for _ in range(20)]
    for number, body in enumerate(bodies):
        pair[number % 2].post(body)
    webhook.wait(20)
    assert runs_at(webhook) == [body["run_id"] for body in bodies]


def test_a_rate_is_shared(replicas, webhook):
    pair = replicas(everything_to(webhook, rate="5/s"))
    pair[0].post(tfc.run("errored", "first"))
    pair[1].post(tfc.run("errored", "second"))
    webhook.wait(2)
    began = webhook.messages[-1].at
    for number in range(12):
        pair[number % 2].post(tfc.run("errored", f"workspace-{number}"))
    # Load can only make it slower. At a rate each they would take half as long.
    assert webhook.wait(14)[-1].at - began >= 11 * 0.2 - 0.05


def test_a_page_from_one_replica_is_resolved_through_the_other(replicas, pagerduty):
    first, second = replicas(paging(pagerduty))
    first.post(tfc.run("errored"))
    second.post(tfc.run("applied"))
    pagerduty.wait(2)
    assert pagerduty.actions == ["trigger", "resolve"] and not pagerduty.alerts


def test_the_work_of_a_killed_replica_is_taken_over(gateway, redis, pagerduty):
    pagerduty.script(HANG)
    doomed = gateway(paging(pagerduty), redis=redis)
    doomed.post(tfc.run("errored"))
    pagerduty.wait_for_requests(1)
    heir = gateway(paging(pagerduty), redis=redis)
    doomed.kill()
    pagerduty.wait(1, timeout=30)
    heir.post(tfc.run("applied"))
    pagerduty.wait(2)
    assert pagerduty.actions == ["trigger", "resolve"]


@pytest.mark.parametrize("statuses, is_open", [
    (["errored", "applied"], False),
    (["errored", "applied", "errored"], True),
], ids=["trigger", "resolve"])
def test_a_send_by_a_replica_that_was_taken_for_dead_leaves_the_alert_right(
        gateway, redis, pagerduty, statuses, is_open):
    arrives = threading.Event()
    pagerduty.script(*[None] * (len(statuses) - 2), lambda request: arrives.wait(60) and None)
    stalled = gateway(paging(pagerduty, timeout="1m"), redis=redis)
    for count, status in enumerate(statuses, 1):
        stalled.post(tfc.run(status))
        pagerduty.wait_for_requests(min(count, len(statuses) - 1))
    stalled.process.send_signal(signal.SIGSTOP)
    try:
        gateway(paging(pagerduty), redis=redis)
        eventually(lambda: not redis.queued(), "the other replica to take over")
        assert bool(pagerduty.alerts) == is_open
        arrives.set()
        eventually(lambda: bool(pagerduty.alerts) != is_open, "the stalled message to land")
    finally:
        stalled.process.send_signal(signal.SIGCONT)
    eventually(lambda: bool(pagerduty.alerts) == is_open, "the alert to be put right")


def test_a_failover_takes_back_nothing_that_was_acknowledged(gateway, own, tmp_path, webhook):
    sentinel = own(Sentinel(tmp_path / "redis")).start()
    webhook.down()
    bell = gateway(everything_to(webhook), redis=sentinel.setting)
    bodies = [tfc.run("errored", "before")]
    bell.post(bodies[0])

    # The first step of any failover. The old master knows nothing of it.
    sentinel.replica.call("REPLICAOF", "NO", "ONE")
    bodies.append(tfc.run("errored", "meanwhile"))
    bell.post(bodies[1])
    bell.wait_for_log("accepted", workspace="meanwhile", spooled="true")
    promoted = sentinel.replica
    sentinel.watcher.call("SENTINEL", "REMOVE", "main")
    sentinel.watcher.call("SENTINEL", "MONITOR", "main", "127.0.0.1", promoted.port, 1)
    bell.wait_for_log("redis reachable", server=f"127.0.0.1:{promoted.port}")

    webhook.up()
    for body in bodies:
        webhook.wait_for(body["run_id"])
    eventually(lambda: bell.post(bodies[1]).json["duplicates"], "the new master to know the event")


def test_a_master_that_has_lost_its_replica_is_used_again(gateway, own, tmp_path, webhook):
    sentinel = own(Sentinel(tmp_path / "redis")).start()
    bell = gateway(everything_to(webhook), redis=sentinel.setting)
    bell.wait_for_log("redis reachable")
    sentinel.replica.kill()
    assert "no replica confirmed" in bell.wait_for_log("redis out of reach")["cause"]
    bell.wait_for_log("redis reachable", count=2)


def test_a_redis_that_refuses_to_wait_is_used_with_a_warning(gateway, own, tmp_path, webhook):
    master = own(Redis(tmp_path / "master", "--repl-diskless-sync-delay", 0)).start()
    own(Redis(tmp_path / "replica", "--replicaof", "127.0.0.1", master.port)).start()
    master.call("ACL", "SETUSER", "default", "-wait")
    bell = gateway(everything_to(webhook), redis=master)
    assert "WAIT is refused" in bell.wait_for_log("redis is not durable")["cause"]
    bell.post(tfc.run("errored"))
    assert "spooled" not in bell.wait_for_log("accepted")
