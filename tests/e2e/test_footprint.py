"""Resident memory of the optimised program."""

import concurrent.futures

import pytest

from harness import RELEASE_BINARY, eventually, run, tfc

MIB = 1024 * 1024


@pytest.fixture
def bell(gateway, slack, pagerduty, smtp, store):
    return gateway({
        "retry": {"min": "1s", "max": "5s"},
        "destinations": {"chat": slack.destination(), "oncall": pagerduty.destination(),
                         "mail": smtp.destination()},
        "rules": [{"match": {"kind": "run.failed"}, "to": ["oncall", "mail"]}, {"to": "chat"}],
    }, binary=RELEASE_BINARY)


def test_at_rest_it_takes_at_most_15_mib(bell):
    assert bell.memory() <= 15 * MIB
    bell.post(tfc.run("errored"))
    bell.wait_for_log("sent", count=3)
    eventually(lambda: bell.memory() <= 15 * MIB,
               lambda: f"memory to settle, from {bell.memory() / MIB:.1f} MiB")


def test_gnutls_is_not_set_up(tmp_path):
    # With this variable, GnuTLS reports its set-up.
    started = run("--version", cwd=tmp_path, env={"GNUTLS_DEBUG_LEVEL": 2}, binary=RELEASE_BINARY)
    assert started.stderr == ""


def test_the_backlog_lives_in_the_store(bell, slack):
    def post(count):
        bodies = (tfc.run("planning", f"ws-{n % 50}", message="m" * 2000) for n in range(count))
        with concurrent.futures.ThreadPoolExecutor(8) as pool:
            list(pool.map(bell.post, bodies))

    slack.down()
    post(1000)  # enough to fill the caches
    before = bell.memory()
    post(3000)  # 6 MB of messages
    assert bell.memory() - before < 2 * MIB
    bell.restart()
    assert bell.memory() - before < 2 * MIB
