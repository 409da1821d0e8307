"""How near a healthy stream comes to the quality alert, and how soon scrambled labels pass it."""

import random

from msgspec.structs import replace

from benchmarks import corpora
from benchmarks.mail_accuracy import load_mail
from expert_pool import Classifier, Document
from worker.cli.output import print_table
from worker.monitoring.quality import DRIFT_LIMIT, QualityRecord

BATCH = 20
MOST_DOCUMENTS = 6000
SCRAMBLED = 1000
FIRST_RETRAIN = 500


def drifts(documents: list[Document], last_retrain: int) -> list[float]:
    """The drift after each batch. The model retrains whenever it has doubled."""
    model, record, found, due = Classifier(), QualityRecord(), [], FIRST_RETRAIN
    for start in range(0, len(documents), BATCH):
        model.learn(documents[start : start + BATCH])
        record = record.then(model.label_counts, model.take_quality()[0], now=0)
        found.append(quality.drift if (quality := record.summary()) else 0.0)
        if due <= start < last_retrain:
            model.retrain()
            due *= 2
    return found


def measure(documents: list[Document]) -> tuple[float, int | None, float]:
    documents = documents[: min(len(documents) // BATCH * BATCH, MOST_DOCUMENTS)]
    healthy, rest = documents[:-SCRAMBLED], documents[-SCRAMBLED:]
    others = random.Random(0).sample(documents, len(rest))  # A stretch of the mail is nearly all one kind.
    scrambled = [replace(one, labels=other.labels) for one, other in zip(rest, others, strict=True)]
    found, cut = drifts(healthy + scrambled, len(healthy)), len(healthy) // BATCH
    passed = (BATCH * count for count, drift in enumerate(found[cut:], 1) if drift > DRIFT_LIMIT)
    return max(found[:cut]), next(passed, None), found[-1]


def main() -> None:
    # Reuters and the mail are in order of time. The others may be grouped by label.
    streams = {"reuters-modapte": corpora.load("reuters-modapte").train}
    for name in ("20news", "cooking", "thucnews-zh"):
        train = corpora.load(name).train
        streams[name] = random.Random(0).sample(train, len(train))
    streams["mail"] = [mail.document() for mail in load_mail()]
    print_table(
        ("stream", "worst healthy drift", f"scrambled documents to pass {DRIFT_LIMIT}", "drift at the end"),
        [(name, *measure(documents)) for name, documents in streams.items()],
    )


if __name__ == "__main__":
    main()
