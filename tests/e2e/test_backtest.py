"""`tfbell backtest`, beside a running gateway."""

import pytest
import yaml

from harness import tfc
from harness.admin import ADMIN

PAGE = {"name": "page", "match": {"kind": "run.failed"}, "severity": "critical", "to": "oncall"}
POST = {"name": "post", "match": {"drift": True}, "to": "team"}
NAG = {"name": "nag", "match": {"kind": "run.needs_attention"}, "after": "100ms", "to": "team"}


@pytest.fixture
def backtest(gateway, tfbell, pagerduty, webhook, store):
    """backtest(rules, *flags) replays a small history that PAGE, POST and NAG decided."""
    bell = gateway({"destinations": {"oncall": pagerduty.destination(),
                                     "team": webhook.destination()},
                    "admin": ADMIN, "rules": [PAGE, POST, NAG]})
    for workspace in "prod-a", "prod-b", "dev-a", "dev-b", "dev-`@all`":
        bell.post(tfc.run("errored", workspace))
    for body in (tfc.run("applied", "prod-a"), tfc.drift("prod-b"), tfc.drift("prod-b"),
                 tfc.run("planned", "prod-c"), tfc.check_failure("prod-d")):
        bell.post(body)
    bell.wait_for_log("sent", count=8)

    def run(rules, *flags, expect=0, **keys):
        changed = bell.directory / "new.yaml"
        changed.write_text(yaml.safe_dump({**yaml.safe_load(bell.config.read_text()),
                                           "rules": rules, **keys}))
        return tfbell("backtest", "-c", changed, *flags, expect=expect)

    run.address = bell.admin_url().removeprefix("http://")
    yield run
    bell.stop()
    assert len(pagerduty.messages) + len(webhook.messages) == 8


def rows(result):
    return {row.pop("name"): row for row in result.json["destinations"]}


def backtest_of(tfbell, bell, *rules):
    changed = bell.directory / "new.yaml"
    changed.write_text(yaml.safe_dump({**yaml.safe_load(bell.config.read_text()),
                                       "rules": list(rules)}))
    return tfbell("backtest", "-c", changed, "--json")


def test_the_same_rules_change_nothing(backtest):
    result = backtest([PAGE, POST, NAG], "--json")
    same = {"gained": 0, "lost": 0, "lost_pages": 0, "lost_lines": 0}
    assert rows(result) == {"oncall": {"before": 6, "after": 6, **same},
                            "team": {"before": 2, "after": 2, **same}}
    report = backtest([PAGE, POST, NAG], "--fail-on", "lost-pages").stdout
    assert "Nobody would have lost" in report and "|" not in report
    assert [(miss["workspace"], miss["reached_before"]) for miss in result.json["unreached"]] == [
        ("prod-d", False)]


def test_it_tells_the_pages_saved_and_the_failures_that_would_reach_nobody(backtest):
    report = backtest([{**PAGE, "match": {"kind": "run.failed", "workspace": "prod-*"}}, POST, NAG])
    assert "**3 fewer pages** (2 in place of 5)" in report.stdout
    assert "**3 problems**" in report.stdout
    assert "| oncall | 6 | 3 | 0 | 3 | 3 | 0 |" in report.stdout and "| team" not in report.stdout
    assert "`Run failed in acme/dev-a`" in report.stdout and "acme/prod-b" not in report.stdout
    assert "`Run failed in acme/dev-'@all'`" in report.stdout


def test_an_audit_trail_does_not_hide_lost_pages_from_a_job_that_has_no_store(backtest):
    report = backtest([{"always": True, "to": "audit"}], "--address", backtest.address,
                      "--fail-on", "lost-pages", expect=2, data_dir="/nowhere", redis="off",
                      destinations={"audit": {"type": "stdout"}}).stdout
    assert "**2 destinations would have lost 8 messages, with 5 pages**" in report
    assert "`Run failed in acme/prod-b` to oncall" in report and "Nobody would" not in report


