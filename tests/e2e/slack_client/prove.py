"""Slack's own client gets on with the stand-in as tfbell must. `./dev test --slack` runs this."""

import pathlib
import subprocess

from harness import PATIENCE, SlackApp, eventually

CLIENT = ["node", pathlib.Path(__file__).with_name("client.js")]
MESSAGE = {"blocks": [{"type": "actions", "elements": [
    {"type": "button", "action_id": "go", "value": "42", "text": {"text": "Go"}}]}]}


def test_it_connects_confirms_clicks_and_follows_a_refresh(own):
    app = own(SlackApp())
    with subprocess.Popen([*CLIENT, f"{app.url}/", app.app_token], stdout=subprocess.PIPE,
                          text=True) as client:
        try:
            first = app.wait_for_socket()
            app.click(MESSAGE, "Go", socket=first)
            eventually(lambda: b"Ping" in first.pongs, "a pong")
            first.send({"type": "disconnect", "reason": "refresh_requested"})
            app.click(MESSAGE, "Go", "U0BOB", socket=app.wait_for_socket(2))
        finally:
            client.kill()
        assert [line for line in client.stdout if line.startswith("click")] == [
            "click U0ADA 42\n", "click U0BOB 42\n"]


def test_it_understands_the_refusal_of_a_token(own):
    app = own(SlackApp())
    result = subprocess.run([*CLIENT, f"{app.url}/", "xapp-wrong"], capture_output=True, text=True,
                            timeout=PATIENCE)
    assert "refused invalid_auth" in result.stdout and app.opened == 0
