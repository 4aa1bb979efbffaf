"""A gateway that keeps its port over restarts, and what its log says of outages."""

import datetime
import math
import pathlib
import re
import subprocess
import time

from harness import Gateway, Port, environment, eventually

OUTAGE_LINE = re.compile(rb"^(\S+)Z \w+ redis (out of reach|reachable)", re.MULTILINE)
TIMEOUT = 5  # seconds, of each destination


class Replica(Gateway):
    def __init__(self, directory: pathlib.Path, binary: pathlib.Path, destinations: str,
                 redis: dict | None) -> None:
        self.port = Port()
        self.kills: list[float] = []
        self.starts: list[float] = []
        common = {"rate": "off", "concurrency": 32, "timeout": f"{TIMEOUT}s"}
        super().__init__(directory, {
            "listen": f"127.0.0.1:{self.port.number}",
            "retry": {"min": "200ms", "max": "2s"},
            "destinations": {
                "audit": {"type": "webhook", "url": f"{destinations}/audit", **common},
                "oncall": {"type": "pagerduty", "url": f"{destinations}/oncall",
                           "routing_key": "0" * 32, **common},
            },
            "rules": [{"to": "audit"}, {"match": {"kind": "run.failed"}, "to": "oncall"}],
        }, redis=redis, binary=binary)
        self.address = f"127.0.0.1:{self.port.number}"

    def start(self) -> "Replica":
        """Asks whether it is ready, as the log is too long to be parsed."""
        with open(self.directory / "stderr", "ab") as log:
            self.process = subprocess.Popen([self.binary, "serve", "-c", self.config], stderr=log,
                                            env=environment(self.directory))
        eventually(self._is_ready, "the gateway to start")
        self.starts.append(time.time())
        return self

    def _is_ready(self) -> bool:
        assert self.process.poll() is None, f"it did not start:\n{self.stderr[-2000:]}"
        try:
            return self.get("/readyz").status == 200
        except OSError:
            return False

    def kill(self) -> None:
        self.kills.append(time.time())
        super().kill()

    def outages(self) -> list[tuple[float, float]]:
        """From when to when it found Redis out of reach."""
        spans: list[tuple[float, float]] = []
        for stamp, state in OUTAGE_LINE.findall((self.directory / "stderr").read_bytes()):
            at = datetime.datetime.fromisoformat(stamp.decode() + "+00:00").timestamp()
            is_out = bool(spans) and spans[-1][1] == math.inf
            if state == b"reachable" and is_out:
                spans[-1] = (spans[-1][0], at)
            elif state != b"reachable" and not is_out:
                spans.append((at, math.inf))
        return spans

    def close(self) -> None:
        super().close()
        self.port.close()
