"""Runs the real program among stand-ins for the services that it talks to, all on loopback.

A scenario reads like this. `store` runs it on SQLite and again on Redis:

    from harness import tfc

    def test_an_apply_resolves_the_page(gateway, pagerduty, store):
        bell = gateway({
            "destinations": {"oncall": pagerduty.destination()},
            "rules": [{"match": {"kind": "run.failed"}, "to": "oncall"}],
        }, markers=True)
        bell.post(tfc.run("errored", "prod-db"))
        bell.restart()
        bell.post(tfc.run("applied", "prod-db"))
        bell.flush()
        assert pagerduty.actions == ["trigger", "resolve"]

Wait for conditions, never for seconds: `standin.wait(count)`, `bell.wait_for_log(...)`,
`eventually(...)`. To show that something was not sent, use `Gateway.flush`.

After each test, a sanitizer's report, an unclean exit, or a message that a stand-in refused as
malformed fails it. The fixtures are in conftest.py; `own(SlackWebhook())` makes a second stand-in.
"""

from . import tfc
from .certificates import Authority, Certificate
from .gateway import SECRET, Gateway, LogLine
from .pagerduty import PagerDuty
from .program import BINARY, RELEASE_BINARY, ROOT, assert_no_sanitizer_report, environment, run
from .proxy import Tinyproxy
from .redis import Redis, Store
from .slack import Mattermost, SlackApi, SlackWebhook
from .slack_app import SlackApp
from .smtp import Mail, Smtp, TokenServer
from .standin import DROP, HANG, Malformed, Reply, Request, StandIn, require
from .teams import Teams
from .tfc_api import TfcApi
from .waiting import PATIENCE, eventually
from .web import Port, Response, fetch
from .webhook import WebhookReceiver, webhook_headers

__all__ = [
    "Authority", "BINARY", "Certificate", "DROP", "Gateway", "HANG", "LogLine", "Mail",
    "Malformed", "Mattermost", "PATIENCE", "PagerDuty", "Port", "RELEASE_BINARY", "ROOT", "Redis",
    "Reply", "Request", "Response", "SECRET", "SlackApi", "SlackWebhook", "Smtp", "StandIn",
    "Store", "Teams", "TfcApi", "Tinyproxy", "TokenServer", "WebhookReceiver",
    "SlackApp", "assert_no_sanitizer_report", "environment", "eventually", "fetch", "require",
    "run", "tfc", "webhook_headers",
]
