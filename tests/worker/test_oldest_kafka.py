"""The commands on the oldest broker that the docs name."""

from tests.stories import stories, topic_of
from worker.local.kafka_server import OLDEST_KAFKA_VERSION, LocalKafka


def test_topics_are_made_learned_and_classified(running, tmp_path, cli):
    with running(LocalKafka(tmp_path / "kafka", version=OLDEST_KAFKA_VERSION)) as broker:
        assert f"Kafka version: {OLDEST_KAFKA_VERSION}" in broker.log.read_text()
        on_kafka = {"EXPERT_POOL_KAFKA": broker.hosts}
        cli("send", records=stories(90) + stories(9, 1000, labeled=False), **on_kafka)
        cli("run", "--until-idle", **on_kafka)
        found = {each["id"]: each["labels"] for each in cli("tail", "--until-idle", **on_kafka).json()}
        assert found == {f"story-{n}": [topic_of(n)] for n in range(1000, 1009)}
        [status] = cli("status", "--json", **on_kafka).json()
        assert (status["documents_learned"], status["labeled_lag"], status["unlabeled_lag"]) == (90, 0, 0)
