"""Slack with a bot token: what a reader of the channel sees."""

import pytest

from harness import Reply, eventually, tfc


@pytest.fixture
def start(gateway, slack_api):
    return lambda **rule: gateway({"destinations": {"chat": slack_api.destination()},
                                   "rules": [{"to": "chat", **rule}]}, markers=True)


def wait_until_shown(post, text):
    eventually(lambda: text in post.body["text"], f"an edit to {text}")


def test_a_run_is_one_message_even_across_a_restart(start, slack_api, store):
    bell = start()
    bell.post(tfc.run("planning", run_id="run-1"))
    bell.flush()
    bell.restart()
    bell.post(tfc.run("applying", run_id="run-1"))
    bell.post(tfc.run("applied", run_id="run-1"))
    bell.flush()
    [message] = slack_api.threads
    wait_until_shown(message, "Run applied")
    assert message.replies == []


def test_a_failure_is_broadcast_and_ends_in_its_thread(start, slack_api, store):
    bell = start()
    bell.post(tfc.run("planning", run_id="run-1"))
    bell.post(tfc.run("errored", run_id="run-1"))
    bell.post(tfc.run("applied", run_id="run-2"))
    bell.flush()
    failed, applied = slack_api.threads
    assert [reply.broadcast for reply in failed.replies] == [True, False]
    wait_until_shown(failed, "Resolved")
    assert "Run failed" in failed.versions[1]["text"], "the mark keeps the details of this edit"
    assert "Run applied" in applied.body["text"]


def test_a_deleted_message_does_not_swallow_the_failure(start, slack_api):
    bell = start()
    bell.post(tfc.run("planning", run_id="run-1"))
    bell.flush()
    slack_api.delete(slack_api.threads[0])
    bell.post(tfc.run("errored", run_id="run-1"))
    bell.flush()
    [message] = slack_api.threads
    assert "Run failed" in message.body["text"]


def test_the_next_step_of_a_deleted_message_is_posted(start, slack_api):
    bell = start()
    bell.post(tfc.run("planning", run_id="run-1"))
    bell.flush()
    slack_api.delete(slack_api.threads[0])
    bell.post(tfc.run("applied", run_id="run-1"))
    slack_api.wait_for("Run applied")
    assert len(slack_api.threads) == 1


def test_a_failure_does_not_wait_while_edits_are_throttled(start, slack_api, store):
    slack_api.edits_per_minute = 0
    bell = start()
    for step in "planning", "applying", "errored":
        bell.post(tfc.run(step, run_id="run-1"))
    bell.post(tfc.run("planning", "other"))
    assert slack_api.wait_for("failed")["reply_broadcast"]
    slack_api.wait_for("other")


def test_edits_outlast_a_new_token_and_only_the_last_is_made(gateway, slack_api, store):
    def rules():
        return {"destinations": {"chat": slack_api.destination()}, "rules": [{"to": "chat"}]}

    slack_api.always(lambda request: Reply(503) if request.path.endswith("update") else None)
    bell = gateway(rules(), markers=True)
    for step in "pending", "planning", "applying", "applied":
        bell.post(tfc.run(step, run_id="run-1"))
    bell.flush()
    bell.stop()

    slack_api.recover()
    slack_api.token += "-new"
    bell.write(rules())
    bell.start()
    [message] = slack_api.threads
    wait_until_shown(message, "Run applied")
    assert len(message.versions) == 2


def test_refused_blocks_go_again_as_text(start, slack_api):
    bell = start(mention="U1")
    slack_api.script(slack_api.error("invalid_blocks"))
    bell.post(tfc.run("errored", message="<!channel> @here"))
    [message] = slack_api.wait(1)
    assert message["attachments"] == []
    assert "robin" in message["text"]
    assert slack_api.pings(message) == {"U1"}
