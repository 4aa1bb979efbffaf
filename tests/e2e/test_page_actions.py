"""Acting from the status page: silences, answers to problems, and dead deliveries."""

import pytest

from harness import eventually, tfc
from harness.admin import Admin

pytest.importorskip("selenium", reason="needs selenium: ./dev test --all")

from selenium.webdriver.common.keys import Keys  # noqa: E402

from harness.status_page import ENTRIES, PROBLEMS, TOKEN, WEB_TOKEN, report, rules  # noqa: E402

pytestmark = pytest.mark.needs("chromedriver")


@pytest.fixture
def bell(gateway, pagerduty):
    return gateway(rules(pagerduty), markers=True)


def test_a_silence_made_from_a_problem_covers_that_workspace_alone(bell, pagerduty, page):
    odd = "prod-*.(d?)"
    bell.post(tfc.run("errored", odd))
    pagerduty.wait(1)
    page.sign_in(bell)
    page.click("#problems button", "Silence")
    page.fill("dialog [name=reason]", "moving house")
    page.confirm("Silence")
    page.find("#silences .row", "moving house")

    bell.post(tfc.run("errored", odd))
    bell.post(tfc.run("errored", "prod-other.(db)"))
    bell.flush()
    assert len(pagerduty.messages) == 2 and "prod-other" in pagerduty.messages[1].text
    page.refresh()
    page.find(ENTRIES, "oncall: silenced")

    page.click("#silences .row button", "End")
    page.confirm("End silence")
    page.find("#silences", "Nothing is silenced")
    assert odd in pagerduty.wait(3)[2].text


def test_a_silence_that_is_refused_says_why(bell, page):
    page.failures = ["400"]
    page.sign_in(bell)
    page.click("#new-silence")
    page.click("dialog button.primary")
    page.find("dialog [role=alert]", "at least one")
    page.fill("dialog [name=kind]", "run.faild", Keys.ENTER)
    page.find("dialog [role=alert]", "run.faild")
    assert not bell.logged("silence added")


def test_a_silence_shows_what_it_covers_and_marks_just_that(bell, page):
    for agent in ("runner-1", "runner-2"):
        report(bell, "agent.crashed", labels={"agent": agent})
    bell.post(tfc.run("errored", "prod-c"))
    report(bell, "run.failed", workspace="envs/lab")
    page.sign_in(bell)
    page.click("#problems [aria-label^=Silence][aria-label*=envs]")
    page.find("dialog .preview li", "envs/lab")
    page.press(Keys.ESCAPE)
    page.click("#problems [aria-label^=Silence][aria-label*=runner-1]")
    page.find("dialog .preview", "covers 1 open problem")
    page.confirm("Silence")
    page.click("#new-silence")
    page.fill("dialog [name=workspace]", "acme/prod-d")
    page.find("dialog .preview", "covers no problem")
    page.fill("dialog [name=workspace]", "acme/prod-c")
    page.find("dialog .preview li", "acme/prod-c")
    page.confirm("Silence")
    page.wait_for_count("#problems .answered", 2)
    assert "silenced" not in page.find(PROBLEMS, "runner-2").text


def test_a_problem_is_resolved_by_keyboard_alone(bell, pagerduty, page):
    bell.post(tfc.run("errored", "prod-db"))
    pagerduty.wait(1)
    page.visit(bell.admin_url("/"))
    page.find("#gate")
    page.press(TOKEN, Keys.ENTER)
    page.find(PROBLEMS)
    page.tab_to("prod-db")
    page.press(Keys.ENTER)
    page.find("#problems .unfolded", "tfc:acme:prod-db:run")

    page.tab_to("Resolve")
    page.press(Keys.ENTER)
    page.find("dialog", "oncall")
    assert page.focused.text == "Cancel"
    page.press(Keys.ESCAPE)
    page.wait_for_count("dialog", 0)
    assert not bell.logged("resolved by hand")

    page.press(Keys.ENTER)
    page.tab_to("Resolve")
    page.press(Keys.ENTER)
    page.find("#problems", "No problem is open")
    pagerduty.wait(2)
    assert pagerduty.actions == ["trigger", "resolve"]
    page.find("h2:focus", "Open problems")


