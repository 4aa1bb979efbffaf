"""`tests` in a rule file, and through them what takes hours or days on a real clock."""

import json
import textwrap

import pytest
import yaml

from harness import ROOT, tfc

DESTINATIONS = """\
destinations:
  team: {type: stdout}
  lead: {type: stdout}
  oncall: {type: pagerduty, routing_key: "${KEY:-0123456789abcdef0123456789abcdef}"}
"""


@pytest.fixture
def check(tfbell):
    def run(text, **options):
        return tfbell("check", "-c", "-", stdin=DESTINATIONS + textwrap.dedent(text), **options)

    return run


@pytest.mark.parametrize("path", sorted(ROOT.glob("conf/examples/*")), ids=lambda path: path.name)
def test_every_example_carries_tests(tfbell, path):
    count = len(yaml.safe_load(path.read_text())["tests"])
    assert count > 1 and f"{count} tests passed" in tfbell("check", "-c", path).stdout


def test_a_failure_shows_what_was_expected_what_happened_and_which_rule_did_it(check):
    result = check("""\
        rules:
          - {name: too broad, match: {workspace: "*-db"}, to: lead, stop: true}
          - {name: the team, match: {kind: run.failed}, to: team}
        tests:
          - {name: fine, event: {kind: run.failed, workspace: web}, expect: {to: team}}
          - name: the team hears
            event: {kind: run.failed, workspace: prod-db}
            expect: {to: team, severity: critical}
        """, expect=1)
    for part in (':10:5: test "the team hears" failed', "expected to: [team]", "got  to: [lead]",
                 "expected severity: critical", "got  severity: error", 'by rule "too broad"',
                 'the team: not tried, since "too broad" stops', "1 of 2 tests failed"):
        assert part in result.stderr


@pytest.mark.parametrize("expect", ["{to: []}", "{messages: {team: 2}}", "{severity: info}",
                                    "{labels: {owner: web}}", "{open: 0}", "{opens: []}",
                                    "{resolves: team}"])
def test_each_expectation_can_fail(check, expect):
    text = "rules: [{to: team}]\ntests: [{event: {kind: run.failed}, expect: %s}]" % expect
    assert "but got" in check(text, expect=1).stderr


@pytest.mark.parametrize("test, complaint", [
    ("{event: {kind: run.faild}, expect: {to: []}}", "run.failed"),
    ("{event: {kind: run.failed, workspce: a}, expect: {to: []}}", 'did you mean "workspace"'),
    ("{event: {kind: run.failed}, expect: {to: tema}}", 'did you mean "team"'),
    ("{event: {kind: run.failed}, expect: {}}", "is empty"),
    ("{event: {kind: run.failed}, expect: {to: null}}", "to: []"),
    ("{event: {kind: run.failed}}", "cannot fail"),
    ("{expect: {to: []}}", 'no "event"'),
    ("{payload: missing.json, expect: {to: []}}", "missing.json"),
    ("{steps: [{at: 5m, event: {kind: other}}, {at: 1m, expect: {to: []}}]}", "earlier than"),
    ("{at: '09:00', event: {kind: other}, expect: {to: []}}", "with its zone"),
    ("{event: {kind: run.failed}, expect: {opens: tema}}", 'did you mean "team"'),
    ("{silence: {match: {workspace: a}}, event: {kind: other}, expect: {to: []}}", '"for"'),
    ("{silence: {for: 1h}, event: {kind: other}, expect: {to: []}}", '"match"'),
    ("{silence: {match: {workspce: a}, for: 1h}, event: {kind: other}, expect: {to: []}}",
     'did you mean "workspace"'),
    ("{event: {kind: run.failed, workspace: a}, resolve: b, expect: {open: 1}}",
     "open: tfc::a:run"),
    ("{resolve: a, steps: [{event: {kind: other}, expect: {to: team}}]}", "in them"),
])
def test_a_test_that_is_wrongly_written_is_an_error(check, test, complaint):
    assert complaint in check(f"rules: [{{to: team}}]\ntests: [{test}]", expect=1).stderr


