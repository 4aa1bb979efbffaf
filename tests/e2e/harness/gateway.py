"""One `tfbell serve`, with a folder of its own."""

import contextlib
import json
import re
import signal
import sqlite3
import subprocess
import textwrap

import yaml

from . import tfc
from .program import BINARY, assert_no_sanitizer_report, environment, run
from .waiting import PATIENCE, eventually
from .web import encode, fetch

SECRET = "hmac-token-of-the-tests"

TEXT_LINE = re.compile(r"\S+ (debug|info|warning|error) (.*?)((?: [\w.]+=.*)?)")
TEXT_FIELD = re.compile(r' ([\w.]+)=(?:"((?:[^"\\]|\\.)*)"|(\S*))')


class LogLine(dict):
    """A line's keys and values, with `level` and `message` among them."""

    @classmethod
    def parse(cls, text):
        if text.startswith("{"):
            return cls(json.loads(text))
        if not (parts := TEXT_LINE.fullmatch(text)):
            return cls(level=None, message=text)
        fields = {name: bare or re.sub(r'\\(["\\])', r"\1", quoted)
                  for name, quoted, bare in TEXT_FIELD.findall(parts[3])}
        return cls(fields, level=parts[1], message=parts[2])

    @property
    def to(self):
        """The destinations of an `accepted` line, sorted."""
        return sorted(name for name in self.get("to", "").split(",") if name)


