"""`tfbell enroll`, against the API's stand-in, which verifies each hook at a real gateway."""

import pytest

from harness import SECRET
from harness.tfc_api import TOKEN
from harness.tfc_hooks import GRANULAR_TRIGGERS, OLDER_TRIGGERS, RUN_TRIGGERS, TRIGGERS

ROUTES = {"destinations": {"out": {"type": "stdout", "format": "json"}},
          "rules": [{"match": {"kind": "run.failed"}, "to": "out"}]}


@pytest.fixture
def bell(gateway):
    """It has no `api`, so every request that the stand-in gets is the command's."""
    return gateway(ROUTES)


@pytest.fixture
def enroll(gateway, tfc_api, bell):
    def run(*arguments, url=None, sources=None, routes=ROUTES, **options):
        file = gateway({"sources": sources or {"tfc": tfc_api.source()}, **routes}, start=False)
        result = file.command("enroll", "--url", url or bell.url(), *arguments, **options)
        assert SECRET not in result.output and TOKEN not in result.output
        result.summary = (result.stdout.splitlines() or [None])[-1]
        return result

    return run


def writes(tfc_api):
    return [request for request in tfc_api.requests if request.method != "GET"]


def test_an_enrolled_workspace_reaches_the_gateway(enroll, tfc_api, bell):
    workspaces = tfc_api.workspaces(30) + [tfc_api.workspace("edge", organization="globex")]
    result = enroll()
    assert result.summary == "31 made, 0 repaired, 0 unchanged, 0 refused"
    assert "made globex/edge\n" in result.stdout and "acme: 30 workspaces" in result.stderr
    for workspace in workspaces:
        (hook,) = workspace.hooks
        assert (hook.name, hook.url, hook.enabled) == ("tfbell", bell.url(), True)
        assert sorted(hook.triggers) == sorted(TRIGGERS + GRANULAR_TRIGGERS)

    assert tfc_api.deliver(workspaces[-1].run("errored").webhook) == 1
    bell.wait_for_log("sent", destination="out")
    assert [event["workspace"] for event in bell.printed] == ["edge"]


def test_a_second_run_writes_nothing(enroll, tfc_api):
    tfc_api.workspaces(3)
    enroll()
    tfc_api.requests.clear()
    assert enroll().stdout == "0 made, 0 repaired, 3 unchanged, 0 refused\n"
    assert writes(tfc_api) == []


def test_what_is_wrong_is_repaired_and_named(enroll, tfc_api, bell):
    def hook(name, url=bell.url(), **settings):
        return tfc_api.hook(tfc_api.workspace(name), url, token="old", **settings)

    hooks = [hook("off", enabled=False), hook("moved", "http://127.0.0.1:1/?key=private"),
             hook("failing").answered(401),
             hook("narrow", triggers=[one for one in TRIGGERS if one != "run:completed"])]
    result = enroll()
    assert sorted(result.stdout.splitlines()) == [
        "0 made, 4 repaired, 0 unchanged, 0 refused",
        "repaired acme/failing: its latest delivery was answered 401",
        "repaired acme/moved: it had another URL",
        "repaired acme/narrow: it lacked run:completed",
        "repaired acme/off: it was disabled"]
    for one in hooks:
        assert (one.enabled, one.url, one.token) == (True, bell.url(), SECRET)
        assert sorted(one.triggers) == sorted(TRIGGERS) and one.owner.hooks == [one]


def test_a_hook_that_the_ui_moved_to_the_granular_triggers_is_left_so(enroll, tfc_api, bell):
    kept = [one for one in TRIGGERS if one not in ("run:errored", "run:needs_attention")]
    tfc_api.hook(tfc_api.workspace(), bell.url(), triggers=kept + GRANULAR_TRIGGERS)
    assert enroll().summary == "0 made, 0 repaired, 1 unchanged, 0 refused"


def test_no_other_configuration_is_touched(enroll, tfc_api, bell):
    workspace = tfc_api.workspace()
    for name in ("tfbell-staging", "Tfbell", "chat"):
        tfc_api.hook(workspace, bell.url(), name=name, enabled=False)
    before = [dict(vars(hook)) for hook in workspace.hooks]
    assert enroll("--push-secret").summary == "1 made, 0 repaired, 0 unchanged, 0 refused"
    assert [vars(hook) for hook in workspace.hooks[:3]] == before


