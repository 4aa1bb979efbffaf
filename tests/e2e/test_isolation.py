"""A destination that hangs, refuses or stalls hurts only itself."""

import contextlib
import os
import socket

import pytest

from harness import BINARY, Reply, eventually, tfc
from harness.admin import ADMIN, Admin

FAILURES = {"match": {"kind": "run.failed"}, "to": "oncall"}
PROGRESS = {"kind": "run.planning"}


def limited(tmp_path, soft, hard):
    """The program, under these limits on file descriptors."""
    launcher = tmp_path / "launch"
    launcher.write_text(
        f"#!/bin/sh\nulimit -Sn {soft} && ulimit -Hn {hard} && exec '{BINARY}' \"$@\"\n")
    launcher.chmod(0o700)
    return launcher


def descriptors(bell):
    return len(os.listdir(f"/proc/{bell.process.pid}/fd"))


@contextlib.contextmanager
def hung_webhooks(count):
    """Destinations whose server takes connections, and never reads from one."""
    with socket.create_server(("127.0.0.1", 0), backlog=4096) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/"
        yield {f"hung-{number}": {"type": "webhook", "url": url, "timeout": "10m"}
               for number in range(count)}


def beside_a_pager(hung, pagerduty):
    return {"destinations": {**hung, "oncall": pagerduty.destination()},
            "rules": [FAILURES, {"match": PROGRESS, "to": list(hung)}]}


def test_hung_webhooks_leave_descriptors_for_hooks_and_pages(gateway, pagerduty, store, tmp_path):
    with hung_webhooks(25) as hung, contextlib.ExitStack() as senders:
        bell = gateway(beside_a_pager(hung, pagerduty), binary=limited(tmp_path, 1024, 1024))
        for number in range(130):
            bell.post(tfc.run("planning", f"workspace-{number}"))
        host, port = bell.address.split(":")
        before = descriptors(bell)
        for _ in range(300):
            senders.enter_context(socket.create_connection((host, port)))
        eventually(lambda: descriptors(bell) >= before + 290, "the connections to be accepted")

        bell.post(tfc.run("errored", "prod-db"))
        pagerduty.wait(1)
        assert not bell.logged("retry") and not bell.logged("cannot accept a connection")
        warning = bell.wait_for_log("too few file descriptors for every destination's concurrency")
        assert warning["limit"] == "1024" and int(warning["needed"]) > 25 * 128


def test_a_low_soft_limit_costs_no_concurrency(gateway, pagerduty, tmp_path):
    with hung_webhooks(3) as hung:
        bell = gateway(beside_a_pager(hung, pagerduty), binary=limited(tmp_path, 256, 4096))
        for number in range(128):
            bell.post(tfc.run("planning", f"workspace-{number}"))
        eventually(lambda: descriptors(bell) > 3 * 128, "every request to be under way")
        assert "too few file descriptors" not in bell.stderr


def test_dead_messages_give_way_to_new_events(gateway, webhook, pagerduty, store):
    bell = gateway({
        "admin": ADMIN, "max_storage": "1MiB",
        "destinations": {"gone": webhook.destination(), "oncall": pagerduty.destination()},
        "rules": [FAILURES, {"match": PROGRESS, "to": "gone"}],
    })
    pagerduty.script(400)
    bell.post(tfc.run("errored", "refused"))
    bell.wait_for_log("dead", destination="oncall")
    webhook.always(410)
    for number in range(300):  # over 2 MiB of messages
        bell.post(tfc.run("planning", f"workspace-{number % 8}", message="x" * 7000))
        if number % 10 == 9:
            bell.wait_for_log("dead", count=number + 1, destination="gone")
    bell.post(tfc.run("errored", "prod-db"))
    pagerduty.wait(1)
    assert not bell.logged("accepted", spooled="true") and not bell.logged("redis is full")

    def dead(name):
        return len(Admin(bell).items("deliveries", state="dead", destination=name))

    def dropped():
        lines = bell.logged("dead messages dropped to make room", queue="to/gone")
        return sum(int(line["count"]) for line in lines)

    eventually(lambda: dead("gone") + dropped() == 300, "each to be kept or logged")
    assert dead("gone") > 10 and dead("oncall") == 1


def test_a_backlog_that_fills_the_store_leaves_room_for_a_page_and_its_end(gateway, webhook,
                                                                           pagerduty, store):
    webhook.down()
    bell = gateway({
        "admin": ADMIN, "max_storage": "1MiB",
        "destinations": {"gone": webhook.destination(), "oncall": pagerduty.destination()},
        "rules": [FAILURES, {"to": "gone"}],
    })

    def taken_of(status):
        bodies = (tfc.run(status, "busy", message="x" * 7000) for _ in range(1000))
        return next(count for count, body in enumerate(bodies)
                    if bell.post(body, expect=None).status == 503)

    assert taken_of("planning") > 50
    # A retry that is recorded can free a page of the store, so it is filled again each time.
    eventually(lambda: taken_of("planning") == 0 and Admin(bell).metrics()["tfbell_store_up"] == 0,
               "the alarm")
    assert bell.get("/readyz").status == 200, "or a load balancer would keep the failure away"
    bell.post(tfc.run("errored", "prod-db"))
    pagerduty.wait(1)
    bell.post(tfc.run("applied", "prod-db"))
    eventually(lambda: not pagerduty.alerts, "the resolve")
    pagerduty.down()  # a page that leaves would make room again
    assert taken_of("errored") < 50, "that room is limited too"
    eventually(lambda: taken_of("errored") == 0 and bell.get("/readyz").status == 503, "its end")


def unfinished(status, body="", **headers):
    """An answer that promises more of a body than it sends."""
    return Reply(status, body, {"Content-Length": 1000, **headers})


@pytest.mark.parametrize("headers", [{}, {"Connection": "close"}], ids=["stalls", "breaks_off"])
@pytest.mark.parametrize("service", ["webhook", "pagerduty", "slack", "teams"])
def test_a_2xx_counts_as_sent_without_its_body(gateway, store, request, service, headers):
    standin = request.getfixturevalue(service)
    standin.always(unfinished(202, "o", **headers))
    bell = gateway({"destinations": {"oncall": standin.destination(timeout="10m")},
                    "rules": [FAILURES]})
    bell.post(tfc.run("errored"))
    bell.wait_for_log("sent", attempt=1)
    assert len(standin.requests) == 1


def test_a_refusal_without_its_body_is_tried_again(gateway, slack):
    """The body might have said that plain text would do."""
    slack.script(unfinished(400, Connection="close"))
    bell = gateway({"destinations": {"oncall": slack.destination()}, "rules": [FAILURES]})
    bell.post(tfc.run("errored"))
    bell.wait_for_log("sent", attempt=2)


def test_a_200_from_slacks_api_is_no_verdict_without_its_body(gateway, slack_api):
    slack_api.script(unfinished(200, '{"ok":fal'))
    bell = gateway({"destinations": {"oncall": slack_api.destination(timeout="2s")},
                    "rules": [FAILURES]})
    bell.post(tfc.run("errored"))
    assert "timed out" in bell.wait_for_log("retry", attempt=1)["reason"]
    slack_api.wait(1)
