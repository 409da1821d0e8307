"""Documents as sparse tf-idf vectors of unit length."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from expert_pool.features.terms import TermMatrix
from expert_pool.kernels.compiler import inline, kernel

_PAIR_WEIGHT = 0.6  # A pair repeats much of what its words say.
_DAMPED = 1 + np.log(np.maximum(np.arange(64), 1), dtype=np.float32)


class Vectors(NamedTuple):
    indptr: NDArray[np.int64]
    terms: NDArray[np.int32]
    values: NDArray[np.float32]
    term_count: int


def inverse_frequencies(frequencies: NDArray[np.int64], documents: int) -> NDArray[np.float32]:
    """Zero for a term that no document has, and just above it for one that all have."""
    return (np.log((documents + 1) / np.maximum(frequencies, 1)) * (frequencies > 0)).astype(np.float32)


def tf_idf(matrix: TermMatrix, idf: NDArray[np.float32]) -> Vectors:
    """The paper divides by the sum of the weights. Its figures need the Euclidean length, used here."""
    return Vectors(
        matrix.indptr, matrix.terms, _values(matrix.indptr, matrix.terms, matrix.counts, idf), len(idf)
    )


def weighted_terms(matrix: TermMatrix, use: NDArray[np.bool_]) -> tuple[Vectors, NDArray[np.float32]]:
    """The vectors, and each term's weight, going by the documents in `use`."""
    frequencies = matrix.frequencies(use)
    weighting = np.where(matrix.is_word, 1, _PAIR_WEIGHT * (frequencies > 1)).astype(np.float32)
    idf = inverse_frequencies(frequencies, int(use.sum())) * weighting
    return tf_idf(matrix, idf), idf


@inline
def damped(count: int) -> np.float32:
    """1 + log(count)."""
    return _DAMPED[count] if count < len(_DAMPED) else np.float32(1 + math.log(count))


@kernel
def _values(
    indptr: NDArray[np.int64], terms: NDArray[np.int32], counts: NDArray[np.uint16], idf: NDArray[np.float32]
) -> NDArray[np.float32]:
    values = np.empty(len(terms), np.float32)
    for document in range(len(indptr) - 1):
        squares = 1e-12
        for place in range(indptr[document], indptr[document + 1]):
            values[place] = damped(counts[place]) * idf[terms[place]]
            squares += values[place] ** 2
        for place in range(indptr[document], indptr[document + 1]):
            values[place] /= math.sqrt(squares)
    return values


@kernel
def similarities(vectors: Vectors, weights: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each document's dot product with each column of `weights`."""
    indptr, terms, values, _ = vectors
    products = np.zeros((len(indptr) - 1, weights.shape[1]), np.float32)
    for document in range(len(indptr) - 1):
        for place in range(indptr[document], indptr[document + 1]):
            term, value = terms[place], values[place]
            for label in range(weights.shape[1]):
                products[document, label] += value * weights[term, label]
    return products


@kernel
def weighted_sums(vectors: Vectors, factors: NDArray[np.float32]) -> NDArray[np.float32]:
    """The documents added up, once for each column of `factors`."""
    indptr, terms, values, term_count = vectors
    sums = np.zeros((term_count, factors.shape[1]), np.float32)
    for document in range(len(indptr) - 1):
        for place in range(indptr[document], indptr[document + 1]):
            term, value = terms[place], values[place]
            for label in range(factors.shape[1]):
                sums[term, label] += value * factors[document, label]
    return sums
