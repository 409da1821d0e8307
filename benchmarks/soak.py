"""A learner on a real Kafka and Redis, through a long stream of 1,000 labels and ever new words."""

import click
from redis import Redis

from benchmarks import generated, harness
from expert_pool.storage.layout import Summary, read_root
from worker.connections import Connections

LABELS = 1000
WORDS = 40
STEP = 20_000
REPORTS = 10


@click.command(help=__doc__)
@click.option("--documents", default=2_000_000, help=f"A multiple of {STEP * REPORTS:,}.")
def main(documents: int) -> None:
    with (
        harness.servers() as (settings, _, redis),
        Redis.from_url(redis.url) as server,
        Connections(settings) as connections,
        harness.worker(settings, "learner") as learner,
    ):

        def summary() -> Summary:
            return read_root(connections.store)[0].summary

        def wait_for(count: int) -> None:
            harness.wait_until(lambda: summary().documents_learned >= count, pause=0.1)

        harness.wait_until(lambda: read_root(connections.store)[0].token)
        print("documents  a CPU second  pool MiB  learner MiB  Redis MiB")
        seconds_before, per_report = harness.cpu_seconds_of(learner.pid), documents // REPORTS
        for start in range(0, documents, STEP):
            harness.send(connections, generated.stories(start, STEP, LABELS, WORDS))
            wait_for(start)
            if (start + STEP) % per_report == 0:
                wait_for(start + STEP)
                seconds, resident = (
                    harness.cpu_seconds_of(learner.pid),
                    harness.memory_of(learner.pid, "VmRSS"),
                )
                print(
                    f"{start + STEP:9,} {per_report / (seconds - seconds_before):13,.0f}"
                    f" {summary().pool_bytes / 2**20:9.0f} {resident:12.0f}"
                    f" {server.info('memory')['used_memory'] / 2**20:10.0f}",
                    flush=True,
                )
                seconds_before = seconds


if __name__ == "__main__":
    main()
