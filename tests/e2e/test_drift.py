"""`tfbell drift`: with a script in Terraform's place, and under --all with the real OpenTofu."""

import concurrent.futures
import json
import os
import pathlib
import re
import signal
import subprocess

import pytest

from harness import (BINARY, PATIENCE, RELEASE_BINARY, ROOT, SECRET, Reply, environment,
                     eventually)
from harness.terraform import PASSWORD, change, install_fake, plan, write_files

WEB = change("aws_instance.web", "ami", "tags")
GROUP = change("aws_security_group.db", "ingress")
CAPACITY = change("aws_autoscaling_group.pool", "desired_capacity")


@pytest.fixture
def check(tfbell):
    """check(plan, *arguments) gives that plan of the workspace prod on standard input."""
    def run(body, *arguments, **options):
        return tfbell("drift", "--workspace", "prod", "--plan", "-", *arguments, stdin=body,
                      **options)

    return run


@pytest.fixture
def folder(tmp_path):
    """A folder to plan, beside a bin/ with the fake terraform."""
    install_fake(tmp_path, "terraform")
    write_files(tmp_path, {"network/plan.json": plan(WEB)})
    return tmp_path / "network"


@pytest.fixture
def check_folder(tfbell, folder):
    def run(*arguments, env=None, **options):
        return tfbell("drift", "network/", *arguments, env={"PATH": "bin", **(env or {})},
                      **options)

    return run


def steps(folder):
    return [line.split()[0] for line in (folder / "calls").read_text().splitlines()]


def rules_for(destination, **more):
    return {"sources": None, "destinations": {"team": destination},
            "rules": [{"match": {"kind": "drift.detected"}, "to": "team"}], **more}


def files_holding(text, directory):
    return [path for path in directory.rglob("*")
            if path.is_file() and text.encode() in path.read_bytes()]


# Reporting

def test_the_report_names_resources_actions_and_attributes(check):
    result = check(plan(WEB, change("aws_s3_bucket.old", actions=["delete"]), outside=[WEB]),
                   "--organization", "acme", expect=2)
    assert result.output.splitlines() == [
        "Drift detected in acme/prod: 2 resources",
        "  update  aws_instance.web: ami, tags (changed outside Terraform)",
        "  delete  aws_s3_bucket.old",
        "An apply would add 0, change 1 and destroy 1.",
    ]
    assert check(plan()).output == "No drift in prod\n"


def test_json_is_the_event_with_a_new_id_each_time(check):
    first, second = (check(plan(WEB), "--json", expect=2).json for _ in range(2))
    assert (first["kind"], first["source"]) == ("drift.detected", "drift")
    assert first["resources"] == [{"address": "aws_instance.web", "type": "aws_instance",
                                   "action": "update", "attributes": ["ami", "tags"]}]
    assert first["id"] != second["id"]


def test_an_errored_plan_is_a_failed_check_and_a_state_is_refused(check, slack):
    env = {"TFBELL_SLACK_URL": slack.url}
    assert "it is a state" in check({"version": 4, "lineage": "x"}, env=env, expect=1).stderr
    assert slack.messages == []
    failed = check({**plan(), "errored": True}, "--json", env=env, expect=1)
    assert failed.json["kind"] == "assessment.failed"
    assert len(slack.messages) == 1


def test_only_what_changed_outside_is_said_to_have(check, gateway, slack):
    body = plan(WEB, outside=[change("aws_instance.web", "tags")])
    assert "ami, tags (tags changed outside Terraform)" in check(body, expect=2).stdout
    bell = gateway(rules_for(slack.destination(), ignore_drift=[{"attribute": "tags"}]),
                   start=False)
    assert "outside" not in check(body, "-c", bell.config, expect=2).stdout + slack.messages[0].text


def test_a_pending_move_can_be_ignored_and_so_can_all_of_a_releases_objects(check, gateway, slack):
    moved = {**change("aws_vpc.new", actions=["no-op"]), "previous_address": "aws_vpc.old"}
    release = change("helm_release.cart")
    release["change"].update(before={"resources": {"a": "1"}}, after={"resources": {"a": "2"}})
    assert "helm_release.cart: resources[a]" in check(plan(moved, release), expect=2).stdout
    ignore = [{"action": ["move", "import"]}, {"attribute": "resources"}]
    bell = gateway(rules_for(slack.destination(), ignore_drift=ignore), start=False)
    check(plan(moved, release), "-c", bell.config)
    check(plan(moved, WEB), "-c", bell.config, expect=2)


