"""A real SMTP server, aiosmtpd, that keeps the mail and checks its form."""

import asyncio
import base64
import collections
import email
import email.policy
import logging
import re
import secrets
import threading
import urllib.parse

from aiosmtpd.smtp import SMTP, AuthResult

from .slack import entry
from .standin import HANG, Inbox, Malformed, Reply, StandIn, require
from .waiting import PATIENCE
from .web import Port

logging.getLogger("mail.log").setLevel(logging.CRITICAL)


class Mail:
    """mail["Subject"] is a decoded header, and `plain` and `html` are the decoded parts.

    `sender`, `recipients`, `encrypted` and `user` tell how it came.
    """

    def __init__(self, envelope, encrypted, user):
        self.raw = envelope.original_content
        self.sender, self.recipients = envelope.mail_from, list(envelope.rcpt_tos)
        self.encrypted, self.user = encrypted, user
        self.parsed = email.message_from_bytes(self.raw, policy=email.policy.default)
        self.plain, self.html = self._part("plain"), self._part("html")
        self.text = f"{self['Subject']}\n{self.plain}"

    def _part(self, subtype):
        part = self.parsed.get_body([subtype])
        return part.get_content(errors="strict") if part else None

    def __getitem__(self, header):
        return self.parsed[header]

    def __repr__(self):
        return f"Mail({self['Subject']!r})"

    def check(self):
        require(self.raw.isascii(), "8-bit data without 8BITMIME")
        require(not re.search(rb"\r(?!\n)|(?<!\r)\n", self.raw), "a bare CR or LF")
        require(max(map(len, self.raw.split(b"\r\n"))) <= 998, "a line over 998 bytes")
        for header in ("Date", "From", "To", "Subject", "Message-ID", "MIME-Version"):
            require(len(self.parsed.get_all(header, [])) == 1, f"not exactly one {header}")
        for word in re.findall(rb"=\?\S+\?=", self.raw.split(b"\r\n\r\n")[0]):
            require(len(word) <= 75, "an encoded word over 75 characters")
        for part in self.parsed.walk():
            require(not part.defects, f"MIME defects: {part.defects}")


class TokenServer(StandIn):
    """Microsoft's token endpoint, for client credentials. `valid` has the tokens that it gave."""

    def __init__(self, certificate=None):
        super().__init__(certificate)
        self.secret = f"a~b+c&d={secrets.token_hex(4)}"
        self.lifetime = 3599
        self.valid = set()

    def oauth(self, **keys):
        return {"token_url": f"{self.origin}/acme/oauth2/v2.0/token", "client_id": "tfbell-app",
                "client_secret": self.secret, **keys}

    def answer(self, request):
        require(request.headers.get_content_type() == "application/x-www-form-urlencoded",
                "not a form")
        form = dict(urllib.parse.parse_qsl(request.body.decode()))
        require(form["grant_type"] == "client_credentials", "unsupported_grant_type")
        require(form["scope"] == "https://outlook.office365.com/.default", "invalid_scope")
        if (form["client_id"], form["client_secret"]) != ("tfbell-app", self.secret):
            return Reply(401, {"error": "invalid_client",
                               "error_description": "AADSTS7000215: Invalid client secret"})
        token = secrets.token_hex(1000)
        self.valid.add(token)
        return Reply(200, {"token_type": "Bearer", "expires_in": self.lifetime,
                           "access_token": token})


class _Session(SMTP):
    line_length_limit = 12288  # RFC 4954, for a line of AUTH


