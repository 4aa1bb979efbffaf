"""Slack's incoming webhooks and Web API, and Mattermost's webhooks, with their documented limits.

Each one's destination(**keys) is its entry for a rule file, with pacing and collapsing off; a key
given as None is left out, so that the gateway's default applies.
"""

import dataclasses
import itertools
import math
import re
import secrets

from .standin import Reply, StandIn, objects_in, require, strings_in
from .tfc import MARKER


def entry(**keys):
    return {key: value for key, value in {"rate": "off", "collapse": "off", **keys}.items()
            if value is not None}


def _check_text(text, limit, where, types=("mrkdwn", "plain_text")):
    require(isinstance(text, dict) and text.get("type") in types, f"{where} is no text object")
    require(1 <= len(text["text"]) <= limit, f"{where} has {len(text['text'])} characters")
    require(text["type"] == "mrkdwn" or "verbatim" not in text, f"{where}: verbatim plain_text")


def _check_buttons(buttons):
    require(len({button["action_id"] for button in buttons}) == len(buttons), "a shared action_id")
    for button in buttons:
        _check_text(button["text"], 75, "a button's label", ["plain_text"])
        require(len(button["action_id"]) <= 255 and len(button["value"]) <= 2000, "a long button")
        for name, limit in {"title": 100, "text": 300, "confirm": 30, "deny": 30}.items():
            if "confirm" in button:
                _check_text(button["confirm"].get(name), limit, f"a dialog's {name}")


def _check_blocks(blocks):
    require(len(blocks) <= 50, "over 50 blocks")
    for block in blocks:
        kind = block.get("type")
        require(len(block.get("block_id", "")) <= 255, "a long block_id")
        if kind == "section":
            require("text" in block or block.get("fields"), "an empty section")
            if "text" in block:
                _check_text(block["text"], 3000, "a section's text")
            require(len(block.get("fields", [])) <= 10, "over 10 fields")
            for field in block.get("fields", []):
                _check_text(field, 2000, "a field")
        elif kind == "header":
            _check_text(block["text"], 150, "a header", ["plain_text"])
        elif kind == "context":
            require(1 <= len(block["elements"]) <= 10, "a context needs 1 to 10 elements")
            for element in block["elements"]:
                if element.get("type") != "image":
                    _check_text(element, 3000, "a context's element")
        elif kind == "actions":
            require(1 <= len(block["elements"]) <= 25, "actions need 1 to 25 elements")
            _check_buttons(block["elements"])
        else:
            require(kind in ("divider", "image", "rich_text"), f"a block of type {kind}")


def check_message(body):
    attachments = body.get("attachments", [])
    require(body.get("text") or body.get("blocks") or attachments, "no_text")
    require(len(body.get("text", "")) <= 4000, "text over 4,000 characters")
    require(len(attachments) <= 100, "too_many_attachments")
    for holder in [body, *attachments]:
        _check_blocks(holder.get("blocks", []))


def slack_pings(body):
    """Whom Slack would notify of this message: {"here", "U123", ...}."""
    plain = {id(one["text"]) for one in objects_in(body) if one.get("type") == "plain_text"}
    marked_up = "\n".join(text for text in strings_in(body) if id(text) not in plain)
    found = set(re.findall(r"<(?:@|!subteam\^|!(?!date))(\w+)", marked_up))
    for one in objects_in(body):
        if one.get("type") == "mrkdwn" and not one.get("verbatim"):
            found.update(re.findall(r"(?<![\w<])@(\w+)", one["text"]))
    if body.get("link_names") or body.get("parse") == "full":
        found.update(re.findall(r"(?<![\w<])@(\w+)", body.get("text", "")))
    return found


class SlackWebhook(StandIn):
    """An incoming webhook. `token` is the secret part of its `url`."""

    refusal = Reply(400, "invalid_payload")
    pings = staticmethod(lambda message: slack_pings(message.json))

    def __init__(self, certificate=None):
        super().__init__(certificate)
        self.token = secrets.token_hex(12)
        self.url = f"{self.origin}/services/T000/B000/{self.token}"

    def destination(self, **keys):
        return entry(**{"type": "slack", "url": self.url, **keys})

    def check(self, body):
        check_message(body)

    def answer(self, request):
        if self.origin + request.path != self.url:
            return Reply(404, "no_service")
        self.check(request.posted_object())
        return super().answer(request)


