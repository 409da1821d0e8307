import re
from contextlib import closing

import pytest
from kafka import KafkaProducer

from expert_pool import Document
from tests.stories import at_random, stories


def test_with_no_model_it_says_so_and_leaves_nothing_behind(cli, state):
    assert "nothing has been learned yet" in cli("status").stdout
    assert not state.exists()


@pytest.mark.parametrize(("correction", "counts"), [(None, False), (False, True)])
def test_feedback_by_id_is_no_measure_of_quality_unless_it_says_so(cli, correction, counts):
    cli("learn", records=stories(30))
    cli("send", records=stories(20, 100, labeled=False))
    cli("run", "--until-idle", "--role", "classifier")
    cli("send", records=[Document(id=d.id, labels=d.labels, correction=correction) for d in stories(20, 100)])
    cli("run", "--until-idle", "--role", "learner")
    [status] = cli("status", "--json").json()
    assert (status["documents_learned"], status["quality"] is not None) == (50, counts)


def test_a_healthy_model_needs_no_attention_and_a_failing_one_says_why(cli):
    def stream(documents):
        for start in range(0, len(documents), 60):
            cli("send", records=documents[start : start + 60])
            cli("run", "--until-idle", "--role", "learner")

    cli("learn", records=stories(90))
    stream(stories(240, 100))
    cli("retrain")
    shown = cli("status").stdout
    assert "330 documents with 3 labels" in shown
    assert re.search(r"F1 (0\.9\d|1\.00) lately, and usually", shown)
    assert re.search(r"^grain +[01]\.\d{3}", shown, re.MULTILINE)
    assert "Attention" not in shown

    stream(at_random(stories(300, 1000)))
    cli("send", records=stories(2, 2000) + stories(5, labeled=False))
    shown = cli("status").stdout
    assert "2 to be learned, 5 to be classified" in shown
    for concern in ("no learner is running", "no trainer is running", "Quality has fallen by"):
        assert concern in shown


def test_records_behind_an_open_transaction_count_as_waiting(cli, kafka_hosts, model_name):
    kafka = [f"--kafka={kafka_hosts}", f"--model={model_name}"]
    cli("run", "--until-idle", *kafka)
    with closing(KafkaProducer(bootstrap_servers=kafka_hosts, transactional_id=model_name)) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        for topic in ("labeled", "unlabeled"):
            producer.send(f"expert-pool.{model_name}.{topic}", b"{}").get(60)
        cli("send", *kafka, records=stories(2) + stories(5, labeled=False))
        assert "3 to be learned, 6 to be classified" in cli("status", *kafka).stdout
        producer.abort_transaction()