def test_releases_that_hide_their_objects_are_mentioned_once(check):
    releases = (change(f"helm_release.{name}", actions=["no-op"]) for name in "ab")
    assert check(plan(*releases)).stdout.count("`manifest` experiment") == 1


@pytest.mark.parametrize("arguments", [
    [], [".", "--plan", "-"], [".", "--timeout", "soon"], ["--recursive"], [".", "--jobs", "0"],
    [".", "--recursive", "--workspace", "a"], [".", "--label", "team"], [".", "--link", "ftp://a"],
    [".", "--label", "late=true"]])
def test_wrong_usage(tfbell, arguments):
    assert "Usage: tfbell drift" in tfbell("drift", *arguments, expect=64).stderr


# Running the binary

def test_a_folder_is_initialised_once_and_planned_without_a_lock(check_folder, folder):
    assert check_folder("--json", expect=2).json["workspace"] == "network"
    check_folder(expect=2)
    assert steps(folder) == ["init", "plan", "show", "plan", "show"]
    calls = (folder / "calls").read_text().splitlines()
    assert all("-lock=false" in call for call in calls if not call.startswith("show"))


def test_init_runs_again_when_the_plan_asks_for_it(check_folder, folder):
    (folder / ".terraform").mkdir()
    (folder / "plan.sh").write_text(
        "grep -q ^init calls || { echo 'Error: please run \"terraform init\"' >&2; exit 1; }")
    check_folder(expect=2)
    assert steps(folder) == ["plan", "init", "plan", "show"]


def test_tofu_is_the_second_choice_and_having_neither_is_a_failed_check(check_folder, tmp_path):
    (tmp_path / "bin/terraform").rename(tmp_path / "bin/tofu")
    check_folder(expect=2)
    (tmp_path / "bin/tofu").rename(tmp_path / "bin/wrapper")
    check_folder("--binary", "bin/wrapper", expect=2)
    event = check_folder("--json", expect=1).json
    assert event["kind"] == "assessment.failed"
    assert "cannot find terraform or tofu" in event["message"]


def test_a_failed_plan_is_explained_once_without_values(check_folder, folder, slack):
    diagnostics = [
        {"severity": "warning", "summary": "Deprecated"},
        {"severity": "error", "summary": f"Login as {PASSWORD} failed", "address": "db_user.app",
         "detail": "the detail", "snippet": {"code": "the source"},
         "range": {"filename": "db.tf", "start": {"line": 7}}},
    ]
    (folder / "out").write_text("".join(json.dumps({"diagnostic": d}) + "\n" for d in diagnostics))
    (folder / "err").write_text(
        "\nError: Invalid value\n\n  on vars.tf line 2:\n   2: the source\n\nthe detail\n")
    (folder / "plan.sh").write_text("cat out; cat err >&2; exit 1")
    env = {"TFBELL_SLACK_URL": slack.url, "TF_VAR_password": PASSWORD}
    for _ in range(2):
        event = check_folder("--json", env=env, expect=1).json
    assert event["message"] == "`terraform plan` failed with status 1"
    assert sorted(event["labels"]["error"].splitlines()) == [
        "Invalid value (vars.tf line 2)", "Login as (hidden) failed (db.tf line 7, db_user.app)"]
    assert ["db.tf line 7" in message.text for message in slack.messages] == [True]

    (folder / "plan.sh").unlink()
    (folder / "plan.json").write_text(json.dumps(plan()))
    check_folder(env=env)
    assert len(slack.messages) == 2


@pytest.mark.parametrize("printed, explained", [
    ('│ Error: creating DB (my db): 400: password "open \\" sesame" isn\'t valid',
     "creating DB (hidden): 400: password (hidden) isn't valid"),
    ("Error: Get https://me:hush@db/?k=hush: i/o timeout, token=hush hunter2 'two words'.",
     "Get (hidden): i/o timeout, (hidden)."),
    ("\nVersion could not be resolved\nfor hush", "Version could not be resolved"),
])
def test_only_the_plain_words_of_an_error_are_repeated(check_folder, folder, printed, explained):
    (folder / "err").write_text(printed)
    (folder / "plan.sh").write_text("cat err >&2; exit 1")
    assert check_folder("--json", expect=1).json["labels"]["error"] == explained


