"""The admin API and its commands."""

import concurrent.futures
import http.client
import json

from harness import SECRET, Reply, eventually, fetch, tfc
from harness.admin import ADMIN, TOKEN, Admin


def everything_to(**destinations):
    return {"admin": ADMIN, "destinations": destinations,
            "rules": [{"name": "everything", "to": list(destinations)}]}


def paging(pagerduty, **keys):
    return {"admin": ADMIN, "destinations": {"oncall": pagerduty.destination()},
            "rules": [{"name": "production pages", "severity": "critical", "to": "oncall",
                       "match": {"kind": "run.failed", "workspace": "prod-*"}}], **keys}


def attempts(event):
    delivery, = event["deliveries"]
    return [attempt["outcome"] for attempt in delivery["attempts"]]


def test_data_needs_the_token_and_is_not_on_the_public_listener(gateway, pagerduty):
    bell = gateway(paging(pagerduty, admin={**ADMIN, "token": "${file:token}"}),
                   files={"token": TOKEN})
    admin = Admin(bell)
    for method, path in [("GET", "status"), ("GET", "activity"), ("GET", "problems"),
                         ("GET", "events"), ("GET", "deliveries"), ("GET", "silences"),
                         ("POST", "silences"), ("DELETE", "silences/x"), ("DELETE", "problems/x"),
                         ("POST", "deliveries/1/retry"), ("DELETE", "deliveries/1")]:
        for token in (None, TOKEN[:-1], SECRET):
            admin.call(method, path, token=token, expect=401)
        bearer = {"Authorization": f"Bearer {TOKEN}"}
        assert bell.request(method, f"/api/v1/{path}", headers=bearer).status == 404
    assert bell.get("/metrics").status == 404
    for path in ("/healthz", "/readyz", "/metrics"):
        assert fetch("GET", bell.admin_url(path)).status == 200

    bell.write_file("token", "the-next-token")
    bell.reload()
    admin.get("status", expect=401)
    admin.get("status", token="the-next-token")
    bell.reload(paging(pagerduty, admin=None))
    eventually(lambda: bell.logged("a change needs a restart", key="admin.listen"))
    admin.get("status", token="the-next-token", expect=401)


def test_there_is_no_listener_without_a_token(gateway, pagerduty):
    bell = gateway(paging(pagerduty, admin=None))
    assert not bell.logged("admin listening")
    assert "admin" in bell.command("problems", expect=1).stderr
    for section in ({"listen": "127.0.0.1:0"}, {"token": []}, {"token": ""}):
        wrong = gateway(paging(pagerduty, admin=section), start=False)
        assert "token" in wrong.command("check", expect=1).stderr


def test_a_bad_request_is_told_the_cause(gateway, pagerduty):
    admin = Admin(gateway(paging(pagerduty)))
    for path, name, value in [
        ("events", "since", "yesterday"), ("events", "kind", "run.faild"), ("events", "limit", 0),
        ("events", "limit", 501), ("events", "workspce", "x"), ("events", "cursor", "7a"),
        ("events", "spool", "true"), ("problems", "cursor", "!"), ("silences", "cursor", "0"),
        ("deliveries", "cursor", "30"), ("deliveries", "state", "sent"),
        ("deliveries", "spool", "true"), ("deliveries", "spool", "maybe"),
    ]:
        assert name in admin.get(path, expect=400, **{name: value})["error"]
    admin.call("PUT", "silences", "{}", expect=405)
    for path in ("problems/x", "deliveries/1", "deliveries/spool-1", "deliveries/x", "nothing"):
        admin.call("DELETE", path, expect=404)


def test_a_problem_is_listed_and_resolved_by_hand(gateway, pagerduty, store):
    rules = paging(pagerduty)
    rules["rules"].append({"name": "nag", "match": {"workspace": "prod-*"}, "after": "1h",
                           "to": "oncall"})
    bell = gateway(rules)
    admin = Admin(bell)
    bell.post(tfc.run("errored", "prod-db"))
    page, = pagerduty.wait()

    problem, = admin.items("problems")
    assert (problem["key"], problem["workspace"], problem["severity"]) == (
        page["dedup_key"], "prod-db", "critical")
    assert "prod-db" in problem["title"]
    assert [told["destination"] for told in problem["told"]] == ["oncall"]
    assert [timer["rule"] for timer in problem["waiting"]["timers"]] == ["nag"]
    assert admin.command("problems").stdout.splitlines()[1].split()[:2] == [
        problem["key"], "critical"]

    admin.command("resolve", problem["key"])
    pagerduty.wait(2)
    assert pagerduty.actions == ["trigger", "resolve"]
    assert admin.items("problems") == []
    assert "no open problem" in admin.command("resolve", problem["key"], expect=1).stderr


