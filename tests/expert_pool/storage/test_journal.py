import random

import pytest
from msgspec.structs import replace

from expert_pool import Decision, Forget, Rebuild, RenameLabel
from expert_pool.errors import ExpertPoolError, UnavailableError
from expert_pool.storage import decoding, layout
from expert_pool.storage.follower import Follower
from expert_pool.storage.journal import SEGMENTS_FOR_FOLLOWERS
from expert_pool.storage.layout import DamagedModelError
from expert_pool.storage.lease import LEARNER, Lease
from expert_pool.storage.redis_store import RedisStore
from expert_pool.storage.sqlite_store import SqliteStore
from expert_pool.storage.store import FencedError
from tests.expert_pool.storage.writing import contents, copy_of, load, put_back, tamper, writing
from tests.stories import at_random, stories


@pytest.fixture
def store(tmp_path):
    return SqliteStore(tmp_path / "state.sqlite", "test")


@pytest.fixture(params=["sqlite", "redis"])
def either_store(request, store, model_name):
    return (
        store if request.param == "sqlite" else RedisStore(request.getfixturevalue("redis_url"), model_name)
    )


def mixed_batches(seed):
    chance, start = random.Random(seed), 0
    for turn in range(40):
        size = chance.choice([1, 5, 400])
        batch = stories(size, start)
        start += size
        [earlier] = stories(1, chance.randrange(start))
        batch.append(chance.choice([earlier, replace(earlier, labels=["other"]), Forget(id=earlier.id)]))
        yield batch + {15: [Rebuild()], 25: [RenameLabel("oil", "energy")]}.get(turn, [])


def test_restarts_and_followers_agree_with_an_undisturbed_model(either_store, tmp_path):
    bounds = {"pool_megabytes": 1, "window_documents": 500, "remembered_ids": 1000}
    follower = Follower(either_store, Decision())
    batches = list(mixed_batches(seed=1))
    with writing(SqliteStore(tmp_path / "other.sqlite", "test"), **bounds) as undisturbed:
        for record in (record for batch in batches for record in batch if hasattr(record, "labeled_at")):
            record.labeled_at = 1.0
        for start in range(0, len(batches), 8):
            with writing(either_store, **bounds) as writer:
                for batch in batches[start : start + 8]:
                    writer.learn(batch)
                    undisturbed.model.learn(batch)
                    follower.catch_up()
            assert follower.model.pool.digest() == undisturbed.model.pool.digest()
    assert contents(load(either_store))[:3] == contents(undisturbed.model)[:3]
    assert contents(load(either_store)) == contents(writer.model)
    assert follower.reloads == 1  # For the rebuild.


def test_bytes_written_for_a_label_do_not_grow_with_the_pool(redis_url, model_name):
    def bytes_per_label(documents):
        store = RedisStore(redis_url, f"{model_name}-{documents}")
        noisy = at_random(stories(documents + 600))
        with writing(store) as writer:
            writer.learn(noisy[:documents])
            phrases = writer.model.pool.phrase_count
            return phrases, sum(writer.learn([story]) for story in noisy[documents:]) / 600

    (small_pool, small), (large_pool, large) = bytes_per_label(1_000), bytes_per_label(12_000)
    assert large_pool > 10 * small_pool
    assert large < 1.15 * small


def test_the_store_stays_within_a_few_times_the_pool(store):
    with writing(store, pool_megabytes=1) as writer:
        for turn in range(150):
            writer.learn(at_random(stories(40, 40 * turn)))
    stored = sum(len(value) for name in (layout.PAGES, layout.CHANGES) for _, value in store.scan(name))
    assert writer.journal.head.first > 50
    assert stored < 3 * sum(len(writer.model.pool.pack_page(page)) for page in range(1024))


@pytest.mark.parametrize("overtake_at", ["pages", "window"])
def test_a_read_that_the_learner_overtakes_is_of_one_checkpoint(store, monkeypatch, overtake_at):
    with writing(store, window_documents=100) as writer:
        writer.learn(stories(300))
        scan = store.scan

        def scan_half_before_half_after(name):
            before = dict(scan(name))
            if name == overtake_at:
                for turn in range(3):
                    writer.learn(stories(100, 300 + 100 * turn))
            after = dict(scan(name))
            return [
                (key, rows[key]) for key in before | after if key in (rows := (before, after)[key[-1] % 2])
            ]

        monkeypatch.setattr(store, "scan", scan_half_before_half_after)
        loaded = load(store)
    assert loaded.documents_learned == 600
    assert contents(loaded) == contents(writer.model)


