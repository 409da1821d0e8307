"""The worker on a real Kafka and Redis, with Reuters ModApte: `python -m benchmarks.stream_speed`.

Rates are by the CPU time of the one process measured, so the broker and Redis are left out on both sides.
"""

import json
import random
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.errors import KafkaError
from msgspec.structs import replace

from benchmarks import corpora
from benchmarks.corpora import Corpus
from benchmarks.harness import classify, command, cpu_seconds, send, servers, unlabeled, wait_until, worker
from expert_pool import Classifier, Document
from expert_pool.evaluation.metrics import counts_by_label, label_matrix, micro_average
from expert_pool.storage.layout import read_root
from worker.cli.batching import batches
from worker.connections import Connections
from worker.feedback.sending import Sender
from worker.roles.classifier import StreamClassifier
from worker.roles.learner import LearnerRole
from worker.roles.service import Service
from worker.settings import Settings

RUNS = 3
TEST_COPIES = 10
LATENCY_LABELS = 200


def main() -> None:
    corpus = corpora.load("reuters-modapte")
    with servers() as (settings, _, _):
        learning(corpus, settings)
        with Connections(settings) as connections:
            end_to_end(corpus, connections)
            classifying(corpus, connections)
            one_document(corpus, settings)
            latency(corpus, connections)


def learning(corpus: Corpus, settings: Settings) -> None:
    def in_the_library() -> None:
        model = Classifier()
        for batch in batches(corpus.train):
            model.learn(batch)

    def from_kafka(run: int) -> float:
        with Connections(replace(settings, model=f"learning-{run}")) as connections:
            send(connections, corpus.train)
            return cpu_seconds(lambda: LearnerRole(connections).run(threading.Event(), until_idle=True))

    pairs = [(from_kafka(run), cpu_seconds(in_the_library)) for run in range(RUNS)]
    report_rates("Learning from Kafka with Redis checkpoints", "the library", len(corpus.train), pairs)


def end_to_end(corpus: Corpus, connections: Connections) -> None:
    """Separate processes throughout, timed by the clock."""
    settings, test = connections.settings, unlabeled(corpus.test)
    with worker(settings, "learner"), worker(settings, "classifier"), worker(settings, "classifier"):
        wait_until(lambda: read_root(connections.store)[0].token and group_size(connections) == 2)
        started = time.monotonic()
        send(connections, corpus.train)
        wait_until(lambda: read_root(connections.store)[0].summary.documents_learned == len(corpus.train))
        learned_in = time.monotonic() - started
        command(settings, "retrain")
        time.sleep(2)  # For the classifiers to load the version, and any kernel that it needs.
        started = time.monotonic()
        send(connections, test)
        streamed = read_predictions(connections, len(test))
        classified_in = time.monotonic() - started

    from_files = classify(settings, test)
    matching = sum(streamed[prediction["id"]] == prediction for prediction in from_files)
    embedded = replace(settings, kafka=None, redis=None)
    command(embedded, "learn", documents=corpus.train)
    print(
        f"End to end, sending included: {len(corpus.train) / learned_in:,.0f} learned a second;"
        f" {len(test) / classified_in:,.0f} a second through two classifiers and read back.\n"
        f"  {matching:,} of {len(test):,} predictions equal those of `classify`. Micro-F1"
        f" {micro_f1(corpus, from_files):.3f};"
        f" through `learn`, {micro_f1(corpus, classify(embedded, test)):.3f}"
    )
    if matching != len(test):
        sys.exit("The stream's predictions differ from those of `classify`.")


def classifying(corpus: Corpus, connections: Connections) -> None:
    names, service = connections.names, Service(connections)
    service.classify(corpus.test[:1])
    connections.ensure(names.unlabeled)
    connections.topics.ensure("copies", connections.settings.partitions, 1)

    def ours() -> None:
        with following(service):
            StreamClassifier(connections, service).run(threading.Event(), until_idle=True)

    def copy(starts: dict[int, int], count: int) -> None:
        """With the client settings that are fastest for it."""
        hosts = {"bootstrap_servers": connections.settings.kafka, "metrics_enabled": False}
        consumer = KafkaConsumer(**hosts, max_poll_records=1000, max_partition_fetch_bytes=4 << 20)
        with (
            closing(consumer),
            closing(KafkaProducer(**hosts, linger_ms=20, batch_size=256 << 10)) as producer,
        ):
            consumer.assign([TopicPartition(names.unlabeled, partition) for partition in starts])
            for partition, offset in starts.items():
                consumer.seek(TopicPartition(names.unlabeled, partition), offset)
            while count:
                for records in consumer.poll(250).values():
                    count -= len(records)
                    for record in records:
                        producer.send("copies", record.value, record.key)
            producer.flush()

    def pair(run: int) -> tuple[float, float]:
        starts = connections.topics.ends(names.unlabeled)
        for copy_number in range(TEST_COPIES):
            send(connections, unlabeled(corpus.test, f"{run}-{copy_number}-"))
        return cpu_seconds(ours), cpu_seconds(lambda: copy(starts, count))

    count = TEST_COPIES * len(corpus.test)
    report_rates("Classifying Kafka to Kafka", "a loop that only copies", count, list(map(pair, range(RUNS))))


