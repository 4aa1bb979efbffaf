"""What a message says to do next: a rule's `runbook` and `note`, and a link to the status page."""

import json

import pytest

from harness import tfc

PAGE = "https://bell.example.com/tf/"
PROBLEM = f"{PAGE}#problem=tfc%3Aacme%3Aprod-db%3Arun"
ADVICE = {"runbook": "https://wiki.example.com/my runbooks?q={{message}}",
          "note": "Ask about {{message}} first."}


def test_every_destination_has_them_beside_the_facts(
        gateway, slack, slack_api, mattermost, teams, pagerduty, webhook, smtp):
    inboxes = {"hook": slack, "bot": slack_api, "matter": mattermost, "teams": teams,
               "oncall": pagerduty, "out": webhook, "mail": smtp}
    destinations = {"text": {"type": "stdout"},
                    **{name: inbox.destination() for name, inbox in inboxes.items()}}
    bell = gateway({"external_url": PAGE, "destinations": destinations, "rules": [
        {"match": {"kind": "run.failed"}, "to": list(destinations), **advice}
        for advice in ({}, ADVICE, {"note": "Too late."})]})
    bell.post(tfc.run("errored", message="<!here> a&b", run_id="run-1"))
    bell.wait_for_log("sent", count=len(destinations))
    for text in [bell.stdout, *(inbox.wait()[0].text for inbox in inboxes.values())]:
        assert "https://wiki.example.com/my%20runbooks?q=%3C%21here%3E%20a%26b" in text
        assert PROBLEM in text and "Ask about" in text and "run-1" in text
        assert "Too late" not in text
    assert not any(chat.pings(chat.messages[0]) for chat in (slack, slack_api, mattermost))
    assert [link["text"] for link in pagerduty.messages[0]["links"]] == [
        "Open the run", "Runbook", "Status page"]

    bell.post(tfc.run("applied"))
    resolve = webhook.wait(2)[1].json
    assert resolve["status_url"] == PROBLEM and "runbook" not in resolve


def test_reminders_digests_and_storms_have_them_too(gateway, webhook):
    keys = {"after": "1ms", "digest": "100ms", "storm": {"count": 1, "within": "1h"}}
    bell = gateway({"external_url": PAGE, "destinations": {"out": webhook.destination()}, "rules": [
        {"name": key, "match": {"workspace": f"{key}-*"}, "to": "out", key: value, "note": key,
         "runbook": f"https://wiki.example.com/{key}"} for key, value in keys.items()]})
    for workspace in ("after-1", "digest-1", "storm-1", "storm-2"):
        bell.post(tfc.run("errored", workspace))
    for text in ("storm.started", "after-1", "digest-1"):
        message = webhook.wait_for(text)
        assert message["note"] in text and message["runbook"].endswith(message["note"])
        assert message["status_url"].startswith(PAGE)


@pytest.mark.parametrize("message, link", [
    ("https://wiki.example.com/a b?c=d", "https://wiki.example.com/a%20b?c=d"),
    ("HTTPS://wiki.example.com/", "HTTPS://wiki.example.com/"),
    ("javascript:alert(1)", None)])
def test_a_runbook_from_the_event_must_be_a_web_address(tfbell, tmp_path, message, link):
    (tmp_path / "rules.yaml").write_text(json.dumps({
        "destinations": {"out": {"type": "stdout"}},
        "rules": [{"to": "out", "runbook": "{{message}}"}]}))
    shown = tfbell("explain", "-c", "rules.yaml", "-",
                   stdin=json.dumps(tfc.run("errored", message=message))).stdout
    assert f"Runbook: {link}\n" in shown if link else "Runbook" not in shown


@pytest.mark.parametrize("top, rule, complaint", [
    ({}, {"runbook": "restart the agent"}, 'words go in "note"'),
    ({"external_url": "https://ada:s3cret@bell.example.com"}, {}, "takes no login")])
def test_a_slip_is_named(tfbell, top, rule, complaint):
    text = json.dumps({"destinations": {"out": {"type": "stdout"}}, **top,
                       "rules": [{"to": "out", **rule}]})
    assert complaint in tfbell("check", "-c", "-", stdin=text, expect=1).stderr
