"""Failures in 25 Slack channels on one token, while more edits wait than Slack allows a minute."""

import contextlib
import sys
import tempfile
import time
from pathlib import Path

from .contenders import BUILD, REDIS

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))

from harness import Gateway, Redis, SlackApi, tfc  # noqa: E402

CHANNELS = [f"team-{number}" for number in range(25)]
RUNS = [(channel, f"run-{channel}-{number}") for number in range(2) for channel in CHANNELS]


def slowest_failure(name: str) -> dict[str, float]:
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bench-", dir=BUILD)))
        slack = stack.enter_context(contextlib.closing(SlackApi()))
        slack.channels = {channel: f"C{number}" for number, channel in enumerate(CHANNELS)}
        redis = None
        if name == REDIS:
            redis = stack.enter_context(contextlib.closing(Redis(folder / "redis"))).start()
        rules = {
            "retry": None,
            "destinations": {channel: slack.destination(channel=channel, rate=None, collapse=None)
                             for channel in CHANNELS},
            "rules": [{"match": {"workspace": channel}, "to": channel} for channel in CHANNELS],
        }
        bell = Gateway(folder / "gateway", rules, redis=redis, binary=BUILD / "tfbell")
        stack.enter_context(contextlib.closing(bell)).start()

        for channel, run_id in RUNS:
            bell.post(tfc.run("pending", channel, run_id=run_id))
        slack.wait(len(RUNS))
        for step in "planning", "applying":
            for channel, run_id in RUNS:
                bell.post(tfc.run(step, channel, run_id=run_id))
        failed_at = {}
        for channel, run_id in RUNS[-len(CHANNELS):]:
            failed_at[slack.channels[channel]] = time.monotonic()
            bell.post(tfc.run("errored", channel, run_id=run_id))

        bell.wait_for_log("sent", count=3 * len(RUNS) + len(CHANNELS), timeout=300)
        shown_at = {message["channel"]: message.at for message in slack.messages
                    if message.json.get("reply_broadcast")}
        slowest = max(shown_at[channel] - at for channel, at in failed_at.items())
        return {"Slowest failure in 25 Slack channels, s": slowest}
