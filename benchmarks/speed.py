"""Speed from raw text on one core, beside the peers, through every interface.

Each workload is timed through the library and the commands. `stream` and `listeners` time the worker.
Library figures are CPU time, the best of a few runs that take turns with the peers'.
"""

import os
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import click
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from benchmarks import corpora, harness
from benchmarks.corpora import Corpus
from benchmarks.generated import generated_corpus, stories
from benchmarks.mail_accuracy import load_mail
from benchmarks.peers import FastText, LinearSvc, River, VowpalWabbit, labels_of
from expert_pool import Classifier, Document, ModelSettings, training
from worker.settings import Settings

RUNS = 5
ENOUGH_SECONDS = 3.0  # A job that has had this long is not run again.
FEW = 300  # Documents for the slowest jobs.
OURS = "expert-pool"


def _headlines() -> Corpus:
    corpus = corpora.load("reuters-modapte")
    train, test = ([replace(d, text="") for d in split if d.title] for split in (corpus.train, corpus.test))
    return Corpus("Reuters headlines", train, test)


def _mail() -> Corpus:
    documents = [mail.document() for mail in load_mail()]
    return Corpus("mail, parsed", documents[:4500], documents[4500:])


WORKLOADS: dict[str, Callable[[], Corpus]] = {
    "stories": lambda: corpora.load("reuters-modapte"),
    "headlines": _headlines,
    "chinese": lambda: corpora.load("thucnews-zh"),
    "mail": _mail,
    "thousand-labels": lambda: generated_corpus(10_000, 1000),
    "usual-size": lambda: generated_corpus(10_000, 90),
    "ten-times": lambda: generated_corpus(100_000, 90),
}


class Job(NamedTuple):
    work: Callable[[], object]
    documents: int


