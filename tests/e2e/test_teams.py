"""Microsoft Teams, through a workflow."""

from harness import tfc


def test_a_failure_is_a_card_with_a_link_and_its_end_another(gateway, teams):
    bell = gateway({"destinations": {"chat": teams.destination()},
                    "rules": [{"match": {"kind": "run.failed"}, "to": "chat"}]})
    failure = tfc.run("errored", message="[x](https://example.com) " * 3000)
    bell.post(failure)
    bell.post(tfc.run("applied"))
    _, resolved = teams.wait(2)
    card = teams.cards[0]
    assert card["body"][0]["inlines"][0]["text"] == "Run failed in acme/prod-db"
    assert {block["type"] for block in card["body"]} == {"RichTextBlock"}, "others read Markdown"
    assert card["actions"][0]["url"] == failure["run_url"]
    assert "Resolved" in resolved.text


def test_by_default_ten_cards_go_at_once(gateway, teams):
    bell = gateway({"destinations": {"chat": teams.destination(rate=None)},
                    "rules": [{"to": "chat"}]})
    for number in range(10):
        bell.post(tfc.run("errored", f"ws-{number}"))
    teams.wait(10)


def test_destinations_on_one_connection_share_its_rate(gateway, teams):
    def flow(connection):
        return teams.destination(rate=None, connection=connection)

    shared = [f"robin-{number}" for number in range(12)]
    bell = gateway({"destinations": {"kim": flow("kim"), **dict.fromkeys(shared, flow("robin"))},
                    "rules": [{"match": {"workspace": "a"}, "to": shared},
                              {"match": {"workspace": "b"}, "to": "kim"}]})
    bell.post(tfc.run("errored", "a"))
    teams.wait(10)
    bell.post(tfc.run("errored", "b"))
    bell.wait_for_log("sent", destination="kim")
    bell.stop()
    assert len(teams.messages) == 11