class Gateway:
    """A gateway on the rule file `rules`, which is a dict or YAML text.

    Unless the file says otherwise it listens on a free port, keeps its data in its folder, retries
    quickly, and has one source, `tfc`, with the secret SECRET. In a dict, None leaves a key out.

    redis    a Redis, or the value of the rule file's `redis`
    env      further environment variables
    files    {name: text}, written beside the rule file
    markers  adds a first rule, for flush()
    ca_file  whom to trust when the gateway itself serves TLS
    """

    def __init__(self, directory, rules, *, redis=None, env=None, files=None, markers=False,
                 ca_file=None, binary=BINARY):
        self.directory = directory
        self.config = directory / "tfbell.yaml"
        self.data_dir = directory / "data"
        self.env = dict(env or {})
        self.binary = binary
        self.ca_file = ca_file
        self.process = None
        self.address = None
        self._redis = getattr(redis, "url", redis)
        self._markers = markers
        self._workspaces = set()
        self._lines = []
        self._parsed_bytes = 0
        directory.mkdir(parents=True)
        for name, text in {"stdout": "", "stderr": "", **(files or {})}.items():
            self.write_file(name, text)
        self.write(rules)

    # Its files

    def write_file(self, name, text):
        """Replaces a file in one step, so that the gateway never reads half of it."""
        draft = self.directory / f".{name}.new"
        draft.write_bytes(encode(text))
        draft.replace(self.directory / name)

    def write(self, rules):
        """Replaces the rule file. Defaults follow text, which so keeps its line numbers."""
        defaults = {
            "listen": "127.0.0.1:0",
            "data_dir": str(self.data_dir),
            "redis": self._redis,
            "retry": {"min": "50ms", "max": "200ms"},
            "sources": {"tfc": {"type": "tfc", "secret": SECRET}},
        }
        if isinstance(rules, str):
            assert not self._markers, "markers need the rules as a dict"
            text = textwrap.dedent(rules).strip("\n") + "\n"
            rest = {key: value for key, value in defaults.items()
                    if not re.search(f"^{key}:", text, re.MULTILINE)}
        else:
            text, rest = "", {**defaults, **rules}
            if self._markers:
                rest["rules"] = [tfc.marker_rule(rest["destinations"]), *rest["rules"]]
        rest = {key: value for key, value in rest.items() if value is not None}
        if rest:
            plain = json.loads(json.dumps(rest, default=str))
            text += yaml.safe_dump(plain, sort_keys=False, allow_unicode=True, width=1000)
        self.write_file(self.config.name, text)

    def _count(self, rows, *values):
        address = f"{(self.data_dir / 'tfbell.db').as_uri()}?mode=ro"
        with contextlib.closing(sqlite3.connect(address, uri=True)) as database:
            return database.execute(f"SELECT count(*) FROM {rows}", values).fetchone()[0]

    def queued(self):
        """How many deliveries, timers and replays are pending in its own database."""
        return self._count("items WHERE NOT dead")

    def wait_for_results(self):
        """Waits until its own database has recorded the end of every delivery."""
        eventually(lambda: not self._count("items WHERE NOT dead AND queue LIKE 'to/%'"),
                   "its deliveries to be recorded")

    def wait_for_copy(self, text):
        """Waits until its spool's copy of Redis has `text`: a failed run's id, or a silence's."""
        eventually(lambda: self._count("records WHERE instr(value, ?)", text),
                   f"a copy of {text} in the spool")

    def wait_for_copied_end(self, workspace):
        """Waits until that copy knows the workspace, and has no problem open for it."""
        subject = f"tfc:{tfc.ORGANIZATION}:{workspace}"
        eventually(lambda: self._count("records WHERE key = ?", f"subject/{subject}")
                   and not self._count("records WHERE key = ?", f"open/{subject}"),
                   f"a copy of the end of {workspace}'s problems in the spool")

    # Its life

    def start(self):
        """Starts it and waits until it is ready. The port is a new one each time."""
        assert self.process is None, "it is running already"
        starts = len(self.logged("ready"))
        with open(self.directory / "stdout", "ab") as out, \
                open(self.directory / "stderr", "ab") as err:
            self.process = subprocess.Popen(
                [self.binary, "serve", "-c", self.config], cwd=self.directory,
                env=environment(self.directory, self.env), stdin=subprocess.DEVNULL,
                stdout=out, stderr=err)
        self.wait_for_log("ready", count=starts + 1)
        if listening := self.logged("listening"):
            self.address = listening[-1]["address"]
        return self

    def stop(self):
        """Sends SIGTERM, after which it must exit cleanly."""
        self.process.terminate()
        self.wait_for_exit()

    def kill(self):
        """kill -9."""
        self.process.kill()
        self.wait_for_exit(-signal.SIGKILL)

    def wait_for_exit(self, expect=0):
        process, self.process = self.process, None
        try:
            status = process.wait(PATIENCE)
        finally:
            process.kill()
            process.wait()
        assert_no_sanitizer_report(self.stderr)
        assert status == expect, f"the gateway exited {status}:\n{self.stderr[-2000:]}"

    def restart(self):
        """Stops it, unless it was stopped or killed before, and starts it again."""
        if self.process:
            self.stop()
        return self.start()

    def reload(self, rules=None, expect="reloaded"):
        """Writes `rules` if given, sends SIGHUP, and waits for `reloaded` or `reload failed`."""
        before = len(self.logged(expect))
        if rules is not None:
            self.write(rules)
        self.process.send_signal(signal.SIGHUP)
        return self.wait_for_log(expect, count=before + 1)

    def close(self):
        if self.process:
            self.stop()

    def memory(self, field="VmRSS"):
        """In bytes: VmRSS is what is resident now, and VmHWM the most that ever was."""
        with open(f"/proc/{self.process.pid}/status") as status:
            return 1024 * int(re.search(rf"{field}:\s*(\d+)", status.read())[1])

    # Talking to it

    def url(self, path="/hooks/tfc"):
        return f"{'https' if self.ca_file else 'http'}://{self.address}{path}"

    def admin_url(self, path=""):
        return f"http://{self.wait_for_log('admin listening')['address']}{path}"

    def request(self, method, path, body=None, headers=None):
        return fetch(method, self.url(path), body, headers, self.ca_file)

    def get(self, path):
        return self.request("GET", path)

    def post(self, body, source="tfc", *, secret=SECRET, headers=None, expect=200):
        """Posts as HCP Terraform does; secret=None leaves it unsigned. Returns the Response.

        Its status must be `expect`, unless that is None.
        """
        __tracebackhide__ = True
        raw = encode(body)
        sent = {"Content-Type": "application/json"}
        if secret is not None:
            sent["X-TFE-Notification-Signature"] = tfc.sign(raw, secret)
        response = self.request("POST", f"/hooks/{source}", raw, {**sent, **(headers or {})})
        if expect is not None and response.status != expect:
            raise AssertionError(f"expected {expect}, got {response}")
        if response.status == 200 and (place := tfc.place_of(body)):
            self._workspaces.add((*place, source, secret))
        return response

    def flush(self, *destinations):
        """Returns once all that was posted has reached `destinations` (by default, all of them).

        It posts a marker in each workspace so far and waits for those to be sent: a destination
        keeps a workspace's order, so what has not come by then never will. Stand-ins leave markers
        out of their `messages`. It needs markers=True, and no other replica doing the sending.
        """
        assert self._markers, "flush() needs gateway(..., markers=True)"
        assert self._workspaces, "nothing was posted"
        for organization, workspace, source, secret in list(self._workspaces):
            about = {"kind": "change_request.created", "workspace": workspace}
            before = len(self.logged("accepted", **about))
            self.post(tfc.marker(workspace, organization), source, secret=secret)
            marker = self.wait_for_log("accepted", count=before + 1, **about)
            assert marker.to, "the marker was routed nowhere"
            for name in destinations or marker.to:
                self.wait_for_log("sent", event=marker["event"], destination=name)

    def command(self, name, *arguments, env=None, **options):
        """Runs `tfbell NAME -c ITS-FILE ARGUMENTS` in its environment: see harness.run."""
        return run(name, "-c", self.config, *arguments, cwd=self.directory, binary=self.binary,
                   env={**self.env, **(env or {})}, **options)

    # What it said, over all of its starts

    @property
    def stdout(self):
        return (self.directory / "stdout").read_text(errors="replace")

    @property
    def stderr(self):
        return (self.directory / "stderr").read_text(errors="replace")

    @property
    def printed(self):
        """The events that a `stdout` destination with `format: json` has written, less markers."""
        return [json.loads(line) for line in self.stdout.split("\n")[:-1]
                if tfc.MARKER not in line]

    @property
    def log(self):
        with open(self.directory / "stderr", "rb") as file:
            file.seek(self._parsed_bytes)
            for line in file.read().split(b"\n")[:-1]:
                self._parsed_bytes += len(line) + 1
                self._lines.append(LogLine.parse(line.decode(errors="replace")))
        return self._lines

    def logged(self, message, **fields):
        """The log's lines with that message and those values."""
        return [line for line in self.log if line["message"] == message
                and all(str(line.get(key)) == str(value) for key, value in fields.items())]

    def wait_for_log(self, message, count=1, timeout=PATIENCE, **fields):
        """Waits until there are `count` such lines, and returns the last."""
        __tracebackhide__ = True

        def last_line():
            ended = self.process is None or self.process.poll() is not None
            lines = self.logged(message, **fields)
            if len(lines) >= count:
                return lines[-1]
            if ended:
                raise AssertionError(f"it ended without `{message}`:\n{self.stderr[-4000:]}")

        return eventually(last_line, f"{count} of `{message}` {fields or ''} in the log", timeout)

    def wait_for_failure(self, **fields):
        """Waits for an attempt that failed, for now or for good, and returns its line."""
        return eventually(lambda: self.logged("retry", **fields) + self.logged("dead", **fields),
                          "a failed attempt in the log")[0]