def test_a_storm_and_its_members_point_at_each_other(gateway, pagerduty):
    rules = paging(pagerduty)
    rules["rules"][0]["storm"] = {"count": 2, "within": "1h"}
    bell = gateway(rules)
    for number in range(4):
        bell.post(tfc.run("errored", f"prod-{number}"))
    problems = Admin(bell).items("problems")
    storm, = [problem for problem in problems if problem["storm"]]
    assert storm["storm"] == {"total": 2, "open": 2}
    assert [one["workspace"] for one in problems if one["storms"] == [storm["key"]]] == [
        "prod-2", "prod-3"]


def test_pages_leave_nothing_out_and_repeat_nothing(gateway, webhook, store):
    webhook.always(400)
    bell = gateway(everything_to(a=webhook.destination(), b=webhook.destination()))
    admin = Admin(bell)
    names = [f"ws-{number}" for number in range(6)]
    for name in names:
        bell.post(tfc.run("errored", name))
    dead = [(one["destination"], one["id"])
            for one in admin.wait_for_items(12, "deliveries", state="dead")]

    for limit in (1, 4, 6):
        assert [one["workspace"] for one in admin.items("problems", limit=limit)] == names
        assert [one["workspace"] for one in admin.items("events", limit=limit)] == names[::-1]
        pages = admin.pages("deliveries", state="dead", limit=limit)
        assert [(one["destination"], one["id"]) for page in pages for one in page] == dead
        assert {len(page) for page in pages} == {limit}
    assert len(admin.items("deliveries", state="dead", destination="b")) == 6
    cut = admin.command("events", "--json", "--limit", 4)
    assert len(cut.json["items"]) == 4 and "--limit" in cut.stderr


def test_the_history_says_why_a_page_did_or_did_not_come(gateway, pagerduty, store):
    pagerduty.script(503)
    bell = gateway(paging(pagerduty))
    admin = Admin(bell)
    bell.post(tfc.run("errored", "prod-db", run_id="run-paged"))
    bell.post(tfc.run("errored", "staging", run_id="run-quiet"))
    bell.post(tfc.drift("staging"))
    eventually(lambda: attempts(*admin.items("events", run_id="run-paged")) == ["retry", "sent"])

    paged, = admin.items("events", workspace="prod-db")
    assert (paged["kind"], paged["severity"], paged["occasion"]) == (
        "run.failed", "critical", "event")
    assert paged["deliveries"][0]["state"] == "sent"
    quiet, = admin.items("events", workspace="staging", kind="run.failed", since="1h")
    assert quiet["deliveries"] == [] and not quiet["rules"][0]["matched"]
    assert len(admin.items("events", since=tfc.ago(hours=1))) == 3
    assert admin.items("events", since=tfc.ago(hours=-1)) == []

    assert quiet["rules"][0]["reason"] in admin.command("events", "--run-id", "run-quiet").stdout
    assert "503" in admin.command("events", "--workspace", "prod-db").stdout
    assert "oncall:sent" in admin.command("events").stdout


def test_activity_counts_each_event_once_and_survives_a_restart(gateway, pagerduty, store):
    bell = gateway(paging(pagerduty))
    admin = Admin(bell)

    def totals():
        hours = admin.get("activity")["hours"]
        assert len(hours) == 24
        return [sum(hour[name] for hour in hours) for name in ("info", "error", "critical")]

    bell.post(tfc.run("errored", "prod-db"))
    assert totals() == totals() == [0, 0, 1]
    bell.post(tfc.run("errored", "staging"))
    bell.post(tfc.run("applied", "staging"))
    assert totals() == [1, 1, 1]
    bell.restart()
    assert totals() == [1, 1, 1]


def test_a_dead_delivery_is_retried_or_discarded(gateway, webhook, store):
    webhook.always(400)
    bell = gateway(everything_to(out=webhook.destination()))
    admin = Admin(bell)
    bell.post(tfc.run("errored", "one"))
    bell.post(tfc.run("errored", "two"))
    first, second = admin.wait_for_items(2, "deliveries", state="dead")
    assert first["attempts"] == 1 and "400" in first["error"]
    assert first["id"] in admin.command("deliveries", "--state", "dead").stdout
    out, = admin.get("status")["destinations"]
    assert (out["type"], out["dead"]) == ("webhook", 2) and "400" in out["trouble"]["reason"]

    webhook.recover()
    admin.command("retry", "--discard", second["id"])
    assert admin.command("retry", "--json", first["id"]).json["outcome"] == "requeued"
    admin.call("POST", f"deliveries/{first['id']}/retry", expect=404)
    eventually(lambda: [attempts(event) for event in admin.items("events")] == [
        ["dead", "discarded"], ["dead", "requeued", "sent"]])
    assert [event["workspace"] for event in webhook.events] == ["one"]
    assert admin.items("deliveries", state="dead") == []


