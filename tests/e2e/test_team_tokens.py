"""Narrowing the admin API: by a search, and by a team's token on every route."""

import json
import re
import urllib.parse

import pytest

from harness import ROOT, SECRET, eventually, tfc
from harness.admin import ADMIN, TOKEN, Admin

WEB, PAY = "token-of-the-web-team", "token-of-the-pay-team"
RUN_ID = "run-AbCdEfGh12345678"


def rules(pagerduty, **rule):
    return {
        "admin": ADMIN,
        "sources": {"tfc": {"type": "tfc", "secret": SECRET},
                    "agents": {"type": "agent", "secret": SECRET}},
        "teams": {"web": {"workspaces": "web-*", "token": WEB},
                  "pay": {"workspaces": "pay-*", "token": [PAY]}},
        "destinations": {"shared": pagerduty.destination(rate="off")},
        "rules": [{"name": "all", "match": {"kind": "run.failed"}, "to": "shared", **rule}],
    }


def report(bell, kind, workspace, **data):
    body = {"type": kind, "data": {"id": tfc.new_id("e"), "organization": "acme",
                                   "workspace": workspace, **data}}
    bell.post(body, "agents", secret=None, headers={"Authorization": f"Bearer {SECRET}"})


def names(items):
    return sorted(item["workspace"] for item in items)


def test_problems_and_events_take_the_same_filters(gateway, pagerduty):
    bell = gateway(rules(pagerduty))
    admin = Admin(bell)
    run = tfc.run("errored", "Web-Prod", run_id=RUN_ID, project="Shop Front")
    bell.post(run)
    bell.post(tfc.run("errored", "pay-prod"))
    report(bell, "run.failed", "web-dev", tags=["env:Dev"])
    event = admin.items("events", run_id=RUN_ID)[0]["id"]
    for query, found in [
        ({"team": "WEB"}, ["Web-Prod", "web-dev"]), ({"workspace": "web-prod"}, ["Web-Prod"]),
        ({"workspace": "*-PROD"}, ["Web-Prod", "pay-prod"]), ({"workspace": "web"}, []),
        ({"workspace": "acme/pay-prod"}, ["pay-prod"]), ({"project": "shop front"}, ["Web-Prod"]),
        ({"tag": "env:dev"}, ["web-dev"]), ({"run_id": RUN_ID.lower()}, ["Web-Prod"]),
        ({"id": event.upper()}, ["Web-Prod"]), ({"problem": "tfc:acme:pay-prod:run"}, ["pay-prod"]),
        ({"q": run["run_url"] + "?tab=plan"}, ["Web-Prod"]),
        ({"q": " prod  team:web"}, ["Web-Prod"]),
        ({"q": 'project:"shop front"'}, ["Web-Prod"]), ({"q": "ENV:DEV"}, ["web-dev"]),
        ({"q": "pay", "team": "web"}, []),
    ]:
        for path in ("problems", "events"):
            assert names(admin.items(path, limit=1, **query)) == found, (path, query)
    for q, cause in [("team:", "needs a value"), ("/(/", "bad regular"), ("a " * 21, "at most"),
                     ("https://example.test/", "neither")]:
        assert cause in admin.get("problems", q=q, expect=400)["error"]
    for command in ("problems", "events"):
        shown = admin.command(command, "--team", "web", "--search", "PROD").stdout
        assert "Web-Prod" in shown and "pay-prod" not in shown and "web-dev" not in shown
    assert admin.command("problems", "--tag", "none").stdout == "Nothing matches.\n"


