"""Word vectors learned from unlabelled documents, in any language: latent semantic analysis.

Words that occur in the same documents get similar vectors. Only the words' hashes are kept.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from expert_pool.experts.meaning.rows import Rows, add_vector, quantized
from expert_pool.experts.rocchio.vectors import Vectors, inverse_frequencies, similarities, weighted_sums
from expert_pool.features.featurizer import Features
from expert_pool.features.limits import Text
from expert_pool.features.phrases import TAGGED, WHOLE_WORD
from expert_pool.features.terms import TermMatrix
from expert_pool.kernels.compiler import tight_kernel
from expert_pool.kernels.hash_table import find
from expert_pool.settings import ModelSettings

DIMENSIONS = 128
_MOST_WORDS = 20_000
_LEAST_DOCUMENTS = 3  # A rarer word has no usual company.
_SPARE_DIMENSIONS, _ROUNDS = 32, 3


class StreamVectors(Struct):
    keys: np.ndarray
    scales: np.ndarray
    values: np.ndarray


class Stream:
    def __init__(self, vectors: StreamVectors) -> None:
        self._rows, self.dimensions = Rows.of(vectors.keys, vectors.scales, vectors.values), DIMENSIONS

    def encode(self, features: Features) -> NDArray[np.float32]:
        vectors = np.zeros((len(features.starts) - 1, DIMENSIONS), np.float32)
        _add_words(self._rows, features.starts, features.phrases, vectors)
        return vectors


def learn_vectors(documents: Sequence[Text], settings: ModelSettings) -> tuple[StreamVectors | None, float]:
    """A truncated SVD of tf-idf, by subspace iteration, and the mean number of its words in a document.

    None if there are too few documents or words.
    """
    matrix = TermMatrix.of(documents, settings)
    frequencies = matrix.frequencies() * (matrix.is_word & ~matrix.is_title)
    kept = frequencies >= _LEAST_DOCUMENTS
    kept[(-frequencies).argsort(kind="stable")[_MOST_WORDS:]] = False
    width = DIMENSIONS + _SPARE_DIMENSIONS
    if min(kept.sum(), len(documents)) < width:
        return None, 0.0
    matrix, idf = matrix.with_terms(kept), inverse_frequencies(frequencies[kept], len(documents))
    rows = np.arange(len(documents), dtype=np.int32).repeat(np.diff(matrix.indptr))
    weights = np.sqrt(matrix.counts, dtype=np.float32) * idf[matrix.terms]
    weights /= np.sqrt(np.bincount(rows, weights**2))[rows]
    weighted = Vectors(matrix.indptr, matrix.terms, weights, len(idf))

    basis = np.random.default_rng(settings.seed).standard_normal((len(idf), width), np.float32)
    for _ in range(_ROUNDS):
        basis = weighted_sums(weighted, _orthonormal(similarities(weighted, basis)))
    vectors = np.ascontiguousarray(_orthonormal(basis)[:, -DIMENSIONS:] * idf[:, None])
    return StreamVectors(matrix.keys, *quantized(vectors)), len(rows) / len(documents)


def _orthonormal(columns: NDArray[np.float32]) -> NDArray[np.float32]:
    """The left singular vectors, strongest last. Those that are only rounding error become zero."""
    squares, directions = np.linalg.eigh((columns.T @ columns).astype(np.float64))
    scales = np.where(squares > squares[-1] * 1e-6, squares, np.inf) ** -0.5
    return columns @ (directions * scales).astype(np.float32)


@tight_kernel
def _add_words(
    rows: Rows, starts: NDArray[np.int64], phrases: NDArray[Any], vectors: NDArray[np.float32]
) -> None:
    for document in range(len(vectors)):
        for phrase in phrases[starts[document] : starts[document + 1]]:
            if phrase["roles"] & (WHOLE_WORD | TAGGED) == WHOLE_WORD:
                place = find(rows.slots, phrase["key"])
                if rows.slots[place]["key"]:
                    add_vector(vectors[document], rows, place, np.sqrt(np.float32(phrase["count"])))
