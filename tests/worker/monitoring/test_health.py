import threading
from types import SimpleNamespace

import pytest

from expert_pool.errors import UnavailableError
from tests.waiting import eventually
from worker.monitoring import health as health_module
from worker.monitoring import probe as probe_module
from worker.monitoring.health import Health
from worker.monitoring.probe import Probe


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(health_module, "time", clock)
    monkeypatch.setattr(probe_module, "time", clock)
    return clock


def test_a_loop_is_stalled_only_while_it_is_watched_and_silent(clock):
    health = Health()
    with health.watching("learner"):
        clock.now = 9
        health.turned("learner")
        clock.now = 18
        assert health.why_not_alive(10) == []
        clock.now = 20
        assert health.why_not_alive(10) == ["learner: has not come round in 10 s"]
    assert health.why_not_alive(10) == []


def test_work_is_overdue_once_one_partition_has_not_moved_and_a_new_try_starts_afresh(clock):
    health = Health()
    with health.watching("classifier"):
        for clock.now, positions in [(0, {0: 5, 1: 5}), (6, {0: 9, 1: 5}), (12, {0: 9, 1: 6}), (15, {0: 9})]:
            health.found_waiting("classifier", positions)
            assert not health.without_progress(10)
        clock.now = 17
        health.turned("classifier")
        assert health.why_not_alive(10) == ["classifier: has finished none of its waiting records in 10 s"]
    with health.watching("classifier"):
        assert health.why_not_alive(10) == []


def test_ready_from_the_first_turn_of_every_loop_until_stopping(clock):
    health = Health()
    assert health.why_not_ready(10)
    with health.serving(["learner", "http"]):
        health.turned("http")
        assert health.why_not_ready(10) == ["learner: has not reached its servers yet"]
        health.turned("learner")
        assert health.why_not_ready(10) == []
    assert health.why_not_ready(10)


def test_a_scrape_does_not_wait_for_a_silent_server(clock, monkeypatch):
    monkeypatch.setattr(probe_module, "_WAIT_SECONDS", 0.01)
    answering, questions = threading.Event(), []

    def ask():
        questions.append(answering.is_set())
        answering.wait()
        return "answer"

    probe = Probe(ask)
    answering.set()
    eventually(probe.latest)
    answering.clear()
    eventually(lambda: probe.latest() == "answer" and False in questions)
    clock.now = 11
    assert probe.latest() is None
    assert questions.count(False) == 1
    answering.set()
    assert eventually(probe.latest) == "answer"


def test_a_server_that_refuses_has_no_answer():
    answers = ["answer"]

    def ask():
        if not answers:
            raise UnavailableError("down")
        return answers.pop()

    probe = Probe(ask)
    assert probe.latest() == "answer"
    eventually(lambda: probe.latest() is None)
