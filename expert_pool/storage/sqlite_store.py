"""The embedded store: a model's hashes as rows of a SQLite file."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from os import PathLike

from expert_pool.storage.sqlite_file import SqliteFile
from expert_pool.storage.store import Changes, FencedError, Moves

_SCHEMA = """
CREATE TABLE IF NOT EXISTS hashes (
    model TEXT, name TEXT, field BLOB, value BLOB NOT NULL, PRIMARY KEY (model, name, field));
CREATE TABLE IF NOT EXISTS leases (
    model TEXT, name TEXT, owner TEXT, expires REAL, sequence INTEGER NOT NULL DEFAULT 0, writer TEXT,
    PRIMARY KEY (model, name));
CREATE TABLE IF NOT EXISTS recent (
    model TEXT, name TEXT, serial INTEGER, field BLOB, value BLOB NOT NULL,
    PRIMARY KEY (model, name, field), UNIQUE (model, name, serial));
"""
_NAMED = "model = ? AND name = ?"
_OWNED = f"{_NAMED} AND owner = ?"
_ACQUIRE = """
INSERT INTO leases (model, name, owner, expires) VALUES (?, ?, ?, ?) ON CONFLICT (model, name) DO UPDATE
SET owner = excluded.owner, expires = excluded.expires WHERE owner = excluded.owner OR expires <= ?"""


class SqliteStore:
    """A Store for the processes of one machine."""

    def __init__(self, path: str | PathLike[str], model: str) -> None:
        self._file = SqliteFile(path, _SCHEMA)
        self._model = model

    def get(self, name: str, fields: Sequence[bytes]) -> list[bytes | None]:
        query = f"SELECT value FROM hashes WHERE {_NAMED} AND field = ?"
        with self._file.snapshot() as connection:
            rows = [connection.execute(query, (self._model, name, field)).fetchone() for field in fields]
        return [row and row[0] for row in rows]

    def scan(self, name: str) -> Iterator[tuple[bytes, bytes]]:
        query = f"SELECT field, value FROM hashes WHERE {_NAMED}"
        with self._file.reading() as connection, closing(connection.cursor()) as cursor:
            yield from cursor.execute(query, (self._model, name))

    def count(self, name: str) -> int:
        return self._file.value(f"SELECT count(*) FROM hashes WHERE {_NAMED}", self._model, name)

    def acquire(self, lease: str, owner: str, seconds: float) -> bool:
        with self._file.writing() as connection:
            now = time.time()
            return connection.execute(_ACQUIRE, (self._model, lease, owner, now + seconds, now)).rowcount == 1

    def renew(self, lease: str, owner: str, seconds: float) -> bool:
        query = f"UPDATE leases SET expires = ? WHERE {_OWNED}"
        with self._file.writing() as connection:
            return connection.execute(query, (time.time() + seconds, self._model, lease, owner)).rowcount == 1

    def release(self, lease: str, owner: str) -> None:
        query = f"UPDATE leases SET owner = NULL, expires = 0 WHERE {_OWNED}"
        with self._file.writing() as connection:
            connection.execute(query, (self._model, lease, owner))

    def holder(self, lease: str) -> str | None:
        query = f"SELECT owner FROM leases WHERE {_NAMED} AND expires > ?"
        return self._file.value(query, self._model, lease, time.time())

    def sequence(self, lease: str) -> int:
        return self._file.value(f"SELECT sequence FROM leases WHERE {_NAMED}", self._model, lease) or 0

    def write(
        self, lease: str, owner: str, sequence: int, changes: Changes, moves: Moves = (), force: bool = False
    ) -> None:
        with self._file.writing() as connection:
            query = f"SELECT sequence, writer FROM leases WHERE {_OWNED}"
            last = connection.execute(query, (self._model, lease, owner)).fetchone()
            if last == (sequence, owner):
                return
            if last is None or last[0] != sequence - 1:
                raise FencedError.of(lease, sequence)
            query = f"UPDATE leases SET sequence = ?, writer = owner WHERE {_NAMED}"
            connection.execute(query, (sequence, self._model, lease))
            for name, target in moves:
                connection.execute(f"DELETE FROM hashes WHERE {_NAMED}", (self._model, target or name))
                connection.execute(f"UPDATE hashes SET name = ? WHERE {_NAMED}", (target, self._model, name))
            for name, fields in changes.items():
                connection.executemany(
                    f"DELETE FROM hashes WHERE {_NAMED} AND field = ?",
                    ((self._model, name, field) for field, value in fields.items() if value is None),
                )
                connection.executemany(
                    "INSERT INTO hashes VALUES (?, ?, ?, ?)"
                    " ON CONFLICT (model, name, field) DO UPDATE SET value = excluded.value",
                    ((self._model, name, *entry) for entry in fields.items() if entry[1] is not None),
                )

    def is_full(self) -> bool:
        return False

    def remember(self, name: str, entries: Mapping[bytes, bytes], limit: int) -> None:
        named = (self._model, name)
        with self._file.writing() as connection:
            query = f"SELECT max(serial) FROM recent WHERE {_NAMED}"
            last = connection.execute(query, named).fetchone()[0] or 0
            connection.executemany(
                "INSERT OR REPLACE INTO recent VALUES (?, ?, ?, ?, ?)",
                ((*named, serial, *entry) for serial, entry in enumerate(entries.items(), last + 1)),
            )
            stale = last + len(entries) - limit
            connection.execute(f"DELETE FROM recent WHERE {_NAMED} AND serial <= ?", (*named, stale))

    def recall(self, name: str, field: bytes) -> bytes | None:
        query = f"SELECT value FROM recent WHERE {_NAMED} AND field = ?"
        return self._file.value(query, self._model, name, field)

    def close(self) -> None:
        self._file.close()
