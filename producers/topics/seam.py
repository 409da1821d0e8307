"""The seam between the worker and the log that carries its records."""

import logging
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol, Self

from expert_pool.errors import ExpertPoolError, InvalidRecordError, UnavailableError

Positions = dict[int, int]  # Partition, to the offset of the next record to read.
Epochs = dict[int, int]  # Partition, to the leader epoch of the last record read, where the log has epochs.
Pair = tuple[bytes | None, bytes | None]  # A key and a value.

MAX_MESSAGE_BYTES = 1_040_000  # What a broker takes by default, less framing.


class Message(NamedTuple):
    partition: int
    offset: int
    timestamp: float  # Unix time.
    key: bytes | None
    value: bytes | None  # None is a tombstone.


class PositionLostError(ExpertPoolError):
    """The records at a position have aged out, or the topic was made anew."""

    @classmethod
    def at(cls, topic: str, partition: int, offset: int) -> Self:
        return cls(
            f"offset {offset} of {topic}, partition {partition}, is gone:"
            " its records have aged out, or the topic was deleted"
        )


def missing_topic(topic: str) -> UnavailableError:
    return UnavailableError(f"there is no topic {topic}: a worker makes it when it starts")


def report_skipped(topic: str, partition: int, offset: int) -> None:
    """A group cannot get such records back, and stopping would only lose more."""
    lost = PositionLostError.at(topic, partition, offset)
    logging.getLogger(__name__).error("%s. Going on from the oldest record that is left.", lost)


def checked_size(key: bytes | None, value: bytes | None) -> int:
    size = len(key or b"") + len(value or b"")
    if size > MAX_MESSAGE_BYTES:
        raise InvalidRecordError(f"a record of {size:,} bytes is over the limit of {MAX_MESSAGE_BYTES:,}")
    return size


class Reader(Protocol):
    is_joining: bool  # Whether a group has yet to tell this reader its share.

    def poll(self, limit: int, seconds: float) -> list[Message]:
        """Up to `limit` messages, in order within a partition, waiting `seconds` for the first."""

    def positions(self) -> Positions:
        """How far each of this reader's partitions has been polled.

        Compare this with `ends`, never a message's offset: transaction markers leave gaps.
        """

    def epochs(self) -> Epochs:
        """Keep these with `positions`: they tell a later reader whether the log has changed under them."""

    def commit(self) -> None:
        """Record for the group that everything polled so far is done with."""

    def close(self) -> None: ...


class Receipt(Protocol):
    def wait(self) -> Positions:
        """Block until every record is durable, and return the positions just past them.

        Raises RefusedRecordsError if the topic refused some; the rest are durable.
        """


class Topics(Protocol):
    """Safe to share between threads, though a Reader is not.

    Every method raises UnavailableError when trying again may work, with the same objects.
    A missing topic has no partitions and an empty identity.
    """

    def ensure(self, topic: str, partitions: int, retention_days: float) -> None:
        """Create a topic if it is missing."""

    def identity(self, topic: str) -> str:
        """A name that changes when the topic is deleted and made again."""

    def is_compacted(self, topic: str) -> bool | None:
        """Whether a record may be dropped for a later one with its key. None if we have no right to ask."""

    def append(self, topic: str, records: Sequence[Pair]) -> Receipt:
        """Start to write (key, value) pairs. Those with one key keep their order.

        Raises InvalidRecordError, with nothing written, if a pair is over MAX_MESSAGE_BYTES.
        """

    def read(self, topic: str, positions: Mapping[int, int], epochs: Epochs | None = None) -> Reader:
        """Read every partition, from its position or else its oldest record, outside any group."""

    def join(self, topic: str, group: str) -> Reader:
        """Read a share of a topic as a member of a group, from where the group has committed.

        Where those records have gone, this logs an error and goes on; `read` raises PositionLostError.
        """

    def fetch(self, topic: str, partition: int, offset: int) -> Message | None:
        """One message, if it is still there."""

    def ends(self, topic: str, uncommitted: bool = False) -> Positions:
        """The position after the last record of each partition that can be read now.

        An open transaction holds back every record behind it. `uncommitted` counts those too.
        """

    def starts(self, topic: str) -> Positions:
        """The position of the oldest record of each partition."""

    def surviving(self, topic: str, positions: Mapping[int, int], epochs: Epochs) -> Positions:
        """How much of what a reader has read is still in the log. A broker can lose a log's end.

        A partition is left out if nothing says how much of it that is.
        """

    def committed(self, topic: str, group: str) -> Positions:
        """How far a group has got, counting only what is still in the log."""

    def trim(self, topic: str, done: Mapping[int, int]) -> None:
        """Allow records before `done` to go, but for a tail. Kafka leaves this to its retention."""

    def purge(self, topic: str, before: Mapping[int, int]) -> None:
        """Delete the records before these positions now."""

    def close(self) -> None: ...
