"""Prototypes that minimise a regularised squared hinge loss, the direction of the paper's section 3.5.2.

The method is dual coordinate descent (Hsieh et al., 2008). One pass over a document serves a block
of labels, side by side in the processor's vector lanes.
"""

import numpy as np
from numpy.typing import NDArray

from expert_pool.experts.rocchio.vectors import Vectors
from expert_pool.experts.training_set import BLOCK
from expert_pool.kernels.compiler import tight_kernel
from expert_pool.kernels.intrinsics import add_row

PASSES = 5
COST = 1.0
START = -1.0  # The bias is pulled toward this, so that a rare label needs few negatives.
BIAS_VALUE = 0.3  # The bias is the weight of one more term, which every document has this much of.


def refine(
    vectors: Vectors, truth: NDArray[np.int8], seed: int
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The weights and biases of at most BLOCK labels."""
    labels = truth.shape[1]
    signs = np.zeros((len(truth), BLOCK), np.float32)
    signs[:, :labels] = truth
    weights, duals = np.zeros((vectors.term_count + 1, BLOCK), np.float32), np.zeros_like(signs)
    used, shuffle = np.flatnonzero(truth.any(1)), np.random.default_rng(seed).permutation
    for _ in range(PASSES):
        _descend(vectors, signs, shuffle(used), weights, duals, np.empty((1, BLOCK), np.float32))
    return weights[:-1, :labels], START + BIAS_VALUE * weights[-1, :labels]


@tight_kernel
def _descend(
    vectors: Vectors,
    signs: NDArray[np.float32],
    order: NDArray[np.int64],
    weights: NDArray[np.float32],
    duals: NDArray[np.float32],
    lanes: NDArray[np.float32],
) -> None:
    indptr, terms, values, bias = vectors
    ridge = np.float32(0.5 / COST)
    curvature = np.float32(1 + BIAS_VALUE**2) + ridge
    for document in order:
        for label in range(BLOCK):
            lanes[0, label] = START + BIAS_VALUE * weights[bias, label]
        for place in range(indptr[document], indptr[document + 1]):
            add_row(lanes, 0, weights, terms[place], values[place], BLOCK)
        moved = False
        for label in range(BLOCK):
            sign, dual = signs[document, label], duals[document, label]
            gradient = sign * lanes[0, label] - np.float32(1) + ridge * dual
            duals[document, label] = max(dual - gradient / curvature, np.float32(0)) * sign * sign
            lanes[0, label] = (duals[document, label] - dual) * sign
            moved |= lanes[0, label] != 0
        if moved:
            add_row(weights, bias, lanes, 0, np.float32(BIAS_VALUE), BLOCK)
            for place in range(indptr[document], indptr[document + 1]):
                add_row(weights, terms[place], lanes, 0, values[place], BLOCK)
