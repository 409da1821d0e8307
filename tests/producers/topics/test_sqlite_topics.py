import time
from contextlib import closing

from producers.topics.sqlite_topics import SqliteTopics


def test_trim_keeps_a_tail_and_the_file_stops_growing(tmp_path):
    sizes = []
    for _ in range(12):
        with closing(SqliteTopics(tmp_path / "db", tail_bytes=100_000)) as topics:
            topics.ensure("topic", 1, 7)
            ends = topics.append("topic", [(None, bytes(1000))] * 300).wait()
            topics.trim("topic", ends)
            assert 90 <= ends[0] - topics.starts("topic")[0] <= 100
        sizes.append((tmp_path / "db").stat().st_size)
    assert sizes[-1] <= 1.05 * sizes[2]


def test_records_past_their_retention_go_only_once_they_are_done(tmp_path, monkeypatch):
    with closing(SqliteTopics(tmp_path / "db")) as topics:
        for topic, days in [("brief", 1), ("lasting", -1)]:
            topics.ensure(topic, 1, days)
            topics.append(topic, [(None, b"old")] * 5)
        later = time.time() + 2 * 86_400
        monkeypatch.setattr(time, "time", lambda: later)
        topics.append("brief", [(None, b"new")])
        for topic, done, start in [("brief", 3, 3), ("brief", 6, 5), ("lasting", 5, 0)]:
            topics.trim(topic, {0: done})
            assert topics.starts(topic) == {0: start}


def test_one_poll_holds_a_bounded_number_of_bytes(tmp_path):
    with closing(SqliteTopics(tmp_path / "db")) as topics:
        topics.ensure("topic", 1, 1)
        topics.append("topic", [(None, bytes(1_000_000))] * 20)
        reader = topics.read("topic", {})
        assert [len(reader.poll(1000, 0)) for _ in range(3)] == [17, 3, 0]
