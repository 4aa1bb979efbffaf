"""A host's clock that a test can set, through libfaketime."""

import glob

from .program import environment


class HostClock:
    """Start the gateway with env=clock.env. Only its time of day moves, as when NTP steps it."""

    def __init__(self, directory):
        libraries = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
        assert libraries, "libfaketime is not installed"
        self._file = directory / "clock"
        self.set(0)
        self.env = {
            "LD_PRELOAD": libraries[0],
            "FAKETIME_TIMESTAMP_FILE": self._file,
            "FAKETIME_NO_CACHE": 1,
            "FAKETIME_DONT_FAKE_MONOTONIC": 1,
            "ASAN_OPTIONS": environment(directory)["ASAN_OPTIONS"] + ":verify_asan_link_order=0",
        }

    def set(self, seconds):
        """So far ahead of the true time, or behind it."""
        draft = self._file.with_suffix(".new")
        draft.write_text(f"{seconds:+d}\n")
        draft.replace(self._file)
