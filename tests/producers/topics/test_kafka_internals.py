"""What we take from kafka-python's private parts. test_kafka_security.py tries the network layer."""

import pytest
from kafka import TopicPartition, errors

from producers.topics.kafka_clients import KafkaClients
from producers.topics.kafka_internals import end_of_epoch
from producers.topics.kafka_options import KafkaOptions


@pytest.fixture
def clients(kafka_hosts):
    return KafkaClients(KafkaOptions(kafka_hosts))


@pytest.fixture
def admin(clients, opened):
    return opened(clients.admin())


@pytest.fixture
def partition(admin, model_name):
    admin.create_topics({model_name: {"configs": {"cleanup.policy": "compact"}}}, wait_for_metadata=True)
    return TopicPartition(model_name, 0)


@pytest.fixture
def producer(clients, partition):
    producer = clients.producer(enable_idempotence=True, batch_size=1000, linger_ms=200)
    producer.partitions_for(partition.topic)
    yield producer
    producer.abandon()


def test_two_sends_share_a_batch_and_each_learns_its_own_end(producer, partition):
    sends = [producer.send_all(partition, [(b"key", bytes(300))] * count, 1) for count in (2, 3)]
    assert [sum(queued.record_count for queued in send) for send in sends] == [2, 3]
    assert [send[-1].end(60) for send in sends] == [2, 5]
    assert all(queued.is_written for send in sends for queued in send)


def test_nothing_overtakes_a_refused_batch(producer, partition):
    for queued in producer.send_all(partition, [(None, bytes(900)), (b"key", bytes(900))], 1):
        with pytest.raises(errors.KafkaError):
            queued.end(60)
        assert not queued.is_written
    assert isinstance(producer.fatal_error, errors.InvalidRecordError)


def test_the_leader_says_where_an_epoch_ends(admin, producer, partition):
    producer.send_all(partition, [(b"key", b"")] * 3, 1)[-1].end(60)
    assert end_of_epoch(admin, partition, epoch=0, leader=1, leader_epoch=0) == (0, 3)
    with pytest.raises(errors.UnknownLeaderEpochError):
        end_of_epoch(admin, partition, epoch=0, leader=1, leader_epoch=1)
