"""A member gets into its group, whatever kafka-python makes of the join."""

import time

from producers.topics.kafka_options import KafkaOptions
from producers.topics.kafka_topics import KafkaTopics
from tests.waiting import eventually, take


def test_a_join_that_the_library_drops_halfway_is_made_again(kafka_hosts, opened, model_name, caplog):
    topics = opened(KafkaTopics(KafkaOptions(kafka_hosts, session_seconds=1)))
    topics.ensure(model_name, 1, 1)
    member = opened(topics.join(model_name, model_name))
    eventually(lambda: member.poll(1, 0.1) or member.positions())
    with member._consumer.using() as consumer:
        consumer._coordinator._assignment_snapshot = {}  # As if the metadata had come after the first join.
        consumer.poll(0)  # Ends during the second, as any poll does while the brokers pause.
        time.sleep(0.5)

    topics.append(model_name, [(None, b"after")]).wait()
    assert take(member, 1)[0].value == b"after"
    assert f"still not in the group {model_name}" in caplog.text


def test_one_join_is_enough_to_start(kafka_hosts, opened, model_name, caplog):
    topics = opened(KafkaTopics(KafkaOptions(kafka_hosts)))
    topics.ensure(model_name, 2, 1)
    with caplog.at_level("INFO", "kafka.coordinator"):
        member = opened(topics.join(model_name, model_name))
        eventually(lambda: member.poll(1, 0.1) or len(member.positions()) == 2)
    assert caplog.text.count("Successfully joined") == 1
