"""A record that a topic refuses is named, and the records around it arrive, once and in order."""

import pytest
from kafka import KafkaAdminClient

from producers.topics.kafka_options import KafkaOptions
from producers.topics.kafka_topics import KafkaTopics
from producers.topics.refusals import RefusedRecordsError
from tests.waiting import take

COMPACTED = {"cleanup.policy": "compact"}
SMALL = {"max.message.bytes": "1000"}


@pytest.fixture
def topics(kafka_hosts, opened):
    return opened(KafkaTopics(KafkaOptions(kafka_hosts)))


@pytest.fixture
def make_topic(kafka_hosts, opened, model_name):
    def make(configs, partitions=1):
        admin = opened(KafkaAdminClient(bootstrap_servers=kafka_hosts))
        shape = {"num_partitions": partitions, "configs": configs}
        admin.create_topics({model_name: shape}, wait_for_metadata=True)
        return model_name

    return make


@pytest.mark.parametrize("partitions", [1, 3])
@pytest.mark.parametrize(
    ("configs", "bad", "reason"),
    [(COMPACTED, (None, b"no key"), "only records with keys"), (SMALL, (b"k", bytes(2000)), "max.message")],
)
def test_only_the_refused_record_is_left_out(topics, make_topic, opened, configs, bad, reason, partitions):
    topic = make_topic(configs, partitions)
    good = [(b"key %d" % (n % 7), b"%04d" % n * 50) for n in range(600)]
    appends = [good[:100], [*good[100:103], bad, *good[103:400], bad], good[400:]]
    before, holding, after = [topics.append(topic, records) for records in appends]
    after.wait()
    with pytest.raises(RefusedRecordsError, match=reason) as raised:
        holding.wait()
    before.wait()

    assert raised.value.reasons.keys() == {3, 301}
    count = sum(topics.ends(topic).values())
    # A refusal also ends the batches in flight to other partitions, which may have been written.
    assert count == len(good) or partitions > 1
    arrived = [(message.key, message.value) for message in take(opened(topics.read(topic, {})), count)]
    assert sorted(dict.fromkeys(arrived), key=lambda pair: pair[0]) == sorted(good)


def test_a_batch_that_is_too_large_only_as_a_whole_arrives(topics, make_topic):
    assert topics.append(make_topic(SMALL), [(None, bytes(600))] * 5).wait() == {0: 5}
