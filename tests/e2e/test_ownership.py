"""One rule file for many teams: owners, their vars, and the files that they keep."""

import re

import pytest
import yaml

from harness import ROOT, SECRET, Reply, eventually, tfc
from harness.admin import ADMIN, Admin

MAIN = """\
teams:
  pay: {projects: Payments, workspaces: pay-*, vars: {channel: "#pay", pager: "${PD_PAY}", zone: Asia/Tokyo, leads: [U1, "@here"]}}
  web: {workspaces: [web-*, cdn-*], include: teams/web.yaml, vars: {channel: "#web", pager: "${PD_WEB}", zone: UTC, leads: S2}}
  lab: {match: {organization: lab}, vars: {channel: "#lab", pager: off, zone: UTC, leads: off}}
destinations:
  chat: {type: slack, token: "${SLACK}", channel: "{{team.channel}}"}
  page: {type: pagerduty, routing_key: "{{team.pager}}", fallback: chat}
  unowned: {type: stdout}
windows:
  office: {from: "08:00", to: "19:00", zone: "{{team.zone}}"}
rules:
  - {name: failures, match: {kind: run.failed}, to: [page, chat], stop: true}
  - {name: checks, match: {kind: check.failed}, hold_until: office, to: [chat, unowned], mention: "{{team.leads}}"}
  - {name: no owner, match: {min_severity: warning}, unless: {team: "*"}, to: unowned}
"""  # noqa: E501
WEB = """\
destinations:
  page: {type: pagerduty, routing_key: "{{team.pager}}"}
rules:
  - {name: failures, match: {drift: true}, severity: critical, set: {own: "yes"}}
  - {name: drift pages, match: {severity: critical, labels.own: "yes"}, to: [page, chat]}
"""


@pytest.fixture
def check(tfbell, tmp_path):
    """check(main, web) runs `tfbell check` on the two files, and gives all that it printed."""
    def run(main=MAIN, web=WEB, expect=0):
        (tmp_path / "teams").mkdir(exist_ok=True)
        (tmp_path / "teams/web.yaml").write_text(web)
        (tmp_path / "main.yaml").write_text(main)
        return tfbell("check", "-c", "main.yaml", expect=expect).output
    return run


def test_owners_destinations_and_windows_follow_from_the_teams(check):
    assert "8 tests passed" in check(MAIN + """\
ignore_drift:
  - {team: pay, tag: "env:dev", until: 2025-01-07}
tests:
  - {event: {kind: run.failed, workspace: web-a, project: Payments, tags: "Team:LAB"},
     expect: {team: lab, to: chat-lab}}
  - {event: {kind: run.failed, workspace: web-a, project: Payments, tags: "team:nobody"},
     expect: {team: pay, to: [page-pay, chat-pay]}}
  - {event: {kind: run.failed, workspace: cdn-a, organization: lab}, expect: {team: web}}
  - {event: {kind: run.failed, workspace: a, organization: lab}, expect: {team: lab}}
  - {event: {kind: run.failed, workspace: a}, expect: {team: none, to: unowned}}
  - steps: # it is 21:00 in Tokyo
      - {event: {kind: check.failed, workspace: web-a}, expect: {to: [chat-web, unowned]}}
      - {event: {kind: check.failed, workspace: pay-a}, expect: {to: []}}
      - {at: 2025-01-07T07:59:00+09:00, expect: {to: []}}
      - {at: 2025-01-07T08:00:00+09:00, expect: {to: [chat-pay, unowned]}}
  - {at: 2025-01-06T03:00:00Z, event: {kind: check.failed, workspace: a}, expect: {to: unowned}}
  - steps:
      - {event: &drift {kind: drift.detected, workspace: pay-a, tags: "env:dev", resources: a.b},
         expect: {open: 0}}
      - {event: {<<: *drift, workspace: pay-b, tags: "env:prod"}, expect: {open: 1}}
      - {event: {<<: *drift, workspace: other}, expect: {open: 2}}
      - {at: 12h, event: *drift, expect: {open: 3}}
""")


