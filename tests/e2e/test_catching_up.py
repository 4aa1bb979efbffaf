"""An outage of Redis ends as if it had not happened. test_outages.py has the kinds of outage."""

import re
import threading
import time

import pytest

from harness import PATIENCE, Reply, eventually, tfc
from harness.admin import ADMIN, Admin
from harness.redis import RedisRelay

FAILED, APPLIED = "run.failed", "run.applied"


def failures_to(standin, **keys):
    return {"admin": ADMIN, "destinations": {"out": standin.destination(rate="off")},
            "rules": [{"name": "failures", "match": {"kind": FAILED}, "to": "out", **keys}]}


def replicas(gateway, rules, redis, count=2):
    bells = [gateway(rules, redis=redis) for _ in range(count)]
    for bell in bells:
        bell.wait_for_log("redis reachable")
    return bells


def post(bell, status, *workspaces):
    """Gives the id of each run."""
    bodies = [tfc.run(status, workspace) for workspace in workspaces]
    for body in bodies:
        bell.post(body)
    return [body["run_id"] for body in bodies]


def post_refused(bell, standin, status):
    """Posts a run whose message alone gets a 500, until standin.recover()."""
    body = tfc.run(status)
    standin.always(lambda request: 500 if body["run_id"] in request.text else None)
    bell.post(body)
    bell.wait_for_failure()


def wait_for_copies(texts, *bells):
    for bell in bells:
        for text in texts:
            bell.wait_for_copy(text)


def settle(redis, *bells):
    """Until nothing is queued anywhere, not even a timer: what has been sent by then is final."""
    def idle():
        return not any(bell.queued() for bell in bells) and not redis.queued()

    eventually(lambda: idle() and idle(), "the queues to empty")  # work may move between them


def names(triggers):
    return sorted(trigger["payload"].get("component", "storm") for trigger in list(triggers))


def open_problems(bell):
    return sorted(problem["workspace"] or "storm" for problem in Admin(bell).items("problems"))


def words(webhook, workspace=tfc.WORKSPACE, path="/events"):
    """What a chat has heard of a workspace: each message's kind, or "over" if it resolves."""
    return ["over" if one["data"].get("resolves") else one["type"] for one in webhook.messages
            if one.path == path and one["data"]["workspace"] == workspace]


def last_new_word(webhook):
    """The last word at a webhook that takes even what it refuses, but no `webhook-id` twice."""
    firsts = {}
    for request in webhook.requests:
        firsts.setdefault(request.headers["webhook-id"], request)
    return ["over" if one["data"].get("resolves") else FAILED for one in firsts.values()
            if one["data"].get("resolves") or one["type"] == FAILED][-1]


def threads(slack_api, workspace):
    """Of each of a workspace's threads: whether it is marked resolved, and how many replies."""
    return [("Resolved" in thread.body["text"], len(thread.replies))
            for thread in slack_api.threads if re.search(rf"acme/{workspace}\b", thread.text)]


# Replay comes before timers

@pytest.mark.parametrize("count", [1, 2], ids=["alone", "beside_another"])
def test_a_timer_that_fell_due_does_not_page_for_what_the_spool_knows_is_over(
        gateway, redis, pagerduty, count):
    bells = replicas(gateway, failures_to(pagerduty, after="3s"), redis, count)
    post(bells[0], "errored", "mended", "broken")
    due = time.monotonic() + 3
    redis.kill()
    for _ in range(30):  # which the replay must get through first
        post(bells[-1], "planning", "mended")
    post(bells[-1], "applied", "mended")
    eventually(lambda: time.monotonic() > due, "the timers to fall due")

    redis.start()
    settle(redis, *bells)
    assert names(pagerduty.pages) == ["broken"] and pagerduty.actions == ["trigger"]


def test_nor_does_a_reload_that_makes_it_due(gateway, redis, pagerduty):
    [bell] = replicas(gateway, failures_to(pagerduty, after="1h"), redis, 1)
    post(bell, "errored", "mended", "broken")
    redis.kill()
    for _ in range(30):
        post(bell, "planning", "mended")
    post(bell, "applied", "mended")
    bell.stop()

    redis.start()
    bell.write(failures_to(pagerduty, after="1ms"))
    bell.start()
    pagerduty.wait_for("broken")
    eventually(lambda: not bell.queued() and not Admin(bell).items("deliveries"), "the replay")
    assert names(pagerduty.pages) == ["broken"]


