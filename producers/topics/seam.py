"""The seam between the worker and the log that carries its records."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from expert_pool.errors import ExpertPoolError

Positions = dict[int, int]  # Partition, to the offset of the next record to read.


class Message(NamedTuple):
    partition: int
    offset: int
    timestamp: float  # Unix time.
    key: bytes | None
    value: bytes | None  # None is a tombstone.


class PositionLostError(ExpertPoolError):
    """The records at a position have aged out, or the topic was made anew."""


class Reader(Protocol):
    def poll(self, limit: int, seconds: float) -> list[Message]:
        """Up to `limit` messages, in order within a partition, waiting `seconds` for the first."""

    def commit(self) -> None:
        """Record for the group that everything polled so far is done with."""

    def close(self) -> None: ...


class Receipt(Protocol):
    def wait(self) -> Positions:
        """Block until every record is durable, and return the positions just past them."""


class Topics(Protocol):
    """Safe to share between threads, though a Reader is not.

    Every method raises UnavailableError when trying again may work.
    """

    def ensure(self, topic: str, partitions: int, retention_days: float) -> None:
        """Create a topic if it is missing."""

    def identity(self, topic: str) -> str:
        """A name that changes when the topic is deleted and made again."""

    def append(self, topic: str, records: Sequence[tuple[bytes | None, bytes | None]]) -> Receipt:
        """Start to write (key, value) pairs. Those with one key keep their order."""

    def read(self, topic: str, positions: Mapping[int, int]) -> Reader:
        """Read every partition, from its position or else its oldest record, outside any group."""

    def join(self, topic: str, group: str) -> Reader:
        """Read a share of a topic as a member of a group, from where the group has committed."""

    def fetch(self, topic: str, partition: int, offset: int) -> Message | None:
        """One message, if it is still there."""

    def ends(self, topic: str) -> Positions:
        """The position after the last record of each partition."""

    def starts(self, topic: str) -> Positions:
        """The position of the oldest record of each partition."""

    def committed(self, topic: str, group: str) -> Positions: ...

    def trim(self, topic: str, done: Mapping[int, int]) -> None:
        """Allow records before `done` to go, but for a tail. Kafka leaves this to its retention."""

    def close(self) -> None: ...
