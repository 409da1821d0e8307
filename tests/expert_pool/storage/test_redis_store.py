"""What only Redis can do to a store: fill up, evict, restart, fail over, and ask for credentials."""

import re
from contextlib import ExitStack, closing
from pathlib import Path
from urllib.parse import quote

import pytest

from expert_pool.errors import ExpertPoolError, UnavailableError
from expert_pool.storage.redis_address import RedisAddress
from expert_pool.storage.redis_store import RedisStore
from expert_pool.storage.store import FencedError
from tests.certificates import KEY_PASSWORD
from tests.redis_setups import SERVICE, SentinelPair, client_of, cluster, cluster_url
from tests.waiting import eventually
from worker.local.redis_server import LocalRedis
from worker.local.server import HOST, free_port

LONG = 600  # Seconds.
PASSWORD = "s3cret/#?@:%"
QUOTED = quote(PASSWORD, safe="")


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def connect(stack):
    return lambda url, model="news": stack.enter_context(closing(RedisStore(url, model)))


@pytest.fixture
def server(stack, running, tmp_path):
    return stack.enter_context(running(LocalRedis(tmp_path, "--appendfsync", "always")))


@pytest.fixture
def admin(stack, server):
    return stack.enter_context(client_of(server))


@pytest.fixture
def store(connect, server):
    store = connect(server.url)
    assert store.acquire("learner", "ann", LONG)
    store.write("learner", "ann", 1, {"hash": {b"a": b"1"}})
    return store


def use_every_operation(store):
    assert store.acquire("learner", "ann", LONG) and store.renew("learner", "ann", LONG)
    store.write(
        "learner", "ann", store.sequence("learner") + 1, {"hash": {b"a": b"1", b"b": None}}, [("other", None)]
    )
    assert not store.is_full()
    store.remember("recent", {b"a": b"1", b"b": b"2"}, 1)
    assert (dict(store.scan("hash")), store.count("hash")) == ({b"a": b"1"}, 1)
    assert (store.recall("recent", b"b"), store.holder("learner")) == (b"2", "ann")
    store.release("learner", "ann")


def lasting_error(action):
    """The message of an error that no retry would cure."""
    with pytest.raises(ExpertPoolError) as raised:
        action()
    assert not isinstance(raised.value, UnavailableError)
    assert "s3cret" not in str(raised.value)
    return str(raised.value)


def test_a_full_redis_refuses_a_write_whole_and_keeps_its_learner(store, admin):
    changes = {"hash": {b"a": None, b"b": b"2"}}  # Without care, a deletion lets the rest through.
    admin.config_set("maxmemory", 1)
    with pytest.raises(UnavailableError, match="raise its maxmemory"):
        store.write("learner", "ann", 2, changes)
    with pytest.raises(UnavailableError, match="raise its maxmemory"):
        store.remember("recent", {b"a": b"1"}, 200_000)
    assert store.is_full()
    assert store.renew("learner", "ann", LONG) and store.holder("learner") == "ann"
    assert (dict(store.scan("hash")), store.recall("recent", b"a")) == ({b"a": b"1"}, None)
    admin.config_set("maxmemory", 0)
    store.write("learner", "ann", 2, changes)
    assert dict(store.scan("hash")) == {b"b": b"2"}


def test_a_redis_that_would_evict_the_model_is_refused(store, admin):
    admin.config_set("maxmemory-policy", "allkeys-lru")
    store.write("learner", "ann", 2, {})  # With no limit, it evicts nothing.
    admin.config_set("maxmemory", "1gb")
    assert "allkeys-lru" in lasting_error(lambda: store.acquire("trainer", "bob", LONG))
    assert "noeviction" in lasting_error(lambda: store.write("learner", "ann", 3, {}))
    admin.config_set("maxmemory-policy", "volatile-lru")
    use_every_operation(store)
    assert {admin.ttl(key) for key in admin.scan_iter()} == {-1}


@pytest.mark.parametrize(
    ("spoiling", "reason"),
    [
        ("SET expert-pool:{news}:other text", "WRONGTYPE"),
        ("ACL SETUSER default -hdel", "HDEL"),
        ("ACL SETUSER default -rename", "RENAME"),
    ],
)
def test_a_write_that_would_fail_midway_does_not_begin(store, admin, spoiling, reason):
    admin.execute_command(*spoiling.split())
    changes = {"hash": {b"a": b"2"}, "other": {b"a": None}}
    assert reason in lasting_error(lambda: store.write("learner", "ann", 2, changes))
    assert (store.get("hash", [b"a"]), store.sequence("learner")) == ([b"1"], 1)


def test_a_store_outlives_a_restart(store, server):
    server.kill()
    with pytest.raises(UnavailableError, match=f"{HOST}:{server.port}"):
        store.write("learner", "ann", 2, {})
    server.start()
    store.write("learner", "ann", 2, {"hash": {b"b": b"2"}})
    assert dict(store.scan("hash")) == {b"a": b"1", b"b": b"2"}


