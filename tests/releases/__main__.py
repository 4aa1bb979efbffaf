"""Has release 0.1.0 write the fixtures.

It and its Redis run under libfaketime, on a Saturday night years ago. So on any day that the tests
run, the same timers are overdue and the same records have expired, and they need no false clock.
What must last is given a century by the rule file, or else by outlast_*().
"""

import contextlib
import datetime
import json
import os
import pathlib
import shutil
import sqlite3
import struct
import subprocess
import tempfile
import time

from harness import Gateway, PagerDuty, Redis, SlackApi, WebhookReceiver, eventually, tfc
from harness.admin import Admin

from . import FIXTURES, OLD_BINARY, Estate, dump_redis, flags_of, metrics_of, write

THEN = datetime.datetime(2024, 3, 2, 3, 0, tzinfo=datetime.timezone.utc)
SECONDS_BACK = int(time.time() - THEN.timestamp())
CENTURY_MS = 36500 * 86400 * 1000
OFFICE = {"days": ["mon-fri"], "from": "08:00", "to": "19:00"}


def false_clock():
    library = subprocess.check_output(["faketime", "now", "printenv", "LD_PRELOAD"], text=True)
    # With libc's malloc in front: libfaketime and Redis's jemalloc each need the other to start.
    return {"LD_PRELOAD": f"{library.strip()} libc.so.6", "FAKETIME": f"-{SECONDS_BACK}",
            "DONT_FAKE_MONOTONIC": "1"}


class Story:
    def __init__(self, stack, folder, clock, redis=None):
        def own(thing):
            return stack.enter_context(contextlib.closing(thing))

        self.estate = Estate(own(PagerDuty()), own(SlackApi()), own(WebhookReceiver()))
        self.estate.webhook.always(
            lambda request: {"/stuck": 503, "/refusing": 400}.get(request.path))
        self.estate.pagerduty.always(lambda request: 503 if "prod-unsent" in request.text else None)
        self.bell = own(Gateway(folder, self.estate.rules(OFFICE), redis=redis, env=clock,
                                binary=OLD_BINARY)).start()
        self.admin = Admin(self.bell)
        self.posted = []

    def post(self, body):
        self.bell.post(body)
        self.posted.append(body)

    def run(self, status, *workspaces, **options):
        for workspace in workspaces:
            self.post(tfc.run(status, workspace, at=tfc.ago(seconds=SECONDS_BACK), **options))

    def drift(self, *workspaces):
        for workspace in workspaces:
            self.post(tfc.drift(workspace, at=tfc.ago(seconds=SECONDS_BACK)))

    def stop(self, name, pending, dead, **where):
        """Waits until only that many deliveries are left, notes all that was seen, and stops."""
        self.admin.wait_for_items(dead, "deliveries", state="dead", **where)
        self.admin.wait_for_items(pending, "deliveries", **where)
        seen = {
            "posted": self.posted,
            "sent": {key: [[message.path, message.json] for message in standin.messages]
                     for key, standin in self.estate.standins.items()},
            "pending": self.admin.items("deliveries", **where),
            "dead": self.admin.items("deliveries", state="dead", **where),
            "events": self.admin.items("events", **where),
        }
        if not where:
            seen.update({path: self.admin.items(path) for path in ("problems", "silences")})
        self.bell.stop()
        write(f"{name}.seen.json", json.dumps(seen, indent=1).encode())

    def keep_database(self, name):
        with contextlib.closing(sqlite3.connect(self.bell.data_dir / "tfbell.db")) as database:
            outlast_in_sqlite(database)
        write(f"{name}.db", (self.bell.data_dir / "tfbell.db").read_bytes())


def an_ordinary_night(story, name):
    story.run("planning", "prod-db", run_id="run-threaded")
    story.run("errored", "prod-db", run_id="run-threaded")
    story.run("errored", "prod-web", "prod-unsent", "urgent", "forgotten", "night-job", "dead-end")
    story.drift("prod-net", "dev-a", "dev-b")
    story.run("applied", "night-report", "dev-c")
    story.run("planned", "approve-slow", run_id="run-slow")
    story.run("planned", "approve-soon", run_id="run-soon")
    story.run("errored", *(f"fleet-{number}" for number in range(1, 6)))
    story.admin.silence("366d", workspace="prod-quiet*")
    story.run("errored", "prod-quiet")
    story.run("errored", "queued-up")
    story.run("applied", "queued-up")
    story.bell.wait_for_log("sent", destination="lead")
    story.stop(name, pending=3, dead=1)


def an_outage(story):
    story.bell.start()
    story.posted = []
    story.run("errored", "prod-api", "prod-blip", "night-outage", "queued-outage", "dead-outage")
    story.run("applied", "prod-web", "prod-blip")
    story.run("applying", "approve-soon", run_id="run-soon")
    story.drift("dev-outage")
    eventually(lambda: len(story.bell.logged("accepted", spooled="true")) == len(story.posted))
    story.stop("spool", pending=1, dead=1, spool="true")


# No setting lets a silence or a destination's memo last more than a year. These two times are all
# that 0.1.0 did not write itself.

def later_silences(record):
    [end] = [silence["end"] for silence in json.loads(record)]
    return record.replace(str(end), str(end + CENTURY_MS))


def outlast_in_sqlite(database):
    database.create_function("later_silences", 1, later_silences)
    database.execute("UPDATE records SET value = later_silences(value) WHERE key = 'silences'")
    database.execute("UPDATE records SET expires = expires + ? WHERE key LIKE 'memo/%'",
                     [CENTURY_MS])
    database.commit()


def outlast_in_redis(redis):
    records = "tfbell:{store}:records"
    silences = redis.call("HGET", records, "vsilences").decode()
    redis.call("HSET", records, "vsilences", later_silences(silences))
    for field in redis.call("HKEYS", records):
        if field.startswith(b"smemo/"):
            version, expiry, size = struct.unpack("<ddd", redis.call("HGET", records, field))
            redis.call("HSET", records, field,
                       struct.pack("<ddd", version, expiry + CENTURY_MS, size))


def main(stack, work):
    clock = false_clock()
    os.environ.update(clock)  # for redis-server
    shutil.rmtree(FIXTURES, ignore_errors=True)
    conf = OLD_BINARY.parent / "conf"
    shutil.copytree(conf / "examples", FIXTURES / "conf")
    shutil.copy(conf / "tfbell.yaml", FIXTURES / "conf")

    story = Story(stack, work / "sqlite", clock)
    an_ordinary_night(story, "sqlite")
    story.keep_database("sqlite")

    redis = stack.enter_context(contextlib.closing(Redis(work / "server"))).start()
    story = Story(stack, work / "redis", clock, redis)
    story.bell.wait_for_log("redis reachable")
    interface = {"flags": flags_of(OLD_BINARY, work), "metrics": metrics_of(story.bell)}
    (FIXTURES / "interface.json").write_text(json.dumps(interface, indent=1) + "\n")
    an_ordinary_night(story, "redis")
    outlast_in_redis(redis)
    write("redis.json", dump_redis(redis))

    redis.kill()
    an_outage(story)
    story.keep_database("spool")


with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as running:
    main(running, pathlib.Path(folder))
print(f"wrote {FIXTURES}")
