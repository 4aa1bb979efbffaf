"""Where the program is, the environment it gets, and commands that run to their end."""

import json
import os
import pathlib
import re
import signal
import subprocess

from .waiting import PATIENCE
from .web import encode

ROOT = pathlib.Path(__file__).resolve().parents[3]
BINARY = pathlib.Path(os.environ.get("TFBELL_BINARY", ROOT / "build-asan/tfbell")).resolve()
# The optimised program, for tests that measure memory.
RELEASE_BINARY = pathlib.Path(
    os.environ.get("TFBELL_RELEASE_BINARY", ROOT / "build/tfbell")).resolve()

SANITIZER_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|: runtime error: ")


def stop_passing_on_ignored_signals():
    """Under nohup or in a background job, children would inherit signals as ignored.

    A handler that does nothing shields this process as well, and a child starts without it.
    """
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


stop_passing_on_ignored_signals()


def environment(home, extra=None):
    """Next to nothing is inherited, so that no proxy, secret or state of the user's gets in."""
    inherited = ("PATH", "ASAN_OPTIONS", "LSAN_OPTIONS", "TSAN_OPTIONS", "LD_LIBRARY_PATH")
    return {
        "ASAN_OPTIONS": "detect_stack_use_after_return=1",
        **{name: os.environ[name] for name in inherited if name in os.environ},
        "HOME": str(home),
        "UBSAN_OPTIONS": "print_stacktrace=1",
        **{name: str(value) for name, value in (extra or {}).items()},
    }


def assert_no_sanitizer_report(stderr):
    __tracebackhide__ = True
    if found := SANITIZER_REPORT.search(stderr):
        start = stderr.rfind("\n", 0, found.start()) + 1
        report = stderr[start:].split("Shadow bytes")[0]
        raise AssertionError("a sanitizer reported:\n" + report[:6000])


class Result:
    """A finished command: `status`, `stdout`, `stderr`, both as `output`, and stdout as `json`."""

    def __init__(self, finished):
        self.status = finished.returncode
        self.stdout = finished.stdout.decode(errors="replace")
        self.stderr = finished.stderr.decode(errors="replace")
        self.output = self.stdout + self.stderr

    @property
    def json(self):
        return json.loads(self.stdout)


def run(*arguments, cwd, env=None, stdin=b"", expect=0, binary=BINARY, timeout=2 * PATIENCE):
    """Runs `tfbell ARGUMENTS`, which must exit with status `expect`; None allows any.

    `stdin` is bytes, text, or a value to be written as JSON.
    """
    __tracebackhide__ = True
    words = [str(argument) for argument in arguments]
    result = Result(subprocess.run([binary, *words], cwd=cwd, env=environment(cwd, env),
                                   input=encode(stdin), capture_output=True, timeout=timeout))
    assert_no_sanitizer_report(result.stderr)
    if expect is not None and result.status != expect:
        raise AssertionError(
            f"tfbell {' '.join(words)} exited {result.status}, not {expect}:\n{result.output}")
    return result
