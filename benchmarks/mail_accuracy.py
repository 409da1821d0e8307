"""The SpamAssassin corpus in arrival order, each message scored and then learned, beside bogofilter."""

import tarfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
import numpy as np

from benchmarks.corpora import path_of
from benchmarks.mail_filters import FILTERS, Filter, Mail, Result, each_taught
from expert_pool import Document
from worker.listeners.options import ListenerOptions
from worker.listeners.spamd.verdict import missing_examples, verdict_from

TUNING_MESSAGES = 2000  # Defaults are chosen on these first messages only.


def load_mail() -> list[Mail]:
    """All 6,046 messages, in arrival order."""
    with tarfile.open(path_of("spamassassin.tar.xz")) as files:
        raw = {Path(m.name).parts[-2:]: f.read() for m in files if (f := files.extractfile(m))}
    rows = (line.split("\t") for line in path_of("spamassassin-order.tsv").read_text().splitlines())
    return [Mail(raw[Path(name).parts], kind == "spam") for name, kind in rows]


def one_minus_roca_percent(scores: Sequence[float], is_spam: Sequence[bool]) -> float:
    """How often a good message outscores a spam, in percent, with a tie as half."""
    values, spam = np.asarray(scores), np.asarray(is_spam, bool)
    good = np.sort(values[~spam])
    below = np.searchsorted(good, values[spam], "left") + np.searchsorted(good, values[spam], "right")
    return float(100 * (1 - below.mean() / 2 / len(good)))


def through_library(documents: Sequence[Document], retrain_every: int) -> list[Result]:
    """The listener's verdicts without the listener, and the same on every run."""
    from expert_pool import Classifier

    model, options, results = Classifier(), ListenerOptions(), []
    for number, document in enumerate(documents, 1):
        missing = missing_examples(model.label_counts, model.documents_learned, options.spamd_min_examples)
        [prediction] = model.classify([document], all_scores=True)
        verdict = verdict_from(prediction, options.spamd_loss_ratio, missing)
        results.append(Result(verdict.points, verdict.is_spam))
        model.learn([document])
        if retrain_every and number % retrain_every == 0:
            model.retrain()
    return results


def through(kind: type[Filter], corpus: Sequence[Mail]) -> list[Result]:
    with kind.started() as running:
        return each_taught(running, corpus)


def summary(results: Sequence[Result], is_spam: Sequence[bool]) -> str:
    scores, marked = (np.array(column) for column in zip(*results, strict=True))
    spam = np.array(is_spam)
    return (
        f"1-ROCA% {one_minus_roca_percent(scores.tolist(), is_spam):.3f}, "
        f"marked {(marked & ~spam).sum()} of {(~spam).sum():,} good, "
        f"missed {(~marked & spam).sum()} of {spam.sum():,} spam"
    )


@click.command(help=__doc__)
@click.option("--library", is_flag=True, help="Only the library: no worker and no bogofilter.")
@click.option("--retrain-every", default=0, help="With --library, retrain after this many messages.")
@click.option("--tuning", is_flag=True, help=f"Only the first {TUNING_MESSAGES:,} messages.")
def main(library: bool, retrain_every: int, tuning: bool) -> None:
    corpus = load_mail()[: TUNING_MESSAGES if tuning else None]
    if library:
        results = {"library": through_library([mail.document() for mail in corpus], retrain_every)}
    else:
        with ThreadPoolExecutor(len(FILTERS)) as threads:
            runs = {kind.name: threads.submit(through, kind, corpus) for kind in FILTERS}
        results = {name: run.result() for name, run in runs.items()}
    for name, result in results.items():
        print(f"{name:12} {summary(result, [mail.is_spam for mail in corpus])}")


if __name__ == "__main__":
    main()
