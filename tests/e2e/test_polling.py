"""Polling the API: instead of webhooks, and beside them."""

import collections
import concurrent.futures
import os
import random

import pytest

from harness import HANG, PATIENCE, RELEASE_BINARY, Reply, eventually, tfc
from harness.proxy import Tinyproxy
from harness.tfc_api import TfcApi

MIB = 1024 * 1024
ONLY_AT_START = "1h"


def rules(tfc_api, *, source=None, more=None, **api):
    """Prints every event, repeats included."""
    return {"log": "debug",
            "sources": {"tfc": tfc_api.source(**{"poll": "200ms", **api, **(source or {})})},
            "destinations": {"out": {"type": "stdout", "format": "json"}},
            "rules": [{"to": "out", "always": True}], **(more or {})}


def paging(tfc_api, pagerduty, **api):
    made = rules(tfc_api, **api)
    made["destinations"]["oncall"] = pagerduty.destination()
    made["rules"].append({"match": {"min_severity": "warning"}, "to": "oncall"})
    return made


def polled(bell, organization="acme"):
    """Waits for a whole poll that began after this call."""
    count = len(bell.logged("polled", organization=organization))
    return bell.wait_for_log("polled", count=count + 2, organization=organization)


def settle(bell):
    """Waits until all that has been taken in is decided, and printed if it is to be."""
    def is_settled():
        found = sum(int(line["new"]) for line in bell.logged("polled"))
        accepted = bell.logged("accepted")
        sent = {line["event"] for line in bell.logged("sent", destination="out")}
        return (len({line["event"] for line in accepted}) >= found + getattr(bell, "hooked", 0)
                and all(line["event"] in sent for line in accepted if "out" in line.to))

    eventually(is_settled, "every event to be printed")


def hook(bell, *bodies):
    for body in bodies:
        bell.hooked = getattr(bell, "hooked", 0) + bell.post(body).json["accepted"]


def poll_once(bell):
    """For poll=ONLY_AT_START."""
    count = len(bell.logged("polled"))
    bell.restart()
    line = bell.wait_for_log("polled", count=count + 1)
    settle(bell)
    return line


def started(bell):
    bell.wait_for_log("polled")
    settle(bell)
    return bell


def told(bell, *prefixes):
    settle(bell)
    return [(event["kind"], event["workspace"] or event["labels"].get("agent")
             or event["labels"]["pool"]) for event in bell.printed
            if event["kind"].startswith(prefixes or "")]


def open_problems(bell):
    problems = set()
    for event in bell.printed:
        problems -= set(event["resolves"])
        problems |= {event["problem"]} - {None}
    return problems


def test_the_first_poll_reports_what_stands_and_pages_nobody(gateway, tfc_api, pagerduty, store):
    tfc_api.workspace("failed").run("errored")
    tfc_api.workspace("clean").assess()
    tfc_api.workspace("drifting", project="data", tags=["prod"], bindings={"team": "db"}).assess(3)
    tfc_api.workspace("waiting").run("planned")
    tfc_api.workspace("waiting").run("pending")
    bell = started(gateway(paging(tfc_api, pagerduty)))
    polled(bell)
    assert sorted(told(bell)) == [
        ("drift.detected", "drifting"), ("run.needs_attention", "waiting")]
    [drift] = [event for event in bell.printed if event["kind"] == "drift.detected"]
    assert (drift["project"], sorted(drift["tags"])) == ("data", ["prod", "team:db"])
    assert drift["counts"]["drifted"] == 3
    assert all(event["labels"]["baseline"] == "true" for event in bell.printed)
    assert all(line.to == ["out"] for line in bell.logged("accepted"))


def test_a_poll_yields_what_webhooks_would_under_the_same_ids(gateway, tfc_api):
    workspace = tfc_api.workspace()
    polling = started(gateway(rules(tfc_api, poll=ONLY_AT_START)))
    listening = gateway(rules(tfc_api, poll="off"))
    workspace.run("applying", at=tfc.ago(seconds=50)).to("errored", at=tfc.ago(seconds=40))
    workspace.run("errored", speculative=True, at=tfc.ago(seconds=35))
    workspace.run("planned_and_finished", at=tfc.ago(seconds=30))
    workspace.run("planned", at=tfc.ago(seconds=20))
    workspace.assess(2, checks_failed=1, at=tfc.ago(seconds=10))
    hook(listening, *tfc_api.webhooks)
    settle(listening)
    poll_once(polling)

    def essence(bell):
        fields = ("id", "kind", "trigger", "status", "time", "run_id", "actor", "problem")
        return [[event[field] for field in fields] for event in bell.printed]

    assert essence(polling) == essence(listening)
    assert len(polling.printed) == 12
    assert not listening.logged("polled")


