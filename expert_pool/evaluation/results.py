"""What an evaluation found, in the shape of `evaluate --json`."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Literal

import numpy as np
from msgspec import Struct

from expert_pool.evaluation import metrics
from expert_pool.evaluation.metrics import Curve, Mask, Scores

LABELS_WITH_CURVES = 6

Mode = Literal["split", "online"]


class LabelResult(Struct):
    errors: int
    true_positives: int
    false_positives: int
    false_negatives: int
    precision: float
    recall: float
    f1: float
    break_even: float
    curve: Curve  # Empty but for the labels with most test documents.


class LearnerResult(Struct):
    errors: int
    precision: float
    recall: float
    micro_f1: float
    macro_f1: float
    break_even: float
    curve: Curve
    labels: dict[str, LabelResult]


class Frequency(Struct):
    train: int
    test: int


class Comparison(Struct):
    """A paired t-test over labels. `t` and `p` are None where it is undefined."""

    better: str
    worse: str
    errors_avoided: int
    t: float | None
    p: float | None


class CurvePoint(Struct):
    """The combined verdict of a model that learned this many documents."""

    train_documents: int
    micro_f1: float
    break_even: float


class Evaluation(Struct):
    mode: Mode
    train_documents: int
    test_documents: int
    learners: dict[str, LearnerResult]
    comparisons: list[Comparison]
    labels: dict[str, Frequency]
    notes: list[str]
    learning_curve: list[CurvePoint] = []

    @property
    def description(self) -> str:
        size = f"Labels: {len(self.labels):,}."
        if self.mode == "online":
            return f"Documents scored and then learned: {self.test_documents:,}. {size}"
        return f"Documents learned: {self.train_documents:,}. Tested: {self.test_documents:,}. {size}"


def measure(scores: Scores, predicted: Mask, truth: Mask, labels: Mapping[str, Frequency]) -> LearnerResult:
    """`labels` are in the order of the columns. Every error counts; macro-F1 is over the shared labels."""
    counts = dict(zip(labels, metrics.counts_by_label(predicted, truth), strict=True))
    total = metrics.micro_average(list(counts.values()))

    def measure_label(column: int, label: str) -> LabelResult:
        own, ranking = counts[label], (scores[:, column], truth[:, column])
        curve = metrics.precision_recall_curve(*ranking, points=50) if column < LABELS_WITH_CURVES else []
        break_even = metrics.break_even(*ranking)
        return LabelResult(own.errors, *own, own.precision, own.recall, own.f1, break_even, curve)

    return LearnerResult(
        errors=total.errors,
        precision=total.precision,
        recall=total.recall,
        micro_f1=total.f1,
        macro_f1=metrics.macro_f1([counts[label] for label in _shared(labels)]),
        break_even=metrics.break_even(scores, truth),
        curve=metrics.precision_recall_curve(scores, truth),
        labels={label: measure_label(column, label) for column, label in enumerate(labels)},
    )


def compare(learners: Mapping[str, LearnerResult], labels: Mapping[str, Frequency]) -> list[Comparison]:
    errors = {name: [own.labels[label].errors for label in _shared(labels)] for name, own in learners.items()}
    comparisons = []
    for better, worse in combinations(sorted(learners, key=lambda name: learners[name].errors), 2):
        t, p = metrics.paired_t_test(errors[better], errors[worse]) or (None, None)
        comparisons.append(Comparison(better, worse, learners[worse].errors - learners[better].errors, t, p))
    return comparisons


def cumulative_edge(evaluation: Evaluation, learner: str, baseline: str) -> list[tuple[int, int]]:
    """Figure 6: at each training frequency, the errors avoided on all labels that are no more frequent."""
    ours, theirs = evaluation.learners[learner].labels, evaluation.learners[baseline].labels
    rising = sorted((count.train, label) for label, count in evaluation.labels.items() if count.train)
    edges = np.cumsum([theirs[label].errors - ours[label].errors for _, label in rising]).tolist()
    return list({frequency: edge for (frequency, _), edge in zip(rising, edges, strict=True)}.items())


def _shared(labels: Mapping[str, Frequency]) -> Sequence[str]:
    return [label for label, frequency in labels.items() if frequency.train and frequency.test]
