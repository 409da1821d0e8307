"""A broker loses the end of the labelled topic after it was learned, and gives its offsets to new records."""

import pytest

from expert_pool.storage.layout import read_root
from tests.kafka_setups import QUICK_FAILOVER, cut_power, log_sizes
from tests.stories import stories
from tests.waiting import eventually
from worker.feedback.submission import submit
from worker.local.kafka_server import LocalKafka


@pytest.fixture
def broker(running, tmp_path):
    with running(LocalKafka(tmp_path / "kafka", QUICK_FAILOVER)) as server:
        yield server


@pytest.fixture
def kafka_hosts(broker):
    return broker.hosts


def test_a_stale_position_is_no_proof_that_a_record_was_learned(
    command, model_status, connections, broker, flush
):
    names, store = connections.names, connections.store
    command("send", records=stories(3) + stories(1, labeled=False))
    synced = log_sizes(broker, names.labeled, names.unlabeled)
    command("send", records=stories(5, 3) + stories(1, labeled=False) * 5)
    lost = submit(connections, stories(1, 50))
    command("run", "--until-idle", "--role=learner,classifier")
    cut_power(broker, synced)
    assert eventually(lambda: lost.is_cut_off(connections))

    sent = eventually(lambda: submit(connections, stories(2, 100)))
    command("send", records=stories(1, labeled=False) * 2)
    assert sent.is_passed(read_root(store)[0].topic.positions)
    assert sent.outcomes_in(read_root(store)[0], store) is None
    status = model_status()
    assert (status["labeled_lag"], status["unlabeled_lag"]) == (2, 2)

    command("run", "--until-idle", "--role=learner,classifier")
    assert sent.outcomes_in(read_root(store)[0], store) == ["learned"] * 2
    status = model_status()
    assert (status["documents_learned"], status["labeled_lag"], status["unlabeled_lag"]) == (11, 0, 0)

    flush()
    assert "more than this topic holds" in command("run", "--until-idle", status=1).stderr
