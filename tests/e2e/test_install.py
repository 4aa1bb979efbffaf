"""The Debian package and `cmake --install`, made from the optimised build as it stands.

No service manager runs here: the unit is checked by systemd-analyze, and its commands by hand.
"""

import os
import re
import shlex
import shutil
import socket
import subprocess
import types

import pytest

import harness
from harness import PATIENCE, RELEASE_BINARY, SECRET, tfc

BUILD = RELEASE_BINARY.parent


def output_of(*words, **options):
    """Standard error is part of it, so that a warning fails a comparison."""
    done = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                          timeout=10 * PATIENCE, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    """The unpacked package. Workers take turns, since packing writes in the build folder."""
    run = tmp_path_factory.getbasetemp()
    folder = (run.parent if "PYTEST_XDIST_WORKER" in os.environ else run) / "package"
    folder.mkdir(exist_ok=True)
    output_of("flock", ".", "sh", "-c",
              '[ -d root ] || { cpack --config "$0" -B . && dpkg-deb -R tfbell_*.deb root; }',
              BUILD / "CPackConfig.cmake", cwd=folder)
    root = folder / "root"
    return types.SimpleNamespace(file=next(folder.glob("*.deb")), root=root,
                                 program=root / "usr/bin/tfbell", share=root / "usr/share",
                                 unit=root / "usr/lib/systemd/system/tfbell.service")


@pytest.fixture(scope="module")
def flags(package):
    """The long flags of each command, as its --help has them."""
    names = re.findall(r"^  (\w+)  ", output_of(package.program, "--help"), re.MULTILINE)
    assert {"serve", "drift", "silence"} <= set(names)
    return {name: set(re.findall(r"^  (?:-\w,|   ) (--[\w-]+)",
                                 output_of(package.program, name, "--help"), re.MULTILINE))
            for name in names}


def test_a_failure_reaches_slack_mail_and_pagerduty(package, gateway, slack, smtp, pagerduty):
    bell = gateway({
        "destinations": {"team": slack.destination(), "audit": smtp.destination(),
                         "oncall": pagerduty.destination()},
        "rules": [{"match": {"kind": "run.failed", "workspace": r"/^prod-\w+$/"},
                   "to": ["team", "audit", "oncall"]}],
    }, binary=package.program)
    bell.post(tfc.run("errored", "prod-db"))
    for standin in (slack, smtp, pagerduty):
        standin.wait_for("prod-db")
    assert pagerduty.actions == ["trigger"]


def test_it_depends_on_what_it_links_and_reads(package):
    def field(name):
        return output_of("dpkg-deb", "--field", package.file, name).strip()

    assert output_of(package.program, "--version") == f"{field('Package')} {field('Version')}\n"
    depends = [entry.split()[0] for entry in field("Depends").split(",")]
    for start in ("ca-certificates", "tzdata", "libc6", "libcjson", "libcurl", "libevent-openssl",
                  "libhiredis", "libpcre2", "libsqlite3", "libssl", "libwslay", "libyaml"):
        assert any(name.startswith(start) for name in depends), start


def test_its_files_have_their_places_and_modes(package):
    listing = [line.split() for line in output_of("dpkg-deb", "-c", package.file).splitlines()]
    modes = {line[-1][1:]: line[0] for line in listing}
    assert {line[1] for line in listing} == {"root/root"}
    assert {path.split("/")[1] for path in modes} <= {"", "etc", "usr"}
    assert modes["/etc/tfbell/environment"] == "-rw-------"
    assert modes["/usr/share/tfbell/hooks/terraform-pre-plan"] == "-rwxr-xr-x"
    for path in ("tfbell/examples/by-team.yaml", "tfbell/prometheus/alerts.yaml",
                 "doc/tfbell/docs/rules.md"):
        assert modes[f"/usr/share/{path}"] == "-rw-r--r--"
    assert sorted((package.root / "DEBIAN/conffiles").read_text().split()) == sorted(
        path for path, mode in modes.items() if path.startswith("/etc/") and mode[0] == "-")
    assert (package.share / "tfbell/schema.json").read_text() == output_of(package.program,
                                                                           "schema")


def test_the_program_is_hardened(package):
    described = output_of("readelf", "--wide", "--segments", "--dynamic", "--dyn-syms",
                          package.program)
    for sign in ("GNU_RELRO", "NOW PIE", "__stack_chk_fail", "printf_chk"):
        assert sign in described


@pytest.mark.needs("mandb")
def test_the_man_page_is_clean_and_has_every_flag(package, flags):
    page = package.share / "man/man1/tfbell.1.gz"
    shown = subprocess.run(["man", "--warnings=w", "-l", page], capture_output=True, text=True,
                           env={**os.environ, "MANWIDTH": "80", "LC_ALL": "C.UTF-8"}, check=True)
    assert shown.stderr == ""
    _, *parts = re.split(r"^   (\w+)$", shown.stdout, flags=re.MULTILINE)
    sections = dict(zip(parts[::2], parts[1::2]))
    assert list(sections) == list(flags)
    for name, text in sections.items():
        assert all(flag in text for flag in flags[name] - {"--help"}), name


def offers_of_bash(package, lines):
    script = "".join(
        f"COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}\n"
        f"_tfbell tfbell {shlex.join([words[-1], words[-2]])}; echo ${{COMPREPLY[*]}}\n"
        for words in (line.split(" ") for line in lines))
    return output_of("bash", "-c", f'source "$0"\n{script}',
                     package.share / "bash-completion/completions/tfbell")


