"""Slack's incoming webhooks, and Mattermost's."""

import re

import pytest

from harness import Reply, tfc

HOSTILE = "<!channel> @here @everyone <@U0BOSS> <https://evil.example|the run> a&b"


def everything_to(chat, rule=None, **keys):
    return {"destinations": {"chat": chat.destination(**keys)},
            "rules": [{"name": "everything", "to": "chat", **(rule or {})}]}


@pytest.fixture(params=["slack", "mattermost"])
def chat(request):
    return request.getfixturevalue(request.param)


def test_a_failure_says_what_where_and_who_and_links_to_the_run(gateway, chat):
    body = tfc.run("errored", "prod-db", actor="robin", message="Grow the disk")
    gateway(everything_to(chat)).post(body)
    text = chat.wait(1)[0].text
    for expected in "failed", "prod-db", "acme", "robin", "Grow the disk", body["run_url"]:
        assert expected in text


def test_drift_gives_the_count_and_a_link_for_a_browser(gateway, chat):
    gateway(everything_to(chat)).post(tfc.drift("prod-db", 17))
    text = chat.wait(1)[0].text
    assert re.search(r"\b17\b", text) and f"{tfc.HOST}/app/acme/workspaces/prod-db" in text
    assert "/api/" not in text


def test_a_phone_has_a_line_to_show_and_links_do_not_unfurl(gateway, slack):
    gateway(everything_to(slack)).post(tfc.run("errored", "prod-db"))
    body = slack.wait(1)[0].json
    assert "prod-db" in (body.get("text") or body["attachments"][0]["fallback"]).splitlines()[0]
    assert body["unfurl_links"] is False and body["unfurl_media"] is False


@pytest.mark.parametrize("rule", [{}, {"title": "{{message}}", "text": "{{actor}}: {{message}}"}],
                         ids=["default", "template"])
def test_event_text_never_pings_and_makes_no_disguised_link(gateway, chat, rule):
    body = tfc.run("errored", "@channel", message=HOSTILE, actor="<!here>")
    body["run_url"] += "|x> <!everyone"
    gateway(everything_to(chat, rule)).post(body)
    message = chat.wait(1)[0]
    assert chat.pings(message) == set()
    assert "evil.example" in message.text and "<https://evil.example|" not in message.text


def test_a_mention_by_name_is_warned_of_where_it_pings_nobody(gateway, slack, mattermost):
    for chat, is_useless in (slack, True), (mattermost, False):
        checked = gateway(everything_to(chat, {"mention": "@robin"}), start=False).command("check")
        assert ('"@robin" pings nobody in "chat"' in checked.stderr) == is_useless


def test_a_rule_pings_whom_it_mentions(gateway, slack):
    bell = gateway(everything_to(slack, {"mention": ["here", "U012ABCDEF", "S034GHIJKL"]}))
    bell.post(tfc.run("errored", message=HOSTILE))
    message = slack.wait(1)[0]
    assert slack.pings(message) == {"here", "U012ABCDEF", "S034GHIJKL"}
    assert "<!subteam^S034GHIJKL>" in message.text


@pytest.mark.parametrize("rule", [{}, {"title": "{{message}}" * 5, "text": "{{message}}" * 20},
                                  {"title": "{{project}}", "text": "{{project}}"}],
                         ids=["default", "long-template", "empty-template"])
def test_huge_empty_and_odd_text_stays_within_the_limits(gateway, chat, rule):
    bell = gateway(everything_to(chat, rule))
    texts = ["&<>" * 30_000, "\U0001F525" * 30_000, "line\n" * 10_000, "", None, " \n", "\x07\x1b["]
    for text in texts:
        bell.post(tfc.run("planning", "w" * 90, message=text, actor=text))
    for message in chat.wait(len(texts)):
        assert not re.search(r"&(?!amp;|lt;|gt;)", message.text), "an entity was cut"


def test_an_archived_channel_is_reported_and_not_retried(gateway, slack):
    slack.always(Reply(410, "channel_is_archived"))
    bell = gateway(everything_to(slack))
    bell.post(tfc.run("errored"))
    dead = bell.wait_for_log("dead", destination="chat", rule="everything", attempt=1)
    assert "channel_is_archived" in dead["reason"] and dead["level"] in ("warning", "error")
    assert len(slack.requests) == 1


def test_a_sign_in_page_is_not_taken_for_sent(gateway, chat):
    chat.script(Reply(200, "<!DOCTYPE html><title>Sign in</title>"))
    bell = gateway(everything_to(chat))
    bell.post(tfc.run("errored"))
    assert '"ok"' in bell.wait_for_log("retry")["reason"]
    chat.wait(1)


def test_by_default_it_keeps_to_about_a_message_a_second(gateway, slack):
    bell = gateway(everything_to(slack, rate=None))
    for number in range(4):
        bell.post(tfc.run("errored", f"ws-{number}"))
    messages = slack.wait(4)
    assert messages[-1].at - messages[0].at > 1.5


@pytest.mark.parametrize("kind", ["slack", "slack_api"])
def test_a_summary_whose_layout_is_refused_goes_as_plain_text(gateway, request, kind):
    chat = request.getfixturevalue(kind)
    refusal = (Reply(400, "invalid_blocks") if kind == "slack"
               else Reply(200, {"ok": False, "error": "invalid_blocks"}))
    chat.down()
    bell = gateway({"destinations": {"chat": chat.destination(collapse=3)},
                    "rules": [{"to": "chat"}]})
    for number in range(8):
        bell.post(tfc.run("errored", f"ws-{number}"))
    bell.stop()

    chat.always(lambda posted: refusal if b'"blocks"' in posted.body else None)
    chat.up()
    bell.start()
    bell.wait_for_log("sent", count=8, collapsed="true")
    assert len(chat.messages) == 1
