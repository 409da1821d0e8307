import time

from expert_pool.storage.layout import read_root
from expert_pool.storage.versions import publish
from expert_pool.training import train
from producers.wire import encode
from tests.expert_pool.storage.writing import writing
from tests.stories import stories
from tests.waiting import eventually
from worker.connections import Connections
from worker.roles import sampling, trainer
from worker.settings import Settings


def send(connections, documents):
    pairs = [(document.id.encode(), encode(document)) for document in documents]
    connections.topics.append(connections.names.unlabeled, [*pairs, (None, b"{"), (None, None)]).wait()


def test_the_trainer_learns_from_the_unlabelled_topic(connections, live_worker, monkeypatch):
    monkeypatch.setattr(sampling, "_LOOK_SECONDS", 0.1)
    send(connections, stories(600, 100, labeled=False))
    with live_worker(["learner", "classifier", "trainer"]) as worker:
        worker.service.submit(stories(9), 60)
        eventually(
            lambda: any(one.info.background == 600 for one in read_root(connections.store)[1].entries),
            "a sample",
        )


def test_the_sample_is_the_newest_of_every_partition(kafka_hosts, model_name, tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "MOST_SAMPLED", 200)
    with Connections(Settings(kafka=kafka_hosts, model=model_name, state=tmp_path)) as connections:
        connections.ensure(connections.names.unlabeled)
        send(connections, documents := stories(1000, labeled=False))
        texts = {document.text for document in sampling.sample_topic(connections)}
    assert 190 < len(texts) < 210
    assert texts <= {document.text for document in documents[600:]}


def test_a_sample_is_due_when_it_could_double_and_then_weekly(connections, monkeypatch):
    monkeypatch.setattr(sampling, "_LOOK_SECONDS", 0)
    with writing(connections.store) as writer:
        writer.learn(stories(9))
    trainer.retrain(connections.store)
    watch, now, found = sampling.TopicWatch(connections), time.time(), []
    for count, days in ((400, 0), (200, 0), (0, 0), (500, 0), (200, 0), (0, 1), (0, 8), (0, 8)):
        send(connections, stories(count, labeled=False))
        found.append(watch.is_due(*read_root(connections.store), now + days * 86_400))
    assert found == [False, True, False, False, True, False, True, False]


def test_a_retrain_that_began_earlier_does_not_lose_a_background(connections):
    store = connections.store
    with writing(store) as writer:
        writer.learn(stories(9))
    trainer.retrain(store, stories(300))
    publish(store, train(writer.model), writer.model.revision, writer.model.settings)
    assert trainer.is_due(*read_root(store), Settings(), time.time() + 600)
    assert trainer.retrain(store).entries[-1].info.background == 300
    assert not trainer.is_due(*read_root(store), Settings(), time.time() + 600)
