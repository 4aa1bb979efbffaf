"""PagerDuty: what triggers, what resolves, and what is only a change."""

from harness import Reply, eventually, tfc


def everything_to(pagerduty, **keys):
    return {"destinations": {"oncall": pagerduty.destination(**keys)}, "rules": [{"to": "oncall"}]}


def test_a_page_says_what_where_and_how_bad_and_links_to_the_run(gateway, pagerduty):
    body = tfc.run("errored", "prod-db", actor="robin", message="Grow the disk")
    gateway(everything_to(pagerduty)).post(body)
    page = pagerduty.wait(1)[0]
    assert "failed" in page["payload"]["summary"] and "prod-db" in page["payload"]["summary"]
    assert page["payload"]["severity"] == "error"
    assert body["run_url"] in [link["href"] for link in page["links"]]
    assert "robin" in page.text and "Grow the disk" in page.text


def test_what_is_no_problem_triggers_from_warning_up_and_is_else_a_change(gateway, pagerduty):
    bell = gateway(everything_to(pagerduty), markers=True)
    bell.post(tfc.destroy_reminder())
    bell.post(tfc.run("applied"))
    bell.flush()
    assert pagerduty.actions == ["trigger", "change"]
    reminder = bell.wait_for_log("accepted", kind="workspace.destroy_reminder")
    assert pagerduty.pages[0]["dedup_key"] == reminder["event"]


def test_a_success_that_resolves_is_no_change_event_as_well(gateway, pagerduty):
    bell = gateway(everything_to(pagerduty), markers=True)
    for status in "errored", "applied", "applied":
        bell.post(tfc.run(status))
    bell.flush()
    assert pagerduty.actions == ["trigger", "resolve", "change"]


def test_one_success_resolves_each_alert_that_it_closes(gateway, pagerduty):
    pagerduty.script(None, None, None, 500)
    bell = gateway(everything_to(pagerduty), markers=True)
    for body in tfc.run("errored"), tfc.drift(), tfc.run("applied"):
        bell.post(body)
    bell.flush()
    assert len(pagerduty.pages) == 2 and not pagerduty.alerts


def test_a_retried_trigger_never_lands_after_its_resolve(gateway, pagerduty, store):
    pagerduty.always(lambda request: 500 if request["event_action"] == "trigger" else None)
    bell = gateway(everything_to(pagerduty), markers=True)
    bell.post(tfc.run("errored"))
    bell.wait_for_log("retry")
    bell.post(tfc.run("applied"))
    bell.wait_for_log("dropped")
    pagerduty.recover()
    bell.flush()
    assert pagerduty.actions == ["resolve"] and not pagerduty.alerts


def test_a_resolve_is_never_given_up(gateway, pagerduty, store):
    bell = gateway(everything_to(pagerduty))
    bell.post(tfc.run("errored"))
    pagerduty.wait(1)
    bell.reload(everything_to(pagerduty, retry={"give_up": "300ms"}))

    pagerduty.always(503)
    bell.post(tfc.run("applied"))
    first = pagerduty.wait_for_requests(2)[1]
    eventually(lambda: pagerduty.requests[-1].at > first.at + 1, "attempts well beyond give_up")
    pagerduty.recover()
    eventually(lambda: not pagerduty.alerts, "the resolve")


def test_after_a_key_is_rotated_the_old_one_still_resolves_its_alerts(gateway, pagerduty, store):
    old, new = pagerduty.routing_key, pagerduty.new_key()
    bell = gateway(everything_to(pagerduty, routing_key=old), markers=True)
    bell.post(tfc.run("errored", "before"))
    bell.flush()

    bell.reload(everything_to(pagerduty, routing_key=[new, old]))
    bell.post(tfc.run("errored", "after"))
    bell.post(tfc.run("applied", "before"))
    bell.flush()
    assert [key for key, _ in pagerduty.alerts] == [new]


def test_a_400_is_final_and_its_reason_is_logged(gateway, pagerduty):
    pagerduty.always(Reply(400, {"status": "invalid event", "message": "Event object is invalid",
                                 "errors": ["Length of 'routing_key' is incorrect"]}))
    bell = gateway(everything_to(pagerduty))
    bell.post(tfc.run("errored"))
    assert "Length of 'routing_key'" in bell.wait_for_log("dead", attempt=1)["reason"]


def test_huge_and_empty_text_stays_within_the_limits(gateway, pagerduty):
    bell = gateway({"destinations": {"oncall": pagerduty.destination()},
                    "rules": [{"title": "{{message}}" * 4, "to": "oncall"}]})
    bell.post(tfc.run("errored", "w" * 2000, message="\U0001F525" * 150_000))
    bell.post(tfc.run("errored", message=None))
    pagerduty.wait(2)
    assert len(pagerduty.alerts) == 2


def test_the_success_that_ends_a_page_starts_none_under_a_broad_rule(gateway, pagerduty):
    bell = gateway({"destinations": {"oncall": pagerduty.destination()},
                    "rules": [{"match": {"kind": "run.*"}, "severity": "error", "to": "oncall"}]},
                   markers=True)
    bell.post(tfc.run("errored"))
    bell.post(tfc.run("applied"))
    bell.flush()
    assert pagerduty.actions == ["trigger", "resolve"]