class Mattermost(SlackWebhook):
    def destination(self, **keys):
        return super().destination(**{"flavor": "mattermost", **keys})

    def check(self, body):
        require(body.get("text") or body.get("attachments"), "neither text nor attachments")
        require(not any("blocks" in one for one in objects_in(body)), "it shows no blocks")
        require(len(body.get("text", "")) <= 16383, "text that would be split")

    @staticmethod
    def pings(message):
        """Unlike Slack, it acts on a bare @name anywhere."""
        return set(re.findall(r"(?:<!|(?<!\w)@)(\w+)", message.text))


@dataclasses.dataclass
class Post:
    """A message in a channel. `versions` has the body that posted it, then each edit."""

    ts: str
    channel: str
    versions: list
    replies: list = dataclasses.field(default_factory=list)

    @property
    def body(self):
        return self.versions[-1]

    @property
    def text(self):
        return "\n".join(strings_in(self.body))

    @property
    def broadcast(self):
        return bool(self.versions[0].get("reply_broadcast"))


class SlackApi(StandIn):
    """chat.postMessage and chat.update. `threads` is what a reader of the channels would see.

    `channels` maps names to ids. Errors come as Slack's do: script(SlackApi.error("is_archived")).
    `edits_per_minute` is the limit of chat.update, which holds for all channels together.
    """

    refusal = Reply(200, {"ok": False, "error": "invalid_blocks"})
    pings = staticmethod(lambda message: slack_pings(message.json))

    def __init__(self, certificate=None):
        super().__init__(certificate)
        self.url = f"{self.origin}/api"
        self.token = f"xoxb-{secrets.token_hex(12)}"
        self.channels = {"ops": "C0OPS", "dev": "C0DEV"}
        self.edits_per_minute = 50
        self._edit_times = []
        self._posts = {}
        self._numbers = itertools.count(100, 100)  # trailing zeros, which a float would lose

    def destination(self, **keys):
        return entry(**{"type": "slack", "token": self.token, "channel": "#ops",
                        "api_url": self.url, **keys})

    @staticmethod
    def error(name):
        return Reply(200, {"ok": False, "error": name})

    @property
    def threads(self):
        """The top-level Posts, in order, less markers."""
        return [post for post in list(self._posts.values())
                if "thread_ts" not in post.versions[0] and MARKER not in post.text]

    def delete(self, post):
        """As a member of the channel might."""
        del self._posts[post.ts]

    def answer(self, request):
        method = {"/api/chat.postMessage": self._post, "/api/chat.update": self._update}
        require(request.path in method, f"unknown_method {request.path}")
        if request.headers["Authorization"] != f"Bearer {self.token}":
            return self.error("invalid_auth" if request.headers["Authorization"] else "not_authed")
        if request.path == "/api/chat.update" and (wait := self._wait_for_edit(request.at)):
            return Reply(429, {"ok": False, "error": "ratelimited"}, retry_after=wait)
        body = request.posted_object()
        check_message(body)
        channel = self.channels.get(body["channel"].lstrip("#"), body["channel"])
        if channel not in self.channels.values():
            return self.error("channel_not_found")
        post = method[request.path](channel, body)
        if isinstance(post, Reply):
            return post
        self.taken.append(request)
        return Reply(200, {"ok": True, "channel": channel, "ts": post.ts})

    def _wait_for_edit(self, now):
        """Counts an edit, or gives the seconds until there is room for one."""
        self._edit_times = [at for at in self._edit_times if at > now - 60]
        if len(self._edit_times) >= self.edits_per_minute:
            return math.ceil(min(self._edit_times, default=now) + 60 - now)
        self._edit_times.append(now)
        return 0

    def _find(self, channel, ts):
        require(isinstance(ts, str), "a ts that is no string")
        post = self._posts.get(ts)
        return post if post and post.channel == channel else None

    def _post(self, channel, body):
        post = Post(f"1700000000.{next(self._numbers):06}", channel, [body])
        if "thread_ts" in body:
            if not (parent := self._find(channel, body["thread_ts"])):
                return self.error("cannot_reply_to_message")
            require("thread_ts" not in parent.versions[0], "thread_ts names a reply")
            parent.replies.append(post)
        else:
            require(not body.get("reply_broadcast"), "reply_broadcast outside a thread")
        self._posts[post.ts] = post
        return post

    def _update(self, channel, body):
        require(body["channel"] == channel, "chat.update needs the channel's id")
        require(not body.get("reply_broadcast"), "an edit and a broadcast in one call")
        if not (post := self._find(channel, body["ts"])):
            return self.error("message_not_found")
        post.versions.append(body)
        return post
