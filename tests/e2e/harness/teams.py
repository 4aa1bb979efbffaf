"""A Microsoft Teams workflow that posts Adaptive Cards."""

import secrets

from .slack import entry
from .standin import Reply, StandIn, require


class Teams(StandIn):
    """`token` is the secret part of its `url`, and `cards` are the cards that it took."""

    def __init__(self, certificate=None):
        super().__init__(certificate)
        self.token = secrets.token_hex(12)
        self.url = f"{self.origin}/workflows/1/triggers/manual/paths/invoke?sig={self.token}"

    def destination(self, **keys):
        return entry(**{"type": "teams", "url": self.url, **keys})

    @property
    def cards(self):
        return [message["attachments"][0]["content"] for message in self.messages]

    def answer(self, request):
        if request.query.get("sig") != self.token:
            return Reply(401, {"error": {"code": "AuthorizationFailed"}})
        body = request.posted_object()
        require(len(request.body) <= 28 * 1024, "over 28 KB")
        require(body.get("type") == "message" and body.get("attachments"), "not a message")
        for attachment in body["attachments"]:
            require(attachment["contentType"] == "application/vnd.microsoft.card.adaptive",
                    "an attachment that is no card")
            require("contentUrl" in attachment, "an attachment without contentUrl")
            card = attachment["content"]
            require(card["type"] == "AdaptiveCard" and card["body"], "an empty card")
            require(card["version"] in ("1.0", "1.1", "1.2", "1.3", "1.4"), "too new a version")
        self.taken.append(request)
        return Reply(202)