# A trigger is repeated only where a resolve overtook it

def test_an_alert_that_a_person_has_resolved_stays_resolved(gateway, redis, pagerduty):
    first, second = replicas(gateway, failures_to(pagerduty), redis)
    runs = post(first, "errored", "before", "again") + post(second, "errored", "flapped")
    settle(redis, first, second)
    wait_for_copies(runs, first, second)
    redis.kill()
    post(first, "errored", "during", "again")
    post(second, "applied", "flapped")
    post(second, "errored", "flapped")
    eventually(lambda: pagerduty.actions.count("trigger") == 6, "the spools to page")
    pagerduty.alerts.clear()

    redis.start()
    settle(redis, first, second)
    assert pagerduty.actions.count("trigger") == 6 and not pagerduty.alerts


def test_a_page_is_sent_again_if_an_older_resolve_lands_after_it(gateway, redis, pagerduty):
    [bell] = replicas(gateway, failures_to(pagerduty), redis, 1)
    post(bell, "errored", "prod-db")
    settle(redis, bell)
    landing = threading.Event()
    pagerduty.script(lambda request: landing.wait(PATIENCE) and None)
    post(bell, "applied", "prod-db")
    pagerduty.wait_for_requests(2)
    redis.kill()
    post(bell, "errored", "prod-db")
    pagerduty.wait(2)
    landing.set()
    pagerduty.wait(3)

    redis.start()
    settle(redis, bell)
    assert pagerduty.actions == ["trigger", "trigger", "resolve", "trigger"]


@pytest.mark.parametrize("taker", [0, 1], ids=["at_the_same_replica", "at_another"])
def test_a_resolve_that_the_spool_retries_is_not_the_last_word(gateway, redis, pagerduty, taker):
    bells = replicas(gateway, failures_to(pagerduty), redis)
    wait_for_copies(post(bells[0], "errored", "prod-db"), *bells)
    settle(redis, *bells)
    # The replay would send a resolve of its own after a page that is younger than this.
    aged = time.monotonic() + 2
    eventually(lambda: time.monotonic() > aged, "the page to age")
    pagerduty.always(lambda request: 500 if request["event_action"] == "resolve" else None)
    redis.kill()
    post(bells[0], "applied", "prod-db")
    bells[0].wait_for_failure()
    redis.start()
    bells[0].wait_for_log("accepted", kind=APPLIED, spooled=None)
    eventually(lambda: Admin(bells[taker]).get("status")["store"]["up"], "Redis to be back")
    [newer] = post(bells[taker], "errored", "prod-db")
    pagerduty.wait(2)

    pagerduty.recover()
    settle(redis, *bells)
    [alert] = pagerduty.alerts.values()
    assert newer in alert.text and pagerduty.actions == ["trigger", "trigger", "resolve", "trigger"]


def test_a_correcting_page_that_is_dropped_is_not_counted_on(gateway, redis, pagerduty):
    first, second, third = replicas(gateway, failures_to(pagerduty), redis, 3)
    story = [(bell, tfc.run(status)) for bell, status in [
        (first, "errored"), (first, "applied"),
        (second, "errored"), (second, "applied"), (third, "errored")]]
    redis.kill()
    for sent, (bell, body) in enumerate(story[2:] + story[:2], 1):
        bell.post(body)
        pagerduty.wait(sent)
        bell.wait_for_results()  # a page that is recorded after its success needs no correcting
    second.stop()
    third.stop()
    assert not pagerduty.alerts, "the oldest resolve came last"

    redis.start()
    settle(redis, first)
    pagerduty.always(500)  # so the second spool's success overtakes the page that corrects it
    second.start()
    eventually(lambda: " dropped " in first.stderr + second.stderr, "that page to be dropped")
    third.start()
    eventually(lambda: not third.queued(), "its replay")
    pagerduty.recover()
    settle(redis, first, second, third)
    assert len(pagerduty.alerts) == 1