def test_a_load_outlasts_the_segments_that_it_began_with(store, monkeypatch):
    monkeypatch.setattr(decoding, "_BATCH_FIELDS", 20)
    with writing(store, pool_megabytes=1, window_documents=100) as writer:
        writer.learn(at_random(stories(300)))
        scan = store.scan

        def scan_beside_a_busy_learner(name):
            for place, field in enumerate(scan(name)):
                if place % 20 == 0:
                    writer.learn(at_random(stories(20, 1000 * writer.journal.head.last)))
                yield field

        monkeypatch.setattr(store, "scan", scan_beside_a_busy_learner)
        loaded = load(store)
    assert writer.journal.head.first > 10
    assert contents(loaded) == contents(writer.model)


def drafts(store):
    return sum(store.count(f"draft:{name}") for name in layout.HASHES)


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_rebuild_that_is_cut_short_leaves_the_old_model_and_no_drafts(either_store, monkeypatch, is_killed):
    store, write = either_store, either_store.write

    def write_until_the_window(lease, owner, sequence, changes, *more):
        if "draft:window" in changes or (is_killed and not changes):
            raise UnavailableError("cut short")
        write(lease, owner, sequence, changes, *more)

    with writing(store) as writer, monkeypatch.context() as patch:
        writer.learn(stories(60))
        before = copy_of(store)
        patch.setattr(store, "write", write_until_the_window)
        with pytest.raises(UnavailableError):
            writer.learn([Rebuild()])
    assert (copy_of(store), bool(drafts(store))) == (before, is_killed)
    with writing(store) as successor:
        assert not drafts(store)
        successor.learn([Rebuild()])
    assert (contents(load(store)), drafts(store)) == (contents(successor.model), 0)


def test_a_whole_model_is_written_in_small_pieces(store, monkeypatch):
    monkeypatch.setattr(decoding, "_BATCH_BYTES", 10_000)
    sizes, write = [], store.write

    def measured(lease, owner, sequence, changes, *more):
        sizes.append(sum(len(value or b"") for fields in changes.values() for value in fields.values()))
        write(lease, owner, sequence, changes, *more)

    with writing(store) as writer:
        writer.learn(at_random(stories(1000)))
        monkeypatch.setattr(store, "write", measured)
        writer.learn([Rebuild()])
    assert max(sizes) < 15_000 < sum(sizes) / 20


def test_a_follower_that_falls_off_the_feed_reloads(store):
    with writing(store) as writer:
        writer.learn(stories(10))
        follower = Follower(store, Decision())
        while writer.journal.head.first <= 2:
            writer.learn(stories(100, 100 * writer.journal.head.last))
        assert writer.journal.head.last > SEGMENTS_FOR_FOLLOWERS
    follower.catch_up()
    assert (follower.reloads, follower.model.pool.digest()) == (1, writer.model.pool.digest())


def test_a_store_that_goes_back_is_noticed_even_when_its_numbers_catch_up(store):
    with writing(store) as writer:
        writer.learn(stories(10))
        replica = copy_of(store)
        writer.learn(stories(10, 100))
        follower = Follower(store, Decision())
        writer.journal.verify()
        put_back(store, replica)
        with pytest.raises(FencedError):
            writer.journal.verify()
    with writing(store) as successor:
        successor.learn(stories(10, 200))
        successor.learn(stories(10, 300))
    follower.catch_up()
    assert follower.model.pool.digest() == successor.model.pool.digest()


def test_a_learner_whose_lease_has_passed_on_writes_nothing(store):
    with writing(store) as old:
        old.learn(stories(10))
        store.release(LEARNER, old.lease.owner)
        with Lease(store, LEARNER, 60) as new:
            assert new.try_to_take()
            before = copy_of(store)
            with pytest.raises(FencedError):
                old.learn(stories(10, 10))
    assert copy_of(store) == before


@pytest.mark.parametrize("name", [layout.ROOT, layout.PAGES, layout.CHANGES, "window", "ledger"])
@pytest.mark.parametrize("lost", ["one field", "the hash"])
def test_lost_keys_are_a_loud_failure(store, name, lost):
    with writing(store, window_documents=15) as writer:
        writer.learn(stories(10))
        writer.learn(stories(10, 10))
        keys = sorted(dict(store.scan(name)))
        tamper(store, {name: dict.fromkeys(keys[:1] if lost == "one field" else keys)})
        with pytest.raises(ExpertPoolError):
            writer.journal.verify()
    with pytest.raises(DamagedModelError, match="import --replace"):
        load(store)


def test_a_changed_byte_fails_its_checksum(store):
    with writing(store) as writer:
        writer.learn(stories(10))
    [segment] = store.get(layout.CHANGES, [b"1"])
    tamper(store, {layout.CHANGES: {b"1": segment[:99] + bytes([segment[99] ^ 1]) + segment[100:]}})
    with pytest.raises(DamagedModelError, match="checksum"):
        load(store)


def test_a_newer_format_is_refused(store):
    tamper(store, {layout.ROOT: {b"format": b"3", b"head": b"unknown to us"}})
    with pytest.raises(ExpertPoolError, match=r"format 3.*upgrade"):
        load(store)
