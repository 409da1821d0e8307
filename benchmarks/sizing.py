"""What a deployment needs: `python -m benchmarks.sizing costs` and `... memory`. Needs Linux.

`costs` is what one Reuters story costs each part. `memory` is the peak of each command and role, and of
Redis, with a large model. It fails if one passes twice the model's size plus 350 MB. The model's size is its
pool as `status` gives it, plus the stored bytes of its rows (the window, mostly) and of its live version.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, count, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import redis

from benchmarks import corpora, generated
from benchmarks.harness import (
    command,
    command_line,
    cpu_seconds_of,
    json_lines,
    memory_of,
    send,
    servers,
    unlabeled,
    wait_until,
    worker,
)
from expert_pool import Document, Rebuild
from expert_pool.storage import layout
from expert_pool.storage.layout import read_root
from expert_pool.storage.store import Store
from expert_pool.storage.versions import changes_untrained
from worker.connections import Connections
from worker.positions import group_lag, learner_lag
from worker.settings import Settings

WARM_UP = 600
TEST_COPIES = 20

POOL_MEGABYTES = 170
THOUSANDS_TO_FILL = 66  # Of stories, for that pool and the default window.
LABELS = 90
ALLOWANCE_MIB = 350e6 / 2**20


@click.group()
def main() -> None:
    pass


@main.command()
def costs() -> None:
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


@main.command()
@click.option("--model", type=Path, help="An export to measure. If there is none, it is made and kept here.")
@click.option("--embedded", is_flag=True, help="Use SQLite, not Kafka and Redis.")
def memory(model: Path | None, embedded: bool) -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        settings, redis_id = Settings(state=folder / "state"), None
        if not embedded:
            settings, _, store = stack.enter_context(servers())
            redis_id = store.process and store.process.pid
        peaks = Peaks(stack.enter_context(Connections(settings)), redis_id)
        print("| | Peak, MiB | Redis, MiB | Model, MiB | Bound, MiB |\n|---|---|---|---|---|")

        fresh, export = thousands_of_stories(THOUSANDS_TO_FILL), str(folder / "export")
        if model and model.exists():
            peaks.of_command("import", str(model))
        else:
            filling = islice(thousands_of_stories(0), THOUSANDS_TO_FILL)
            peaks.of_command("learn", f"--pool-megabytes={POOL_MEGABYTES}", given=filling)
            command(settings, "export", str(model or export))
        peaks.of_command("classify", given=[unlabeled(next(fresh))])
        peaks.of_command("status", "--json")
        peaks.of_command("learn", given=[learned := next(fresh)])
        peaks.of_command("forget", str(learned[0].id))
        peaks.of_command("retrain")
        peaks.of_command("export", export)
        peaks.of_command("import", "--replace", export)
        peaks.of_workers(["--role=learner", "--role=classifier", "--role=trainer"], fresh)
        peaks.of_workers(["--role=learner,classifier"], fresh)
        peaks.of_command("rebuild")
    if peaks.too_high:
        sys.exit(f"Over the bound: {', '.join(peaks.too_high)}")


def thousands_of_stories(start: int) -> Iterator[list[Document]]:
    """A few at a time, as the peak of a process begins at that of its parent."""
    return (generated.stories(1000 * thousand, 1000, LABELS) for thousand in count(start))


class Peaks:
    def __init__(self, connections: Connections, redis_id: int | None) -> None:
        self.too_high: list[str] = []
        self._connections = connections
        self._redis_id = redis_id
        self._largest = 0.0  # The model's size, at its most during one measurement.

    def of_command(self, *words: str, given: Iterable[list[Document]] = ()) -> None:
        with self._reporting() as peaks, self._start(*words) as process:
            assert process.stdin
            with process.stdin:
                process.stdin.writelines(map(json_lines, given))
            peaks[" ".join([words[0], *(word for word in words if word.startswith("--"))])] = _peak_of(
                process
            )

    def of_workers(self, workers: list[str], stories: Iterator[list[Document]]) -> None:
        """They learn, classify, retrain and rebuild, which makes a classifier load a second pool."""
        connections, store = self._connections, self._connections.store
        topics, names, group = connections.topics, connections.names, connections.settings.classifier_group

        def is_behind() -> bool:
            place = read_root(store)[0].topic
            return bool(
                learner_lag(topics, names.labeled, place) or group_lag(topics, names.unlabeled, group)
            )

        def is_untrained() -> bool:
            return changes_untrained(*read_root(store)) > 0

        with self._reporting() as peaks, ExitStack() as stack:
            processes = {roles: self._start("run", roles, "--retrain-seconds=1") for roles in workers}
            for process in processes.values():
                stack.callback(process.kill)
            for labeled in ([next(stories)], islice(stories, 12), [[Rebuild()]], [next(stories)]):
                for records in chain(labeled, [unlabeled(next(stories))]):
                    send(connections, records)
                wait_until(lambda: not is_behind(), pause=0.2)
                self._largest = max(self._largest, model_size(self._connections.store))
            wait_until(lambda: "--role=trainer" not in workers or not is_untrained(), pause=0.2)
            for roles, process in processes.items():
                # The trainer retrains in a second process, which is the larger.
                first = memory_of(process.pid, "VmHWM") if roles == "--role=trainer" else 0
                process.terminate()
                peaks[f"run {roles}"] = first + _peak_of(process)

    def _start(self, *words: str) -> subprocess.Popen[bytes]:
        line = command_line(self._connections.settings, *words)
        return subprocess.Popen(
            line, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )

    @contextmanager
    def _reporting(self) -> Iterator[dict[str, float]]:
        self._largest = model_size(self._connections.store)
        if self._redis_id:
            Path(f"/proc/{self._redis_id}/clear_refs").write_text("5")  # Resets its peak.
        peaks: dict[str, float] = {}
        yield peaks
        of_redis = memory_of(self._redis_id, "VmHWM") if self._redis_id else 0
        size = max(self._largest, model_size(self._connections.store))
        bound = 2 * size + ALLOWANCE_MIB
        for name, peak in peaks.items():
            print(f"| `{name}` | {peak:,.0f} | {of_redis:,.0f} | {size:,.0f} | {bound:,.0f} |", flush=True)
            if max(peak, of_redis) > bound:
                self.too_high.append(name)


def model_size(store: Store) -> float:
    """In MiB, as the sizing guide defines it."""
    head, catalog = read_root(store)
    rows = sum(len(key) + len(row) for name in layout.TABLES for key, row in store.scan(name))
    [version] = store.get(layout.VERSIONS, [layout.field(catalog.live or 0)])
    return (head.summary.pool_bytes + rows + len(version or b"")) / 2**20


def _peak_of(process: subprocess.Popen[bytes]) -> float:
    """In MiB, once it has ended: the most that it, or any child of it, had resident."""
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{process.args!r} failed.")
    return usage.ru_maxrss / 1024


if __name__ == "__main__":
    main()
