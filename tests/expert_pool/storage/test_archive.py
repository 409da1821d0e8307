import os
import signal
import subprocess
import sys
from pathlib import Path

import msgpack
import pytest

from expert_pool import Decision
from expert_pool.errors import ExpertPoolError
from expert_pool.storage import layout
from expert_pool.storage.archive import export_model, import_model
from expert_pool.storage.follower import Follower
from expert_pool.storage.layout import TopicPlace
from expert_pool.storage.redis_store import RedisStore
from expert_pool.storage.sqlite_store import SqliteStore
from expert_pool.storage.versions import publish
from expert_pool.training import train
from tests.expert_pool.storage.writing import contents, copy_of, load, tamper, writing
from tests.stories import stories

FORMAT_1 = Path(__file__).parent / "format_1"
PLACE = TopicPlace("labeled", "ours", {0: 60})


@pytest.fixture
def source(tmp_path):
    store = SqliteStore(tmp_path / "source.sqlite", "test")
    with writing(store) as writer:
        writer.learn(stories(60), PLACE)
    publish(store, train(writer.model), writer.model.revision)
    return store


@pytest.fixture
def file(source, tmp_path):
    export_model(source, tmp_path / "model.export")
    return tmp_path / "model.export"


@pytest.fixture
def target(tmp_path):
    return SqliteStore(tmp_path / "target.sqlite", "test")


def verdicts(store):
    return Follower(store, Decision()).model.classify(stories(9, 900), all_scores=True)


def test_a_model_goes_to_redis_and_back_unchanged(source, file, target, redis_url, model_name):
    redis = RedisStore(redis_url, model_name)
    import_model(redis, file, False, 5)
    export_model(redis, file)
    import_model(target, file, False, 5)
    assert contents(load(target)) == contents(load(redis)) == contents(load(source))
    assert verdicts(target) == verdicts(redis) == verdicts(source)
    assert not layout.read_root(redis)[0].topic.is_bound_elsewhere("a topic on Kafka")
    assert file.stat().st_mode & 0o777 == 0o600


def test_replacing_a_model_takes_a_flag_and_leaves_nothing_of_it(source, file, target):
    with writing(target) as writer:
        writer.learn(stories(30, 500), TopicPlace("labeled", "theirs", {0: 30}))
    follower = Follower(target, Decision())
    with pytest.raises(ExpertPoolError, match="--replace"):
        import_model(target, file, False, 5)
    head = import_model(target, file, True, 5)
    follower.catch_up()
    assert contents(load(target)) == contents(load(source))
    assert follower.model.classify(stories(9, 900), all_scores=True) == verdicts(source)
    assert head.topic == TopicPlace("labeled", "theirs", {0: 30})


def test_a_backup_repairs_a_damaged_model_and_returns_to_its_place(source, file):
    before = contents(load(source))
    with writing(source) as writer:
        writer.learn(stories(10, 60), TopicPlace("labeled", "ours", {0: 70}))
    tamper(source, {layout.PAGES: {b"0": None}})
    assert import_model(source, file, True, 5).topic.positions == {0: 60}
    assert contents(load(source)) == before


def test_the_file_is_one_line_and_one_msgpack_map(file):
    parts = msgpack.unpackb(file.read_bytes().partition(b"\n")[2], strict_map_key=False)
    assert list(parts) == ["state", "pages", "tables", "topic", "catalog", "versions"]
    assert (len(parts["tables"]["window"]), len(parts["versions"])) == (60, 1)


def test_a_pipe_can_be_imported(source, file, target):
    with subprocess.Popen(["cat", file], stdout=subprocess.PIPE) as cat:
        import_model(target, Path(f"/dev/fd/{cat.stdout.fileno()}"), False, 5)
    assert contents(load(target)) == contents(load(source))


@pytest.mark.parametrize(
    ("ending", "set_up"),
    [(signal.SIGKILL, "pass"), (signal.SIGTERM, "os.O_TMPFILE = 0")],
    ids=["kill", "term"],
)
def test_an_export_that_is_ended_leaves_only_the_earlier_file(source, tmp_path, ending, set_up):
    (tmp_path / "state.sqlite").symlink_to(tmp_path / "source.sqlite")
    (folder := tmp_path / "exports").mkdir()
    (folder / "model").write_text("earlier")
    program = (
        f"import os; from worker.cli import main; {set_up};"
        f"os.fsync = lambda _: os.kill(os.getpid(), {ending.value}); main()"
    )
    words = ["export", folder / "model", "--state", tmp_path, "--model", "test"]
    assert subprocess.call([sys.executable, "-c", program, *words]) in (-ending, 128 + ending)
    assert {each.name: each.read_text() for each in folder.iterdir()} == {"model": "earlier"}


def test_a_system_without_unnamed_files_exports_the_same(source, file, monkeypatch):
    expected = file.read_bytes()
    monkeypatch.setattr(os, "O_TMPFILE", 0, raising=False)
    export_model(source, file)
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (expected, 0o600)


def test_import_refuses_to_run_beside_a_learner(file, target):
    with writing(target), pytest.raises(ExpertPoolError, match="stop the learner"):
        import_model(target, file, True, 0.01)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[:-1], "checksum"),
        (lambda data: data[:500] + bytes([data[500] ^ 1]) + data[501:], "checksum"),
        (lambda data: data.replace(b"format 2", b"format 3", 1), "format 3.*upgrade"),
        (lambda data: b"", "not a model"),
    ],
)
def test_a_bad_file_changes_nothing(source, file, spoil, message):
    before = copy_of(source)
    file.write_bytes(spoil(file.read_bytes()))
    with pytest.raises(ExpertPoolError, match=message):
        import_model(source, file, True, 5)
    assert copy_of(source) == before
