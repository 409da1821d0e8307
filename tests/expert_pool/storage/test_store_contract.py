"""What every Store must do: on SQLite, and on real Redis alone, behind Sentinel and in a Cluster."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from expert_pool.storage.redis_store import RedisStore
from expert_pool.storage.sqlite_store import SqliteStore
from expert_pool.storage.store import FencedError
from tests.redis_setups import SentinelPair, cluster, cluster_url
from tests.waiting import eventually

LONG = 600  # Seconds.
BRIEF = 0.001


@pytest.fixture(scope="module", params=["sqlite", "redis", "sentinel", "cluster"])
def backend(request, running, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "sqlite":
        yield SqliteStore, folder / "state.db"
    elif request.param == "redis":
        yield RedisStore, request.getfixturevalue("redis_url")
    elif request.param == "sentinel":
        with running(SentinelPair(folder)) as pair:
            yield RedisStore, pair.url
    else:
        with cluster(running, folder) as nodes:
            yield RedisStore, cluster_url(nodes)


@pytest.fixture
def connect(backend, model_name):
    adapter, place = backend
    with ExitStack() as stack:
        yield lambda model=model_name: stack.enter_context(closing(adapter(place, model)))


@pytest.fixture
def store(connect):
    """Ann holds its lease."""
    store = connect()
    assert store.acquire("learner", "ann", LONG)
    return store


def expire(store, owner):
    assert store.renew("learner", owner, BRIEF)
    eventually(lambda: store.holder("learner") is None)


def test_a_new_store_is_empty(connect):
    store = connect()
    assert store.get("hash", [b"a"]) == [None]
    assert store.get("hash", []) == list(store.scan("hash")) == []
    assert store.count("hash") == store.sequence("learner") == 0
    assert store.holder("learner") is store.recall("recent", b"a") is None


def test_a_write_sets_and_deletes_in_several_hashes(store, connect):
    store.write(
        "learner", "ann", 1, {"a": {b"\x00\xff": b"\x00", b"": b"", b"gone": b"1"}, "b": {b"x": b"1"}}
    )
    store.write("learner", "ann", 2, {"a": {b"gone": None, b"never": None}, "empty": {}, "b": {b"x": b"2"}})
    store.write("learner", "ann", 3, {})
    other = connect()
    assert dict(other.scan("a")) == {b"\x00\xff": b"\x00", b"": b""}
    assert other.get("a", [b"gone", b"", b"\x00\xff"]) == [None, b"", b"\x00"]
    assert other.get("b", [b"x"]) == [b"2"]
    assert (other.count("a"), other.sequence("learner")) == (2, 3)


def test_a_write_moves_whole_hashes_first_and_only_once(store):
    store.write(
        "learner", "ann", 1, {name: {name.encode(): b"1"} for name in ("new", "old", "litter", "emptied")}
    )
    moves = [("new", "old"), ("litter", None), ("absent", "emptied")]
    with pytest.raises(FencedError):
        store.write("learner", "bob", 2, {}, moves)
    assert store.count("new") == 1
    for _ in range(2):
        store.write("learner", "ann", 2, {"old": {b"after": b"2"}}, moves)
    assert dict(store.scan("old")) == {b"new": b"1", b"after": b"2"}
    assert [store.count(name) for name in ("new", "litter", "emptied")] == [0, 0, 0]
    assert not store.is_full()


@pytest.mark.parametrize(("fields", "size"), [(1000, 1), (1001, 1), (20_000, 8), (6, 2 << 20)])
def test_large_writes_come_back_whole(store, fields, size):
    entries = {b"%d" % n: bytes([n % 256]) * size for n in range(fields)}
    store.write("learner", "ann", 1, {"big": entries, "after": {b"a": b"1"}})
    assert dict(store.scan("big")) == entries
    store.write("learner", "ann", 2, {"big": dict.fromkeys(entries), "after": {b"b": b"2"}})
    assert (store.count("big"), store.count("after")) == (0, 2)


def test_a_scan_sees_every_lasting_field_while_others_come_and_go(store):
    lasting = {b"lasting %d" % n: b"x" * 100 for n in range(600)}
    store.write("learner", "ann", 1, {"hash": lasting})
    seen = set()
    for n, (field, _) in enumerate(store.scan("hash")):
        seen.add(field)
        if n < 40:
            passing = {b"%d %d" % (n, k): b"" for k in range(40)} | {b"%d 0" % (n - 1): None}
            store.write("learner", "ann", n + 2, {"hash": passing})
    assert seen >= lasting.keys()


def test_models_and_leases_are_apart(store, connect, model_name):
    store.write("learner", "ann", 1, {"hash": {b"a": b"1"}})
    store.remember("recent", {b"a": b"1"}, 10)
    other = connect(f"{model_name}-other")
    assert (other.count("hash"), other.recall("recent", b"a"), other.holder("learner")) == (0, None, None)
    assert store.acquire("trainer", "bob", LONG)
    store.write("trainer", "bob", 1, {"hash": {b"b": b"2"}})
    assert store.count("hash") == 2


def test_a_lease_has_one_holder_until_it_is_released(store):
    assert not store.acquire("learner", "bob", LONG)
    assert not store.renew("learner", "bob", LONG)
    store.release("learner", "bob")
    assert store.acquire("learner", "ann", LONG)
    assert store.holder("learner") == "ann"
    store.release("learner", "ann")
    assert store.holder("learner") is None
    assert not store.renew("learner", "ann", LONG)
    with pytest.raises(FencedError):
        store.write("learner", "ann", 1, {})
    assert store.acquire("learner", "bob", LONG)


def test_an_expired_lease_that_nobody_took_is_still_good(store):
    expire(store, "ann")
    store.write("learner", "ann", 1, {})
    assert store.renew("learner", "ann", LONG)
    assert store.holder("learner") == "ann"


def test_an_owner_whose_lease_has_passed_on_can_neither_write_nor_renew(store):
    store.write("learner", "ann", 1, {"hash": {b"a": b"first"}})
    expire(store, "ann")
    assert store.acquire("learner", "bob", LONG)
    expire(store, "bob")
    assert not store.renew("learner", "ann", LONG)
    for sequence in (1, 2):
        with pytest.raises(FencedError):
            store.write("learner", "ann", sequence, {"hash": {b"a": b"stale", b"b": b"stale"}})
    assert dict(store.scan("hash")) == {b"a": b"first"}
    assert store.sequence("learner") == 1


@pytest.mark.parametrize("sequence", [0, 1, 4])
def test_only_the_next_sequence_number_is_taken(store, sequence):
    store.write("learner", "ann", 1, {})
    store.write("learner", "ann", 2, {})
    with pytest.raises(FencedError):
        store.write("learner", "ann", sequence, {"hash": {b"a": b"1"}})
    assert (store.count("hash"), store.sequence("learner")) == (0, 2)


def test_a_write_may_be_repeated_but_only_by_its_writer(store):
    for _ in range(2):
        store.write("learner", "ann", 1, {"hash": {b"a": b"1"}})
    store.release("learner", "ann")
    assert store.acquire("learner", "bob", LONG)
    with pytest.raises(FencedError):
        store.write("learner", "bob", 1, {"hash": {b"a": b"2"}})
    assert (store.get("hash", [b"a"]), store.sequence("learner")) == ([b"1"], 1)


def test_of_many_who_ask_at_once_one_gets_the_lease(connect):
    stores = [connect() for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(lambda store: store.acquire("learner", str(id(store)), LONG), stores)) == 1


def test_a_reader_never_sees_half_a_write(store):
    fields = [b"%d" % n for n in range(50)]

    def write():
        for n in range(1, 100):
            store.write("learner", "ann", n, {"hash": dict.fromkeys(fields, b"%d" % n)})

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        while not writing.done():
            assert len(set(store.get("hash", fields))) == 1
        writing.result()


@pytest.mark.parametrize("batch", [1, 7, 95])
def test_a_capped_map_keeps_the_newest_entries_and_no_more_than_twice_the_limit(connect, batch):
    store = connect()
    for start in range(0, 95, batch):
        store.remember("recent", {b"%d" % n: b"old" for n in range(start, min(start + batch, 95))}, 10)
    kept = {n for n in range(95) if store.recall("recent", b"%d" % n)}
    assert set(range(85, 95)) <= kept <= set(range(75, 95))
    store.remember("recent", {b"86": b"new"}, 10)
    store.remember("recent", {}, 10)
    assert store.recall("recent", b"86") == b"new"
