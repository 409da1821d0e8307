"""The paper's measures of quality. Matrices have a row for each document and a column for each label."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from expert_pool.records import Document

Mask = NDArray[np.bool_]
Scores = NDArray[np.floating[Any]]
Curve = list[tuple[float, float]]  # (recall, precision) at falling thresholds.


class Counts(NamedTuple):
    """Decisions on one label or, added up, the micro-average of many. A ratio of nothing is zero."""

    true_positives: int
    false_positives: int
    false_negatives: int

    @property
    def errors(self) -> int:
        return self.false_positives + self.false_negatives

    @property
    def precision(self) -> float:
        return self.true_positives / max(self.true_positives + self.false_positives, 1)

    @property
    def recall(self) -> float:
        return self.true_positives / max(self.true_positives + self.false_negatives, 1)

    @property
    def f1(self) -> float:
        return 2 * self.true_positives / max(2 * self.true_positives + self.errors, 1)


def label_matrix(documents: Sequence[Document], labels: Sequence[str]) -> Mask:
    """Which of `labels` each document has. Its other labels are left out."""
    columns = {label: column for column, label in enumerate(labels)}
    matrix = np.zeros((len(documents), len(labels)), np.bool_)
    for row, document in enumerate(documents):
        for label in columns.keys() & (document.labels or ()):
            matrix[row, columns[label]] = True
    return matrix


def counts_by_label(predicted: Mask, truth: Mask) -> list[Counts]:
    hits = np.count_nonzero(predicted & truth, axis=0)
    table = (hits, np.count_nonzero(predicted, axis=0) - hits, np.count_nonzero(truth, axis=0) - hits)
    return [Counts(*row) for row in np.column_stack(table).tolist()]


def micro_average(counts: Sequence[Counts]) -> Counts:
    return Counts(*map(sum, zip(Counts(0, 0, 0), *counts, strict=True)))


def macro_f1(counts: Sequence[Counts]) -> float:
    return sum(label.f1 for label in counts) / max(len(counts), 1)


def break_even(scores: Scores, truth: Mask) -> float:
    """Precision where it equals recall: at the threshold that passes as many scores as are true.

    Of whole matrices it is the micro-average. Scores tied at the threshold pass in equal part.
    """
    scores, truth = scores.ravel(), truth.ravel()
    wanted = np.count_nonzero(truth)
    if wanted == 0:
        return 0.0
    threshold = np.partition(scores, -wanted)[-wanted]
    above, tied = scores > threshold, scores == threshold
    hits = np.count_nonzero(truth[above]) + (wanted - np.count_nonzero(above)) * truth[tied].mean()
    return float(hits / wanted)


def interpolated_break_even(sweep: Sequence[Counts]) -> float | None:
    """The break-even point of a learner trained once for each of several loss ratios (section 3.3.1).

    It lies on the line between the two runs either side of it. None if all are on one side.
    """
    runs = sorted((run.recall - run.precision, run.recall) for run in sweep if run.true_positives)
    for (gap, recall), (next_gap, next_recall) in pairwise(runs):
        if gap <= 0 <= next_gap:
            return recall + (next_recall - recall) * gap / (gap - next_gap) if gap else recall
    return None


def precision_recall_curve(scores: Scores, truth: Mask, points: int = 200) -> Curve:
    """At most `points` points, evenly spread in recall. Tied scores pass in equal part, as for break-even."""
    true, false = np.sort(-scores[truth]), np.sort(-scores[~truth])  # Highest first.
    hits = np.linspace(1, len(true), min(points, len(true))).round().astype(np.intp)
    thresholds = true[hits - 1]
    true_above, true_through = true.searchsorted(thresholds), true.searchsorted(thresholds, "right")
    false_above, false_through = false.searchsorted(thresholds), false.searchsorted(thresholds, "right")
    alarms = false_above + (false_through - false_above) * (hits - true_above) / (true_through - true_above)
    return list(zip((hits / len(true)).tolist(), (hits / (hits + alarms)).tolist(), strict=True))


def paired_t_test(first: Sequence[int], second: Sequence[int]) -> tuple[float, float] | None:
    """The paper's test of two learners' errors, paired by label: `t`, and its two-tailed `p`.

    `t` is positive if the first errs less. With one label, or the same difference on all, there is no answer.
    """
    differences = np.subtract(second, first)
    if len(np.unique(differences)) < 2:
        return None
    t = float(differences.mean() / differences.std(ddof=1)) * math.sqrt(len(differences))
    return t, _two_tailed(t, len(differences) - 1)


def _two_tailed(t: float, freedom: int) -> float:
    """Student's distribution is a finite series for whole degrees of freedom, which spares us SciPy."""
    angle = math.atan(abs(t) / math.sqrt(freedom))
    odd = freedom % 2
    series, term = 0.0, math.sin(angle) * math.cos(angle) ** odd
    for step in range(1 + odd, freedom, 2):
        series += term
        term *= math.cos(angle) ** 2 * step / (step + 1)
    return max(1 - (2 / math.pi * (angle + series) if odd else series), 0.0)
