import pytest
from msgspec.structs import replace

from expert_pool import Decision
from expert_pool.errors import ExpertPoolError
from expert_pool.storage import layout, versions
from expert_pool.storage.follower import Follower
from expert_pool.storage.sqlite_store import SqliteStore
from expert_pool.training import train
from expert_pool.version_info import Comparison
from tests.expert_pool.storage.writing import tamper, writing
from tests.stories import stories


@pytest.fixture
def store(tmp_path):
    return SqliteStore(tmp_path / "state.sqlite", "test")


@pytest.fixture
def version(store):
    with writing(store) as writer:
        writer.learn(stories(60))
    return train(writer.model)


def worse(version):
    return replace(version, info=replace(version.info, comparison=Comparison(100, 0.2, 0.9, True)))


def live_number(follower):
    follower.catch_up()
    return follower.model.classify(stories(1))[0].model_version


def test_a_follower_swaps_to_whichever_version_is_live(store, version):
    follower = Follower(store, Decision())
    assert live_number(follower) == 0
    for number in (1, 2):
        versions.publish(store, version, number)
        assert live_number(follower) == number
    versions.roll_back(store, None)
    assert live_number(follower) == 1
    assert "rollback --release" in versions.describe_newest(versions.publish(store, version, 3))
    assert live_number(follower) == 1
    versions.release(store)
    assert (live_number(follower), follower.reloads) == (3, 0)


def test_a_clearly_worse_version_is_held_back_and_reported(store, version):
    versions.publish(store, version, 1)
    catalog = versions.publish(store, worse(version), 2)
    assert catalog.live == 1
    assert "held back: its F1 is 0.200 against the live version's 0.900" in versions.describe_newest(catalog)
    assert versions.publish(store, version, 3).live == 3
    assert versions.roll_back(store, None).live == 1
    assert versions.roll_back(store, 2).live == 2


def test_a_slow_retrain_does_not_replace_one_that_saw_more(store, version):
    versions.publish(store, version, 60)
    assert versions.publish(store, version, 30).live == 1
    versions.roll_back(store, 2)
    assert versions.release(store).live == 1


def test_old_versions_are_trimmed_but_never_the_live_one(store, version):
    for revision in range(3):
        versions.publish(store, version, revision)
    versions.roll_back(store, None)
    for revision in range(3, 12):
        catalog = versions.publish(store, version, revision)
    kept = [1, 2, 8, 9, 10, 11, 12]
    assert [entry.info.number for entry in catalog.entries] == kept
    assert sorted(int(number) for number, _ in store.scan(layout.VERSIONS)) == kept
    with pytest.raises(ExpertPoolError, match="no version 3"):
        versions.roll_back(store, 3)


def test_versions_from_before_a_revision_are_dropped_but_never_the_live_one(store, version):
    for revision in (10, 20, 30, 40):
        versions.publish(store, version, revision)
    versions.roll_back(store, 2)
    assert [entry.info.number for entry in versions.drop_versions_before(store, 40).entries] == [2, 4]
    assert sorted(dict(store.scan(layout.VERSIONS))) == [b"2", b"4"]


def test_a_lost_version_is_a_loud_failure(store, version):
    versions.publish(store, version, 1)
    tamper(store, {layout.VERSIONS: {b"1": None}})
    with pytest.raises(layout.DamagedModelError, match="version 1 is missing"):
        Follower(store, Decision())
