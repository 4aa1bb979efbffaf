"""The weekly report, open problems by team, and tables on a narrow terminal."""

import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import tfc
from harness.admin import ADMIN, Admin


@pytest.fixture
def admin(gateway, pagerduty, store):
    return Admin(gateway({
        "admin": ADMIN,
        "teams": {"web": {"workspaces": "web-*"}, "data": {"workspaces": "db-*"}},
        "destinations": {"oncall": pagerduty.destination(rate="off"), "out": {"type": "stdout"}},
        "rules": [{"name": "page", "match": {"kind": "run.failed"}, "to": "oncall"},
                  {"name": "drift", "match": {"drift": True}, "to": "out"}]}))


def minutes(figures):
    return [figures["count"], figures["median_seconds"] // 60, figures["longest_seconds"] // 60]


def test_the_report_adds_up_each_team(admin):
    for status, workspace, run, age in [
            ("planning", "web-a", "run-1", 61), ("errored", "web-a", "run-1", 60),
            ("errored", "web-a", "run-2", 50), ("applied", "web-a", "run-3", 29.5),
            ("errored", "web-b", "run-4", 20), ("applied", "web-b", "run-5", 9.5),
            ("errored", "web-b", "run-6", 5), ("applied", "other", "run-7", 1)]:
        admin.gateway.post(tfc.run(status, workspace, run_id=run, at=tfc.ago(minutes=age)))
    admin.gateway.post(tfc.drift("db-a", at=tfc.ago(days=2)))
    for name in "ada", "bo":
        admin.command("ack", "tfc:acme:web-b:run", "--by", name)

    report = admin.command("report", "--since", "7d", "--by", "team", "--json").json
    web, none, data = report["groups"]
    assert [web[key] for key in ("name", "runs", "failed", "pages", "open")] == ["web", 6, 4, 4, 1]
    assert minutes(web["time_to_fix"]) == [2, 20, 30]
    assert minutes(web["time_to_acknowledge"]) == [1, 5, 5]
    assert web["noisiest_rules"] == [{"name": "page", "messages": 4}]
    assert [item["name"] for item in web["noisiest_workspaces"]] == ["acme/web-a", "acme/web-b"]
    assert (none["name"], none["runs"]) == ("(none)", 1)
    assert minutes(data["open_drift"]) == [1, 2880, 2880]
    assert len(report["days"]) == 8 and sum(day["runs"] for day in report["days"]) == 7

    assert [group["name"] for group in admin.get("report", team="Data", by="workspace")["groups"]] \
        == ["acme/db-a"]
    assert sum(group["runs"] for group in admin.get("report", since="0s")["groups"]) == 0
    with ThreadPoolExecutor(4) as pool:
        reports = list(pool.map(admin.get, ["report"] * 4))
    assert [each["groups"][0]["runs"] for each in reports] == [6] * 4
    assert "project" in admin.command("report", "--by", "colour", expect=1).stderr
    [row] = [line for line in admin.command("report").stdout.splitlines() if "| `web`" in line]
    assert [cell.strip() for cell in row.split("|")[2:5]] == ["6", "4", "4"]
    for team, count in ("web", 1), ("data", 1), ("", 0):
        admin.wait_for_metric(f'tfbell_open_problems_by_team{{team="{team}"}}', count)


def test_a_fix_under_a_new_name_has_its_time(admin):
    failure = tfc.run("errored", "web-old", at=tfc.ago(minutes=30))
    admin.gateway.post(failure)
    admin.gateway.post({**tfc.run("applied", "web-new"), "workspace_id": failure["workspace_id"]})
    [web] = admin.get("report")["groups"]
    assert (web["open"], web["time_to_fix"]["count"]) == (0, 1)
    assert minutes(web["time_to_fix"]) == [1, 30, 30]


def test_runs_of_two_organizations_count_apart(admin):
    for organization, status in ("acme", "errored"), ("labs", "applied"):
        admin.gateway.post(tfc.run(status, "web-a", run_id="run-1", organization=organization))
    assert [group["runs"] for group in admin.get("report")["groups"]] == [2]


@pytest.mark.parametrize("store", ["sqlite"], indirect=True)
def test_tables_fit_the_terminal_and_keep_their_keys(admin):
    def width(line):
        return sum(1 + (unicodedata.east_asian_width(letter) == "W") for letter in line)

    key = "tfc:acme:web-payments-production-eu:run"
    admin.gateway.post(tfc.run("errored", "web-payments-production-eu"))
    admin.command("ack", key, "--note", "調査中です " * 20)
    for arguments in ["problems"], ["ack"], ["events"], ["events", "--why"], ["report"]:
        narrow = admin.command(*arguments, env={"COLUMNS": "80"}).stdout
        assert max(map(width, narrow.splitlines())) <= 80, narrow
        assert key in narrow or arguments[0] in ("events", "report")
    assert admin.command("events", "--why", env={"COLUMNS": "80"}).stdout.count("調査中です") == 20
    assert "run.failed  " in admin.command("events", env={"COLUMNS": "80"}).stdout
    assert admin.command("ack").stdout.count("調査中です") == 20
