"""What the status page shows, in Chromium, on a real gateway."""

import urllib.parse

import pytest

from harness import Reply, StandIn, eventually, fetch, tfc
from harness.admin import Admin

pytest.importorskip("selenium", reason="needs selenium: ./dev test --all")

from selenium.webdriver.common.keys import Keys  # noqa: E402

from harness.status_page import ENTRIES, PROBLEMS, TOKEN, report, rules  # noqa: E402

pytestmark = pytest.mark.needs("chromedriver")

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script><b>&amp;'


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
