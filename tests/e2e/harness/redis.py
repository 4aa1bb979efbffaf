"""A real redis-server that a test may kill, freeze, flush and restart."""

import contextlib
import dataclasses
import select
import signal
import socket
import socketserver
import subprocess
import threading

from .waiting import PATIENCE, eventually
from .web import Port, encode


class RedisError(Exception):
    pass


def _read_reply(stream):
    line = stream.readline()
    if not line:
        raise ConnectionError("Redis closed the connection")
    mark, rest = line[:1], line[1:-2]
    if mark == b"-":
        raise RedisError(rest.decode())
    if mark == b"+":
        return rest
    number = int(rest)
    if mark == b":":
        return number
    if number < 0:
        return None
    if mark == b"$":
        return stream.read(number + 2)[:-2]
    return [_read_reply(stream) for _ in range(number)]


class Redis:
    """It keeps an append-only file, so its data outlives kill(). `arguments` go to the server."""

    def __init__(self, directory, *arguments, password=None):
        directory.mkdir(parents=True)
        self.directory = directory
        self.arguments = [str(argument) for argument in arguments]
        self.leading = []  # what must come before any option
        self.password = password
        self.process = None
        self._port = Port()
        self.port = self._port.number
        self.url = f"redis://{f':{password}@' if password else ''}127.0.0.1:{self.port}/0"

    def start(self, loading=False):
        """Waits until it answers or, with `loading`, until it says that it is loading."""
        self.process = subprocess.Popen(
            ["redis-server", *self.leading, "--bind", "127.0.0.1", "--port", str(self.port),
             "--save", "", "--appendonly", "yes", "--appendfsync", "no", "--logfile", "redis.log",
             *(["--requirepass", self.password] if self.password else []), *self.arguments],
            cwd=self.directory, stdin=subprocess.DEVNULL)
        eventually(lambda: self._answers(loading), "redis-server to start")
        return self

    def _answers(self, loading):
        assert self.process.poll() is None, f"redis-server ended: see {self.directory}"
        try:
            return self.call("PING") == b"PONG"
        except (OSError, RedisError) as error:
            return loading and str(error).startswith("LOADING")

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None

    def restart(self):
        self.kill()
        return self.start()

    def freeze(self):
        """Connections stay open and nothing is answered, until thaw()."""
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        if self.process:
            self.process.send_signal(signal.SIGCONT)

    release = thaw

    def flush(self):
        """Forgets all data and scripts, as a server without persistence does on a restart."""
        self.call("FLUSHALL")
        self.call("SCRIPT", "FLUSH")

    def call(self, *words):
        """Runs one command. Strings come back as bytes."""
        login = [("AUTH", self.password)] if self.password else []
        with socket.create_connection(("127.0.0.1", self.port), PATIENCE) as connection, \
                connection.makefile("rb") as stream:
            for command in [*login, words]:
                parts = [encode(word) for word in command]
                connection.sendall(b"*%d\r\n" % len(parts) + b"".join(
                    b"$%d\r\n%s\r\n" % (len(part), part) for part in parts))
                reply = _read_reply(stream)
        return reply

    def queued(self):
        """How many deliveries and timers are pending."""
        return self.call("ZLEXCOUNT", "tfbell:{store}:item-index", "[p", "(q")

    def everything_written(self):
        """The bytes of the append-only file: all that was ever stored, deleted since or not."""
        return b"".join(path.read_bytes() for path in sorted(self.directory.rglob("*.aof")))

    def close(self):
        self.kill()
        self._port.close()


class RedisRelay(socketserver.ThreadingTCPServer):
    """Stands before a Redis, and calls `before(bytes)` with whatever is about to reach it."""

    daemon_threads = True

    def __init__(self, redis, before):
        super().__init__(("127.0.0.1", 0), None)
        self.redis, self.before = redis, before
        self.url = f"redis://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def finish_request(self, client, _):
        with contextlib.suppress(ConnectionError), \
                socket.create_connection(("127.0.0.1", self.redis.port)) as server:
            while data := (sender := select.select([client, server], [], [])[0][0]).recv(65536):
                if sender is client:
                    self.before(data)
                (server if sender is client else client).sendall(data)

    def close(self):
        self.shutdown()
        self.server_close()


@dataclasses.dataclass
class Store:
    """The `store` fixture: `name` is "sqlite" or "redis", and `redis` the server or None."""

    name: str
    redis: object