def test_events_are_replayed_as_they_came_and_not_as_the_old_rules_left_them(backtest):
    result = backtest([{"match": {"severity": "critical"}, "to": "oncall"}], "--json")
    assert result.json["pages_after"] == 0


def test_timers_run_too(backtest):
    assert rows(backtest([PAGE, POST, {**NAG, "after": "1h"}], "--json"))["team"]["lost"] == 1
    escalate = {**NAG, "name": "escalate", "after": "50ms", "to": "oncall"}
    assert rows(backtest([PAGE, POST, NAG, escalate], "--json"))["oncall"]["gained"] == 1


def test_since_limits_what_is_counted(backtest):
    assert backtest([PAGE], "--json").json["events"] == 10
    assert backtest([PAGE], "--json", "--since", "2999-01-01T00:00:00Z").json["events"] == 0


def test_a_digest_that_still_goes_out_may_lose_lines(gateway, tfbell, webhook):
    daily = {"name": "daily", "match": {"drift": True}, "digest": "1d", "to": "team"}
    bell = gateway({"destinations": {"team": webhook.destination()}, "rules": [daily]})
    bell.post(tfc.drift("a"))
    bell.post(tfc.drift("b"))
    changed = {**yaml.safe_load(bell.config.read_text()),
               "rules": [{**daily, "match": {"workspace": "a"}}]}
    (bell.directory / "new.yaml").write_text(yaml.safe_dump(changed))
    report = tfbell("backtest", "-c", bell.directory / "new.yaml").stdout
    assert "| team | 0 | 0 | 0 | 0 | 0 | 1 |" in report


def test_a_storm_that_ends_within_its_wait_has_reached_nobody(gateway, tfbell, webhook):
    page = {"name": "page", "match": {"kind": "run.failed"}, "to": "team"}
    bell = gateway({"destinations": {"team": webhook.destination()}, "rules": [page]})
    for status in "errored", "applied":
        for workspace in "a", "b", "c":
            bell.post(tfc.run(status, workspace))
    storm = {"count": 1, "within": "1h", "wait": "1h"}
    result = backtest_of(tfbell, bell, {**page, "storm": storm})
    assert [(miss["workspace"], miss["reached_before"]) for miss in result.json["unreached"]] == [
        ("a", True), ("b", True), ("c", True)]


@pytest.mark.parametrize("names, wait", [(["one"], {"wait": "1s"}), (["one", "another"], {})])
def test_a_member_of_a_storm_is_one_line(gateway, tfbell, webhook, names, wait):
    page = {"match": {"kind": "run.failed"}, "to": "team"}
    storm = {"count": 1, "within": "1h", **wait}
    bell = gateway({"destinations": {"team": webhook.destination()},
                    "rules": [{**page, "name": name, "storm": storm} for name in names]})
    for workspace in "a", "b", "c":
        bell.post(tfc.run("errored", workspace))
    bell.wait_for_log("storm")
    assert rows(backtest_of(tfbell, bell, page))["team"]["lost_lines"] == 0


def test_it_says_so_when_there_is_no_history(tfbell, tmp_path):
    rules = {"data_dir": str(tmp_path / "nowhere"), "destinations": {"out": {"type": "stdout"}},
             "rules": [{"to": "out"}]}
    assert "nowhere" in tfbell("backtest", "-c", "-", stdin=rules, expect=1).stderr
    assert not (tmp_path / "nowhere").exists()


@pytest.mark.parametrize("key", ["redis", "data_dir"])
def test_it_does_not_guess_where_the_history_is(tfbell, key):
    rules = {key: "${NOT_SET}", "destinations": {"out": {"type": "stdout"}},
             "rules": [{"to": "out"}]}
    assert f'"{key}" is not set' in tfbell("backtest", "-c", "-", stdin=rules, expect=1).stderr
