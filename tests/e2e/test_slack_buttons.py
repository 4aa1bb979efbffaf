"""Slack's buttons, and the Socket Mode connection that their clicks come through."""

import json
import re
import urllib.parse

import pytest
import yaml

from harness import ROOT, SECRET, Reply, SlackApp, SlackWebhook, Tinyproxy, eventually, tfc
from harness.admin import ADMIN, Admin
from harness.slack_app import buttons_of

RUN = "tfc:acme:prod-db:run"


@pytest.fixture
def app(own):
    return own(SlackApp())


def rules(destinations, **more):
    return {"admin": ADMIN, "destinations": destinations,
            "rules": [{"match": {"min_severity": "warning"}, "to": list(destinations)}], **more}


def buttons(admin):
    return admin.get("status")["destinations"][0]["buttons"]


def wait_for_connection(admin):
    eventually(lambda: buttons(admin) == {"connected": True, "error": None}, "the connection")


def test_a_click_stops_the_escalation_of_a_gateway_with_no_port(
        gateway, app, tfc_api, pagerduty, webhook):
    def with_escalation(after):
        return {"listen": "off", "admin": ADMIN, "external_url": "https://bell.example.com/",
                "log": "debug", "sources": {"tfc": tfc_api.source(poll="200ms")},
                "destinations": {"oncall": pagerduty.destination(), "chat": app.destination(),
                                 "lead": webhook.destination()},
                "rules": [{"match": {"kind": "run.failed"}, "to": ["oncall", "chat"]},
                          {"name": "escalate", "match": {"kind": "run.failed"}, "after": after,
                           "to": "lead"}]}

    workspaces = [tfc_api.workspace("prod-db"), tfc_api.workspace("unattended")]
    bell = gateway(with_escalation("1h"))
    bell.wait_for_log("polled")
    for workspace in workspaces:
        workspace.run("errored")
    pagerduty.wait(2)
    message = app.wait_for("prod-db")
    assert list(buttons_of(message.json)) == ["Acknowledge", "Resolve"]
    link = re.search(r"<https://bell.example.com/#problem=([^|]*)\|", message.text)[1]
    assert link == urllib.parse.quote(RUN, safe="")

    app.click(message.json, "Acknowledge")
    app.click(message.json, "Acknowledge")
    bell.wait_for_log("click refused")
    assert "Acknowledged by ada (U0ADA)" in app.wait_for("Acknowledged").text
    assert pagerduty.wait(3)[2]["event_action"] == "acknowledge"

    bell.reload(with_escalation("1ms"))
    webhook.wait()
    admin = Admin(bell)
    eventually(lambda: not admin.items("deliveries"), "the queues to empty")
    assert [one["data"]["workspace"] for one in webhook.messages] == ["unattended"]
    assert len(pagerduty.messages) == 3 and app.opened == 1
    admin.call("DELETE", f"problems/{RUN}/ack")
    assert webhook.wait(2)[1]["data"]["workspace"] == "prod-db"


def test_a_button_acts_only_on_what_its_message_showed(gateway, app):
    admin = Admin(gateway(rules({"chat": app.destination()})))
    admin.gateway.post(tfc.run("errored"))
    first = app.wait()[0].json
    admin.gateway.post(tfc.run("errored"))
    second = app.wait(2)[1].json
    assert "has changed since" in app.whisper_after(first, "Resolve")
    assert app.whisper_after(second, "Resolve") == "Resolved."
    assert "no longer open" in app.whisper_after(second, "Resolve")
    eventually(lambda: app.threads[0].body.get("blocks") == [], "the buttons to go")

    admin.gateway.post(tfc.run("errored"))
    eventually(lambda: len(app.threads) == 2)
    for label in ("Acknowledge", "Resolve"):
        assert "a newer one" in app.whisper_after(first, label)
    [problem] = admin.items("problems")
    assert not problem["acknowledged"]


