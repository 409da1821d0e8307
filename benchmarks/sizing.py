"""What one Reuters story costs each part of a deployment: `python -m benchmarks.sizing`. Needs Linux."""

from collections.abc import Callable

import redis

from benchmarks import corpora
from benchmarks.harness import (
    command,
    cpu_seconds_of,
    memory_of,
    send,
    servers,
    unlabeled,
    wait_until,
    worker,
)
from expert_pool import Document
from expert_pool.storage.layout import read_root
from worker.connections import Connections
from worker.positions import group_lag, learner_lag

WARM_UP = 600
TEST_COPIES = 20


def main() -> None:
    corpus = corpora.load("reuters-modapte")
    with (
        servers() as (settings, kafka, store),
        redis.Redis.from_url(store.url) as client,
        Connections(settings) as connections,
    ):
        assert kafka.process and store.process
        topics, names = connections.topics, connections.names
        server_ids = {"Kafka": kafka.process.pid, "Redis": store.process.pid}

        def meters(pid: int) -> dict[str, float]:
            return {
                **{
                    f"µs of {name} CPU": 1e6 * cpu_seconds_of(each)
                    for name, each in {"worker": pid, **server_ids}.items()
                },
                "bytes sent to Redis": client.info("stats")["total_net_input_bytes"],
                "bytes kept in Redis": client.info("memory")["used_memory"],
                "bytes kept in Kafka": sum(
                    log.stat().st_size for log in kafka.folder.glob("data/expert-*/*.log")
                ),
            }

        def measure(role: str, documents: list[Document], lag: Callable[[], int]) -> None:
            with worker(settings, role) as process:
                readings = []
                for part in (documents[:WARM_UP], documents[WARM_UP:]):
                    send(connections, part)
                    wait_until(lambda: not lag(), pause=0.2)
                    readings.append(meters(process.pid))
                count = len(documents) - WARM_UP
                print(
                    f"The {role} peaks at {memory_of(process.pid, 'VmHWM'):,.0f} MiB. Each of {count:,} took:"
                )
                for name, before in readings[0].items():
                    print(f"  {(readings[1][name] - before) / count:8,.1f} {name}")

        measure(
            "learner",
            corpus.train,
            lambda: learner_lag(topics, names.labeled, read_root(connections.store)[0].topic),
        )
        command(settings, "retrain")
        stories = [story for copy in range(TEST_COPIES) for story in unlabeled(corpus.test, f"{copy}-")]
        measure("classifier", stories, lambda: group_lag(topics, names.unlabeled, settings.classifier_group))


if __name__ == "__main__":
    main()