def test_a_page_that_waited_in_redis_wakes_nobody_if_the_spool_knows_it_is_over(gateway, redis,
                                                                                pagerduty):
    [bell] = replicas(gateway, failures_to(pagerduty), redis, 1)
    pagerduty.script(Reply(429, retry_after=2))
    post(bell, "errored", "prod-db")
    bell.wait_for_failure()
    redis.kill()
    post(bell, "applied", "prod-db")
    pagerduty.wait(1)
    bell.stop()

    redis.start()
    bell.start()
    settle(redis, bell)
    assert set(pagerduty.actions) == {"resolve"}


# The last word in a chat

def test_a_chat_hears_what_it_would_have_heard_without_the_outage(gateway, redis, webhook,
                                                                  slack_api):
    # Each workspace is named for its story: failures and successes, before and in the outage.
    stories = ["f-s", "f-sf", "f-sfs", "f-f", "fs-f", "fs-s", "-fs", "-fsf", "-sf"]
    status = {"f": "errored", "s": "applied"}
    [bell] = replicas(gateway, {
        "destinations": {"all": webhook.destination(url=f"{webhook.origin}/all"),
                         "failures": webhook.destination(url=f"{webhook.origin}/failures"),
                         "threads": slack_api.destination(rate="off")},
        "rules": [{"to": "all"}, {"match": {"kind": FAILED}, "to": ["failures", "threads"]}],
    }, redis, 1)
    for story in stories:
        before, during = story.split("-")
        for letter in before + during:
            post(bell, status[letter], f"calm{story}")
        for letter in before:
            post(bell, status[letter], f"rough{story}")
    settle(redis, bell)
    redis.kill()
    for story in stories:
        for letter in story.split("-")[1]:
            post(bell, status[letter], f"rough{story}")
    eventually(lambda: len(words(webhook, "roughf-s", "/all")) == 2, "a success in the outage")
    assert words(webhook, "roughf-s", "/all") == [FAILED, "over"]

    redis.start()
    settle(redis, bell)
    for path in ("/all", "/failures"):
        assert {story: words(webhook, f"rough{story}", path) for story in stories} == {
            story: words(webhook, f"calm{story}", path) for story in stories}
    assert threads(slack_api, "roughf-s") == [(True, 1)]
    for story in stories:
        assert threads(slack_api, f"rough{story}") == threads(slack_api, f"calm{story}"), story


@pytest.mark.parametrize("waiting, overtaking, last_word", [
    ("applied", "errored", FAILED),
    ("errored", "applied", "over"),
], ids=["a_resolve", "a_failure"])
def test_what_waited_in_redis_does_not_get_the_last_word(gateway, redis, webhook, waiting,
                                                         overtaking, last_word):
    rules = failures_to(webhook)
    rules["rules"][0]["match"] = {"kind": [FAILED, APPLIED]}
    [bell] = replicas(gateway, rules, redis, 1)
    post(bell, "errored", "prod-db")
    settle(redis, bell)
    post_refused(bell, webhook, waiting)
    redis.kill()
    post(bell, overtaking, "prod-db")
    webhook.wait(2)

    redis.start()
    webhook.recover()
    settle(redis, bell)
    assert words(webhook)[-1] == last_word


def test_the_last_word_is_right_when_two_spools_each_know_half(gateway, redis, webhook):
    first, second = replicas(gateway, failures_to(webhook), redis)
    wait_for_copies(post(first, "errored", "fails-again"), first, second)
    settle(redis, first, second)
    redis.kill()
    post(first, "errored", "mended")
    post(second, "applied", "mended", "fails-again")
    post(first, "errored", "fails-again")

    redis.start()
    settle(redis, first, second)
    assert words(webhook, "mended") == [FAILED, "over"]
    assert words(webhook, "fails-again")[-1] == FAILED
    assert open_problems(first) == ["fails-again"]


@pytest.mark.parametrize("posts, last_word", [
    ([(0, 0), (1, 1)], "over"),
    ([(0, 0), (1, 1), (0, 1)], "over"),
    ([(1, 2), (0, 0), (0, 1), (0, 2)], FAILED),
    ([(0, 0), (0, 3), (1, 2), (1, 3)], "over"),
], ids=["success_elsewhere", "success_twice", "failure_twice", "resolve_twice"])
def test_a_right_last_word_does_not_pass_for_a_repeat(gateway, redis, webhook, posts, last_word):
    rules = failures_to(webhook)
    rules["rules"][0]["match"] = {"kind": [FAILED, APPLIED]}
    bells = replicas(gateway, rules, redis)
    bodies = [tfc.run(status) for status in ("errored", "applied", "errored", "applied")]
    redis.kill()
    for sent, (replica, number) in enumerate(posts, 1):
        bells[replica].post(bodies[number])
        webhook.wait(sent)

    redis.start()
    settle(redis, *bells)
    assert last_new_word(webhook) == last_word


