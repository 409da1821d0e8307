"""The embedded topics: logs of one partition each, as rows of a SQLite file."""

import fcntl
import sqlite3
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from os import PathLike
from typing import NamedTuple

from expert_pool.storage.sqlite_file import SqliteFile
from producers.topics.seam import (
    Epochs,
    Message,
    Pair,
    PositionLostError,
    Positions,
    Reader,
    Receipt,
    checked_size,
    missing_topic,
    report_skipped,
)

TAIL_BYTES = 128 << 20
_ROW_OVERHEAD_BYTES = 64
_POLL_BYTES = 16 << 20
_POLL_PAUSE_SECONDS = 0.02  # Between looks for what other processes have appended.

# `bytes` is a running total, so that the start of a tail of some size is found without reading the tail.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS topics (
    name TEXT PRIMARY KEY, identity TEXT, retention_days REAL, start INTEGER, end INTEGER, bytes INTEGER);
CREATE TABLE IF NOT EXISTS messages (
    topic TEXT, offset INTEGER, bytes INTEGER, timestamp REAL, key BLOB, value BLOB,
    PRIMARY KEY (topic, offset));
CREATE TABLE IF NOT EXISTS groups (topic TEXT, name TEXT, offset INTEGER, PRIMARY KEY (topic, name));
"""
_MESSAGES = "SELECT 0, offset, timestamp, key, value FROM messages WHERE topic = ?"


class _Topic(NamedTuple):
    identity: str
    retention_days: float
    start: int
    end: int
    bytes: int


def _describe(connection: sqlite3.Connection, topic: str) -> _Topic:
    query = f"SELECT {', '.join(_Topic._fields)} FROM topics WHERE name = ?"
    if row := connection.execute(query, (topic,)).fetchone():
        return _Topic(*row)
    raise missing_topic(topic)


class _Written(NamedTuple):
    ends: Positions

    def wait(self) -> Positions:
        return self.ends


class _Doorbell:
    """Wakes this process's readers of a topic as soon as this process appends to it."""

    def __init__(self) -> None:
        self.next_ring = threading.Event()

    def ring(self) -> None:
        ringing, self.next_ring = self.next_ring, threading.Event()
        ringing.set()


class SqliteTopics:
    """Topics for the processes of one machine."""

    def __init__(self, path: str | PathLike[str], tail_bytes: int = TAIL_BYTES) -> None:
        self._file = SqliteFile(path, _SCHEMA)
        self._tail_bytes = tail_bytes
        self._doorbells: dict[str, _Doorbell] = defaultdict(_Doorbell)

    def ensure(self, topic: str, partitions: int, retention_days: float) -> None:
        if not self.identity(topic):
            with self._file.writing() as connection:
                row = (topic, uuid.uuid4().hex, retention_days)
                connection.execute("INSERT OR IGNORE INTO topics VALUES (?, ?, ?, 0, 0, 0)", row)

    def identity(self, topic: str) -> str:
        return self._file.value("SELECT identity FROM topics WHERE name = ?", topic) or ""

    def is_compacted(self, topic: str) -> bool:
        return False

    def append(self, topic: str, records: Sequence[Pair]) -> Receipt:
        if not records:
            return _Written({})
        with self._file.writing() as connection:
            *_, end, total = _describe(connection, topic)
            now = time.time()
            rows = []
            for key, value in records:
                total += checked_size(key, value) + _ROW_OVERHEAD_BYTES
                rows.append((topic, end, total, now, key, value))
                end += 1
            connection.executemany("INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?)", rows)
            connection.execute("UPDATE topics SET end = ?, bytes = ? WHERE name = ?", (end, total, topic))
        self._doorbells[topic].ring()
        return _Written({0: end})

    def read(self, topic: str, positions: Mapping[int, int], epochs: Epochs | None = None) -> Reader:
        return _Reader(self._file, topic, self._doorbells[topic], positions.get(0))

    def join(self, topic: str, group: str) -> Reader:
        return _Member(self._file, topic, self._doorbells[topic], group)

    def fetch(self, topic: str, partition: int, offset: int) -> Message | None:
        rows = self._file.rows(f"{_MESSAGES} AND offset = ?", topic, offset)
        return Message(*rows[0]) if rows and partition == 0 else None

    def ends(self, topic: str, uncommitted: bool = False) -> Positions:
        return dict(self._file.rows("SELECT 0, end FROM topics WHERE name = ?", topic))

    def starts(self, topic: str) -> Positions:
        return dict(self._file.rows("SELECT 0, start FROM topics WHERE name = ?", topic))

    def surviving(self, topic: str, positions: Mapping[int, int], epochs: Epochs) -> Positions:
        return dict(positions)  # Each append is synced to disk before it can be read.

    def committed(self, topic: str, group: str) -> Positions:
        return _committed(self._file, topic, group)

    def trim(self, topic: str, done: Mapping[int, int]) -> None:
        with self._file.snapshot() as connection:
            found = _describe(connection, topic)
            oldest = time.time() - found.retention_days * 86_400 if found.retention_days > 0 else 0
            limit = min(done.get(0, 0), found.end)
            kept = connection.execute(
                "SELECT offset FROM messages WHERE topic = ? AND offset < ? AND bytes > ? AND timestamp > ?"
                " ORDER BY offset LIMIT 1",
                (topic, limit, found.bytes - self._tail_bytes, oldest),
            ).fetchone()
        start = kept[0] if kept else limit
        if start > found.start:
            self.purge(topic, {0: start})

    def purge(self, topic: str, before: Mapping[int, int]) -> None:
        start = before.get(0, 0)
        with self._file.writing() as connection:
            connection.execute("DELETE FROM messages WHERE topic = ? AND offset < ?", (topic, start))
            connection.execute("UPDATE topics SET start = max(start, ?) WHERE name = ?", (start, topic))

    def scan(self, topic: str, before: int | None = None) -> Iterator[Message]:
        """The messages as they are at one moment, up to an offset if one is given."""
        query = f"{_MESSAGES} AND offset < coalesce(?, offset + 1) ORDER BY offset"
        with self._file.reading() as connection, closing(connection.cursor()) as cursor:
            yield from map(Message._make, cursor.execute(query, (topic, before)))

    def rewrite(self, topic: str, values: Mapping[int, bytes | None]) -> None:
        """Give the records at these offsets new values. None deletes one, and readers pass over the gap."""
        if not values:
            return
        with self._file.writing() as connection:
            connection.executemany(
                "DELETE FROM messages WHERE topic = ? AND offset = ?",
                ((topic, offset) for offset, value in values.items() if value is None),
            )
            connection.executemany(
                "UPDATE messages SET value = ? WHERE topic = ? AND offset = ?",
                ((value, topic, offset) for offset, value in values.items() if value is not None),
            )

    def close(self) -> None:
        self._file.close()