def test_nothing_comes_twice_after_a_downtime_longer_than_the_window(gateway, tfc_api, store):
    heard, missed, deleted = (tfc_api.workspace(name) for name in ("heard", "missed", "deleted"))
    bell = started(gateway(rules(tfc_api, poll=ONLY_AT_START, more={"dedup": {"window": "1ms"}})))
    hook(bell, *heard.run("errored").webhooks, heard.assess(1).webhook, deleted.delete())
    settle(bell)
    bell.stop()
    missed.run("errored")
    poll_once(bell)
    assert poll_once(bell)["events"] == "0"
    counts = collections.Counter(told(bell))
    assert counts["run.failed", "heard"] == counts["run.failed", "missed"] == 1
    assert set(counts.values()) == {1}


def test_runs_far_down_the_list_are_found(gateway, tfc_api):
    busy, slow = tfc_api.workspace("busy"), tfc_api.workspace("slow")
    waiting = [slow.run("planned", at=tfc.ago(seconds=9000 - n)) for n in range(5)]
    slow.run("pending", at=tfc.ago(seconds=8000))
    bell = started(gateway(rules(tfc_api, poll=ONLY_AT_START)))
    busy.run("errored", at=tfc.ago(seconds=7000))
    for number in range(220):
        busy.run("errored", speculative=True, at=tfc.ago(seconds=6000 - 20 * number))
    busy.run("applied", targets=["aws_instance.web"], at=tfc.ago(seconds=60))
    poll_once(bell)
    waiting[0].to("discarded")
    assert poll_once(bell)["events"] == "1"
    assert told(bell, "run.failed", "run.applied", "run.discarded") == [
        ("run.failed", "busy"), ("run.applied", "busy"), ("run.discarded", "slow")]
    assert open_problems(bell) == {"tfc:acme:busy:run",
                                   *(f"tfc:acme:slow:approval={run.id}" for run in waiting[1:])}


def test_drift_that_only_a_webhook_saw_is_cleared(gateway, tfc_api, pagerduty, store):
    workspace, healthy = tfc_api.workspace(), tfc_api.workspace("healthy")
    bell = started(gateway(paging(tfc_api, pagerduty, poll=ONLY_AT_START)))
    drift = workspace.assess(2)
    workspace.assess()
    healthy.assess()
    assert poll_once(bell)["events"] == "0"
    hook(bell, drift.webhook)
    pagerduty.wait()
    assert poll_once(bell)["events"] == "1"
    pagerduty.wait(2)
    assert pagerduty.actions == ["trigger", "resolve"]


@pytest.mark.parametrize("older", [False, True])
def test_health_is_told_as_it_comes_and_goes(gateway, tfc_api, older):
    tfc_api.older = older
    workspace = tfc_api.workspace()
    tfc_api.workspace("unassessed", assessments=False).assess(1, at=tfc.ago(days=9))
    workspace.assess(at=tfc.ago(days=3))
    bell = started(gateway(rules(tfc_api)))
    for change in ({"drifted": 1, "checks_failed": 1}, {"error": "no credentials"}, {}, {}):
        workspace.assess(**change)
        polled(bell)
    assert [kind for kind, _ in told(bell)] == [
        "assessment.stale", "assessment.recovered", "check.failed", "drift.detected",
        "assessment.failed", "assessment.recovered", "check.passed", "drift.cleared"]
    assert not open_problems(bell)
    assert len(bell.logged("api include refused", include="current_assessment_result")) == older


def test_without_a_list_of_the_organizations_runs_those_of_workspaces_do(gateway, tfc_api):
    tfc_api.fail("organizations/acme/runs", Reply(404, {"errors": []}))
    workspace = tfc_api.workspace()
    workspace.run("errored", at=tfc.ago(seconds=60))
    bell = started(gateway(rules(tfc_api, poll=ONLY_AT_START)))
    workspace.run("canceled")
    workspace.run("applied")
    poll_once(bell)
    assert [kind for kind, _ in told(bell, "run.failed", "run.canceled", "run.applied")] == [
        "run.canceled", "run.applied"]


