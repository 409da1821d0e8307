import json
import sqlite3
import threading
from contextlib import closing

import pytest
from msgspec.structs import replace

from expert_pool import Classifier, Document, Forget, Outcome, Rebuild
from expert_pool.errors import ExpertPoolError, InvalidRecordError, UnavailableError
from expert_pool.storage.layout import read_root
from expert_pool.storage.sqlite_store import SqliteStore
from producers.topics.seam import PositionLostError
from producers.topics.sqlite_topics import SqliteTopics
from producers.wire import encode
from tests.expert_pool.storage.writing import copy_of, load, put_back
from tests.redis_setups import client_of
from tests.stories import at_random, stories
from tests.waiting import eventually, take
from worker.connections import Connections
from worker.feedback.sending import Sender
from worker.local.redis_server import LocalRedis
from worker.roles import learner, learning
from worker.roles.service import Service
from worker.settings import Settings


def drain(state, **settings):
    with Connections(Settings(state=state, **settings)) as connections:
        learner.LearnerRole(connections).run(threading.Event(), until_idle=True)


def learned(connections):
    return read_root(connections.store)[0].summary.documents_learned


def digest_of(documents):
    model = Classifier()
    model.learn(documents)
    return model.pool.digest()


def test_unusable_records_become_dead_letters_and_the_rest_are_learned(connections, state):
    values = [
        b'{"text": "good", "labels": ["a"]}',
        b"{broken",
        None,
        b'{"text": "no labels"}',
        b'{"text": "x", "labels": []}',
    ]
    connections.topics.append(connections.names.labeled, [(b"key", value) for value in values])
    drain(state)
    letters = [
        json.loads(message.value)
        for message in take(connections.topics.read(connections.names.dead_letters, {}), 3)
    ]
    assert learned(connections) == 2
    assert [(letter["offset"], letter["value"]) for letter in letters] == [
        (1, "{broken"),
        (2, None),
        (3, '{"text": "no labels"}'),
    ]
    assert "no labels" in letters[2]["reason"]


def test_positions_do_not_move_past_a_dead_letter_that_was_not_written(connections, state, monkeypatch):
    connections.topics.append(connections.names.labeled, [(None, b"{broken")])

    def refuse(*_):
        raise UnavailableError("down")

    monkeypatch.setattr(SqliteTopics, "append", refuse)
    with pytest.raises(UnavailableError):
        drain(state)
    assert not any(read_root(connections.store)[0].topic.positions.values())


@pytest.mark.parametrize("applied", [False, True], ids=["lost write", "lost reply"])
def test_a_failed_checkpoint_loses_and_repeats_nothing(connections, live_worker, monkeypatch, applied):
    documents, write, calls = at_random(stories(1500)), SqliteStore.write, []

    def fail_second_write(*arguments):
        calls.append(None)
        if applied or len(calls) != 2:
            write(*arguments)
        if len(calls) == 2:
            raise UnavailableError("no reply")

    monkeypatch.setattr(SqliteStore, "write", fail_second_write)
    Sender(connections).send(documents)
    with live_worker(["learner"]):
        eventually(lambda: len(calls) > 2 and learned(connections) == 1500)
    model = load(connections.store)
    assert (model.pool.digest(), model.outcomes.get("duplicate", 0)) == (digest_of(documents), 0)


def test_an_idle_learner_relearns_what_a_failover_lost(connections, live_worker, monkeypatch):
    monkeypatch.setattr(learning, "_UPKEEP_SECONDS", 0.1)
    with live_worker() as worker:
        worker.service.submit(stories(10), 60)
        replica = copy_of(connections.store)
        worker.service.submit(stories(10, 10), 60)
        put_back(connections.store, replica)
        eventually(lambda: learned(connections) == 20)
    assert load(connections.store).pool.digest() == digest_of(stories(20))


def test_a_standby_takes_over(connections, live_worker):
    with live_worker() as first:
        first.service.submit(stories(5), 60)
        with live_worker() as second:
            first.stopping.set()
            assert second.service.submit(stories(5, 5), 60).visible
    assert load(connections.store).outcomes["learned"] == 10


def test_labels_that_aged_out_unlearned_are_a_loud_failure(connections, state):
    Sender(connections).send(stories(5))
    drain(state)
    Sender(connections).send(stories(10, 5))
    SqliteTopics(connections.settings.state_file, tail_bytes=0).trim(connections.names.labeled, {0: 8})
    with pytest.raises(PositionLostError, match="--accept-gap"):
        drain(state)
    drain(state, accept_gap=True)
    assert learned(connections) == 12


def test_a_recreated_topic_is_a_loud_failure_even_when_it_is_longer(connections, state):
    Sender(connections).send(stories(5))
    drain(state)
    with closing(sqlite3.connect(connections.settings.state_file)) as file:
        file.executescript("DELETE FROM topics; DELETE FROM messages")
    connections.ensure(connections.names.labeled)
    connections.topics.append(connections.names.labeled, [(None, encode(story)) for story in stories(8, 5)])
    with pytest.raises(ExpertPoolError, match=r"made again.*--accept-gap"):
        drain(state)
    drain(state, accept_gap=True)
    assert learned(connections) == 13


def test_submit_reports_each_outcome_once_it_is_visible(live_worker):
    [story] = stories(1)
    records = [
        story,
        story,
        Document(id=story.id, labels=["oil"]),
        Document(id="never seen", labels=[]),
        Forget(id=story.id),
    ]
    with live_worker() as worker:
        submitted = worker.service.submit(records, 60)
        assert worker.service.documents_learned == worker.service.status().documents_learned
    assert submitted.visible
    assert submitted.outcomes == [
        Outcome.LEARNED,
        Outcome.DUPLICATE,
        Outcome.CORRECTED,
        Outcome.UNKNOWN_ID,
        Outcome.FORGOTTEN,
    ]


@pytest.mark.parametrize("bad", [Document(labels=["no text"]), Document(text="no labels")])
def test_submit_appends_nothing_if_a_record_is_bad(connections, bad):
    with pytest.raises(InvalidRecordError):
        Service(connections).submit([*stories(1), bad], 0)
    assert connections.topics.ends(connections.names.labeled) == {0: 0}


def test_submit_with_no_learner_is_durable_but_not_visible(connections, live_worker, state):
    with live_worker(["classifier"]) as worker:
        submitted = worker.service.submit(stories(2), 0.05)
    assert (submitted.visible, submitted.outcomes) == (False, [])
    drain(state)
    assert learned(connections) == 2


def test_a_full_redis_does_not_keep_the_learner_from_the_records_that_make_room(running, tmp_path, cli):
    with running(LocalRedis(tmp_path / "redis")) as server, client_of(server) as admin:
        cli("learn", "--redis", server.url, "--source=bad", records=at_random(stories(1000)))
        admin.config_set("maxmemory", 1)
        waiting = [replace(story, source="bad") for story in at_random(stories(6000, 1000))]
        cli("send", "--redis", server.url, records=waiting + stories(9, 9000))
        cli("send", "--redis", server.url, records=[Forget(source="bad"), Rebuild()])
        cli("run", "--redis", server.url, "--until-idle", "--role=learner")
        assert cli("status", "--redis", server.url, "--json").json()[0]["documents_learned"] == 9
