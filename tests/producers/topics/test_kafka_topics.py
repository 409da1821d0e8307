"""What only Kafka can do to a topic: codecs, transactions, new partitions, deletion and outages."""

import socket
import threading
import time

import pytest
from kafka import KafkaAdminClient, KafkaProducer
from kafka.admin import ConfigResource

from expert_pool.errors import ExpertPoolError, UnavailableError
from producers.topics.kafka_options import COMPRESSIONS, KafkaOptions
from producers.topics.kafka_topics import KafkaTopics
from producers.topics.seam import PositionLostError
from tests.waiting import eventually, take
from worker.local.kafka_server import LocalKafka
from worker.local.server import HOST, free_port


@pytest.fixture
def topics(kafka_hosts, opened):
    return opened(KafkaTopics(KafkaOptions(kafka_hosts)))


@pytest.fixture
def admin(kafka_hosts, opened):
    return opened(KafkaAdminClient(bootstrap_servers=kafka_hosts))


@pytest.fixture
def topic(topics, model_name):
    topics.ensure(model_name, 1, 1)
    return model_name


def values(messages):
    return [message.value for message in messages]


@pytest.mark.parametrize("codec", COMPRESSIONS)
def test_every_codec_is_written_and_read(kafka_hosts, opened, admin, topics, topic, codec):
    texts = [b"%d grain exports rose " % n * 200 for n in range(50)]
    writer = opened(KafkaTopics(KafkaOptions(kafka_hosts, compression=codec)))
    writer.append(topic, [(None, text) for text in texts]).wait()
    assert values(take(opened(topics.read(topic, {})), 50)) == texts
    [broker] = admin.describe_log_dirs({topic: [0]})
    stored = broker["log_dirs"][0]["topics"][0]["partitions"][0]["partition_size"]
    assert (stored < sum(map(len, texts)) / 4) == (codec != "none")


@pytest.mark.parametrize("codec", COMPRESSIONS[1:])
def test_what_the_broker_compresses_is_read(opened, admin, topics, model_name, codec):
    admin.create_topics({model_name: {"configs": {"compression.type": codec}}}, wait_for_metadata=True)
    topics.append(model_name, [(None, b"wheat" * 20_000)] * 3).wait()
    assert values(take(opened(topics.read(model_name, {})), 3)) == [b"wheat" * 20_000] * 3


@pytest.mark.parametrize(("days", "retention"), [(2, "172800000"), (-1, "-1"), (float("inf"), "-1")])
def test_a_topic_is_made_as_asked(admin, topics, model_name, days, retention):
    topics.ensure(model_name, 3, days)
    configs = admin.describe_configs([ConfigResource("topic", model_name)])["topic"][model_name]
    assert configs["retention.ms"]["value"] == retention
    assert topics.ends(model_name) == {0: 0, 1: 0, 2: 0}


def test_a_key_goes_to_the_partition_that_other_producers_choose(kafka_hosts, opened, topics, model_name):
    topics.ensure(model_name, 6, 1)
    plain = opened(KafkaProducer(bootstrap_servers=kafka_hosts))
    for key in [b"", b"a", b"ab", b"abc", b"abcd", "récolte 小麦".encode(), b"\xff" * 41]:
        theirs = plain.send(model_name, b"", key).get(60).partition
        assert list(topics.append(model_name, [(key, b"")]).wait()) == [theirs]


def test_aborted_records_are_hidden_and_positions_pass_the_markers(kafka_hosts, opened, topics, topic):
    producer = opened(KafkaProducer(bootstrap_servers=kafka_hosts, transactional_id=topic))
    producer.init_transactions()
    for value, end in [(b"aborted", producer.abort_transaction), (b"kept", producer.commit_transaction)]:
        producer.begin_transaction()
        producer.send(topic, value).get(60)
        end()
    eventually(lambda: topics.ends(topic) == {0: 4})
    for reader in (opened(topics.read(topic, {})), opened(topics.join(topic, topic))):
        assert values(take(reader, 1)) == [b"kept"]
        eventually(lambda: not reader.poll(1, 0.1) and reader.positions() == {0: 4})  # noqa: B023
        reader.commit()
    assert topics.committed(topic, topic) == {0: 4}
    assert [topics.fetch(topic, 0, offset) is None for offset in range(4)] == [True, True, False, True]


