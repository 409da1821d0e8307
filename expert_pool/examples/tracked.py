"""A dictionary in order of arrival that can be stored a few changes at a time."""

from collections.abc import Iterator, Mapping
from typing import Generic, Protocol, TypeVar

from msgspec import msgpack


class Sequenced(Protocol):
    sequence: int


Entry = TypeVar("Entry", bound=Sequenced)
_encode = msgpack.Encoder().encode


class TrackedTable(Generic[Entry]):
    def __init__(self, entry_type: type[Entry]) -> None:
        self._decode = msgpack.Decoder(entry_type).decode
        self._entries: dict[bytes, Entry] = {}
        self.get = self._entries.get  # Called several times for each document, so not through a method.
        self._in_order = True
        self._changed: dict[bytes, Entry | None] | None = None

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def entries(self) -> dict[bytes, Entry]:
        """Oldest first. Not to be changed."""
        if not self._in_order:
            in_order = sorted(self._entries.items(), key=lambda item: item[1].sequence)
            self._entries.clear()
            self._entries.update(in_order)
            self._in_order = True
        return self._entries

    def put(self, key: bytes, entry: Entry) -> None:
        """Add the newest entry, under a key that is not in use."""
        self._entries[key] = entry
        if self._changed is not None:
            self._changed[key] = entry

    def touch(self, key: bytes) -> None:
        """Note that an entry was edited in place."""
        if self._changed is not None:
            self._changed[key] = self._entries[key]

    def pop(self, key: bytes) -> Entry:
        if self._changed is not None:
            self._changed[key] = None
        return self._entries.pop(key)

    def track_changes(self) -> None:
        self._changed = self._changed or {}

    def take_changes(self) -> dict[bytes, bytes | None]:
        if not self._changed:
            return {}
        changed, self._changed = self._changed, {}
        return {key: None if entry is None else _encode(entry) for key, entry in changed.items()}

    def items(self) -> Iterator[tuple[bytes, bytes]]:
        return ((key, _encode(entry)) for key, entry in self.entries.items())

    def apply(self, changes: Mapping[bytes, bytes | None]) -> None:
        """Take in stored entries, in any order. They do not count as changes."""
        changed, self._changed = self._changed, None
        for key, value in changes.items():
            if key in self._entries:
                self.pop(key)
            if value is not None:
                self.put(key, self._decode(value))
                self._in_order = False
        self._changed = changed
