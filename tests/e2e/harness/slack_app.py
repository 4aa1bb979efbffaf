"""A Slack app in Socket Mode. `./dev test --slack` proves it with Slack's own client."""

import contextlib
import json
import queue
import secrets
import socketserver
import threading
import urllib.parse

import wsproto
from wsproto import events

from .slack import SlackApi
from .standin import Reply, objects_in, require
from .waiting import eventually
from .web import encode


def buttons_of(body):
    """{label: button}"""
    return {one["text"]["text"]: one for one in objects_in(body) if one.get("type") == "button"}


class SlackApp(SlackApi):
    """`sockets` are those that are open, `receipts` the ids of the envelopes that were confirmed,
    and `whispers` what was said through a response_url. `address` replaces that of the sockets,
    and `greeting` their first message."""

    def __init__(self, certificate=None):
        super().__init__(certificate)
        self.app_token = f"xapp-1-A0BELL-{secrets.token_hex(12)}"
        self.sockets, self.receipts, self.whispers = [], [], []
        self.tickets = set()
        self.opened = 0
        self.deaf = False  # to pings
        self.greeting = {"type": "hello", "num_connections": 1,
                         "connection_info": {"app_id": "A0BELL"},
                         "debug_info": {"approximate_connection_time": 3600}}
        self.listener = _Listener(self, self._tls)
        self.address = f"{'wss' if certificate else 'ws'}://127.0.0.1:{self.listener.port}"

    def destination(self, **keys):
        return super().destination(**{"app_token": self.app_token, **keys})

    def answer(self, request):
        if request.path.startswith("/actions/"):
            body = request.posted_object()
            require(body["response_type"] == "ephemeral" and body["replace_original"] is False,
                    "a reply that the whole channel would see")
            self.whispers.append(body["text"])
            return Reply(200, "ok")
        if request.path != "/api/apps.connections.open":
            return super().answer(request)
        require(request.method == "POST", f"the method is {request.method}")
        if request.headers["Authorization"] != f"Bearer {self.app_token}":
            return self.error("invalid_auth")
        self.tickets.add(ticket := secrets.token_hex(12))
        url = f"{self.address}/link/?ticket={ticket}&app_id=A0BELL"
        return Reply(200, {"ok": True, "url": url})

    def wait_for_socket(self, number=1):
        """Waits until that many have been opened in all, and returns the newest."""
        return eventually(lambda: self.opened >= number and self.sockets[-1:], "a socket")[0]

    def click(self, body, label, user="U0ADA", socket=None, **changes):
        """Presses a button of the message `body`, and waits for the envelope's receipt."""
        envelope = secrets.token_hex(8)
        action = {**buttons_of(body)[label], "block_id": "b1", "action_ts": "1700000001.5",
                  **changes}
        (socket or self.wait_for_socket()).send({
            "envelope_id": envelope, "type": "interactive", "accepts_response_payload": False,
            "payload": {"type": "block_actions", "api_app_id": "A0BELL", "team": None,
                        "user": {"id": user, "username": user[2:].lower(), "team_id": "T0"},
                        "container": {"type": "message", "channel_id": "C0OPS"},
                        "message": body, "actions": [action],
                        "response_url": f"{self.origin}/actions/T0/{envelope}"}})
        eventually(lambda: envelope in self.receipts, "the receipt of a click")

    def whisper_after(self, *arguments, **options):
        """Clicks, and returns what the person is told."""
        before = len(self.whispers)
        self.click(*arguments, **options)
        return eventually(lambda: self.whispers[before:], "a reply to the click")[0]

    def close(self):
        for socket in list(self.sockets):
            socket.cut()
        self.listener.shutdown()
        self.listener.server_close()
        super().close()


class _Socket(socketserver.BaseRequestHandler):
    """One thread reads and writes, as TLS demands."""

    def setup(self):
        self.app = self.server.app
        self.peer = wsproto.WSConnection(wsproto.ConnectionType.SERVER)
        self.outbox = queue.SimpleQueue()
        self.over = False
        self.pongs = []

    def send(self, message):
        """A dict, in two frames with a ping between them; or bytes, as they are."""
        if isinstance(message, bytes):
            self.outbox.put(message)
            return
        text = encode(message).decode()
        for event in (events.TextMessage(text[:9], message_finished=False), events.Ping(b"Ping"),
                      events.TextMessage(text[9:])):
            self.outbox.put(event)

    def hang_up(self):
        """As Slack may, it leaves TCP open afterwards."""
        self.outbox.put(events.CloseConnection(1001))

    def cut(self):
        self.over = True

    def handle(self):
        with contextlib.suppress(OSError):
            while not self.over:
                self._turn()
        if self in self.app.sockets:
            self.app.sockets.remove(self)

    def _turn(self):
        self.request.settimeout(None)
        while not self.outbox.empty():
            item = self.outbox.get()
            self.request.sendall(item if isinstance(item, bytes) else self.peer.send(item))
        self.request.settimeout(0.02)
        with contextlib.suppress(TimeoutError):
            data = self.request.recv(65536)
            self.over |= not data
            if data:
                self.peer.receive_data(data)
        for event in self.peer.events():
            self._take(event)

    def _take(self, event):
        if isinstance(event, events.Request):
            self._upgrade(dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(event.target).query)))
        elif isinstance(event, events.Ping) and not self.app.deaf:
            self.outbox.put(event.response())
        elif isinstance(event, events.Pong):
            self.pongs.append(event.payload)
        elif isinstance(event, events.TextMessage):
            self.app.receipts.append(json.loads(event.data)["envelope_id"])
        elif isinstance(event, events.CloseConnection):
            if self.peer.state is wsproto.ConnectionState.OPEN:
                self.app.faults.append(f"a malformed frame: {event.reason}")
            self.over = True

    def _upgrade(self, query):
        if query.get("ticket") not in self.app.tickets:
            self.outbox.put(events.RejectConnection(status_code=401))
            return
        self.app.tickets.remove(query["ticket"])
        self.outbox.put(events.AcceptConnection())
        if self.app.greeting:
            self.send(self.app.greeting)
        self.app.sockets.append(self)
        self.app.opened += 1


class _Listener(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, app, tls):
        super().__init__(("127.0.0.1", 0), _Socket)
        self.app, self.tls, self.port = app, tls, self.server_address[1]
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def get_request(self):
        connection, address = super().get_request()
        if self.tls:
            connection = self.tls.wrap_socket(connection, server_side=True,
                                              do_handshake_on_connect=False)
        return connection, address
