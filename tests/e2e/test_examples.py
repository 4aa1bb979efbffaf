"""Every rule file that the project ships or prints passes `check`."""

import re

import pytest

from harness import ROOT, SECRET, tfc
from harness.manual import PAGES, blocks

DEFAULT = ROOT / "conf/tfbell.yaml"
FILES = [DEFAULT, *sorted(ROOT.glob("conf/examples/*.yaml"))]


def keys_of(block):
    return set(re.findall(r"^(\w+):", block, re.MULTILINE))


YAML = {place: block for page in PAGES for place, block in blocks(page, "yaml").items()}
BLOCKS = {place: block for place, block in YAML.items()
          if {"destinations", "rules"} <= keys_of(block)}
SECTIONS = {"admin", "destinations", "heartbeat", "ignore_drift", "redis", "sources"}
SETTINGS = {place: block for place, block in YAML.items()
            if len(keys_of(block)) == 1 and keys_of(block) <= SECTIONS}


def test_there_are_examples_to_check():
    assert len(FILES) > 3 and BLOCKS and SETTINGS


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_a_shipped_rule_file_passes_check(tfbell, path):
    tfbell("check", "-c", path)


@pytest.mark.parametrize("place", BLOCKS)
def test_a_rule_file_in_the_docs_passes_check(tfbell, tmp_path, place):
    (tmp_path / "tfbell.yaml").write_text(BLOCKS[place])
    tfbell("check", "-c", "tfbell.yaml")


@pytest.mark.parametrize("place", SETTINGS)
def test_a_setting_in_the_docs_passes_check(tfbell, ca, place):
    setting = re.sub(r"\S+\.pem", str(ca.file), SETTINGS[place])
    rest = "rules: [{stop: true}]\n"
    if "destinations" not in keys_of(setting):
        rest += "destinations: {out: {type: stdout}}\n"
    tfbell("check", "-c", "-", stdin=setting + rest)


def test_the_default_rule_file_is_valid_with_its_suggestions_switched_on(tfbell):
    suggestion = r"^( *)# (?=\w+:(?: \S+| \{.*)?$|- |  )"
    text = DEFAULT.read_text().replace("  team: {type: stdout}\n", "")
    text = re.sub(suggestion, r"\1", text, flags=re.MULTILINE)
    assert "\n  oncall:" in text and "\n    to: oncall" in text
    tfbell("check", "-c", "-", stdin=text)


def test_the_default_rule_file_makes_a_useful_message_of_the_sample(gateway):
    bell = gateway(DEFAULT.read_text(), env={"TFBELL_LISTEN": "127.0.0.1:0",
                                             "TFC_HMAC_TOKEN": SECRET})
    bell.post(tfc.run("planning", "routine"))
    bell.post((ROOT / "conf/samples/drift.json").read_bytes())
    bell.wait_for_log("sent")
    assert bell.wait_for_log("accepted", workspace="routine").to == []
    assert re.search(r"Drift.*prod-network", bell.stdout) and re.search(r"\b3\b", bell.stdout)
    assert "https://app.terraform.io/app/example/workspaces/prod-network" in bell.stdout
