"""A Redis at maxmemory refuses what grows the model, and takes what shrinks it."""

from contextlib import closing

import pytest

from expert_pool import Classifier, Forget
from expert_pool.errors import UnavailableError
from expert_pool.storage.layout import read_root
from expert_pool.storage.redis_store import RedisStore
from tests.expert_pool.storage.writing import contents, load, writing
from tests.redis_setups import client_of
from tests.stories import at_random, stories
from worker.local.redis_server import LocalRedis

LEARNED = at_random(stories(2000))


@pytest.fixture
def server(running, tmp_path):
    with running(LocalRedis(tmp_path / "redis")) as server:
        yield server


@pytest.fixture
def store(server):
    with closing(RedisStore(server.url, "default")) as store, client_of(server) as admin:
        with writing(store) as writer:
            writer.learn(LEARNED)
        admin.config_set("maxmemory", 1)
        yield store


def stored_bytes(store):
    return sum(len(value) for name in ("pages", "changes") for _, value in store.scan(name))


def test_forget_and_rebuild_go_through_a_live_learner(server, store, cli, live_worker):
    with live_worker(["learner"], redis=server.url):
        assert "is live" in cli("forget", LEARNED[0].id, "--redis", server.url).output
        cli("rebuild", "--redis", server.url)
    assert (load(store).documents_learned, load(store).pool.generation) == (1999, 1)


def test_a_lower_bound_gives_the_memory_back_at_once(store):
    before = stored_bytes(store)
    with writing(store) as writer, pytest.raises(UnavailableError, match="lower --pool-megabytes"):
        writer.learn(stories(1, 5000))
    with writing(store, pool_megabytes=1) as writer:
        writer.learn(stories(1, 5000))
    assert stored_bytes(store) < before / 3
    assert contents(load(store)) == contents(writer.model)


def test_a_rebuild_gets_past_labels_that_do_not_fit(server, store, cli):
    cli("send", "--redis", server.url, records=at_random(stories(1500, 5000)))
    cli("rebuild", "--redis", server.url)
    assert (load(store).documents_learned, load(store).pool.generation) == (3500, 1)


def test_a_learner_may_read_past_what_cannot_be_stored_to_what_shrinks_the_model(store):
    with writing(store) as writer:
        writer.model.learn(at_random(stories(100, 5000)))
        assert writer.journal.is_waiting_for_room()
        writer.model.learn([Forget(id=story.id) for story in LEARNED])
        assert not writer.journal.is_waiting_for_room()
        writer.learn([])
    assert contents(load(store)) == contents(writer.model)


def test_only_a_smaller_model_is_imported(server, store, cli, tmp_path):
    for documents, status, kept in [(2500, 1, 2000), (100, 0, 100)]:
        model = Classifier()
        model.learn(at_random(stories(documents)))
        model.save(tmp_path / "model")
        cli("import", tmp_path / "model", "--replace", "--redis", server.url, status=status)
        assert read_root(store)[0].summary.documents_learned == kept