def test_a_master_that_became_a_replica_is_dialled_afresh(store, admin):
    admin.replicaof(HOST, free_port())
    for attempt in (
        lambda: store.write("learner", "ann", 2, {}),
        lambda: store.renew("learner", "ann", LONG),
    ):
        with pytest.raises(UnavailableError):
            attempt()
    admin.replicaof("NO", "ONE")
    connections = admin.info("stats")["total_connections_received"]
    use_every_operation(store)
    assert admin.info("stats")["total_connections_received"] > connections


def test_a_redis_that_was_emptied_fences_its_learner(store, admin):
    admin.flushall()
    assert not store.renew("learner", "ann", LONG)
    with pytest.raises(FencedError):
        store.write("learner", "ann", 2, {})


def test_a_unix_socket_and_another_database(running, tmp_path_factory, connect):
    folder = tmp_path_factory.mktemp("s")
    with running(LocalRedis(folder, "--unixsocket", "s")) as server:
        use_every_operation(connect(f"unix://{folder}/s?db=3"))
        assert [connect(f"{server.url}/{db}").count("hash") for db in (0, 3)] == [0, 1]


@pytest.mark.parametrize("protocol", [2, 3])
def test_either_protocol_may_be_asked_for(server, admin, connect, protocol):
    use_every_operation(connect(f"{server.url}/1?protocol={protocol}"))
    assert [client["resp"] for client in admin.client_list() if client["db"] == "1"] == [str(protocol)]


def test_the_documented_acl_is_enough_and_keeps_a_user_to_its_model(server, admin, connect):
    page = (Path(__file__).parents[3] / "docs" / "connections.md").read_text()
    rule = re.search(r"^ACL SETUSER [^`]*", page, re.MULTILINE)[0]
    admin.execute_command(*rule.replace("PASSWORD", PASSWORD).split())
    admin.execute_command("ACL", "SETUSER", "default", "off")
    address = f"{HOST}:{server.port}"
    use_every_operation(connect(f"redis://expert-pool:{QUOTED}@{address}"))
    for url, model, expected in [
        (f"redis://expert-pool:{QUOTED}@{address}", "mail", "permission"),
        (f"redis://expert-pool:wrong-s3cret@{address}", "news", "refused the login"),
        (f"redis://{address}", "news", "refused the login"),
    ]:
        assert expected in lasting_error(lambda: connect(url, model).count("hash"))  # noqa: B023


def tls_options(certificates, port):
    files = {"cert": "server.pem", "key": "server.key", "ca-cert": "ca.pem"}
    return [
        "--tls-port",
        str(port),
        *(part for kind, name in files.items() for part in (f"--tls-{kind}-file", str(certificates / name))),
    ]


def tls_query(certificates, authority="ca.pem"):
    return (
        f"?ssl_ca_certs={certificates}/{authority}&ssl_certfile={certificates}/client.pem"
        f"&ssl_keyfile={certificates}/client-locked.key&ssl_password={KEY_PASSWORD}"
    )


def test_tls_checks_both_ends(running, tmp_path, certificates, connect):
    port = free_port()
    with running(LocalRedis(tmp_path, *tls_options(certificates, port))):
        use_every_operation(connect(f"rediss://{HOST}:{port}{tls_query(certificates)}"))
        for host, query, expected in [
            (HOST, tls_query(certificates, "other-ca.pem"), "is not trusted"),
            (HOST, "", "is not trusted"),
            ("localhost", tls_query(certificates), "Hostname mismatch"),
            (HOST, tls_query(certificates, "absent.pem"), "absent.pem"),
            (HOST, tls_query(certificates).rpartition("&")[0], "needs its password"),
        ]:
            assert expected in lasting_error(lambda: connect(f"rediss://{host}:{port}{query}").count("hash"))  # noqa: B023
        with pytest.raises(ExpertPoolError):
            connect(f"rediss://{HOST}:{port}?ssl_ca_certs={certificates}/ca.pem").count("hash")


def test_sentinel_and_cluster_over_tls(running, tmp_path, certificates, connect):
    master_port, sentinel_port, node_port = free_port(), free_port(), free_port()
    watching = ["--tls-replication", "yes", "--sentinel", "monitor", SERVICE, HOST, str(master_port), "1"]
    clustered = ["--tls-cluster", "yes", "--cluster-enabled", "yes", "--cluster-port", str(free_port())]
    clustered += ["--cluster-announce-ip", HOST]
    with (
        running(LocalRedis(tmp_path / "node", *tls_options(certificates, node_port), *clustered)) as node,
        running(LocalRedis(tmp_path / "master", *tls_options(certificates, master_port))),
        running(LocalRedis(tmp_path / "sentinel", *tls_options(certificates, sentinel_port), *watching)),
        client_of(node) as admin,
    ):
        admin.execute_command("CLUSTER ADDSLOTSRANGE", 0, 16383)
        query = f"{tls_query(certificates)}&protocol=2"
        use_every_operation(connect(f"rediss+sentinel://{HOST}:{sentinel_port}/{SERVICE}{query}"))
        eventually(lambda: admin.cluster("INFO")["cluster_state"] == "ok")
        use_every_operation(connect(f"rediss+cluster://{HOST}:{node_port}{query}"))


