"""`tfbell run`: with scripts in Terraform's place, and under --all with the real programs."""

import os
import signal
import subprocess

import pytest

from harness import BINARY, SECRET, Reply, environment, eventually
from harness.terraform import PASSWORD, real_tools, write_files

APPLIED = "echo 'Apply complete! Resources: 1 imported, 12 added, 0 changed, 3 destroyed.'"
IDLE = "echo 'Apply complete! Resources: 0 added, 0 changed, 0 destroyed.'"
NO_CHANGES = "echo 'No changes.'"
IDLE_JSON = ("""printf '{"type": "change_summary", "changes": {"operation": "%s"}}\\n'"""
             " plan apply")
FAILED = "echo 'a.b: Creating...'; echo 'Error: No quota' >&2; exit 1"
GITHUB = {"GITHUB_RUN_ID": 7, "GITHUB_SERVER_URL": "https://github.example.com",
          "GITHUB_REPOSITORY": "acme/infra", "GITHUB_ACTOR": "ada", "GITHUB_SHA": "c0ffee"}
GITLAB = {"CI_JOB_ID": 7, "CI_JOB_URL": "https://gitlab.example.com/j/7",
          "GITLAB_USER_LOGIN": "ada", "CI_COMMIT_SHA": "c0ffee"}
ATLANTIS = {"PULL_NUM": 7, "PULL_URL": "https://git.example.com/pull/7", "USER_NAME": "ada",
            "HEAD_COMMIT": "c0ffee"}


@pytest.fixture
def terraform(tmp_path):
    """terraform(script) gives the path of a program that does that."""
    def write(script, name="terraform"):
        write_files(tmp_path, {name: f"#!/bin/sh\n{script}\n"})
        (tmp_path / name).chmod(0o755)
        return tmp_path / name

    return write


@pytest.fixture
def posted(webhook):
    """The events that are posted to `webhook`, as if it were a gateway."""
    events = []
    webhook.always(lambda request: events.append(request["data"]) or Reply(200))
    return events


@pytest.fixture
def run(tfbell, terraform, webhook):
    def run(script, *arguments, name="terraform", before=(), **options):
        return tfbell("run", "--url", webhook.url, "--", *before, terraform(script, name),
                      *arguments, **options)

    return run


def test_input_output_and_status_pass_untouched_and_the_secret_does_not(run, posted):
    result = run("cat; seq 50000; printf 'no end%s' \"$TFBELL_SECRET\" >&2; sleep 600 & "
                 "echo $! >daemon; exit 3", "apply", stdin="yes\n", env={"TFBELL_SECRET": SECRET},
                 expect=3)
    assert result.stdout == "yes\n" + "".join(f"{n}\n" for n in range(1, 50001))
    assert result.stderr == "no end"
    run("kill $(cat daemon); kill -KILL $$", "apply", expect=-signal.SIGKILL)
    assert [event["kind"] for event in posted] == ["run.failed"] * 2


@pytest.mark.parametrize("script, arguments, env, expected", [
    (APPLIED, "apply", {}, ("run.applied", "apply")),
    (APPLIED, "", {}, ("run.applied", "apply")),
    (FAILED, "run --all -- destroy", {}, ("run.failed", "apply")),
    (FAILED, "apply", ATLANTIS, ("run.failed", "apply")),
    ("exit 1", "apply -var-file prod.tfvars", {}, ("run.failed", "plan")),
    ("exit 1", "apply -target-file targets.txt -state-out new", {}, ("run.failed", "plan")),
    ("exit 1", "run --all apply --queue-exclude-dir db", {}, ("run.failed", "plan")),
    ("exit 1", "apply --terragrunt-log-level debug", {}, ("run.failed", "plan")),
    ("exit 1", "apply saved.tfplan", {}, ("run.failed", "apply")),
    ("echo 'Apply cancelled.'; exit 1", "apply", {}, ("run.canceled", "plan")),
    ("exit 2", "plan -detailed-exitcode", {}, ("run.plan_saved", "plan")),
    ("exit 2", "plan", GITHUB, ("run.failed", "plan")),
    ("exit 1", "plan", {**GITHUB, "GITHUB_EVENT_NAME": "pull_request"}, None),
    ("exit 1", "plan", {**GITLAB, "CI_MERGE_REQUEST_IID": 1}, None),
    ("exit 1", "plan", ATLANTIS, None),
    ("exit 0", "init", {}, None),
    ("exit 0", "apply -help", {}, None),
])
def test_what_a_command_stands_for(run, posted, script, arguments, env, expected):
    run(script, *arguments.split(), env=env, expect=None)
    assert [(event["kind"], event["phase"]) for event in posted] == ([expected] if expected else [])


@pytest.mark.parametrize("env, run_id, link", [
    (GITHUB, "7", "https://github.example.com/acme/infra/actions/runs/7"),
    (GITLAB, "7", GITLAB["CI_JOB_URL"]), (ATLANTIS, "pull-7", ATLANTIS["PULL_URL"])])
