"""The destinations' part: a webhook that gets every event, and a PagerDuty."""

import asyncio
import collections
import contextlib
import dataclasses
import json
import re
import time

from . import wire


@dataclasses.dataclass
class Attempt:
    replica: int
    time: float
    opens: bool  # it says that the workspace is failing
    closes: bool  # it says that this is over
    answered: bool


class Receiver:
    """Serves /REPLICA/audit and /REPLICA/oncall. `mood` has, for each, "429", "500" or "silent".

    A silent destination takes the message and does not say so.
    """

    def __init__(self) -> None:
        self.mood: dict[str, str] = {}
        # By destination and workspace, however they were answered.
        self.attempts: dict[tuple[str, str], list[Attempt]] = collections.defaultdict(list)
        # By destination and run, those that were taken.
        self.receipts: dict[tuple[str, str], list[Attempt]] = collections.defaultdict(list)
        self.failing: set[tuple[str, str]] = set()  # destination and workspace, by the last word
        # The same for a webhook that drops what it has had under that `webhook-id`.
        self.failing_by_id: set[str] = set()
        self._ids: set[bytes] = set()
        self.endings = 0  # the webhook's "it is over", which puts its last word right

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(*wire.BROKEN, asyncio.CancelledError):
            while True:
                head, body = await wire.read_message(reader)
                _, replica, destination, *_ = head.split()[1].decode().split("/")
                mood = self.mood.get(destination)
                read = read_page if destination == "oncall" else read_event
                workspace, run_id, opens, closes = read(json.loads(body))
                attempt = Attempt(int(replica), time.time(), opens, closes, mood is None)
                self.attempts[destination, workspace].append(attempt)
                if mood in ("429", "500"):
                    pause = {"Retry-After": 1} if mood == "429" else {}
                    writer.write(wire.message(f"HTTP/1.1 {mood} No", pause))
                    continue

                if opens:
                    self.failing.add((destination, workspace))
                elif closes:
                    self.failing.discard((destination, workspace))
                if destination == "audit":
                    self._take_unless_repeated(head, workspace, attempt)
                if run_id:
                    self.receipts[destination, run_id].append(attempt)
                elif destination == "audit":
                    self.endings += 1
                if mood is None:
                    writer.write(wire.message("HTTP/1.1 202 Accepted", {}))

    def _take_unless_repeated(self, head: bytes, workspace: str, attempt: Attempt) -> None:
        identity = re.search(rb"\r\nwebhook-id: (\S+)", head)[1]
        if identity in self._ids:
            return
        self._ids.add(identity)
        if attempt.opens:
            self.failing_by_id.add(workspace)
        elif attempt.closes:
            self.failing_by_id.discard(workspace)


# Each gives the workspace, the run if the message is a run's own, and whether it opens and closes.

def read_event(body: dict) -> tuple[str, str | None, bool, bool]:
    event = body["data"]
    return (event["workspace"], None if body["type"] == "problem.resolved" else event["run_id"],
            body["type"] == "run.failed" and "late" not in event.get("labels", {}),
            bool(event.get("resolves")))


def read_page(body: dict) -> tuple[str, str | None, bool, bool]:
    opens = body["event_action"] == "trigger"
    run_id = body["links"][0]["href"].rsplit("/", 1)[1] if opens else None
    return body["dedup_key"].split(":")[2], run_id, opens, not opens
