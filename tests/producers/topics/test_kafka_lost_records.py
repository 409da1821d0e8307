"""A broker loses the end of its log, and gives the same offsets to new records."""

from contextlib import closing

import pytest

from producers.topics.kafka_options import KafkaOptions
from producers.topics.kafka_topics import KafkaTopics
from producers.topics.seam import PositionLostError
from tests.kafka_setups import QUICK_FAILOVER, cut_power, log_sizes
from tests.waiting import eventually, take
from worker.local.kafka_server import OLDEST_KAFKA_VERSION, LocalKafka

KEPT, LOST = 3, 4
NEW_RECORDS = {"shorter": LOST - 2, "as-long": LOST, "longer": LOST + 2, "untouched": 2}


def write(topics, topic, word, count):
    values = [b"%s %d" % (word, n) for n in range(count)]
    eventually(lambda: topics.append(topic, [(None, value) for value in values]).wait())
    return values


def values(reader, count):
    return [message.value for message in take(reader, count)]


def test_every_kind_of_reader_goes_back_to_where_the_logs_part(running, tmp_path, opened, caplog):
    with running(LocalKafka(tmp_path, QUICK_FAILOVER)) as broker:
        topics = opened(KafkaTopics(KafkaOptions(broker.hosts, session_seconds=2, timeout_seconds=9)))
        for topic in NEW_RECORDS:
            topics.ensure(topic, 1, 1)
            write(topics, topic, b"kept", KEPT)
        synced = log_sizes(broker, *NEW_RECORDS.keys() - {"untouched"})
        running_readers, places = {}, {}
        for topic in NEW_RECORDS:
            write(topics, topic, b"lost", LOST)
            whole, member = opened(topics.read(topic, {})), opened(topics.join(topic, f"running-{topic}"))
            leaver = topics.join(topic, f"stopped-{topic}")
            for reader in (whole, member, leaver):
                take(reader, KEPT + LOST)
                reader.commit()
            leaver.close()
            running_readers[topic], places[topic] = [whole, member], (whole.positions(), whole.epochs())

        cut_power(broker, synced)
        for topic, count in NEW_RECORDS.items():
            new = write(topics, topic, b"new", count)
            fresh = [topics.read(topic, *places[topic]), topics.join(topic, f"stopped-{topic}")]
            for reader in [*running_readers[topic], *map(opened, fresh)]:
                assert values(reader, count) == new
                assert reader.positions() == topics.ends(topic)
                assert reader.epochs()[0] > places[topic][1][0]
                reader.close()
            assert (f"{topic}, partition 0, has lost records that were read" in caplog.text) == (
                topic != "untouched"
            )

        from_before_a_restore = opened(topics.read("longer", places["longer"][0], {0: 99}))
        assert values(from_before_a_restore, 1) == [b"new 0"]

        # Format 1 stored no epochs. Such a position is trusted if it exists, and then gains one.
        trusted = opened(topics.read("as-long", places["as-long"][0]))
        eventually(lambda: trusted.poll(1, 0.1) == [] and trusted.epochs())
        assert trusted.positions() == {0: KEPT + LOST}
        with pytest.raises(PositionLostError):
            take(opened(topics.read("shorter", places["shorter"][0])), 1)


def test_a_cut_that_a_lone_old_broker_hides_in_one_epoch_is_reported(running, tmp_path, opened, caplog):
    with running(LocalKafka(tmp_path, QUICK_FAILOVER, version=OLDEST_KAFKA_VERSION)) as broker:
        topics = opened(KafkaTopics(KafkaOptions(broker.hosts, session_seconds=2, timeout_seconds=9)))
        topics.ensure("topic", 1, 1)
        kept = write(topics, "topic", b"kept", KEPT)
        synced = log_sizes(broker, "topic")
        write(topics, "topic", b"lost", LOST)
        with closing(topics.join("topic", "group")) as member:
            take(member, KEPT + LOST)
            member.commit()
            place = member.positions(), member.epochs()

        cut_power(broker, synced)
        new = write(topics, "topic", b"new", 1)
        assert values(opened(topics.join("topic", "group")), KEPT + 1) == kept + new
        whole = opened(topics.read("topic", *place))
        eventually(lambda: whole.poll(1, 0.1) or whole.positions() == {0: KEPT + 1})
        assert "topic was cut short" in caplog.text
        later = write(topics, "topic", b"later", 1)
        assert values(whole, 1) == later