def test_the_job_is_described_and_each_invocation_is_its_own_event(run, posted, env, run_id, link):
    for _ in range(2):
        run(APPLIED, "apply", env=env)
    first, second = posted
    assert (first["run_id"], first["url"], first["actor"], first["labels"]["commit"]) == (
        run_id, link, "ada", "c0ffee")
    assert first["counts"] == {"add": 12, "change": 0, "destroy": 3}
    assert first["id"] != second["id"]


def test_errors_are_told_without_values(run, posted):
    run("printf '\\033[31m│\\033[0m Error: Login as swordfish or %s failed\\n│ \\n│   with a.b,\\n"
        "│   on db.tf line 7, in resource:\\n│ the detail\\n' $TF_VAR_p >&2; exit 1",
        "apply", "-var", "user=swordfish", env={"TF_VAR_p": PASSWORD}, expect=1)
    [event] = posted
    assert event["labels"]["error"] == "Login as (hidden) or (hidden) failed (db.tf line 7, a.b)"
    assert "swordfish" not in str(event)


def test_only_a_whole_apply_of_the_same_folder_resolves_the_page(tfbell, terraform, gateway,
                                                                 pagerduty, tmp_path):
    bell = gateway({"sources": None, "destinations": {"oncall": pagerduty.destination()},
                    "rules": [{"match": {"kind": "run.failed"}, "to": "oncall"}]}, start=False)
    write_files(tmp_path, {"prod/db/main.tf": "", "staging/db/main.tf": ""})

    def run(script, *arguments, folder="prod/db", **options):
        return tfbell("run", "-c", bell.config, "--", terraform(script), f"-chdir={folder}",
                      *arguments, **options)

    run(FAILED, "apply", expect=1)
    run("echo 'No changes.'", "plan")
    run(APPLIED, "apply", "-target", "a.b")
    run(APPLIED, "apply", "--terragrunt-include-dir", "web")
    run(APPLIED, "apply", "--filter-affected")
    run(APPLIED, "apply", env={"TF_CLI_ARGS_apply": "-refresh-only"})
    run(APPLIED + "; echo 'Warning: Applied changes may be incomplete'", "apply", "saved")
    run("echo 'This is a refresh-only plan, so'; " + IDLE)
    run(f"echo 'This is a refresh-only plan, so'; {IDLE}; {NO_CHANGES}")
    assert "both called" in run(APPLIED, "apply", folder="staging/db").stderr
    assert pagerduty.actions == ["trigger"]
    run(APPLIED, "apply")
    assert pagerduty.actions == ["trigger", "resolve"]


@pytest.mark.parametrize("show", ["exit 1", "echo '{\"format_version\": \"1.2\", \"res'; exit"])
def test_an_idle_saved_plan_that_cannot_be_shown_resolves_nothing(tfbell, terraform, gateway,
                                                                  pagerduty, show):
    bell = gateway({"sources": None, "destinations": {"oncall": pagerduty.destination()},
                    "rules": [{"match": {"kind": "run.failed"}, "to": "oncall"}]}, start=False)
    tfbell("run", "-c", bell.config, "--", terraform(FAILED), "apply", expect=1)
    script = f'if [ "$1" = show ]; then {show}; fi; {IDLE}'
    result = tfbell("run", "-c", bell.config, "--", terraform(script), "apply", "saved")
    assert pagerduty.actions == ["trigger"]
    [line] = result.stderr.splitlines()
    assert "resolves nothing" in line


@pytest.mark.parametrize("name, arguments, printed, phase", [
    ("terragrunt", "apply --new-option prod", "Planning failed.", "plan"),
    ("terragrunt", "apply --non-interactive saved", "Error: Saved plan is stale", "apply"),
    ("deploy.sh", "apply prod.tfvars", "a.b: Refreshing state... [id=1]", "plan"),
    ("deploy.sh", "apply prod -json", '{"type": "refresh_start"}', "plan"),
    ("deploy.sh", "apply saved", "Error: Error acquiring the state lock", "apply"),
])
def test_a_word_after_apply_is_no_saved_plan_if_planning_began(run, posted, name, arguments,
                                                               printed, phase):
    run(f"echo '{printed}'; exit 1", *arguments.split(), name=name, expect=1)
    assert [event["phase"] for event in posted] == [phase]


@pytest.mark.parametrize("name, arguments, script, is_whole", [
    ("terraform.sh", "apply saved", IDLE, False),
    ("deploy.sh", "", IDLE, False),
    ("deploy.sh", "apply saved", f"{IDLE}; {NO_CHANGES}", False),
    ("deploy.sh", "", IDLE_JSON, False),
    ("terragrunt", "run --all apply --out-dir plans", IDLE, False),
    ("deploy.sh", "apply saved", APPLIED, True),
    ("deploy.sh", "apply prod", f"{NO_CHANGES}; {IDLE}", True),
    ("deploy.sh", "", f"{NO_CHANGES}; {IDLE}; echo 'This is a refresh-only plan'", True),
    ("deploy.sh", "apply -json", IDLE_JSON, True),
    ("terragrunt", "apply --new-option prod", f"{NO_CHANGES}; {IDLE}", True),
])
def test_an_idle_apply_is_whole_if_it_printed_its_plan(run, posted, tmp_path, name, arguments,
                                                       script, is_whole):
    result = run(f"echo run >>runs; {script}", *arguments.split(), name=name)
    assert ["refresh_only" not in event["labels"] for event in posted] == [is_whole]
    assert ("resolves nothing" not in result.stderr) == is_whole
    assert (tmp_path / "runs").read_text() == "run\n"


