"""PagerDuty's Events API v2, which remembers the alerts that are open."""

import datetime
import secrets

from .slack import entry
from .standin import Reply, StandIn, require


class PagerDuty(StandIn):
    """`alerts` maps (routing key, dedup key) to the trigger that opened each alert still open.

    As at PagerDuty, a resolve works only through the routing key that triggered. It knows the keys
    `routing_key` and those from new_key(), and answers any other with a 400.
    """

    refusal = Reply(400, {"status": "invalid event", "message": "Event object is invalid"})

    def __init__(self, certificate=None):
        super().__init__(certificate)
        self.alerts = {}
        self.pages = []  # each trigger that opened an alert, and so woke somebody
        self._keys = set()
        self.routing_key = self.new_key()

    def new_key(self, key=None):
        key = key or secrets.token_hex(16)
        self._keys.add(key)
        return key

    def destination(self, **keys):
        return entry(**{"type": "pagerduty", "url": self.url, "routing_key": self.routing_key,
                        "collapse": None, **keys})

    @property
    def actions(self):
        """Of each message: "trigger", "acknowledge", "resolve" or "change"."""
        return [message.json.get("event_action", "change") for message in self.messages]

    def answer(self, request):
        require(request.path in ("/v2/enqueue", "/v2/change/enqueue"), f"no {request.path}")
        require(len(request.body) <= 512 * 1024, "over 512 KB")
        body = request.posted_object()
        if body["routing_key"] not in self._keys:
            return Reply(400, "Invalid routing key")
        for link in body.get("links", []):
            require(link.get("href"), "a link without href")
        reply = {"status": "success", "message": "Event processed"}
        if request.path == "/v2/enqueue":
            reply["dedup_key"] = self._apply(request, body)
        else:
            self._check_payload(body["payload"])
        self.taken.append(request)
        return Reply(202, reply)

    @staticmethod
    def _check_payload(payload):
        require(1 <= len(payload["summary"]) <= 1024, "the summary's length")
        if "timestamp" in payload:
            datetime.datetime.strptime(payload["timestamp"][:19], "%Y-%m-%dT%H:%M:%S")
        for name in ("source", "component", "group", "class"):
            require(isinstance(payload.get(name, ""), str), f"{name} is no string")

    def _apply(self, request, body):
        action = body["event_action"]
        require(action in ("trigger", "acknowledge", "resolve"), f"the action {action}")
        require(action == "trigger" or body.get("dedup_key"), f"{action} without dedup_key")
        dedup_key = body.get("dedup_key") or secrets.token_hex(16)
        require(len(dedup_key) <= 255, "a long dedup_key")
        alert = (body["routing_key"], dedup_key)
        if action == "trigger":
            payload = body["payload"]
            self._check_payload(payload)
            require(payload.get("source"), "no source")
            require(payload["severity"] in ("critical", "error", "warning", "info"), "severity")
            if alert not in self.alerts:
                self.alerts[alert] = request
                self.pages.append(request)
        elif action == "resolve":
            self.alerts.pop(alert, None)
        return dedup_key