SPECULATIVE = {
    "json": "\n".join(map(json.dumps, [
        {"type": "resource_drift",
         "change": {"resource": {"addr": 'module.m["a b"].t.gone'}, "action": "delete"}},
        {"type": "planned_change",
         "change": {"resource": {"addr": 'module.m["a b"].t.gone'}, "action": "create"}},
        {"type": "planned_change", "change": {"resource": {"addr": "data.t.d"}, "action": "read"}},
        {"type": "planned_change", "change": {"resource": {"addr": "t.new"}, "action": "move"}},
        {"type": "change_summary", "changes": {"add": 1, "operation": "plan"}}])),
    "text": """Running plan in HCP Terraform.
\x1b[1m  # module.m["a b"].t.gone\x1b[0m has been deleted
  # module.m["a b"].t.gone will be created
      # t.in_a_value will be destroyed
  # data.t.d will be read during apply
  # t.old has moved to t.new
Plan: 1 to add, 0 to change, 0 to destroy.
"""}


@pytest.mark.parametrize("backend, form", [("cloud", "text"), ("remote", "json"), ("s3", "json")])
def test_on_hcp_terraform_the_plan_is_speculative(check_folder, folder, backend, form):
    write_files(folder, {
        ".terraform/terraform.tfstate": {"backend": {"type": backend}}, "out": SPECULATIVE[form],
        "plan.sh": "case $last in -out=*) "
                   "echo 'Error: Saving a generated plan is currently not supported' >&2; exit 1;;"
                   "esac; cat out; exit 0"})
    assert check_folder("--json", expect=2).json["resources"] == [
        {"address": 'module.m["a b"].t.gone', "type": "t", "action": "create", "attributes": [],
         "outside": True},
        {"address": "t.new", "type": "t", "action": "move", "attributes": []}]
    assert ("-out" in (folder / "calls").read_text()) == (backend == "s3")
    write_files(folder, {"out": "Running plan in HCP Terraform."})
    assert "no summary" in check_folder(expect=1).stdout


def test_a_show_that_is_cut_short_is_not_taken_for_clean(check_folder, folder):
    (folder / "show.sh").write_text("printf '{\"planned_values\":{},'; exit 0")
    assert "cut short" in check_folder(expect=1).stdout


def test_a_plan_that_hangs_is_stopped(check_folder, folder):
    (folder / "plan.sh").write_text("sleep 600")
    assert "past --timeout" in check_folder("--timeout", "200ms", expect=1).stdout


def is_running(pid):
    try:
        return pathlib.Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_no_plan_and_no_terraform_behind(folder, tmp_path, number):
    (folder / "plan.sh").write_text(
        'cat plan.json >"${last#-out=}"; rm plan.json; echo $$ >p; mv p pid; exec sleep 600')
    env = environment(tmp_path, {"PATH": "bin", "TMPDIR": tmp_path})
    with subprocess.Popen([BINARY, "drift", folder], cwd=tmp_path, env=env) as process:
        try:
            eventually((folder / "pid").exists)
        finally:
            process.send_signal(number)
    assert process.returncode == -number
    eventually(lambda: not is_running(int((folder / "pid").read_text())))
    assert not os.path.exists((folder / "calls").read_text().split("-out=")[1].strip())
    assert files_holding(PASSWORD, tmp_path) == []


def test_no_value_gets_out_and_no_secret_gets_in(check_folder, folder, slack, tmp_path):
    env = {"TFBELL_SLACK_URL": slack.url, "TFBELL_SECRET": SECRET, "AWS_PROFILE": "audit"}
    output = check_folder(env=env, expect=2).output + check_folder("--json", expect=2).output
    check_folder(env=env, expect=2)
    assert PASSWORD not in output + slack.wait()[0].text
    assert files_holding(PASSWORD, tmp_path) == [folder / "plan.json"]
    assert files_holding("aws_instance.web", tmp_path / ".local/state/tfbell")
    given = (folder / "environment").read_text()
    assert "AWS_PROFILE=audit" in given and "TFBELL_" not in given


