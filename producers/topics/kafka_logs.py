"""What the brokers say of a topic's partitions: who leads each, and where its log parts from ours.

A partition's leader epoch goes up whenever it gets a leader, as a rule even the same one after a restart,
and each record carries the epoch in which it was written. A broker that has lost the end of its log gives
those offsets to new records, in a later epoch. So a position is sound only if the epoch of the record before
it still reaches that far.
"""

from typing import NamedTuple

from kafka import TopicPartition, errors

from producers.topics.kafka_clients import Shared
from producers.topics.kafka_internals import end_of_epoch


class Leader(NamedTuple):
    broker: int  # -1 while there is none.
    epoch: int


class Layout(NamedTuple):
    identity: str
    leaders: dict[int, Leader]

    @property
    def partitions(self) -> list[int]:
        return sorted(self.leaders)


class EpochEnd(NamedTuple):
    epoch: int
    offset: int  # -1 if the leader has yet to reach the epoch that was asked about.


class Logs:
    def __init__(self, admin: Shared) -> None:
        self._admin = admin

    def describe(self, topic: str) -> Layout:
        with self._admin.using() as admin:
            [found] = admin.describe_topics([topic])
            error = errors.for_code(found["error_code"])
            if error is errors.UnknownTopicOrPartitionError:
                return Layout("", {})
            if error is not errors.NoError:
                raise error(topic)
        leaders = {
            each["partition_index"]: Leader(each["leader_id"], each["leader_epoch"])
            for each in found["partitions"]
        }
        # Brokers before 2.8 give topics no id.
        return Layout(str(found.get("topic_id") or topic), leaders)

    def end_of_epoch(self, partition: TopicPartition, epoch: int, leader: Leader) -> EpochEnd | None:
        """None while the partition is changing hands."""
        if leader.broker < 0:
            return None
        with self._admin.using() as admin:
            try:
                return EpochEnd(*end_of_epoch(admin, partition, epoch, *leader))
            except (errors.RetriableError, errors.UnknownBrokerIdError):
                return None