def test_the_worst_come_first_on_every_page(gateway, pagerduty, store):
    bell = gateway(rules(pagerduty, match={"workspace": "none"}))
    severities = ["warning", "error", "critical"]
    expected = sorted((-(number % 70 // 34), f"w{number:03}") for number in range(210))
    for rank, name in expected:
        report(bell, "run.failed", name, severity=severities[-rank])
    for limit in (3, 100, 210):
        pages = Admin(bell).pages("problems", limit=limit, order="severity")
        assert [one["workspace"] for page in pages for one in page] == [one for _, one in expected]
        assert all(pages) and len(pages[0]) == limit
    usual = [one["workspace"] for page in Admin(bell).pages("problems", limit=100) for one in page]
    assert usual == sorted(name for _, name in expected)


@pytest.fixture
def estate(gateway, pagerduty):
    """Each team has a dead page, an acknowledgement, accepted drift and a silence."""
    pagerduty.always(400)
    config = rules(pagerduty)
    config["destinations"]["own"] = {"type": "webhook", "url": pagerduty.origin + "/{{team}}"}
    admin = Admin(gateway(config))
    for team, token in (("web", WEB), ("pay", PAY)):
        admin.gateway.post(tfc.run("errored", f"{team}-db"))
        report(admin.gateway, "drift.detected", f"{team}-db", resources=[{"address": f"{team}.x"}])
        admin.call("POST", f"problems/tfc:acme:{team}-db:run/ack", {}, token=token)
        admin.call("POST", f"problems/agents:acme:{team}-db:drift/accept",
                   {"for": "1d", "reason": "known"}, token=token)
        admin.call("POST", "silences", {"match": {"kind": "check.failed"}, "for": "1h"},
                   token=token)
    eventually(lambda: not admin.items("deliveries"), "the queues to empty")
    return admin


def routes():
    """From the router's own table, so that a new route is tested without being listed here."""
    source = (ROOT / "gateway/admin/router.c").read_text()
    found = re.findall(r'\{"(\w+)", API "/([^"]+)"', source)
    assert len(found) == source.count('API "/') - 1 > 15
    return found


def test_no_route_shows_a_team_what_is_anothers_or_lets_it_act_on_that(estate):
    def everything():
        return [estate.items(path, **query) for path, query in [
            ("problems", {}), ("acks", {}), ("acceptances", {}), ("silences", {}),
            ("deliveries", {"state": "dead", "team": "pay"})]]

    def ids(listed):
        return [[{**item, "queued": None} for item in items] for items in listed]

    before = everything()
    theirs = {"problems": ["tfc:acme:pay-db:run", "agents:acme:pay-db:drift"],
              "deliveries": [before[4][0]["id"]], "silences": [before[3][1]["id"]]}
    bodies = {"accept": {"for": "2d", "reason": "mine"}, "ack": {}}
    for method, path in routes():
        if "*" in path:
            for operand in theirs[path.split("/")[0]]:
                body = bodies.get(path.split("/")[-1]) if method == "POST" else None
                estate.call(method, path.replace("*", operand), body, token=WEB, expect=404)
        elif path in ("activity", "history"):
            estate.call(method, path, token=WEB, expect=403)
        elif method == "GET":
            query = {"state": "dead"} if path == "deliveries" else {}
            assert "pay" in json.dumps(estate.get(path, **query)), path
            answer = json.dumps(estate.get(path, token=WEB, **query))
            assert "web" in answer and "pay" not in answer, path
        else:
            assert (method, path) == ("POST", "silences"), "say here what a team may do with it"
    for match in ({"team": "pay"}, {"team": "*"},
                  [{"kind": "run.failed"}, {"team": ["web", "pay"]}]):
        estate.call("POST", "silences", {"match": match, "for": "1h"}, token=WEB, expect=400)
    estate.get("report", team="pay", token=WEB, expect=400)
    assert estate.items("events", team="pay", token=WEB) == []
    assert estate.items("problems", problem=theirs["problems"][0], token=WEB) == []
    assert sum(estate.get("status", token=WEB)["problems"].values()) == 1
    assert ids(everything()) == ids(before)


def test_a_team_acts_on_its_own_and_its_silence_covers_only_that(estate):
    made = estate.call("POST", "silences", {"match": [{"workspace": "*"}], "for": "1h"}, token=WEB)
    assert (made["match"], made["by"]) == ([{"team": "web", "workspace": "*"}], "team web")
    assert {one["workspace"]: bool(one["silenced_until"]) for one in estate.items("problems")} == {
        "web-db": True, "pay-db": False}
    assert 'workspace: "web-db"' in estate.silence(workspace="acme/web-db")["warnings"][0]
    dead = estate.items("deliveries", state="dead", token=WEB)[0]
    for path in (f"silences/{made['id']}", f"deliveries/{dead['id']}",
                 "problems/tfc:acme:web-db:run/ack", "problems/agents:acme:web-db:drift/accept",
                 "problems/tfc:acme:web-db:run"):
        estate.call("DELETE", path, token=WEB)


def test_of_a_shared_storm_a_team_has_only_its_members(gateway, pagerduty):
    admin = Admin(gateway(rules(pagerduty, storm={"count": 2, "within": "1h"})))
    for name in ("pay-a", "pay-b", "web-c", "pay-d"):
        admin.gateway.post(tfc.run("errored", name))
    [key] = [problem["key"] for problem in admin.items("problems") if problem["storm"]]
    path = f"problems/{urllib.parse.quote(key, safe='')}"
    assert names(admin.items("problems", problem=key, token=WEB)) == ["web-c"]
    assert names(admin.items("events", token=WEB)) == ["web-c"]
    admin.call("DELETE", path, token=WEB, expect=403)
    admin.call("DELETE", path, token=WEB, members="true", expect=403)
    admin.call("POST", f"{path}/ack", {}, token=WEB, expect=403)
    assert len(admin.items("problems", problem=key)) == 3


def test_no_teams_report_claims_a_shared_storm(gateway, pagerduty):
    config = rules(pagerduty, storm={"count": 2, "within": "1h"})
    config["teams"]["rest"] = {"match": {"source": "*"}}
    admin = Admin(gateway(config))
    for name in ("pay-a", "pay-b", "web-c", "pay-d"):
        admin.gateway.post(tfc.run("errored", name))
    assert {group["name"]: group["open"] for group in admin.get("report")["groups"]} == {
        "pay": 3, "web": 1, "(none)": 1}


def test_a_token_is_one_teams_alone(gateway, pagerduty):
    config = rules(pagerduty)
    bell = gateway(config)
    for token, twin in ((TOKEN, "admin"), (WEB, "web")):
        config["teams"]["pay"]["token"] = token
        bell.write(config)
        said = bell.command("check", expect=1).stderr
        assert f'"pay" has the same token as "{twin}"' in said and token not in said


def test_all_dead_deliveries_are_retried_or_discarded_at_once(gateway, pagerduty):
    pagerduty.always(400)
    admin = Admin(gateway(rules(pagerduty)))
    for name in ("web-a", "web-b", "pay-c"):
        admin.gateway.post(tfc.run("errored", name))
    admin.wait_for_items(3, "deliveries", state="dead")
    assert admin.command("problems").stdout.count("shared:dead") == 3
    admin.command("retry", expect=64)
    admin.command("retry", "1", "--team", "pay", expect=64)
    for flag, unset in (("--team", ""), ("--destination", ""), ("--search", " "),
                        ("--search", '""'), ("--search", "\t\n")):
        refusal = admin.command("retry", "--all", "--discard", flag, unset, expect=64)
        assert f"{flag} is empty" in refusal.stderr
    discarding = admin.command("retry", "--all", "--discard", "--team", "pay")
    assert discarding.stdout.count("discarded") == 1
    pagerduty.recover()
    assert admin.command("retry", "--all").stdout.count("requeued") == 2
    assert all("web-" in message.text for message in pagerduty.wait(2))
    assert admin.command("problems").stdout.count("shared:dead") == 1
