"""Rocchio's prototypes and their thresholds: section 2.3 of the paper."""

import numpy as np
from numpy.typing import NDArray

from expert_pool.examples.truth import NO, YES, Truth
from expert_pool.experts.rocchio.vectors import Vectors, weighted_sums
from expert_pool.kernels.compiler import kernel

NEVER = 2.0  # A threshold that no cosine reaches.


def shares(truth: Truth, beta: float, gamma: float) -> NDArray[np.float32]:
    """Each document's part in each prototype: β times the mean positive, less γ times the mean negative."""
    yes, no = truth == YES, truth == NO
    return (beta * yes / np.maximum(yes.sum(0), 1) - gamma * no / np.maximum(no.sum(0), 1)).astype(
        np.float32, order="C"
    )


def prototypes(
    vectors: Vectors, shares: NDArray[np.float32], power: float = 1.0
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Clipped at zero, raised to a power, and of unit length. Also returns what each was divided by."""
    weights = weighted_sums(vectors, shares)
    np.maximum(weights, 0, out=weights)
    np.power(weights, power, out=weights, where=weights > 0)
    lengths = np.sqrt(np.einsum("tl,tl->l", weights, weights)) + np.float32(1e-12)
    weights /= lengths
    return weights, lengths


@kernel
def leave_one_out(
    vectors: Vectors,
    weights: NDArray[np.float32],
    shares: NDArray[np.float32],
    power: float,
    scores: NDArray[np.float32],
) -> None:
    """Score each positive without its own share in the prototype, which flatters it. Shares are as scaled."""
    indptr, terms, values, _ = vectors
    for document, label in zip(*(shares > 0).nonzero()):  # noqa: B905
        scores[document, label] = 0
        for place in range(indptr[document], indptr[document + 1]):
            others = weights[terms[place], label] ** (1 / power) - shares[document, label] * values[place]
            scores[document, label] += values[place] * max(others, 0) ** power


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