def test_a_pending_delivery_is_listed_and_cannot_be_doubled(gateway, webhook, store):
    webhook.always(503)
    bell = gateway(everything_to(out=webhook.destination()))
    admin = Admin(bell)
    bell.post(tfc.run("errored"))
    pending, = admin.items("deliveries")
    admin.call("POST", f"deliveries/{pending['id']}/retry", expect=409)
    assert admin.items("events")[0]["deliveries"][0]["state"] == "pending"


def test_retrying_the_page_of_a_closed_problem_sends_nothing(gateway, pagerduty, store):
    pagerduty.script(400)
    bell = gateway(paging(pagerduty))
    admin = Admin(bell)
    bell.post(tfc.run("errored"))
    dead, = admin.wait_for_items(1, "deliveries", state="dead")
    bell.post(tfc.run("applied"))
    answer = admin.call("POST", f"deliveries/{dead['id']}/retry")
    assert answer["outcome"] == "discarded" and "closed" in answer["reason"]
    eventually(lambda: not admin.items("deliveries"))
    assert pagerduty.pages == []


def test_retrying_an_old_resolve_leaves_a_new_page_open(gateway, pagerduty, store):
    pagerduty.script(None, 400)
    bell = gateway(paging(pagerduty))
    admin = Admin(bell)
    for status in ("errored", "applied", "errored"):
        bell.post(tfc.run(status))
    dead, = admin.wait_for_items(1, "deliveries", state="dead")
    assert admin.call("POST", f"deliveries/{dead['id']}/retry")["outcome"] == "discarded"
    eventually(lambda: not admin.items("deliveries"))
    assert pagerduty.actions == ["trigger", "trigger"]


def test_no_page_is_retried_whose_resolve_would_not_follow(gateway, pagerduty, store):
    pagerduty.script(400)
    bell = gateway(paging(pagerduty))
    admin = Admin(bell)
    moment = tfc.ago(minutes=1)
    bell.post(tfc.run("errored", at=moment))
    dead, = admin.wait_for_items(1, "deliveries", state="dead")
    admin.command("resolve", admin.items("problems")[0]["key"])
    admin.silence(workspace="*")
    bell.post(tfc.run("errored", at=moment))
    assert admin.items("problems")[0]["told"] == []
    assert admin.call("POST", f"deliveries/{dead['id']}/retry")["outcome"] == "discarded"


def test_a_retried_audit_trail_neither_opens_nor_closes_out_of_turn(gateway, webhook, store):
    webhook.script(400, 400)
    rules = everything_to(out=webhook.destination())
    rules["rules"][0]["always"] = True
    bell = gateway(rules)
    admin = Admin(bell)
    for minutes, status in (3, "errored"), (2, "applied"), (1, "errored"):
        bell.post(tfc.run(status, at=tfc.ago(minutes=minutes)))
    webhook.wait()
    admin.command("retry", *(one["id"] for one in admin.items("deliveries", state="dead")))
    webhook.wait(3)
    current, failure, success = webhook.events
    assert current["problem"] and (failure["problem"], success["resolves"]) == (None, [])
    assert "already over" in failure["title"]


def test_a_storm_is_resolved_by_hand_once(gateway, pagerduty, store):
    rules = paging(pagerduty)
    rules["rules"][0]["storm"] = {"count": 1, "within": "1h"}
    bell = gateway(rules)
    admin = Admin(bell)
    for name in "ab":
        bell.post(tfc.run("errored", f"prod-{name}"))
    key, = [problem["key"] for problem in admin.items("problems") if problem["storm"]]
    admin.command("resolve", key)
    eventually(lambda: not admin.items("deliveries"))
    assert [problem["workspace"] for problem in admin.items("problems")] == ["prod-a", "prod-b"]
    assert [alert["dedup_key"] for alert in pagerduty.alerts.values()] == ["tfc:acme:prod-a:run"]
    bell.post(tfc.run("applied", "prod-b"))
    eventually(lambda: not admin.items("deliveries"))
    assert [message["event_action"] for message in pagerduty.messages
            if message["dedup_key"] == key] == ["trigger", "resolve"]