def test_the_first_team_owns_whether_it_gives_a_name_or_a_pattern(check):
    long = "w" * 80
    owners = {"app-1": "globs", "DB-1": "names", "db-2": "mixed", "cache": "names",
              "queue": "mixed", "x-1": "mixed", long: "names", "db": "none"}
    assert f"{len(owners)} tests passed" in check(yaml.safe_dump({
        "teams": {"globs": {"workspaces": "app-*"},
                  "names": {"workspaces": ["app-1", "db-1", "Cache", long]},
                  "mixed": {"workspaces": ["db-*", "cache", "queue", "/^x-/"]},
                  "last": {"workspaces": ["queue", "db-2", "x-1", long]}},
        "destinations": {"out": {"type": "stdout"}},
        "rules": [{"to": "out"}],
        "tests": [{"event": {"kind": "run.failed", "workspace": workspace},
                   "expect": {"team": team}} for workspace, team in owners.items()],
    }, sort_keys=False))


def test_a_teams_rules_see_its_events_and_change_nothing_for_others(check):
    assert "3 tests passed" in check(MAIN + """\
  - {name: critical, match: {severity: critical}, to: unowned}
tests:
  - {event: {kind: drift.detected, workspace: pay-a}, expect: {to: []}}
  - event: {kind: drift.detected, workspace: web-a}
    expect: {to: [web.page, chat-web], severity: warning}
""", WEB + "tests: [{event: {kind: drift.detected, team: web}, expect: {to: [page, chat]}}]")


@pytest.mark.parametrize("old, new, complaint", [
    ('channel: "#lab", ', "", 'main.yaml:6:51: team "lab" has no var "channel"'),
    ('mention: "{{team.leads}}"', 'title: "{{team.pager}}"',
     'var "pager" of team "pay" holds a ${...}, so only a destination can use it'),
    ("{{team.zone}}", "{{team.pager}}", "only a destination can use it"),
    ("Asia/Tokyo", "Asia/Tokio", 'main.yaml:2:98: unknown time zone "Asia/Tokio"'),
    ("leads: S2", "leads: ann", 'cannot mention "ann"'),
    ("kind: check.failed", 'actor: "{{team.leads}}"', '"match" cannot use {{team...}}'),
    ("to: unowned}", "to: web.page}", '"web.page" is private to team "web"'),
    ("fallback: chat", "fallback: [chat, page]", "cannot be its own fallback"),
    ("  lab:", "  PAY:", "differ only in case"),
    ("teams/web.yaml", "teams/gone.yaml", "teams/gone.yaml"),
    ("  unowned:", "  web.page: {type: stdout}\n  unowned:", 'would be named "web.page"'),
])
def test_a_fault_in_the_main_file_is_named(check, old, new, complaint):
    assert old in MAIN and complaint in check(MAIN.replace(old, new), expect=1)


@pytest.mark.parametrize("web, complaint", [
    ("destinations: {a: {type: webhook, url: 'http://a/${PD_PAY}'}}", "cannot use ${...}"),
    ("destinations: {a: {type: webhook, url: '{{team.zone}}'}}", '"url" must be a URL'),
    ("destinations: {a: {type: stdout, fallback: page-pay}}", 'private to team "pay"'),
    ("rules: [{to: page-pay}]", 'private to team "pay"'),
    ("rules: [{to: 'page-{{labels.x}}'}]", "without placeholders"),
    ("rules: [{to: chat, text: '{{team.pager}}'}]", "only a destination can use it"),
    ("ignore_drift: [{workspace: '*'}]", 'unknown key "ignore_drift"'),
    ("tests: [{event: {kind: other}, expect: {to: chat}}]", "expected to: [chat-web]"),
])
def test_a_fault_in_a_teams_file_names_that_file(check, web, complaint):
    said = check(web=web, expect=1)
    assert "teams/web.yaml:1:" in said and complaint in said


def test_a_destination_that_is_written_out_takes_the_place_of_the_teams(check):
    main = MAIN.replace('channel: "#lab", ', "").replace(
        "  unowned:", "  chat-lab: {type: stdout}\n  unowned:")
    assert "1 test passed" in check(
        main + "tests: {event: {kind: run.failed, team: lab}, expect: {to: chat-lab}}")


