"""Whole archives through `learn`: quality on the NYT headlines, and memory for a million documents."""

import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks import corpora, harness
from benchmarks.accuracy import stored_quality
from benchmarks.generated import stories
from benchmarks.sizing import ALLOWANCE_MIB, model_size
from expert_pool import Document
from worker.connections import Connections
from worker.settings import Settings

_GENERATED_AT_ONCE = 5000


def learn(settings: Settings, batches: Iterable[Sequence[Document]]) -> None:
    line = harness.command_line(settings, "learn")
    with subprocess.Popen(line, stdin=subprocess.PIPE) as process:
        assert process.stdin
        with process.stdin:
            process.stdin.writelines(map(harness.json_lines, batches))
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("`learn` failed.")
    with Connections(settings) as connections:
        size = model_size(connections.store)
    print(
        f"{usage.ru_utime + usage.ru_stime:.0f} s of CPU. Peak memory {usage.ru_maxrss / 1024:,.0f} MiB"
        f" for a model of {size:,.0f} MiB; the sizing guide allows {2 * size + ALLOWANCE_MIB:,.0f} MiB",
        flush=True,
    )


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("name", type=click.Choice(corpora.NAMES), default="nyt-headlines")
@click.option("--grouped", is_flag=True, help="Sort the archive by label first.")
def quality(name: str, grouped: bool) -> None:
    """Learn a corpus's whole training split, and score its test split."""
    corpus = corpora.load(name)
    archive = sorted(corpus.train, key=lambda story: story.labels or []) if grouped else corpus.train
    with TemporaryDirectory() as folder:
        learn(settings := Settings(state=Path(folder)), [archive])
        print(stored_quality(settings, corpus)[0])


@main.command()
@click.option("--documents", default=1_000_000, show_default=True)
@click.option("--words", default=130, show_default=True, help="In each document.")
def memory(documents: int, words: int) -> None:
    """Learn generated stories with 90 labels."""
    starts = range(0, documents, _GENERATED_AT_ONCE)
    with TemporaryDirectory() as folder:
        batches = (stories(start, min(_GENERATED_AT_ONCE, documents - start), 90, words) for start in starts)
        learn(Settings(state=Path(folder)), batches)


if __name__ == "__main__":
    main()
