"""The default model through `learn` and `classify`, beside peers, on each corpus's test split."""

import random
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import click
import numpy as np

from benchmarks import corpora, harness
from benchmarks.corpora import Corpus
from benchmarks.peers import FastText, LinearSvc, Scores, VowpalWabbit, labels_of
from expert_pool import Document
from expert_pool.evaluation.metrics import (
    Mask,
    break_even,
    counts_by_label,
    label_matrix,
    macro_f1,
    micro_average,
)
from worker.settings import Settings

NAMES = ("reuters-modapte", "20news", "cooking", "thucnews-zh")
CLAIMS = (0.6, 0.8, 0.95)
NEAR = 0.05

# Learns the first documents, and scores the second.
Peer = Callable[[Sequence[Document], Sequence[Document]], Scores]


class Quality(NamedTuple):
    micro_f1: float
    macro_f1: float
    break_even: float

    @classmethod
    def of(cls, given: Mask, scores: Scores, truth: Mask) -> "Quality":
        counts = counts_by_label(given, truth)
        return cls(micro_average(counts).f1, macro_f1(counts), break_even(scores, truth))

    def __str__(self) -> str:
        return f"micro-F1 {self.micro_f1:.3f}  macro-F1 {self.macro_f1:.3f}  break-even {self.break_even:.3f}"


def stored_quality(settings: Settings, corpus: Corpus) -> tuple[Quality, Scores]:
    predictions, labels = harness.classify(settings, corpus.test, "--all-scores"), corpus.labels
    given = label_matrix([Document(labels=prediction["labels"]) for prediction in predictions], labels)
    scores = np.array([[prediction["scores"][label] for label in labels] for prediction in predictions])
    return Quality.of(given, scores, label_matrix(corpus.test, labels)), scores


def peers(labels: Sequence[str], folder: Path) -> dict[str, dict[str, Peer]]:
    """Each peer, with the settings that it may choose among."""

    def run(
        peer: VowpalWabbit | FastText | LinearSvc, train: Sequence[Document], test: Sequence[Document]
    ) -> Scores:
        peer.learn(train)
        return peer.scores(test)

    logistic = "-b 25 --loss_function logistic --probabilities"
    choices: dict[str, dict[str, VowpalWabbit | FastText | LinearSvc]] = {
        "Vowpal Wabbit": {
            "words": VowpalWabbit(labels, folder, logistic, passes=3),
            "words, rate 2": VowpalWabbit(labels, folder, f"{logistic} -l 2", passes=3),
            "pairs": VowpalWabbit(labels, folder, f"{logistic} -l 2 --ngram 2", passes=3),
        },
        "fastText": {
            "words": FastText(labels, folder),
            "words, rate 0.3": FastText(labels, folder, lr=0.3),
            "pairs": FastText(labels, folder, wordNgrams=2, bucket=500_000),
        },
        "LinearSVC": {"words": LinearSvc(labels), "pairs": LinearSvc(labels, pairs=True)},
    }
    return {
        name: {setting: partial(run, peer) for setting, peer in among.items()}
        for name, among in choices.items()
    }


def best_threshold(scores: Scores, truth: Mask) -> tuple[float, float]:
    """The best micro-F1, and the threshold that gives it."""
    order = np.argsort(-scores, axis=None)
    f1 = 2 * truth.ravel()[order].cumsum() / (np.arange(1, truth.size + 1) + truth.sum())
    return float(f1.max()), float(scores.ravel()[order[f1.argmax()]])


def report(corpus: Corpus, folder: Path, with_peers: bool) -> None:
    settings, truth = Settings(state=folder / "state"), label_matrix(corpus.test, corpus.labels)
    harness.command(settings, "learn", documents=corpus.train)
    quality, scores = stored_quality(settings, corpus)
    print(f"{corpus.name}\n  {'expert-pool':14} {quality}")
    for claim in CLAIMS:
        near = np.abs(scores - claim) <= min(NEAR, (1 - claim) / 2)
        print(f"    of {near.sum():,} scores near {claim}, {truth[near].mean():.3f} are right", flush=True)

    labels, train = labels_of(corpus.train), random.Random(0).sample(corpus.train, len(corpus.train))
    tuning, fitting = train[: len(train) // 5], train[len(train) // 5 :]
    for name, among in peers(labels, folder).items() if with_peers else ():
        tuned = {}
        for setting, peer in among.items():
            with suppress(RuntimeError):  # fastText stops when too high a rate diverges.
                tuned[setting] = best_threshold(peer(fitting, tuning), label_matrix(tuning, labels))
        for setting in sorted(tuned, key=tuned.__getitem__, reverse=True):
            with suppress(RuntimeError):
                scores = among[setting](train, corpus.test)[
                    :, [labels.index(label) for label in corpus.labels]
                ]
                print(
                    f"  {name:14} {Quality.of(scores >= tuned[setting][1], scores, truth)}  ({setting})",
                    flush=True,
                )
                break


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(corpora.NAMES))
@click.option(
    "--peers/--no-peers", "with_peers", default=True, help="Peers tune on a fifth of the training split."
)
def main(names: tuple[str, ...], with_peers: bool) -> None:
    for name in names or NAMES:
        with TemporaryDirectory() as folder:
            report(corpora.load(name), Path(folder), with_peers)


if __name__ == "__main__":
    main()