@pytest.mark.parametrize("before, name", [
    ("", "terraform1.9.8"), ("", "tofu_v1.8.0-rc1"), ("", "terragrunt_linux_amd64"),
    ("", "terraform-bin"), ("env A=1", "terraform"), ("timeout 60", "tofu")])
def test_the_program_is_found_to_show_its_plan(run, posted, tmp_path, before, name):
    run(f"echo $1 >>runs; {IDLE}", "apply", "saved", name=name, before=before.split())
    assert (tmp_path / "runs").read_text().split() == ["apply", "show"]


def test_an_interrupt_of_the_whole_job_reaches_terraform_once(terraform, webhook, posted, tmp_path):
    script = ("trap 'echo INT >>signals' INT; trap 'exit 1' USR1; touch begun\n"
              "while :; do sleep 0.05; done")
    command = [BINARY, "run", "--url", webhook.url, "--", terraform(script), "apply"]
    with subprocess.Popen(command, cwd=tmp_path, env=environment(tmp_path), start_new_session=True,
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as job:
        try:
            eventually((tmp_path / "begun").exists)
            os.killpg(job.pid, signal.SIGINT)
            eventually((tmp_path / "signals").exists)
        finally:
            job.send_signal(signal.SIGUSR1)
    assert (job.returncode, (tmp_path / "signals").read_text()) == (1, "INT\n")
    assert [event["kind"] for event in posted] == ["run.canceled"]


def test_trouble_with_sending_is_one_line_and_changes_no_status(tfbell, terraform, slack, webhook,
                                                                tmp_path):
    write_files(tmp_path, {"bad.yaml": "rulez: 1\nsourcez: 2\n"})
    webhook.always(Reply(401))
    for arguments, env in [(["-c", "bad.yaml"], {}), (["--url", webhook.url], {}), ([], {}),
                           (["--url", "nonsense"], {}),
                           ([], {"TFBELL_SLACK_URL": slack.url + "x"})]:
        result = tfbell("run", *arguments, "--", terraform("echo done; exit 5"), "apply", env=env,
                        expect=5)
        [line] = result.stderr.splitlines()
        assert line.startswith("tfbell run: ") and result.stdout == "done\n"


@pytest.mark.external
@pytest.mark.parametrize("program", ["terraform", "tofu", "terragrunt"])
def test_a_failed_apply_pages_and_the_next_good_one_resolves(tfbell, gateway, pagerduty, webhook,
                                                             tmp_path, program):
    bell = gateway({
        "sources": {"ci": {"type": "agent", "secret": SECRET}},
        "destinations": {"oncall": pagerduty.destination(), "log": webhook.destination()},
        "rules": [{"match": {"kind": "run.failed", "phase": "apply"}, "to": ["oncall", "log"]}]})
    write_files(tmp_path / "site", {"terragrunt.hcl": "", "main.tf": """
        variable "command" {}
        resource "terraform_data" "job" {
          provisioner "local-exec" { command = var.command }
        }"""})
    env = {**real_tools(tmp_path), "TFBELL_URL": bell.url("/hooks/ci"), "TFBELL_SECRET": SECRET}
    for command, status in (f"false {PASSWORD}", 1), ("true", 0):
        tfbell("run", "--", program, "apply", "-auto-approve", f"-var=command={command}",
               cwd=tmp_path / "site", env=env, expect=status)
        eventually(lambda: len(pagerduty.alerts) == status and pagerduty.actions)
    failed, applied = (message["data"] for message in webhook.wait(2))
    assert failed["labels"]["error"].endswith(
        "provisioner error (main.tf line 4, terraform_data.job)")
    assert PASSWORD not in str(failed)
    assert (applied["workspace"], applied["counts"]) == (
        "site", {"add": 1, "change": 0, "destroy": 1})


@pytest.mark.external
@pytest.mark.parametrize("program", ["terraform", "tofu", "terragrunt"])
def test_a_saved_plan_that_only_refreshes_is_told_from_a_whole_one(tfbell, webhook, posted,
                                                                   tmp_path, program):
    write_files(tmp_path / "site", {"terragrunt.hcl": "",
                                    "main.tf": 'module "m" { source = "./m" }',
                                    "m/main.tf": 'resource "terraform_data" "a" {}'})
    env = real_tools(tmp_path)
    folder = "--working-dir=site" if program == "terragrunt" else "-chdir=site"

    def run(*arguments):
        tfbell("run", "--url", webhook.url, "--", program, folder, *arguments, env=env)

    run("init")
    for view in [], ["-json"]:
        for modes in ["-refresh-only"], []:
            run("plan", "-out=saved", *modes)
            run("apply", *view, "saved")
    assert [event["labels"].get("refresh_only") for event in posted
            if event["kind"] == "run.applied"] == ["true", None, "true", None]
