"""A destination that is down or refuses: its fallback gets a copy, and nothing is left open."""

from harness import HANG, Smtp, WebhookReceiver, eventually, tfc
from harness.admin import ADMIN, Admin


def paging(pagerduty, backup, after="300ms", **keys):
    oncall = pagerduty.destination(rate="off", fallback={"to": "backup", "after": after}, **keys)
    return {"destinations": {"oncall": oncall, "backup": backup},
            "rules": [{"match": {"kind": "run.failed"}, "to": "oncall"}]}


def test_an_overdue_page_is_copied_with_the_reason_and_both_get_its_end(
        gateway, pagerduty, webhook, store):
    pagerduty.always(503)
    bell = gateway(paging(pagerduty, webhook.destination(), "1s"))
    bell.post(tfc.run("errored"))
    copy = webhook.wait(1)[0]["fallback"]
    assert copy["instead_of"] == "oncall" and "still unsent after 1s" in copy["reason"]

    pagerduty.recover()
    pagerduty.wait(1)
    bell.post(tfc.run("applied"))
    pagerduty.wait(2)
    webhook.wait(2)
    assert pagerduty.actions == ["trigger", "resolve"]
    assert webhook.kinds == ["run.failed", "run.applied"]


def test_a_page_that_was_never_tried_is_copied_too(gateway, pagerduty, webhook, store):
    pagerduty.always(HANG)
    bell = gateway(paging(pagerduty, webhook.destination(), concurrency=1, timeout="1m"))
    bell.post(tfc.run("errored", "first"))
    bell.post(tfc.run("errored", "second"))
    webhook.wait(2)
    assert len(pagerduty.wait_for_requests(1)) == 1
    assert sorted(event["workspace"] for event in webhook.events) == ["first", "second"]


def test_a_page_that_is_sent_in_time_is_not_copied(gateway, pagerduty, webhook, store):
    bell = gateway(paging(pagerduty, webhook.destination(), "3s"))
    bell.post(tfc.run("errored", "punctual"))
    bell.wait_for_log("sent")
    pagerduty.down()
    bell.post(tfc.run("errored", "overdue"))
    webhook.wait_for("overdue")
    assert [event["workspace"] for event in webhook.events] == ["overdue"]


def test_a_page_that_is_refused_for_good_is_copied_at_once(gateway, pagerduty, webhook, store):
    bell = gateway(paging(pagerduty, webhook.destination(), "1h", routing_key="0" * 32))
    bell.post(tfc.run("errored"))
    assert "400" in webhook.wait(1)[0]["fallback"]["reason"]
    bell.wait_for_log("dead", destination="oncall")


def test_a_page_that_is_given_up_is_copied_at_once(gateway, pagerduty, webhook, store):
    pagerduty.down()
    bell = gateway(paging(pagerduty, webhook.destination(), "1h", retry={"give_up": "300ms"}))
    bell.post(tfc.run("errored"))
    assert "gave up" in webhook.wait(1)[0]["fallback"]["reason"]


def test_all_that_waits_behind_a_refusal_is_copied_at_once(gateway, webhook, own, store):
    backup = own(WebhookReceiver())
    webhook.always(503)
    out = webhook.destination(fallback={"to": "backup", "after": "1h"})
    bell = gateway({"destinations": {"out": out, "backup": backup.destination()},
                    "rules": [{"to": "out"}]})
    for workspace in ["down"] * 100 + ["refused"] * 3:
        bell.post(tfc.run("planning", workspace))
    webhook.always(lambda request: 401 if request["data"]["workspace"] == "refused" else 503)
    assert all("401" in copy["fallback"]["reason"] for copy in backup.wait(3))
    bell.post(tfc.run("errored", "refused"))
    backup.wait(4)
    assert [event["workspace"] for event in backup.events] == ["refused"] * 4


def test_all_that_a_refused_login_holds_up_is_copied_at_once(gateway, webhook, own, ca, store):
    smtp = own(Smtp("starttls", ca.issue(), ("bell", "right")))
    mail = smtp.destination(username="bell", password="wrong",
                            fallback={"to": "backup", "after": "1h"})
    bell = gateway({"ca_file": ca.file, "retry": {"max": "1h"}, "rules": [{"to": "mail"}],
                    "destinations": {"mail": mail, "backup": webhook.destination()}})
    for workspace in "aabbc":
        bell.post(tfc.run("errored", workspace))
    webhook.wait(5)
    bell.post(tfc.run("errored", "during-the-pause"))
    assert "535" in webhook.wait(6)[5]["fallback"]["reason"]