def test_after_a_failover_that_loses_a_write_the_next_is_fenced(running, tmp_path, connect):
    with running(SentinelPair(tmp_path, PASSWORD, "other-s3cret")) as pair:
        sentinels = f"{HOST}:{free_port()},{HOST}:{pair.sentinel.port}"  # The first is down.
        store = connect(f"redis+sentinel://:{QUOTED}@{sentinels}/{SERVICE}/2?sentinel_password=other-s3cret")
        assert store.acquire("learner", "ann", LONG)
        store.write("learner", "ann", 1, {"hash": {b"a": b"kept"}})
        eventually(lambda: connect(f"redis://:{QUOTED}@{HOST}:{pair.replica.port}/2").count("hash"))
        pair.cut_replication()
        store.write("learner", "ann", 2, {"hash": {b"a": b"lost"}})
        pair.fail_over()
        assert eventually(lambda: store.get("hash", [b"a"])) == [b"kept"]
        with pytest.raises(FencedError):
            store.write("learner", "ann", 3, {"hash": {b"b": b"built on what was lost"}})
        use_every_operation(store)


def test_a_model_keeps_to_one_shard_and_follows_it(running, tmp_path, connect):
    with cluster(running, tmp_path) as nodes, ExitStack() as stack:
        admins = {node: stack.enter_context(client_of(node)) for node in nodes}
        store = connect(cluster_url(nodes))
        use_every_operation(store)
        [home] = [node for node in nodes if admins[node].dbsize()]
        new_home = next(node for node in nodes if node is not home)
        assert "redis+cluster://" in lasting_error(lambda: connect(new_home.url).count("hash"))

        keys = admins[home].keys()
        slot = admins[home].cluster("KEYSLOT", keys[0])
        source, target = admins[home].cluster("MYID"), admins[new_home].cluster("MYID")
        eventually(
            lambda: (
                target in str(admins[home].cluster("NODES"))
                and source in str(admins[new_home].cluster("NODES"))
            )
        )
        admins[new_home].cluster("SETSLOT", slot, "IMPORTING", source)
        admins[home].cluster("SETSLOT", slot, "MIGRATING", target)
        admins[home].migrate(HOST, new_home.port, keys, 0, 60_000)
        for node in (new_home, home):
            admins[node].cluster("SETSLOT", slot, "NODE", target)
        use_every_operation(store)
        assert (store.sequence("learner"), admins[home].dbsize()) == (2, 0)

        new_home.kill()
        with pytest.raises(UnavailableError):
            store.count("hash")
        new_home.start()
        assert eventually(lambda: store.sequence("learner")) == 2


@pytest.mark.parametrize(
    "url",
    [
        "host:6379",
        "http://:s3cret@host",
        "redis://",
        "unix://",
        "unix://:my/s3cret@/run/redis.sock",
        "unix://user:12/s3cret@/run/redis.sock",
        "unix://:a@b/s3cret@/run/redis.sock",
        "unix://:my/s3cret?more@/run/redis.sock",
        "unix://:my/s3cret#more@/run/redis.sock",
        "redis://host?protocol=4",
        "redis://:s3cret/more@host",
        "redis://:12/s3cret@host",
        "redis://:s3cret#more@host",
        "redis://:12?s3cret@host",
        "redis://:s3cret",
        "redis://user:s3cret",
        "redis://one,two",
        "redis://host/name",
        "redis://host?s3cret=1",
        "redis://host?ssl_ca_certs=ca.pem",
        "redis+sentinel://:s3cret@host",
        "redis+cluster://:s3cret@host/1",
    ],
)
def test_a_bad_url_is_refused_without_quoting_it(url):
    assert "URL" in lasting_error(lambda: RedisAddress(url))


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("redis://user:s3cret@host:1/2", "host:1"),
        ("redis://[::1]:1/?password=s3cret", "[::1]:1"),
        ("rediss+sentinel://:s3cret@a,b:2/main/0?sentinel_password=s3cret", "a,b:2"),
        ("unix://:s3cret@/run/redis.sock", "/run/redis.sock"),
        ("unix:///run/redis@1/socket?password=s3cret", "/run/redis@1/socket"),
    ],
)
def test_an_address_prints_without_its_secrets(url, shown):
    assert str(RedisAddress(url)) == shown
