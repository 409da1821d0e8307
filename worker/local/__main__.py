"""`python -m worker.local` runs a Kafka and a Redis until it is interrupted."""

import signal
import time
from contextlib import suppress
from pathlib import Path

import click

from expert_pool.errors import ExpertPoolError
from worker.local.kafka_server import LocalKafka
from worker.local.redis_server import LocalRedis

_PORT = click.IntRange(0, 65535)


@click.command(context_settings={"show_default": True})
@click.option(
    "--folder",
    type=click.Path(file_okay=False, path_type=Path),
    default=".expert-pool/servers",
    help="Where they keep their data.",
)
@click.option("--kafka-port", type=_PORT, default=9092, help="0 picks a free one.")
@click.option("--redis-port", type=_PORT, default=6380, help="0 picks a free one.")
def main(folder: Path, kafka_port: int, redis_port: int) -> None:
    """Run a Kafka and a Redis on loopback, with no passwords, until Ctrl-C."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    click.echo("Starting. The first time, Maven fetches Kafka.", err=True)
    try:
        with (
            suppress(KeyboardInterrupt),
            LocalRedis(folder / "redis", port=redis_port) as redis,
            LocalKafka(folder / "kafka", port=kafka_port) as kafka,
        ):
            click.echo(f"export EXPERT_POOL_KAFKA={kafka.hosts} EXPERT_POOL_REDIS={redis.url}")
            while True:
                redis.check()
                kafka.check()
                time.sleep(0.5)
    except (ExpertPoolError, OSError) as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    main()
