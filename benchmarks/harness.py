"""Running the command line and timing work, for the benchmarks that do."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from msgspec.structs import replace

from expert_pool import Document
from producers.wire import encode
from worker.cli.batching import batches
from worker.connections import Connections
from worker.feedback.sending import Sender
from worker.local.kafka_server import LocalKafka
from worker.local.redis_server import LocalRedis
from worker.settings import Settings

COMMAND = [sys.executable, "-m", "worker"]
PATIENCE_SECONDS = 300


def cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def cpu_seconds_of(process_id: int) -> float:
    user, system = Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def memory_of(process_id: int, kind: str) -> float:
    """In MiB: `VmRSS` is what is resident now, and `VmHWM` its peak. Zero once the process has ended."""
    return (
        int((Path(f"/proc/{process_id}/status").read_text().partition(f"{kind}:")[2] or "0").split()[0])
        / 1024
    )


def wait_until(condition: Callable[[], object], pause: float = 0.02) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            sys.exit("The worker has stalled.")
        time.sleep(pause)


def unlabeled(documents: Sequence[Document], prefix: str = "") -> list[Document]:
    return [replace(document, id=f"{prefix}{document.id}", labels=None) for document in documents]


def json_lines(documents: Sequence[Document]) -> bytes:
    return b"".join(encode(document) + b"\n" for document in documents)


def send(connections: Connections, documents: Sequence[Document]) -> None:
    sender = Sender(connections)
    for batch in batches(documents):
        sender.send(batch)


def command_line(settings: Settings, *words: str) -> list[str]:
    places = [
        f"--{name}={value}" for name in ("state", "kafka", "redis") if (value := getattr(settings, name))
    ]
    return [*COMMAND, *words, *places]


def command(settings: Settings, *words: str, documents: Sequence[Document] = ()) -> bytes:
    line = command_line(settings, *words)
    return subprocess.run(line, input=json_lines(documents), capture_output=True, check=True).stdout


def classify(settings: Settings, documents: Sequence[Document], *options: str) -> list[dict[str, Any]]:
    return [
        json.loads(line) for line in command(settings, "classify", *options, documents=documents).splitlines()
    ]


@contextmanager
def servers() -> Iterator[tuple[Settings, LocalKafka, LocalRedis]]:
    with (
        TemporaryDirectory() as folder,
        LocalKafka(Path(folder, "kafka")) as kafka,
        LocalRedis(Path(folder, "redis")) as redis,
    ):
        yield Settings(kafka=kafka.hosts, redis=redis.url, state=Path(folder, "state")), kafka, redis


@contextmanager
def worker(settings: Settings, role: str) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(
        command_line(settings, "run", f"--role={role}"), stderr=subprocess.DEVNULL
    ) as process:
        try:
            yield process
        finally:
            process.terminate()
