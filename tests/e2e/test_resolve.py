"""Resolving a storm by hand, with or without its members."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import eventually, tfc
from harness.admin import ADMIN, Admin


@pytest.fixture
def admin(gateway, pagerduty, store):
    """Of a gateway that has a storm for each organization, from its second failure on."""
    return Admin(gateway({
        "admin": ADMIN, "destinations": {"oncall": pagerduty.destination()},
        "rules": [{"name": "failures", "match": {"kind": "run.failed"}, "to": "oncall",
                   "storm": {"count": 1, "within": "1h", "by": "organization"}}]}))


def fail(admin, *workspaces, **options):
    for workspace in workspaces:
        admin.gateway.post(tfc.run("errored", workspace, **options))


def storm_key(admin):
    key, = [problem["key"] for problem in admin.items("problems") if problem["storm"]]
    return key


def workspaces(admin):
    return [problem["workspace"] for problem in admin.items("problems") if not problem["storm"]]


def test_a_storms_members_are_closed_with_it_and_nothing_else_is(admin, pagerduty):
    fail(admin, "single")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: fail(admin, f"w{number}"), range(70)))
    key = storm_key(admin)
    admin.gateway.post(tfc.drift("w7"))
    fail(admin, "other-single", "other-member", organization="beta")

    assert "and 70 of its members.\n" in admin.command("resolve", "--members", key).stdout
    assert workspaces(admin) == ["single", "w7", "other-member", "other-single"]
    assert storm_key(admin) != key
    eventually(lambda: not admin.items("deliveries"))
    assert [message["event_action"] for message in pagerduty.messages
            if message["dedup_key"] == key] == ["trigger", "resolve"]
    assert "no open problem" in admin.command("resolve", "--members", key, expect=1).stderr


def test_members_that_stay_open_are_counted_and_can_be_closed_afterwards(admin):
    fail(admin, "single", "a", "b", "mended")
    admin.gateway.post(tfc.run("applied", "mended"))
    key = storm_key(admin)
    assert "2 members stay open" in admin.command("resolve", key).stdout
    assert workspaces(admin) == ["a", "b", "single"]

    assert admin.call("DELETE", f"problems/{key}", members="true") == {
        "resolved": key, "members": {"resolved": 2, "open": 0}}
    assert workspaces(admin) == ["single"]


def test_members_of_an_earlier_storm_under_the_same_key_are_left_alone(admin):
    fail(admin, "single", "earlier")
    key = storm_key(admin)
    admin.command("resolve", key)
    fail(admin, "later")
    assert "and 1 of its members" in admin.command("resolve", "--members", key).stdout
    assert workspaces(admin) == ["earlier", "single"]


def test_a_problem_that_is_no_storm_has_no_members(admin):
    fail(admin, "single", "a", "b")
    key = "tfc:acme:a:run"
    assert "true or false" in admin.call("DELETE", f"problems/{key}", members="yes",
                                         expect=400)["error"]
    assert admin.call("DELETE", f"problems/{key}", members="true") == {"resolved": key}
    assert workspaces(admin) == ["b", "single"]
