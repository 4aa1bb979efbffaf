"""Compares what was acknowledged with what arrived, and finds the fault behind each duplicate."""

import collections
import dataclasses
import itertools
import re

from .receiver import Attempt, Receiver
from .replica import TIMEOUT, Replica
from .sender import Event

# How long before a kill, or before an outage is noticed, something may have been left unsettled.
MARGIN = 3.0
# How long after noticing an outage a gateway may still be sending what it had from Redis.
IN_HAND = 0.5

CORRECTION = "to put the last word right"
MOST_CORRECTING_TRIGGERS = 500  # in up to 100,000 events


@dataclasses.dataclass
class Report:
    figures: dict[str, object]
    failures: list[str]

    def __str__(self) -> str:
        lines = [f"  {name:<56}{value:>8}" for name, value in self.figures.items()]
        return "\n".join(lines + [f"  FAILED: {failure}" for failure in self.failures[:20]])


class Causes:
    def __init__(self, replicas: list[Replica]) -> None:
        self.kills = [replica.kills for replica in replicas]
        self.starts = [replica.starts for replica in replicas]
        self.outages = [replica.outages() for replica in replicas]
        self.dropped = runs_logged(replicas, r" dropped event=(\S+) destination=oncall")
        self.timed_out = {
            name: runs_logged(replicas, rf" retry event=(\S+) destination={name} .* timed out")
            for name in ("audit", "oncall")}

    def _in_outage(self, replica: int, time: float) -> bool:
        return any(start - MARGIN <= time <= end for start, end in self.outages[replica])

    def _as_outage_began(self, replica: int, time: float) -> bool:
        return any(start - MARGIN <= time <= start + IN_HAND for start, _ in self.outages[replica])

    def _is_correction(self, copy: Attempt, events: list[Event], attempts: list[Attempt]) -> bool:
        """Whether an outage let two queues each have a different word on the workspace."""
        moments = [post for event in events for post in event.posts]
        moments += [(attempt.replica, attempt.time) for attempt in attempts]
        # One that got no answer is still under way until its timeout.
        moments += [(one.replica, one.time + TIMEOUT) for one in attempts if not one.answered]
        return ((copy.opens or copy.closes) and len({event.failed for event in events}) == 2
                and any(self._in_outage(*moment) for moment in moments))

    def of_repeat(self, first: Attempt, second: Attempt, event: Event, events: list[Event],
                  attempts: list[Attempt]) -> str | None:
        """Why a message may come again. An outage is no cause in itself for what was posted once in
        the midst of it, and sent from the spool."""
        if not first.answered:
            return "the destination did not answer"
        posted_in_outage = any(self._in_outage(*post) for post in event.posts)
        if posted_in_outage and len(event.posts) > 2:
            return "posted twice in an outage"
        # The replay's resolve can overtake the spool's copy of a success, which resolves nothing.
        overtook = first.closes and not second.closes
        if self._is_correction(first if overtook else second, events, attempts):
            return CORRECTION
        sent = first.replica, first.time
        if (self._in_outage(*sent) and not posted_in_outage) or any(
                self._as_outage_began(*moment) for moment in [sent, *event.posts]):
            return "Redis went out of reach"
        # What it had written to its socket may be read only after its death.
        if any(kill - MARGIN <= first.time <= max(kill + MARGIN, restart) for kill, restart
               in zip(self.kills[first.replica], self.starts[first.replica][1:])):
            return "its sender was killed"
        return None

    def may_be_dropped(self, event: Event, events: list[Event], attempts: list[Attempt]) -> bool:
        """Whether a success followed this failure, and a gateway says that it dropped the page."""
        if all(later.failed for later in events[events.index(event):]):
            return False
        # A kill takes the last lines of the log with it.
        return event.run_id in self.dropped or any(
            attempt.closes and event.posts[0][1] <= kill <= attempt.time
            for attempt in attempts for kills in self.kills for kill in kills)


def runs_logged(replicas: list[Replica], line: str) -> set[str]:
    """The runs whose event is in such a line, which another replica may have logged."""
    log = "".join(replica.stderr for replica in replicas)
    events = set(re.findall(line, log))
    return {run for event, run in re.findall(r" event=(\S+) .*? run=(\S+)", log)
            if event in events}


def settle(workspaces: list[list[Event]], receiver: Receiver, replicas: list[Replica]) -> Report:
    causes = Causes(replicas)
    lost, unexplained = [], []
    wrong: dict[str, list[str]] = {"audit": [], "oncall": []}
    dropped = 0
    duplicates: collections.Counter[str] = collections.Counter()
    for events, name in itertools.product(workspaces, wrong):
        workspace, pages = events[0].workspace, name == "oncall"
        attempts = receiver.attempts[name, workspace]
        if ((name, workspace) in receiver.failing) != events[-1].failed:
            wrong[name].append(f"the last word on {workspace} at {name} is wrong")
        elif not pages and (workspace in receiver.failing_by_id) != events[-1].failed:
            wrong[name].append(f"the last word on {workspace} at {name} passes for a repeat")
        for event in (event for event in events if event.failed or not pages):
            receipts = receiver.receipts[name, event.run_id]
            if not receipts and pages and causes.may_be_dropped(event, events, attempts):
                dropped += 1
            elif not receipts:
                lost.append(f"{event.run_id} never reached {name}")
            for first, second in itertools.pairwise(receipts):
                if cause := causes.of_repeat(first, second, event, events, attempts):
                    duplicates[f"{name}: {cause}"] += 1
                elif event.run_id in causes.timed_out[name]:  # the receiver was starved of CPU
                    duplicates[f"{name}: the answer came too late"] += 1
                else:
                    unexplained.append(f"{event.run_id} reached {name} twice: {receipts}")

    count = sum(map(len, workspaces))
    failures = lost + wrong["oncall"] + wrong["audit"] + unexplained
    if duplicates[f"oncall: {CORRECTION}"] >= MOST_CORRECTING_TRIGGERS * max(1, count / 100_000):
        failures.append("too many triggers were repeated after outages")
    return Report({
        "events acknowledged": count,
        "messages lost": len(lost),
        "pages dropped, as their problem was over": dropped,
        "alerts checked": sum(any(event.failed for event in events) for events in workspaces),
        "alerts in the wrong state": len(wrong["oncall"]),
        "wrong last words at the webhook": len(wrong["audit"]),
        "duplicates without a cause": len(unexplained),
        **{f"duplicates, {cause}": number for cause, number in sorted(duplicates.items())},
        'extra "it is over" messages': receiver.endings,
    }, failures)