# Without a server

def test_slack_hears_of_changes_and_of_nothing_else(check, slack):
    def news(*changes):
        before = len(slack.messages)
        result = check(plan(*changes, outside=[WEB]), env={"TFBELL_SLACK_URL": slack.url},
                       expect=2 if changes else 0)
        assert result.stderr == ""
        return "\n".join(message.text for message in slack.messages[before:])

    assert news() == ""
    assert re.search("aws_instance.web.*update: ami, tags; changed outside Terraform", news(WEB))
    assert news(WEB) == ""
    assert re.search(r"(?s)New.*aws_security_group\.db.*Fixed.*aws_instance\.web", news(GROUP))
    assert "cleared" in news()
    assert news() == ""


def test_a_partial_plan_speaks_only_for_what_it_looked_at(check, slack):
    def news(*changes, **more):
        before = len(slack.messages)
        result = check(plan(*changes, **more), env={"TFBELL_SLACK_URL": slack.url}, expect=None)
        assert ("partial" in result.stdout) == bool(more)
        return "\n".join(message.text for message in slack.messages[before:])

    def fixed(resource):
        return change(resource["address"], actions=["no-op"])

    assert "2 resources" in news(WEB, GROUP)
    assert news(fixed(CAPACITY), complete=False) == ""
    assert news(WEB, complete=False) == ""
    assert re.search(r"(?s)1 resource.*Fixed.*aws_instance", news(fixed(WEB), complete=False))
    assert news(GROUP) == ""
    assert "cleared" in news(fixed(GROUP), complete=False)


def test_check_blocks_fail_and_pass_apart_from_drift(check, gateway, webhook):
    bell = gateway({"sources": None, "destinations": {"team": webhook.destination()},
                    "rules": [{"match": {"kind": "check.failed"}, "to": "team"}]}, start=False)

    def checked(*arguments, **statuses):
        return check(plan(checks=[
            {"address": {"kind": "check", "to_display": f"check.{name}"}, "status": status,
             "instances": [{"problems": [{"message": PASSWORD}]}]}
            for name, status in statuses.items()]), "-c", bell.config, *arguments)

    assert checked(tls="fail", dns="pass").stdout == "No drift in prod\nCheck failed: check.tls\n"
    assert checked("--json", tls="fail").json["counts"]["checks_failed"] == 1
    checked(tls="unknown")
    checked(tls="pass", dns="fail")
    checked(tls="pass", dns="pass")
    assert [message["type"] for message in webhook.wait(3)] == [
        "check.failed", "check.failed", "check.passed"]
    assert files_holding(PASSWORD, bell.data_dir) == []


@pytest.fixture
def namesakes(tfbell, gateway, pagerduty, tmp_path):
    """namesakes(path, *changes) checks a plan in that folder, by rules that page."""
    bell = gateway(rules_for(pagerduty.destination()), start=False)

    def run(path, *changes, arguments=(), env=None):
        write_files(tmp_path, {f"{path}/plan.json": plan(*changes)})
        return tfbell("drift", "--plan", f"{path}/plan.json", "-c", bell.config, *arguments,
                      env=env, expect=2 if changes else 0).stderr

    return run


@pytest.mark.parametrize("other, env", [("staging/network", {}),
                                        ("prod/network", {"TF_WORKSPACE": "blue"})])
def test_folders_that_share_a_name_keep_their_own_problems(namesakes, pagerduty, other, env):
    assert namesakes("prod/network", WEB) == ""
    assert re.search('both called "network".*--workspace', namesakes(other, env=env))
    assert pagerduty.actions == ["trigger"]
    namesakes(other, GROUP, env=env)
    namesakes("prod/network")
    namesakes(other, GROUP, env=env)
    assert (pagerduty.actions, len(pagerduty.alerts)) == (["trigger", "trigger", "resolve"], 1)
    assert namesakes(other, env=env) == ""
    assert len(pagerduty.alerts) == 0


