"""Reading a Kafka topic: all of it from given positions, or a share of it as a member of a group."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import NamedTuple

from kafka import ConsumerRebalanceListener, KafkaConsumer, OffsetAndMetadata, TopicPartition, errors
from kafka.structs import MemberState

from producers.topics.kafka_clients import KafkaClients, Shared
from producers.topics.seam import Epochs, Message, PositionLostError, Positions, missing_topic, report_skipped

_CHECK_SECONDS = 2.0
_JOIN_POLL_SECONDS = 1.0
_REBALANCED = (
    errors.CommitFailedError,
    errors.RebalanceInProgressError,
    errors.IllegalGenerationError,
    errors.UnknownMemberIdError,
)


class Layout(NamedTuple):
    identity: str
    partitions: list[int]


def poll_messages(consumer: KafkaConsumer, limit: int, seconds: float) -> list[list[Message]]:
    """The next messages of each partition that has some."""
    return [
        [Message(r.partition, r.offset, r.timestamp / 1000, r.key, r.value) for r in records]
        for records in consumer.poll(timeout_ms=max(seconds, 0) * 1000, max_records=limit).values()
    ]


class _KafkaReader(ABC):
    def __init__(self, clients: KafkaClients, topic: str, describe: Callable[[str], Layout]) -> None:
        self._clients = clients
        self._topic = topic
        self._describe = describe
        self._consumer = Shared(clients, self._open)
        self._positions: Positions = {}
        self._epochs: Epochs = {}
        self._layout = Layout("", [])
        self._next_check = 0.0

    def poll(self, limit: int, seconds: float) -> list[Message]:
        if time.monotonic() >= self._next_check:
            self._notice_changes()
        messages = []
        with self._consumer.using() as consumer:
            try:
                runs = self._poll(consumer, limit, seconds)
                if not runs:
                    self._pass_markers(consumer)
                # A consumer reads on into a new topic of the same name, from its place in the old one.
                elif not self._notice_changes():
                    for run in runs:
                        self._positions[run[-1].partition] = run[-1].offset + 1
                        messages += run
            except errors.NoOffsetForPartitionError as error:
                consumer.seek_to_beginning(*error.args[0])
            except errors.OffsetOutOfRangeError as error:
                self._on_lost(consumer, error.args[0])
        return messages

    def positions(self) -> Positions:
        return dict(self._positions)

    def epochs(self) -> Epochs:
        return dict(self._epochs)

    def close(self) -> None:
        self._consumer.close()

    def _notice_changes(self) -> bool:
        """Drop the consumer if the topic has changed, and say whether it has.

        A consumer polls on in silence when its broker is down, or its topic is deleted or grows.
        """
        layout = self._describe(self._topic)
        if not layout.partitions:
            raise missing_topic(self._topic)
        has_changed = layout != self._layout
        if has_changed:
            self._consumer.close()
            if self._layout.identity not in ("", layout.identity):
                self._on_made_anew()
            self._layout = layout
        self._next_check = time.monotonic() + _CHECK_SECONDS
        return has_changed

    def _pass_markers(self, consumer: KafkaConsumer) -> None:
        for assigned in consumer.assignment():
            if (position := consumer.position(assigned, timeout_ms=0)) is not None:
                self._positions[assigned.partition] = position

    def _poll(self, consumer: KafkaConsumer, limit: int, seconds: float) -> list[list[Message]]:
        return poll_messages(consumer, limit, seconds)

    @abstractmethod
    def _open(self) -> KafkaConsumer: ...

    @abstractmethod
    def _on_lost(self, consumer: KafkaConsumer, offsets: Mapping[TopicPartition, int]) -> None: ...

    @abstractmethod
    def _on_made_anew(self) -> None: ...


class WholeReader(_KafkaReader):
    def __init__(
        self,
        clients: KafkaClients,
        topic: str,
        describe: Callable[[str], Layout],
        positions: Mapping[int, int],
        epochs: Epochs,
    ) -> None:
        super().__init__(clients, topic, describe)
        self._positions.update(positions)
        self._epochs.update(epochs)

    def commit(self) -> None:
        """A reader outside any group has nobody to tell."""

    def _open(self) -> KafkaConsumer:
        for partition in self._positions.keys() - set(self._layout.partitions):
            raise PositionLostError.at(self._topic, partition, self._positions[partition])
        consumer = self._clients.consumer()
        assigned = [TopicPartition(self._topic, partition) for partition in self._layout.partitions]
        consumer.assign(assigned)
        for each in assigned:
            if each.partition in self._positions:
                consumer.seek(each, self._positions[each.partition])
            else:
                consumer.seek_to_beginning(each)
        return consumer

    def _on_lost(self, consumer: KafkaConsumer, offsets: Mapping[TopicPartition, int]) -> None:
        lost, offset = min(offsets.items())
        raise PositionLostError.at(self._topic, lost.partition, offset)

    def _on_made_anew(self) -> None:
        raise PositionLostError(f"{self._topic} was deleted and made again, so positions in it mean nothing")


class GroupMember(_KafkaReader, ConsumerRebalanceListener):
    def __init__(
        self, clients: KafkaClients, topic: str, describe: Callable[[str], Layout], group: str
    ) -> None:
        super().__init__(clients, topic, describe)
        self._group = group
        self._committed: Positions = {}

    def commit(self) -> None:
        positions = self.positions()
        if positions == self._committed:
            return
        offsets = {TopicPartition(self._topic, p): OffsetAndMetadata(at) for p, at in positions.items()}
        # After a rebalance, whoever has the partitions reads again from the last commit.
        with self._consumer.using() as consumer, suppress(*_REBALANCED):
            if self._positions:  # A consumer that has just been made has none.
                consumer.commit(offsets)
                self._committed = positions

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        """Runs on the client's thread, while ours waits in poll() or close()."""
        self._forget_positions()

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        """The consumer starts from the group's commits by itself."""

    def _open(self) -> KafkaConsumer:
        self._forget_positions()
        session_ms = round(self._clients.options.session_seconds * 1000)
        consumer = self._clients.consumer(
            group_id=self._group,
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(session_ms // 4, 1000),
        )
        consumer.subscribe([self._topic], listener=self)
        return consumer

    def _poll(self, consumer: KafkaConsumer, limit: int, seconds: float) -> list[list[Message]]:
        # kafka-python throws away a join that completes between two polls, and with short polls may
        # never get in. So a join is given a long poll, straight after the one that began it.
        runs = poll_messages(consumer, limit, seconds) if _has_joined(consumer) else []
        if not runs and not _has_joined(consumer):
            return poll_messages(consumer, limit, _JOIN_POLL_SECONDS)
        return runs

    def _on_lost(self, consumer: KafkaConsumer, offsets: Mapping[TopicPartition, int]) -> None:
        for lost, offset in offsets.items():
            report_skipped(self._topic, lost.partition, offset)
        consumer.seek_to_beginning(*offsets)

    def _on_made_anew(self) -> None:
        # Kafka has dropped the group's commits too, so the next consumer starts from the beginning.
        self._forget_positions()

    def _forget_positions(self) -> None:
        self._positions, self._committed = {}, {}


def _has_joined(consumer: KafkaConsumer) -> bool:
    return consumer.group_metadata().state == MemberState.STABLE
