"""800 applies fail at once, and each is to be routed by facts that only the API has."""

import concurrent.futures
import contextlib
import http.client
import time

from harness import SECRET, tfc
from harness.tfc_api import TfcApi
from harness.web import encode

from .contenders import started

RUNS = 800
SENDERS = 16
PATIENCE = 120


def storm(name: str) -> dict[str, float]:
    with contextlib.closing(TfcApi()) as api:
        bodies = [encode(one.run("applying", counts=(0, 0, 2)).to("errored").webhook)
                  for one in api.workspaces(RUNS, tags=["prod"])]
        with started(name, settings={
            "sources": {"tfc": api.source(poll="off")},
            "destinations": {"out": {"type": "stdout", "format": "json"}},
            "rules": [{"match": {"tag": "prod", "phase": "apply", "min_destroy": 2}, "to": "out"}],
        }) as contender:
            def post(share: list[bytes]) -> None:
                link = http.client.HTTPConnection("127.0.0.1", contender.port)
                for body in share:
                    link.request("POST", "/hooks/tfc", body,
                                 {"X-TFE-Notification-Signature": tfc.sign(body, SECRET)})
                    response = link.getresponse()
                    assert response.status == 200 and response.read()
                link.close()

            start = time.monotonic()
            with concurrent.futures.ThreadPoolExecutor(SENDERS) as pool:
                list(pool.map(post, [bodies[first::SENDERS] for first in range(SENDERS)]))
            while (log := (contender.folder / "log").read_text()).count(" to=out") < RUNS:
                if time.monotonic() - start > PATIENCE:
                    raise SystemExit(f"not all were routed with their facts in {PATIENCE} s")
                time.sleep(0.05)
            return {"800 failures routed with their facts, s": time.monotonic() - start,
                    "... of them first routed without": log.count(" reroute "),
                    "... API requests": len(api.requests),
                    "... of them answered 429": api.throttled}
