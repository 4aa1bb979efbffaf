"""Runs each scenario in interleaved rounds, and prints medians and ratios as Markdown."""

import argparse
import os
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .channels import slowest_failure
from .contenders import ALERTMANAGER, REDIS, SQLITE, started
from .storm import storm

EVENTS = 20_000
Figures = dict[str, float]


def throughput(name: str) -> Figures:
    with started(name) as contender:
        time.sleep(1)
        at_rest = contender.rss_mib()
        result = contender.load(EVENTS)
        return {"Deliveries a second": result["per_second"],
                "CPU per event, µs": result["cpu_us"],
                "... less Redis's own": result["own_cpu_us"],
                "RSS at rest, MiB": at_rest}


def latency(name: str) -> Figures:
    with started(name) as contender:
        result = contender.load(2000, rate=200)
        return {"POST to arrival at 200/s, p50, ms": result["p50_ms"],
                "POST to arrival at 200/s, p99, ms": result["p99_ms"]}


def many_rules(name: str) -> Figures:
    with started(name, rules=1000) as contender:
        return {"Deliveries a second with 1,000 rules": contender.load(EVENTS)["per_second"]}


def side_by_side(name: str, base: dict[str, Any], own: dict[str, Any]) -> Figures:
    """`own` as a percentage of `base`. They run as base, own, own, base, so that neither gains by
    its place, or by a machine that is growing faster or slower."""
    seconds, cpu, at_rest = [0.0, 0.0], [0.0, 0.0], [0.0, 0.0]
    for side in 0, 1, 1, 0:
        with started(name, **(base, own)[side]) as contender:
            time.sleep(1)
            at_rest[side] = contender.rss_mib()
            result = contender.load(EVENTS)
        seconds[side] += result["seconds"]
        cpu[side] += result["cpu_us"]
    return {"rate": 100 * seconds[0] / seconds[1], "cpu": 100 * cpu[1] / cpu[0], "rss": at_rest[1]}


def many_teams(name: str) -> Figures:
    figures = side_by_side(name, {}, {"teams": 200})
    return {"200 teams: rate, % of one rule's": figures["rate"],
            "... CPU per event, % of one rule's": figures["cpu"],
            "... RSS at rest, MiB": figures["rss"]}


def beside_another_build(name: str) -> Figures:
    """Such as the last release's. Skipped unless TFBELL_BENCH_OTHER names its program."""
    if "TFBELL_BENCH_OTHER" not in os.environ:
        return {}
    figures = side_by_side(name, {"program": Path(os.environ["TFBELL_BENCH_OTHER"]).resolve()}, {})
    return {"Rate, % of the other build's": figures["rate"],
            "... CPU per event, % of the other build's": figures["cpu"]}


def long_run(name: str) -> Figures:
    with started(name) as contender:
        return {"Deliveries a second over 300,000": contender.load(300_000)["per_second"]}


def backlog(name: str) -> Figures:
    with started(name) as contender:
        figures = {}
        for total in 100_000, 1_000_000:
            contender.load(total - contender.posted, sink=False)
            figures[f"Peak RSS with {total:,} waiting, MiB"] = contender.rss_mib("VmHWM")
        return figures


# What each runs against, and in at most how many of the rounds.
SCENARIOS: dict[str, tuple[Callable[[str], Figures], list[str], int]] = {
    "throughput": (throughput, [ALERTMANAGER, SQLITE, REDIS], 99),
    "latency": (latency, [ALERTMANAGER, SQLITE, REDIS], 99),
    "rules": (many_rules, [SQLITE, REDIS], 99),
    "channels": (slowest_failure, [SQLITE, REDIS], 99),
    "teams": (many_teams, [SQLITE, REDIS], 99),
    "storm": (storm, [SQLITE, REDIS], 99),
    "other": (beside_another_build, [SQLITE, REDIS], 99),
    "long": (long_run, [SQLITE, REDIS], 1),
    "backlog": (backlog, [SQLITE, REDIS], 1),
}


def cell(medians: dict[str, Figures], row: str, name: str) -> str:
    """A figure, and its ratio to Alertmanager's or, lacking that, to its own base case."""
    if name not in medians[row]:
        return ""
    value = medians[row][name]
    text = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    if name != ALERTMANAGER and ALERTMANAGER in medians[row]:
        return f"{text} ({value / medians[row][ALERTMANAGER]:.2f}×)"
    base = medians.get("Deliveries a second", {}).get(name)
    if name != ALERTMANAGER and base and row.startswith("Deliveries"):
        return f"{text} ({value / base:.0%} of base)"
    return text


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    if unknown := set(arguments.scenarios) - set(SCENARIOS):
        parser.error(f"there is no scenario {unknown.pop()}")

    samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for number in range(arguments.rounds):
        for scenario, names, rounds in (SCENARIOS[one] for one in arguments.scenarios or SCENARIOS):
            for name in names if number < rounds else []:
                for row, value in scenario(name).items():
                    samples[row][name].append(value)
                    print(f"round {number + 1}: {name}: {row}: {value:.2f}", file=sys.stderr)

    medians = {row: {name: statistics.median(values) for name, values in by_name.items()}
               for row, by_name in samples.items()}
    print(f"| | {ALERTMANAGER} | {SQLITE} | {REDIS} |\n|---|--:|--:|--:|")
    for row in medians:
        cells = [cell(medians, row, name) for name in (ALERTMANAGER, SQLITE, REDIS)]
        print(f"| {row} | {' | '.join(cells)} |")


main()
