"""The sources `agent`, `kubernetes` and `infra_manager`, and the `send` command."""

import base64
import concurrent.futures
import json
import subprocess
import time

import pytest

from harness import SECRET, Reply, StandIn, eventually, tfc, webhook_headers
from harness.admin import ADMIN, Admin
from harness.web import encode

BEARER = {"Authorization": f"Bearer {SECRET}"}
NOTHING = {"accepted": 0, "duplicates": 0}


def rules(source, destination, **match):
    return {"sources": {"in": {"secret": SECRET, **source}},
            "destinations": {"out": destination.destination()},
            "rules": [{"match": match or {"kind": "*"}, "to": "out"}]}


def post(bell, body, headers=BEARER, query="", expect=200):
    response = bell.request("POST", f"/hooks/in{query}", body, headers)
    assert response.status == expect, response
    return response


def test_send_signs_with_the_secret_in_a_file(gateway, tfbell, webhook, tmp_path):
    bell = gateway(rules({"type": "tfc"}, webhook))
    (tmp_path / "secret").write_bytes(f"\ufeff{SECRET}\r\n".encode())
    result = tfbell("send", "-", stdin=tfc.drift(),
                    env={"TFBELL_URL": bell.url("/hooks/in"), "TFBELL_SECRET_FILE": "secret"})
    assert result.json == {"accepted": 1, "duplicates": 0}
    webhook.wait()
    assert webhook.kinds == ["drift.detected"]


def test_send_says_why_it_failed(gateway, tfbell, webhook, port):
    url = gateway(rules({"type": "tfc"}, webhook)).url("/hooks/in")
    unsigned = tfbell("send", "--url", url, "-", stdin=tfc.drift(), expect=1)
    assert "401" in unsigned.stderr and "TFBELL_SECRET" in unsigned.stderr
    unheard = tfbell("send", "--url", f"http://127.0.0.1:{port}/hooks/in", "-", expect=1)
    assert "connect" in unheard.stderr.lower()
    assert "--url" in tfbell("send", "-", expect=64).stderr


def test_a_flood_of_refusals_is_counted_and_hides_no_other(gateway, webhook):
    bell = gateway(rules({"type": "agent"}, webhook))
    for _ in range(150):
        bell.get("/wp-admin?password=hush")
    post(bell, "{}", {}, expect=401)
    bell.stop()
    unlogged = sum(int(line["count"]) for line in bell.logged("refusals not logged", status=404))
    assert unlogged > 0 and len(bell.logged("refused", status=404)) + unlogged == 150
    assert len(bell.logged("refused", status=401)) == 1
    assert "hush" not in bell.stderr


# agent


def test_a_line_of_curl_posts_an_event(gateway, webhook):
    bell = gateway(rules({"type": "agent"}, webhook))
    body = {"type": "backup.late", "data": {"workspace": "db", "source": "forged"}}
    post(bell, body, {"Authorization": "Bearer guess"}, expect=401)
    assert post(bell, body).json["accepted"] == 1
    assert post(bell, body).json["duplicates"] == 1
    event = webhook.wait()[0]["data"]
    assert (event["kind"], event["trigger"], event["source"]) == ("other", "backup.late", "in")


@pytest.mark.parametrize("age, status", [(0, 200), (3600, 401), (-3600, 401)])
def test_a_signature_is_good_only_while_fresh(gateway, webhook, age, status):
    bell = gateway(rules({"type": "agent"}, webhook))
    raw = encode({"type": "agent.started"})
    post(bell, raw, webhook_headers(raw, SECRET, timestamp=int(time.time()) - age), expect=status)


def test_a_page_resolves_through_a_chain_of_two_gateways(gateway, pagerduty):
    inner = gateway(rules({"type": "agent"}, pagerduty, kind="run.failed"))
    outer = gateway({
        "destinations": {"in": {"type": "webhook", "url": inner.url("/hooks/in"),
                                "secret": SECRET}},
        "rules": [{"match": {"kind": "run.failed"}, "to": "in"}],
    })
    outer.post(tfc.run("errored", "prod-db"))
    assert "prod-db" in pagerduty.wait()[0].text
    outer.post(tfc.run("applied", "prod-db"))
    pagerduty.wait(2)
    assert pagerduty.actions == ["trigger", "resolve"] and not pagerduty.alerts


