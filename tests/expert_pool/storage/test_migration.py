"""The released format 1, from the fixture that it wrote."""

import json
import lzma
from pathlib import Path

import msgspec
import pytest

from expert_pool import Classifier, Decision, Document, Outcome
from expert_pool.errors import UnavailableError
from expert_pool.examples.example import Example
from expert_pool.storage import layout, migration
from expert_pool.storage.archive import import_model
from expert_pool.storage.follower import Follower
from expert_pool.storage.redis_store import RedisStore
from expert_pool.storage.sqlite_store import SqliteStore
from tests.expert_pool.storage.writing import contents, copy_of, load, tamper, writing
from tests.stories import stories

FORMAT_1 = Path(__file__).parent / "format_1"
EXPECTED = json.loads((FORMAT_1 / "expected.json").read_text())


def unpacked(name, folder):
    (folder / name).write_bytes(lzma.decompress((FORMAT_1 / f"{name}.xz").read_bytes()))
    return folder / name


@pytest.fixture(params=["sqlite", "redis", "export"])
def store(request, tmp_path, model_name):
    if request.param == "export":
        store = SqliteStore(tmp_path / "state.sqlite", "default")
        import_model(store, unpacked("model.export", tmp_path), False, 5)
        return store
    store = SqliteStore(unpacked("state.sqlite", tmp_path), "default")
    if request.param == "redis":
        hashes, store = copy_of(store), RedisStore(request.getfixturevalue("redis_url"), model_name)
        tamper(store, hashes)
    return store


def check_whole(model):
    assert (model.pool.digest(), model.documents_learned) == (
        EXPECTED["pool_digest"],
        EXPECTED["documents_learned"],
    )
    predictions = model.classify(msgspec.convert(EXPECTED["probes"], list[Document]), all_scores=True)
    for prediction, scores in zip(predictions, EXPECTED["scores"], strict=True):
        assert prediction.scores == pytest.approx(scores, abs=1e-4)
    assert all(model.rules().values())
    [corrected] = model.classify(stories(1, 3), explain=True)
    assert "earlier-correction" in corrected.explanation["oil"].log_odds


def test_it_opens_whole_and_goes_on_learning(store):
    follower = Follower(store, Decision())
    check_whole(follower.model)
    before = contents(load(store))
    with writing(store) as writer:
        writer.learn([])
        assert (store.get(layout.ROOT, [b"format"]), store.count("precedents")) == ([b"2"], 0)
        assert contents(load(store)) == before
        follower.catch_up()
        check_whole(follower.model)
        records = [msgspec.convert(EXPECTED["learned"], Document), Document(text="something new", labels=[])]
        assert writer.model.learn(records) == [Outcome.DUPLICATE, Outcome.LEARNED]


def test_the_library_loads_it(tmp_path):
    check_whole(Classifier.load(unpacked("model.export", tmp_path)))


def test_a_crash_at_any_write_of_the_migration_loses_nothing(store, monkeypatch):
    write, writes_left = store.write, 0

    def crashing(*arguments, **options):
        nonlocal writes_left
        if (writes_left := writes_left - 1) < 0:
            raise UnavailableError("crashed")
        write(*arguments, **options)

    before, crashes = contents(load(store)), 0
    monkeypatch.setattr(store, "write", crashing)
    while True:
        writes_left = crashes
        try:
            with writing(store) as writer:
                writer.learn([])
            break
        except UnavailableError:
            crashes += 1
            assert contents(load(store)) == before
            check_whole(Follower(store, Decision()).model)
    assert (crashes > 1, contents(load(store))) == (True, before)


def test_a_label_that_was_removed_stays_a_no():
    row = msgspec.msgpack.encode([7, -1, [~4, ~1, 2], "id", "", None, 0.0, b"", "title", "text", None])
    example = msgspec.msgpack.decode(migration.upgrade_rows("window", {b"key": row})[b"key"], type=Example)
    assert (example.yes, example.no, example.text) == ((2,), (1, 4), "text")
