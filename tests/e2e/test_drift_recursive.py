"""`tfbell drift --recursive`, and under --all a repository with the three real programs."""

import concurrent.futures
import json
import os
import pty
import subprocess

import pytest

from harness import BINARY, environment, eventually
from harness.kubernetes import tool
from harness.terraform import change, install_fake, plan, real_tools, write_files

WEB = change("aws_instance.web", "ami")
BACKEND = 'terraform {\n  backend "s3" { bucket = "b" }\n}\n'


@pytest.fixture
def check(tfbell, tmp_path):
    """check(files) writes them under live/, with a clean plan beside each, and checks them all."""
    fake = install_fake(tmp_path, "terraform", "terragrunt")

    def run(files, *arguments, env=None, **options):
        plans = {os.path.join(os.path.dirname(name), "plan.json"): plan() for name in files}
        write_files(tmp_path / "live", {**plans, **files})
        return tfbell("drift", "--recursive", "live/", *arguments, env={**fake, **(env or {})},
                      **options)

    return run


def events_in(result):
    return {event["workspace"]: event for event in map(json.loads, result.stdout.splitlines())}


def test_root_modules_and_units_are_found_and_shared_modules_are_not(check):
    result = check({
        "prod/app/main.tf": 'locals {\n  text = <<-EOT\n  }" module "x" { source = "../db" }\n'
                            '  EOT\n  more = "${f("}")}"\n}\n# module "x" { source = "../db" }\n'
                            'resource "t" "copy" { source = "../db" }\n'
                            'module "lib" {\r\n  source = "../../lib"\r\n}\n',
        "prod/db/main.tf.json": {"module": {"m": {"source": "../../json-lib"}}},
        "prod/dns/main.tofu": 'module "m" { source = "../edge" }',
        "prod/edge/main.tf": BACKEND,
        "lib/main.tf": "", "json-lib/main.tf": "", "unit-lib/vpc/main.tf": "",
        "modules/unused/main.tf": 'terraform {\n  backend "s3" {}\n}',
        "prod/app/.terraform/modules/copy/main.tf": "", "docs/README.md": "",
        "grunt/terragrunt.hcl": "remote_state {}",
        "grunt/vpc/terragrunt.hcl": 'terraform { source = "../../unit-lib//vpc" }',
        "grunt/included/terragrunt.hcl": "include {}",
    }, "--json")
    assert sorted(events_in(result)) == [
        "grunt/included", "grunt/vpc", "prod/app", "prod/db", "prod/dns", "prod/edge"]


def test_a_unit_is_planned_by_terragrunt_with_the_binary_that_was_given(check, tmp_path):
    check({"unit/terragrunt.hcl": ""}, "--binary", "bin/terraform")
    given = (tmp_path / "live/unit/environment").read_text()
    assert f"TG_TF_PATH={tmp_path}/bin/terraform" in given


def test_a_folder_with_nothing_to_check_is_no_all_clear(check):
    assert "only shared modules" in check({"modules/a/main.tf": ""}, expect=1).stderr


def test_the_table_and_the_status_tell_of_all(check):
    files = {"a/main.tf": "", "prod/web/main.tf": "", "prod/web/plan.json": plan(WEB)}
    assert check(files, expect=2).output.splitlines()[-5:] == [
        "WORKSPACE  RESULT", "a          clean", "prod/web   drifted: 1 resource", "",
        "2 checked: 1 drifted, 0 failed."]
    result = check({**files, "a/plan.sh": "echo 'Error: No credentials' >&2; exit 1"}, expect=1)
    assert "No credentials" in result.stdout and "a          failed" in result.stdout


def test_a_folder_that_hangs_holds_up_no_other_message(check, slack, tmp_path):
    files = {"a/main.tf": "", "a/plan.sh": "until [ -e go ]; do sleep 0.05; done",
             **{f"{name}/main.tf": "" for name in "bcd"}, "d/plan.json": plan(WEB)}
    with concurrent.futures.ThreadPoolExecutor() as pool:
        done = pool.submit(check, files, "--jobs", 2, "--json", "--tag", "team:web", "--label",
                           "tier=a=b", "--link", "https://ci.example.com/1", expect=2,
                           env={"TFBELL_SLACK_URL": slack.url})
        try:
            assert "Drift detected in d" in slack.wait()[0].text
        finally:
            (tmp_path / "live/a/go").touch()
    event = events_in(done.result())["a"]
    assert (event["tags"], event["labels"]["tier"], event["url"]) == (
        ["team:web"], "a=b", "https://ci.example.com/1")