def test_a_workspace_is_deleted_only_after_a_complete_list(gateway, tfc_api):
    workspace = tfc_api.workspace(tags=["prod"])
    workspace.assess(1)
    bell = started(gateway(rules(tfc_api, poll=ONLY_AT_START)))
    workspace.delete()
    tfc_api.script(Reply(503, "try later"))
    assert poll_once(bell)["events"] == "0"
    assert "HTTP 503" in bell.wait_for_log("poll failed")["reason"]
    poll_once(bell)
    assert (bell.printed[-1]["kind"], bell.printed[-1]["tags"]) == ("workspace.deleted", ["prod"])
    assert not open_problems(bell)


def rename(workspace, name):
    workspace.organization.workspaces[name] = workspace.organization.workspaces.pop(workspace.name)
    workspace.name = name


@pytest.mark.parametrize("news", ["good", "bad", "deleted"])
def test_problems_under_a_former_name_end_with_the_next_news(gateway, tfc_api, news):
    workspace = tfc_api.workspace("old", at=tfc.ago(hours=1))
    bell = started(gateway(rules(tfc_api, poll=ONLY_AT_START)))
    workspace.run("errored", at=tfc.ago(minutes=3))
    waiting = workspace.run("planned", at=tfc.ago(minutes=2))
    workspace.assess(1, at=tfc.ago(minutes=1))
    poll_once(bell)
    rename(workspace, "new")
    assert poll_once(bell)["events"] == "0"
    assert len(open_problems(bell)) == 3

    if news == "deleted":
        workspace.delete()
    else:
        waiting.to("applying").to("applied" if news == "good" else "errored")
        workspace.assess(0 if news == "good" else 1)
    poll_once(bell)
    assert open_problems(bell) == ({"tfc:acme:new:run", "tfc:acme:new:drift"} if news == "bad"
                                   else set())


def test_a_starved_pool_pages_once_and_resolves_when_the_queue_moves(gateway, tfc_api, pagerduty):
    tfc_api.workspace("idle", pool=tfc_api.pool("scaled-to-zero")).run("applied")
    tfc_api.workspace("patient", pool=tfc_api.pool("starting")).run("plan_queued")
    run = tfc_api.workspace(pool=tfc_api.pool("on-prem")).run("plan_queued", at=tfc.ago(minutes=20))
    bell = gateway(paging(tfc_api, pagerduty))
    pagerduty.wait()
    polled(bell)
    run.to("planning")
    pagerduty.wait(2)
    assert pagerduty.actions == ["trigger", "resolve"]
    assert told(bell, "pool.") == [("pool.starved", "on-prem"), ("pool.recovered", "on-prem")]


def test_an_agent_that_errors_is_lost_and_one_that_exits_is_not(gateway, tfc_api):
    pool = tfc_api.pool()
    pool.agent("long-dead", "errored")
    a, b = pool.agent("a", "busy"), pool.agent("b", "idle")
    bell = started(gateway(rules(tfc_api)))
    a.to("unknown")
    b.to("exited")
    polled(bell)
    assert told(bell) == []
    a.to("errored")
    polled(bell)
    bell.restart()
    pool.agent("a")
    polled(bell)
    assert told(bell) == [("agent.lost", "a"), ("agent.recovered", "a")]


def test_runs_that_wait_for_approval_starve_no_pool(gateway, tfc_api):
    pool = tfc_api.pool()
    agent = pool.agent()
    for workspace in tfc_api.workspaces(5, pool=pool):
        workspace.run("planned", at=tfc.ago(seconds=3600))
        workspace.run("pending", at=tfc.ago(seconds=3000))
    made = rules(tfc_api)
    made["rules"] = [{"name": "nag", "to": "out", "remind": "1s"}]
    bell = started(gateway(made))
    agent.to("exited", at=tfc.ago(seconds=1800))
    polled(bell)
    eventually(lambda: len(bell.printed) >= 10, "reminders")
    assert {kind for kind, _ in told(bell)} == {"run.needs_attention"}