def test_a_dry_run_only_reads(enroll, tfc_api, bell):
    tfc_api.workspace("new")
    tfc_api.hook(tfc_api.workspace("off"), bell.url(), enabled=False)
    tfc_api.hook(tfc_api.workspace("older"), bell.url(), triggers=OLDER_TRIGGERS)
    result = enroll("--dry-run")
    assert sorted(result.stdout.splitlines()) == [
        "dry run: 1 made, 1 repaired, 1 unchanged, 0 refused",
        "would make acme/new", "would repair acme/off: it was disabled"]
    assert "1 of those unchanged would get newer triggers" in result.stderr
    assert writes(tfc_api) == []


def test_patterns_choose_workspaces_from_every_page(enroll, tfc_api):
    workspaces = tfc_api.workspaces(230)
    enroll("--workspace", "APP-022?", "--workspace", r"/^app-0+1$/")
    assert [one for one in workspaces if one.hooks] == [workspaces[1], *workspaces[220:]]
    assert "no workspace" in enroll("--workspace", "ap-*", expect=1).stderr


def test_each_refusal_has_its_cause_and_spares_the_rest(enroll, tfc_api, bell):
    fine, full = tfc_api.workspace("fine"), tfc_api.workspace("full")
    tfc_api.workspaces(8, "theirs")
    for number in range(20):
        tfc_api.hook(full, bell.url(), name=f"other-{number}")
    tfc_api.hook(tfc_api.workspace("taken"), bell.url(), destination_type="slack")
    token = tfc_api.token("team", lambda one: "read" if "theirs" in one.name else "admin")

    result = enroll(sources={"tfc": tfc_api.source(token=token)}, expect=1)
    assert result.summary == "1 made, 0 repaired, 0 unchanged, 10 refused"
    assert "refused acme/full: it has as many notifications" in result.stdout
    assert "refused acme/taken: its notification named tfbell is no webhook" in result.stdout
    assert "refused acme/theirs-0007: the token is not an admin" in result.stdout
    assert len(fine.hooks) == 1


@pytest.mark.parametrize("fault", ["secret", "address"])
def test_it_stops_early_when_verification_fails_everywhere(enroll, tfc_api, port, fault):
    workspaces = tfc_api.workspaces(200)
    result = enroll(expect=1, **{
        "secret": {"sources": {"tfc": tfc_api.source(secret="not-the-gateway's")}},
        "address": {"url": f"http://127.0.0.1:{port}/hooks/tfc"}}[fault])
    assert "verification fails everywhere" in result.stderr
    assert "Verification failed" in result.stdout and "not tried" in result.summary
    assert len(writes(tfc_api)) < 30 and not any(one.hooks for one in workspaces)


def test_a_rotated_secret_is_pushed_to_workspaces_and_projects(enroll, tfc_api, bell):
    workspace, project = tfc_api.workspace(), tfc_api.workspace("lake", project="data").project
    enroll("--project", "data")
    enroll()
    both = [SECRET, "the-new-secret"]
    bell.reload({**ROUTES, "sources": {"tfc": {"type": "tfc", "secret": both}}})
    sources = {"tfc": tfc_api.source(secret=both)}
    assert "0 repaired" in enroll(sources=sources).summary
    assert "2 repaired" in enroll("--push-secret", sources=sources).summary
    assert [hook.token for hook in workspace.hooks + project.hooks] == ["the-new-secret"] * 2


@pytest.mark.parametrize("triggers", [TRIGGERS, OLDER_TRIGGERS, RUN_TRIGGERS])
def test_an_older_server_gets_the_triggers_that_it_has(enroll, tfc_api, triggers):
    tfc_api.older, tfc_api.triggers = True, triggers
    workspaces = tfc_api.workspaces(2)
    result = enroll()
    assert [sorted(one.hooks[0].triggers) for one in workspaces] == [sorted(triggers)] * 2
    assert ("does not take these triggers" in result.stderr) == (triggers != TRIGGERS)
    assert enroll().summary == "0 made, 0 repaired, 2 unchanged, 0 refused"


def test_a_project_is_enrolled_in_place_of_its_workspaces(enroll, tfc_api):
    inside, outside = tfc_api.workspace("lake", project="data"), tfc_api.workspace("web")
    empty = tfc_api.project("data-next")
    result = enroll("--project", "data*")
    assert result.summary == "2 made, 0 repaired, 0 unchanged, 0 refused, 1 covered by a project"
    assert [len(one.hooks) for one in (inside.project, empty, inside, outside)] == [1, 1, 0, 0]
    later = tfc_api.workspace("pond", project="data")
    assert tfc_api.deliver(later.run("errored").webhook) == 1
    assert enroll().summary == "1 made, 0 repaired, 2 unchanged, 0 refused, 2 covered by a project"


