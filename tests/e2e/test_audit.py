"""`tfbell audit`, against the API's stand-in."""

import pytest

from harness import PATIENCE
from harness.tfc_hooks import GRANULAR_TRIGGERS, RUN_TRIGGERS

URL = "http://127.0.0.1:1/hooks/tfc"
EVERY_FAILURE = [{"match": {"kind": "run.failed"}, "to": "out"}]


@pytest.fixture
def audit(gateway, tfc_api):
    def run(*arguments, rules=EVERY_FAILURE, source=None, file=None, **options):
        written = gateway({"sources": {"tfc": source or tfc_api.source()}, "rules": rules,
                           "destinations": {"out": {"type": "stdout"}}, **(file or {})},
                          start=False)
        return written.command("audit", *arguments, **options)

    return run


@pytest.fixture
def findings(audit):
    """The (workspace, kind) of each finding, once the exit status is seen to agree."""
    def run(*arguments, **options):
        result = audit("--json", *arguments, expect=None, **options)
        assert result.status in (0, 2), result.output
        found = [(one["workspace"], one["kind"]) for one in result.json["findings"]]
        assert result.status == (2 if found else 0)
        return found

    return run


@pytest.fixture
def hooked(tfc_api):
    def make(name, **settings):
        return tfc_api.hook(tfc_api.workspace(name, **settings), URL).owner

    return make


def test_of_800_workspaces_it_names_the_four_without_a_working_hook(audit, tfc_api):
    for number, workspace in enumerate(tfc_api.workspaces(800)):
        if number not in (0, 400, 799):
            tfc_api.hook(workspace, URL, enabled=number != 100).answered(200)
    result = audit(expect=2, timeout=6 * PATIENCE)
    assert result.stdout == (
        'WORKSPACE      FINDING        DETAIL\n'
        'acme/app-0000  hook_missing   no notification goes to tfbell\n'
        'acme/app-0100  hook_disabled  "tfbell" is disabled\n'
        'acme/app-0400  hook_missing   no notification goes to tfbell\n'
        'acme/app-0799  hook_missing   no notification goes to tfbell\n'
        '\nWorkspaces with a blind spot: 4 of 800\n')
    assert " of 800" in result.stderr
    assert len(tfc_api.requests) - tfc_api.throttled <= 811
    assert len(tfc_api.asked(method="GET")) == len(tfc_api.requests)


def test_a_clean_audit_exits_0(audit, hooked):
    hooked("web").run("applied")
    assert audit().stdout == "Workspaces with a blind spot: 0 of 1\n"


def test_each_team_is_audited_by_its_own_hours(findings, hooked):
    for name in "day-a", "all-a", "stray":
        hooked(name)
    setup = {"rules": [{"match": {"window": "staffed", "team": "*"}, "to": "out"}], "file": {
        "teams": {"day": {"workspaces": "day-*", "vars": {"to": "19:00"}},
                  "all": {"workspaces": "all-*", "vars": {"to": "24:00"}}},
        "windows": {"staffed": {"from": "00:00", "to": "{{team.to}}"}}}}
    assert findings(**setup) == [("day-a", "unrouted"), ("stray", "unrouted")]
    assert findings("--team", "*", **setup) == [("day-a", "unrouted")]


def test_json_says_where_and_why(audit, tfc_api):
    tfc_api.hook(tfc_api.workspace("lake", project="data"), URL + "?key=private").answered(401)
    assert audit("--json", expect=2).json == {"workspaces": 1, "findings": [{
        "organization": "acme", "project": "data", "workspace": "lake", "kind": "hook_failing",
        "detail": 'the latest delivery of "tfbell" was answered 401'}]}


def test_hooks_are_judged_by_what_they_would_deliver(findings, tfc_api):
    def hook(workspace, url=URL, assessments=True, **settings):
        return tfc_api.hook(tfc_api.workspace(workspace, assessments=assessments), url, **settings)

    hook("by-hand", name="alerts")
    hook("elsewhere", "http://127.0.0.1:1/other", name="alerts")
    hook("errors-only", triggers=["run:errored", "assessment:drifted"])
    hook("granular", triggers=[*GRANULAR_TRIGGERS, "run:completed", "assessment:drifted"])
    hook("no-drift", triggers=RUN_TRIGGERS)
    hook("no-drift-to-send", assessments=False, triggers=RUN_TRIGGERS)
    hook("unreachable").answered(None)
    hook("unreachable-as-boolean").answered(502).response.update(successful=False, code=502)
    assert findings("--ignore", "assessments_off") == [
        ("elsewhere", "hook_missing"), ("errors-only", "hook_partial"),
        ("no-drift", "hook_partial"), ("unreachable", "hook_failing"),
        ("unreachable-as-boolean", "hook_failing")]


def test_the_hook_of_a_project_counts(findings, tfc_api, hooked):
    covered = tfc_api.workspace("covered", project="good")
    tfc_api.hook(covered.project, URL)
    tfc_api.hook(tfc_api.workspace("uncovered", project="off").project, URL, enabled=False)
    hooked("with-its-own", project="off")
    assert findings() == [("uncovered", "hook_disabled")]
    assert tfc_api.asked(covered.id) == []


def test_a_relay_that_only_polls_needs_no_hooks(findings, tfc_api):
    tfc_api.workspace("web")
    polling = {"source": tfc_api.source(poll="1m"), "file": {"listen": "off"}}
    assert findings(**polling) == []
    assert tfc_api.asked("notification") == []
    assert findings(source=tfc_api.source(poll="1m")) == [("web", "hook_missing")]


