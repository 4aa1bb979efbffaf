"""The manual against the tree and the program: what it names exists, and its examples work."""

import collections
import json
import re
import shlex
import shutil
import subprocess

import pytest
import yaml

from harness import BINARY, PATIENCE, ROOT, SECRET, environment, eventually, tfc
from harness.admin import ADMIN, Admin
from harness.manual import PAGES, blocks, example, prose
from harness.terraform import change, install_fake, plan, write_files


def page_text(name):
    return (ROOT / "docs" / name).read_text()


# Links

def links(page):
    return [target for target in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in target]


def anchors(page):
    """As GitHub makes them."""
    seen = collections.Counter()
    for heading in re.findall(r"^#+ (.*)", prose(page), re.MULTILINE):
        anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
        seen[anchor] += 1


def leads_somewhere(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_link_and_anchor_resolves():
    found = [(page, link) for page in PAGES for link in links(page)]
    assert len(found) > 100
    assert [f"{page.name}: {link}" for page, link in found if not leads_somewhere(page, link)] == []


def test_the_readme_lists_every_page():
    listed = re.findall(r"\]\(docs/(.*?)\)", prose(ROOT / "README.md").split("## Manual")[1])
    assert {page.name for page in ROOT.glob("docs/*.md")} - set(listed) == set()


def test_every_file_and_folder_that_is_named_exists():
    named = {path for page in PAGES for path in re.findall(
        r"(?<![\w/.-])(?:conf|gateway|include|rules|tests)/[\w./*-]*[\w/*]", page.read_text())}
    assert "gateway/pipeline/intake.c" in named
    assert [path for path in named if not any(ROOT.glob(path.rstrip("/")))] == []


def test_the_layout_has_every_folder():
    folders = [f"`{path.relative_to(ROOT)}/`" for top in ("gateway", "rules")
               for path in (ROOT / top).iterdir() if path.is_dir()]
    assert [folder for folder in folders if folder not in page_text("architecture.md")] == []


# Commands, metrics and data

def command_lines(page):
    """(command, the rest) for each use of the program, in a block or between backticks."""
    pieces = [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(page))]
    for language in ("sh", "console", "text"):
        for block in blocks(page, language).values():
            pieces += block.replace("\\\n", " ").splitlines()
    use = r"(?:^|\$ |\| |-- |exec |xargs -r |\* )tfbell ([a-z]+)((?:(?! -- | \| | && ).)*)"
    return [found for piece in pieces for found in re.findall(use, piece)]


def options_in(text):
    return set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", text))


def test_every_command_is_described_and_takes_the_options_that_it_is_given(tfbell):
    used = collections.defaultdict(set)
    for page in PAGES:
        for command, rest in command_lines(page):
            used[command] |= options_in(rest)
    used["drift"] |= options_in(" ".join(re.findall(r"(?m)^\| `(-.*?)`", page_text("drift.md"))))
    assert set(used) == set(re.findall(r"(?m)^  (\w+)  ", tfbell("--help").stdout))
    assert "--push-secret" in used["enroll"]
    assert [(command, option) for command in used
            for option in used[command] - options_in(tfbell(command, "--help").stdout)] == []


def test_the_manual_and_the_program_have_the_same_metrics(gateway, redis, tfc_api):
    bell = gateway({"admin": ADMIN, "sources": {"tfc": tfc_api.source()},
                    "destinations": {"out": {"type": "stdout"}}, "rules": [{"to": "out"}]},
                   redis=redis)
    served = set(re.findall(r"(?m)^# TYPE (\w+)", Admin(bell).scrape()))
    section = page_text("monitoring.md").split("## Metrics")[1].split("\n## ")[0]
    cells = " ".join(re.findall(r"(?m)^\| (`[a-z_]+`(?:, `[a-z_]+`)*) \|", section))
    assert {"tfbell_" + name for name in re.findall(r"\w+", cells)} == served
    assert {name for page in PAGES for name in re.findall(r"`(tfbell_\w+)", prose(page))} <= served


def test_the_manual_has_every_alert():
    shipped = re.findall(r"alert: (\w+)", (ROOT / "conf/prometheus/alerts.yaml").read_text())
    assert set(re.findall(r"`(Tfbell\w+)`", page_text("monitoring.md"))) == set(shipped)


def parse_shell(text):
    subprocess.run(["bash", "-n"], input=text, text=True, check=True)