def test_faults_in_rules_and_in_tests_are_reported_in_one_go(check):
    stderr = check("rules: [{to: tema}]\n"
                   "tests: [{event: {kind: other, workspce: a}, expect: {to: []}}]",
                   expect=1).stderr
    assert '"tema"' in stderr and '"workspce"' in stderr


def test_a_payload_is_found_beside_the_rule_file(tfbell, tmp_path):
    folder = tmp_path / "rules"
    folder.mkdir()
    (folder / "failed.json").write_text(json.dumps(tfc.run("errored")))
    (folder / "tfbell.yaml").write_text(DESTINATIONS + textwrap.dedent("""\
        rules: [{match: {kind: run.failed, workspace: prod-db}, to: oncall}]
        tests:
          - steps:
              - {payload: failed.json, expect: {to: oncall}}
              - {payload: failed.json, expect: {to: []}}
        """))
    assert "1 test passed" in tfbell("check", "-c", "rules/tfbell.yaml").stdout


def test_a_silence_holds_back_what_it_matches_until_it_ends(check):
    check("""\
        rules: [{match: {kind: [run.failed, drift.detected]}, to: team}]
        tests:
          - steps:
              - silence: {match: [{workspace: [a, "b*"]}, {drift: true}], for: 2h}
                event: {kind: run.failed, workspace: a}
                expect: {to: []}
              - {event: {kind: drift.detected, workspace: c}, expect: {to: []}}
              - {event: {kind: run.failed, workspace: c}, expect: {messages: {team: 1}}}
              - {at: 1h59m, expect: {to: []}}
              - {at: 2h, expect: {opens: team, messages: {team: 2}}}
        """)


def test_a_step_resolves_a_workspaces_problems_or_one_by_its_key(check):
    check("""\
        rules:
          - {match: {kind: run.failed}, to: oncall}
          - {match: {kind: drift.detected}, to: team}
        tests:
          - steps:
              - {event: {kind: run.failed, workspace: "w{n}"}, times: 2}
              - {event: {kind: drift.detected, workspace: "w{n}"}, times: 2}
              - {resolve: w1, expect: {resolves: [oncall, team], opens: [], open: 2}}
              - {resolve: "tfc::w2:run", expect: {resolves: oncall, open: 1}}
              - {event: {kind: run.failed, workspace: w2}, expect: {opens: oncall}}
        """)


def test_an_opening_message_is_told_from_a_resolve(check):
    check("""\
        rules: [{match: {kind: run.failed}, to: oncall}, {to: team}]
        tests:
          - steps:
              - {event: {kind: run.planning}, expect: {to: team, opens: [], resolves: []}}
              - {event: {kind: run.failed}, expect: {opens: [oncall, team], resolves: []}}
              - {event: {kind: run.applied}, expect: {opens: [], resolves: [oncall, team]}}
        """)


def test_reminders_come_at_72_and_96_hours_and_none_after_the_run_ends(check):
    check("""\
        rules: [{name: nag, match: {kind: run.needs_attention}, after: 72h, remind: 24h, to: team}]
        tests:
          - steps:
              - {event: {kind: run.needs_attention, run_id: r}, expect: {to: []}}
              - {at: 71h59m, expect: {to: []}}
              - {at: 72h, expect: {messages: {team: 1}}}
              - {at: 95h59m, expect: {to: []}}
              - {at: 96h, expect: {messages: {team: 1}}}
              - {at: 97h, event: {kind: run.applied, run_id: r}, expect: {messages: {team: 1}}}
              - {at: 30d, expect: {to: []}}
        """)


def test_reminders_stop_when_the_workspace_is_deleted(check):
    check("""\
        rules: [{name: nag, match: {drift: true}, remind: 1d, to: team}]
        tests:
          - steps:
              - {event: {kind: drift.detected, workspace: a}, expect: {messages: {team: 1}}}
              - {at: 3d, expect: {messages: {team: 3}}}
              - {event: {kind: workspace.deleted, workspace: a}, expect: {to: team, open: 0}}
              - {at: 30d, expect: {to: []}}
        """)


