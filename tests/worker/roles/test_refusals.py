"""No record stops a worker on Kafka, whatever its topics say of what the worker writes."""

import json
from contextlib import closing

import pytest
from kafka import KafkaAdminClient

from expert_pool import Document
from producers.wire import encode
from tests.stories import at_random, stories
from tests.waiting import take
from worker.connections import Connections
from worker.positions import group_lag
from worker.settings import Settings

COMPACTED = {"cleanup.policy": "compact"}
SMALL = {"max.message.bytes": "1500"}
NEVER_ON_TIME = {"message.timestamp.before.max.ms": "0"}


@pytest.fixture
def connections(kafka_hosts, model_name, state):
    with Connections(Settings(state=state, kafka=kafka_hosts, model=model_name, partitions=1)) as opened:
        opened.ensure(opened.names.labeled, opened.names.unlabeled)
        yield opened


@pytest.fixture
def run_with(connections, cli, kafka_hosts, model_name):
    """Runs a worker whose output topics have the given settings. Returns what reached each of those."""

    def run(labeled, unlabeled, **configs):
        topics, names = connections.topics, connections.names
        with closing(KafkaAdminClient(bootstrap_servers=kafka_hosts)) as admin:
            shapes = {getattr(names, name): {"configs": its} for name, its in configs.items()}
            admin.create_topics(shapes, wait_for_metadata=True)
        for topic, values in ((names.labeled, labeled), (names.unlabeled, unlabeled)):
            topics.append(topic, [(None, value) for value in values]).wait()
        cli("run", "--until-idle", "--review", "--kafka", kafka_hosts, "--model", model_name)
        assert not group_lag(topics, names.unlabeled, connections.settings.classifier_group)
        return [read(getattr(names, name)) for name in configs]

    def read(topic):
        with closing(connections.topics.read(topic, {})) as reader:
            count = connections.topics.ends(topic)[0]
            return [json.loads(each.value) for each in take(reader, count)] if count else []

    return run


def test_compacted_topics_take_everything(run_with):
    nameless = [encode(Document(text=story.text)) for story in stories(40, 1000)]
    predictions, reviews, letters = run_with(
        [*map(encode, at_random(stories(200))), b"not JSON"],
        [*nameless, b"not JSON"],
        predictions=COMPACTED,
        review=COMPACTED,
        dead_letters=COMPACTED,
    )
    assert (len(predictions), len(letters)) == (40, 2)
    assert len(reviews) == sum(bool(prediction.get("unsure")) for prediction in predictions) > 0


def test_a_refused_prediction_becomes_a_dead_letter_that_is_cut_to_fit(run_with):
    documents = [Document(id=name, text="wheat") for name in "abc"]
    documents[1].meta = {"note": "x" * 3000}
    predictions, letters = run_with(
        [b"?" * 3000], map(encode, documents), predictions=SMALL, dead_letters=SMALL
    )
    assert [prediction["id"] for prediction in predictions] == ["a", "c"]
    assert [(letter["offset"], letter["truncated"]) for letter in letters] == [(0, True), (1, True)]
    assert "max.message.bytes" in letters[1]["reason"]


def test_a_topic_that_refuses_our_time_gets_records_without_one(run_with):
    [predictions] = run_with([], map(encode, stories(50, labeled=False)), predictions=NEVER_ON_TIME)
    assert len(predictions) == 50


def test_a_dead_letter_that_cannot_be_written_at_all_is_logged(run_with, caplog):
    assert run_with([b"?"], [b"?"], dead_letters={"max.message.bytes": "100"}) == [[]]
    for topic in (".labeled", ".unlabeled"):
        assert f"{topic}, partition 0, at offset 0" in caplog.text
