"""HCP Terraform's part: workspaces whose runs fail and succeed, posted to any replica."""

import asyncio
import dataclasses
import datetime
import random
import time

from harness import SECRET, tfc
from harness.web import encode

from . import wire

MOST_RUNS = 8  # few, so that many alerts have their end checked
SENT_TWICE = 0.05  # as under two notification configurations
CONNECTIONS = 32


@dataclasses.dataclass
class Event:
    run_id: str
    workspace: str
    failed: bool
    replicas: list[int]  # it is posted to each of these, or on failure to the next
    # The replica and the time, at the start and at the end of each request.
    posts: list[tuple[int, float]] = dataclasses.field(default_factory=list)


def plan(count: int, replicas: int, chance: random.Random) -> list[list[Event]]:
    """The events of each workspace, oldest first."""
    workspaces: list[list[Event]] = []
    while count > 0:
        name = f"ws-{len(workspaces)}"
        workspaces.append([
            Event(f"run-{name}-{number}", name, chance.random() < 0.5,
                  chance.choices(range(replicas), k=1 + (chance.random() < SENT_TWICE)))
            for number in range(min(count, chance.randint(1, MOST_RUNS)))])
        count -= len(workspaces[-1])
    return workspaces


def request_for(event: Event, at: datetime.datetime) -> bytes:
    body = encode(tfc.run("errored" if event.failed else "applied", event.workspace,
                          run_id=event.run_id, at=at.isoformat(timespec="milliseconds")))
    return wire.message("POST /hooks/tfc HTTP/1.1", {
        "Host": "tfbell", "X-TFE-Notification-Signature": tfc.sign(body, SECRET)}, body)


class Client:
    """Tries until it has a 200, so that every event counts as acknowledged."""

    def __init__(self, ports: list[int]) -> None:
        self.ports = ports
        self.streams: dict[int, tuple[asyncio.StreamReader, asyncio.StreamWriter]] = {}

    async def post(self, event: Event, request: bytes, replica: int) -> None:
        while not await self._try(event, request, replica):
            replica = (replica + 1) % len(self.ports)
            await asyncio.sleep(0.05)

    async def _try(self, event: Event, request: bytes, replica: int) -> bool:
        try:
            if replica not in self.streams:
                self.streams[replica] = await asyncio.open_connection("127.0.0.1",
                                                                      self.ports[replica])
            reader, writer = self.streams[replica]
            event.posts.append((replica, time.time()))
            writer.write(request)
            try:
                return (await wire.read_message(reader))[0].split()[1] == b"200"
            finally:
                event.posts.append((replica, time.time()))
        except wire.BROKEN:
            if replica in self.streams:
                self.streams.pop(replica)[1].close()
            return False

    def close(self) -> None:
        for _, writer in self.streams.values():
            writer.close()


async def send(workspaces: list[list[Event]], ports: list[int], rate: int) -> None:
    waiting = iter(workspaces)
    long_ago = datetime.datetime.now(datetime.timezone.utc) - datetime.timedelta(hours=1)

    async def work() -> None:
        client = Client(ports)
        for events in waiting:
            for number, event in enumerate(events):
                pace = asyncio.create_task(asyncio.sleep(CONNECTIONS / rate))
                request = request_for(event, long_ago + datetime.timedelta(seconds=number))
                for replica in event.replicas:
                    await client.post(event, request, replica)
                await pace
        client.close()

    await asyncio.gather(*(work() for _ in range(CONNECTIONS)))