def test_an_organization_that_fails_or_hangs_stops_no_other(gateway, tfc_api):
    workspace = tfc_api.workspace(organization="labs")
    tfc_api.organization("slow")
    tfc_api.fail("/slow/", HANG)
    bell = gateway(rules(tfc_api, organizations=["slow", "misspelt", "labs"]))
    polled(bell, "labs")
    workspace.run("errored")
    polled(bell, "labs")
    assert told(bell, "run.failed") == [("run.failed", workspace.name)]
    [complaint] = bell.logged("poll failed", organization="misspelt")
    assert "does not exist" in complaint["reason"]


def test_a_revoked_token_is_said_once_and_a_new_one_catches_up(gateway, tfc_api):
    workspace = tfc_api.workspace()
    bell = started(gateway(rules(tfc_api, organizations=None)))
    tfc_api.revoke()
    polled(bell)
    workspace.run("errored")
    polled(bell)
    token = tfc_api.token()
    bell.reload(rules(tfc_api, organizations=None, token=token))
    polled(bell)
    assert told(bell, "run.failed") == [("run.failed", workspace.name)]
    assert [line["message"] for line in bell.log if line["level"] in ("warning", "error")] == [
        "api token refused"]
    assert len(bell.logged("api token works again")) == 1
    assert token not in bell.stderr


def test_it_keeps_under_the_rate_limit_and_waits_out_a_429(gateway, tfc_api):
    tfc_api.older = True  # so that each assessment takes a request
    for workspace in tfc_api.workspaces(45):
        workspace.assess()
    tfc_api.script(tfc_api.too_many_requests(reset=0.4))
    line = gateway(rules(tfc_api, poll=ONLY_AT_START)).wait_for_log("polled")
    assert int(line["requests"]) > 45 and "failed" not in line
    assert tfc_api.requests[1].at - tfc_api.requests[0].at >= 0.4
    assert tfc_api.throttled == 0


def test_a_reload_starts_and_stops_polling(gateway, tfc_api):
    tfc_api.hang()
    bell = gateway(rules(tfc_api))
    eventually(lambda: tfc_api.requests, "a request")
    bell.reload(rules(tfc_api, more={"sources": {"tfc": {"type": "tfc", "secret": "s"}}}))
    tfc_api.release()
    assert not bell.logged("polled")
    bell.reload(rules(tfc_api))
    assert "failed" not in polled(bell)


def test_behind_a_firewall_it_needs_no_port_and_no_secret(gateway, own, ca, tmp_path, pagerduty):
    proxy, api = own(Tinyproxy(tmp_path)), own(TfcApi(ca.issue()))
    workspace = api.workspace()
    made = paging(api, pagerduty, secret=None, more={"listen": "off", "ca_file": ca.file})
    bell = started(gateway(made, env={"HTTPS_PROXY": proxy.url, "HTTP_PROXY": proxy.url}))
    workspace.run("errored", at=tfc.ago(seconds=10))
    pagerduty.wait()
    workspace.run("applied")
    pagerduty.wait(2)
    assert pagerduty.actions == ["trigger", "resolve"]
    assert proxy.carried(api) and proxy.carried(pagerduty)
    assert not bell.logged("listening")


def test_a_password_in_the_address_is_refused_since_links_would_show_it(gateway, tfc_api):
    made = rules(tfc_api, url=tfc_api.origin.replace("//", "//robin:hunter2@"))
    result = gateway(made, start=False).command("check", expect=1)
    assert "no user or password" in result.output and "hunter2" not in result.output


def test_a_source_without_a_secret_takes_no_webhook(gateway, tfc_api):
    bell = gateway(rules(tfc_api))
    bell.reload(rules(tfc_api, secret=None), expect="reload failed")
    bell.reload(rules(tfc_api, secret=None, more={"listen": "off"}))  # the port stays open
    for secret in ("", None):
        assert "no secret" in bell.post(tfc.run("errored"), secret=secret, expect=401).text


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_one_replica_polls_and_another_takes_over(gateway, tfc_api, redis, end):
    workspace = tfc_api.workspace()
    workspace.assess(1)
    first = started(gateway(rules(tfc_api), redis=redis))
    second = gateway(rules(tfc_api), redis=redis)
    polled(first)
    assert not second.logged("polling")
    getattr(first, end)()
    workspace.run("errored")
    assert second.wait_for_log("polled")["events"] == "3"
    second.wait_for_log("accepted", kind="run.failed")