class Smtp(Inbox):
    """tls is None, "starttls" or "implicit", with a `certificate`; login is (user, password).

    script("451 later", HANG) gives the answers to the next mails, after their final dot.
    `refused` maps a recipient to its answer, and `offered` has every mail, taken or not.
    Given a TokenServer as `tokens` it acts as Microsoft 365: XOAUTH2 works, and no password does.
    """

    def __init__(self, tls=None, certificate=None, login=None, tokens=None):
        super().__init__()
        self.tls, self.login, self.tokens = tls, login, tokens
        self.greetings = []  # the name in each EHLO
        self.refused = {}
        self.offered = []
        self.logins = []  # the user of each attempt at AUTH
        self._context = certificate and certificate.server_context()
        self._port = Port()
        self.port = self._port.number
        self.url = f"{'smtps' if tls == 'implicit' else 'smtp'}://127.0.0.1:{self.port}"
        self._script = collections.deque()
        self._releases = 0
        self._server = None
        self._sessions = []
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.up()

    def destination(self, **keys):
        user, password = self.login or (None, None)
        return entry(**{"type": "email", "url": self.url, "from": "tfbell@example.com",
                        "to": ["ops@example.com"], "tls": None if self.tls else "off",
                        "username": user, "password": password, "rate": None, "collapse": None,
                        **keys})

    def script(self, *replies):
        self._script.extend(replies)

    def release(self):
        """A mail that hangs gets a 451."""
        self._releases += 1

    def up(self):
        self._server = self._server or self._await(self._loop.create_server(
            self._new_session, "127.0.0.1", self.port, reuse_address=True,
            ssl=self._context if self.tls == "implicit" else None))

    def down(self):
        if self._server:
            self._await(self._stop_serving())

    def close(self):
        self.down()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._port.close()
        self.assert_no_faults()

    def _await(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(PATIENCE)

    async def _stop_serving(self):
        self._server.close()
        self._server = None
        for session in self._sessions:
            if session.transport:
                session.transport.abort()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    def _new_session(self):
        starttls = self.tls == "starttls"
        self._sessions.append(_Session(
            self, hostname="mail.example.com", loop=self._loop, require_starttls=starttls,
            tls_context=self._context if starttls else None, auth_require_tls=starttls,
            authenticator=self._authenticate,
            auth_exclude_mechanism=[] if self.tokens else ["XOAUTH2"]))
        return self._sessions[-1]

    # What follows is called by aiosmtpd.

    def _authenticate(self, server, session, envelope, mechanism, data):
        given = (data.login.decode(), data.password.decode())
        self.logins.append(given[0])
        if self.tokens:
            return AuthResult(success=False, handled=False, message=(
                "550 5.7.30 Basic authentication is not supported for Client Submission"))
        return AuthResult(success=given == self.login, handled=False, auth_data=given[0])

    async def auth_XOAUTH2(self, server, arguments):
        given = (base64.b64decode(arguments[1]) if arguments[1:]
                 else await server.challenge_auth(""))
        user, token = re.fullmatch("user=(.*)\x01auth=Bearer (.*)\x01\x01",
                                   given.decode()).groups()
        self.logins.append(user)
        return AuthResult(success=token in self.tokens.valid, handled=False, auth_data=user)

    async def handle_MAIL(self, server, session, envelope, address, options):
        """As Postfix does with reject_non_fqdn_helo_hostname."""
        self.greetings.append(session.host_name)
        if not re.fullmatch(r"[\w-]+(\.[\w-]+)+|\[[\d.]+\]", session.host_name):
            return "504 5.5.2 Helo command rejected: need fully-qualified hostname"
        envelope.mail_from = address
        return "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):
        if self.login and not session.authenticated:
            return "530 5.7.0 Authentication required"
        if address in self.refused:
            return self.refused[address]
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        try:
            encrypted = server.transport.get_extra_info("ssl_object") is not None
            mail = Mail(envelope, encrypted, session.auth_data)
            mail.check()
        except (Malformed, ValueError) as complaint:
            self.faults.append(f"{complaint}\n{envelope.original_content[:2000]!r}")
            return "554 5.6.0 Malformed message"
        releases = self._releases
        self.offered.append(mail)
        reply = self._script.popleft() if self._script else None
        if reply is HANG:
            while self._releases == releases:
                await asyncio.sleep(0.02)
            return "451 4.3.0 Try again"
        if reply is None:
            self.taken.append(mail)
        return reply or "250 2.0.0 Queued"
