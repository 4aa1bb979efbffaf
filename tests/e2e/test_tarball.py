"""The tarball, made from the optimised build as it stands, and run where nothing else is."""

import json
import os
import pathlib
import random
import shutil
import socket
import struct
import subprocess
import threading

import pytest

import harness
from harness import ROOT, SlackWebhook, tfc

in_a_root = pytest.mark.skipif(os.geteuid() != 0, reason="chroot and port 53 need root")


@pytest.fixture
def home(tarball, tmp_path):
    """The unpacked folder, which is all that tmp_path/root holds."""
    folder = tmp_path / "root/any folder"
    folder.mkdir(parents=True)
    subprocess.run(["tar", "-xzf", tarball, "--strip-components=1", "-C", folder], check=True)
    return folder


class NameServer:
    """Says that every name is 127.0.0.1. As resolv.conf names no port, it has an address of its
    own on loopback."""

    def __init__(self):
        self.address = "127." + ".".join(str(random.SystemRandom().randint(1, 254)) for _ in "abc")
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.bind((self.address, 53))
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def _serve(self):
        while (asked := self._socket.recvfrom(512))[0]:
            query, client = asked
            question = query[12:query.index(0, 12) + 5]
            wants_ipv4 = question.endswith(b"\0\1\0\1")
            record = struct.pack("!3HIH4B", 0xC00C, 1, 1, 0, 4, 127, 0, 0, 1) * wants_ipv4
            header = query[:2] + struct.pack("!5H", 0x8180, 1, wants_ipv4, 0, 0)
            self._socket.sendto(header + question + record, client)

    def close(self):
        self._socket.sendto(b"", (self.address, 53))
        self._thread.join()
        self._socket.close()


def test_through_a_link_it_pages_and_resolves(home, gateway, pagerduty, tmp_path):
    (tmp_path / "tfbell").symlink_to(home / "bin/tfbell")
    bell = gateway({"destinations": {"oncall": pagerduty.destination()},
                    "rules": [{"match": {"kind": "run.failed"}, "to": "oncall"}]},
                   binary=tmp_path / "tfbell")
    bell.post(tfc.run("errored"))
    pagerduty.wait(1)
    bell.post(tfc.run("applied"))
    pagerduty.wait(2)
    assert pagerduty.actions == ["trigger", "resolve"]
    assert pathlib.Path(f"/proc/{bell.process.pid}/comm").read_text() == "tfbell\n"


def test_what_it_runs_gets_the_users_variables_and_none_of_the_launchers(home, slack, tmp_path):
    seen = harness.run("run", "--", "env", binary=home / "bin/tfbell", cwd=tmp_path,
                       env={"TFBELL_SLACK_URL": slack.url, "TZDIR": "/mine"}).stdout
    assert "TZDIR=/mine\n" in seen
    assert [name for name in ("GCONV_PATH", "SSL_CERT_FILE", "BUNDLED") if name in seen] == []


@in_a_root
def test_an_empty_root_has_https_dns_time_zones_and_utf16(home, own, ca, tmp_path):
    root, names = home.parent, own(NameServer())
    slack = own(SlackWebhook(certificate=ca.issue("DNS:slack.tfbell.test")))
    (root / "etc").mkdir()
    (root / "etc/resolv.conf").write_text(f"nameserver {names.address}\n")
    (root / "rules.yaml").write_text(json.dumps({
        "destinations": {"team": {"type": "slack",
                                  "url": slack.url.replace("127.0.0.1", "slack.tfbell.test")}},
        "windows": {"office": {"from": "08:00", "to": "19:00", "zone": "Asia/Kolkata"}},
        "rules": [{"name": "by day", "hold_until": "office", "to": "team"}]}), encoding="utf-16")

    def send(expect):
        return harness.run(root, "/any folder/bin/tfbell", "try", "-c", "/rules.yaml", cwd=tmp_path,
                           binary=shutil.which("chroot"), expect=expect).output

    assert "certificate" in send(1)
    with open(home / "share/ca-certificates.crt", "a") as bundled:
        bundled.write(ca.file.read_text())
    send(0)

    # The system's authorities take the place of the bundled ones: Red Hat's layout, then Debian's.
    for path in ("etc/pki/tls/certs/ca-bundle.crt", "etc/ssl/certs/ca-certificates.crt"):
        (root / path).parent.mkdir(parents=True)
        shutil.copy(harness.Authority(tmp_path / path).file, root / path)
        assert "certificate" in send(1)
        shutil.copy(ca.file, root / path)
        send(0)
    assert len(slack.messages) == 3


def test_it_carries_the_licences(home):
    assert (home / "LICENSE").read_text() == (ROOT / "LICENSE").read_text()
    assert "Version: " in (home / "share/licenses/libc6.status").read_text()
    assert (home / "share/licenses/libc6.copyright").exists()