def test_resolving_by_hand_crosses_a_chain(gateway, pagerduty):
    inner = gateway(rules({"type": "agent"}, pagerduty, kind="run.failed"))
    outer = gateway({
        "admin": ADMIN,
        "destinations": {"in": {"type": "webhook", "url": inner.url("/hooks/in"),
                                "secret": SECRET}},
        "rules": [{"match": {"kind": "run.failed"}, "to": "in"}],
    })
    outer.post(tfc.run("errored", "prod-db"))
    Admin(outer).command("resolve", "tfc:acme:prod-db:run")
    pagerduty.wait(2)
    assert pagerduty.actions == ["trigger", "resolve"] and not pagerduty.alerts


@pytest.mark.parametrize("body, what", [
    ("2025-01-06T09:00:00.000Z [INFO]  agent: Starting: name=a\n", "a tfc-agent log"),
    ("POST /hooks/in HTTP/1.1\r\nHost: a\r\n\r\n{}", "a whole HTTP request"),
    ("payload=%7B%7D", "a form"),
    ("@failed.json", "the name of a file"),
    ('{"message": "[INFO] cut short', "line 1"),
])
def test_a_body_that_is_not_json_is_told_what_it_looks_like(tfbell, tmp_path, body, what):
    (tmp_path / "tfbell.yaml").write_text(
        "{sources: {in: {type: tfc, insecure: true}}, destinations: {out: {type: stdout}},"
        " rules: [{to: out}]}")
    assert what in tfbell("explain", "-c", "tfbell.yaml", "-", stdin=body, expect=1).stderr


# kubernetes


def cluster_event(reason, kind, name, type="Warning", count=1):
    return {"metadata": {"name": f"{name}.17a", "uid": f"{reason}-{name}"}, "reason": reason,
            "type": type, "count": count, "message": "quota exceeded", "lastTimestamp": tfc.ago(),
            "involvedObject": {"kind": kind, "namespace": "infra", "name": name}}


@pytest.mark.parametrize("kind, trouble, type, health", [
    ("ConfigMap", "FailedToScaleUpGroup", "Warning", "ScaledUpGroup"),
    ("Pod", "NotTriggerScaleUp", "Normal", "Scheduled"),
    ("SQLInstance", "UpdateFailed", "Warning", "UpToDate"),
    ("Workspace", "ReconcileWorkspace", "Warning", "ReconcileWorkspace"),
    ("Certificate", "Failed", "Warning", "Issued"),
])
def test_a_healthy_event_resolves_its_own_objects_page(gateway, pagerduty, kind, trouble, type,
                                                       health):
    source = {"type": "kubernetes", "resolved_by": ["Issued"]}
    bell = gateway(rules(source, pagerduty, kind="cluster.warning"))
    post(bell, [cluster_event(trouble, kind, name, type) for name in ("mended", "broken")])
    pagerduty.wait(2)
    post(bell, cluster_event("Pulling", kind, "broken", "Normal"))
    post(bell, cluster_event(health, kind, "mended", "Normal"))
    pagerduty.wait(3)
    (standing,) = pagerduty.alerts.values()
    assert "infra/broken" in standing.text


def test_a_warning_that_comes_after_its_recovery_pages_nobody(gateway, pagerduty, store):
    bell = gateway(rules({"type": "kubernetes"}, pagerduty, kind="cluster.warning"))
    for name, reason, type, minutes_ago in [
        ("mended", "Reconcile", "Normal", 5), ("mended", "Reconcile", "Warning", 6),
        ("broken-again", "Reconcile", "Normal", 5), ("broken-again", "Reconcile", "Warning", 4),
        ("unrelated", "Pulling", "Normal", 5), ("unrelated", "Reconcile", "Warning", 6),
    ]:
        at = time.strftime("%FT%TZ", time.gmtime(time.time() - 60 * minutes_ago))
        post(bell, {**cluster_event(reason, "Workspace", name, type), "lastTimestamp": at})
    bell.wait_for_log("accepted", count=6)
    assert [line.to for line in bell.logged("accepted", kind="cluster.warning")] == [
        [], ["out"], ["out"]]


