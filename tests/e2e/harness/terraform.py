"""Plans, a script that stands in for Terraform, and the setting in which the real ones run."""

import json
import os

from .kubernetes import TOOLS

PASSWORD = "correct-horse-battery"

# Each step can be overridden by a file STEP.sh in the folder that is planned.
FAKE_TERRAFORM = """#!/bin/sh
PATH=/usr/bin:/bin
echo "$*" >>calls
env >environment
for last; do :; done
if [ -e "$1.sh" ]; then . "./$1.sh"; fi
case $1 in
init) mkdir -p .terraform ;;
plan) cat plan.json >"${last#-out=}" ;;
show) cat "$last" ;;
esac
"""


def change(address, *attributes, actions=("update",)):
    return {"address": address, "mode": "managed", "type": address.split(".")[0], "change": {
        "actions": actions,
        "before": {"id": "1", **{name: PASSWORD for name in attributes}},
        "after": {"id": "1", **{name: PASSWORD + "2" for name in attributes}},
    }}


def plan(*changes, outside=(), **more):
    return {"format_version": "1.2", "variables": {"password": {"value": PASSWORD}},
            "resource_drift": outside, "resource_changes": changes, **more}


def write_files(directory, files):
    """What is not text is written as JSON."""
    for name, content in files.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))


def files_holding(text, directory):
    return [path for path in directory.rglob("*")
            if path.is_file() and text.encode() in path.read_bytes()]


def install_fake(directory, *names):
    """Gives the environment in which it is found under each name."""
    for name in names:
        write_files(directory, {f"bin/{name}": FAKE_TERRAFORM})
        (directory / "bin" / name).chmod(0o755)
    return {"PATH": directory / "bin"}


def real_tools(directory):
    """An environment with terraform, tofu and terragrunt, in which none asks the network."""
    write_files(directory, {"cli.tfrc": 'provider_installation {\n  filesystem_mirror {\n'
                                        f'    path = "{TOOLS}/plugins"\n  }}\n}}\n'})
    return {"PATH": f"{TOOLS}/bin:{os.environ['PATH']}", "CHECKPOINT_DISABLE": 1,
            "TF_CLI_CONFIG_FILE": directory / "cli.tfrc"}
