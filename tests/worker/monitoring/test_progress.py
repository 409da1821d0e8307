"""Health rests on work getting done, and not on a loop turning."""

import time
from contextlib import closing

import pytest

from expert_pool.storage.lease import LEARNER, Lease
from producers.topics import sqlite_topics
from tests.stories import stories
from tests.waiting import eventually
from worker.feedback.sending import Sender
from worker.monitoring.health import health
from worker.monitoring.progress import waiting_for_classifier

STALL_SECONDS = 0.5


@pytest.mark.parametrize("role", ["learner", "classifier"])
def test_a_role_that_turns_and_finishes_nothing_is_stalled(
    connections, live_worker, monkeypatch, caplog, role
):
    def take_nothing(reader, limit):
        if reader._topic not in (connections.names.labeled, connections.names.unlabeled):
            return take(reader, limit)
        reader._position = 0
        return []

    take = sqlite_topics._Reader._take
    caplog.set_level("INFO", "worker")
    with live_worker([role], stall_seconds=STALL_SECONDS):
        eventually(lambda: f"{role}: reading" in caplog.text)
        with monkeypatch.context() as patched:
            patched.setattr(sqlite_topics._Reader, "_take", take_nothing)
            Sender(connections).send(stories(3, labeled=role == "learner"))
            eventually(lambda: f"{role}: records are waiting" in caplog.text)
            eventually(lambda: "finished none of its waiting" in str(health.why_not_alive(STALL_SECONDS)))
            assert health.why_not_ready(STALL_SECONDS)
        eventually(lambda: not health.why_not_alive(STALL_SECONDS))


def test_nothing_waits_for_a_standby_or_a_member_without_partitions(connections, live_worker, caplog):
    Sender(connections).send(stories(3) + stories(3, labeled=False))
    holder = connections.topics.join(connections.names.unlabeled, connections.settings.classifier_group)
    with Lease(connections.store, LEARNER, 60) as lease, closing(holder):
        lease.owner = "elsewhere:1:0"
        assert lease.take() and holder.poll(1, 0)
        with live_worker(stall_seconds=STALL_SECONDS):
            time.sleep(3 * STALL_SECONDS)
            assert not health.without_progress(STALL_SECONDS)
    assert "records are waiting" not in caplog.text


def test_a_classifier_that_is_outside_its_group_answers_for_every_partition(connections):
    Sender(connections).send(stories(3, labeled=False))
    assert waiting_for_classifier(connections, None) == {0: 0}