def test_a_fresh_checkout_a_moved_link_and_a_given_name_are_the_same_folder(namesakes, pagerduty,
                                                                            tmp_path):
    write_files(tmp_path, {"one/.git/HEAD": "", "two/.git": "", "v1/db/x": "", "v2/db/x": ""})
    namesakes("one/prod/network", WEB)
    namesakes("two/prod/../prod/network")
    for release, changes in ("v1", [WEB]), ("v2", []):
        (tmp_path / "current").unlink(missing_ok=True)
        (tmp_path / "current").symlink_to(release)
        namesakes("current/db", *changes)
    namesakes("one/app", WEB)
    namesakes("elsewhere", arguments=["--workspace", "app"])
    assert pagerduty.actions == ["trigger", "resolve"] * 3


def test_the_same_drift_is_repeated_after_dedup_repeat(check, gateway, slack):
    bell = gateway(rules_for(slack.destination(), dedup={"repeat": "1s"}), start=False)
    eventually(lambda: check(plan(WEB), "-c", bell.config, expect=2) and len(slack.messages) == 2)


def test_a_rule_file_pages_and_resolves(check, gateway, pagerduty, store):
    bell = gateway(rules_for(pagerduty.destination()), start=False)
    for body, status in (plan(WEB), 2), (plan(WEB), 2), (plan(), 0):
        assert check(body, "-c", bell.config, expect=status).stderr == ""
    assert pagerduty.actions == ["trigger", "resolve"]


def test_what_was_said_while_redis_was_away_is_not_repeated(check, gateway, slack, redis):
    redis.kill()
    sources = {"drift": {"type": "agent", "secret": SECRET}}
    bell = gateway(rules_for(slack.destination(), sources=sources), redis=redis)
    # A gateway leaves the same spool as a run would, without sitting out the 30 s.
    check(plan(WEB), "--url", bell.url("/hooks/drift"), env={"TFBELL_SECRET": SECRET}, expect=2)
    bell.wait_for_log("sent")
    bell.stop()
    redis.start()
    check(plan(WEB), "-c", bell.config, expect=2)
    assert len(slack.messages) == 1


def test_runs_that_overlap_take_turns(check, slack):
    def run(name):
        check(plan(WEB), "--workspace", name, env={"TFBELL_SLACK_URL": slack.url}, expect=2)

    with concurrent.futures.ThreadPoolExecutor() as pool:
        list(pool.map(run, ["a", "b", "c"]))
    assert len(slack.messages) == 3


def test_what_could_not_be_sent_goes_next_time(check, slack):
    env = {"TFBELL_SLACK_URL": slack.url}
    slack.always(Reply(503))
    eventually(lambda: "slack: HTTP 503" in check(plan(WEB), "--send-timeout", "1s", env=env,
                                                  expect=1).stderr)
    slack.recover()
    check(plan(WEB), env=env, expect=2)
    assert len(slack.messages) == 1


def test_mending_a_wrong_url_sends_what_it_refused(check, slack):
    def is_refused():
        result = check(plan(WEB), "--send-timeout", "1s", env={"TFBELL_SLACK_URL": slack.url + "x"},
                       expect=1)
        assert slack.token not in result.output
        return "HTTP 404" in result.stderr

    eventually(is_refused)
    check(plan(WEB), env={"TFBELL_SLACK_URL": slack.url}, expect=2)
    assert len(slack.messages) == 1


def test_what_a_destination_refused_goes_next_time(check, gateway, pagerduty, store):
    bell = gateway(rules_for(pagerduty.destination()), start=False)
    for body, status, alerts in (plan(WEB), 2, 1), (plan(), 0, 0):
        pagerduty.script(400)
        assert "could not be delivered" in check(body, "-c", bell.config, expect=1).stderr
        check(body, "-c", bell.config, expect=status)
        assert len(pagerduty.alerts) == alerts


def test_a_refused_page_is_not_sent_once_its_drift_has_cleared(check, gateway, pagerduty):
    bell = gateway(rules_for(pagerduty.destination()), start=False)
    pagerduty.script(400, 400)
    check(plan(WEB), "-c", bell.config, expect=1)
    check(plan(), "-c", bell.config, expect=1)
    check(plan(), "-c", bell.config)
    assert pagerduty.actions == ["resolve"]


