"""Shows that the simulation catches real faults, by putting each back into a copy of the source.

    faults.py [NAME...]

A fault is a piece of code and what to put in its place. The piece may be in any file of rules/, and
white space does not count. When a change removes a piece, write the same fault anew.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SCENARIOS = 30_000

FAULTS = {
    "a reload leaves a problem with its former team": (
        "find_owners(ledger, problem); struct",
        "if (false) find_owners(ledger, problem); struct"),
    "a team's window is always open": (
        "return own ? own : window;",
        "return false ? own : window;"),
    "a failed plan cancels what a failed apply was owed": (
        "if (problem_types[problem->type].is_state) replace_causes(",
        "if (true) replace_causes("),
    "a further failure puts an escalation off": (
        "if (!obligation->timed || (owing->effect->changed && obligation->fired",
        "if (owing->effect->changed || (owing->effect->changed && obligation->fired"),
    "a message that falls due outside its window is forgotten": (
        "obligation->until = matches;",
        "obligation->until = NEVER;"),
    "a renamed rule loses its message": (
        "obligations_add(r->ledger->arena, &r->orphans, obligation);",
        "continue;"),
    "drift whose message died is held back as a repeat": (
        "if (told) { told->revision = 0;",
        "if (told) {"),
    "a page stays open when its drift has gone": (
        "if (part.told.count == 0)",
        "if (true)"),
    "an acknowledgement holds nothing": (
        "is_acknowledged, is_silenced,",
        "is_silenced,"),
    "an acknowledgement holds a higher severity": (
        "event->severity <= ack->severity && !has_new_drift(",
        "!has_new_drift("),
    "what was acknowledged is never sent": (
        "HANDLING_ACKNOWLEDGED, said->end,",
        "HANDLING_ACKNOWLEDGED, NEVER,"),
    "accepted drift never comes back": (
        "if (is_back)",
        "if (false)"),
    "equal bodies are duplicates whatever came between": (
        "event->anonymous && subject->anonymous_count > 1",
        "false"),
    "a failure that overtakes its `applying` is never paged": (
        "if (done.effect.shows_phase)",
        "if (false)"),
    "a renamed workspace strands its alert": (
        "if (!track_closes(ledger, subject, problem, event))",
        "if (true)"),
    "a page goes out after its failure has ended": (
        "if (target->pages && notice->opens && recheck_is_over(",
        "if (false && recheck_is_over("),
    "the host's clock decides the order of events": (
        "event->time - MAX_CLOCK_LEAD > now",
        "event->time > now"),
    "a member that retries keeps a storm taking members": (
        re.compile(r"(static void enlist\([^{]*\{)"),
        r"\1 joining->storm->storm.joined = joining->settling->ledger->now;"),
    "a mild storm hides a severe failure": (
        "bool is_worse = event->severity > list.severity;",
        "bool is_worse = list.total == 0;"),
    "a storm's message is never updated": (
        "if (list.reported == list.total)",
        "if (true)"),
    "a replay sends what fell due in the outage, before the success behind it": (
        re.compile(r"(static bool awaits_replay\([^{]*\{)"),
        r"\1 return false;"),
    "every page of an outage is sent again": (
        "if (target && target->resolved &&",
        "if (target || target->resolved ||"),
    "the last word after an outage is left wrong": (
        "if (said->astray && said->awaited == 0)",
        "if (false)"),
    "`after` counts the hours outside its `during`": (
        "return during ? window_add(during, since, rule->after)",
        "return false ? window_add(during, since, rule->after)"),
    "a report that comes late does not reach `min_count`": (
        "i < done.effect.renumbered.count;",
        "false;"),
    "`once` hides a more severe failure": (
        "->severity <= obligation->severity &&",
        "->severity <= SEVERITY_CRITICAL &&"),
    "a blocker's end wakes nobody": (
        "blockers_remove(ledger, &s.effect.closed.items[i]);",
        ";"),
    "a problem waits for a storm in a spool": (
        "!problem || s->ledger->is_spool ||",
        "!problem ||"),
    "a spool knows no silences": (
        re.compile(r"(outage_copied_prefixes\[\] = \{\s*)SILENCES_KEY,"),
        r"\1"),
}


def find(tree, piece):
    """The pattern for the piece, and the one file that has it."""
    if isinstance(piece, str):
        piece = re.compile(r"\s*".join(map(re.escape, re.findall(r"\w+|\S", piece))))
    hits = [path for path in sorted(tree.glob("rules/**/*.c"))
            for _ in piece.finditer(path.read_text())]
    return piece, hits


def simulate(tree):
    """The first failing seed's verdict, or None."""
    subprocess.run(["cmake", "--build", tree / "build", "--target", "simulate"], check=True,
                   stdout=subprocess.DEVNULL)
    run = subprocess.run([tree / "build/tests/sim/simulate", str(SCENARIOS)], text=True,
                         stdout=subprocess.PIPE)
    verdict = re.search(r"^seed \d+: .*", run.stdout, re.MULTILINE)
    if run.returncode != 0 and not verdict:
        sys.exit(f"the simulation ended with status {run.returncode} and no verdict")
    if verdict:
        seed = re.search(r"\d+", verdict[0])[0]
        story = subprocess.run([run.args[0], "--seed", seed], text=True, stdout=subprocess.PIPE)
        if verdict[0] not in story.stdout:
            sys.exit(f"--seed tells another story than that of {verdict[0]}")
    return verdict and verdict[0]


def try_fault(tree, name):
    piece, replacement = FAULTS[name]
    pattern, hits = find(tree, piece)
    if len(hits) != 1:
        print(f"STALE   {name}: its code is in {len(hits)} places")
        return False
    sound = hits[0].read_text()
    hits[0].write_text(pattern.sub(replacement, sound))
    verdict = simulate(tree)
    hits[0].write_text(sound)
    print(f"caught  {name}\n          {verdict}" if verdict else f"MISSED  {name}", flush=True)
    return bool(verdict)


def main(words):
    names = [name for name in FAULTS if not words or any(word in name for word in words)]
    with tempfile.TemporaryDirectory() as folder:
        tree = Path(folder)
        for part in "conf", "gateway", "include", "rules", "tests":
            shutil.copytree(ROOT / part, tree / part)
        shutil.copy(ROOT / "CMakeLists.txt", tree)
        subprocess.run(["cmake", "-S", tree, "-B", tree / "build", "-G", "Ninja",
                        "-DCMAKE_BUILD_TYPE=Debug", "-DCMAKE_C_FLAGS=-O1 -w"], check=True,
                       stdout=subprocess.DEVNULL)
        verdict = simulate(tree)
        if verdict:
            sys.exit(f"it fails with no fault put back: {verdict}")
        caught = sum(try_fault(tree, name) for name in names)
    print(f"{caught} of {len(names)} faults caught")
    return 0 if names and caught == len(names) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