def one_document(corpus: Corpus, settings: Settings) -> None:
    def seconds(work: Callable[[], object]) -> float:
        started = time.monotonic()
        work()
        return time.monotonic() - started

    embedded = replace(settings, kafka=None, redis=None)
    jobs: list[Callable[[], object]] = [
        lambda: subprocess.run([sys.executable, "-c", "import numba"], check=True),
        lambda: classify(embedded, corpus.test[:1]),
        lambda: classify(settings, corpus.test[:1]),
    ]
    numba, *ours = map(min, zip(*([seconds(job) for job in jobs] for _ in range(2 * RUNS)), strict=True))
    for store, taken in zip(("embedded", "Redis"), ours, strict=True):
        print(
            f"`classify` of one document, {store}: {taken:.2f} s,"
            f" {taken / numba:.1f}x `import numba` ({numba:.2f} s)"
        )


def latency(corpus: Corpus, connections: Connections) -> None:
    """Plain records with no ticket, at random moments, from before the send until a classifier has them."""
    service, sender, chance, delays = Service(connections), Sender(connections), random.Random(0), []
    with worker(connections.settings, "learner"), following(service):
        for document in corpus.test[: LATENCY_LABELS + 1]:
            before, started = service.documents_learned, time.monotonic()
            sender.send([document])
            wait_until(lambda before=before: service.documents_learned > before, pause=0.002)  # type: ignore[misc]
            delays.append(time.monotonic() - started)
            time.sleep(chance.uniform(0, 0.1))
    percentiles = statistics.quantiles(delays[1:], n=100)  # The first waited for the learner to start.
    print(
        f"From sending a label to a classifier using it: median {percentiles[49]:.3f} s,"
        f" 99% {percentiles[98]:.3f} s"
    )


def report_rates(title: str, peer: str, count: int, pairs: list[tuple[float, float]]) -> None:
    ours, theirs = (count / min(seconds) for seconds in zip(*pairs, strict=True))
    print(f"{title}: {ours:,.0f} documents a second, {ours / theirs:.2f}x {peer} ({theirs:,.0f})")


def read_predictions(connections: Connections, count: int) -> dict[str, Any]:
    topic, predictions = connections.names.predictions, {}
    with closing(
        KafkaConsumer(bootstrap_servers=connections.settings.kafka, auto_offset_reset="earliest")
    ) as consumer:
        consumer.assign([TopicPartition(topic, partition) for partition in connections.topics.ends(topic)])

        def has_all() -> bool:
            for records in consumer.poll(100).values():
                predictions.update((record.key.decode(), json.loads(record.value)) for record in records)
            return len(predictions) == count

        wait_until(has_all, pause=0)
    return predictions


def group_size(connections: Connections) -> int:
    group = connections.settings.classifier_group
    with (
        closing(KafkaAdminClient(bootstrap_servers=connections.settings.kafka)) as admin,
        suppress(KafkaError),
    ):
        described = admin.describe_groups([group])[group]
        return len(described["members"]) if described["group_state"] == "Stable" else 0
    return 0


def micro_f1(corpus: Corpus, predictions: list[dict[str, Any]]) -> float:
    given = [Document(labels=prediction["labels"]) for prediction in predictions]
    matrices = (label_matrix(documents, corpus.labels) for documents in (given, corpus.test))
    return micro_average(counts_by_label(*matrices)).f1


@contextmanager
def following(service: Service) -> Iterator[None]:
    stopping = threading.Event()
    thread = threading.Thread(target=service.follow, args=(stopping,))
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


if __name__ == "__main__":
    main()