def test_ignored_drift_is_clean_until_something_else_drifts(check, gateway, slack):
    ignore = [{"attribute": "desired_capacity"}]
    bell = gateway(rules_for(slack.destination(), ignore_drift=ignore), start=False)
    assert check(plan(CAPACITY), "-c", bell.config).stdout == (
        "No drift in prod\nignore_drift took out aws_autoscaling_group.pool.\n")
    assert slack.messages == []
    assert files_holding("ignore_drift took out", bell.data_dir)

    event = check(plan(CAPACITY, GROUP), "-c", bell.config, "--json", expect=2).json
    assert event["counts"]["drifted"] == 1
    [message] = slack.messages
    assert "aws_security_group.db" in message.text and "autoscaling" not in message.text


def test_drift_is_ignored_only_in_the_workspace_named_however_much(check, gateway, slack):
    ignore = [{"workspace": "alpha", "attribute": "tags"}]
    bell = gateway(rules_for(slack.destination(), ignore_drift=ignore), start=False)
    body = plan(*(change(f"aws_instance.web[{n}]", "tags") for n in range(1500)))
    check(body, "-c", bell.config, "--workspace", "alpha")
    report = check(body, "-c", bell.config, "--workspace", "beta", expect=2).stdout
    assert "and 500 more" in report
    assert ["beta: 1500 resources" in message.text for message in slack.messages] == [True]


# With a gateway

def test_a_rule_file_goes_before_a_url_and_a_url_before_slack(check, gateway, slack, webhook,
                                                              pagerduty):
    sources = {"checks": {"type": "agent", "secret": SECRET}}
    served = gateway(rules_for(webhook.destination(), sources=sources))
    local = gateway(rules_for(pagerduty.destination()), start=False)
    env = {"TFBELL_SLACK_URL": slack.url, "TFBELL_URL": served.url("/hooks/checks"),
           "TFBELL_SECRET": SECRET}
    check(plan(GROUP), "-c", local.config, env=env, expect=2)
    check(plan(WEB, outside=[WEB]), env=env, expect=2)
    [resource] = webhook.wait()[0]["data"]["resources"]
    assert (resource["address"], resource["outside"]) == ("aws_instance.web", True)
    assert (pagerduty.actions, slack.messages) == (["trigger"], [])
    assert "401" in check(plan(), env={**env, "TFBELL_SECRET": "wrong"}, expect=1).stderr


def test_a_namesakes_later_all_clear_makes_no_drift_late(tfbell, gateway, pagerduty, folder):
    bell = gateway(rules_for(pagerduty.destination(),
                             sources={"checks": {"type": "agent", "secret": SECRET}}))
    env = {"PATH": "bin", "TFBELL_URL": bell.url("/hooks/checks"), "TFBELL_SECRET": SECRET}
    write_files(folder, {"plan.sh": "touch begun; until [ -e go ]; do sleep 0.05; done",
                         "other/network/plan.json": plan()})
    other = ["drift", "--plan", folder / "other/network/plan.json"]
    with concurrent.futures.ThreadPoolExecutor() as pool:
        slow = pool.submit(tfbell, "drift", folder, env=env, expect=2)
        eventually((folder / "begun").exists)
        tfbell(*other, env=env)
        (folder / "go").touch()
        slow.result()
    eventually(lambda: pagerduty.actions == ["trigger"])
    assert "both called" in tfbell(*other, env=env).stderr


def test_checks_that_stop_coming_are_noticed(check, gateway, webhook, store):
    sources = {"checks": {"type": "agent", "secret": SECRET, "stale_after": "1d"}}
    rules = {"sources": sources, "destinations": {"team": webhook.destination()},
             "rules": [{"match": {"kind": "assessment.stale", "tag": "team:web"}, "to": "team"}]}
    bell = gateway(rules)

    def post():
        check(plan(), "--url", bell.url("/hooks/checks"), "--tag", "team:web",
              env={"TFBELL_SECRET": SECRET})

    post()
    sources["checks"]["stale_after"] = "1s"
    bell.reload(rules)
    webhook.wait()
    post()
    assert [message["type"] for message in webhook.wait(3)] == [
        "assessment.stale", "drift.cleared", "assessment.stale"]