def test_a_storm_that_is_counted_by_team_mentions_that_team(gateway, slack):
    bell = gateway({
        "teams": {"web": {"workspaces": "*", "vars": {"lead": "UWEB"}}},
        "destinations": {"chat": slack.destination()},
        "rules": [{"name": "all", "to": "chat", "mention": "{{team.lead}}",
                   "storm": {"count": 1, "within": "1h", "by": "team"}}]})
    bell.post(tfc.run("errored", "a"))
    bell.post(tfc.run("errored", "b"))
    assert "<@UWEB>" in slack.wait_for("Storm").text


def test_a_mistyped_team_is_warned_of(check):
    assert '"wbe" matches none of the "teams"' in check(MAIN.replace('team: "*"', "team: wbe"))


def test_moving_to_teams_keeps_open_alerts_and_a_teams_file_reloads(gateway, webhook, store):
    def hook(path):
        return webhook.destination(url=f"{webhook.url}/{path}")

    def rules(to, **more):
        return {"admin": ADMIN, "rules": [{"name": "all", "match": {"kind": "run.failed"},
                                           "to": to}], **more}

    bell = gateway(rules("hook-web", destinations={"hook-web": hook("web")}))
    admin = Admin(bell)
    bell.post(tfc.run("errored", "web-a"))
    webhook.wait(1)

    own = bell.directory / "web.yaml"
    own.write_text("rules: []")
    bell.reload(rules("hook", destinations={"hook": hook("{{team}}")},
                      teams={"web": {"workspaces": "web-*", "include": "web.yaml"},
                             "pay": {"workspaces": "pay-*"}}))
    bell.post(tfc.run("errored", "pay-a"))
    webhook.wait(2)
    own.write_text(yaml.safe_dump({
        "destinations": {"mine": hook("mine")},
        "rules": [{"match": {"kind": "run.applied"}, "severity": "critical", "to": "mine"}]}))
    bell.wait_for_log("reloaded", count=2)
    assert {one["workspace"]: one["team"] for one in admin.items("problems")} == {
        "web-a": "web", "pay-a": "pay"}
    bell.post(tfc.run("applied", "web-a"))
    webhook.wait(4)

    assert sorted((sent.path.rsplit("/")[-1], sent.json["data"]["kind"],
                   sent.json["data"]["severity"]) for sent in webhook.requests) == [
        ("mine", "run.applied", "critical"), ("pay", "run.failed", "error"),
        ("web", "run.applied", "info"), ("web", "run.failed", "error")]
    assert [one["workspace"] for one in admin.items("events", team="pay")] == ["pay-a"]
    assert "web-a" not in admin.command("events", "--team", "pay").stdout


def test_a_page_that_is_refused_goes_to_each_of_the_same_teams_fallbacks(
        gateway, pagerduty, slack, webhook):
    pagerduty.always(Reply(400, "no"))
    bell = gateway({
        "teams": {name: {"workspaces": f"{name}-*",
                         "vars": {"key": "${KEY}", "leads": [f"U{name.upper()}", "here"]}}
                  for name in ("pay", "web")},
        "destinations": {
            "page": pagerduty.destination(routing_key="{{team.key}}",
                                          fallback={"to": ["hook", "chat"]}),
            "hook": webhook.destination(url=webhook.url + "/{{team}}"),
            "chat": slack.destination()},
        "rules": [{"match": {"kind": "run.failed"}, "to": "page", "mention": "{{team.leads}}",
                   "title": "{{team}}: ask {{ team.leads }} about {{workspace}}"}],
    }, env={"KEY": pagerduty.destination()["routing_key"]})
    bell.post(tfc.run("errored", "web-a"))
    webhook.wait(1)
    slack.wait(1)
    assert webhook.requests[0].path.endswith("/web")
    said = str(slack.requests[0].json)
    assert "<@UWEB>" in said and "web: ask UWEB, here about web-a" in said and "UPAY" not in said
    bell.post(tfc.run("applied", "web-a"))
    assert webhook.wait(2) and slack.wait(2)


# conf/examples/large-estate.yaml. Its own tests are run by test_examples.py.

