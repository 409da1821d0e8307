"""What each part of the verdict is worth, and how the model takes awkward streams."""

import random
import tracemalloc
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
from msgspec.structs import replace

from benchmarks import corpora, harness
from benchmarks.accuracy import NAMES, Quality, stored_quality
from benchmarks.corpora import Corpus
from benchmarks.mail_accuracy import TUNING_MESSAGES, load_mail, one_minus_roca_percent
from expert_pool import Classifier, Document, ModelSettings, training
from expert_pool.evaluation.metrics import label_matrix
from expert_pool.experts.registry import EXPERTS
from worker.settings import Settings

REUTERS = "reuters-modapte"
TRICKLE = 20  # Labels at a time.


def quality(model: Classifier, documents: Sequence[Document]) -> Quality:
    truth = label_matrix(documents, model.labels)
    scores, scored = model.scores(documents), truth.any(0)
    return Quality.of((scores > model.thresholds())[:, scored], scores[:, scored], truth[:, scored])


def learned(
    documents: Sequence[Document], settings: ModelSettings | None = None, retrain: bool = True
) -> Classifier:
    model = Classifier(settings)
    model.learn(random.Random(0).sample(documents, len(documents)))
    if retrain:
        model.retrain()
    return model


def ablation() -> None:
    """On the last quarter of each training split, as its figures decide what stays in the product."""
    for name in NAMES:
        train = corpora.load(name).train
        model, held_out = learned(train[: len(train) * 3 // 4], retrain=False), train[len(train) * 3 // 4 :]
        print(f"{name}\n  {'the pool alone':26} {quality(model, held_out)}")
        for without in [
            [],
            *([one.name] for kind in EXPERTS for one in kind.signals if one.role == "weighed"),
        ]:
            model.use(None)
            model.use(training.train(model, without))
            title = f"without {without[0]}" if without else "everything"
            print(f"  {title:26} {quality(model, held_out)}", flush=True)


def mail_ablation() -> None:
    """The pool alone, on the messages that defaults are tuned on, each scored and then learned."""
    mail, model, parts = load_mail()[:TUNING_MESSAGES], Classifier(), []
    for document in (message.document() for message in mail):
        [prediction] = model.classify([document], explain=True)
        parts.append(next((why.log_odds for why in (prediction.explanation or {}).values()), {}))
        model.learn([document])
    for title, left_out in (("everything", ""), ("without linear", "linear")):
        scores = [sum(share for part, share in shares.items() if part != left_out) for shares in parts]
        error = one_minus_roca_percent(scores, [message.is_spam for message in mail])
        print(f"  {title:26} 1-ROCA% {error:.3f}")


def grouped() -> None:
    for name in NAMES:
        corpus = corpora.load(name)
        by_label = sorted(corpus.train, key=lambda document: document.labels or [])
        shuffled = _through(corpus, random.Random(0).sample(by_label, len(by_label)), "learn")
        print(
            f"{name}: micro-F1 {shuffled:.3f} shuffled; grouped by label,"
            f" {_through(corpus, by_label, 'learn'):.3f}"
            f" through `learn` and {_through(corpus, by_label, 'send'):.3f} through `send` and a retrain",
            flush=True,
        )


def _through(corpus: Corpus, train: Sequence[Document], way: str) -> float:
    with TemporaryDirectory() as folder:
        settings = Settings(state=Path(folder, "state"))
        harness.command(settings, way, documents=train)
        if way == "send":
            harness.command(settings, "run", "--role=learner", "--until-idle")
            harness.command(settings, "retrain")
        return stored_quality(settings, corpus)[0].micro_f1


def corrections() -> None:
    """Each of 200 stories loses a label and gains another. Its copy lacks every twentieth word."""
    corpus = corpora.load(REUTERS)
    model, chance, held = learned(corpus.train), random.Random(0), 0
    chosen = chance.sample([document for document in corpus.test if document.labels], 200)
    for document in chosen:
        lost, *kept = model.classify([document])[0].labels or [None]
        gained = chance.choice([label for label in model.labels if label not in (lost, *kept)])
        model.learn([replace(document, labels=[*kept, gained])])
        text = " ".join(word for place, word in enumerate(document.text.split(), 1) if place % 20)
        labels = model.classify([Document(title=f"UPDATE {document.title}", text=text)])[0].labels
        held += gained in labels and lost not in labels
    print(f"{held} of {len(chosen)} edited copies got the corrected labels")


def new_label() -> None:
    corpus = corpora.load(REUTERS)
    for label in ("crude", "coffee"):
        about = [document for document in corpus.train if label in (document.labels or ())]
        others = [document for document in corpus.train if label not in (document.labels or ())]
        model, truth, found = learned(others[:4800]), label_matrix(corpus.test, [label])[:, 0], []
        for count, document in enumerate(about[:20], 1):
            model.learn([document, *others[4800 + count * TRICKLE :][:TRICKLE]])
            if count in (1, 3, 5, 10, 20):
                given = np.array([label in prediction.labels for prediction in model.classify(corpus.test)])
                found.append(f"{count}: {(given & truth).sum()} right, {(given & ~truth).sum()} wrong")
        print(
            f"{label}, on {truth.sum()} of {len(truth):,} test stories, by its examples so far.",
            "; ".join(found),
        )


def swap() -> None:
    """Half-way through, the two commonest labels swap meanings. There is no retrain after that."""

    def swapped(documents: Sequence[Document]) -> list[Document]:
        meanings = {"earn": "acq", "acq": "earn"}
        return [
            replace(d, labels=[meanings.get(label, label) for label in d.labels or ()]) for d in documents
        ]

    corpus = corpora.load(REUTERS)
    model, later, test = learned(corpus.train[:4800]), swapped(corpus.train[4800:]), swapped(corpus.test)
    found = [f"before: {quality(model, corpus.test).micro_f1:.3f}"]
    for start in range(0, 3200 + 1, TRICKLE):
        if start in (0, 100, 200, 400, 800, 1600, 3200):
            found.append(f"{start:,}: {quality(model, test).micro_f1:.3f}")
        model.learn(later[start : start + TRICKLE])
    print(f"Micro-F1, by documents since the swap. {'; '.join(found)}")


def bound() -> None:
    corpus = corpora.load(REUTERS)
    whole = learned(corpus.train, ModelSettings(pool_megabytes=None))
    quarter = learned(corpus.train, ModelSettings(pool_megabytes=whole.pool.size_bytes // 4 >> 20))
    for model in (whole, quarter):
        print(f"pool of {model.pool.size_bytes / 2**20:4.1f} MiB: {quality(model, corpus.test)}")


def dropped_tags() -> None:
    """4,000 examples, of which each tag is kept or dropped on the toss of a coin."""
    for name in (REUTERS, "20news"):
        corpus, chance = corpora.load(name), random.Random(0)
        whole = chance.sample(corpus.train, 4000)
        halved = [replace(d, labels=[tag for tag in d.labels or () if chance.random() < 0.5]) for d in whole]
        for title, documents in (("every tag", whole), ("half of the tags", halved)):
            print(f"  {name}, {title:16} {quality(learned(documents), corpus.test)}", flush=True)


def many_users() -> None:
    """Corrections about ever new senders, from one user or from 10,000, well past the model's bounds."""
    mail = [message.document() for message in random.Random(0).sample(load_mail(), 1000)]
    settings = ModelSettings(pool_megabytes=8, window_documents=5000, remembered_ids=10_000)
    for users in (1, 10_000):
        model, found = learned(mail, settings), []
        tracemalloc.start()
        for start in range(0, 40_000, len(mail)):
            model.learn(
                Document(
                    id=str(number),
                    source=f"user{number % users}",
                    title=message.title,
                    fields={"from": f"sender{number}@example.org"},
                    labels=message.labels,
                    correction=True,
                )
                for number, message in enumerate(mail, start)
            )
            if (count := start + len(mail)) % 10_000 == 0:
                found.append(f"{count:,}: {tracemalloc.get_traced_memory()[0] / 2**20:.1f}")
        tracemalloc.stop()
        print(
            f"  MiB allocated with {users:,} teaching, by corrections so far. {'; '.join(found)}", flush=True
        )


STUDIES: dict[str, Callable[[], None]] = {
    study.__name__: study
    for study in (
        ablation,
        mail_ablation,
        grouped,
        corrections,
        new_label,
        swap,
        bound,
        dropped_tags,
        many_users,
    )
}


@click.command(help=__doc__)
@click.argument("studies", nargs=-1, type=click.Choice(list(STUDIES)))
def main(studies: tuple[str, ...]) -> None:
    for name in studies or STUDIES:
        print(f"== {name}", flush=True)
        STUDIES[name]()


if __name__ == "__main__":
    main()