def test_nor_is_a_retry_taken_for_the_last_word(gateway, redis, webhook):
    first, second = replicas(gateway, failures_to(webhook), redis)
    wait_for_copies(post(first, "errored", tfc.WORKSPACE), first, second)
    settle(redis, first, second)
    redis.kill()
    older_success = tfc.run("applied")
    post_refused(second, webhook, "errored")
    first.post(older_success)
    webhook.wait(2)
    webhook.recover()
    webhook.wait(3)

    redis.start()
    settle(redis, first, second)
    assert last_new_word(webhook) == FAILED


def test_an_event_that_two_spools_send_alike_has_one_id(gateway, redis, webhook):
    bells = replicas(gateway, failures_to(webhook), redis)
    redis.kill()
    body = tfc.run("errored")
    for bell in bells:
        bell.post(body)
    assert len({one.headers["webhook-id"] for one in webhook.wait(2)}) == 1


def test_a_late_failure_in_a_replay_does_not_resolve_the_page_behind_it(gateway, redis, pagerduty):
    first, second = replicas(gateway, failures_to(pagerduty), redis)
    redis.kill()
    post(first, "errored", "prod-db")
    first.wait_for_log("sent")
    post(second, "applied", "prod-db")
    post(first, "errored", "prod-db")
    first.wait_for_log("sent", count=2)
    first.stop()

    redis.start()
    settle(redis, second)
    first.start()
    settle(redis, first, second)
    assert pagerduty.actions == ["trigger", "trigger"]


# Silences and storms

def test_a_new_silence_holds_on_every_replica_and_across_a_restart(gateway, redis, pagerduty):
    first, second = replicas(gateway, failures_to(pagerduty), redis)
    silence = Admin(first).silence(workspace="quiet-*")
    wait_for_copies([silence["id"]], first, second)
    redis.kill()
    post(first, "errored", "quiet-a")
    post(second, "errored", "quiet-b")
    second.kill()
    second.start()
    post(second, "errored", "quiet-c", "loud")
    pagerduty.wait_for("loud")

    redis.start()
    eventually(lambda: not first.queued() and not second.queued(), "the replay")
    assert names(pagerduty.pages) == ["loud"]
    Admin(second).call("DELETE", f"silences/{silence['id']}")
    pagerduty.wait(4)
    assert names(pagerduty.pages) == ["loud", "quiet-a", "quiet-b", "quiet-c"]


def test_an_open_storm_goes_on_absorbing(gateway, redis, pagerduty):
    rules = failures_to(pagerduty, storm={"count": 2, "within": "1h"})
    first, second = replicas(gateway, rules, redis)
    fleet = [f"ws-{number}" for number in range(7)]
    wait_for_copies(post(first, "errored", *fleet[:3]) + ["storm.started"], first, second)
    pagerduty.wait(3)
    eventually(lambda: not Admin(first).items("deliveries"), "the sends to be recorded")
    redis.kill()
    post(first, "errored", *fleet[3:5])
    post(second, "errored", *fleet[5:])

    redis.start()
    eventually(lambda: not first.queued() and not second.queued(), "the replay")
    assert names(pagerduty.pages) == ["storm", "ws-0", "ws-1"]
    post(second, "applied", *fleet[:-1])
    eventually(lambda: not Admin(first).items("deliveries"), "the resolves")
    assert names(pagerduty.alerts.values()) == ["storm"]
    post(first, "applied", fleet[-1])
    eventually(lambda: not pagerduty.alerts, "the storm to end")
    assert len(pagerduty.pages) == 3


# A Redis that has lost data

def roll_back(redis):
    redis.arguments = ["--appendonly", "no"]  # so it loads what SAVE wrote
    redis.restart()


def empty(redis):
    redis.flush()