ESTATE = (ROOT / "conf/examples/large-estate.yaml").read_text()
TEAMS = yaml.safe_load(ESTATE)["teams"]


def test_the_example_is_ninety_lines_and_one_for_each_team():
    policies = re.split(r"\n\n(?:#.*\n)*tests:", ESTATE)[0].splitlines()
    assert len(TEAMS) == 25 and len(policies) <= 90 + len(TEAMS)
    assert [test["name"].split(".")[0] for test in yaml.safe_load(ESTATE)["tests"]] == [
        str(number) for number in range(1, 13)]


def test_failures_that_come_over_a_whole_minute_are_one_page(tfbell):
    failures = [{"at": f"{1200 * number}ms",
                 "event": {"kind": "run.failed", "workspace": f"{number}-prod", "team": name}}
                for number, name in enumerate(2 * list(TEAMS))]
    assert len(failures) == 50
    told = {"platform": 1, "failures": 1, **{f"chat-{name}": 1 for name in TEAMS}}
    steps = [*({**step, "expect": {"to": []}} for step in failures),
             {"at": "1h", "expect": {"to": list(told), "messages": told}}]
    tfbell("check", "-c", "-", stdin=yaml.safe_dump(
        {**yaml.safe_load(ESTATE), "tests": [{"steps": steps}]}, sort_keys=False))


@pytest.fixture
def estate(gateway, slack_api, pagerduty, smtp):
    """estate(wait, fallback) runs the example against stand-ins, with those times shortened."""
    def start(wait, fallback="5m"):
        rules = yaml.safe_load(ESTATE.replace("wait: 1m", f"wait: {wait}")
                               .replace("after: 5m", f"after: {fallback}"))
        rules["sources"] = {"tfc": {"type": "tfc", "secret": SECRET}}
        local = {"slack": {"api_url": slack_api.url}, "pagerduty": {"url": pagerduty.url},
                 "email": {key: value for key, value in smtp.destination().items() if key != "to"}}
        for destination in rules["destinations"].values():
            destination.update(local[destination["type"]])
        slack_api.channels = {f"tf-{name}": f"C0{name.upper()}"
                              for name in [*TEAMS, "failures", "unowned"]}
        keys = {name: pagerduty.new_key() for name in re.findall(r"PD_\w+", ESTATE)}
        return gateway(rules, env={"SLACK_BOT_TOKEN": slack_api.token, **keys}), keys
    return start


def test_fifty_failures_in_25_teams_are_one_page_and_one_message_for_each_team(
        estate, slack_api, pagerduty, store):
    owned = {name: {team["workspaces"].replace("*", f"{n}-prod") for n in "ab"}
             for name, team in TEAMS.items()}
    bell, keys = estate(wait="5m")
    for workspace in sorted(set.union(*owned.values())):
        bell.post(tfc.run("errored", workspace))
    # The wait ends when all are in, however slow this machine is.
    bell.reload(yaml.safe_load(bell.config.read_text().replace("wait: 5m", "wait: 1ms")))

    def told():
        return [(post.channel, set(re.findall(r"\w+-[ab]-prod", post.text)))
                for post in slack_api.threads if post.channel != "C0FAILURES"]

    expected = {f"C0{name.upper()}": workspaces for name, workspaces in owned.items()}
    eventually(lambda: dict(told()) == expected, lambda: f"each team's own, not {told()}")
    pagerduty.wait(1)
    bell.stop()
    assert len(slack_api.threads) == 25 + 1 and not any(post.replies for post in slack_api.threads)
    assert [message["routing_key"] for message in pagerduty.messages] == [keys["PD_PLATFORM"]]


def test_a_page_that_is_late_goes_to_the_teams_mail_and_channel_with_the_reason(
        estate, slack_api, pagerduty, smtp):
    pagerduty.always(Reply(503, "busy"))
    bell, _ = estate(wait="1ms", fallback="200ms")
    bell.post(tfc.run("errored", "web-prod"))
    mail = smtp.wait_for("still unsent after")
    assert mail.recipients == ["web@example.com"] and "page-web" in mail.text
    assert slack_api.wait_for("still unsent after")["channel"] in ("#tf-web", "C0WEB")
