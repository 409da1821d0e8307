"""What only a file can do to a store: be private, damaged, full or opened by many at once."""

import sqlite3
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from expert_pool.errors import ExpertPoolError, UnavailableError
from expert_pool.storage import sqlite_file
from expert_pool.storage.sqlite_file import SqliteFile
from expert_pool.storage.sqlite_store import SqliteStore
from producers.topics.sqlite_topics import SqliteTopics


def test_the_state_is_private_to_its_owner(tmp_path):
    path = tmp_path / "state" / "model.db"
    with closing(SqliteStore(path, "m")) as store, closing(SqliteTopics(path)) as topics:
        store.acquire("learner", "ann", 1)
        topics.join("topic", "group").close()
        modes = {
            each.name: stat.S_IMODE(each.stat().st_mode) for each in [path.parent, *path.parent.iterdir()]
        }
    assert modes.pop("state") == 0o700
    assert "model.db-wal" in modes
    assert set(modes.values()) == {0o600}


def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    path = tmp_path / "notes"
    path.write_text("Dear diary. " * 100)
    with pytest.raises(ExpertPoolError, match="notes: file is not a database"):
        SqliteStore(path, "m")
    with pytest.raises(ExpertPoolError, match="cannot keep state in"):
        SqliteStore(path / "model.db", "m")
    assert path.read_text() == "Dear diary. " * 100


def test_a_write_that_finds_no_room_is_refused_whole_and_may_be_repeated(tmp_path):
    changes = {"hash": {b"a": None, b"b": bytes(1 << 20)}}
    with closing(SqliteStore(tmp_path / "db", "m")) as store:
        store.acquire("learner", "ann", 600)
        store.write("learner", "ann", 1, {"hash": {b"a": b"1"}})
        store._file.rows("PRAGMA max_page_count = 50")  # SQLite then answers as it does to a full disk.
        with pytest.raises(UnavailableError, match="free some space"):
            store.write("learner", "ann", 2, changes)
        assert (dict(store.scan("hash")), store.sequence("learner")) == ({b"a": b"1"}, 1)
        store._file.rows("PRAGMA max_page_count = 5000")
        store.write("learner", "ann", 2, changes)
        assert [field for field, _ in store.scan("hash")] == [b"b"]


def test_many_may_make_the_file_at_once(tmp_path):
    def open_and_ask(path):
        with closing(SqliteStore(path, "m")) as store:
            return store.acquire("learner", repr(store), 600)

    with ThreadPoolExecutor(4) as pool:
        for round_ in range(15):
            assert any(list(pool.map(open_and_ask, [tmp_path / f"{round_}.db"] * 4)))


def test_opening_the_file_twice_keeps_the_first_one_s_locks(tmp_path):
    """Without them, another process would take itself for the last to close it, and delete the log."""
    path = tmp_path / "db"
    count = (
        "import sqlite3, sys; file = sqlite3.connect(sys.argv[1]);"
        "print(*file.execute('SELECT count(*) FROM hashes').fetchone()); file.close()"
    )
    with closing(SqliteStore(path, "m")) as store, closing(SqliteTopics(path)):
        store.acquire("learner", "ann", 600)
        for n in (1, 2):
            store.write("learner", "ann", n, {"hash": {b"%d" % n: b""}})
            assert int(subprocess.check_output([sys.executable, "-c", count, path])) == n


def test_scrubbing_leaves_no_deleted_bytes_or_says_that_it_could_not(tmp_path, monkeypatch):
    def is_on_disk():
        return not subprocess.run(["grep", "-rq", "secret", tmp_path], check=False).returncode

    monkeypatch.setattr(sqlite_file, "_BUSY_SECONDS", 0.05)
    with closing(sqlite3.connect(tmp_path / "db", isolation_level=None)) as earlier:
        earlier.executescript("PRAGMA secure_delete = OFF; CREATE TABLE notes (text)")
        earlier.execute("INSERT INTO notes VALUES (?)", ["an old secret " * 9000])
        earlier.execute("DELETE FROM notes")
    with closing(SqliteFile(tmp_path / "db", "")) as file:
        with file.writing() as connection:
            connection.execute("INSERT INTO notes VALUES ('a new secret'), ('kept')")
        with file.snapshot() as reader:
            reader.execute("SELECT * FROM notes").fetchall()
            with file.writing() as connection:
                connection.execute("DELETE FROM notes WHERE text != 'kept'")
            with pytest.raises(UnavailableError, match="still reading"):
                file.scrub()
        assert is_on_disk()
        file.scrub()
        assert not is_on_disk()
        assert file.rows("SELECT * FROM notes") == [("kept",)]


def test_no_write_begins_until_the_last_one_s_checkpoint_has_ended(tmp_path, monkeypatch):
    """A checkpoint runs inside the commit, once SQLite's own lock is gone."""
    monkeypatch.setattr(sqlite_file, "_BUSY_SECONDS", 0.05)
    schema = "CREATE TABLE IF NOT EXISTS notes (text)"
    with closing(SqliteFile(tmp_path / "db", schema)) as file:
        with file.writing() as connection:
            connection.commit()
            with closing(SqliteFile(tmp_path / "db", schema)) as other:
                assert other.rows("SELECT * FROM notes") == []
                for write in (
                    other.writing().__enter__,
                    other.scrub,
                    lambda: SqliteFile(tmp_path / "db", "CREATE TABLE IF NOT EXISTS more (text)"),
                ):
                    with pytest.raises(UnavailableError, match="another process is holding it"):
                        write()
        file.scrub()