def test_a_failure_that_recovers_within_the_wait_is_no_message(check):
    check("""\
        rules: [{name: patient, match: {kind: run.failed}, after: 5m, to: oncall}]
        tests:
          - steps:
              - {event: {kind: run.failed, workspace: a}}
              - {at: 4m, event: {kind: run.applied, workspace: a}, expect: {to: []}}
              - {at: 1h, expect: {to: []}}
          - name: failing again does not put the page off
            steps:
              - {event: {kind: run.failed, workspace: a}}
              - {at: 4m, event: {kind: run.failed, workspace: a}, expect: {to: []}}
              - {at: 5m, expect: {to: oncall}}
        """)


def test_a_rule_that_waits_does_not_match_what_is_no_problem(check):
    check("""\
        rules: [{name: wait, after: 5m, to: lead}, {otherwise: true, to: team}]
        tests:
          - steps: [{event: {kind: run.applied}, expect: {to: team}}, {at: 1h, expect: {to: []}}]
          - steps: [{event: {kind: run.failed}, expect: {to: []}}, {at: 1h, expect: {to: lead}}]
        """)


def test_a_window_is_asked_when_the_timer_falls_due(check):
    check("""\
        windows: {office: {from: "08:00", to: "19:00", zone: UTC}}
        rules: [{name: nag, match: {window: office}, after: 30m, to: team}]
        tests:
          - steps:
              - {at: 2025-01-06T07:45:00Z, event: {kind: run.failed}, expect: {to: []}}
              - {at: 2025-01-06T08:15:00Z, expect: {to: team}}
          - steps:
              - {at: 2025-01-06T18:45:00Z, event: {kind: run.failed}, expect: {to: []}}
              - {at: 2025-01-07T07:59:00Z, expect: {to: []}}
              - {at: 2025-01-07T08:00:00Z, expect: {to: team}}
        """)


@pytest.mark.parametrize("host_zone", ["Asia/Seoul", "America/Los_Angeles"])
def test_wall_time_in_the_windows_zone_decides_across_both_clock_changes(check, host_zone):
    check("""\
        windows:
          night: {from: "22:00", to: "07:00", zone: Europe/Berlin}
          day: {from: "07:00", to: "22:00", zone: Europe/Berlin}
        rules:
          - {match: {window: night, kind: other}, to: lead}
          - {name: wait, match: {kind: run.applied}, hold_until: day, to: team}
        tests:
          - steps:
              - {at: 2025-03-29T20:59:00Z, event: {kind: other}, expect: {to: []}}
              - {at: 2025-03-29T21:00:00Z, event: {kind: other}, expect: {to: lead}}
              - {event: {kind: run.applied}, expect: {to: []}}
              - {at: 2025-03-30T04:59:00Z, event: {kind: other}, expect: {to: lead}}
              - {at: 2025-03-30T05:00:00Z, event: {kind: other}, expect: {to: team}}
              - {at: 2025-10-25T20:00:00Z, event: {kind: run.applied}, expect: {to: []}}
              - {at: 2025-10-26T05:59:00Z, event: {kind: other}, expect: {to: lead}}
              - {at: 2025-10-26T06:00:00Z, event: {kind: other}, expect: {to: team}}
        """, env={"TZ": host_zone})


@pytest.mark.parametrize("window, complaint", [
    ('{from: "22:00", to: "07:00", zone: Europe/Berln}', "Europe/Berln"),
    ("{zone: Europe/Berlin}", "from"),
])
def test_a_window_that_cannot_work_is_refused_with_its_line(check, window, complaint):
    stderr = check(f"windows:\n  night: {window}\nrules: [{{to: team}}]", expect=1).stderr
    assert ":6:" in stderr and complaint in stderr


