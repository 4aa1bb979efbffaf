"""Without Redis a gateway stays ready and sends on its own, and Redis catches up afterwards."""

import pytest

from harness import eventually, tfc


class Down:
    def begin(self, redis):
        redis.kill()

    def end(self, redis):
        redis.start()


class Frozen:
    def begin(self, redis):
        redis.freeze()

    def end(self, redis):
        redis.thaw()


class Wiped:
    def begin(self, redis):
        redis.flush()
        redis.kill()

    def end(self, redis):
        redis.start()


class OutOfMemory:
    def begin(self, redis):
        redis.call("CONFIG", "SET", "maxmemory", 1)

    def end(self, redis):
        redis.call("CONFIG", "SET", "maxmemory", 0)


class Loading:
    def begin(self, redis):
        redis.call("EVAL", "for i = 1, 2000 do redis.call('SET', i, ARGV[1] .. i) end", 0, "x" * 99)
        redis.call("SAVE")
        redis.kill()
        redis.arguments = ["--appendonly", "no", "--key-load-delay", "50000",
                           "--loading-process-events-interval-bytes", "1024",
                           "--rdbcompression", "no"]
        redis.start(loading=True)

    def end(self, redis):
        redis.arguments = []
        redis.restart()


OUTAGES = pytest.mark.parametrize("outage", [Down(), Frozen(), Wiped(), OutOfMemory(), Loading()],
                                  ids=lambda outage: type(outage).__name__)


def paging(pagerduty, **keys):
    return {"destinations": {"oncall": pagerduty.destination(rate="off", **keys)},
            "rules": [{"match": {"kind": "run.failed"}, "to": "oncall"}]}


def wait_until_settled(redis, *gateways):
    """Until nothing is queued anywhere, so that what PagerDuty has then is final."""
    eventually(lambda: not any(bell.queued() for bell in gateways) and not redis.queued(),
               "the queues to empty")


@OUTAGES
@pytest.mark.parametrize("at_start", [False, True], ids=["running", "at_start"])
def test_a_page_goes_out_in_an_outage_and_resolves_after_it(gateway, redis, pagerduty, outage,
                                                            at_start):
    bell = gateway(paging(pagerduty), redis=redis, start=False)
    if not at_start:
        bell.start().wait_for_log("redis reachable")
    outage.begin(redis)
    if at_start:
        bell.start()

    failure = tfc.run("errored")
    assert bell.post(failure).json == {"accepted": 1, "duplicates": 0}
    assert bell.post(failure).json == {"accepted": 0, "duplicates": 1}
    assert bell.get("/readyz").status == 200
    bell.wait_for_log("accepted", spooled="true")
    pagerduty.wait(1)

    outage.end(redis)
    wait_until_settled(redis, bell)
    assert pagerduty.alerts
    bell.post(tfc.run("applied"))
    wait_until_settled(redis, bell)
    assert len(pagerduty.pages) == 1 and not pagerduty.alerts


@OUTAGES
def test_a_problem_that_begins_and_ends_in_an_outage_resolves(gateway, redis, pagerduty, outage):
    bell = gateway(paging(pagerduty), redis=redis)
    outage.begin(redis)
    bell.post(tfc.run("errored"))
    pagerduty.wait(1)
    bell.post(tfc.run("applied"))
    outage.end(redis)
    wait_until_settled(redis, bell)
    assert pagerduty.pages and not pagerduty.alerts


def test_a_page_from_before_is_resolved_by_a_success_in_the_outage(gateway, redis, pagerduty):
    bell = gateway(paging(pagerduty), redis=redis)
    bell.post(tfc.run("errored"))
    wait_until_settled(redis, bell)
    redis.kill()
    bell.post(tfc.run("applied"))
    redis.start()
    wait_until_settled(redis, bell)
    assert pagerduty.actions.count("trigger") == 1 and not pagerduty.alerts


def test_a_flush_stops_nothing(gateway, redis, pagerduty):
    bell = gateway(paging(pagerduty), redis=redis)
    bell.post(tfc.run("errored"))
    wait_until_settled(redis, bell)
    redis.flush()
    bell.post(tfc.run("errored"))
    pagerduty.wait(2)
    bell.post(tfc.run("applied"))
    wait_until_settled(redis, bell)
    assert pagerduty.actions == ["trigger", "trigger", "resolve"]


@pytest.mark.parametrize("success_comes", ["in_the_outage", "before_the_replay"])
def test_a_killed_gateway_has_its_page_resolved_by_a_success_at_another(
        gateway, redis, pagerduty, success_comes):
    first, second = (gateway(paging(pagerduty), redis=redis) for _ in range(2))
    redis.kill()
    first.post(tfc.run("errored"))
    pagerduty.wait(1)
    first.kill()
    if success_comes == "before_the_replay":
        redis.start()
    second.post(tfc.run("applied"))
    if success_comes == "in_the_outage":
        redis.start()
    wait_until_settled(redis, second)
    first.start()
    wait_until_settled(redis, first, second)
    assert len(pagerduty.pages) == 1 and not pagerduty.alerts