def test_readers_find_a_partition_that_is_added(kafka_hosts, opened, admin, topics, topic):
    readers = [opened(topics.read(topic, {})), opened(topics.join(topic, topic))]
    topics.append(topic, [(None, b"before")]).wait()
    for reader in readers:
        take(reader, 1)
        reader.commit()
    admin.create_partitions({topic: 2})
    eventually(lambda: len(topics.ends(topic)) == 2)
    opened(KafkaProducer(bootstrap_servers=kafka_hosts)).send(topic, b"after", partition=1).get(60)
    assert [values(take(reader, 1)) for reader in readers] == [[b"after"]] * 2


def test_a_topic_made_anew_stops_a_reader_even_if_its_position_exists_again(opened, admin, topics, topic):
    reader, member = opened(topics.read(topic, {})), opened(topics.join(topic, topic))
    topics.append(topic, [(None, b"old")]).wait()
    for each in (reader, member):
        take(each, 1)
    identity = topics.identity(topic)
    admin.delete_topics([topic])
    eventually(lambda: not topics.identity(topic))
    topics.ensure(topic, 1, 1)
    eventually(lambda: topics.append(topic, [(None, b"new 0"), (None, b"new 1")]).wait())
    assert topics.identity(topic) != identity
    with pytest.raises(PositionLostError):
        take(reader, 1)
    assert values(take(member, 2)) == [b"new 0", b"new 1"]


def test_a_position_in_a_partition_that_does_not_exist_is_lost(opened, topics, topic):
    with pytest.raises(PositionLostError, match="partition 3"):
        opened(topics.read(topic, {3: 7})).poll(1, 0)


def test_a_topic_that_takes_only_small_records_says_so(admin, topics, model_name):
    admin.create_topics({model_name: {"configs": {"max.message.bytes": "1000"}}}, wait_for_metadata=True)
    with pytest.raises(ExpertPoolError, match=r"raise the topic's max\.message\.bytes"):
        topics.append(model_name, [(None, bytes(2000))] * 2).wait()
    assert topics.append(model_name, [(None, b"small")]).wait() == {0: 1}


def test_failing_to_connect_leaves_no_threads_behind(opened):
    hosts = f"{HOST}:{free_port()}"
    topics = opened(KafkaTopics(KafkaOptions(hosts, timeout_seconds=1)))
    before = set(threading.enumerate())
    for attempt in (lambda: topics.ends("topic"), lambda: topics.append("topic", [(None, b"")])):
        with pytest.raises(UnavailableError, match=f"{hosts} does not answer"):
            attempt()
    assert set(threading.enumerate()) <= before


@pytest.mark.parametrize("protocol", ["PLAINTEXT", "SSL"])
def test_a_broker_that_accepts_and_says_nothing_is_unavailable(opened, protocol):
    silent = opened(socket.create_server((HOST, 0)))
    topics = opened(
        KafkaTopics(KafkaOptions(f"{HOST}:{silent.getsockname()[1]}", protocol, timeout_seconds=1))
    )
    with pytest.raises(UnavailableError, match="does not answer"):
        topics.ends("topic")


def test_an_outage_is_reported_and_then_everything_goes_on(running, tmp_path, opened):
    threads = set(threading.enumerate())
    # The delay shows up a join that is lost between polls.
    with running(LocalKafka(tmp_path, {"group.initial.rebalance.delay.ms": "1000"})) as broker:
        topics = opened(KafkaTopics(KafkaOptions(broker.hosts, timeout_seconds=3)))
        eventually(lambda: topics.ensure("topic", 1, 1) or topics.append("topic", [(None, b"before")]).wait())
        reader, member = opened(topics.read("topic", {})), opened(topics.join("topic", "group"))
        eventually(lambda: time.sleep(0.05) or member.poll(10, 0))
        take(reader, topics.ends("topic")[0])

        broker.kill()
        with pytest.raises(UnavailableError):
            topics.append("topic", [(None, b"during")]).wait()
        for each in (reader, member):
            with pytest.raises(UnavailableError):
                for _ in range(600):
                    each.poll(1, 0.1)

        broker.start()
        eventually(lambda: topics.append("topic", [(None, b"after")]).wait())
        assert values(take(reader, 1)) == [b"after"]
        eventually(lambda: b"after" in values(member.poll(10, 0.1)))
        eventually(
            lambda: (
                member.poll(1, 0)
                or member.commit()
                or topics.committed("topic", "group") == topics.ends("topic")
            )
        )
        for each in (reader, member, topics):
            each.close()
    eventually(lambda: set(threading.enumerate()) <= threads, "the clients' threads to end", seconds=20)
