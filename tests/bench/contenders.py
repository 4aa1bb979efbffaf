"""The programs under load: each starts afresh in a folder of its own, and is ended by its id."""

import contextlib
import json
import os
import re
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

BUILD = Path(os.environ.get("TFBELL_BENCH_BUILD", Path(__file__).resolve().parents[2] / "build"))
WORKSPACES = 800  # as in load.c
SQLITE, REDIS, ALERTMANAGER = "tfbell, SQLite", "tfbell, Redis", "Alertmanager"


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@dataclass
class Contender:
    name: str
    folder: Path
    port: int = field(default_factory=free_port)
    sink_port: int = field(default_factory=free_port)
    processes: list[subprocess.Popen[bytes]] = field(default_factory=list)  # the router last
    posted: int = 0
    program: Path = BUILD / "tfbell"

    def spawn(self, *command: object) -> None:
        environment = {name: value for name, value in os.environ.items()
                       if not name.lower().endswith("_proxy")}
        with open(self.folder / "log", "ab") as log:
            self.processes.append(subprocess.Popen([str(word) for word in command], stdout=log,
                                                   stderr=log, env=environment, cwd=self.folder))

    def wait_until_ready(self, path: str, logged: str = "") -> None:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for _ in range(600):
            with contextlib.suppress(OSError), opener.open(f"http://127.0.0.1:{self.port}{path}"):
                if logged in (self.folder / "log").read_text():
                    return
            time.sleep(0.05)
        raise SystemExit(f"{self.name} did not start:\n{(self.folder / 'log').read_text()}")

    def cpu_seconds(self) -> list[float]:
        """Of each process and its finished children, such as Redis's rewrites."""
        fields = [Path(f"/proc/{process.pid}/stat").read_text().rsplit(")")[-1].split()
                  for process in self.processes]
        return [sum(map(int, stat[11:15])) / os.sysconf("SC_CLK_TCK") for stat in fields]

    def rss_mib(self, which: str = "VmRSS") -> float:
        status = Path(f"/proc/{self.processes[-1].pid}/status").read_text()
        return int(re.findall(rf"{which}:\s*(\d+)", status)[0]) / 1024

    def load(self, count: int, rate: int = 0, sink: bool = True) -> dict[str, float]:
        """Posts `count` new events, and fails unless each is accepted and, with a sink, arrives."""
        before = self.cpu_seconds()
        words = ["alertmanager" if self.name == ALERTMANAGER else "tfbell", self.port,
                 self.sink_port if sink else 0, self.posted, count, rate]
        finished = subprocess.run([BUILD / "bench_load", *map(str, words)], check=True,
                                  stdout=subprocess.PIPE)
        self.posted += count
        spent = [after - start for after, start in zip(self.cpu_seconds(), before)]
        result: dict[str, float] = json.loads(finished.stdout)
        if self.name == REDIS and "spooled=true" in (self.folder / "log").read_text():
            raise SystemExit("some events went past Redis, so this round says nothing about it")
        return {**result, "per_second": count / result["seconds"],
                "cpu_us": sum(spent) / count * 1e6, "own_cpu_us": spent[-1] / count * 1e6}


def rules_of(count: int) -> list[dict[str, object]]:
    """The last rule matches. Of the others, one in ten has a regular expression too."""
    patterns = [f"/^team-{n}-.*$/" if n % 10 == 0 else f"team-{n}-*" for n in range(1, count)]
    return [{"match": {"kind": "run.failed", "workspace": pattern}, "to": "sink"}
            for pattern in [*patterns, "/^prod-.*$/"]]


def estate_of(count: int, sink: str) -> dict[str, object]:
    """Each team has three destinations and its own hours, and owns an equal share of the load."""
    zones = ["Europe/Berlin", "America/New_York", "Asia/Tokyo", "Australia/Sydney"]
    return {
        "teams": {f"team{n}": {
            "projects": f"Project {n}",
            "workspaces": [f"prod-service-{number:03}" for number in range(n, WORKSPACES, count)],
            "vars": {"channel": f"#team{n}", "pager": f"{n:032x}", "zone": zones[n % len(zones)]},
        } for n in range(count)},
        "destinations": {
            "sink": {"type": "webhook", "url": sink + "{{team}}"},
            "chat": {"type": "slack", "api_url": sink, "token": "xoxb-bench",
                     "channel": "{{team.channel}}"},
            "page": {"type": "pagerduty", "url": sink, "routing_key": "{{team.pager}}"}},
        "windows": {"office": {"from": "08:00", "to": "19:00", "zone": "{{team.zone}}"}},
        "rules": [{"match": {"kind": "run.failed", "workspace": "/^prod-.*$/"}, "to": "sink"},
                  {"match": {"kind": "pool.starved"}, "to": "page"},
                  {"name": "drift", "match": {"drift": True}, "hold_until": "office",
                   "to": "chat"}],
    }


def start_tfbell(contender: Contender, rules: int, teams: int,
                 settings: dict[str, object]) -> None:
    config: dict[str, object] = {
        "listen": f"127.0.0.1:{contender.port}", "data_dir": "data",
        "sources": {"tfc": {"type": "tfc", "secret": "secret-of-the-benchmark"}},
        "destinations": {"sink": {"type": "webhook",
                                  "url": f"http://127.0.0.1:{contender.sink_port}/"}},
        "max_storage": "8GiB", "rules": rules_of(rules), **settings,
    }
    if teams:
        config |= estate_of(teams, f"http://127.0.0.1:{contender.sink_port}/")
    if contender.name == REDIS:
        port = free_port()
        contender.spawn("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "",
                        "--appendonly", "yes", "--appendfsync", "always")
        config["redis"] = f"redis://127.0.0.1:{port}"
    (contender.folder / "config.json").write_text(json.dumps(config))
    contender.spawn(contender.program, "serve", "-c", "config.json")
    contender.wait_until_ready("/readyz", "redis reachable" if contender.name == REDIS else "")


def start_alertmanager(contender: Contender) -> None:
    (contender.folder / "config.json").write_text(json.dumps({
        "route": {"receiver": "nobody", "group_by": ["..."], "group_wait": "0s",
                  "routes": [{"matchers": ['workspace=~"prod-.*"'], "receiver": "sink"}]},
        "receivers": [{"name": "nobody"}, {"name": "sink", "webhook_configs": [
            {"url": f"http://127.0.0.1:{contender.sink_port}/"}]}],
    }))
    contender.spawn("prometheus-alertmanager", "--config.file=config.json", "--storage.path=data",
                    f"--web.listen-address=127.0.0.1:{contender.port}", "--cluster.listen-address=")
    contender.wait_until_ready("/-/ready")


@contextlib.contextmanager
def started(name: str, program: Path = BUILD / "tfbell",
            rules: int = 1, teams: int = 0,
            settings: dict[str, object] | None = None) -> Iterator[Contender]:
    # Beside the build, since /tmp may be in memory, where syncing costs nothing.
    with tempfile.TemporaryDirectory(prefix="bench-", dir=BUILD) as folder:
        contender = Contender(name, Path(folder), program=program)
        try:
            if name == ALERTMANAGER:
                start_alertmanager(contender)
            else:
                start_tfbell(contender, rules, teams, settings or {})
            yield contender
        finally:
            for process in reversed(contender.processes):
                process.kill()
                process.wait()
