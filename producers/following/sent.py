"""Remembers across restarts what has been sent, as hashes, in a SQLite file."""

import json
import sqlite3
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from xxhash import xxh3_128_digest

from expert_pool.errors import ExpertPoolError

REMEMBERED_DAYS = 90
_FORMAT = 1
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS items (key BLOB PRIMARY KEY, place BLOB, seen_at REAL) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS items_by_place ON items (place, seen_at);
CREATE TABLE IF NOT EXISTS places (place BLOB PRIMARY KEY, conditions TEXT) WITHOUT ROWID;
PRAGMA user_version = {_FORMAT};
"""


class Sent:
    """What went to one destination, which `scope` names. With no path, it lasts until closed."""

    def __init__(self, path: Path | None, scope: str) -> None:
        self._scope = f"{scope}\0".encode(errors="replace")
        if path:
            _make_private(path)
        self._database = sqlite3.connect(path or ":memory:", timeout=30)
        if self._database.execute("PRAGMA user_version").fetchone()[0] > _FORMAT:
            raise ExpertPoolError(f"{path} was written by a newer release of expert-pool")
        self._database.execute("PRAGMA journal_mode = WAL")
        self._database.executescript(_SCHEMA)

    def has(self, item: bytes) -> bool:
        return bool(self._database.execute("SELECT 1 FROM items WHERE key = ?", [self._key(item)]).fetchone())

    def add(self, place: str, items: Iterable[bytes]) -> None:
        """Note that the place holds these items now, and that they have been sent."""
        place_key, now = self._key(place), time.time()
        with self._database:
            rows = ((self._key(item), place_key, now) for item in items)
            self._database.executemany("REPLACE INTO items VALUES (?, ?, ?)", rows)

    def conditions(self, place: str) -> dict[str, str]:
        row = self._database.execute(
            "SELECT conditions FROM places WHERE place = ?", [self._key(place)]
        ).fetchone()
        return json.loads(row[0]) if row else {}

    def finish(self, place: str, conditions: dict[str, str]) -> None:
        """Note that the place was read to its end, and drop the items that left it long ago."""
        key, long_ago = self._key(place), time.time() - REMEMBERED_DAYS * 86_400
        with self._database:
            self._database.execute("REPLACE INTO places VALUES (?, ?)", [key, json.dumps(conditions)])
            self._database.execute("DELETE FROM items WHERE place = ? AND seen_at < ?", [key, long_ago])

    def close(self) -> None:
        self._database.close()

    def _key(self, name: str | bytes) -> bytes:
        return xxh3_128_digest(
            self._scope + (name.encode(errors="replace") if isinstance(name, str) else name)
        )


def _make_private(path: Path) -> None:
    """Create the file and its folder for this user alone, as the rest of the state is."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            path.touch(mode=0o600, exist_ok=False)
    except OSError as error:
        raise ExpertPoolError(f"cannot keep track of what was sent in {path}: {error.strerror}") from error
    # The first release let everyone read these. SQLite gives new side files the mode of the main one.
    for suffix in ("", "-wal", "-shm"):
        with suppress(FileNotFoundError, PermissionError):  # Only its owner may change a file's mode.
            Path(f"{path}{suffix}").chmod(0o600)
