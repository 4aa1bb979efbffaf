"""The status page in a browser, and the rules of the gateway that its tests look at."""

from selenium.webdriver.common.keys import Keys

from . import tfc
from .browser import Browser
from .gateway import SECRET

TOKEN = "admin-token-of-the-tests"
WEB_TOKEN = "token-of-the-web-team"
PROBLEMS = "#problems .row"
ENTRIES = "#timeline .row"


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