@pytest.mark.parametrize("lose", [roll_back, empty])
def test_lost_data_is_noticed_and_a_success_still_resolves(gateway, redis, pagerduty, lose):
    first, second = replicas(gateway, failures_to(pagerduty), redis)
    runs = post(first, "errored", "old")
    post(first, "errored", "mended-since")
    settle(redis, first, second)
    redis.call("SAVE")
    runs += post(first, "errored", "new", "quick")
    post(first, "applied", "mended-since")
    settle(redis, first, second)
    wait_for_copies(runs, first, second)
    for bell in (first, second):
        bell.wait_for_copied_end("mended-since")

    lose(redis)
    post(second, "applied", "quick")  # perhaps before anybody has noticed
    eventually(lambda: first.logged("redis lost data") + second.logged("redis lost data"),
               "`redis lost data` in a log")
    eventually(lambda: names(pagerduty.alerts.values()) == ["new", "old"], "the quick resolve")
    settle(redis, first, second)
    eventually(lambda: open_problems(first) == ["new", "old"], "the open problems to be restored")
    post(second, "applied", "old", "new")
    settle(redis, first, second)
    assert not pagerduty.alerts and pagerduty.actions.count("trigger") == 4


def test_a_loss_is_noticed_if_it_comes_just_before_the_gateway_renews_its_token(
        gateway, own, redis, pagerduty):
    losses = []

    def empty_before_a_token(request):
        if losses and re.search(rb"changed/\w+/", request):
            losses.pop()(redis)

    relay = own(RedisRelay(redis, empty_before_a_token))
    [bell] = replicas(gateway, failures_to(pagerduty), relay, 1)
    wait_for_copies(post(bell, "errored", "old"), bell)
    eventually(lambda: "vreplica/" in str(redis.call("HKEYS", "tfbell:{store}:records")), "a token")
    settle(redis, bell)

    losses.append(empty)
    post(bell, "applied", "other")
    bell.wait_for_log("redis lost data")
    eventually(lambda: open_problems(bell) == ["old"], "the open problem to be restored")


def test_a_page_that_a_rollback_queues_again_wakes_nobody_if_it_is_over(gateway, redis, pagerduty):
    [bell] = replicas(gateway, failures_to(pagerduty), redis, 1)
    post_refused(bell, pagerduty, "errored")
    redis.call("SAVE")
    pagerduty.recover()
    pagerduty.wait(1)
    post(bell, "applied", "prod-db")
    bell.wait_for_copied_end("prod-db")
    settle(redis, bell)

    roll_back(redis)
    bell.wait_for_log("redis lost data")
    settle(redis, bell)
    assert len(pagerduty.pages) == 1 and not pagerduty.alerts


def test_a_redis_that_restarts_whole_is_not_said_to_have_lost_data(gateway, redis, pagerduty):
    [bell] = replicas(gateway, failures_to(pagerduty), redis, 1)
    wait_for_copies(post(bell, "errored", "prod-db"), bell)
    settle(redis, bell)
    redis.kill()
    post(bell, "applied", "prod-db")
    redis.start()
    settle(redis, bell)
    assert not pagerduty.alerts and not bell.logged("redis lost data")


# Turning `redis` on and off

@pytest.mark.parametrize("turns", [["off", "on", "off"], ["on", "off", "on"]], ids="_".join)
def test_turning_redis_on_or_off_pages_nobody_anew_and_leaves_no_alert_open(
        gateway, redis, pagerduty, turns):
    """Each turn opens a problem that the next one closes, and one drift lasts through them all."""
    rules = failures_to(pagerduty)
    rules["rules"].append({"name": "drift", "match": {"kind": "drift.detected"}, "to": "out"})
    bell = gateway(rules, start=False)
    for number, turn in enumerate(turns):
        bell.write({**rules, "redis": redis.url if turn == "on" else None})
        bell.start()
        bell.post(tfc.drift("lasting"))
        post(bell, "errored", f"ws-{number}")
        post(bell, "applied", f"ws-{number - 1}")
        settle(redis, bell)
        assert pagerduty.actions.count("trigger") == number + 2
        assert names(pagerduty.alerts.values()) == open_problems(bell) == [
            "lasting", f"ws-{number}"]
        bell.stop()
