"""The SpamAssassin corpus in arrival order, each message scored and then learned, beside bogofilter."""

import subprocess
import tarfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import click
import numpy as np
from msgspec.structs import replace

from benchmarks.corpora import path_of
from benchmarks.listening import ListeningWorker, exchange, spamd_request, tell_request, verdict_in
from expert_pool import Document
from producers.mail import SPAM, read_message
from worker.listeners.options import ListenerOptions
from worker.listeners.spamd.verdict import missing_examples, verdict_from

TUNING_MESSAGES = 2000  # Defaults are chosen on these first messages only.

Result = tuple[float, bool]  # A score that rises with suspicion, and whether the message was marked.


class Mail(NamedTuple):
    raw: bytes
    is_spam: bool

    def document(self) -> Document:
        return replace(read_message(self.raw), labels=[SPAM] if self.is_spam else [])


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
        results.append((verdict.points, verdict.is_spam))
        model.learn([document])
        if retrain_every and number % retrain_every == 0:
            model.retrain()
    return results


def through_spamd(corpus: Sequence[Mail], scratch: Path) -> list[Result]:
    results = []
    with ListeningWorker(scratch / "worker") as worker:
        for mail in corpus:
            results.append(verdict_in(exchange(worker.port, spamd_request("CHECK", mail.raw))))
            if b"EX_OK" not in (reply := exchange(worker.port, tell_request(*mail))):
                raise RuntimeError(f"TELL failed: {reply!r}")
    return results


def through_bogofilter(corpus: Sequence[Mail], scratch: Path) -> list[Result]:
    results = []
    for mail in corpus:
        command = ["bogofilter", "-d", str(scratch / "bogofilter")]
        scored = subprocess.run([*command, "-TT"], input=mail.raw, capture_output=True)
        # It has no score until it has a word list, and exits with 0 for spam.
        results.append((float(scored.stdout) if results else 0.5, scored.returncode == 0))
        subprocess.run([*command, "-s" if mail.is_spam else "-n"], input=mail.raw, check=True)
    return results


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
        with TemporaryDirectory() as scratch, ThreadPoolExecutor(1) as beside:
            peer = beside.submit(through_bogofilter, corpus, Path(scratch))
            results = {"expert-pool": through_spamd(corpus, Path(scratch)), "bogofilter": peer.result()}
    for name, result in results.items():
        print(f"{name:12} {summary(result, [mail.is_spam for mail in corpus])}")


if __name__ == "__main__":
    main()
