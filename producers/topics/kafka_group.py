"""Reading a share of a Kafka topic, as a member of a group that stays one."""

import logging
import time
from collections.abc import Collection
from contextlib import suppress

from kafka import ConsumerRebalanceListener, KafkaConsumer, OffsetAndMetadata, TopicPartition, errors
from kafka.structs import MemberState

from producers.topics.kafka_clients import KafkaClients
from producers.topics.kafka_logs import EpochEnd, Logs
from producers.topics.kafka_readers import KafkaReader, Runs
from producers.topics.seam import Message, report_skipped

log = logging.getLogger(__name__)

_JOIN_POLL_SECONDS = 1.0
_FIRST_JOIN_DELAY_SECONDS = 3.0  # What a broker waits, by default, for a new group's other members.
_REBALANCED = (
    errors.CommitFailedError,
    errors.RebalanceInProgressError,
    errors.IllegalGenerationError,
    errors.UnknownMemberIdError,
)


class GroupMember(KafkaReader, ConsumerRebalanceListener):
    def __init__(self, clients: KafkaClients, topic: str, logs: Logs, group: str) -> None:
        super().__init__(clients, topic, logs)
        self.is_joining = True  # Until it knows its share, which may be empty.
        self._group = group
        self._committed: dict[TopicPartition, OffsetAndMetadata] = {}
        self._joining_since: float | None = None

    def poll(self, limit: int, seconds: float) -> list[Message]:
        messages = super().poll(limit, seconds)
        self._replace_if_stuck()
        return messages

    def commit(self) -> None:
        offsets = {
            TopicPartition(self._topic, number): OffsetAndMetadata(position, "", self._epochs.get(number, -1))
            for number, position in self._positions.items()
        }
        if offsets == self._committed:
            return
        # After a rebalance, whoever has the partitions reads again from the last commit.
        with self._consumer.using() as consumer, suppress(*_REBALANCED):
            if self._positions:  # A consumer that has just been made has none.
                consumer.commit(offsets)
                self._committed = offsets

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        """Runs on the client's thread, while ours waits in poll() or close()."""
        self._forget_share()

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self._forget_share()

    def _replace_if_stuck(self) -> None:
        """kafka-python can drop a join halfway, and then neither reads, sends heartbeats nor tries again.

        It does so when new metadata began the join and a poll ends during it. A sound join waits one session
        for a member that has died, and another if the member that shares out the partitions dies too.
        """
        now = time.monotonic()
        limit = 2 * self._clients.options.session_seconds + _FIRST_JOIN_DELAY_SECONDS
        if not self.is_joining:
            self._joining_since = None
        elif self._joining_since is None:
            self._joining_since = now
        elif now - self._joining_since > limit:
            log.warning("still not in the group %s after %g s. Joining afresh", self._group, limit)
            self._consumer.close()
            self._joining_since = None

    def _open(self) -> KafkaConsumer:
        self._forget_share()
        session_ms = round(self._clients.options.session_seconds * 1000)
        consumer = self._clients.consumer(
            group_id=self._group,
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(session_ms // 4, 1000),
        )
        consumer.subscribe([self._topic], listener=self)
        # This loads the topic's metadata. Without it the first join shares out nothing, and needs a second.
        with suppress(errors.KafkaError):
            consumer.beginning_offsets(self._all_partitions(), timeout_ms=_JOIN_POLL_SECONDS * 1000)
        return consumer

    def _poll(self, consumer: KafkaConsumer, limit: int, seconds: float) -> Runs:
        # kafka-python throws away a join that completes between two polls, and with short polls may
        # never get in. So a join is given a long poll, straight after the one that began it.
        runs = super()._poll(consumer, limit, seconds) if _has_joined(consumer) else {}
        if not runs and not _has_joined(consumer):
            return super()._poll(consumer, limit, _JOIN_POLL_SECONDS)
        return runs

    def _placed_partitions(self, consumer: KafkaConsumer) -> Collection[TopicPartition]:
        if not _has_joined(consumer):
            self._forget_share()
        elif self.is_joining:
            self._start_from_commits(consumer)
        else:
            return consumer.assignment()
        return ()

    def _start_from_commits(self, consumer: KafkaConsumer) -> None:
        """Left alone, the consumer would take their offsets but not their epochs."""
        for partition in consumer.assignment():
            if done := consumer.committed(partition, metadata=True, timeout_ms=self._clients.timeout_ms):
                consumer.seek(partition, done.offset)
                self._move(partition.partition, done.offset, done.leader_epoch)
            else:
                consumer.seek_to_beginning(partition)
        self.is_joining = False

    def _on_lost(self, consumer: KafkaConsumer, partition: TopicPartition, offset: int) -> None:
        report_skipped(self._topic, partition.partition, offset)
        consumer.seek_to_beginning(partition)
        self._positions.pop(partition.partition, None)
        self._epochs.pop(partition.partition, None)

    def _on_cut_within_epoch(self, consumer: KafkaConsumer, partition: TopicPartition, end: EpochEnd) -> None:
        self._on_lost(consumer, partition, self._positions[partition.partition])  # Repeats do no harm.

    def _on_made_anew(self) -> None:
        # Kafka has dropped the group's commits too, so the next consumer starts from the beginning.
        self._forget_share()

    def _forget_share(self) -> None:
        self._positions, self._epochs, self._verified, self._committed = {}, {}, {}, {}
        self.is_joining = True


def _has_joined(consumer: KafkaConsumer) -> bool:
    return consumer.group_metadata().state == MemberState.STABLE
