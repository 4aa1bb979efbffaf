"""Mail, through a real SMTP server."""

import pytest

from harness import HANG, Smtp, TokenServer, eventually, tfc

LOGIN = ("tfbell", "correct horse")


def everything_to(smtp, ca=None, rule=None, **keys):
    return {"ca_file": ca and ca.file, "destinations": {"mail": smtp.destination(**keys)},
            "rules": [{"to": "mail", **(rule or {})}]}


def test_a_relay_gets_text_and_html_that_say_what_happened(gateway, smtp):
    body = tfc.run("errored", "prod-db", actor="robin", message="Grow the disk")
    gateway(everything_to(smtp, to=["a@example.com", "b@example.com"])).post(body)

    mail = smtp.wait(1)[0]
    assert mail.sender == "tfbell@example.com"
    assert mail.recipients == ["a@example.com", "b@example.com"]
    assert "failed" in mail["Subject"] and "prod-db" in mail["Subject"]
    assert mail["Auto-Submitted"] == "auto-generated"
    assert [part.get_content_type() for part in mail.parsed.walk()] == [
        "multipart/alternative", "text/plain", "text/html"]
    for expected in "prod-db", "robin", "Grow the disk", body["run_url"]:
        assert expected in mail.plain and expected in mail.html


@pytest.mark.parametrize("tls", ["starttls", "implicit"])
def test_it_logs_in_over_tls(gateway, own, ca, tls):
    smtp = own(Smtp(tls, ca.issue(), LOGIN))
    gateway(everything_to(smtp, ca)).post(tfc.run("errored"))
    mail = smtp.wait(1)[0]
    assert mail.encrypted and mail.user == "tfbell"


def test_without_starttls_neither_password_nor_mail_is_sent(gateway, own):
    smtp = own(Smtp(login=LOGIN))
    bell = gateway(everything_to(smtp, tls=None))
    bell.post(tfc.run("errored"))
    assert "TLS" in bell.wait_for_failure()["reason"]
    assert smtp.logins == smtp.offered == []


@pytest.mark.parametrize("fault", ["unknown authority", "wrong name"])
def test_a_bad_certificate_gets_no_password(gateway, own, ca, fault):
    wrong_name = fault == "wrong name"
    smtp = own(Smtp("starttls", ca.issue("DNS:other.example") if wrong_name else ca.issue(), LOGIN))
    bell = gateway(everything_to(smtp, ca if wrong_name else None))
    bell.post(tfc.run("errored"))
    assert "certificate" in bell.wait_for_failure()["reason"]
    assert smtp.logins == smtp.offered == []


def test_a_wrong_password_is_a_clear_error(gateway, own, ca):
    smtp = own(Smtp("starttls", ca.issue(), LOGIN))
    bell = gateway(everything_to(smtp, ca, password="wrong"))
    bell.post(tfc.run("errored"))
    assert "535" in bell.wait_for_failure()["reason"]


@pytest.fixture
def microsoft(own, ca):
    return own(Smtp("starttls", ca.issue(), LOGIN, tokens=own(TokenServer(ca.issue()))))


def test_a_refused_login_pauses_the_mail_until_oauth_is_set_up(gateway, microsoft, ca):
    bell = gateway(everything_to(microsoft, ca, concurrency=1))
    for name in "abc":
        bell.post(tfc.run("errored", name))
    second = bell.wait_for_log("retry", count=2)
    assert "5.7.30" in second["reason"] and "oauth" in second["reason"] and second["next"] == "1s"

    tokens = microsoft.tokens
    bell.reload(everything_to(microsoft, ca, password=None, oauth=tokens.oauth(client_secret="x")))
    eventually(lambda: "AADSTS7000215" in bell.stderr, "the token server's words")
    bell.reload(everything_to(microsoft, ca, password=None, oauth=tokens.oauth()))
    assert [mail.user for mail in microsoft.wait(3)] == ["tfbell"] * 3
    assert tokens.secret not in bell.stderr and not bell.logged("dead")