def test_with_pagerduty_down_too_a_failure_that_is_over_pages_nobody(gateway, redis, pagerduty):
    bell = gateway(paging(pagerduty), redis=redis)
    redis.kill()
    pagerduty.down()
    bell.post(tfc.run("errored"))
    redis.start()
    bell.post(tfc.run("applied"))
    eventually(lambda: [line for line in bell.logged("accepted", kind="run.applied")
                        if "spooled" not in line], "Redis to learn of the success")
    bell.wait_for_log("dropped")
    pagerduty.up()
    wait_until_settled(redis, bell)
    assert set(pagerduty.actions) == {"resolve"}


def test_a_resolve_that_waited_in_redis_does_not_close_a_newer_page(gateway, redis, pagerduty):
    bell = gateway(paging(pagerduty), redis=redis)
    bell.post(tfc.run("errored"))
    wait_until_settled(redis, bell)
    pagerduty.always(lambda request: 500 if request["event_action"] == "resolve" else None)
    bell.post(tfc.run("applied"))
    bell.wait_for_failure()
    redis.kill()
    bell.post(tfc.run("errored"))
    pagerduty.wait(2)
    pagerduty.recover()
    redis.start()
    wait_until_settled(redis, bell)
    assert len(pagerduty.pages) == 1 and pagerduty.alerts


def test_a_page_that_was_given_up_but_may_have_arrived_is_resolved(gateway, redis, pagerduty):
    bell = gateway(paging(pagerduty, retry={"give_up": "300ms"}), redis=redis)
    redis.kill()
    pagerduty.always(lambda request: pagerduty.answer(request) and 504)
    bell.post(tfc.run("errored"))
    bell.wait_for_log("dead")
    pagerduty.recover()
    redis.start()
    bell.post(tfc.run("applied"))
    wait_until_settled(redis, bell)
    assert pagerduty.pages and not pagerduty.alerts


def test_what_was_sent_in_an_outage_is_not_sent_again_after_it(gateway, redis, webhook):
    rules = {"destinations": {"out": webhook.destination()}, "rules": [{"to": "out"}]}
    bell = gateway(rules, redis=redis)
    redis.kill()
    bodies = [tfc.run("errored"), tfc.run("planning"), tfc.drift()]
    for body in bodies:
        bell.post(body)
    redis.start()
    wait_until_settled(redis, bell)
    other = gateway(rules, redis=redis)
    assert [other.post(body).json["duplicates"] for body in bodies] == [1, 1, 1]
    assert len(webhook.messages) == 3


def test_turning_redis_on_keeps_the_backlog_and_the_open_problems(gateway, redis, pagerduty):
    bell = gateway(paging(pagerduty))
    for workspace in ["sent", "fails-again"]:
        bell.post(tfc.run("errored", workspace))
    pagerduty.wait(2)
    pagerduty.down()
    bell.post(tfc.run("errored", "unsent"))
    bell.post(tfc.run("errored", "ends-unsent"))
    bell.post(tfc.run("applied", "fails-again"))
    bell.stop()

    bell.write({**paging(pagerduty), "redis": redis.url})
    pagerduty.always(lambda request: 500 if request["event_action"] == "resolve" else None)
    bell.start()
    bell.post(tfc.run("applied", "ends-unsent"))
    bell.post(tfc.run("errored", "fails-again"))
    pagerduty.up()
    eventually(lambda: pagerduty.actions.count("trigger") >= 3, "the backlog to start")
    pagerduty.recover()
    wait_until_settled(redis, bell)
    assert sorted(alert["payload"]["component"] for alert in pagerduty.alerts.values()) == [
        "fails-again", "sent", "unsent"]

    for workspace in ["sent", "unsent", "fails-again"]:
        bell.post(tfc.run("applied", workspace))
    wait_until_settled(redis, bell)
    assert not pagerduty.alerts


def test_turning_redis_off_keeps_what_the_spool_was_still_to_tell_it(gateway, redis, pagerduty):
    bell = gateway(paging(pagerduty), redis=redis)
    redis.kill()
    for workspace in ["sent", "ended"]:
        bell.post(tfc.run("errored", workspace))
    pagerduty.wait(2)
    pagerduty.down()
    for workspace in ["unsent", "ended-unsent"]:
        bell.post(tfc.run("errored", workspace))
    for workspace in ["ended", "ended-unsent"]:
        bell.post(tfc.run("applied", workspace))
    bell.stop()

    bell.write({**paging(pagerduty), "redis": None})
    pagerduty.up()
    bell.start()
    eventually(lambda: not bell.queued(), "the spool to empty")
    assert sorted(alert["payload"]["component"] for alert in pagerduty.alerts.values()) == [
        "sent", "unsent"]

    for workspace in ["sent", "unsent"]:
        bell.post(tfc.run("applied", workspace))
    eventually(lambda: not pagerduty.alerts, "both alerts to be resolved")


def test_kill_9_during_a_replay_loses_no_page_and_no_resolve(gateway, redis, pagerduty):
    bell = gateway(paging(pagerduty), redis=redis)
    redis.kill()
    for number in range(40):
        bell.post(tfc.run("errored", f"ws-{number % 2}"))
        bell.post(tfc.run("applied", f"ws-{number % 2}"))
    bell.post(tfc.run("errored", "ws-1"))
    redis.start()
    eventually(lambda: len(bell.logged("accepted")) > 81, "the replay to begin")
    bell.kill()
    bell.start()
    wait_until_settled(redis, bell)
    assert [alert["payload"]["component"] for alert in pagerduty.alerts.values()] == ["ws-1"]