def test_local_execution_and_idle_assessments_are_blind_spots(findings, tfc_api, hooked):
    tfc_api.workspace("laptop", execution_mode="local", assessments=False)
    hooked("off", assessments=False)
    for status in ("applied", "canceled", "discarded", "errored", "planned"):
        hooked(status).run(status)
    assert findings() == [
        ("canceled", "assessments_paused"), ("discarded", "assessments_paused"),
        ("errored", "assessments_paused"), ("laptop", "local_execution"),
        ("off", "assessments_off")]
    assert findings("--ignore", "assessments_*", "--ignore", "local_execution") == []


def test_an_organization_can_enforce_assessments(findings, tfc_api, hooked):
    hooked("web", assessments=False)
    tfc_api.organization().assessments_enforced = True
    assert findings() == []


def test_the_rules_are_asked_with_the_real_project_and_tags(findings, tfc_api, hooked):
    tfc_api.project("billing", bindings={"team": "pay"})
    hooked("by-project", project="data")
    hooked("by-tag", tags=["prod"])
    hooked("by-inherited-binding", project="billing")
    hooked("by-pool", pool=tfc_api.pool("on-prem"))
    hooked("orphan", tags=["dev"], bindings={"team": "web"})
    conditions = [{"project": "data"}, {"tag": "prod"}, {"tag.team": "pay"},
                  {"labels.pool": "on-prem"}, {"drift": True}]
    assert findings(rules=[{"match": conditions, "to": "out"}]) == [("orphan", "unrouted")]


@pytest.mark.parametrize("later", [
    {"after": "30m"}, {"digest": "1h"}, {"hold_until": "office"}, {"match": {"phase": "apply"}},
], ids=lambda later: next(iter(later)))
def test_a_rule_that_sends_later_or_only_some_failures_counts(findings, hooked, later):
    hooked("web")
    windows = {"windows": {"office": {"from": "09:00", "to": "09:01"}}}
    assert findings(rules=[{"name": "later", "to": "out", **later}], file=windows) == []


def test_hours_that_no_rule_covers_are_found_at_any_hour(audit, hooked):
    hooked("web")
    windows = {"windows": {"day": {"from": "00:10", "to": "23:50"}}}
    by_day = {"match": {"window": "day"}, "to": "out"}
    assert "nowhere at some times" in audit(rules=[by_day], file=windows, expect=2).stdout
    audit(rules=[by_day, {"otherwise": True, "to": "out"}], file=windows, expect=0)


def test_an_older_server_is_audited_too(findings, tfc_api, hooked):
    tfc_api.older = True
    hooked("lake", project="data").run("errored")
    tfc_api.workspace("web")
    assert findings(rules=[{"match": {"project": "data"}, "to": "out"}]) == [
        ("lake", "assessments_paused"), ("web", "hook_missing"), ("web", "unrouted")]


def test_tag_bindings_are_fetched_where_they_cannot_be_included(findings, tfc_api, hooked):
    tfc_api.always(lambda request: 400 if "tag_bindings" in request.query.get("include", "")
                   else None)
    hooked("lake", bindings={"team": "data"})
    hooked("web")
    assert findings(rules=[{"match": {"tag.team": "data"}, "to": "out"}]) == [("web", "unrouted")]


def test_it_covers_all_that_the_token_sees_or_what_is_chosen(findings, tfc_api):
    tfc_api.workspace("lake", project="data")
    tfc_api.workspace("edge", organization="globex")
    everywhere = tfc_api.source(organizations=None)
    assert [name for name, _ in findings(source=everywhere)] == ["lake", "edge"]
    assert findings("--project", "data") == [("lake", "hook_missing")]
    assert findings("--workspace", "e*") == [("edge", "hook_missing")]


def test_hooks_that_cannot_be_read_are_not_called_fine_or_missing(audit, tfc_api, hooked):
    hooked("web")
    reader = tfc_api.source(token=tfc_api.token(access="read"))
    result = audit(source=reader, expect=1)
    assert "acme/web   hook_unknown" in result.stdout and "hook_missing" not in result.stdout
    audit("--ignore", "hook_unknown", source=reader, expect=0)


@pytest.mark.parametrize("fault, complaint", [
    (lambda api: api.revoke(), "revoked"),
    (lambda api: api.down(), 'cannot read organization "acme"'),
    (lambda api: api.fail("/workspaces$", 500), "HTTP 500"),
    (lambda api: api.fail("/workspaces/.*/notif", 502), "cannot read acme/web: HTTP 502"),
    (lambda api: api.workspace("web").delete(), "can see no workspace"),
], ids=["token", "down", "list", "hooks", "empty"])
def test_an_audit_that_could_not_look_exits_1_with_no_verdict(audit, tfc_api, hooked, fault,
                                                              complaint):
    hooked("web")
    fault(tfc_api)
    result = audit("--json", expect=1)
    assert complaint in result.stderr and result.stdout == ""


def test_a_misspelt_kind_is_wrong_usage(audit):
    assert "assessments_off" in audit("--ignore", "assessment_off", expect=64).stderr


def test_it_needs_the_token_but_not_the_secret(audit, tfc_api, hooked):
    hooked("db")
    assert "variables" in audit(source=tfc_api.source(token="${TOKEN}"), expect=1).stderr
    assert "variables" in audit(source=tfc_api.source(url="${URL}"), expect=1).stderr
    assert tfc_api.requests == []
    assert "0 of 1" in audit(source=tfc_api.source(secret="${HMAC}")).stdout


def test_an_organization_token_is_named_as_a_cause(audit, tfc_api):
    tfc_api.hook(tfc_api.workspace(), URL)
    result = audit(source=tfc_api.source(token=tfc_api.token("organization")), expect=1)
    assert "hook_unknown" in result.stdout and "an organization token" in result.stderr
