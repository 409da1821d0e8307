import multiprocessing
import threading
import time
from pathlib import Path

import pytest

from expert_pool.errors import UnavailableError
from expert_pool.storage.layout import Catalog, Entry, Head, Summary, read_root
from expert_pool.version_info import VersionInfo
from tests.expert_pool.storage.writing import writing
from tests.stories import stories
from tests.waiting import eventually
from worker.roles import trainer
from worker.roles.trainer import is_due
from worker.settings import Settings


@pytest.mark.parametrize(
    ("trained_on", "changes", "age", "due"),
    [
        (None, 0, 0, False),
        (None, 1, 0, True),
        (20, 10, 1.5, True),  # A young model needs few labels,
        (20, 1, 1.5, False),
        (20, 1, 3.5, True),  # or little time.
        (9000, 999, 299, False),
        (9000, 1000, 2, True),
        (9000, 1, 301, True),
        (9000, 0, 10**6, False),
        (9000, 10**6, 0.5, False),  # It rests for as long as it last worked.
    ],
)
def test_when_a_retrain_is_due(trained_on, changes, age, due):
    revision = trained_on or 0
    info = VersionInfo(
        number=1,
        trained_at=0,
        seconds=1,
        documents=revision,
        revision=revision,
        labels=1,
        rules=1,
        heldout_f1=1,
        comparison=None,
    )
    catalog = Catalog([Entry(info, revision, b"")] if trained_on else [])
    assert is_due(Head(summary=Summary(revision=revision + changes)), catalog, Settings(), now=age) is due


def test_the_trainer_publishes_by_itself_and_outlives_a_killed_retrain(connections, live_worker):
    with live_worker(["learner", "classifier", "trainer"]) as worker:
        worker.service.submit(stories(90), 60)
        [retraining] = eventually(multiprocessing.active_children, "a retrain")
        time.sleep(0.1)
        retraining.kill()
        eventually(lambda: worker.service.classify(stories(1))[0].model_version == 1, "a version")
    assert read_root(connections.store)[1].entries[0].info.documents == 90


@pytest.mark.parametrize(
    ("failure", "message"),
    [("bytes(1 << 60)", "too little memory.*--window-documents"), ("{}['private']", "KeyError in <lambda>")],
)
def test_a_retrain_that_fails_is_reported_in_one_line(
    connections, tmp_path, monkeypatch, capfd, failure, message
):
    with writing(connections.store) as writer:
        writer.learn(stories(10))
    (tmp_path / "sitecustomize.py").write_text(
        f"from expert_pool.storage import snapshot; snapshot.read_without_pool = lambda *_: {failure}"
    )
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}:{Path(trainer.__file__).parents[2]}")
    with pytest.raises(UnavailableError, match=message) as raised:
        trainer._retrain_apart(connections.settings, threading.Event())
    assert "private" not in str(raised.value)
    assert not capfd.readouterr().err