def _committed(file: SqliteFile, topic: str, group: str) -> Positions:
    return dict(file.rows("SELECT 0, offset FROM groups WHERE topic = ? AND name = ?", topic, group))


class _Reader:
    is_joining = False

    def __init__(self, file: SqliteFile, topic: str, doorbell: _Doorbell, position: int | None) -> None:
        self._file = file
        self._topic = topic
        self._doorbell = doorbell
        self._position = position

    def poll(self, limit: int, seconds: float) -> list[Message]:
        deadline = time.monotonic() + seconds
        while True:
            next_ring = self._doorbell.next_ring
            if (messages := self._take(limit)) or (left := deadline - time.monotonic()) <= 0:
                return messages
            next_ring.wait(min(left, _POLL_PAUSE_SECONDS))

    def positions(self) -> Positions:
        return {} if self._position is None else {0: self._position}

    def epochs(self) -> Epochs:
        return {}  # A file has no leaders.

    def commit(self) -> None:
        """A reader outside any group has nobody to tell."""

    def close(self) -> None:
        """It holds nothing between polls."""

    def _take(self, limit: int) -> list[Message]:
        messages = []
        with self._file.snapshot() as connection, closing(connection.cursor()) as cursor:
            found = _describe(connection, self._topic)
            position = found.start if self._position is None else self._position
            if not found.start <= position <= found.end:
                raise PositionLostError.at(self._topic, 0, position)
            room = _POLL_BYTES
            query = f"{_MESSAGES} AND offset >= ? ORDER BY offset LIMIT ?"
            for message in map(Message._make, cursor.execute(query, (self._topic, position, limit))):
                messages.append(message)
                if (room := room - len(message.value or b"")) <= 0:
                    break
        self._position = messages[-1].offset + 1 if messages else found.end
        return messages


class _Member(_Reader):
    """One member of a group has the only partition. The kernel hands it on when that member dies."""

    def __init__(self, file: SqliteFile, topic: str, doorbell: _Doorbell, group: str) -> None:
        super().__init__(file, topic, doorbell, None)
        self._group = group
        self._has_partition = False
        lock_path = file.path.with_name(f"{file.path.name}-{topic}-{group}.lock")
        lock_path.touch(mode=0o600)
        self._lock = lock_path.open("rb")

    def commit(self) -> None:
        if self._position is not None and self.positions() != _committed(
            self._file, self._topic, self._group
        ):
            with self._file.writing() as connection:
                row = (self._topic, self._group, self._position)
                connection.execute("INSERT OR REPLACE INTO groups VALUES (?, ?, ?)", row)

    def close(self) -> None:
        self._lock.close()

    def _take(self, limit: int) -> list[Message]:
        if not self._has_partition:
            try:
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return []
            self._position = _committed(self._file, self._topic, self._group).get(0)
            self._has_partition = True
        try:
            return super()._take(limit)
        except PositionLostError:
            report_skipped(self._topic, 0, self._position or 0)
            self._position = None
            return []