def test_more_names_than_fit_in_a_request_still_reach_the_gateway(check, gateway, webhook):
    bell = gateway(rules_for(webhook.destination(),
                             sources={"checks": {"type": "agent", "secret": SECRET}}))
    attributes = [f"a_setting_with_a_long_name_{n}" for n in range(40)]
    body = plan(*(change(f"aws_instance.web[{n}]", *attributes) for n in range(1000)))
    check(body, "--url", bell.url("/hooks/checks"), env={"TFBELL_SECRET": SECRET}, expect=2)
    assert webhook.wait()[0]["data"]["counts"]["drifted"] == 1000


def test_a_post_is_tried_again_under_the_same_id(check, webhook):
    ids = []
    webhook.always(lambda request: ids.append(request["data"]["id"])
                   or Reply(503 if len(ids) == 1 else 200))
    event = check(plan(WEB), "--json", "--url", webhook.url, expect=2).json
    assert ids == [event["id"]] * 2


# Size

def write_large_plan(out):
    """Half of it is 50,000 resources, and half is one value."""
    out.write(b'{"format_version":"1.2","resource_changes":[')
    entry = json.dumps(change("aws_instance.web[%d]", *(f"setting_{n}" for n in range(12))))
    written = sum(out.write((entry % n + ",").encode()) for n in range(50_000))
    out.write(b'{"address":"helm_release.big","change":{"actions":["update"],"before":{"values":"')
    written += sum(out.write(b"x" * 1_000_000) for _ in range(50))
    out.write(b'"},"after":{"values":""}}}]}')
    assert written > 100_000_000


def test_a_plan_of_100_mb_is_read_in_little_memory(slack, tmp_path):
    peak = []

    def measure(request):
        status = pathlib.Path(f"/proc/{process.pid}/status").read_text()
        peak.append(int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]))

    slack.script(measure)
    with subprocess.Popen([RELEASE_BINARY, "drift", "--plan", "-"], cwd=tmp_path,
                          env=environment(tmp_path, {"TFBELL_SLACK_URL": slack.url}),
                          stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        write_large_plan(process.stdin)
    assert process.returncode == 2
    assert "50001 resources" in slack.messages[0].text
    print(f"peak memory: {peak[0]} kB")
    assert peak[0] < 48 * 1024


# The real thing

MAIN_TF = """
terraform {
  required_providers {
    local = { source = "registry.terraform.io/hashicorp/local" }
  }
}
variable "password" { sensitive = true }
resource "local_file" "motd" {
  filename = "motd.txt"
  content  = var.password
}
"""


@pytest.mark.external
def test_opentofu_apply_edit_alert_apply_clear(tfbell, slack, tmp_path):
    tools, site = ROOT / ".dev/tools", tmp_path / "site"
    site.mkdir()
    (site / "main.tf").write_text(MAIN_TF)
    env = {"TF_CLI_ARGS_init": f"-plugin-dir={tools}/plugins", "TF_VAR_password": PASSWORD,
           "TFBELL_SLACK_URL": slack.url}

    def drift(expect):
        return tfbell("drift", "--binary", tools / "bin/tofu", site, env=env, expect=expect).output

    def apply():
        subprocess.run([tools / "bin/tofu", "apply", "-auto-approve"], cwd=site, check=True,
                       env=environment(tmp_path, env), timeout=2 * PATIENCE)

    def files():
        return sorted(site.rglob("*"))

    assert "create  local_file.motd" in drift(2)
    apply()
    assert drift(0) == "No drift in site\n"
    assert len(slack.messages) == 2

    (site / "motd.txt").write_text("edited by hand")
    before = files()
    env["TF_CLI_ARGS_plan"] = "-refresh=false"
    drift(2)
    drift(2)
    assert files() == before
    [alert] = slack.messages[2:]
    assert re.search("local_file.motd.*changed outside Terraform", alert.text)

    apply()
    drift(0)
    assert ["cleared" in message.text for message in slack.messages[3:]] == [True]

    (site / "bad.tf").write_text('output "n" { value = tonumber(nonsensitive(var.password)) }')
    assert "Invalid function argument (bad.tf line 1)" in drift(1)
    assert not any(PASSWORD in message.text for message in slack.messages)