def test_a_watch_of_the_newer_api_is_read(gateway, webhook):
    bell = gateway(rules({"type": "kubernetes"}, webhook, **{"labels.component": "kubelet"}))

    def watched(type, name):
        event = cluster_event("FailedMount", "Pod", name)
        event.update(regarding=event.pop("involvedObject"),
                     deprecatedSource={"component": "kubelet"})
        return json.dumps({"type": type, "object": event})

    assert post(bell, watched("DELETED", "expired")).json == NOTHING
    assert post(bell, {"type": "BOOKMARK", "object": {"metadata": {}}}).json == NOTHING
    assert post(bell, watched("ADDED", "a") + watched("MODIFIED", "b")).json["accepted"] == 2
    webhook.wait(2)
    assert sorted(event["labels"]["object"] for event in webhook.events) == ["a", "b"]


def test_trouble_in_the_second_of_a_pods_scheduling_is_not_over(gateway, pagerduty):
    bell = gateway(rules({"type": "kubernetes"}, pagerduty, kind="cluster.warning"))
    second = time.strftime("%FT%T", time.gmtime(time.time() - 60))
    for name, order in ("in-order", 1), ("reversed", -1):
        post(bell, [{**cluster_event("Scheduled", "Pod", name, "Normal"), "lastTimestamp": None,
                     "eventTime": f"{second}.400000Z"},
                    {**cluster_event("FailedMount", "Pod", name), "lastTimestamp": f"{second}Z"},
                    ][::order])
    post(bell, cluster_event("FailedMount", "Pod", "last"))
    pagerduty.wait(3)
    assert len(pagerduty.alerts) == 3


@pytest.mark.long
def test_8000_repeats_of_a_failure_are_one_message(gateway, webhook):
    bell = gateway(rules({"type": "kubernetes"}, webhook, kind="cluster.warning"))
    for start in range(0, 8000, 500):
        lines = [json.dumps(cluster_event("UpdateFailed", "SQLInstance", "db", count=count + 1))
                 for count in range(start, start + 500)]
        assert post(bell, "\n".join(lines)).json["accepted"] == 500
    post(bell, cluster_event("UpToDate", "SQLInstance", "db", "Normal"))
    webhook.wait_for("UpToDate")
    assert webhook.kinds == ["cluster.warning", "cluster.normal"]


def test_a_broken_record_costs_only_itself(gateway, webhook):
    bell = gateway(rules({"type": "kubernetes"}, webhook))
    good = json.dumps(cluster_event("BackOff", "Pod", "api"))
    post(bell, good, {}, expect=401)
    assert post(bell, f'{{"reason": "cut\n{good}\n', query="?cluster=eu").json["accepted"] == 1
    assert webhook.wait()[0]["data"]["labels"]["cluster"] == "eu"
    assert "1 of 2" in bell.wait_for_log("accepted in part")["reason"]


# infra_manager


def push(code=0, project="shop", service="config.googleapis.com"):
    entry = {
        "insertId": tfc.new_id("entry"), "timestamp": tfc.ago(), "operation": {"last": True},
        "protoPayload": {
            "serviceName": service, "status": {"code": code} if code else {},
            "methodName": "google.cloud.config.v1.Config.UpdateDeployment",
            "resourceName": f"projects/{project}/locations/europe-west1/deployments/vpc"}}
    return {"subscription": "projects/shop/subscriptions/tfbell",
            "message": {"messageId": "1", "data": base64.b64encode(encode(entry)).decode()}}


def test_a_deployment_resolves_only_its_own_projects_page(gateway, pagerduty):
    bell = gateway(rules({"type": "infra_manager"}, pagerduty, kind="deployment.failed"))
    post(bell, push(10), {}, "?token=guess", expect=401)
    for body in push(10, "shop"), push(10, "warehouse"), push(0, "shop"):
        post(bell, body, {}, f"?token={SECRET}")
    pagerduty.wait(3)
    (standing,) = pagerduty.alerts.values()
    assert "warehouse" in standing.text
    bell.stop()
    assert "guess" not in bell.stderr and SECRET not in bell.stderr


def test_a_useless_push_is_acknowledged(gateway, webhook):
    bell = gateway(rules({"type": "infra_manager"}, webhook))
    answer = post(bell, push(service="storage.googleapis.com"), {}, f"?token={SECRET}").json
    assert "another service" in answer.pop("ignored") and answer == NOTHING


