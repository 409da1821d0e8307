"""Cohen and Singer's Table VIII from the Reuters-21578 archive, and their Table III on public headlines."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import click
import numpy as np
from msgspec.structs import replace

from benchmarks import corpora
from benchmarks.corpora import Corpus
from benchmarks.rule_learning import counts_of, index_of, words_of
from expert_pool import Classifier, DeclareLabel, Document, ModelSettings
from expert_pool.evaluation import metrics
from expert_pool.evaluation.experiment import evaluate_split
from expert_pool.evaluation.metrics import Counts, Scores
from expert_pool.experts.ripper.learner import learn_rules
from expert_pool.experts.rocchio import plain, vectors
from worker.cli.output import print_table

SEEDS = 5  # RIPPER's break-even moves by about .003 from one to the next.
HEADLINE_LABELS = 9  # As many as in Table III.
_LOSS_RATIO_STEP = 2**0.5
_LABELS_AT_ONCE = 30  # The paper's pool has a pair of weights for every phrase and label.


def experts_scores(corpus: Corpus, phrase_words: int, learns_on: bool = False) -> Scores:
    scores, labels = [], corpus.labels
    for start in range(0, len(labels), _LABELS_AT_ONCE):
        model = Classifier(ModelSettings.of_preset("paper", phrase_words=phrase_words))
        some = labels[start : start + _LABELS_AT_ONCE]
        model.learn(_training_records(corpus, some))
        # One story is empty, and the model refuses those.
        tested = [document if document.has_text else Document(text=".") for document in corpus.test]
        rows = []
        for part in ([one] for one in _with_labels(tested, some)) if learns_on else [tested]:
            rows.append(model.scores(part, "sleeping-experts"))
            model.learn(part if learns_on else [])
        scores.append(np.vstack(rows))
    return np.hstack(scores)


def experts(corpus: Corpus, phrase_words: int, learns_on: bool = False) -> float:
    """With `learns_on`, each test story is learned once it has been scored, as the paper says it was not."""
    scores = experts_scores(corpus, phrase_words, learns_on)
    return metrics.break_even(scores, metrics.label_matrix(corpus.test, corpus.labels))


def ripper(corpus: Corpus, negative_tests: bool = False, headlines: bool = False) -> float:
    matrix, size = words_of(corpus, headlines), len(corpus.train)
    train, test = index_of(matrix, 0, size), index_of(matrix, size, matrix.document_count)
    truths = metrics.label_matrix(corpus.train + corpus.test, corpus.labels).T.copy()

    def run(loss_ratio: float) -> list[Counts]:
        learn = partial(learn_rules, train, loss_ratio=loss_ratio, negative_tests=negative_tests)
        return [
            counts_of(learn(truth[:size], seed=seed), test, truth[size:])
            for truth in truths
            for seed in range(SEEDS)
        ]

    return swept_break_even(run)


def rocchio(corpus: Corpus) -> float:
    matrix, size, settings = words_of(corpus), len(corpus.train), ModelSettings.of_preset("paper")
    truth = metrics.label_matrix(corpus.train + corpus.test, corpus.labels)
    in_training = np.arange(len(truth)) < size
    known = (np.where(truth, 1, -1) * in_training[:, None]).astype(np.int8)
    documents = vectors.tf_idf(matrix, vectors.inverse_frequencies(matrix.frequencies(in_training), size))
    prototypes, _ = plain.prototypes(
        documents, plain.shares(known, settings.rocchio_beta, settings.rocchio_gamma)
    )
    scores = vectors.similarities(documents, prototypes)

    def run(loss_ratio: float) -> list[Counts]:
        return metrics.counts_by_label(
            scores[size:] > plain.thresholds_for_loss(scores, known, loss_ratio), truth[size:]
        )

    return swept_break_even(run)


def swept_break_even(run: Callable[[float], list[Counts]]) -> float:
    """Move the loss ratio from 1 until precision and recall change places, and interpolate."""
    sweep, loss_ratio = [], 1.0
    while (break_even := metrics.interpolated_break_even(sweep)) is None:
        if len(sweep) > 20:
            raise RuntimeError("precision and recall do not meet")
        sweep.append(metrics.micro_average(run(loss_ratio)))
        loss_ratio *= _LOSS_RATIO_STEP ** (1 if sweep[-1].precision > sweep[-1].recall else -1)
    return break_even


# Each row, how it is measured, and the paper's figures for ModApte and ModLewis.
TABLE_VIII: dict[str, tuple[Callable[[Corpus], float], tuple[float | None, float | None]]] = {
    "Experts, three words": (partial(experts, phrase_words=3), (0.827, 0.769)),
    "Experts, two words": (partial(experts, phrase_words=2), (0.823, 0.753)),
    "RIPPER, negative tests": (partial(ripper, negative_tests=True), (0.820, 0.696)),
    "RIPPER": (ripper, (0.819, 0.689)),
    "Experts, one word": (partial(experts, phrase_words=1), (0.798, 0.677)),
    "Rocchio": (rocchio, (0.776, 0.668)),
    "RIPPER, headlines (section 3.3.2)": (partial(ripper, headlines=True), (None, None)),
    "Experts, two words, learning on": (partial(experts, phrase_words=2, learns_on=True), (None, None)),
}


def print_table_viii(splits: Sequence[Corpus]) -> None:
    rows = []
    for name, (measure, published) in TABLE_VIII.items():
        row: list[object] = [name]
        for corpus, theirs in zip(splits, published, strict=True):
            ours = measure(corpus)
            row += [ours, theirs, theirs and round(ours, 3) - theirs]
        rows.append(row)
    print("Table VIII: micro-averaged break-even on Reuters-21578")
    print_table(["Learner", "ModApte", "paper", "difference", "ModLewis", "paper", "difference"], rows)


def print_table_iii(corpus: Corpus) -> None:
    titles = Corpus(corpus.name, _titles(corpus.train), _titles(corpus.test))
    frequencies = Counter(label for document in titles.train for label in document.labels or ())
    labels = sorted(label for label, _ in frequencies.most_common(HEADLINE_LABELS))
    one_word, four_words = (
        evaluate_split(
            Classifier(ModelSettings.of_preset("paper", phrase_words=phrase_words)),
            _training_records(titles, labels),
            _with_labels(titles.test, labels),
        ).learners
        for phrase_words in (1, 4)
    )
    learners = {
        "Rocchio": one_word["rocchio"],
        "RIPPER": one_word["ripper"],
        "Four-word experts": four_words["sleeping-experts"],
        "One-word experts": one_word["sleeping-experts"],
    }
    errors = np.array([[result.labels[label].errors for label in labels] for result in learners.values()])
    tests = [metrics.paired_t_test(ours, errors[0]) or (None, None) for ours in errors]
    rows = [[label, *counts] for label, counts in zip(labels, errors.T.tolist(), strict=True)]
    rows.append(["Average", *errors.mean(axis=1).tolist()])
    rows.append(["Macro-F1", *(result.macro_f1 for result in learners.values())])
    rows += [["t against Rocchio", *(t for t, _ in tests)], ["p", *(p for _, p in tests)]]
    print(f"\nTable III on the titles of {corpus.name}: errors on its commonest labels")
    print_table(["Label", *learners], rows)


def _titles(documents: Sequence[Document]) -> list[Document]:
    """As the only text, so that they are not an attribute of their own as well."""
    return [replace(d, title="", text=d.title) for d in documents if d.title]


def _with_labels(documents: Sequence[Document], labels: Sequence[str]) -> list[Document]:
    return [replace(d, labels=[label for label in d.labels or () if label in labels]) for d in documents]


def _training_records(corpus: Corpus, labels: Sequence[str]) -> list[DeclareLabel | Document]:
    """Figure 3 knows every label from the start."""
    return [*map(DeclareLabel, labels), *_with_labels(corpus.train, labels)]


@click.command(help=__doc__)
@click.option(
    "--reuters",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The public archive, such as reuters21578.tar.gz. By default the one among the corpora.",
)
def main(reuters: Path | None) -> None:
    modapte, modlewis = corpora.read_reuters(reuters or corpora.path_of(corpora.REUTERS_ARCHIVE)).values()
    print_table_viii([modapte, modlewis])
    print_table_iii(modapte)
    print_table_iii(corpora.load("cooking"))


if __name__ == "__main__":
    main()