@pytest.mark.parametrize("language, parse",
                         [("yaml", yaml.safe_load), ("json", json.loads), ("sh", parse_shell)])
def test_every_block_parses(language, parse):
    found = {place: text for page in PAGES for place, text in blocks(page, language).items()}
    assert found
    for place, text in found.items():
        print(place)  # so that a failure shows which
        parse(text)


def test_the_example_of_a_destination_compiles():
    flags = subprocess.check_output(["pkg-config", "--cflags", "libcjson", "libevent"], text=True)
    subprocess.run(["cc", "-std=c11", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror",
                    "-Wno-missing-field-initializers", "-fsyntax-only", *shlex.split(flags),
                    "-Iinclude", "-I.", "-Igateway/destinations", "-xc", "-"], cwd=ROOT, check=True,
                   text=True, input=example("architecture.md", "c", "destination_type"))


# Examples for the shell

@pytest.fixture
def shell(tmp_path):
    """Runs a script in a home of its own, with this program on the PATH and conf/ at hand."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/tfbell").symlink_to(BINARY)
    (tmp_path / "conf").symlink_to(ROOT / "conf")

    def run(script, expect=0, **variables):
        assert not re.search(r"https?://(?!127\.0\.0\.1:)", script), "it would leave loopback"
        env = environment(tmp_path, variables)
        env["PATH"] = f"{tmp_path / 'bin'}:{env['PATH']}"
        done = subprocess.run(["bash", "-e", "-o", "pipefail", "-c", script], cwd=tmp_path, env=env,
                              stdin=subprocess.DEVNULL, capture_output=True, text=True,
                              timeout=2 * PATIENCE)
        assert done.returncode == expect, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture
def bell(gateway, webhook):
    """A gateway with the sources that the manual posts to, which passes everything on."""
    return gateway({"admin": ADMIN,
                    "sources": {"tfc": {"type": "tfc", "secret": SECRET},
                                "agents": {"type": "agent", "secret": SECRET}},
                    "destinations": {"out": webhook.destination()}, "rules": [{"to": "out"}]})


def aimed_at(bell, script):
    return re.sub(r"https?://[\w.:]+(/hooks/\w+)", lambda found: bell.url(found[1]), script)


def test_sending_the_sample(shell, bell, webhook):
    shell(aimed_at(bell, example("connecting.md", "sh", "tfbell send")), TFC_HMAC_TOKEN=SECRET)
    assert webhook.wait()[0]["type"] == "drift.detected"


def test_posting_with_curl(shell, bell, webhook):
    shell(aimed_at(bell, example("sources.md", "sh", "curl")), TFBELL_SECRET=SECRET)
    assert webhook.wait()[0]["data"]["message"] == "The nightly apply failed"


def for_an_agent(bell, tmp_path, words):
    (tmp_path / "secret").write_text(SECRET)
    script = aimed_at(bell, example("agents.md", "sh", words))
    return script.replace("/etc/tfbell/agent-secret", str(tmp_path / "secret"))


def test_wrapping_an_agent(shell, bell, webhook, tmp_path):
    (tmp_path / "bin/tfc-agent").symlink_to(shutil.which("false"))
    shell(for_an_agent(bell, tmp_path, "exec tfbell agent"), expect=1)
    event = webhook.wait()[0]["data"]
    assert (event["kind"], event["labels"]["agent"]) == ("agent.crashed", "runner-1")


def test_installing_the_hooks(shell, bell, webhook, tmp_path):
    shell(for_an_agent(bell, tmp_path, "mkdir -p"))
    shell("~/.tfc-agent/hooks/terraform-pre-plan", TFC_RUN_ID="run-1")
    assert webhook.wait()[0]["data"]["labels"]["hook"] == "pre-plan"


def test_retrying_all_dead_deliveries(shell, bell, webhook):
    webhook.script(400)
    bell.post(tfc.run("errored"))
    dead = 'tfbell_dead_deliveries{destination="out"}'
    Admin(bell).wait_for_metric(dead, 1)
    address = bell.admin_url().removeprefix("http://")
    bell.write_file("client.yaml", json.dumps({"admin": {**ADMIN, "listen": address}}))
    shell(re.search(r"4\. `(tfbell retry .*?)`", page_text("operating.md"))[1],
          TFBELL_CONFIG=bell.directory / "client.yaml")
    eventually(lambda: bell.logged("sent"))
    Admin(bell).wait_for_metric(dead, 0)


def test_restoring_a_backup(shell, bell, tmp_path):
    bell.post(tfc.run("errored", "prod-db"))
    command = re.search(r"`(sqlite3 .*?)`", page_text("operating.md"))[1]
    shell(command.replace("DATA_DIR", str(bell.data_dir)))
    bell.post(tfc.run("errored", "too-late"))
    bell.stop()
    shell(f"rm {bell.data_dir}/tfbell.db* && mv backup.db {bell.data_dir}/tfbell.db")
    problems = Admin(bell.start()).command("problems", "--json").json["items"]
    assert [problem["workspace"] for problem in problems] == ["prod-db"]


# The tutorial, and the recipes that have no rule tests of their own

def timeless(text):
    text = re.sub(r"Resolved after [^:]+", "Resolved", text)  # under a second, it gives no time
    text = re.sub(r"\d{4}-\d\d-\d\d[T ][\d:]+|evt_\w+|\b(\d+m?s)+\b", "X", text)
    return " ".join(text.split())


def test_the_tutorial(shell, gateway, pagerduty):
    rules = example("tutorial.md", "yaml", "rules:")
    rules = rules.replace("admin: {", "admin: {listen: 127.0.0.1:0, ")
    start = example("tutorial.md", "sh", "tfbell serve")
    variables = dict(re.findall(r"(TFBELL_\w+)=(\S+)", start))
    bell = gateway(rules, env=variables, files={"pagerduty-key": pagerduty.routing_key})
    bell.write_file("client.yaml", rules.replace("127.0.0.1:0", bell.admin_url().split("/")[2]))
    variables["TFBELL_CONFIG"] = bell.directory / "client.yaml"
    function, fail = aimed_at(bell, example("tutorial.md", "sh", "curl")).split("\n}\n")
    succeed = example("tutorial.md", "sh", "run.applied")

    def enter(commands):
        return timeless(shell(f"{function}\n}}\n{commands}", **variables))

    def is_printed(words):
        return timeless(example("tutorial.md", "text", words)) in timeless(bell.stdout)

    enter(fail)
    eventually(lambda: is_printed("[error]"))
    for words in ("tfbell problems", "tfbell events"):
        session = example("tutorial.md", "console", words)
        commands = "\n".join(re.findall(r"(?m)^\$ (.*)", session))
        assert enter(commands) == timeless(re.sub(r"(?m)^\$ .*", "", session))
    enter(succeed)
    eventually(lambda: is_printed("[resolved]"))

    real = example("tutorial.md", "yaml", "pagerduty")
    real = real.replace("{type", f"{{url: '{pagerduty.url}', type")
    bell.write(rules.replace("oncall: {type: stdout}\n", real))
    bell.wait_for_log("reloaded")
    enter(fail)
    eventually(lambda: pagerduty.alerts)
    enter(succeed)
    eventually(lambda: not pagerduty.alerts)


def test_the_recipe_for_a_monorepo(shell, slack, tmp_path):
    install_fake(tmp_path, "terraform")
    (tmp_path / "tfbell.yaml").write_text(example("recipes.md", "yaml", "ignore_drift"))
    for folder, attribute in {"prod/web": "ami", "prod/db": "tags_all", "dev/web": "ami"}.items():
        write_files(tmp_path / "live" / folder,
                    {"main.tf": "", "plan.json": plan(change("aws_instance.web", attribute))})
    for _ in range(2):
        shell(example("recipes.md", "sh", "tfbell drift"), expect=2, SLACK_WEBHOOK_URL=slack.url)
    message, = slack.messages
    assert "prod/web" in message.text


def test_the_recipe_for_a_relay(gateway, tfc_api, pagerduty):
    workspace = tfc_api.workspace("prod-db")
    rules = yaml.safe_load(example("recipes.md", "yaml", "listen: off"))
    rules["sources"]["tfc"]["api"].update(url=tfc_api.origin, poll="200ms")
    rules["destinations"]["oncall"]["url"] = pagerduty.url
    bell = gateway({**rules, "log": "debug"}, env={
        "TFC_TOKEN": tfc_api.token(access="read"), "PAGERDUTY_ROUTING_KEY": pagerduty.routing_key})
    bell.wait_for_log("polled")
    workspace.run("errored")
    eventually(lambda: pagerduty.alerts)
    assert not bell.logged("listening")