def test_a_terminal_shows_progress_and_a_signal_stops_every_plan(tmp_path):
    write_files(tmp_path, {f"live/{name}/{file}": text for name in "ab" for file, text in {
        "main.tf": "", "plan.sh": "trap 'touch stopped; exit' TERM; touch begun; sleep 600 & wait"
    }.items()})
    ours, theirs = pty.openpty()
    with subprocess.Popen([BINARY, "drift", "--recursive", "live"], cwd=tmp_path, stderr=theirs,
                          env=environment(tmp_path, install_fake(tmp_path, "terraform"))) as drift:
        try:
            eventually(lambda: len(list(tmp_path.glob("live/*/begun"))) == 2)
            shown = b""
            while b"0 of 2 done" not in shown:
                shown += os.read(ours, 100)
        finally:
            drift.terminate()
    os.close(ours), os.close(theirs)
    eventually(lambda: len(list(tmp_path.glob("live/*/stopped"))) == 2)


# The real thing

FILE = """
terraform {
  required_providers {
    local = { source = "registry.terraform.io/hashicorp/local" }
  }
}
variable "path" {}
resource "local_file" "motd" {
  filename = var.path
  content  = "hello"
}
"""
DATA = 'resource "terraform_data" "a" { input = terraform.workspace }\n'


@pytest.fixture
def real(tmp_path):
    """real("tofu", folder, "apply") runs that program; real.env is its environment."""
    def run(program, folder, *arguments):
        return tool(program, *arguments, cwd=tmp_path / folder, env=run.env)

    run.env = real_tools(tmp_path)
    return run


@pytest.mark.external
def test_a_dozen_folders_give_one_message_for_each_that_drifted(tfbell, real, slack, tmp_path):
    """Terraform plans the root modules, and Terragrunt runs OpenTofu for the units."""
    def call(name):
        return f'module "m" {{\n  source = "../../lib"\n  path = "{tmp_path}/{name}"\n}}\n'

    def unit(name):
        return (f'terraform {{\n  source = "../../lib"\n}}\n'
                f'inputs = {{ path = "{tmp_path}/{name}" }}\n')

    roots = {"prod/network": call("p"), "staging/network": call("s"),
             **{f"apps/{n}": DATA for n in range(8)}}
    units = {"grunt/db": unit("d"), "grunt/cache": unit("c")}
    write_files(tmp_path / "live", {
        "lib/main.tf": FILE, **{f"{name}/main.tf": code for name, code in roots.items()},
        **{f"{name}/terragrunt.hcl": code for name, code in units.items()}})
    for name in roots:
        if roots[name] != DATA:
            real("terraform", f"live/{name}", "init")
        real("terraform", f"live/{name}", "apply", "-auto-approve")
    for name in units:
        real("terragrunt", f"live/{name}", "apply", "-auto-approve")
    (tmp_path / "p").write_text("edited")
    (tmp_path / "d").unlink()
    write_files(tmp_path, {"live/apps/3/main.tf": DATA.replace("terraform.workspace", "3")})

    env = {**real.env, "TFBELL_SLACK_URL": slack.url}
    for _ in range(2):
        result = tfbell("drift", "--recursive", "live", env=env, expect=2, timeout=300)
        assert "12 checked: 3 drifted, 0 failed. 1 shared module skipped." in result.output
        texts = sorted(message.text for message in slack.messages)
        assert len(texts) == 3
    for text, words in zip(texts, [("apps/3", "update: input"), ("grunt/db", "changed outside"),
                                   ("prod/network", "module.m.local_file.motd")]):
        assert all(word in text for word in words)
    assert "create  local_file.motd" in tfbell("drift", "live/grunt/db", env=real.env,
                                               expect=2).stdout


@pytest.mark.external
def test_every_workspace_that_is_in_use_is_checked(tfbell, real, tmp_path):
    write_files(tmp_path, {"site/main.tf": DATA})
    real("terraform", "site", "workspace", "new", "blue")
    real("terraform", "site", "apply", "-auto-approve")
    real("terraform", "site", "workspace", "new", "green")
    result = tfbell("drift", "site", "--all-workspaces", "--json", env=real.env, expect=2)
    assert {name: event["kind"] for name, event in events_in(result).items()} == {
        "site:blue": "drift.cleared", "site:green": "drift.detected"}


@pytest.mark.external
def test_opentofus_ephemeral_resources_checks_and_targets(tfbell, real, tmp_path):
    write_files(tmp_path, {"site/main.tf": DATA + """
        terraform {
          required_providers {
            random = { source = "registry.terraform.io/hashicorp/random" }
          }
        }
        ephemeral "random_password" "admin" { length = 8 }
        check "tls" {
          assert {
            condition     = terraform_data.a.input == "other"
            error_message = "Ten days left."
          }
        }"""})
    real("tofu", "site", "init")
    real("tofu", "site", "apply", "-auto-approve")
    drift = ["drift", "site", "--binary", "tofu"]
    assert tfbell(*drift, env=real.env).output == "No drift in site\nCheck failed: check.tls\n"
    targeted = {**real.env, "TF_CLI_ARGS_plan": "-target=terraform_data.a"}
    assert "The plan is partial" in tfbell(*drift, env=targeted).output
