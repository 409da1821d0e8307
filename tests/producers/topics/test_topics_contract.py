"""What every Topics adapter must do. Each test runs on SQLite and on a real Kafka."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from kafka import KafkaAdminClient, TopicPartition

from expert_pool.errors import InvalidRecordError, UnavailableError
from producers.topics.kafka_options import KafkaOptions
from producers.topics.kafka_topics import KafkaTopics
from producers.topics.seam import MAX_MESSAGE_BYTES, PositionLostError
from producers.topics.sqlite_topics import SqliteTopics
from tests.waiting import eventually, take


@pytest.fixture(scope="module", params=["sqlite", "kafka"])
def backend(request, tmp_path_factory):
    """The adapter, and a function that makes records age out."""
    if request.param == "sqlite":
        with closing(SqliteTopics(tmp_path_factory.mktemp("state") / "db", tail_bytes=0)) as topics:
            yield topics, topics.trim
        return
    hosts = request.getfixturevalue("kafka_hosts")
    with (
        closing(KafkaTopics(KafkaOptions(hosts))) as topics,
        closing(KafkaAdminClient(bootstrap_servers=hosts)) as admin,
    ):
        yield (
            topics,
            lambda topic, done: admin.delete_records(
                {TopicPartition(topic, p): at for p, at in done.items()}
            ),
        )


@pytest.fixture
def topics(backend):
    return backend[0]


@pytest.fixture
def age_out(backend):
    return backend[1]


@pytest.fixture
def topic(topics, model_name):
    topics.ensure(model_name, 1, 1)
    return model_name


@pytest.fixture
def wide_topic(topics, model_name):
    topics.ensure(model_name, 4, 1)
    return model_name


def numbered(start, stop):
    return [(b"key %d" % (n % 7), b"%d" % n) for n in range(start, stop)]


def numbers(messages):
    return [int(message.value) for message in messages]


def test_messages_come_back_as_they_were_sent(topics, topic):
    records = [(b"k", b"v"), (None, b"\x00\xff"), (b"tombstone", None), (b"", b"")]
    before = time.time()
    assert topics.append(topic, records).wait() == {0: 4}
    with closing(topics.read(topic, {})) as reader:
        messages = take(reader, 4)
        assert reader.poll(10, 0.05) == []
        assert reader.positions() == topics.ends(topic) == {0: 4}
    assert [(m.key, m.value) for m in messages] == records
    assert [(m.partition, m.offset) for m in messages] == [(0, 0), (0, 1), (0, 2), (0, 3)]
    assert all(before - 1 <= m.timestamp <= time.time() for m in messages)


def test_records_of_one_key_keep_their_order(topics, wide_topic):
    receipts = [topics.append(wide_topic, numbered(n, n + 100)) for n in range(0, 1000, 100)]
    assert [receipt.wait() for receipt in receipts][-1] == topics.ends(wide_topic)
    with closing(topics.read(wide_topic, {})) as reader:
        seen = numbers(take(reader, 1000))
    for key in range(7):
        assert [n for n in seen if n % 7 == key] == list(range(key, 1000, 7))


def test_a_large_append_keeps_its_order(topics, topic):
    records = [(None, b"%d" % n + b" " * (n % 9 * 1000)) for n in range(1500)]
    receipts = [topics.append(topic, records[:700]), topics.append(topic, records[700:])]
    assert [receipt.wait() for receipt in receipts] == [{0: 700}, {0: 1500}]
    with closing(topics.read(topic, {})) as reader:
        assert numbers(take(reader, 1500)) == list(range(1500))


def test_reading_resumes_from_positions(topics, wide_topic):
    topics.append(wide_topic, numbered(0, 50)).wait()
    with closing(topics.read(wide_topic, {})) as reader:
        first = take(reader, 20)
        positions = reader.positions()
    with closing(topics.read(wide_topic, positions)) as reader:
        assert sorted(numbers(first + take(reader, 30))) == list(range(50))


def test_a_waiting_reader_gets_what_is_sent_later(topics, topic):
    with closing(topics.read(topic, {})) as reader:
        assert reader.poll(1, 0.1) == []
        topics.append(topic, numbered(0, 1)).wait()
        assert numbers(take(reader, 1)) == [0]


def test_appending_nothing_does_nothing(topics, topic):
    assert topics.append(topic, []).wait() == {}
    assert topics.starts(topic) == topics.ends(topic) == {0: 0}


def test_ensure_leaves_an_existing_topic_alone(topics, topic):
    identity = topics.identity(topic)
    topics.append(topic, numbered(0, 3)).wait()
    topics.ensure(topic, 5, 9)
    topics.ensure(f"{topic}-other", 1, 1)
    assert topics.ends(topic) == {0: 3}
    assert topics.identity(topic) == identity != topics.identity(f"{topic}-other")


def test_a_missing_topic_is_empty_and_is_not_made_by_looking(topics, model_name):
    assert topics.ends(model_name) == topics.starts(model_name) == topics.committed(model_name, "g") == {}
    assert topics.fetch(model_name, 0, 0) is None
    with closing(topics.read(model_name, {})) as reader, pytest.raises(UnavailableError, match=model_name):
        reader.poll(1, 0)
    assert topics.identity(model_name) == ""


def test_the_largest_record_passes_and_a_larger_one_stops_its_whole_batch(topics, topic):
    largest = b"x" * MAX_MESSAGE_BYTES
    with pytest.raises(InvalidRecordError, match="over the limit"):
        topics.append(topic, [(None, b"small"), (b"k", largest)])
    assert topics.append(topic, [(None, b"small"), (None, largest)]).wait() == {0: 2}
    assert topics.fetch(topic, 0, 1).value == largest


def test_fetch_finds_one_message_while_it_is_there(topics, topic, age_out):
    topics.append(topic, numbered(0, 10)).wait()
    assert numbers(topics.fetch(topic, 0, offset) for offset in (7, 2, 9, 2)) == [7, 2, 9, 2]
    age_out(topic, {0: 5})
    assert [topics.fetch(topic, *at) for at in [(0, 4), (0, 10), (0, 99), (0, -1), (1, 6)]] == [None] * 5
    assert numbers([topics.fetch(topic, 0, 5)]) == [5]


@pytest.mark.parametrize("position", [2, 11])
def test_a_position_that_is_gone_is_never_skipped(topics, topic, age_out, position):
    topics.append(topic, numbered(0, 10)).wait()
    age_out(topic, {0: 5})
    assert topics.starts(topic) == {0: 5}
    with closing(topics.read(topic, {0: position})) as reader:
        for _ in range(2):
            with pytest.raises(PositionLostError, match=f"offset {position} of {topic}"):
                take(reader, 1)
    with closing(topics.read(topic, {})) as reader:
        assert numbers(take(reader, 5)) == [5, 6, 7, 8, 9]


def test_trim_keeps_what_is_not_done(topics, topic):
    topics.append(topic, numbered(0, 10)).wait()
    topics.trim(topic, {0: 4})
    with closing(topics.read(topic, {0: 4})) as reader:
        assert numbers(take(reader, 6)) == [4, 5, 6, 7, 8, 9]


def test_a_group_resumes_from_its_commit_and_not_from_what_it_polled(topics, topic):
    topics.append(topic, numbered(0, 10)).wait()
    with closing(topics.join(topic, topic)) as member:
        take(member, 4)
        member.commit()
        take(member, 3)
    assert topics.committed(topic, topic) == {0: 4}
    assert topics.committed(topic, f"{topic}-other") == {}
    with closing(topics.join(topic, topic)) as member:
        assert numbers(take(member, 6)) == [4, 5, 6, 7, 8, 9]


def test_a_group_whose_records_have_gone_says_so_and_goes_on(topics, topic, age_out, caplog):
    topics.append(topic, numbered(0, 10)).wait()
    with closing(topics.join(topic, topic)) as member:
        take(member, 2)
        member.commit()
    age_out(topic, {0: 8})
    with closing(topics.join(topic, topic)) as member:
        assert numbers(take(member, 2)) == [8, 9]
    assert f"offset 2 of {topic}" in caplog.text


def test_members_share_a_topic_and_take_over_from_one_that_leaves(topics, wide_topic):
    seen, stopped = [], set()

    def work(name):
        with closing(topics.join(wide_topic, wide_topic)) as member:
            while name not in stopped:
                seen.extend(numbers(member.poll(10, 0.05)))
                shares[name] = set(member.positions())
                member.commit()

    def send_and_await(start, stop):
        topics.append(wide_topic, numbered(start, stop)).wait()
        eventually(lambda: topics.committed(wide_topic, wide_topic) == topics.ends(wide_topic))

    shares = {}
    partitions = sorted(topics.ends(wide_topic))
    with ThreadPoolExecutor() as pool:
        try:
            members = [pool.submit(work, "first")]
            send_and_await(0, 100)
            members.append(pool.submit(work, "second"))
            eventually(lambda: "second" in shares and (shares["second"] or len(partitions) == 1))
            eventually(lambda: sorted([*shares["first"], *shares["second"]]) == partitions)
            send_and_await(100, 200)
            stopped.add("first")
            members[0].result()
            send_and_await(200, 300)
        finally:
            stopped.update(["first", "second"])
        members[1].result()
    assert set(seen) == set(range(300))


def test_threads_may_share_the_adapter(topics, topic):
    def send(start):
        end = topics.append(topic, numbered(start, start + 10)).wait()[0]
        assert numbers([topics.fetch(topic, 0, end - 1)]) == [start + 9]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(send, range(0, 200, 10)))
    with closing(topics.read(topic, {})) as reader:
        assert sorted(numbers(take(reader, 200))) == list(range(200))
