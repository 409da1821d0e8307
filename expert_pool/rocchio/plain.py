"""Rocchio's prototypes and their thresholds: section 2.3 of the paper."""

import numpy as np
from numpy.typing import NDArray

from expert_pool.rocchio.vectors import Vectors, weighted_sums

NEVER = 2.0  # A threshold that no cosine reaches.


def prototypes(vectors: Vectors, truth: NDArray[np.int8], beta: float, gamma: float) -> NDArray[np.float32]:
    """β times the mean positive less γ times the mean negative, clipped at zero, of unit length."""
    positive, negative = truth > 0, truth < 0
    factors = beta * positive / np.maximum(positive.sum(0), 1) - gamma * negative / np.maximum(
        negative.sum(0), 1
    )
    weights = weighted_sums(vectors, np.ascontiguousarray(factors, np.float32))
    np.maximum(weights, 0, out=weights)
    weights /= np.sqrt(np.einsum("tl,tl->l", weights, weights)) + 1e-12
    return weights


def thresholds_for_loss(
    scores: NDArray[np.float32], truth: NDArray[np.int8], loss_ratio: float
) -> NDArray[np.float32]:
    """Each label's cheapest threshold, where a miss costs `loss_ratio` false alarms."""
    thresholds = np.full(truth.shape[1], NEVER, np.float32)
    for label, (column, known) in enumerate(zip(scores.T, truth.T, strict=True)):
        positives = np.sort(column[(known > 0) & (column > 0)])
        if not len(positives):
            continue
        # Only a cut just under a positive can be best, so lower negatives need no sorting.
        negatives = column[known < 0]
        close = np.sort(negatives[negatives >= positives[0]])
        misses, false_alarms = positives.searchsorted(positives), len(close) - close.searchsorted(positives)
        losses = loss_ratio * misses + false_alarms
        if losses.min() < loss_ratio * len(positives):
            lowest_kept = positives[losses.argmin()]
            thresholds[label] = (
                lowest_kept + column[(known != 0) & (column < lowest_kept)].max(initial=0)
            ) / 2
    return thresholds