def test_a_team_sees_its_own_and_acknowledges_by_name(bell, pagerduty, page):
    bell.post(tfc.run("errored", "prod-web"))
    bell.post(tfc.run("errored", "prod-db"))
    page.visit(bell.admin_url("/"))
    page.fill("#name", "Zoë")
    page.fill("#token", WEB_TOKEN, Keys.ENTER)
    page.find("h1", "1 open problem")
    page.find(ENTRIES, "prod-web")
    page.click("#problems button", "Acknowledge")
    page.confirm("Acknowledge")
    page.find(PROBLEMS, "acknowledged by Zoë (web)")
    eventually(lambda: "acknowledge" in pagerduty.actions, "PagerDuty to hear of it")
    assert "prod-db" not in page.driver.page_source
    page.click("#problems button", "Take back")
    page.confirm("Take back")
    page.find("#problems button", "Acknowledge")


def test_a_part_of_drift_is_accepted_and_taken_back(bell, page):
    report(bell, "drift.detected", workspace="prod-db",
           resources=[{"address": "aws_instance.web"}, {"address": "aws_iam_role.ci"}])
    page.sign_in(bell)
    page.click("#problems summary")
    page.find("#problems .unfolded", "aws_iam_role.ci  · first seen")
    page.click("#problems button", "Accept")
    page.click("dialog label", "aws_iam_role.ci")
    page.fill("dialog [name=reason]", "resized by hand")
    page.confirm("Accept")
    page.find("#accepted .row", "resized by hand")
    [problem] = Admin(bell).items("problems")
    assert [resource["address"] for resource in problem["resources"]] == ["aws_iam_role.ci"]
    page.click("#accepted button", "End")
    page.confirm("Take back")
    page.find("#problems .unfolded", "aws_instance.web")


def test_a_dialog_left_open_does_not_hit_a_newer_failure(bell, page):
    page.failures = ["409"]
    bell.post(tfc.run("errored", "prod-db"))
    page.sign_in(bell)
    for verb, statuses in (("Resolve", ["applied", "errored"]), ("Acknowledge", ["errored"])):
        page.click("#problems button", verb)
        for status in statuses:
            run = tfc.run(status, "prod-db")
            bell.post(run)
        page.click("dialog button.primary")
        page.find("dialog [role=alert]", "newer" if verb == "Resolve" else "has changed")
        page.press(Keys.ESCAPE)
        page.find(PROBLEMS, run["run_id"])
    assert [problem["acknowledged"] for problem in Admin(bell).items("problems")] == [None]


def test_dead_deliveries_are_retried_and_discarded(bell, pagerduty, page):
    pagerduty.script(400, 400)
    bell.post(tfc.run("errored", "prod-db"))
    bell.wait_for_log("dead")
    bell.post(tfc.run("errored", "prod-web"))
    bell.wait_for_log("dead", count=2)
    page.sign_in(bell)
    page.find("#summary", "2 messages could not be delivered")
    page.find("#dead .row", "HTTP 400")
    assert "routed to" not in page.find(PROBLEMS, "never reached oncall").text

    page.click("#dead [aria-label^=Retry][aria-label*=prod-db]")
    page.confirm("Retry")
    page.wait_for_count("#dead .row", 1)
    page.click("#dead button", "Discard")
    page.confirm("Discard")
    page.wait_for_count("#dead", 0)
    bell.flush()
    assert ["prod-db" in message.text for message in pagerduty.messages] == [True]


def test_all_dead_deliveries_are_settled_at_once(bell, pagerduty, page):
    def fail(*names):
        pagerduty.script(*[400] * len(names))
        dead = len(bell.logged("dead"))
        for name in names:
            bell.post(tfc.run("errored", name))
        bell.wait_for_log("dead", count=dead + len(names))

    fail("prod-a", "prod-b")
    page.sign_in(bell)
    page.click("#retry-all")
    page.find("dialog", "Retry 2 messages?")
    fail("prod-late")
    page.confirm("Retry all")
    assert not any("prod-late" in message.text for message in pagerduty.wait(2))
    page.wait_for_count("#dead .row", 1)

    fail("prod-last")
    page.click("#discard-all")
    page.confirm("Discard all")
    page.wait_for_count("#dead", 0)
    for problem in Admin(bell).items("problems", q="prod-la*"):
        assert problem["told"][0]["died"]
