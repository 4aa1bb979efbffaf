"""The fixtures of the end-to-end tests. harness/__init__.py shows how a scenario uses them."""

import contextlib
import itertools
import os
import shutil
import subprocess

import pytest

pytest.register_assert_rewrite("harness")

import harness  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="skip no test for want of a tool")


# Fixtures that take seconds to make. The tests of each go to one worker, which makes it once.
COSTLY = ("browser", "cluster", "package", "symbols", "tarball")


@pytest.hookimpl(tryfirst=True)  # before xdist reads the groups
def pytest_collection_modifyitems(config, items):
    for item in items:
        for name in COSTLY:
            if name in item.fixturenames:
                item.add_marker(pytest.mark.xdist_group(name))
    # Long work that started late would keep the other workers waiting at the end.
    items.sort(key=lambda item: (not item.get_closest_marker("xdist_group"),
                                 not item.get_closest_marker("long")))

    if not config.getoption("--all"):
        for item in items:
            if item.get_closest_marker("external"):
                item.add_marker(pytest.mark.skip(reason="needs outside tools: ./dev test --all"))
            for marker in item.iter_markers("needs"):
                if not shutil.which(program := marker.args[0]):
                    item.add_marker(pytest.mark.skip(reason=f"needs {program}: ./dev test --all"))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    """Shows the log of each gateway beside a failure."""
    report = (yield).get_result()
    if report.failed:
        for gateway in getattr(item, "gateways", []):
            tail = gateway.stderr.splitlines()[-60:]
            report.sections.append((f"log of {gateway.directory.name}", "\n".join(tail)))


@pytest.fixture
def own():
    """own(thing) returns the thing, and calls its close() after the test, last thing first."""
    things = []

    def keep(thing):
        things.append(thing)
        return thing

    yield keep
    with contextlib.ExitStack() as stack:
        for thing in things:
            stack.callback(thing.close)
        # A gateway would spend its whole drain time waiting for a server that hangs.
        for thing in things:
            if hasattr(thing, "release"):
                stack.callback(thing.release)


@pytest.fixture
def gateway(request, own, tmp_path):
    """gateway(rules, **options) starts a Gateway, on `store` if the test asks for that fixture.

    Call it twice for two replicas. With start=False it only writes the rule file.
    """
    redis = request.getfixturevalue("store").redis if "store" in request.fixturenames else None
    numbers = itertools.count(1)
    request.node.gateways = []

    def make(rules, *, start=True, **options):
        options.setdefault("redis", redis)
        made = own(harness.Gateway(tmp_path / f"gateway-{next(numbers)}", rules, **options))
        request.node.gateways.append(made)
        return made.start() if start else made

    return make


@pytest.fixture
def tfbell(tmp_path):
    """tfbell("check", "-c", path) runs one command in the test's folder: see harness.run."""
    def run(*arguments, **options):
        options.setdefault("cwd", tmp_path)
        return harness.run(*arguments, **options)

    return run


@pytest.fixture(scope="session")
def tarball(tmp_path_factory):
    """The release's tarball, of the optimised build. The first worker to want it packs it."""
    run = tmp_path_factory.getbasetemp()
    folder = (run.parent if "PYTEST_XDIST_WORKER" in os.environ else run) / "tarball"
    folder.mkdir(exist_ok=True)
    subprocess.run(["flock", ".", "sh", "-c", '[ -f *.tar.gz ] || "$0" "$1" .',
                    harness.ROOT / "conf/package/tarball.sh", harness.RELEASE_BINARY],
                   cwd=folder, check=True)
    return next(folder.glob("*.tar.gz"))


@pytest.fixture
def redis(own, tmp_path):
    """A running redis-server. Hand it over as gateway(rules, redis=redis)."""
    return own(harness.Redis(tmp_path / "redis")).start()


@pytest.fixture(params=["sqlite", "redis"])
def store(request):
    """Runs the test once on each store. Its gateways need not be told."""
    on_redis = request.param == "redis"
    return harness.Store(request.param, request.getfixturevalue("redis") if on_redis else None)


@pytest.fixture
def port(own):
    """The number of a loopback port that refuses connections, and that no other test will get."""
    return own(harness.Port()).number


@pytest.fixture
def ca(tmp_path):
    return harness.Authority(tmp_path / "ca")


@pytest.fixture
def slack(own):
    return own(harness.SlackWebhook())


@pytest.fixture
def slack_api(own):
    return own(harness.SlackApi())


@pytest.fixture
def mattermost(own):
    return own(harness.Mattermost())


@pytest.fixture
def teams(own):
    return own(harness.Teams())


@pytest.fixture
def pagerduty(own):
    return own(harness.PagerDuty())


@pytest.fixture
def webhook(own):
    return own(harness.WebhookReceiver())


@pytest.fixture
def tfc_api(own):
    """The API of HCP Terraform: see harness/tfc_api.py."""
    return own(harness.TfcApi())


@pytest.fixture
def smtp(own):
    """A plain relay. For TLS or AUTH: own(Smtp(tls="starttls", certificate=ca.issue(), ...))."""
    return own(harness.Smtp())


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    from harness.status_page import Page  # Selenium is slow to load, and may be missing

    browser = Page(tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()


@pytest.fixture
def page(browser, gateway):
    """The status page. Fails a test in which it logs, breaks its policy or asks another host.

    It takes `gateway` so as to leave the page before that stops.
    """
    browser.failures = ()
    browser.emulate()
    yield browser
    browser.run("sessionStorage.clear()")
    console, urls = browser.leave()
    assert [line for line in console if line["source"] != "network"
            or not any(failure in line["message"] for failure in browser.failures)] == []
    assert urls
    assert [url for url in urls if not url.startswith((browser.origin, "data:"))] == []