def test_drift_is_accepted_from_a_webhooks_message_by_those_who_may(gateway, app, own):
    hook = own(SlackWebhook())
    chat = hook.destination(app_token=app.app_token, api_url=app.url, may_act=["U0BOB"])
    admin = Admin(gateway(rules({"chat": chat}, sources={
        "tfc": {"type": "tfc", "secret": SECRET}, "agents": {"type": "agent", "secret": SECRET}})))
    admin.gateway.post(tfc.drift("only-a-count"))
    assert "Accept for a week" not in buttons_of(hook.wait()[0].json)
    admin.gateway.post(
        {"type": "drift.detected", "data": {"organization": "acme", "workspace": "prod-db",
                                            "resources": [{"address": "aws_instance.a"}]}},
        "agents", secret=None, headers={"Authorization": f"Bearer {SECRET}"})
    message = hook.wait(2)[1].json

    assert "may_act" in app.whisper_after(message, "Accept for a week", "U0ADA")
    assert len(admin.items("problems")) == 2
    assert "Accepted" in app.whisper_after(message, "Accept for a week", "U0BOB")
    hook.wait_for("Accepted by bob (U0BOB)")
    assert [problem["workspace"] for problem in admin.items("problems")] == ["only-a-count"]


def test_a_teams_storm_has_its_runbook_and_can_be_acknowledged(gateway, app):
    admin = Admin(gateway({
        "admin": ADMIN,
        "teams": {"web": {"match": {"workspace": "web-*"}, "vars": {
            "people": ["U0ADA"], "wiki": "https://wiki.example.com/web?a=b"}}},
        "destinations": {"chat": app.destination(may_act="{{team.people}}")},
        "rules": [{"name": "all", "match": {"kind": "run.failed"}, "to": "chat",
                   "runbook": "{{team.wiki}}", "storm": {"count": 1, "within": "1h"}}]}))
    for workspace in ("web-1", "web-2"):
        admin.gateway.post(tfc.run("errored", workspace))
    storm = app.wait_for(":storm")
    assert "<https://wiki.example.com/web?a=b|Runbook>" in storm.text
    assert "You have it" in app.whisper_after(storm.json, "Acknowledge")
    assert admin.items("acks")[0]["problem"].endswith(":storm")


def test_an_app_answers_only_for_what_its_destinations_were_told(gateway, app, own):
    other = own(SlackApp())
    admin = Admin(gateway({**rules({"chat": app.destination(), "other": other.destination()}),
                           "rules": [{"to": "chat"}]}))
    admin.gateway.post(tfc.run("errored"))
    message = app.wait()[0].json
    assert "app_token" in other.whisper_after(message, "Resolve")
    value = buttons_of(message)["Resolve"]["value"]
    assert "Nothing was done" in other.whisper_after(
        message, "Resolve", value=value.replace('"chat"', '"other"'))
    for changes in ({"value": "{"}, {"value": None}, {"action_id": "snooze"},
                    {"value": re.sub(r'"revision":\d+', '"revision":0', value)}):
        app.click(message, "Resolve", **changes)
    admin.gateway.wait_for_log("click refused", count=6)
    assert len(admin.items("problems")) == 1


def test_replicas_take_each_others_clicks_and_say_when_the_store_is_down(gateway, app, redis):
    shared = rules({"chat": app.destination(), "dev": app.destination(channel="#dev")})
    first = gateway(shared, redis=redis)
    app.wait_for_socket()
    first.post(tfc.run("errored"))
    message = app.wait(2)[0].json
    second = gateway(shared, redis=redis)
    for socket in (app.wait_for_socket(2), app.sockets[0]):
        app.click(message, "Acknowledge", socket=socket)
    eventually(lambda: first.logged("click refused") + second.logged("click refused"))
    eventually(lambda: first.logged("clicked") + second.logged("clicked"))

    first.stop()
    eventually(lambda: len(app.sockets) == 1)
    redis.kill()
    assert "Press the button again" in app.whisper_after(message, "Resolve")
    assert app.opened == 2


