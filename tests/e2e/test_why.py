"""Why was I not paged? `tfbell events` and the history behind it."""

import json
import re

from harness import SECRET, Reply, eventually, tfc
from harness.admin import ADMIN, Admin

FAILED = {"kind": "run.failed"}


def rules_for(destination, *rules, **keys):
    return {"admin": ADMIN, "destinations": {"oncall": destination.destination()},
            "rules": list(rules), **keys}


def test_whatever_held_a_page_back_is_named(gateway, webhook, store):
    def rule(name, **keys):
        return {"name": f"for {name}", "match": {"workspace": f"{name}*"}, "to": "oncall", **keys}

    shut = {"from": tfc.ago(hours=-2)[11:16], "to": tfc.ago(hours=-3)[11:16], "zone": "UTC"}
    webhook.script(400)
    bell = gateway(rules_for(
        webhook, rule("dead"), rule("muted"), rule("same"), rule("night", hold_until="shut"),
        rule("slow", after="1h"), rule("daily", digest="1h"),
        rule("many", storm={"count": 1, "within": "1h"}), windows={"shut": shut}))
    admin = Admin(bell)
    silence = admin.silence(workspace="muted")
    bell.post(tfc.drift("dead"))
    admin.wait_for_items(1, "deliveries", state="dead")
    for name in "muted", "same", "same", "night", "slow", "daily", "many-1", "many-2":
        bell.post(tfc.drift(name))

    for name, line in {
        "dead": r"dead\n.* dead +.*400",
        "muted": rf"silenced +until .* by {silence['id']}: a test",
        "same": r"repeat +nothing has changed",
        "night": r"held +until .*\(rule: for night\)",
        "slow": r"later +until .*\(rule: for slow\)",
        "daily": r"digest +.*next digest \(rule: for daily\)",
        "many-2": r"storm +a storm.started went in its place \(rule: for many\)",
    }.items():
        assert re.search(f"to +oncall +{line}", admin.command("events", "--workspace", name).stdout)


def test_the_answer_leads_with_the_outcome_and_the_rules_that_could_have_paged(
        gateway, pagerduty, webhook):
    bell = gateway({
        "admin": ADMIN, "teams": {"web": {"workspaces": "*"}},
        "destinations": {"oncall": pagerduty.destination(), "chat": webhook.destination()},
        "rules": [*({"match": {"actor": f"user-{n}"}, "to": "chat"} for n in range(20)),
                  {"match": FAILED, "to": "chat", "mention": "here"},
                  {"name": "production", "match": {"workspace": "prod-*"}, "to": "oncall"}]})
    bell.post(tfc.run("errored", "dev-a"))
    bell.post(tfc.run("errored", "prod-a"))
    bell.wait_for_log("sent", count=3)

    def lines(workspace):
        return Admin(bell).command("events", "--workspace", workspace).stdout.splitlines()

    eventually(lambda: "A page to oncall. A message to chat." in lines("prod-a")[1])
    eventually(lambda: lines("dev-a")[1] == "  No page. A message to chat. Team: web")
    assert re.match(r' +pages +production +no +workspace "dev-a" does not', lines("dev-a")[2])

    explained = bell.command("explain", "-", stdin=json.dumps(tfc.run("errored", "dev-a"))).stdout
    assert re.match(r"Run failed.*\nNo page. A message to chat.\n\nRules that can page\n"
                    r" +no match +production", explained)
    assert "(mentions here)" in explained and 'web, as workspace "dev-a" matches *' in explained