def test_without_redis_lists_are_refused_and_the_spool_is_kept(gateway, pagerduty, redis):
    pagerduty.script(400)
    bell = gateway(paging(pagerduty), redis=redis)
    admin = Admin(bell)
    admin.items("problems")
    redis.kill()
    bell.post(tfc.run("errored"))
    bell.wait_for_log("dead")
    for path in ("problems", "events", "deliveries", "silences", "activity"):
        assert "out of reach" in admin.get(path, expect=503)["error"]
    status = admin.get("status")
    assert (status["ready"], status["store"]["up"], status["problems"]) == (True, False, None)
    assert status["spool"]["backlog"] > 0
    assert len(admin.items("events", spool="true")) == 1
    assert "--spool" in admin.command("deliveries", expect=1).stderr
    admin.wait_for_items(1, "deliveries", state="dead", spool="true")
    assert "spool-" in admin.command("deliveries", "--state", "dead", "--spool").stdout

    redis.start()
    eventually(lambda: (now := admin.get("status"))["store"]["up"] and not now["spool"]["backlog"])
    dead, = admin.wait_for_items(1, "deliveries", state="dead")
    assert admin.call("POST", f"deliveries/{dead['id']}/retry")["outcome"] == "requeued"
    pagerduty.wait(1)
    eventually(lambda: not admin.get("status")["spool"]["backlog"]
               and not admin.items("deliveries"))
    assert dead["id"].startswith("spool-") and pagerduty.actions == ["trigger"]


def test_commands_need_only_the_admin_section(gateway, pagerduty, port, tfbell, tmp_path):
    gateway(paging(pagerduty, admin={**ADMIN, "listen": f"127.0.0.1:{port}"}))
    path = tmp_path / "operator.yaml"
    path.write_text(json.dumps({"admin": {"listen": f"0.0.0.0:{port}", "token": "${TOKEN}"},
                                "destinations": {"chat": {"type": "slak", "url": "${UNSET}"}}}))
    env = {"TOKEN": TOKEN, "http_proxy": pagerduty.origin}
    result = tfbell("problems", "-c", path, "--json", env=env)
    assert (result.json["items"], result.stderr) == ([], "")
    assert "TOKEN is not set" in tfbell("problems", "-c", path, expect=1).stderr
    assert "token" in tfbell("problems", "-c", path, env={"TOKEN": "wrong"}, expect=1).stderr


def test_no_secret_shows_on_the_admin_listener(gateway, slack, port, store):
    slack.always(Reply(400, f"cannot POST {slack.url}"))
    rules = {**everything_to(chat=slack.destination(url="${file:url}")),
             "heartbeat": {"url": f"http://127.0.0.1:{port}/path-of-the-switch"}}
    bell = gateway(rules, files={"url": slack.url})
    admin = Admin(bell)
    bell.wait_for_log("heartbeat failed")
    bell.post(tfc.run("errored"))
    admin.wait_for_items(1, "deliveries", state="dead")
    shown = json.dumps([admin.get("status"), admin.items("problems"), admin.items("events"),
                        admin.items("deliveries", state="dead")]) + admin.scrape() + bell.stderr
    assert "400" in shown
    assert [secret for secret in (slack.token, TOKEN, SECRET, "path-of-the-switch")
            if secret in shown] == []


def test_stopping_with_requests_in_flight_is_clean(gateway, pagerduty, store):
    bell = gateway(paging(pagerduty))
    bell.post(tfc.run("errored"))
    answers = []

    def ask(url):
        try:
            while True:
                answers.append(fetch("GET", url, None, {"Authorization": f"Bearer {TOKEN}"}).status)
        except (OSError, http.client.HTTPException):
            return

    paths = ("status", "problems", "events", "deliveries", "activity", "silences")
    with concurrent.futures.ThreadPoolExecutor(len(paths)) as pool:
        pool.map(ask, [bell.admin_url(f"/api/v1/{path}") for path in paths])
        try:
            eventually(lambda: len(answers) > 30)
            if store.redis:
                store.redis.freeze()
        finally:
            bell.stop()
    assert set(answers) <= {200, 503}


def test_numbers_past_all_reason_find_nothing_and_harm_nothing(gateway, pagerduty, store):
    bell = gateway(paging(pagerduty))
    admin = Admin(bell)
    bell.post(tfc.run("errored"))
    huge = "9" * 18
    for number in ("0", huge, huge * 2):
        admin.call("DELETE", f"deliveries/{number}", expect=404)
    admin.get("events", cursor=huge.encode().hex())
    admin.get("deliveries", cursor=f"0 {huge} to/oncall".encode().hex())
    assert admin.items("events", since="9999-01-01T00:00:00Z") == []
    assert admin.items("events", workspace="' OR 1 --\0" * 200) == []
    assert len(admin.items("events", since="36000d")) == 1
    assert admin.get("status")["trouble"] is None