def test_polling_waits_for_redis(gateway, tfc_api, redis):
    workspace = tfc_api.workspace()
    bell = started(gateway(rules(tfc_api), redis=redis))
    redis.kill()
    bell.wait_for_log("no longer polling")
    workspace.run("errored")
    redis.start()
    bell.wait_for_log("polling", count=2)
    polled(bell)
    assert told(bell, "run.failed") == [("run.failed", workspace.name)]


def test_a_quiet_organization_is_cheap(gateway, tfc_api):
    """docs/performance.md has what this prints, for several values of TFBELL_TEST_WORKSPACES."""
    count = int(os.environ.get("TFBELL_TEST_WORKSPACES", 800))
    pools = [tfc_api.pool(f"pool-{number}") for number in range(12)]
    for pool in pools:
        pool.agent()
    for number in range(count):
        workspace = tfc_api.workspace(f"app-{number}", pool=pools[number % len(pools)],
                                      tags=["prod"], bindings={"team": f"team-{number % 40}"})
        # The stand-in leaves most attributes out. This brings a page to about 1 MiB.
        workspace.run("applied", message="m" * 8000)
        workspace.assess()
    bell = gateway(rules(tfc_api), binary=RELEASE_BINARY)
    bell.wait_for_log("polled", count=2, timeout=PATIENCE * count / 400)
    first, quiet = (int(line["requests"]) for line in bell.logged("polled")[:2])
    print(f"{count} workspaces: {first} requests at first, then {quiet}; "
          f"{bell.memory('VmHWM') / MIB:.1f} MiB at most")
    assert quiet <= count / 100 + 12
    assert bell.memory("VmHWM") <= 32 * MIB
    assert not bell.printed


class Day:
    """Seeded activity, and the problems that it should leave open."""

    def __init__(self, tfc_api, seed):
        self.random = random.Random(seed)
        self.age = 24 * 3600
        self.workspaces = tfc_api.workspaces(800, at=tfc.ago(hours=40))
        for workspace in self.workspaces:
            workspace.run("applied", at=tfc.ago(hours=30))
            workspace.assess(at=tfc.ago(hours=29))
        self.active = self.random.sample(self.workspaces, 12)  # these get half of all that happens
        self.quiet = [one for one in self.workspaces if one not in self.active]
        self.waiting, self.open = [], set()

    def tick(self):
        self.age -= self.random.randrange(200, 600)
        return tfc.ago(seconds=self.age)

    def mark(self, workspace, problem, is_open):
        key = f"tfc:acme:{workspace.name}:{problem}"
        self.open = self.open | {key} if is_open else self.open - {key}

    def pick(self):
        return self.random.choice(self.random.choice([self.active, self.quiet]))

    def run(self):
        workspace = self.pick()
        status = self.random.choice(["errored", "errored", "planned_and_finished", "planned"])
        run = workspace.run(status, at=self.tick())
        if status == "planned":
            self.waiting.append(run)
            self.mark(workspace, f"approval={run.id}", True)
        else:
            self.mark(workspace, "run", status == "errored")

    def approve(self):
        run, at = self.waiting.pop(self.random.randrange(len(self.waiting))), self.tick()
        run.to("applying", at=at).to("applied", at=at)
        self.mark(run.workspace, f"approval={run.id}", False)
        self.mark(run.workspace, "run", False)

    def assess(self, workspace):
        drifted, failed = self.random.choice([0, 0, 1, 2]), self.random.choice([0, 0, 1])
        workspace.assess(drifted, checks_failed=failed, at=self.tick())
        self.mark(workspace, "drift", drifted)
        self.mark(workspace, "checks", failed)

    def delete(self):
        workspace = self.active.pop()
        workspace.delete()
        self.waiting = [run for run in self.waiting if run.workspace is not workspace]
        self.open = {key for key in self.open if f":{workspace.name}:" not in key}

    def pass_hours(self, hours):
        until = self.age - hours * 3600
        while self.age > until + 600:
            choice = self.random.random()
            if choice < 0.4:
                self.assess(self.pick())
            elif choice < 0.5 and self.waiting:
                self.approve()
            else:
                self.run()
        self.delete()


