"""What the gateway says about the Redis that it is given."""

import re

import pytest

from harness import Redis, eventually, tfc


def everything_to(webhook):
    return {"destinations": {"out": webhook.destination()}, "rules": [{"to": "out"}]}


@pytest.mark.parametrize("arguments, cause", [
    (["--appendonly", "no"], "appendonly is off"),
    (["--maxmemory-policy", "allkeys-lru"], "maxmemory-policy is allkeys-*"),
    (["--rename-command", "INFO", ""], "INFO is refused, so its settings are unknown"),
])
def test_a_redis_that_may_lose_data_is_used_with_a_warning(gateway, own, tmp_path, webhook,
                                                           arguments, cause):
    bell = gateway(everything_to(webhook), redis=own(Redis(tmp_path / "redis", *arguments)).start())
    bell.wait_for_log("redis is not durable", cause=cause)
    bell.post(tfc.run("errored", "network"))
    webhook.wait(1)
    assert not bell.logged("redis out of reach")


def test_a_managed_redis_with_a_replica_draws_no_warning(gateway, own, tmp_path, webhook):
    managed = ["--appendonly", "no", "--maxmemory-policy", "volatile-lru",
               "--repl-diskless-sync-delay", "0"]
    master = own(Redis(tmp_path / "master", *managed)).start()
    own(Redis(tmp_path / "replica", "--replicaof", "127.0.0.1", str(master.port))).start()
    eventually(lambda: master.call("SET", "other", "1") and
               re.search(rb"state=online,offset=[1-9]", master.call("INFO")), "the replica")
    bell = gateway(everything_to(webhook), redis=master)
    bell.wait_for_log("redis reachable")
    bell.stop()
    assert not bell.logged("redis is not durable")


def test_an_outage_is_logged_once_and_without_the_password(gateway, own, tmp_path, webhook):
    redis = own(Redis(tmp_path / "redis", password="correct-horse")).start()
    bell = gateway(everything_to(webhook), redis=redis)
    bell.wait_for_log("redis reachable")

    redis.kill()
    for workspace in ["network", "database", "cluster"]:
        bell.post(tfc.run("errored", workspace))
    webhook.wait(3)
    redis.start()
    bell.wait_for_log("redis reachable", count=2)

    assert len(bell.logged("redis out of reach")) == 1
    assert not bell.logged("redis is not durable")
    assert not bell.logged("redis lost data")
    assert "correct-horse" not in bell.stderr

    eventually(lambda: "vreplica/" in str(redis.call("HKEYS", "tfbell:{store}:records")),
               "the token by which it notices a loss")
    redis.flush()
    bell.wait_for_log("redis lost data")


def test_a_new_password_needs_no_restart_and_a_new_server_does(gateway, own, tmp_path, webhook,
                                                               port):
    redis = own(Redis(tmp_path / "redis", password="old-horse")).start()
    bell = gateway(everything_to(webhook), files={"password": "old-horse"},
                   redis=redis.url.replace("old-horse", "${file:password}"))
    bell.wait_for_log("redis reachable")
    redis.password = "new-horse"
    redis.restart()
    bell.wait_for_log("redis out of reach")

    bell.write_file("password", "new-horse")
    bell.wait_for_log("redis reachable", count=2)
    bell.post(tfc.run("errored"))
    assert "spooled" not in bell.wait_for_log("accepted")
    assert not bell.logged("a change needs a restart")

    bell.reload({**everything_to(webhook), "redis": f"redis://:other-horse@127.0.0.1:{port}"})
    bell.wait_for_log("a change needs a restart", key="redis")
    assert "horse" not in bell.stderr
