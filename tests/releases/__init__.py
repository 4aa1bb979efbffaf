"""What release 0.1.0 wrote and offered, which every later build must open and still offer.

`./dev pin` writes the folder 0.1.0/, and tests/e2e/test_release_0_1_0.py reads it:

    sqlite.db.gz    the store of a gateway without Redis
    redis.json.gz   the same story on Redis, key by key, since an RDB file loads only in a Redis
                    as new as its writer
    spool.db.gz     what that gateway then took in while its Redis was down
    *.seen.json.gz  for each, what was posted, what was sent, and what the admin API showed
    interface.json  commands, flags and metrics
    conf/           the default rule file and the examples

Write them again only to add to the story, never to make a later build pass.
"""

import gzip
import json
import pathlib
import re

from harness import ROOT, run
from harness.admin import ADMIN, Admin

FIXTURES = pathlib.Path(__file__).resolve().parent / "0.1.0"
# `./dev test --all` builds it.
OLD_BINARY = ROOT / ".dev/releases/0.1.0/tfbell"

CENTURY = "36500d"
ROUTING_KEY = "0123456789abcdef0123456789abcdef"
WEBHOOKS = ["team", "lead", "night", "daily", "fleet", "stuck", "refusing"]


class Estate:
    """The rule file of the stories, and the stand-ins that it sends to."""

    def __init__(self, pagerduty, slack_api, webhook):
        self.pagerduty, self.slack, self.webhook = pagerduty, slack_api, webhook
        pagerduty.routing_key = pagerduty.new_key(ROUTING_KEY)
        webhook.secret = None  # a signature's time would be stale

    def rules(self, office, patience=CENTURY):
        def rule(name, workspace, kind, to, **keys):
            return {"name": name, "match": {"workspace": workspace, "kind": kind}, "to": to, **keys}

        webhooks = {name: self.webhook.destination(url=f"{self.webhook.origin}/{name}")
                    for name in WEBHOOKS}
        return {
            "admin": ADMIN,
            "history": CENTURY,
            "dedup": {"window": CENTURY, "repeat": CENTURY},
            "retry": {"min": "200ms", "max": "1s", "give_up": CENTURY},
            "windows": {"office": office},
            "destinations": {"oncall": self.pagerduty.destination(),
                             "chat": self.slack.destination(), **webhooks},
            "rules": [
                rule("page", "prod-*", "run.failed", "oncall"),
                rule("threads", "prod-db", "run.*", "chat"),
                rule("drift", "prod-*", "drift.detected", "team"),
                rule("nag", "approve-*", "run.needs_attention", "team", after="30m"),
                rule("escalate", "approve-*", "run.needs_attention", "lead", after=patience),
                rule("hurry", "urgent", "run.failed", "lead", after="1ms"),
                rule("remind", "forgotten", "run.failed", "team", remind="24h"),
                rule("night", "night-*", ["run.failed", "run.applied"], "night",
                     hold_until="office"),
                rule("daily", "dev-*", ["drift.detected", "run.applied"], "daily", digest="1h"),
                rule("fleet", "fleet-*", "run.failed", ["oncall", "fleet"],
                     storm={"count": 2, "within": CENTURY}),
                rule("queued", "queued-*", "run.*", "stuck"),
                rule("dead", "dead-*", "run.failed", "refusing"),
            ],
        }

    @property
    def standins(self):
        return {"pagerduty": self.pagerduty, "slack": self.slack, "webhook": self.webhook}


def read(name):
    return gzip.decompress((FIXTURES / f"{name}.gz").read_bytes())


def write(name, content):
    (FIXTURES / f"{name}.gz").write_bytes(gzip.compress(content, mtime=0))


def dump_redis(redis):
    """The commands that make every key again, as JSON with a character for each byte."""
    commands = []
    for key in sorted(redis.call("KEYS", "*")):
        if redis.call("TYPE", key) == b"hash":
            commands.append([b"HSET", key, *redis.call("HGETALL", key)])
        else:
            backwards = redis.call("ZRANGE", key, 0, -1, "WITHSCORES")[::-1]  # score, member
            commands.append([b"ZADD", key, *backwards])
    return json.dumps([[word.decode("latin-1") for word in words] for words in commands]).encode()


def load_redis(redis, dump):
    for words in json.loads(dump):
        redis.call(*(word.encode("latin-1") for word in words))


def flags_of(binary, cwd):
    """{command: its flags}, as the help gives them."""
    def listed(pattern, *arguments):
        return re.findall(pattern, run(*arguments, "--help", cwd=cwd, binary=binary).stdout)

    return {command: [flag for row in listed(r"(?m)^ +((?:-\w, )?--[\w-]+)", command)
                      for flag in row.split(", ")]
            for command in listed(r"(?m)^  (\w+)  ")}


def metrics_of(bell):
    """{name: its type}"""
    return dict(re.findall(r"(?m)^# TYPE (\w+) (\w+)", Admin(bell).scrape()))
