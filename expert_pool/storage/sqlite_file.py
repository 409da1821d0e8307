"""The SQLite file that the embedded store and the embedded topics share."""

import fcntl
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from expert_pool.errors import ExpertPoolError, UnavailableError

_BUSY_SECONDS = 10
_LOG_BYTES_KEPT = 16 << 20
_HELD = "another process is holding it"

_ADVICE_FOR_PASSING_FAULTS = {
    sqlite3.SQLITE_BUSY: _HELD,
    sqlite3.SQLITE_LOCKED: _HELD,
    sqlite3.SQLITE_PROTOCOL: _HELD,
    sqlite3.SQLITE_FULL: "free some space on its disk",
    sqlite3.SQLITE_IOERR: "check that its disk is sound and has free space",
}
_ADVICE_FOR_LASTING_FAULTS = {
    sqlite3.SQLITE_CORRUPT: "restore it from a backup, or import an exported model into a new state folder",
    sqlite3.SQLITE_NOTADB: "restore it from a backup, or choose another state folder",
    sqlite3.SQLITE_CANTOPEN: "check that this user may write to it and to its folder",
    sqlite3.SQLITE_READONLY: "check that this user may write to it and to its folder",
}


class SqliteFile:
    """Lends each caller a connection of its own, so that threads never wait for each other to read."""

    def __init__(self, path: str | os.PathLike[str], schema: str) -> None:
        self.path = Path(path)
        self._idle: list[sqlite3.Connection] = []
        try:
            # Documents may be private mail. SQLite gives its side files the mode of the main one.
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Closing any descriptor of a file drops this process's locks on it, so never open one in use.
            with suppress(FileExistsError):
                self.path.touch(mode=0o600, exist_ok=False)
            self._folder = self.path.resolve().parent
        except OSError as error:
            raise ExpertPoolError(f"cannot keep state in {self.path}: {error.strerror}") from error
        with self.reading() as connection:
            is_ready = _is_set_up(connection, schema)
        if not is_ready:
            with self._only_writer() as connection:
                connection.executescript(f"PRAGMA journal_mode = WAL; {schema}")

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        try:
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = self._connect()
            try:
                yield connection
            finally:
                connection.rollback()
                self._idle.append(connection)
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if advice := _ADVICE_FOR_PASSING_FAULTS.get(code):
                raise UnavailableError(f"{self.path}: {error}; {advice}") from error
            if advice := _ADVICE_FOR_LASTING_FAULTS.get(code):
                raise ExpertPoolError(f"{self.path}: {error}; {advice}") from error
            raise

    @contextmanager
    def snapshot(self) -> Iterator[sqlite3.Connection]:
        """Several reads that see one moment."""
        with self.reading() as connection:
            connection.execute("BEGIN")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction, synced to disk when it ends."""
        with self._only_writer() as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def scrub(self) -> None:
        """Leave no deleted byte in the file or its log. This rewrites the file, while other writers wait."""
        with self._only_writer() as connection:
            # secure_delete misses what was deleted without it, and the copies left when rows change page.
            connection.execute("VACUUM")
            if connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise UnavailableError(f"{self.path}: another process is still reading deleted rows")

    def rows(self, query: str, *values: object) -> list[Any]:
        with self.reading() as connection:
            return connection.execute(query, values).fetchall()

    def value(self, query: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(query, *values)
        return rows[0][0] if rows else None

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    @contextmanager
    def _only_writer(self) -> Iterator[sqlite3.Connection]:
        """Locks the folder, since SQLite's own lock ends before the checkpoint that may follow a commit.

        Before 3.51.3, a write in that moment can corrupt the file: "The WAL-Reset Bug", sqlite.org/wal.html.
        """
        deadline = time.monotonic() + _BUSY_SECONDS
        with self.reading() as connection, ExitStack() as stack:
            while True:
                try:
                    stack.callback(os.close, folder := os.open(self._folder, os.O_RDONLY))
                    fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except OSError as error:
                    stack.close()
                    if time.monotonic() > deadline:
                        reason = _HELD if isinstance(error, BlockingIOError) else error.strerror
                        raise UnavailableError(f"{self.path} cannot be locked: {reason}") from error
                    time.sleep(0.001)
            yield connection

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self.path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA secure_delete = ON")
        connection.execute(f"PRAGMA journal_size_limit = {_LOG_BYTES_KEPT}")
        return connection


def _is_set_up(connection: sqlite3.Connection, schema: str) -> bool:
    """Found out without writing, so that a reader never waits for a writer."""
    try:
        connection.executescript(f"PRAGMA query_only = ON; {schema}")
        return connection.execute("PRAGMA journal_mode").fetchall() == [("wal",)]
    except sqlite3.OperationalError:
        return False
    finally:
        connection.execute("PRAGMA query_only = OFF")
