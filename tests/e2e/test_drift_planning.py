"""How `tfbell drift` plans a folder: with a script in Terraform's place, and under --all with the
real OpenTofu."""

import json
import os
import pathlib
import re
import signal
import subprocess

import pytest

from harness import BINARY, PATIENCE, ROOT, SECRET, environment, eventually
from harness.terraform import PASSWORD, change, files_holding, install_fake, plan, write_files

WEB = change("aws_instance.web", "ami", "tags")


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


@pytest.mark.parametrize("arguments", ["-var key=opensesame", "-var='key=opensesame'"])
def test_a_value_from_the_extra_arguments_is_hidden(check_folder, folder, arguments):
    (folder / "plan.sh").write_text("echo 'Error: Login as opensesame failed' >&2; exit 1")
    event = check_folder("--json", env={"TF_CLI_ARGS_plan": arguments}, expect=1).json
    assert event["labels"]["error"] == "Login as (hidden) failed"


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
