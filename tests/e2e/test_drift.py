"""`tfbell drift`: what it reports of a plan, and whom it tells."""

import concurrent.futures
import json
import pathlib
import re
import subprocess

import pytest

from harness import RELEASE_BINARY, SECRET, Reply, environment, eventually
from harness.terraform import PASSWORD, change, files_holding, install_fake, plan, write_files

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


def rules_for(destination, **more):
    return {"sources": None, "destinations": {"team": destination},
            "rules": [{"match": {"kind": "drift.detected"}, "to": "team"}], **more}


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


def test_an_empty_name_for_the_folder_alerts_nobody(tfbell, slack):
    refusal = tfbell("drift", "", env={"TFBELL_SLACK_URL": slack.url}, expect=1)
    assert slack.messages == [] and "is empty" in refusal.stderr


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


def test_a_namesakes_later_all_clear_makes_no_drift_late(tfbell, gateway, pagerduty, tmp_path):
    install_fake(tmp_path, "terraform")
    folder = tmp_path / "network"
    bell = gateway(rules_for(pagerduty.destination(),
                             sources={"checks": {"type": "agent", "secret": SECRET}}))
    env = {"PATH": "bin", "TFBELL_URL": bell.url("/hooks/checks"), "TFBELL_SECRET": SECRET}
    write_files(folder, {"plan.sh": "touch begun; until [ -e go ]; do sleep 0.05; done",
                         "plan.json": plan(WEB), "other/network/plan.json": plan()})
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