def test_a_token_is_used_until_it_is_refused_or_about_to_expire(gateway, microsoft, ca):
    tokens = microsoft.tokens
    bell = gateway(everything_to(microsoft, ca, password=None, oauth=tokens.oauth()))

    def fetched_after_mail(number):
        bell.post(tfc.run("planning"))
        microsoft.wait(number)
        return len(tokens.requests)

    assert [fetched_after_mail(1), fetched_after_mail(2)] == [1, 1]
    tokens.valid.clear()
    tokens.lifetime = 30
    assert [fetched_after_mail(3), fetched_after_mail(4)] == [2, 3]


def test_the_path_of_the_url_is_the_name_in_ehlo(gateway, smtp):
    gateway(everything_to(smtp, url=f"{smtp.url}/bell.example.com")).post(tfc.run("errored"))
    smtp.wait(1)
    assert smtp.greetings == ["bell.example.com"]


def test_a_4xx_is_retried_under_the_same_message_id_and_a_5xx_is_final(gateway, smtp):
    smtp.script("451 4.3.0 Greylisted", None, "554 5.7.1 Looks like spam")
    bell = gateway(everything_to(smtp))
    bell.post(tfc.run("errored"))
    bell.post(tfc.run("errored"))
    assert "Greylisted" in bell.wait_for_log("retry")["reason"]
    assert "Looks like spam" in bell.wait_for_log("dead")["reason"]
    first, again, second = (mail["Message-ID"] for mail in smtp.offered)
    assert first == again != second


def test_mail_waits_for_a_server_that_is_down(gateway, smtp):
    smtp.down()
    bell = gateway(everything_to(smtp))
    bell.post(tfc.run("errored"))
    bell.wait_for_log("retry")
    smtp.up()
    smtp.wait(1)


def test_one_bad_recipient_costs_the_others_nothing_and_is_named(gateway, smtp):
    smtp.refused["left@example.com"] = "550 5.1.1 No such user"
    bell = gateway(everything_to(smtp, to=["left@example.com", "ops@example.com"]))
    bell.post(tfc.run("errored"))
    assert smtp.wait(1)[0].recipients == ["ops@example.com"]
    bell.stop()
    assert "left@example.com" in bell.stderr and len(smtp.messages) == 1


def test_a_problem_is_one_thread(gateway, smtp, store):
    bell = gateway(everything_to(smtp))
    bell.post(tfc.run("errored", "prod-db"))
    bell.post(tfc.run("applied", "prod-db"))
    opening, closing = smtp.wait(2)
    bell.post(tfc.run("errored", "prod-web"))
    other = smtp.wait(3)[2]

    def thread(mail):
        return {mail["Message-ID"], *(mail["References"] or "").split()}

    assert closing["In-Reply-To"] in thread(opening)
    assert not thread(other) & thread(closing)


def test_event_text_stays_text(gateway, smtp):
    message = "Größe \U0001F525 <script>alert(1)</script>\r\nBcc: x@example.com\r\n.\r\nQUIT\r\n"
    body = tfc.run("errored", message=message + "é" * 3000)
    body["run_url"] = "javascript:alert(1)"
    gateway(everything_to(smtp, rule={"title": "{{message}}"})).post(body)

    mail = smtp.wait(1)[0]
    assert "Größe \U0001F525" in mail["Subject"]
    assert mail["Bcc"] is None and mail.recipients == ["ops@example.com"]
    assert "<script>" in mail.plain and "QUIT" in mail.plain
    assert "<script>" not in mail.html and 'href="javascript' not in mail.html


def test_a_mail_server_that_hangs_stalls_nothing_else(gateway, smtp, pagerduty):
    smtp.script(HANG)
    bell = gateway({
        "destinations": {"mail": smtp.destination(timeout="2m"), "oncall": pagerduty.destination()},
        "rules": [{"match": {"drift": True}, "to": "mail"}, {"otherwise": True, "to": "oncall"}],
    })
    bell.post(tfc.drift())
    eventually(lambda: smtp.offered, "the mail to be offered")
    bell.post(tfc.run("errored"))
    pagerduty.wait(1)
    assert smtp.messages == []
    smtp.release()
    smtp.wait(1)