def race(title: str, jobs: Mapping[str, Job]) -> None:
    """Print each job's cost per document and, for the peers, how many times ours that is."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(RUNS):
        for name, job in jobs.items():
            if sum(times[name]) < ENOUGH_SECONDS:
                times[name].append(harness.cpu_seconds(job.work))
    costs = {name: min(times[name]) / job.documents * 1e6 for name, job in jobs.items()}
    print(f"  {title}")
    for name, cost in costs.items():
        print(f"    {name:34} {cost:9,.1f} µs a document {cost / costs[OURS]:8.2f}x", flush=True)


def library(corpus: Corpus, folder: Path) -> None:
    train, test, labels = corpus.train, harness.unlabeled(corpus.test), labels_of(corpus.train)
    everything = ModelSettings(window_documents=len(train), window_megabytes=1024, pool_megabytes=None)
    model = Classifier(everything)
    model.learn(train)
    model.retrain()
    # Room for the weights in use, and no more: a larger table is slower.
    bits = f"-b {min(17 + len(labels).bit_length(), 24)}"
    wabbits = {"Vowpal Wabbit": VowpalWabbit(labels, folder, f"{bits} --loss_function hinge")}
    if len(labels) > 100:
        (folder / "tree").mkdir()
        wabbits["Vowpal Wabbit, label tree"] = VowpalWabbit(
            labels, folder / "tree", f"{bits} --loss_function logistic", "plt"
        )
    fast, svc, river = FastText(labels, folder, epoch=5), LinearSvc(labels), River(labels)
    few = FEW * 100 // max(len(labels), 100)
    print(
        f"{corpus.name}: {len(train):,} documents, {len(labels):,} labels;"
        f" pool of {model.pool.size_bytes / 2**20:.0f} MiB"
    )

    def whole(work: Callable[[Sequence[Document]], object], documents: Sequence[Document]) -> Job:
        return Job(lambda: work(documents), len(documents))

    def singly(work: Callable[[Sequence[Document]], object], documents: Sequence[Document]) -> Job:
        return Job(lambda: [work([document]) for document in documents], len(documents))

    learning = {
        OURS: whole(lambda documents: Classifier(everything).learn(documents), train),
        f"{OURS}, one at a time": Job(lambda: singly(Classifier().learn, train[:2000]).work(), 2000),
        "fastText, 5 epochs": whole(fast.learn, train),
        "River": whole(river.learn, train[:few]),
    }
    classifying = {
        OURS: whole(model.classify, test),
        f"{OURS}, one at a time": singly(model.classify, test[:1000]),
        f"{OURS}, explained": whole(lambda documents: model.classify(documents, explain=True), test[:FEW]),
        "fastText": whole(fast.classify, test),
        "fastText, one at a time": singly(fast.classify, test[:1000]),
        "River": whole(river.classify, test[:few]),
    }
    for name, wabbit in wabbits.items():
        learning |= {name: whole(wabbit.learn, train), f"{name}, file": whole(wabbit.learn_from_file, train)}
        classifying |= {
            name: whole(wabbit.classify, test),
            f"{name}, file": whole(wabbit.classify_from_file, test),
        }
    race("Learning", learning)
    stored = ", ".join(
        f"{name} {peer.save() / 2**20:.0f}" for name, peer in [*wabbits.items(), ("fastText", fast)]
    )
    race(
        "Retraining",
        {
            OURS: Job(partial(training.train, model), len(train)),
            "scikit-learn": whole(svc.learn, train[:10_000]),
        },
    )
    race("Classifying", classifying | {"scikit-learn": whole(svc.scores, test)})
    tracemalloc.start()
    training.train(model)
    print(
        f"  A retrain takes {tracemalloc.get_traced_memory()[1] / 2**20:.0f} MiB at most."
        f" The peers store, in MiB: {stored}"
    )
    tracemalloc.stop()


def commands(corpus: Corpus, folder: Path) -> None:
    """Whole processes by the clock, with start-up, reading, retraining and storing."""
    settings = Settings(state=folder / "state")
    for name, documents in (
        ("learn", corpus.train),
        ("classify", corpus.test),
        ("classify", corpus.test[:1]),
    ):
        (folder / "input.jsonl").write_bytes(harness.json_lines(documents))
        line, started = harness.command_line(settings, name, str(folder / "input.jsonl")), time.monotonic()
        with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            peak = 0.0
            while process.poll() is None:  # A child's rusage would count this process's memory too.
                peak = max(peak, harness.memory_of(process.pid, "VmHWM"))
                time.sleep(0.01)
        if process.returncode:
            sys.exit(f"`{name}` failed")
        print(f"  `{name}` of {len(documents):,}: {time.monotonic() - started:.2f} s, {peak:.0f} MiB at most")
    print(
        "  Stored, with the training window:"
        f" {sum(file.stat().st_size for file in settings.state.iterdir()) / 2**20:.0f} MiB"
    )


def pool_size() -> None:
    """The same new text through a small pool and a large one, each retrained, which take turns."""
    unbounded = ModelSettings(pool_megabytes=None)
    small, large = Classifier(unbounded), Classifier(unbounded)
    for model, count in ((small, 2_500), (large, 100_000)):
        model.learn(stories(0, count, 90))
        model.retrain()
    fresh = [stories(100_000 + 1000 * run, 1000, 90) for run in range(RUNS)]
    print(f"Pools of {small.pool.size_bytes / 2**20:.0f} and {large.pool.size_bytes / 2**20:.0f} MiB")
    for name in ("classify", "learn"):
        turns = [
            [harness.cpu_seconds(partial(getattr(model, name), new)) for model in (small, large)]
            for new in fresh
        ]
        print(f"  {name}: the larger costs {median(larger / smaller for smaller, larger in turns):.2f}x")


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice([*WORKLOADS, "pool-size", "stream", "listeners"]))
def main(parts: tuple[str, ...]) -> None:
    cores = os.sched_getaffinity(0)
    for part in parts or (*WORKLOADS, "pool-size", "stream", "listeners"):
        os.sched_setaffinity(0, {max(cores)} if part in WORKLOADS else cores)  # Servers need the others.
        if part == "pool-size":
            pool_size()
            continue
        if part not in WORKLOADS:
            name = {"stream": "stream_speed", "listeners": "listener_speed"}[part]
            subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
            continue
        with TemporaryDirectory() as scratch, threadpool_limits(1):
            corpus = WORKLOADS[part]()
            library(corpus, Path(scratch))
            commands(corpus, Path(scratch))


if __name__ == "__main__":
    main()
