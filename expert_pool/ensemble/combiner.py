"""The combiner at work: a weighted sum of each label's signals, which goes on learning between retrains.

A label's weights start as the version fitted them. As the version ages they shrink toward the prior weights,
which rest on the online experts alone. How far is learned by gradient descent on the log loss.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from expert_pool.examples.truth import NOT_JUDGED, Truth
from expert_pool.experts.interface import Floats
from expert_pool.kernels.compiler import inline, tight_kernel

# A row of signals: the row that it is the lead of or else -1, and its role.
WEIGHED, CEILING, OVERRIDE = range(3)
ROW = np.dtype([("lead_of", np.int32), ("role", np.int32)], align=True)
LEARNING_RATE = 0.04
MOST_GRADIENT = 5.0  # So that a few odd labels cannot turn the model.
SURE = 4.0  # A verdict that was right by these log-odds has too little to teach.


class Combiner(NamedTuple):
    """A label's weights are `fitted + shrinkage * to_prior`: one for each row, a baseline and two bends."""

    rows: NDArray[Any]
    fitted: Floats  # `[weight, column]`
    to_prior: Floats
    shrinkage: Floats  # By column, from 0 to 1.
    weights: Floats
    knees: tuple[float, float]  # The sums at which the bends begin.
    rivals: NDArray[np.int64]  # The columns that leads are measured against.
    learners: NDArray[np.int64]  # The columns that the version has weights for.
    tagged_share: float = 1.0


def sigmoid(log_odds: NDArray[np.floating]) -> NDArray[np.floating]:
    return np.exp(-np.logaddexp(0, -log_odds))


@tight_kernel
def combine(combiner: Combiner, signals: Floats, log_odds: Floats) -> None:
    """Fill in the leads of `signals[row, document, column]`, and `log_odds[document, column]`."""
    for document in range(len(log_odds)):
        _combine(combiner, combiner.rivals, signals, document, log_odds[document])
        _bound(combiner, signals, document, log_odds[document])


@tight_kernel
def combine_and_learn(
    combiner: Combiner, signals: Floats, log_odds: Floats, label_counts: NDArray[np.int64], truth: Truth
) -> None:
    """The same, where each document had only `label_counts` columns. It learns from any `truth`."""
    rows, fitted, to_prior, shrinkage, weights = combiner[:5]
    for document in range(len(log_odds)):
        rivals = combiner.rivals
        while len(rivals) and rivals[-1] >= label_counts[document]:
            rivals = rivals[:-1]
        _combine(combiner, rivals, signals, document, log_odds[document])
        for column in combiner.learners[: len(combiner.learners) if len(truth) else 0]:
            sign = truth[document, column]
            if (sign != NOT_JUDGED) & (sign * log_odds[document, column] < SURE):
                gradient = to_prior[len(signals), column]
                for row in range(len(signals)):
                    if rows[row]["role"] == WEIGHED:
                        gradient += to_prior[row, column] * signals[row, document, column]
                error = sign / (1 + math.exp(sign * log_odds[document, column]))
                if sign < 0:  # Where tags are often left out, a missing one says little.
                    error *= combiner.tagged_share * (1 + error) / (1 + combiner.tagged_share * error + 1e-9)
                step = LEARNING_RATE * error * min(max(gradient, -MOST_GRADIENT), MOST_GRADIENT)
                shrinkage[column] = min(max(shrinkage[column] + step, 0), 1)
                for row in range(len(weights)):
                    weights[row, column] = fitted[row, column] + shrinkage[column] * to_prior[row, column]
        _bound(combiner, signals, document, log_odds[document])


@inline
def _combine(
    combiner: Combiner, rivals: NDArray[np.int64], signals: Floats, document: int, sums: Floats
) -> None:
    rows, weights, zero = combiner.rows, combiner.weights, np.float32(0)
    baseline, lower, higher = weights[len(rows)], weights[len(rows) + 1], weights[len(rows) + 2]
    for column in range(len(sums)):
        sums[column] = baseline[column]
    for row in range(len(rows)):
        values, weight = signals[row, document], weights[row]
        if rows[row]["lead_of"] >= 0:
            _fill_leads(signals[rows[row]["lead_of"], document], rivals, values)
        for column in range(len(sums) if rows[row]["role"] == WEIGHED else 0):
            sums[column] += values[column] * weight[column]
    low, high = np.float32(combiner.knees[0]), np.float32(combiner.knees[1])
    for column in range(len(sums)):
        total = sums[column]
        sums[column] += lower[column] * max(total - low, zero) + higher[column] * max(total - high, zero)


@inline
def _bound(combiner: Combiner, signals: Floats, document: int, sums: Floats) -> None:
    """Where tags are often left out, untagged documents say too little to set a ceiling."""
    rows = combiner.rows
    for row in range(len(rows)):
        bounds, zero = signals[row, document], np.float32(0)
        for column in range(len(sums) if rows[row]["role"] == CEILING and combiner.tagged_share == 1 else 0):
            sums[column] = min(sums[column], bounds[column])
        for column in range(len(sums) if rows[row]["role"] == OVERRIDE else 0):
            bound, total = bounds[column], sums[column]
            holds = (bound > zero) & (total < bound) | (bound < zero) & (total > bound)
            sums[column] = bound if holds else total


@inline
def _fill_leads(scores: Floats, rivals: NDArray[np.int64], leads: Floats) -> None:
    """How far each label is ahead of the best other, or behind it. With no rival, it is ahead of zero."""
    leader, best, second = 0, np.float32(-np.inf), np.float32(-np.inf)
    for column in rivals:
        score = scores[np.uint64(column)]
        if score > second:
            leader, best, second = column if score > best else leader, max(best, score), min(best, score)
    for column in range(len(scores)):
        leads[column] = scores[column] - best
    if len(rivals):
        leads[leader] = best - second if len(rivals) > 1 else best
