"""Rule files as people type them: what has one meaning is read, and what cannot mean what it says
gets a warning with the cure."""

import json
import re

import jsonschema
import pytest
import yaml

from harness import ROOT
from harness.admin import ADMIN, Admin
from test_examples import BLOCKS, FILES

TFC = {"tfc": {"type": "tfc", "secret": "made-up"}}
MIXED = {**TFC, "ci": {"type": "agent", "secret": "made-up"}}
OUT = {"out": {"type": "stdout"}}


@pytest.fixture
def check(tfbell):
    """Writes each rule, window and so on on a line of its own, and gives {line: what was said}."""
    def run(key, items, expect=0, env=None, **rest):
        rest = {"sources": TFC, "destinations": OUT, "rules": [{"to": "out"}], **rest}
        lines = [f"{key}:", *(f"  {item}" for item in items),
                 *(f"{name}: {json.dumps(value)}" for name, value in rest.items() if name != key)]
        said = tfbell("check", "-c", "-", stdin="\n".join(lines), expect=expect, env=env).stderr
        found = [""] * len(items)
        for line, text in re.findall(r"^-:(\d+):\d+: (.*)", said, re.MULTILINE):
            found[int(line) - 2] += text
        return found

    return run


def assert_says(cases, said):
    """A cure of None means that nothing is to be said."""
    assert {case: text for (case, cure), text in zip(cases.items(), said)
            if (cure not in text if cure else text)} == {}


def rules(cases):
    return [f"- {{match: {{{case}}}, to: out}}" for case in cases]


def test_a_condition_that_cannot_mean_what_it_says_gets_its_cure(check):
    cases = {
        "workspace: 'prod-*, core-*'": '["prod-*", "core-*"]',
        "workspace: a|b": '["a", "b"]',
        "organization: a or b": '["a", "b"]',
        "workspace: 'prod-{db,web}'": '["prod-db", "prod-web"]',
        "tag.env: '[prod, staging]'": '["prod", "staging"]',
        "labels.pool: 'a, b'": '["a", "b"]',
        "resource: 'a.b, c.d'": '["a.b", "c.d"]',
        "workspace: a b": "[a, b]",
        "workspace: '/a/, /b/'": "['/a/', '/b/']",
        "workspace: prod-.*": '"prod-*"',
        "workspace: prod.*": '"prod*"',
        "message: .*timeout.*": '"*timeout*"',
        "workspace: 'core-[0-9]+'": "'/^core-[0-9]+$/'",
        "workspace: ^prod": "'/^prod/'",
        "workspace: /prod/g": "/ or /i",
        "workspace: prod-%": "only * and ?",
        "workspace: '!prod'": "unless",
        "workspace: 'prod '": "space",
        "workspace: '${STAGE}-*'": "nothing is filled in",
        "workspace: acme/prod-db": 'workspace: "prod-db" and organization: "acme"',
        "phase: applying": '"apply"',
        "phase: destroy": "plan and apply",
        "status: failed": '"errored"',
        "status: cancelled": '"canceled"',
        "trigger: errored": '"run:errored"',
        "trigger: run.failed": '"kind"',
        "source: tcf": '"tfc"',
        "source: kubernetes": "names are tfc",
        "labels.pol: a": '"labels.pool"',
        "labels.env: prod": '"tag.env"',
        "labels.late: false": "unless",
        "tag: env=prod": '"env:prod"',
        "resource: aws_instance": '"resource_type"',
        "resource_type: aws_instance.web": '"resource"',
    }
    assert_says(cases, check("rules", rules(cases)))


def test_a_correct_condition_gets_no_warning(check):
    cases = dict.fromkeys([
        "kind: run.*", "resource: module.db.*", "resource: 'a.b[\"x, y|z\"]'",
        "resource: 'module.a[0].*'", "message: 'Error: a, b or c. *'", "project: Build or Buy",
        "actor: 'renovate[bot]'", "workspace: '/^(a|b)-.*$/'", "source: [drift, tfbell, TFC]",
        "source: drift, workspace: envs/prod", "status: '*_queued'", "status: /^brand_new$/",
        "trigger: 'run:*'", "phase: APPLY", "labels.owner: '*'", "labels.seen_in_test: a",
        "labels.incomplete: '*workspace facts, run*'", "labels.targeted: true", "tag: 'url:a=b'",
    ])
    tests = [{"name": "a", "event": {"kind": "other", "labels": {"seen_in_test": "b"}},
              "expect": {"severity": "info"}}]
    assert_says(cases, check("rules", [*rules(cases), "- {set: {owner: me}}"], tests=tests))


