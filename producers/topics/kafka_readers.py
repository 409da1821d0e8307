"""Reading a Kafka topic: from given positions, and from further back where the log has changed under them."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from contextlib import suppress

from kafka import KafkaConsumer, TopicPartition, errors
from kafka.consumer.fetcher import ConsumerRecord

from producers.topics.kafka_clients import KafkaClients, Shared
from producers.topics.kafka_logs import EpochEnd, Layout, Logs
from producers.topics.seam import Epochs, Message, PositionLostError, Positions, missing_topic

log = logging.getLogger(__name__)

_CHECK_SECONDS = 2.0

Runs = dict[TopicPartition, list[ConsumerRecord]]


def poll_messages(consumer: KafkaConsumer, limit: int, seconds: float) -> list[list[Message]]:
    """The next messages of each partition that has some."""
    return [_as_messages(run) for run in _poll_runs(consumer, limit, seconds).values()]


def _poll_runs(consumer: KafkaConsumer, limit: int, seconds: float) -> Runs:
    return consumer.poll(timeout_ms=max(seconds, 0) * 1000, max_records=limit)


def _as_messages(run: list[ConsumerRecord]) -> list[Message]:
    return [Message(r.partition, r.offset, r.timestamp / 1000, r.key, r.value) for r in run]


class KafkaReader(ABC):
    is_joining = False

    def __init__(self, clients: KafkaClients, topic: str, logs: Logs) -> None:
        self._clients = clients
        self._topic = topic
        self._logs = logs
        self._consumer = Shared(clients, self._open)
        self._positions: Positions = {}
        self._epochs: Epochs = {}
        self._verified: dict[int, tuple[int, int]] = {}  # A position, and the leader epoch that bore it out.
        self._layout = Layout("", {})
        self._next_check = 0.0

    def poll(self, limit: int, seconds: float) -> list[Message]:
        if time.monotonic() >= self._next_check:
            self._notice_changes()
        runs: Runs = {}
        out_of_range: Mapping[TopicPartition, int] = {}
        with self._consumer.using() as consumer:
            try:
                runs = self._poll(consumer, limit, seconds)
            except errors.NoOffsetForPartitionError as error:
                consumer.seek_to_beginning(*error.args[0])
            except errors.OffsetOutOfRangeError as error:
                out_of_range = error.args[0]
            except errors.LogTruncationError:
                self._next_check = 0.0  # The new leader epoch leads to the same finding.
            # A consumer reads on into a new topic of the same name, from its place in the old one.
            if (runs or out_of_range) and self._notice_changes():
                return []
            messages = []
            for partition in self._placed_partitions(consumer):
                if partition.partition not in self._layout.leaders:
                    self._next_check = 0.0  # The consumer has found a new partition before we have.
                elif partition in out_of_range:
                    self._recover_position(consumer, partition, out_of_range[partition])
                elif partition in runs:
                    messages += self._accept(consumer, partition, runs[partition])
                elif self._is_sound(consumer, partition) and not runs:
                    self._pass_markers(consumer, partition)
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
        layout, known = self._logs.describe(self._topic), self._layout
        if not layout.partitions:
            raise missing_topic(self._topic)
        has_changed = (layout.identity, layout.partitions) != (known.identity, known.partitions)
        if has_changed:
            self._consumer.close()
            if known.identity not in ("", layout.identity):
                self._on_made_anew()
        self._layout = layout
        self._next_check = time.monotonic() + _CHECK_SECONDS
        return has_changed

    def _accept(
        self, consumer: KafkaConsumer, partition: TopicPartition, run: list[ConsumerRecord]
    ) -> list[Message]:
        number, last = partition.partition, run[-1]
        epoch = self._epochs.get(number)
        if epoch is not None and last.leader_epoch != epoch:
            is_leader_known = self._layout.leaders[number].epoch >= last.leader_epoch
            if not (is_leader_known and self._verify(consumer, partition)):
                if number in self._positions:
                    consumer.seek(partition, self._positions[number])
                return []
        self._move(number, last.offset + 1, last.leader_epoch)
        return _as_messages(run)

    def _is_sound(self, consumer: KafkaConsumer, partition: TopicPartition) -> bool:
        """For a partition that gave no records. Its log may have grown back to just the old length."""
        number = partition.partition
        current = self._layout.leaders[number].epoch
        if number not in self._positions or self._epochs.get(number, -1) >= current:
            return True
        was_verified = self._verified.get(number) == (self._positions[number], current)
        return was_verified or self._verify(consumer, partition)

    def _verify(self, consumer: KafkaConsumer, partition: TopicPartition) -> bool:
        """Whether the log is known to be ours up to our position. If it is not ours, go back."""
        number = partition.partition
        position, leader = self._positions[number], self._layout.leaders[number]
        # A position that was stored without an epoch has to be taken on trust, and is guarded from now on.
        epoch = self._epochs.get(number, leader.epoch)
        if epoch > leader.epoch:  # The cluster was restored from a backup, so all of this epoch is new to us.
            epoch = leader.epoch - 1
        end = self._logs.end_of_epoch(partition, epoch, leader)
        if end is None:
            return False
        if end.offset >= position:
            self._move(number, position, epoch)
            self._verified[number] = position, leader.epoch
            return True
        if end.offset < 0 or number not in self._epochs:  # Nothing says where the logs part.
            self._on_lost(consumer, partition, position)
        elif end.epoch == leader.epoch:
            self._on_cut_within_epoch(consumer, partition, end)
        else:
            self._go_back(consumer, partition, end)
        return False

    def _go_back(self, consumer: KafkaConsumer, partition: TopicPartition, end: EpochEnd) -> None:
        log.warning(
            "%s, partition %d, has lost records that were read. Going back from offset %d to %d",
            *(self._topic, partition.partition, self._positions[partition.partition], end.offset),
        )
        consumer.seek(partition, end.offset)
        self._move(partition.partition, end.offset, end.epoch)

    def _recover_position(self, consumer: KafkaConsumer, partition: TopicPartition, offset: int) -> None:
        """Either the log ends before the position, or it starts after it."""
        if partition.partition not in self._epochs or self._verify(consumer, partition):
            self._on_lost(consumer, partition, offset)

    def _pass_markers(self, consumer: KafkaConsumer, partition: TopicPartition) -> None:
        number = partition.partition
        with suppress(errors.NoOffsetForPartitionError, errors.LogTruncationError):  # Left to the next poll.
            position = consumer.position(partition, timeout_ms=0)
            if position is not None and position > self._positions.get(number, -1):
                # A marker's epoch is not shown to us, but it is no later than the leader's.
                epoch = max(self._layout.leaders[number].epoch, self._epochs.get(number, -1))
                self._move(number, position, epoch)

    def _move(self, number: int, position: int, epoch: int) -> None:
        self._positions[number] = position
        if epoch >= 0:
            self._epochs[number] = epoch
        else:
            self._epochs.pop(number, None)

    def _poll(self, consumer: KafkaConsumer, limit: int, seconds: float) -> Runs:
        return _poll_runs(consumer, limit, seconds)

    def _placed_partitions(self, consumer: KafkaConsumer) -> Collection[TopicPartition]:
        """Those that are ours to read, with whatever is known of them in `_positions` and `_epochs`."""
        return consumer.assignment()

    def _all_partitions(self) -> list[TopicPartition]:
        return [TopicPartition(self._topic, number) for number in self._layout.partitions]

    @abstractmethod
    def _open(self) -> KafkaConsumer: ...

    @abstractmethod
    def _on_lost(self, consumer: KafkaConsumer, partition: TopicPartition, offset: int) -> None: ...

    @abstractmethod
    def _on_cut_within_epoch(self, consumer: KafkaConsumer, partition: TopicPartition, end: EpochEnd) -> None:
        """A lone Kafka 3 broker keeps its epoch through a crash, so the logs may part before `end`."""

    @abstractmethod
    def _on_made_anew(self) -> None: ...


class WholeReader(KafkaReader):
    def __init__(
        self, clients: KafkaClients, topic: str, logs: Logs, positions: Mapping[int, int], epochs: Epochs
    ) -> None:
        super().__init__(clients, topic, logs)
        for number, position in positions.items():
            self._move(number, position, epochs.get(number, -1))

    def commit(self) -> None:
        """A reader outside any group has nobody to tell."""

    def _open(self) -> KafkaConsumer:
        for partition in self._positions.keys() - set(self._layout.partitions):
            raise PositionLostError.at(self._topic, partition, self._positions[partition])
        consumer = self._clients.consumer()
        consumer.assign(assigned := self._all_partitions())
        for each in assigned:
            if each.partition in self._positions:
                consumer.seek(each, self._positions[each.partition])
            else:
                consumer.seek_to_beginning(each)
        return consumer

    def _on_lost(self, consumer: KafkaConsumer, partition: TopicPartition, offset: int) -> None:
        raise PositionLostError.at(self._topic, partition.partition, offset)

    def _on_cut_within_epoch(self, consumer: KafkaConsumer, partition: TopicPartition, end: EpochEnd) -> None:
        # To go further back would count labels twice.
        log.error(
            "%s was cut short, and the broker cannot say where: send again what was sent since it restarted",
            self._topic,
        )
        self._go_back(consumer, partition, end)

    def _on_made_anew(self) -> None:
        raise PositionLostError(f"{self._topic} was deleted and made again, so positions in it mean nothing")
