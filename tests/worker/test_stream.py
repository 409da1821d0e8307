"""Worker processes on real Kafka and Redis."""

import itertools
import json
import signal
import time
from contextlib import ExitStack, closing

import pytest
from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition
from msgspec.structs import replace

from expert_pool import Classifier, Decision, Document
from expert_pool.storage.follower import Follower
from expert_pool.storage.layout import read_root
from tests.processes import started
from tests.stories import at_random, stories, topic_of
from tests.waiting import eventually
from worker.connections import Connections
from worker.feedback.sending import Sender
from worker.positions import group_lag
from worker.settings import Settings


@pytest.fixture
def servers(kafka_hosts, redis_url, model_name):
    return [f"--kafka={kafka_hosts}", f"--redis={redis_url}", f"--model={model_name}", "--lease-seconds=1"]


@pytest.fixture
def connections(kafka_hosts, redis_url, model_name):
    with Connections(Settings(kafka=kafka_hosts, redis=redis_url, model=model_name)) as opened:
        yield opened


def head(connections):
    return read_root(connections.store)[0]


def read_predictions(connections, count):
    """As a user's own program would."""
    consumer = KafkaConsumer(bootstrap_servers=connections.settings.kafka, auto_offset_reset="earliest")
    topic, predictions = connections.names.predictions, {}

    def has_all():
        for records in consumer.poll(200).values():
            predictions.update((record.key.decode(), json.loads(record.value)) for record in records)
        return len(predictions) >= count

    with closing(consumer):
        consumer.assign([TopicPartition(topic, partition) for partition in connections.topics.ends(topic)])
        eventually(has_all, f"{count} predictions")
    return predictions


def test_a_killed_learner_ends_as_an_undisturbed_one_does(connections, servers, cli):
    documents = at_random(stories(12_000))
    Sender(connections).send(documents[:9_000])
    with started("run", "--role=learner", *servers):
        eventually(lambda: head(connections).summary.documents_learned, "a checkpoint")
    checkpoint = head(connections).topic.positions[0]
    Sender(connections).send(documents[9_000:])
    with closing(KafkaAdminClient(bootstrap_servers=connections.settings.kafka)) as admin:
        admin.delete_records({TopicPartition(connections.names.labeled, 0): checkpoint})
    assert connections.topics.starts(connections.names.labeled) == {0: checkpoint}

    cli("run", "--role=learner", "--until-idle", *servers)
    undisturbed = Classifier()
    undisturbed.learn(documents)
    [status] = cli("status", "--json", *servers).json()
    assert (status["pool_digest"], status["documents_learned"]) == (undisturbed.pool.digest(), 12_000)
    assert (status["outcomes"].get("duplicate", 0), status["labeled_lag"]) == (0, 0)


def test_two_classifiers_go_on_through_a_retrain_and_a_rollback(connections, servers, cli):
    sender, sent = Sender(connections), []

    def versions_of_next_predictions():
        batch = stories(30, 10_000 + len(sent), labeled=False)
        sent.extend(batch)
        sender.send(batch)
        predictions = read_predictions(connections, len(sent))
        return {predictions[document.id]["model_version"] for document in batch}

    with ExitStack() as stack:
        workers = [
            stack.enter_context(started("run", f"--role={roles}", *servers))
            for roles in ("learner,classifier", "classifier")
        ]
        eventually(lambda: head(connections).token, "the learner")
        assert "150 learned" in cli("learn", *servers, records=stories(150)).stderr
        eventually(lambda: versions_of_next_predictions() == {1})
        cli("learn", *servers, records=stories(150, 150))
        eventually(lambda: versions_of_next_predictions() == {2})
        cli("rollback", *servers)
        eventually(lambda: versions_of_next_predictions() == {1})
        for worker in workers:
            worker.send_signal(signal.SIGTERM)
        assert [worker.wait() for worker in workers] == [0, 0]

    assert (
        group_lag(connections.topics, connections.names.unlabeled, connections.settings.classifier_group) == 0
    )
    predictions = read_predictions(connections, len(sent))
    assert [predictions[document.id] for document in sent[-30:]] == cli(
        "classify", *servers, records=sent[-30:]
    ).json()


def test_killing_a_retrain_at_any_moment_leaves_a_whole_version(connections, redis_url, model_name, cli):
    redis = [f"--redis={redis_url}", f"--model={model_name}"]
    cli("learn", *redis, records=stories(150))
    for delay in (0, 0.0005, 0.002):
        with started("retrain", *redis):
            # The one moment that matters is while it publishes.
            published = len(read_root(connections.store)[1].entries)
            while (
                not connections.store.holder("versions")
                and len(read_root(connections.store)[1].entries) == published
            ):
                pass
            time.sleep(delay)
        if holder := connections.store.holder("versions"):
            connections.store.release("versions", holder)
        follower = Follower(connections.store, Decision())
        [prediction] = follower.model.classify(stories(1, 900))
        assert (prediction.model_version, prediction.labels) == (follower.catalog.live, [topic_of(900)])


def test_a_command_will_not_send_to_a_topic_that_the_live_learner_does_not_read(connections, servers, cli):
    with started("run", "--role=learner", *servers):
        eventually(lambda: head(connections).token, "the learner")
        refused = cli("learn", *servers[1:], records=stories(3), status=1)
    assert "the same --kafka" in refused.stderr


def test_the_media_topics_give_predictions_with_codes_and_parents(connections, servers, cli, corpora):
    if not (sample := corpora / "taxonomies" / "iptc-media-topics.json.xz").exists():
        pytest.skip(f"IPTC's Media Topics are not at {sample}")
    tags = {
        "grain": "http://cv.iptc.org/newscodes/mediatopic/20000210",
        "oil": "oil and gas industry",
        "sport": "medtop:20001065",
    }
    connections.ensure(connections.names.predictions)
    with started("run", *servers):
        # The classifier is running already, so it has to follow the taxonomy as it arrives.
        Sender(connections).send(stories(1, 900, labeled=False))
        read_predictions(connections, 1)
        assert "imported 1,350 concepts" in cli("labels", "import", sample, *servers).stderr
        Sender(connections).send([replace(one, labels=[tags[one.labels[0]]]) for one in stories(150)])
        eventually(lambda: head(connections).summary.documents_learned == 150, "the labels")
        numbers = itertools.count(1)

        def soccer_story():
            sent = next(numbers)
            Sender(connections).send([Document(id=str(sent), text="goal striker league referee")])
            prediction = read_predictions(connections, sent + 1)[str(sent)]
            return "soccer" in prediction["labels"] and prediction

        assert eventually(soccer_story, "a story to be tagged")["codes"] == {
            "sport": "medtop:15000000",
            "competition discipline": "medtop:20000822",
            "soccer": "medtop:20001065",
        }
    assert head(connections).summary.labels == 1160
