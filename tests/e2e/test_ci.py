"""The GitHub Action and the recipes in conf/ci/. No CI system runs here, so their scripts are."""

import hashlib
import shutil
import subprocess

import pytest
import yaml

from harness import BINARY, PATIENCE, ROOT, environment
from harness.kubernetes import tool
from harness.terraform import change, install_fake, plan, write_files

ACTION = ROOT / "conf/github-action"


def load(path):
    return yaml.safe_load((ROOT / "conf" / path).read_text())


@pytest.fixture
def shell(tmp_path, slack):
    """Runs a line in a checkout whose live/prod has drifted, and cannot be applied."""
    install_fake(tmp_path, "terraform", "terraform1.9.0")
    (tmp_path / "bin/tfbell").symlink_to(BINARY)
    write_files(tmp_path, {"live/prod/main.tf": "", "live/prod/plan.json": plan(change("a.b", "c")),
                           "live/prod/apply.sh": "exit 1"})

    def run(line, cwd=".", **variables):
        env = environment(tmp_path, {"TFBELL_SLACK_URL": slack.url, **variables})
        env["PATH"] = f"{tmp_path}/bin:{env['PATH']}"
        return subprocess.run(["bash", "-c", line], cwd=tmp_path / cwd, env=env,
                              timeout=2 * PATIENCE).returncode

    return run


def test_the_action_installs_a_release_and_runs_both_commands(shell, slack, tarball, tmp_path):
    written = tmp_path / "outputs"
    runner = {"GITHUB_OUTPUT": written, "RUNNER_TEMP": tmp_path, "GITHUB_RUN_ID": 7,
              "GITHUB_WORKFLOW": "w", "GITHUB_JOB": "j", "GITHUB_REPOSITORY": "acme/infra",
              "GITHUB_SERVER_URL": "https://github.example.com", "GITHUB_ACTION_PATH": ACTION}
    steps = {step.get("id"): step for step in load("github-action/action.yml")["runs"]["steps"]}

    def step(name, cwd=".", **env):
        assert set(env) == set(steps[name]["env"])
        return shell(steps[name]["run"], cwd, **runner, **env)

    def outputs():
        return dict(line.split("=", 1) for line in written.read_text().splitlines())

    def install(sha256):
        return step("install", RELEASES=tarball.parent, VERSION=tarball.name.split("-")[1],
                    SHA256=sha256, TARGET="t")

    def tfbell(job, fail="false"):
        given = load("ci/github.yml")["jobs"][job]["steps"][-1]["with"]
        return step("tfbell", given.get("working-directory", "."), TFBELL_FAIL_ON_DRIFT=fail,
                    TFBELL_COMMAND=given["command"], TFBELL_ARGUMENTS=given["arguments"],
                    TFBELL_PROGRAM=outputs()["program"], STATE_DIRECTORY=outputs()["state"])

    assert install("0" * 64) == 1
    assert install(hashlib.sha256(tarball.read_bytes()).hexdigest()) == 0
    assert (tfbell("drift"), outputs()["drifted"]) == (0, "true")
    assert (tfbell("drift", fail="true"), tfbell("apply")) == (2, 1)
    assert ["actions/runs/7" in message.text for message in slack.messages] == [True, True]


def test_the_recipes_for_gitlab_and_atlantis_report(shell, slack):
    [check] = load("ci/gitlab.yml")["drift"]["script"]
    assert shell(check, CI_JOB_URL="https://gitlab.example.com/j/7") == 2
    [apply] = load("ci/atlantis.yaml")["workflows"]["tfbell"]["apply"]["steps"]
    assert shell(apply["run"], "live/prod", BASE_REPO_NAME="infra", REPO_REL_DIR="live/prod",
                 WORKSPACE="default", ATLANTIS_TERRAFORM_VERSION="1.9.0", PLANFILE="p",
                 PULL_NUM=7) == 1
    drift, failure = slack.messages
    assert "Drift detected in prod" in drift.text
    assert "Apply failed in infra/live/prod:default" in failure.text


@pytest.mark.external
def test_actionlint_accepts_the_action_and_the_workflows(tmp_path):
    """It does not look at an action's steps, so they are given as a workflow's too."""
    action = load("github-action/action.yml")
    inputs = {name: {"type": "string"} for name in action["inputs"]}
    shutil.copytree(ACTION, tmp_path / ".github/actions/tfbell")
    write_files(tmp_path, {
        ".git/HEAD": "",
        ".github/workflows/terraform.yml": (ROOT / "conf/ci/github.yml").read_text(),
        ".github/workflows/release.yml": (ROOT / ".github/workflows/release.yml").read_text(),
        ".github/workflows/steps.yml": yaml.safe_dump({
            "on": {"workflow_call": {"inputs": inputs}},
            "jobs": {"action": {"runs-on": "ubuntu-latest", "steps": action["runs"]["steps"]}}})})
    assert "0 errors in 3 files" in tool("actionlint", "-verbose", cwd=tmp_path).output
