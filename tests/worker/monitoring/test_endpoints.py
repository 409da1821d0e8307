"""Metrics, health and logs of a real worker process."""

import json
import signal
import subprocess

from expert_pool import Document
from producers.wire import encode
from tests.scraping import get, monitored, status_of, value_of
from tests.stories import stories
from tests.waiting import eventually
from worker.local.redis_server import LocalRedis

PRIVATE = "zanzibar"
AWKWARD_LABEL = 'a"} 1 \\n{{x}}'


def test_what_is_counted_and_that_no_text_gets_out(connections, state):
    names, topics = connections.names, connections.topics
    labeled = stories(40) + [Document(text=f"{PRIVATE} {n}", labels=[AWKWARD_LABEL]) for n in range(15)]
    bad = [None, f'{{"text": "{PRIVATE}'.encode(), encode(Document(text=PRIVATE))]
    topics.append(names.labeled, [(None, value) for value in [*map(encode, labeled), *bad]]).wait()
    topics.append(names.unlabeled, [(None, encode(Document(text=PRIVATE)))] * 7).wait()

    words = ("--state", state, "--role", "learner,classifier", "--log-level", "debug")
    with monitored(*words, stderr=subprocess.PIPE, text=True) as worker:
        port = worker.port
        eventually(lambda: value_of(port, "label_quality", label=AWKWARD_LABEL, measure="recall") is not None)
        eventually(lambda: value_of(port, "lag_records", topic="unlabeled") == 0)
        assert value_of(port, "records_total", role="learner", model="default") == 58
        assert value_of(port, "records_total", role="classifier") == 7
        assert value_of(port, "appended_records_total", topic="labeled") == 58
        assert value_of(port, "outcomes_total", outcome="learned") == 55
        assert value_of(port, "learned_documents") == 55
        assert value_of(port, "pool_bound_bytes") == 256 << 20
        for reason in ("empty", "unreadable", "wrong_topic"):
            assert value_of(port, "dead_letters_total", role="learner", reason=reason) == 1

        f1 = value_of(port, "quality", learner="combined", measure="f1")
        corrections = [Document(id=story.id, labels=["other"]) for story in stories(20)]
        topics.append(names.labeled, [(None, encode(record)) for record in corrections]).wait()
        missed = {"documents": "corrected", "learner": "combined", "result": "miss"}
        assert eventually(lambda: value_of(port, "verdicts_total", **missed)) == 20
        assert value_of(port, "quality", learner="combined", measure="f1") == f1

        assert PRIVATE not in get(port, "/metrics").text
        assert status_of(port, "/") == 404
        worker.terminate()
        logged = worker.communicate()[1]
    assert worker.returncode == 0
    assert PRIVATE not in logged
    assert any("set aside: 3" in json.loads(line)["message"] for line in logged.splitlines())


def test_an_outage_is_waited_out_and_a_stuck_loop_is_noticed(running, state, tmp_path):
    with running(LocalRedis(tmp_path / "redis")) as redis:
        redis.stop()
        words = ("--state", state, "--redis", redis.url, "--role", "trainer", "--stall-seconds", 1)
        with monitored(*words, until="/healthz") as worker:
            port = worker.port
            eventually(lambda: value_of(port, "failures_total", role="trainer") >= 5)  # Takes over a second.
            eventually(lambda: status_of(port, "/healthz") == 200)
            assert status_of(port, "/readyz") == 503
            assert value_of(port, "reachable", server="store") == 0

            redis.start()
            eventually(lambda: status_of(port, "/readyz") == 200)
            redis.process.send_signal(signal.SIGSTOP)  # The trainer now hangs until its socket times out.
            eventually(lambda: "trainer: has not come round" in get(port, "/healthz").text)
            redis.process.send_signal(signal.SIGCONT)
            eventually(lambda: status_of(port, "/healthz") == 200)
