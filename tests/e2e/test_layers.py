"""The shape that docs/architecture.md describes, read from the objects that were built."""

import collections
import graphlib
import os
import re
import subprocess

import pytest

from harness import BINARY, ROOT

# Bottom first. A file may use its own folder and those before it.
LAYERS = ["rules/base/", "rules/", "gateway/base/", "gateway/net/", "gateway/store/",
          "gateway/destinations/", "gateway/sources/", "gateway/config/", "gateway/db/",
          "gateway/spool/", "gateway/pipeline/", "gateway/tfc/", "gateway/slack/",
          "gateway/admin/", "gateway/"]
IMPURE = {"open", "fopen", "read", "write", "socket", "time", "clock_gettime", "gettimeofday",
          "getenv", "localtime_r", "random", "rand", "printf", "puts",
          "curl_easy_init"}


@pytest.fixture(scope="module")
def symbols():
    """{source file: (the names that it defines, those that it uses)}"""
    names = {}
    for source in [*ROOT.glob("rules/**/*.c"), *ROOT.glob("gateway/**/*.c")]:
        name = str(source.relative_to(ROOT))
        [built] = BINARY.parent.glob(f"CMakeFiles/tfbell*.dir/{name}.o")
        names[str(built)] = name
    rows = {name: [] for name in names.values()}
    # In one run, as nm is slow to start.
    for line in subprocess.check_output(["nm", "-APg", *names], text=True).splitlines():
        built, _, row = line.rpartition(": ")
        rows[names[built]].append(row.split()[:2])
    return {name: ({symbol for symbol, kind in rows[name] if kind in "TDRB"},
                   {symbol for symbol, kind in rows[name] if kind == "U"}) for name in rows}


@pytest.fixture(scope="module")
def calls(symbols):
    home = {symbol: name for name, (defined, _) in symbols.items() for symbol in defined}
    return {name: {home[symbol] for symbol in used if symbol in home}
            for name, (_, used) in symbols.items()}


def layer_of(name):
    return LAYERS.index(max((layer for layer in LAYERS if name.startswith(layer)), key=len))


def test_no_folders_call_or_include_each_other_in_a_circle(calls):
    uses = collections.defaultdict(set)
    for path in [*ROOT.glob("rules/**/*.[ch]"), *ROOT.glob("gateway/**/*.[ch]")]:
        name = str(path.relative_to(ROOT))
        included = re.findall(r'#include "((?:rules|gateway)/.*)"', path.read_text())
        folders = {os.path.dirname(used) for used in [*included, *calls.get(name, ())]}
        uses[os.path.dirname(name)] |= folders - {os.path.dirname(name)}
    assert len(list(graphlib.TopologicalSorter(uses).static_order())) == len(uses) > 30


def test_each_struct_is_defined_once():
    tags = collections.Counter(
        tag for top in ("include", "rules", "gateway") for path in (ROOT / top).rglob("*.[ch]")
        for tag in re.findall(r"\bstruct (\w+) \{", path.read_text()))
    assert len(tags) > 200
    assert [tag for tag, count in tags.items() if count > 1] == []


def test_no_file_calls_up_the_layers(calls):
    assert [(caller, callee) for caller, callees in calls.items() for callee in callees
            if layer_of(callee) > layer_of(caller)] == []


def test_the_rules_do_no_io_and_read_no_clock(symbols):
    assert {name: used & IMPURE for name, (_, used) in symbols.items()
            if name.startswith("rules/") and used & IMPURE} == {}
