"""The short form of `./dev soak`."""

import pytest

from harness import BINARY
from soak.run import soak


@pytest.mark.parametrize("store", ["sqlite", "redis"])
@pytest.mark.long
def test_through_faults_every_event_is_accounted_for(tmp_path, store):
    report = soak(tmp_path, BINARY, store, events=1500, rate=100, seed=1)
    assert not report.failures, str(report)
    assert report.figures["faults, gateway 0 killed"]