AUDIENCE = "https://tfbell.example.com/hooks/in"
EMAIL = "pusher@shop.example.com"


def openssl(*arguments, stdin=b""):
    return subprocess.run(["openssl", *arguments], input=stdin, capture_output=True,
                          check=True).stdout


def base64url(value):
    return base64.urlsafe_b64encode(encode(value)).rstrip(b"=").decode()


class Key:
    def __init__(self, directory, name):
        self.name, self.path = name, directory / name
        openssl("genrsa", "-out", self.path, "2048")
        modulus = openssl("rsa", "-in", self.path, "-noout", "-modulus").decode().split("=")[1]
        self.public = {"kty": "RSA", "kid": name, "e": "AQAB",
                       "n": base64url(bytes.fromhex(modulus))}

    def headers(self, alg="RS256", kid=None, **claims):
        now = int(time.time())
        claims = {"iss": "https://accounts.google.com", "aud": AUDIENCE, "iat": now,
                  "exp": now + 3600, "email": EMAIL, "email_verified": True, **claims}
        signed = f"{base64url({'alg': alg, 'kid': kid or self.name})}.{base64url(claims)}"
        signature = openssl("dgst", "-sha256", "-sign", self.path, stdin=signed.encode())
        return {"Authorization": f"Bearer {signed}.{base64url(signature)}"}


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    directory = tmp_path_factory.mktemp("keys")
    return Key(directory, "current"), Key(directory, "next")


@pytest.fixture
def issuer(own, keys):
    server = own(StandIn())
    server.always(Reply(200, {"keys": [keys[0].public]}))
    return server


@pytest.fixture
def oidc_bell(gateway, webhook, issuer):
    config = rules({"type": "infra_manager",
                    "oidc": {"audience": AUDIENCE, "email": EMAIL, "jwks_url": issuer.url}},
                   webhook)
    del config["sources"]["in"]["secret"]
    return gateway(config)


def test_pushes_share_one_fetch_of_the_keys(oidc_bell, issuer, keys, webhook):
    headers = keys[0].headers()
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: post(oidc_bell, push(10, f"p{n}"), headers), range(8)))
    assert len(webhook.wait(8)) == 8 and len(issuer.requests) == 1


def test_every_claim_of_a_token_is_checked(oidc_bell, keys):
    key, stranger = keys
    for headers, cause in [
        ({}, "missing"),
        (BEARER, "no OIDC token"),
        (key.headers(alg="none"), "RS256"),
        (key.headers(iss="https://issuer.example.com"), "issuer"),
        (key.headers(aud="https://other.example.com"), "audience"),
        (key.headers(exp=int(time.time()) - 3600), "expired"),
        (key.headers(exp=None), "expired"),
        (key.headers(iat=int(time.time()) + 3600), "not valid yet"),
        (key.headers(email="other@shop.example.com"), "oidc.email"),
        (key.headers(email_verified=False), "not verified"),
        (stranger.headers(kid=key.name), "signature is wrong"),
        (stranger.headers(), "does not publish"),
    ]:
        assert cause in post(oidc_bell, push(), headers, "?token=", expect=401).json["error"]


def status_of(bell, headers):
    return bell.request("POST", "/hooks/in", push(), headers).status


def test_a_new_key_is_fetched_but_not_for_every_request(oidc_bell, issuer, keys):
    post(oidc_bell, push(), keys[0].headers())
    issuer.always(Reply(200, {"keys": [key.public for key in keys]}))
    headers = keys[1].headers()
    eventually(lambda: status_of(oidc_bell, headers) == 200, "the new key to be accepted")
    unknown = keys[0].headers(kid="unknown")
    assert {status_of(oidc_bell, unknown) for _ in range(30)} == {401}
    assert len(issuer.requests) < 10


def test_a_push_is_deferred_while_the_keys_cannot_be_had(oidc_bell, issuer, keys):
    issuer.script(500)
    headers = keys[0].headers()
    assert post(oidc_bell, push(), headers, expect=503).headers["Retry-After"]
    assert "500" in oidc_bell.wait_for_log("refused", status=503)["detail"]
    eventually(lambda: status_of(oidc_bell, headers) == 200, "the keys to be fetched")
