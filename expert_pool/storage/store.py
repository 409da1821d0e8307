"""The seam between a model and the database that keeps it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol, Self

from expert_pool.errors import ExpertPoolError

# Hash name, to field, to its new value. None deletes the field.
Changes = Mapping[str, Mapping[bytes, bytes | None]]
# A hash, even an empty one, and the hash that it replaces whole. None deletes it.
Moves = Sequence[tuple[str, str | None]]


class FencedError(ExpertPoolError):
    """A write was refused whole: its lease has passed on, or its sequence number is not the next."""

    @classmethod
    def of(cls, lease: str, sequence: int) -> Self:
        return cls(f"write {sequence} was refused: the {lease} lease has passed on, or the store went back")


class Store(Protocol):
    """Named hashes of one model. Every method raises UnavailableError when trying again may work."""

    def get(self, name: str, fields: Sequence[bytes]) -> list[bytes | None]:
        """The values of some fields of a hash, all read at one moment."""

    def scan(self, name: str) -> Iterator[tuple[bytes, bytes]]:
        """Every field that is present throughout the scan, in any order, possibly twice."""

    def count(self, name: str) -> int:
        """The number of fields in a hash."""

    def acquire(self, lease: str, owner: str, seconds: float) -> bool:
        """Take a lease that is free or expired, or renew one that `owner` holds."""

    def renew(self, lease: str, owner: str, seconds: float) -> bool:
        """Extend a lease, even an expired one, if `owner` took it last.

        Unlike `acquire` this never takes back a lease that another has had meanwhile, who may have
        written things that `owner` knows nothing of.
        """

    def release(self, lease: str, owner: str) -> None:
        """Give up a lease, if `owner` holds it."""

    def holder(self, lease: str) -> str | None:
        """The owner of a lease that has not expired."""

    def sequence(self, lease: str) -> int:
        """The number of the last write made under a lease by any owner, or zero."""

    def write(
        self, lease: str, owner: str, sequence: int, changes: Changes, moves: Moves = (), force: bool = False
    ) -> None:
        """Move and then change, all or nothing, if `owner` took the lease last and `sequence` is next.

        Raises FencedError otherwise. After UnavailableError the write may or may not have been
        applied: repeating it is safe, and succeeds in either case while `owner` has the lease.
        """

    def is_full(self) -> bool:
        """Whether it is past a limit of its own, and so refuses writes that lack `force`."""

    def remember(self, name: str, entries: Mapping[bytes, bytes], limit: int) -> None:
        """Add to a capped map that anyone may write: it keeps the last `limit` to twice as many entries."""

    def recall(self, name: str, field: bytes) -> bytes | None:
        """Look up an entry of a capped map."""

    def close(self) -> None: ...
