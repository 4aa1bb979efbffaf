"""CMakeLists.txt sets the version. The files that cannot read it there must repeat it."""

import re

import pytest

from harness import ROOT


@pytest.mark.parametrize("path, pattern", [
    ("conf/helm/tfbell/Chart.yaml", r"(?m)^(?:version|appVersion): (.*)"),
    ("conf/terraform/gateway/main.tf", r'(?m)^  version += "(.*)"'),
    ("conf/kubernetes/agent.yaml", r"image: tfbell.*:(.*)"),
    ("conf/kubernetes/drift.yaml", r"image: tfbell.*:(.*)"),
])
def test_a_file_has_the_programs_version(tfbell, path, pattern):
    _, version = tfbell("--version").stdout.split()
    assert set(re.findall(pattern, (ROOT / path).read_text())) == {version}
