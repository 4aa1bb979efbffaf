"""The status page, in Chromium, on a real gateway."""

import urllib.parse

import pytest

from harness import SECRET, Reply, StandIn, eventually, fetch, tfc
from harness.admin import Admin

pytest.importorskip("selenium", reason="needs selenium: ./dev test --all")

from selenium.webdriver.common.keys import Keys  # noqa: E402

from harness.browser import Browser  # noqa: E402

pytestmark = pytest.mark.needs("chromedriver")

TOKEN = "admin-token-of-the-tests"
WEB_TOKEN = "token-of-the-web-team"
PROBLEMS = "#problems .row"
ENTRIES = "#timeline .row"
MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script><b>&amp;'


class Page(Browser):
    """It may talk only to `origin`. `failures` are the failed requests that a test causes."""

    origin = None
    failures = ()

    def visit(self, url, address=""):
        self.origin = url
        self.driver.get(url + address)

    def sign_in(self, bell, address="", token=TOKEN):
        self.visit(bell.admin_url("/"), address)
        self.fill("#token", token, Keys.ENTER)
        self.find("#updated:not(:empty), #about:not(:empty)")

    def search(self, words):
        self.fill("#search input", words, Keys.ENTER)

    def refresh(self):
        """Does what its timer does, without touching the focus."""
        self.run("document.querySelector('#refresh').click()")

    def confirm(self, verb):
        self.click("dialog button.primary", verb)
        self.wait_for_count("dialog", 0)

    def tab_to(self, name):
        for _ in range(30):
            self.press(Keys.TAB)
            if name in self.focused.accessible_name:
                return
        raise AssertionError(f"Tab does not reach {name!r}")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Page(tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()


@pytest.fixture
def page(browser, gateway):
    """Fails a test in which the page logs anything, breaks its policy or asks another host.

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


def rules(pagerduty, token=TOKEN):
    return {
        "admin": {"listen": "127.0.0.1:0", "token": token},
        "sources": {"tfc": {"type": "tfc", "secret": SECRET},
                    "agents": {"type": "agent", "secret": SECRET}},
        "teams": {"web": {"workspaces": "*-web", "token": WEB_TOKEN}},
        "destinations": {"oncall": pagerduty.destination()},
        "rules": [{"name": "production pages", "severity": "critical", "to": "oncall",
                   "match": {"kind": "run.failed", "workspace": "prod-*"}}],
    }


def report(bell, kind, **data):
    bell.post({"type": kind, "data": {"id": tfc.new_id("e"), **data}}, "agents", secret=None,
              headers={"Authorization": f"Bearer {SECRET}"})


@pytest.fixture
def bell(gateway, pagerduty):
    return gateway(rules(pagerduty), markers=True)


def test_the_page_is_served_with_its_guards_and_only_to_the_admin_listener(bell):
    for path in ("/", "/page.css", "/page.js", "/page/api.js"):
        answer = fetch("GET", bell.admin_url(path))
        assert answer.status == 200
        assert answer.headers["X-Content-Type-Options"] == "nosniff"
        assert answer.headers["Referrer-Policy"] == "no-referrer"
        policy = answer.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
        assert bell.get(path).status == 404
    assert fetch("POST", bell.admin_url("/"), "").status == 405


def test_the_token_is_asked_for_kept_for_the_tab_and_forgotten(bell, page):
    page.failures = ["401"]
    bell.post(tfc.run("errored", "prod-db"))
    page.visit(bell.admin_url("/"))
    page.fill("#token", "wrong “token”", Keys.ENTER)
    page.find("#gate [role=alert]", "not the admin token")

    page.fill("#token", f" {TOKEN} ", Keys.ENTER)
    page.find(PROBLEMS, "prod-db")
    page.driver.refresh()
    page.find(PROBLEMS, "prod-db")
    assert page.run("return [localStorage.length, document.cookie]") == [0, ""]
    assert page.driver.current_url == bell.admin_url("/")

    page.click("#forget")
    page.find("#gate")
    assert page.run("return sessionStorage.length") == 0
    assert "prod-db" not in page.driver.page_source


def test_a_rotated_token_is_asked_for_again(bell, pagerduty, page):
    page.failures = ["401"]
    page.sign_in(bell)
    page.find("h1", "All quiet")
    bell.reload(rules(pagerduty, token="the-next-admin-token"))
    page.refresh()
    page.find("#gate [role=alert]", "no longer")
    page.fill("#token", "the-next-admin-token", Keys.ENTER)
    page.find("h1", "All quiet")


def test_the_worst_problem_comes_first_and_the_day_is_charted(bell, page):
    bell.post(tfc.drift("a-first"))
    bell.post(tfc.run("errored", "prod-db"))
    bell.post(tfc.run("errored", "staging"))
    page.sign_in(bell)
    page.find("h1", "3 open problems")
    assert page.driver.title == "3 open problems · tfbell"
    page.wait_for_count(PROBLEMS, 3)
    worst, middle, least = page.texts(PROBLEMS)
    assert "critical" in worst and "prod-db" in worst and "routed to oncall" in worst
    assert "staging" in middle and "nobody told" in middle
    assert "a-first" in least

    page.click("#activity summary", "3 events")
    assert "1 critical, 1 error, 1 warning" in page.find("#activity [role=img]").accessible_name
    page.wait_for_count("#activity tr", 25)
    assert sum(map(int, page.texts("#activity td"))) == 3


def test_hostile_text_stays_text_and_fits_a_phone(bell, pagerduty, page):
    pagerduty.script(Reply(400, "<b>refused</b>"))
    body = tfc.run("errored", "prod-" + MARKUP + "w" * 100, message=MARKUP + "m" * 500,
                   actor=MARKUP)
    bell.post({**body, "run_url": "javascript:document.title=1"})
    bell.wait_for_log("dead")
    page.emulate(width=320, height=640)
    page.sign_in(bell)
    page.find("#dead .row", MARKUP)
    for section in ("#problems", "#timeline"):
        page.click(f"{section} summary", MARKUP)
        page.find(f"{section} dd", MARKUP + "m" * 500)
    page.click("#problems button", "Resolve")
    page.find("dialog", MARKUP)

    assert page.count("body img, body script, body b, .content a:not([href^='#'])") == 0
    assert page.run("""return [...document.querySelectorAll('html, .card, dialog')]
        .filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.id)""") == []


def test_a_link_is_made_only_of_a_web_address(bell, page):
    body = tfc.run("errored", "prod-db")
    bell.post(body)
    page.sign_in(bell)
    assert page.find("#problems a", "Open").get_attribute("href") == body["run_url"]
    # The gateway drops other addresses itself, so the page's own guard is asked directly.
    assert page.run("""return import('./page/view.js').then(({ link }) =>
        arguments[0].filter((url) => link(url, 'text')))""",
                    ["javascript:1//http://", "data:text/html,", "//host", "http://host"]) == [
        "http://host"]


def test_a_search_finds_an_entry_that_unfolds_into_why(bell, pagerduty, page):
    page.failures = ["400"]
    pagerduty.script(503)
    bell.post(tfc.run("errored", "prod-db"))
    bell.post(tfc.run("errored", "staging", run_id="run-staging"))
    bell.post(tfc.drift("staging"))
    bell.wait_for_log("sent")
    page.sign_in(bell)
    page.wait_for_count(ENTRIES, 3)

    page.click("#timeline summary", "oncall: sent")
    page.find("#timeline .matched", "production pages")
    first, second = page.texts("#timeline .attempts li")
    assert "attempt 1 failed: HTTP 503" in first and "attempt 2 sent" in second

    page.search("staging")
    page.wait_for_count(ENTRIES, 2)
    page.search("run-staging")
    page.wait_for_count(ENTRIES, 1)
    page.click("#timeline summary", "to nobody")
    verdict = page.find("#timeline .why li", "production pages").text
    assert "no match" in verdict and "prod-*" in verdict

    page.search("run-staging kind:drift.*")
    page.find("#timeline", "Nothing in the history matches")
    page.search("team:")
    page.find("#timeline .failed", "needs a value")


def test_long_lists_are_paged(bell, page):
    for number in range(30):
        bell.post(tfc.drift(f"space-{number:02}"))
    page.sign_in(bell)
    for section, first_shown in (("#problems", 10), ("#timeline", 25)):
        page.wait_for_count(f"{section} .row", first_shown)
        page.click(f"{section} .more")
        page.wait_for_count(f"{section} .row", 30)
        assert len(set(page.texts(f"{section} .title"))) == 30
        assert page.count(f"{section} .more") == 0


def test_it_refreshes_by_itself_and_leaves_the_reader_in_place(bell, page):
    for number in range(8):
        bell.post(tfc.drift(f"space-{number}"))
    page.emulate(height=500)
    page.sign_in(bell)
    page.click("#problems summary", "space-3")
    page.fill("#search input", "half-typed")
    page.click("#timeline summary", "space-2")
    page.find("#timeline .unfolded")
    reading = page.focused
    place = "return arguments[0].getBoundingClientRect().top"
    before = page.run(place, reading)

    bell.post(tfc.run("errored", "prod-db"))
    page.find(PROBLEMS, "prod-db")
    page.find("#newer", "1 newer")
    assert page.focused == reading
    assert page.run(place, reading) == pytest.approx(before, abs=2)
    assert page.count("details[open]") == 2
    assert page.find("#search input").get_property("value") == "half-typed"

    page.click("#newer")
    page.wait_for_count(ENTRIES, 9)
    assert page.count("details[open]") == 2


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


def test_it_is_not_all_quiet_beside_a_failing_destination(bell, pagerduty, page):
    pagerduty.always(400)
    bell.post(tfc.run("errored", "prod-db"))
    bell.wait_for_log("dead")
    bell.post(tfc.run("applied", "prod-db"))
    admin = Admin(bell)
    eventually(lambda: not admin.items("deliveries"), "the queue to empty")
    admin.command("retry", "--all", "--discard")
    page.sign_in(bell)
    page.find("h1", "The gateway needs attention")
    page.find("#summary", "oncall is failing: HTTP 400")


def test_one_search_narrows_both_lists_and_has_an_address(bell, page):
    run = tfc.run("errored", "prod-web", project="Shop")
    bell.post(run)
    bell.post(tfc.drift("staging"))
    report(bell, "run.failed", workspace="lab", tags=["env:test"])
    event = Admin(bell).items("events", workspace="staging")[0]["id"]
    page.sign_in(bell)
    for words, found in [("WEB", "prod-web"), ("Env:Test", "lab"), ("shop", "prod-web"),
                         (event, "staging"), (run["run_url"], "prod-web"), ("STAG*", "staging")]:
        page.search(words)
        for rows in (PROBLEMS, ENTRIES):
            page.find(rows, found)
            page.wait_for_count(rows, 1)
    page.find("h1", "3 open problems")
    assert page.driver.current_url.endswith("/#q=STAG*")
    page.driver.back()
    page.driver.refresh()
    page.find(PROBLEMS, "prod-web")
    assert page.find("#search input").get_property("value") == run["run_url"]
    page.click("#narrowed a")
    page.wait_for_count(PROBLEMS, 3)


def test_a_problems_address_opens_it_also_once_it_is_over(bell, page):
    for name in ("a+b &c/é", "other"):
        bell.post(tfc.run("errored", name))
    key = Admin(bell).items("problems")[0]["key"]
    address = "#problem=" + urllib.parse.quote(key, safe="")
    page.sign_in(bell, address)
    assert page.find("#problems .unfolded a", key).get_dom_attribute("href") == address
    page.wait_for_count(PROBLEMS, 1)
    bell.post(tfc.run("applied", "a+b &c/é"))
    page.refresh()
    page.find("#problems", "That problem is not open")
    page.wait_for_count(ENTRIES, 2)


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


def test_waiting_runs_differ_and_the_tools_are_at_hand_on_a_phone(bell, page):
    for run_id, message in (("run-one", "Add a replica"), ("run-two", "Drop the cache")):
        bell.post(tfc.run("planned", "prod-db", run_id=run_id, message=message))
    page.emulate(width=360, height=640)
    page.sign_in(bell)
    page.find(PROBLEMS, "run-one · by robin · Add a replica")
    page.find(PROBLEMS, "run-two · by robin · Drop the cache")
    page.press(Keys.TAB)
    assert page.focused.accessible_name == "Search"
    page.press(Keys.TAB)
    assert page.focused.text == "New silence" and page.focused.rect["y"] < 160
    page.press("/", "run-two", Keys.ENTER)
    page.wait_for_count(PROBLEMS, 1)


def test_the_report_has_an_address_a_chart_and_links(bell, page):
    bell.post(tfc.run("errored", "prod-web"))
    bell.post(tfc.run("applied", "staging"))
    page.sign_in(bell, "#view=report")
    assert "1 failed, 1 other runs" in page.find("#report [role=img]").accessible_name
    assert page.find(".groups tr", "prod-web").text.split()[:5] == ["web", "1", "1", "1", "1"]
    page.find("#report [name=by]").send_keys("by workspace")
    page.find(".groups th", "acme/staging")
    assert "by=workspace" in page.driver.current_url
    page.click(".groups a", "prod-web")
    page.wait_for_count(ENTRIES, 1)


def test_a_failing_destination_shows_its_queue(bell, pagerduty, page):
    pagerduty.always(503)
    bell.post(tfc.run("errored", "prod-db"))
    bell.wait_for_log("retry")
    page.sign_in(bell)
    page.find("#summary", "oncall is failing, with 1 message waiting: HTTP 503")
    page.find(PROBLEMS, "oncall (failing)")
    page.click("#destinations summary", "failing")
    page.find("#destinations .queue", "prod-db")

    pagerduty.recover()
    bell.wait_for_log("sent")
    page.refresh()
    page.find("#destinations", "Nothing is queued")
    page.find("#destinations .chip", "ok")


def test_it_never_says_all_quiet_without_the_store_or_the_gateway(gateway, pagerduty, redis, page):
    page.failures = ["503", "ERR_"]
    bell = gateway(rules(pagerduty), redis=redis)
    page.sign_in(bell)
    page.find("h1", "All quiet")

    redis.kill()
    bell.post(tfc.run("errored", "prod-db"))
    page.refresh()
    page.find("h1", "The store cannot be reached")
    page.find("#problems .failed", "out of date")
    pagerduty.wait(1)
    page.click("#spool input")
    page.find(ENTRIES, "prod-db")

    bell.stop()
    page.refresh()
    page.find("h1", "The gateway cannot be reached")


class Prefix(StandIn):
    """A reverse proxy that has the admin listener under /ops/tfbell/."""

    def __init__(self, upstream):
        super().__init__()
        self.upstream = upstream

    def answer(self, request):
        query = "&".join(f"{name}={value}" for name, value in request.query.items())
        url = f"{self.upstream}{request.path.removeprefix('/ops/tfbell/')}?{query}"
        answer = fetch("GET", url, None, {"Authorization": request.headers["Authorization"] or ""})
        kept = ("Content-Type", "Content-Security-Policy")
        return Reply(answer.status, answer.text,
                     {name: answer.headers[name] for name in kept if name in answer.headers})


def test_it_works_under_a_path_prefix_and_outlasts_a_bad_gateway(bell, own, page):
    page.failures = ["502"]
    proxy = own(Prefix(bell.admin_url("/")))
    bell.post(tfc.run("errored", "prod-db"))
    page.visit(f"{proxy.origin}/ops/tfbell/")
    page.fill("#token", TOKEN, Keys.ENTER)
    page.find(PROBLEMS, "prod-db")

    proxy.always(Reply(502, "<h1>Bad Gateway</h1>"))
    page.refresh()
    page.find("#summary", "HTTP 502")
    page.find("#problems .stale", "prod-db")
    proxy.recover()
    page.refresh()
    page.find("h1", "1 open problem")


def test_it_follows_the_dark_setting(bell, page):
    page.sign_in(bell)

    def brightness(name):
        colour = page.run("return getComputedStyle(document.body)[arguments[0]]", name)
        return sum(map(int, colour.removeprefix("rgb(").removesuffix(")").split(",")))

    assert brightness("backgroundColor") > brightness("color")
    page.emulate(scheme="dark")
    eventually(lambda: brightness("backgroundColor") < brightness("color"), "dark colours")