def test_where_senders_choose_their_words_only_a_near_miss_is_doubted(check):
    cases = {"workspace: envs/prod": None, "labels.region: eu": None, "phase: validate": None,
             "status: failed": None, "labels.Pool: a": '"labels.pool"', "phase: planning": '"plan"',
             "source: tfc, workspace: acme/db": "organization",
             "source: tfc, labels.region: eu": "tag.region"}
    assert_says(cases, check("rules", rules(cases), sources=MIXED))


def test_every_label_that_the_code_gives_is_known(check):
    code = "".join(path.read_text() for top in ("include", "rules", "gateway")
                   for path in (ROOT / top).rglob("*.[ch]"))
    labels = re.findall(r'(?:#define LABEL_\w+[\s\\]+|pairs_set\([^;"]*labels,\s+)"(\w+)"', code)
    cases = dict.fromkeys(f"labels.{label}: '*'" for label in labels)
    assert len(cases) > 20
    assert_says(cases, check("rules", rules(cases)))


def test_ignore_drift_and_teams_are_checked_alike(check):
    cases = {"- {attribute: 'tags, ami'}": '["tags", "ami"]',
             "- {resource_type: aws_.*}": '"aws_*"',
             "- {workspace: acme/db}": 'workspace: "db"', "- {resource: module.scratch.*}": None}
    assert_says(cases, check("ignore_drift", cases))
    cases = {"web: {workspaces: 'web-*, cdn-*'}": '["web-*", "cdn-*"]'}
    assert_says(cases, check("teams", cases))


def test_whoever_makes_a_silence_is_warned(gateway):
    bell = gateway({"admin": ADMIN, "destinations": OUT, "rules": [{"to": "out"}]})
    admin = Admin(bell)
    assert "warnings" not in admin.silence(workspace="prod-*")
    [warning] = admin.silence(workspace="prod-.*")["warnings"]
    assert 'write "prod-*"' in warning
    result = admin.command("silence", "add", "--for", "1 hour", "workspace=a,b", "source=tcf")
    assert result.stdout.startswith("sil_")
    assert "KEY=PATTERN for each" in result.stderr and 'did you mean "tfc"' in result.stderr


VARIABLES = ["$HMAC_KEY", "$(HMAC_KEY)", "%HMAC_KEY%", "{{ HMAC_KEY }}", '{{ env "HMAC_KEY" }}',
             "{HMAC_KEY}", "$env:HMAC_KEY", "env:HMAC_KEY", "<%= ENV['HMAC_KEY'] %>", "HMAC_KEY",
             "$${HMAC_KEY}", "__HMAC_KEY__", "${INDIRECT}"]


def sources(secrets):
    return [f"s{i}: {{type: tfc, secret: {json.dumps(text)}}}" for i, text in enumerate(secrets)]


def test_a_secret_that_looks_like_a_variable_is_doubted_and_refused_if_that_is_set(check):
    env = {"INDIRECT": "$(HMAC_KEY)"}
    for said in check("sources", sources(VARIABLES), env=env):
        assert "warning" in said and "like a variable" in said and "HMAC_KEY" not in said
    for said in check("sources", sources(VARIABLES), env={**env, "HMAC_KEY": "hush"}, expect=1):
        assert "write ${HMAC_KEY}" in said and "warning" not in said and "hush" not in said


def test_a_variable_is_found_inside_a_header_a_url_or_a_plain_setting(check):
    cases = {"a: {type: webhook, url: 'http://a.test', headers: {X: Bearer $TOKEN}}": "variable",
             "b: {type: webhook, url: 'http://a.test/$(HOOK_PATH)'}": "variable",
             "c: {type: slack, token: xoxb-1, channel: $CHANNEL}": "variable",
             "out: {type: webhook, url: 'http://a.test/%C3%A9?a=%AB%20', headers: {X: A_EU}}": None}
    assert_says(cases, check("destinations", cases))


def test_a_secret_with_something_around_it_is_doubted_and_a_real_one_is_not(check, tmp_path):
    (tmp_path / "spaced").write_text("hush \n")
    (tmp_path / "clean").write_text("hush\r\n")
    cases = {"${file:spaced}": "space around", " hush": "space around", "${QUOTED}": "quotes",
             "HMAC_KEY=hush": "NAME=", "${file:clean}": None, "$2b$10$hush": None, "$hUsh7x": None,
             "pa$$WORD": None, "R0ABC123DEF": None, "aGVsbG8=": None}
    said = check("sources", sources(cases), env={"QUOTED": '"hush"'})
    assert_says(cases, said)
    assert "hush" not in "".join(said)


