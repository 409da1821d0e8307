"""The production topics, on Apache Kafka."""

import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from kafka import IsolationLevel, OffsetSpec, TopicPartition, errors
from kafka.admin import ConfigResource

from expert_pool.errors import ExpertPoolError, UnavailableError
from producers.topics.kafka_clients import KafkaClients, Shared
from producers.topics.kafka_group import GroupMember
from producers.topics.kafka_logs import Logs
from producers.topics.kafka_options import KafkaOptions
from producers.topics.kafka_producer import KafkaWriter
from producers.topics.kafka_readers import WholeReader, poll_messages
from producers.topics.seam import Epochs, Message, Pair, Positions, Reader, Receipt

_USUAL_REPLICATION = 3
# A new cluster sets up its coordinators only when it is first asked about a group.
_COORDINATOR_NOT_READY = (
    errors.CoordinatorNotAvailableError,
    errors.CoordinatorLoadInProgressError,
    errors.NotCoordinatorError,
)


class KafkaTopics:
    """Topics for any number of machines. Each client connects when it is first needed."""

    def __init__(self, options: KafkaOptions) -> None:
        self._clients = clients = KafkaClients(options)
        self._admin = Shared(clients, clients.admin)
        self._logs = Logs(self._admin)
        self._writer = KafkaWriter(clients)
        self._fetcher = Shared(
            clients, lambda: clients.consumer(fetch_max_wait_ms=0, max_partition_fetch_bytes=1)
        )

    def ensure(self, topic: str, partitions: int, retention_days: float) -> None:
        # Looking first means that a user whose topics exist needs no right to create them.
        if self._logs.describe(topic).partitions:
            return
        retention_ms = round(retention_days * 86_400_000) if 0 < retention_days < math.inf else -1
        # The brokers say when there are too few of them. kafka-python fails to count older brokers.
        asked = self._clients.options.replication
        choices = [asked] if asked else range(_USUAL_REPLICATION, 0, -1)
        with self._admin.using() as admin:
            for replication in choices:
                configs = {
                    "cleanup.policy": "delete",
                    "retention.ms": str(retention_ms),
                    "retention.bytes": "-1",
                    "min.insync.replicas": str(2 if replication >= _USUAL_REPLICATION else 1),
                }
                shape = {"num_partitions": partitions, "replication_factor": replication, "configs": configs}
                try:
                    with suppress(errors.TopicAlreadyExistsError):
                        admin.create_topics({topic: shape})
                    break
                except errors.InvalidReplicationFactorError:
                    if replication == choices[-1]:
                        raise
            admin.wait_for_topics([topic], self._clients.timeout_ms)

    def identity(self, topic: str) -> str:
        return self._logs.describe(topic).identity

    def is_compacted(self, topic: str) -> bool | None:
        with self._admin.using() as admin:
            wanted = ConfigResource("topic", topic, {"cleanup.policy": None})
            configs = admin.describe_configs([wanted], config_filter="all")["topic"][topic]
        # A refusal comes back as no settings at all.
        return "compact" in configs["cleanup.policy"]["value"] if configs else None

    def append(self, topic: str, records: Sequence[Pair]) -> Receipt:
        return self._writer.append(topic, records)

    def read(self, topic: str, positions: Mapping[int, int], epochs: Epochs | None = None) -> Reader:
        return WholeReader(self._clients, topic, self._logs, positions, epochs or {})

    def join(self, topic: str, group: str) -> Reader:
        return GroupMember(self._clients, topic, self._logs, group)

    def fetch(self, topic: str, partition: int, offset: int) -> Message | None:
        if not 0 <= offset < self.ends(topic).get(partition, 0):
            return None
        wanted = TopicPartition(topic, partition)
        deadline = time.monotonic() + self._clients.connect_seconds
        with self._fetcher.using() as consumer, suppress(errors.OffsetOutOfRangeError):
            consumer.assign([wanted])
            consumer.seek(wanted, offset)
            while consumer.position(wanted, timeout_ms=0) in (offset, None):
                if time.monotonic() > deadline:
                    raise errors.KafkaTimeoutError(f"no answer from {topic}, partition {partition}")
                for [message] in poll_messages(consumer, 1, 0.1):
                    return message if message.offset == offset else None
        return None

    def ends(self, topic: str, uncommitted: bool = False) -> Positions:
        return self._offsets(topic, OffsetSpec.LATEST, uncommitted)

    def starts(self, topic: str) -> Positions:
        return self._offsets(topic, OffsetSpec.EARLIEST)

    def surviving(self, topic: str, positions: Mapping[int, int], epochs: Epochs) -> Positions:
        leaders, found = self._logs.describe(topic).leaders, {}
        for number in positions.keys() & leaders.keys():
            leader = leaders[number]
            epoch = min(epochs.get(number, leader.epoch), leader.epoch)
            if (end := self._logs.end_of_epoch(TopicPartition(topic, number), epoch, leader)) is None:
                raise UnavailableError(f"{topic}, partition {number}, is between leaders")
            if end.offset >= positions[number] or (end.offset >= 0 and end.epoch < leader.epoch):
                found[number] = min(positions[number], end.offset)
        return found

    def committed(self, topic: str, group: str) -> Positions:
        deadline = time.monotonic() + self._clients.connect_seconds
        with self._admin.using() as admin:
            while True:
                try:
                    offsets = admin.list_group_offsets(group)[group]
                    break
                except _COORDINATOR_NOT_READY:
                    if time.monotonic() > deadline:
                        raise
                    time.sleep(0.05)
        commits = {
            at.partition: done for at, done in offsets.items() if at.topic == topic and done.offset >= 0
        }
        epochs = {number: done.leader_epoch for number, done in commits.items() if done.leader_epoch >= 0}
        return self.surviving(topic, {number: done.offset for number, done in commits.items()}, epochs)

    def trim(self, topic: str, done: Mapping[int, int]) -> None:
        """Kafka's retention does this."""

    def purge(self, topic: str, before: Mapping[int, int]) -> None:
        offsets = {TopicPartition(topic, partition): at for partition, at in before.items()}
        with self._admin.using() as admin:
            try:
                admin.delete_records(offsets)
            except errors.TopicAuthorizationFailedError:
                raise ExpertPoolError(f"to purge {topic}, its ACLs must allow this user Delete") from None

    def close(self) -> None:
        for shared in (self._writer, self._fetcher, self._admin):
            shared.close()

    def _offsets(self, topic: str, spec: OffsetSpec, uncommitted: bool = False) -> Positions:
        wanted = {
            TopicPartition(topic, partition): spec for partition in self._logs.describe(topic).partitions
        }
        isolation = IsolationLevel.READ_UNCOMMITTED if uncommitted else IsolationLevel.READ_COMMITTED
        with self._admin.using() as admin:
            offsets = admin.list_partition_offsets(wanted, isolation)
        return {at.partition: found.offset for at, found in offsets.items()}