def test_choosing_workspaces_leaves_their_project_alone(enroll, tfc_api, bell):
    chosen, other = tfc_api.workspaces(2, project="data")
    tfc_api.hook(chosen.project, bell.url(), enabled=False)
    enroll("--project", "data", "--workspace", chosen.name)
    assert (len(chosen.hooks), other.hooks, chosen.project.hooks[0].enabled) == (1, [], False)


def test_without_project_notifications_the_workspaces_are_enrolled(enroll, tfc_api):
    tfc_api.older = True
    inside, outside = tfc_api.workspace("lake", project="data"), tfc_api.workspace("web")
    assert "enrolling its workspaces instead" in enroll("--project", "data").stderr
    assert (len(inside.hooks), outside.hooks) == (1, [])


def test_a_lower_rate_limit_only_slows_it(enroll, tfc_api):
    tfc_api.workspaces(6)
    tfc_api.limits["requests"] = (5, 0.2)
    tfc_api.script(None, None, None, tfc_api.too_many_requests())
    assert enroll().summary == "6 made, 0 repaired, 0 unchanged, 0 refused"


def test_an_outage_stops_it_and_the_next_run_finishes(enroll, tfc_api):
    workspaces = tfc_api.workspaces(24)
    tfc_api.always(lambda request: 503 if len(writes(tfc_api)) > 2 else None)
    assert "the API keeps failing" in enroll(expect=1).stderr
    tfc_api.recover()
    assert "0 refused" in enroll().summary
    assert [len(one.hooks) for one in workspaces] == [1] * 24


def test_a_token_revoked_midway_stops_it(enroll, tfc_api):
    tfc_api.workspaces(60)
    tfc_api.always(lambda request: tfc_api.revoke() if request.method == "POST" else None)
    result = enroll(expect=1)
    assert "stopped: the API refuses the token" in result.stderr and "not tried" in result.summary


def test_it_needs_the_secrets_of_sources_but_not_of_destinations(enroll, tfc_api):
    tfc_api.workspace()
    unset = enroll(sources={"tfc": tfc_api.source(secret="${HMAC}")}, expect=1)
    assert "HMAC" in unset.stderr and tfc_api.requests == []
    routes = {**ROUTES, "destinations": {"out": {"type": "slack", "url": "${SLACK_URL}"}}}
    assert "1 made" in enroll(routes=routes).summary


def test_the_source_must_be_clear(enroll, tfc_api):
    tfc_api.workspace()
    two = {"tfc": tfc_api.source(), "tfe": tfc_api.source()}
    assert "--source: tfc, tfe" in enroll(sources=two, expect=1).stderr
    assert "these do: tfc, tfe" in enroll("--source", "tf", sources=two, expect=1).stderr
    assert "no source of type tfc with" in enroll(
        sources={"tfc": {"type": "tfc", "secret": SECRET}}, expect=1).stderr
    other = enroll("--source", "tfe", "--dry-run", sources=two)
    assert "does not end in /hooks/tfe" in other.stderr


@pytest.mark.parametrize("arguments, complaint", [
    ([], "--url"),
    (["--url", "127.0.0.1/hooks/tfc"], "https://HOST"),
    (["--url", "http://127.0.0.1/hooks/tfc", "--workspace", "/(/"], "--workspace: "),
])
def test_wrong_usage_is_named(tfbell, arguments, complaint):
    assert complaint in tfbell("enroll", *arguments, expect=64).stderr.splitlines()[0]


def test_an_organization_token_is_named_as_a_cause(enroll, tfc_api):
    tfc_api.workspace()
    source = tfc_api.source(token=tfc_api.token("organization"))
    assert "an organization token" in enroll(sources={"tfc": source}, expect=1).stdout


def test_it_stops_early_when_every_hook_is_invalid(enroll, tfc_api):
    tfc_api.workspaces(40)
    tfc_api.triggers = ["none of ours"]
    tfc_api.limits.clear()
    result = enroll(expect=1)
    assert "not tried" in result.summary and "stopped" in result.stderr