def test_a_refusal_ends_with_its_message(gateway, webhook, pagerduty, store):
    webhook.always(401)
    out = webhook.destination(retry={"give_up": "300ms"}, fallback={"to": "oncall", "after": "1h"})
    bell = gateway({"destinations": {"out": out, "oncall": pagerduty.destination(rate="off")},
                    "admin": ADMIN, "rules": [{"to": "out"}]})
    bell.post(tfc.run("errored"))
    bell.wait_for_log("dead")
    eventually(lambda: not Admin(bell).items("deliveries"), "its death to be recorded")
    webhook.recover()
    webhook.script(500, 500)
    bell.post(tfc.drift())
    bell.wait_for_log("sent", destination="out")
    assert len(bell.logged("fallback")) == 1


def test_a_copy_goes_no_further(gateway, pagerduty, webhook, own, store):
    third = own(WebhookReceiver())
    pagerduty.down()
    webhook.always(410)
    rules = paging(pagerduty, webhook.destination(fallback={"to": "third", "after": "100ms"}))
    rules["destinations"]["third"] = third.destination()
    rules["rules"].append({"match": {"kind": "drift.detected"}, "to": "backup"})
    bell = gateway(rules)
    bell.post(tfc.run("errored"))
    bell.wait_for_log("dead", destination="backup", instead_of="oncall")
    bell.post(tfc.drift())
    third.wait(1)
    assert third.kinds == ["drift.detected"]


def test_a_copy_is_made_after_kill_9(gateway, pagerduty, webhook, store):
    pagerduty.down()
    bell = gateway(paging(pagerduty, webhook.destination(), "1s"))
    bell.post(tfc.run("errored"))
    bell.kill()
    bell.start()
    assert webhook.wait(1)[0]["fallback"]["instead_of"] == "oncall"


def test_a_copy_made_without_redis_gets_its_end_too(gateway, pagerduty, webhook, redis):
    pagerduty.down()
    bell = gateway(paging(pagerduty, webhook.destination()), redis=redis)
    redis.kill()
    bell.post(tfc.run("errored"))
    webhook.wait(1)
    redis.start()
    bell.post(tfc.run("applied"))
    eventually(lambda: {"run.applied", "problem.resolved"} & set(webhook.kinds), "the end")


def test_a_copy_of_what_is_over_pages_nobody(gateway, pagerduty, webhook, store):
    webhook.down()
    bell = gateway({
        "destinations": {"out": webhook.destination(fallback={"to": "oncall", "after": "2s"}),
                         "oncall": pagerduty.destination(rate="off")},
        "rules": [{"match": {"kind": "run.failed"}, "to": "out"}],
    })
    bell.post(tfc.run("errored"))
    bell.post(tfc.run("applied"))
    bell.wait_for_log("fallback", kind="run.failed")
    bell.post(tfc.run("errored", "still-failing"))
    pagerduty.wait_for("still-failing")
    assert [alert["payload"]["component"] for alert in pagerduty.alerts.values()] == [
        "still-failing"]


def test_the_copy_of_an_old_resolve_does_not_end_a_new_page(gateway, pagerduty, webhook):
    bell = gateway({
        "destinations": {"out": webhook.destination(fallback={"to": "oncall", "after": "2s"}),
                         "oncall": pagerduty.destination(rate="off")},
        "rules": [{"match": {"actor": "ann"}, "to": "oncall", "stop": True},
                  {"match": {"kind": "run.failed"}, "to": "out"}],
    })
    bell.post(tfc.run("errored"))
    bell.wait_for_log("sent", destination="out")
    webhook.down()
    bell.post(tfc.run("applied"))
    bell.post(tfc.run("errored", actor="ann"))
    bell.post(tfc.run("errored", "the-last-copy"))
    pagerduty.wait_for("the-last-copy")
    assert not bell.logged("fallback", kind="run.applied")
    assert "prod-db" in [alert["payload"]["component"] for alert in pagerduty.alerts.values()]


def test_no_failing_trigger_follows_its_resolve(gateway, pagerduty, webhook, store):
    pagerduty.always(lambda request: 500 if request["event_action"] == "trigger" else None)
    bell = gateway(paging(pagerduty, webhook.destination(), "1h"))
    bell.post(tfc.run("errored"))
    bell.wait_for_failure()
    bell.post(tfc.run("applied"))
    pagerduty.wait(1)
    assert pagerduty.actions == ["resolve"] and bell.wait_for_log("dropped")


def test_a_resolve_ignores_give_up(gateway, pagerduty, webhook, store):
    bell = gateway(paging(pagerduty, webhook.destination(), "1h", retry={"give_up": "300ms"}))
    bell.post(tfc.run("errored"))
    bell.wait_for_log("sent")
    pagerduty.down()
    bell.post(tfc.run("applied"))
    bell.post(tfc.run("errored", "younger"))
    bell.wait_for_log("dead")
    bell.wait_for_log("retry", count=len(bell.logged("retry")) + 2)
    pagerduty.up()
    eventually(lambda: not pagerduty.alerts, "the resolve")
    assert len(bell.logged("dead")) == 1