@pytest.mark.long
def test_a_day_ends_the_same_however_many_webhooks_arrive(gateway, tfc_api):
    day = Day(tfc_api, seed=5)
    tfc_api.webhooks.clear()
    bells = {share: gateway(rules(tfc_api, poll=ONLY_AT_START, token=tfc_api.token()))
             for share in (1, 2 / 3, 0)}
    for bell in bells.values():
        started(bell)

    def catch_up(bell, bodies):
        hook(bell, *bodies)
        settle(bell)
        poll_once(bell)

    for _ in range(2):
        day.pass_hours(12)
        arriving = [[body for body in tfc_api.webhooks if day.random.random() < share]
                    for share in bells]
        tfc_api.webhooks.clear()
        with concurrent.futures.ThreadPoolExecutor() as pool:  # each waits for its rate limit
            list(pool.map(catch_up, bells.values(), arriving))

    assert {key.split(":")[-1].split("=")[0] for key in day.open} == {
        "run", "approval", "drift", "checks"}
    assert len({key.split(":")[2] for key in day.open}) > 40
    for bell in bells.values():
        assert open_problems(bell) == day.open
        ids = [event["id"] for event in bell.printed]
        assert len(ids) == len(set(ids))


# Plans that are no ordinary runs

def test_a_trial_plan_neither_pages_nor_resolves(gateway, tfc_api, pagerduty):
    broken, healthy = tfc_api.workspace("broken"), tfc_api.workspace("healthy")
    bell = started(gateway(paging(tfc_api, pagerduty, poll=ONLY_AT_START)))
    broken.run("errored", at=tfc.ago(seconds=30))
    broken.run("planned_and_finished", saved=True)
    healthy.run("errored", saved=True)
    poll_once(bell)
    assert told(bell, "run.failed", "run.no_changes") == [("run.failed", "broken")]
    assert sorted(told(bell, "other")) == [("other", "broken"), ("other", "healthy")]
    pagerduty.wait()
    assert pagerduty.actions == ["trigger"]


@pytest.mark.parametrize("plan", ["seen", "never seen"])
def test_a_plan_that_is_applied_weeks_later_is_seen(gateway, tfc_api, plan):
    workspace, busy = (tfc_api.workspace(name, at=tfc.ago(days=30)) for name in ("db", "busy"))
    saved = workspace.run("planned_and_saved", saved=True, at=tfc.ago(days=20))
    workspace.run("planned_and_finished", at=tfc.ago(days=10))
    if plan == "never seen":
        for _ in range(100):
            busy.run("applied", at=tfc.ago(days=5))
    bell = started(gateway(rules(tfc_api, poll=ONLY_AT_START, stale_after="off")))
    for _ in range(100):  # the list of runs no longer reaches back to it
        busy.run("applied", at=tfc.ago(days=15))
    saved.to("confirmed", at=tfc.ago(seconds=9)).to("applying", at=tfc.ago(seconds=8))
    saved.to("errored", at=tfc.ago(seconds=7))
    if plan == "seen":
        workspace.run("pending")  # nor is it the current run any more
    poll_once(bell)
    poll_once(bell)
    assert [event["kind"] for event in bell.printed if event["run_id"] == saved.id] == [
        "run.applying", "run.failed"]


def test_a_speculative_plan_can_starve(gateway, tfc_api):
    workspace = tfc_api.workspace(pool=tfc_api.pool())
    run = workspace.run("plan_queued", speculative=True, at=tfc.ago(minutes=30))
    bell = started(gateway(rules(tfc_api)))
    eventually(lambda: bell.printed, "pool.starved")
    run.to("canceled")
    workspace.run("assessed")
    eventually(lambda: len(bell.printed) > 1, "pool.recovered")
    polled(bell)
    assert told(bell) == [("pool.starved", "on-prem"), ("pool.recovered", "on-prem")]


def test_a_workspace_with_no_resources_is_never_stale(gateway, tfc_api):
    for name in "standing", "destroyed":
        workspace = tfc_api.workspace(name, at=tfc.ago(days=9))
        workspace.assess(at=tfc.ago(days=8))
        workspace.run("applied", destroy=name == "destroyed", at=tfc.ago(days=7))
    assert told(started(gateway(rules(tfc_api)))) == [("assessment.stale", "standing")]


def test_agents_that_cannot_be_listed_are_logged(gateway, tfc_api):
    tfc_api.workspace(pool=tfc_api.pool())
    tfc_api.fail("/agents$", Reply(404))
    assert "agents" in gateway(rules(tfc_api)).wait_for_log("polling in part")["reason"]