def test_a_window_that_is_not_the_one_meant_is_doubted(check):
    cases = {"from: 9:00, to: 5:00": '"17:00"', "from: 09:00, to: 05:30": '"17:30"',
             "from: 9am, to: 5am": None, "from: 22:00, to: 6:00": None,
             "from: 08:00, to: 02:00": None, "from: 9am, to: 5pm, zone: EST": "America/New_York",
             "from: 9am, to: 5pm, zone: Etc/GMT+5": "behind UTC",
             "from: 9am, to: 5pm, zone: Asia/Tokyo": None}
    assert_says(cases, check("windows", [f"w{i}: {{{case}}}" for i, case in enumerate(cases)]))


def test_what_has_two_meanings_or_none_is_refused(check):
    cases = {"from: 9, to: 5pm": '"9" is not', "from: 9am, to: 13pm": '"13pm" is not',
             "from: 9am, to: 5pm, zone: PST": "America/Los_Angeles",
             "from: 9am, to: 5pm, zone: LocalTime": "unknown time zone",
             "from: 9am, to: 5pm, days: workdays": "weekdays"}
    assert_says(cases, check("windows", [f"w{i}: {{{case}}}" for i, case in enumerate(cases)],
                             expect=1))
    assert check("destinations", ["out:", "  Type: stdout"], expect=1) == [
        "", 'unknown key "Type"; did you mean "type"?']


EVERYDAY = """\
history: 2 weeks
destinations:
  a: {type: stdout, rate: 60/min, fallback: "b, c"}
  b: {type: stdout, rate: 5 per second}
  c: {type: stdout}
windows:
  office: {days: Weekdays, from: 9am, to: "5:30 P.M.", zone: europe/london}
  lunch: {days: Saturdays and sun, from: noon, to: 12.30pm}
  late: {days: mon to wed, from: 11pm, to: 12am, zone: America/New York}
rules:
  - match: {window: office}
    to: a, b
  - {match: [{window: lunch}, {window: late}], to: c}
  - {name: later, match: {workspace: slow}, after: 1 hour 30min, to: c}
tests:
  - {name: early, at: "2025-07-04T07:59:00Z", event: &event {kind: other}, expect: {to: []}}
  - {name: open, at: "2025-07-04T08:00:00Z", event: *event, expect: {to: "a, b"}}
  - {name: still, at: "2025-07-04T16:29:00Z", event: *event, expect: {to: [a, b]}}
  - {name: closed, at: "2025-07-04T16:30:00Z", event: *event, expect: {to: []}}
  - {name: lunch, at: "2025-07-05T12:29:00Z", event: *event, expect: {to: c}}
  - {name: late, at: "2025-07-03T03:30:00Z", event: *event, expect: {to: c}}
  - name: later
    steps:
      - {at: "2025-07-05T14:00:00Z", event: {kind: run.failed, workspace: slow}}
      - {at: 89 minutes, expect: {to: []}}
      - {at: 90 mins, expect: {to: c}}
"""


def test_what_has_one_meaning_is_read_and_satisfies_the_schema(tfbell):
    assert "7 tests passed" in tfbell("check", "--strict", "-c", "-", stdin=EVERYDAY).stdout
    jsonschema.validate(yaml.safe_load(EVERYDAY), tfbell("schema").json)


def test_strict_fails_on_a_warning_in_any_file_but_not_on_a_missing_secret(tfbell, tmp_path):
    main = ("sources: {tfc: {type: tfc, secret: '${UNSET}'}}\ndestinations: {out: {type: stdout}}\n"
            "teams: {web: {include: web.yaml}}\nrules: [{match: {phase: %s}, to: out}]")
    for ours, theirs, status in (("apply", "plan", 0), ("applied", "plan", 1), ("apply", "x", 1)):
        (tmp_path / "web.yaml").write_text(f"rules: [{{match: {{phase: {theirs}}}, to: out}}]")
        (tmp_path / "main.yaml").write_text(main % ours)
        tfbell("check", "-c", "main.yaml")
        tfbell("check", "--strict", "-c", "main.yaml", expect=status)


def test_no_rule_file_that_is_shipped_or_was_released_gets_a_warning(tfbell):
    released = list(ROOT.glob("tests/releases/*/conf/**/*.yaml"))
    assert released
    for path in [*FILES, *released]:
        tfbell("check", "--strict", "-c", path)
    for text in BLOCKS.values():
        tfbell("check", "--strict", "-c", "-", stdin=text)
