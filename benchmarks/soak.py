"""A learner on a real Kafka and Redis, through a long stream of 1,000 labels and ever new words."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from redis import Redis

from benchmarks import generated, harness
from expert_pool.storage.layout import Summary, read_root
from worker.connections import Connections
from worker.local.kafka_server import LocalKafka
from worker.local.redis_server import LocalRedis
from worker.settings import Settings

LABELS = 1000
WORDS = 40
STEP = 20_000
REPORTS = 10


def usage(process_id: int) -> tuple[float, float]:
    """CPU seconds so far, and resident MiB now. Linux only."""
    fields = Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()
    ticks, pages = int(fields[11]) + int(fields[12]), int(fields[21])
    return ticks / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGE_SIZE") / 2**20


@click.command(help=__doc__)
@click.option("--documents", default=2_000_000, help=f"A multiple of {STEP * REPORTS:,}.")
def main(documents: int) -> None:
    with (
        TemporaryDirectory() as folder,
        LocalKafka(Path(folder, "kafka")) as kafka,
        LocalRedis(Path(folder, "redis")) as redis,
        Redis.from_url(redis.url) as server,
    ):
        settings = Settings(kafka=kafka.hosts, redis=redis.url, state=Path(folder, "state"))
        with Connections(settings) as connections, harness.worker(settings, "learner") as learner:

            def summary() -> Summary:
                return read_root(connections.store)[0].summary

            def wait_for(count: int) -> None:
                harness.wait_until(lambda: summary().documents_learned >= count, pause=0.1)

            harness.wait_until(lambda: read_root(connections.store)[0].token)
            print("documents  a CPU second  pool MiB  learner MiB  Redis MiB")
            seconds_before, per_report = usage(learner.pid)[0], documents // REPORTS
            for start in range(0, documents, STEP):
                harness.send(connections, generated.stories(start, STEP, LABELS, WORDS))
                wait_for(start)
                if (start + STEP) % per_report == 0:
                    wait_for(start + STEP)
                    seconds, resident = usage(learner.pid)
                    print(
                        f"{start + STEP:9,} {per_report / (seconds - seconds_before):13,.0f}"
                        f" {summary().pool_bytes / 2**20:9.0f} {resident:12.0f}"
                        f" {server.info('memory')['used_memory'] / 2**20:10.0f}",
                        flush=True,
                    )
                    seconds_before = seconds


if __name__ == "__main__":
    main()