def test_a_digest_with_no_news_is_not_sent(check):
    check("""\
        rules: [{name: daily, match: {drift: true}, digest: {at: "09:00"}, to: team}]
        tests:
          - steps:
              - {event: {kind: drift.detected, workspace: a}, expect: {to: []}}
              - {at: 1d, expect: {messages: {team: 1}}}
              - {at: 2d, event: {kind: drift.detected, workspace: a}, expect: {to: []}}
              - {at: 5d, event: {kind: drift.cleared, workspace: a}, expect: {to: []}}
              - {at: 6d, expect: {messages: {team: 1}}}
              - {at: 30d, expect: {to: []}}
          - name: one that is too long for one message takes two
            steps:
              - {event: {kind: drift.detected, workspace: "w{n}"}, times: 5001}
              - {at: 30d, expect: {messages: {team: 2}}}
        """)


def test_a_storm_that_has_died_down_swallows_no_later_failure(check):
    check("""\
        rules:
          - {name: s, match: {kind: run.failed}, to: oncall,
             storm: {count: 2, within: 5m, by: labels.pool}}
        tests:
          - steps:
              - event: {kind: run.failed, workspace: "a{n}", labels: {pool: a}}
                times: 9
                expect: {messages: {oncall: 3}}
              - {event: {kind: run.failed, workspace: b, labels: {pool: b}}, expect: {to: oncall}}
              - at: 4m
                event: {kind: run.failed, workspace: c, labels: {pool: a}}
                expect: {to: []}
              - at: 10m
                event: {kind: run.failed, workspace: d, labels: {pool: a}}
                expect: {to: oncall}
        """)


def test_an_agents_problem_expires_after_a_quiet_day(check):
    check("""\
        rules: [{match: {kind: agent.error}, to: oncall}]
        tests:
          - steps:
              - {event: {kind: agent.error, labels: {agent: a}}, expect: {to: oncall}}
              - {at: 20h, event: {kind: agent.error, labels: {agent: a}}, expect: {to: []}}
              - {at: 43h, expect: {to: [], open: 1}}
              - {at: 44h, expect: {to: oncall, open: 0}}
        """)


def test_approvals_whose_end_is_never_reported_do_not_pile_up(check):
    check("""\
        rules: [{match: {kind: run.needs_attention}, to: oncall}]
        tests:
          - event: {kind: run.needs_attention, workspace: a, run_id: "run-{n}"}
            times: 60
            expect: {open: 50, messages: {oncall: 70}}
        """)


def test_each_nights_failure_is_news_though_its_body_reads_the_same(tfbell, tmp_path):
    (tmp_path / "failed.json").write_text('{"type": "run.failed", "data": {"workspace": "db"}}')
    (tmp_path / "tfbell.yaml").write_text(DESTINATIONS + textwrap.dedent("""\
        sources: {cron: {type: agent, insecure: true}}
        rules: [{to: team}]
        tests:
          - steps:
              - {payload: failed.json, expect: {to: team}}
              - {at: 5m, payload: failed.json, expect: {to: []}}
              - {at: 1d, payload: failed.json, expect: {to: team}}
        """))
    assert "1 test passed" in tfbell("check", "-c", "tfbell.yaml").stdout


def test_a_run_ends_its_own_failure_in_a_tie(check):
    check("""\
        rules: [{match: {kind: run.failed}, to: oncall}]
        tests:
          - steps:
              - {event: {kind: run.failed, run_id: a, time: &noon 2025-01-01T12:00:00Z}}
              - {event: {kind: run.applied, run_id: b, time: *noon}, expect: {open: 1}}
              - {event: {kind: run.applied, run_id: a, time: *noon}, expect: {open: 0, to: oncall}}
        """)


def test_planning_ends_only_a_wait_that_comes_before_the_plan(check):
    check("""\
        rules: [{match: {kind: run.needs_attention}, to: team}]
        tests:
          - steps:
              - {event: {kind: run.needs_attention, run_id: a, status: pre_plan_awaiting_decision}}
              - {event: {kind: run.planning, run_id: a}, expect: {open: 0, to: team}}
              - {event: {kind: run.needs_attention, run_id: b, status: planned}}
              - {event: {kind: run.planning, run_id: b}, expect: {open: 1, to: []}}
        """)