def test_an_event_is_found_by_the_id_in_the_log(gateway, webhook, store):
    bell = gateway(rules_for(webhook, {"name": "nag", "match": FAILED, "remind": "100ms",
                                       "to": "oncall"},
                             sources={"tfc": {"type": "tfc", "secret": SECRET},
                                      "agent": {"type": "agent", "secret": SECRET}}))
    admin = Admin(bell)
    failure = tfc.run("errored")
    bell.post(failure)
    bell.post(failure)
    wanted = bell.wait_for_log("duplicate")["event"]
    webhook.wait(3)
    bell.post(tfc.run("applied", message=f"fixes {wanted}"))
    for _ in range(220):
        bell.post({"type": "agent.started"}, "agent",
                  headers={"Authorization": f"Bearer {SECRET}", "webhook-id": tfc.new_id("msg")})

    everything = admin.items("events", limit=500)
    expected = [one["entry"] for one in everything if one["id"] == wanted]
    assert len(everything) > 220 and len(expected) >= 3
    for limit in (1, 2, 100):
        pages = admin.pages("events", id=wanted, limit=limit)
        assert [one["entry"] for page in pages for one in page] == expected
        assert max(map(len, pages)) <= limit
    assert admin.command("events", "--id", wanted).stdout.count(wanted) == len(expected)
    assert admin.items("events", id=wanted[:-1]) == []
    assert admin.items("events", id=wanted, workspace="another") == []


def test_rules_past_the_fiftieth_are_explained_on_request(gateway, webhook, store):
    bell = gateway(rules_for(
        webhook, *({"name": f"team {number}", "match": {"workspace": f"team-{number}"},
                    "to": "oncall"} for number in range(60)),
        {"name": "last", "match": {"severity": "error"}, "severity": "info", "to": "oncall"}))
    admin = Admin(bell)
    bell.post(tfc.run("errored", "stray"))
    event, = admin.items("events")
    assert event["unexplained"] == 10 and "by its id" in event["remarks"][0]

    now = admin.items("events", id=event["id"])[0]["now"]["rules"]
    assert len(now) == 61 and now[:50] + now[-1:] == event["rules"]
    assert re.search(r'now +team 59 +no +workspace "stray" does not match team-59',
                     admin.command("events", "--id", event["id"]).stdout)


def test_a_page_of_large_events_ends_early(gateway, webhook, store):
    bell = gateway(rules_for(webhook, *({"name": f"rule {number} " + "x" * 80, "to": "oncall",
                                         "match": {"message": "y" * 400}}
                                        for number in range(50))))
    for _ in range(210):
        bell.post(tfc.run("applied"))
    pages = Admin(bell).pages("events", limit=500)
    assert len(pages) > 1 and sum(map(len, pages)) == 210


def test_outside_text_cannot_steer_the_terminal(gateway, webhook):
    trick = "a\x1b[2J\x9b2J\x07\r\nb"
    webhook.always(Reply(400, trick))
    bell = gateway(rules_for(webhook, {"match": {"workspace": "x"}, "to": "oncall"},
                             {"to": "oncall"}))
    admin = Admin(bell)
    bell.post(tfc.run("errored", trick, run_id=trick, message=trick, organization=trick))
    admin.wait_for_items(1, "deliveries", state="dead")
    admin.call("POST", "silences", {"match": {"actor": "a\x1b[2J"}, "for": "1h", "reason": trick})
    for arguments in (["problems"], ["events"], ["events", "--why"], ["silence"],
                      ["deliveries", "--state", "dead"]):
        for form in [], ["--json"]:
            shown = admin.command(*arguments, *form).stdout
            assert "2J" in shown and not re.search("[\0-\t\v-\x1f\x7f-\x9f]", shown), arguments


def test_a_page_that_died_in_an_outage_is_traced_afterwards(gateway, pagerduty, redis):
    pagerduty.script(400)
    bell = gateway(rules_for(pagerduty, {"match": FAILED, "to": "oncall"}), redis=redis)
    admin = Admin(bell)
    admin.items("problems")
    redis.kill()
    bell.post(tfc.run("errored", run_id="run-1"))
    admin.wait_for_items(1, "deliveries", state="dead", spool="true")
    redis.start()
    eventually(lambda: (now := admin.get("status"))["store"]["up"] and not now["spool"]["backlog"])
    assert "spool" in admin.command("events", "--run-id", "run-1").stdout
    assert "400" in admin.command("events", "--run-id", "run-1", "--spool").stdout