def offers_of_fish(package, lines):
    script = "".join(f"echo (complete -C '{line}' | string replace -r '\\t.*' '')\n"
                     for line in lines)
    return output_of("fish", "--no-config", "-c", f"source $argv[1]\n{script}",
                     package.share / "fish/vendor_completions.d/tfbell.fish",
                     env=harness.environment(package.root.parent,
                                             {"PATH": f"{package.program.parent}:{os.defpath}"}))


@pytest.mark.parametrize("offers_of", [
    offers_of_bash, pytest.param(offers_of_fish, marks=pytest.mark.needs("fish"))])
def test_completion_offers_commands_flags_and_words(package, flags, offers_of):
    expected = {
        "tfbell ": set(flags),
        "tfbell help se": {"serve", "send"},
        "tfbell hook pre": {"pre-plan", "pre-apply"},
        "tfbell silence ": {"add", "list", "remove"},
        "tfbell deliveries --state ": {"pending", "dead"},
        "tfbell backtest ": set(),
        **{f"tfbell {name} --": names for name, names in flags.items()},
    }
    offers = [set(line.split()) for line in offers_of(package, expected).splitlines()]
    assert dict(zip(expected, offers)) == expected


@pytest.mark.needs("zsh")
def test_zsh_is_told_of_every_flag(package, flags):
    """Real completion needs a terminal, so this stands in for the function that would do it."""
    script = package.share / "zsh/vendor-completions/_tfbell"
    for name, names in flags.items():
        told = output_of("zsh", "-f", "-c", '_arguments() { print -rl -- "$@" }; '
                         'words=(tfbell $2 ""); CURRENT=3; source $1', "zsh", script, name)
        assert set(re.findall(r"^\*?(--[\w-]+)", told, re.MULTILINE)) == names


@pytest.mark.needs("systemd-analyze")
def test_systemd_finds_the_unit_sound_and_confined(package, tmp_path):
    unit = tmp_path / "tfbell.service"
    unit.write_text(package.unit.read_text().replace("=/usr/bin/tfbell", f"={package.program}"))
    assert "tfbell" not in output_of("systemd-analyze", "verify", "--man=no", unit)
    assert re.search(r"exposure level for tfbell.service: [01]\.\d",
                     output_of("systemd-analyze", "security", "--offline=true", unit))


def test_the_unit_serves_the_installed_rule_file_given_a_secret(package, own, port, tmp_path):
    def commands(key):
        lines = re.findall(rf"^{key}=(.*)", package.unit.read_text(), re.MULTILINE)
        return [shlex.split(line.replace("/usr/bin/tfbell", str(package.program))
                            .replace("$$", "$")) for line in lines]

    manager = own(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    manager.bind(address := f"\0tfbell-test-{os.getpid()}")
    manager.settimeout(PATIENCE)
    env = {"TFBELL_CONFIG": shutil.copy(package.root / "etc/tfbell/tfbell.yaml", tmp_path),
           "TFC_HMAC_TOKEN": SECRET, "TFBELL_LISTEN": "127.0.0.1:0",
           "STATE_DIRECTORY": str(tmp_path / "state"), "NOTIFY_SOCKET": f"@{address[1:]}"}

    # The admin commands are one uncommented line away.
    rules = tmp_path / "tfbell.yaml"
    rules.write_text(rules.read_text().replace("# admin:", "admin:").replace(":9464", f":{port}")
                     .replace("/var/lib/tfbell", env["STATE_DIRECTORY"]))
    (tmp_path / "state").mkdir()
    output_of(*commands("ExecStartPre")[0], env=env)

    # The journal is a socket, not a pipe or a file.
    journal, output = map(own, socket.socketpair())
    journal.settimeout(PATIENCE)
    lines, seen = own(journal.makefile()), []

    def logged(pattern):
        while not (found := re.search(pattern, "".join(seen))):
            seen.append(lines.readline())
        return found

    with subprocess.Popen(*commands("ExecStart"), env=env, cwd="/", stdin=subprocess.DEVNULL,
                          stdout=output, stderr=output) as service:
        try:
            assert manager.recv(100) == b"READY=1"
            url = "http://" + logged(r" listening address=(\S+)")[1] + "/hooks/tfc"
            output_of(package.program, "send", "--url", url,
                      package.share / "tfbell/samples/drift.json", env={"TFBELL_SECRET": SECRET})
            logged("Drift.*prod-network")
            assert "prod-network" in output_of(package.program, "problems", "-c", rules, env={})
            for command in commands("ExecReload"):
                output_of(*command, env={**env, "MAINPID": str(service.pid)})
            logged(" reloaded")
            service.terminate()
            assert manager.recv(100) == b"STOPPING=1"
            assert service.wait(PATIENCE) == 0
        finally:
            service.kill()
    assert (tmp_path / "state/tfbell.db").exists()


def test_cmake_installs_under_the_prefix_and_nowhere_else(package, tmp_path):
    output_of("cmake", "--install", BUILD, "--prefix", "/opt/bell",
              env={**os.environ, "DESTDIR": str(tmp_path)})
    assert [path.name for path in tmp_path.iterdir()] == ["opt"]
    prefix = tmp_path / "opt/bell"
    assert "\nExecStart=/opt/bell/bin/tfbell serve\n" in (
        prefix / "lib/systemd/system/tfbell.service").read_text()
    harness.run("check", "-c", prefix / "share/tfbell/tfbell.yaml", cwd=tmp_path,
                binary=prefix / "bin/tfbell")
