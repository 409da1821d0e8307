import json
import threading

import pytest
from msgspec.structs import replace

from expert_pool import Document, Forget
from expert_pool.errors import UnavailableError
from expert_pool.storage.sqlite_store import SqliteStore
from producers.topics.sqlite_topics import SqliteTopics
from producers.wire import encode
from tests.expert_pool.storage.writing import copy_of, load
from tests.stories import at_random, stories, topic_of
from tests.waiting import eventually, take
from worker.feedback.sending import Sender
from worker.roles.classifier import StreamClassifier
from worker.roles.service import Service


def read(connections, topic, count):
    return [json.loads(message.value) for message in take(connections.topics.read(topic, {}), count)]


def test_what_is_waiting_is_learned_first_and_then_classified_once(cli):
    unseen = [replace(story, meta={"desk": 7}) for story in stories(30, 1000, labeled=False)]
    cli("send", records=unseen + stories(150))
    cli("run", "--until-idle")
    cli("run", "--until-idle")
    predictions = cli("tail", "--until-idle").json()
    assert predictions == cli("classify", records=unseen).json()
    assert [prediction["labels"] for prediction in predictions] == [[topic_of(n)] for n in range(1000, 1030)]
    assert {(prediction["model_version"], prediction["meta"]["desk"]) for prediction in predictions} == {
        (1, 7)
    }


def test_every_record_gets_a_prediction_or_a_dead_letter(connections, cli):
    values = [b"\xff\xfe", None, encode(Forget(id="a")), b'{"id": "a", "labels": []}', b'{"text": "fine"}']
    connections.topics.append(connections.names.unlabeled, [(b"their key", value) for value in values])
    cli("run", "--until-idle")
    assert [letter["offset"] for letter in cli("tail", "--dead-letters", "--until-idle").json()] == [
        0,
        1,
        2,
        3,
    ]
    [answer] = take(connections.topics.read(connections.names.predictions, {}), 1)
    assert answer.key == b"their key"
    assert json.loads(answer.value)["warming_up"]


def test_nothing_is_committed_until_its_prediction_is_durable(connections, monkeypatch):
    class Failing:
        def wait(self):
            raise UnavailableError("the broker went away")

    Sender(connections).send(stories(5, labeled=False))
    classifier = StreamClassifier(connections, Service(connections))
    with monkeypatch.context() as patched, pytest.raises(UnavailableError):
        patched.setattr(SqliteTopics, "append", lambda *_: Failing())
        classifier.run(threading.Event(), until_idle=True)
    assert not connections.topics.committed(
        connections.names.unlabeled, connections.settings.classifier_group
    )
    classifier.run(threading.Event(), until_idle=True)
    assert len(read(connections, connections.names.predictions, 5)) == 5


def test_classifiers_serve_their_last_model_through_an_outage(connections, cli, live_worker, monkeypatch):
    def down(*_):
        raise UnavailableError("down")

    cli("learn", records=stories(90))
    with live_worker() as worker:
        with monkeypatch.context() as patched:
            for method in ("get", "remember", "write"):
                patched.setattr(SqliteStore, method, down)
            Sender(connections).send(stories(3, 300, labeled=False) + stories(10, 100))
            predictions = read(connections, connections.names.predictions, 3)
        assert [prediction["labels"] for prediction in predictions] == [["grain"], ["oil"], ["sport"]]
        eventually(lambda: worker.service.documents_learned == 100)
        feedback = [Document(id="story-300", labels=["grain"])]
        eventually(lambda: worker.service.submit(feedback, 60).outcomes == ["learned"], "the pointers")


@pytest.mark.parametrize("by_another_producer", [False, True])
def test_feedback_with_only_an_id_finds_the_classified_text(connections, cli, by_another_producer):
    cli("send", records=[Document(id="n1", source="wire", text="zebras cross the savannah")])
    cli("run", "--until-idle", "--role", "classifier")
    stored = [
        *copy_of(connections.store).values(),
        {0: connections.store.recall("pointers", Document(id="n1", source="wire").identity())},
    ]
    assert not any(b"zebras" in value for rows in stored for value in rows.values())

    feedback = [
        Document(id="n1", source="wire", labels=["animals"]),
        Document(id="n1", source="wire", add_labels=["africa"]),
        Document(id="n1", labels=["from another source"]),
    ]
    if by_another_producer:
        connections.topics.append(connections.names.labeled, [(None, encode(record)) for record in feedback])
    else:
        cli("send", records=feedback)
    cli("run", "--until-idle", "--role", "learner")
    model = load(connections.store)
    assert {name: count for name, count in model.outcomes.items() if count} == {
        "learned": 1,
        "corrected": 1,
        "unknown_id": 1,
    }
    assert model.label_counts == {"animals": 1, "africa": 1}
    assert any("zebras" in phrase.text for phrase in model.top_phrases("animals", 20))


def test_unsure_documents_go_to_review_and_can_be_sent_back(cli):
    cli("learn", records=at_random(stories(200)))
    cli("send", records=stories(40, 1000, labeled=False))
    cli("run", "--until-idle", "--review")
    unsure = [
        prediction["id"] for prediction in cli("tail", "--until-idle").json() if prediction.get("unsure")
    ]
    reviews = cli("tail", "--review-queue", "--until-idle").json()
    assert [review["id"] for review in reviews] == unsure != []
    assert set(reviews[0]) == {"id", "text", "correction", "prediction"}


def test_a_pipeline_keeps_its_own_topics_and_fields(connections, cli):
    theirs = {"uid": 5, "article": {"body": "wheat harvest"}, "tags": ["grain"]}
    for topic in ("tagged", "incoming"):
        connections.topics.ensure(topic, 1, 1)
        connections.topics.append(topic, [(None, json.dumps(theirs).encode())])
    fields = ["--topic-id-field=uid", "--topic-text-field=article.body", "--topic-labels-field=tags"]
    cli(
        "run",
        "--until-idle",
        "--labeled-topic=tagged",
        "--unlabeled-topic=incoming",
        "--predictions-topic=out",
        *fields,
    )
    [prediction] = read(connections, "out", 1)
    assert (prediction["id"], list(prediction["scores"])) == ("5", ["grain"])
