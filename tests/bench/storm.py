"""800 applies fail at once, and each is to be routed by facts that only the API has."""

import concurrent.futures
import contextlib
import time

from harness import SECRET, tfc
from harness.tfc_api import TfcApi
from harness.web import encode, fetch

from .contenders import started

RUNS = 800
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
            def post(body: bytes) -> None:
                signed = {"X-TFE-Notification-Signature": tfc.sign(body, SECRET)}
                url = f"http://127.0.0.1:{contender.port}/hooks/tfc"
                assert fetch("POST", url, body, signed).status == 200

            start = time.monotonic()
            with concurrent.futures.ThreadPoolExecutor(8) as pool:
                list(pool.map(post, bodies))
            while (log := (contender.folder / "log").read_text()).count('"phase":"apply"') < RUNS:
                if time.monotonic() - start > PATIENCE:
                    raise SystemExit(f"not all were routed with their facts in {PATIENCE} s")
                time.sleep(0.05)
            return {"800 failures routed with their facts, s": time.monotonic() - start,
                    "... of them first routed without": log.count(" reroute "),
                    "... API requests": len(api.requests),
                    "... of them answered 429": api.throttled}