def test_it_connects_again_however_the_socket_ends(gateway, app):
    admin = Admin(gateway(rules({"chat": app.destination()})))
    admin.gateway.post(tfc.run("errored"))
    message = app.wait()[0].json
    endings = [lambda socket: socket.cut(), lambda socket: socket.hang_up(),
               lambda socket: socket.send(b"\x83\x00"),  # an opcode that does not exist
               lambda socket: socket.send(b"\x81\x7f" + (2 << 20).to_bytes(8, "big")),
               lambda socket: socket.send({"type": "disconnect", "reason": "link_disabled"})]
    for number, end in enumerate(endings, 1):
        admin.gateway.wait_for_log("slack connected", count=number)
        end(app.wait_for_socket(number))
    admin.gateway.wait_for_log("slack connected", count=len(endings) + 1)
    assert "turn Socket Mode on" in admin.gateway.stderr

    # The old socket serves until the new one is greeted.
    old, hello, app.greeting = app.wait_for_socket(6), app.greeting, None
    old.send(b"\x81\x01{")
    old.send({"type": "disconnect", "reason": "warning"})
    new = app.wait_for_socket(7)
    message["padding"] = "é" * 70000
    assert "You have it" in app.whisper_after(message, "Acknowledge", socket=old)
    assert buttons(admin)["connected"]
    new.send(hello)
    eventually(lambda: app.sockets == [new] and b"Ping" in new.pongs)
    assert app.whisper_after(message, "Resolve") == "Resolved."


def test_a_socket_that_is_silent_or_never_greets_is_given_up(gateway, app):
    hello, app.greeting = app.greeting, None
    bell = gateway(rules({"chat": app.destination(timeout="500ms")}))
    bell.wait_for_log("slack connection failed", reason="Slack did not say hello")
    app.greeting = hello
    bell.wait_for_log("slack connected")
    before = len(bell.logged("slack connection failed", reason="the server has stopped answering"))
    app.deaf = True
    bell.wait_for_log("slack connection failed", before + 1,
                      reason="the server has stopped answering")


def test_the_status_says_why_it_is_not_connected_and_a_reload_mends_it(gateway, app):
    admin = Admin(gateway(rules({"chat": app.destination(app_token="xapp-1-revoked")})))
    assert "invalid_auth" in eventually(lambda: buttons(admin)["error"])
    assert admin.metrics()['tfbell_slack_connected{destination="chat"}'] == 0
    assert not admin.get("status")["trouble"], "pages still go, so the heartbeat must too"

    app.always(Reply(200, {"ok": True, "url": f"{app.address}/link/?ticket=s3cret"}))
    eventually(lambda: "HTTP 401" in buttons(admin)["error"])
    app.recover()
    admin.gateway.reload(rules({"chat": app.destination()}))
    wait_for_connection(admin)
    admin.gateway.reload(rules({"chat": app.destination(app_token=None)}))
    eventually(lambda: not app.sockets)
    assert not re.search("xapp|s3cret|ticket", admin.gateway.stderr)


def test_it_goes_through_a_proxy_and_never_leaves_tls(gateway, own, ca, tmp_path):
    app, plain, proxy = own(SlackApp(ca.issue())), own(SlackApp()), own(Tinyproxy(tmp_path))
    address, app.address = app.address, plain.address
    admin = Admin(gateway(rules({"chat": app.destination()}, ca_file=ca.file),
                          env={"HTTPS_PROXY": proxy.url}))
    eventually(lambda: buttons(admin)["error"] == "the socket's address is not wss://")
    app.address = address
    admin.gateway.post(tfc.run("errored"))
    message = {**app.wait()[0].json, "padding": "x" * 70000}
    assert app.whisper_after(message, "Resolve") == "Resolved."
    assert proxy.carried(app.listener)


@pytest.mark.parametrize("keys, complaint", [
    ({"may_act": "U0ADA"}, 'need "app_token"'),
    ({"app_token": "xapp-1", "may_act": []}, "is empty"),
    ({"app_token": "xapp-1", "may_act": ["@ada"]}, "ids of users"),
    ({"app_token": "xoxb-1"}, "starts with xapp-"),
    ({"app_token": "xapp-1", "flavor": "mattermost"}, "no Socket Mode")])
def test_a_slip_in_the_keys_is_named(tfbell, keys, complaint):
    text = json.dumps(rules({"chat": {"type": "slack", "url": "http://127.0.0.1:1/", **keys}}))
    assert complaint in tfbell("check", "-c", "-", stdin=text, expect=1).stderr


def test_the_manifest_turns_on_what_buttons_need():
    manifest = yaml.safe_load((ROOT / "conf/slack/manifest.yaml").read_text())
    assert manifest["oauth_config"]["scopes"]["bot"] == ["chat:write"]
    assert manifest["settings"]["socket_mode_enabled"]
    assert manifest["settings"]["interactivity"]["is_enabled"]
