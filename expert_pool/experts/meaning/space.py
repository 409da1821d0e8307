"""The space that documents are compared in: the pretrained vector and the stream's, side by side."""

import time
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from expert_pool.experts.meaning.encoder import Encoder
from expert_pool.experts.meaning.stream import Stream, StreamVectors, learn_vectors
from expert_pool.experts.meaning.table import Table
from expert_pool.features.featurizer import Features, Featurizer
from expert_pool.features.limits import Text
from expert_pool.kernels.compiler import inline, tight_kernel
from expert_pool.settings import TABLE, ModelSettings

Vectors = NDArray[np.float32]

_MEASURED = 2000  # Unlabelled documents are enough for a mean and a covariance.
_EVEN_WORDS = 30  # In documents of this many distinct words, the stream has a quarter of the space.
_NEARLY_ALL = 0.85  # Its share where the encoder does not know the script.
_DOUBT_OF_MEAN = 5  # As if there were also this many documents at the origin.


class Background(Struct):
    """All that is kept of unlabelled documents. It passes from each version to the next."""

    documents: int
    studied_at: float
    stream: StreamVectors | None
    stream_share: float
    fingerprint: str  # Of the encoder that the next two were measured with.
    mean: np.ndarray
    covariance: np.ndarray


@lru_cache(2)
def load_encoder(name: str) -> Table | Encoder:
    return Table() if name == TABLE else Encoder(name)


class Space:
    def __init__(self, encoder: str, stream: StreamVectors | None = None, stream_share: float = 0) -> None:
        self.encoder = load_encoder(encoder)
        self._stream = Stream(stream) if stream else None
        self.stream_share = stream_share if stream else 0.0
        self.pretrained = self.encoder.dimensions  # The first dimensions are the encoder's.
        self.dimensions = self.pretrained + (self._stream.dimensions if self._stream else 0)

    def encode(self, features: Features) -> Vectors:
        """Each of the two parts has length one, or is zero if none of the words is known."""
        vectors = self.encoder.encode(features)
        if self._stream:
            vectors = np.hstack([vectors, self._stream.encode(features)])
        _scale_parts(vectors, self.pretrained, 1.0, 1.0)
        return vectors

    def encode_all(self, documents: Sequence[Text], settings: ModelSettings) -> Vectors:
        vectors = np.empty((len(documents), self.dimensions), np.float32)
        for part, features in Featurizer(settings).batches(documents):
            vectors[part] = self.encode(features)
        return vectors

    def centred(self, vectors: Vectors, mean: Vectors) -> Vectors:
        """What sets each document apart from the usual one, with length one at most."""
        centred = vectors - mean
        _scale_parts(centred, self.pretrained, (1 - self.stream_share) ** 0.5, self.stream_share**0.5)
        return centred


def mean_of(vectors: Vectors) -> Vectors:
    return vectors.sum(0) / np.float32(len(vectors) + _DOUBT_OF_MEAN)


def covariance_of(centred: Vectors, space: Space) -> Vectors:
    """Drawn toward an even spread, which is all that can be assumed with no documents."""
    even, doubt = np.eye(space.dimensions, dtype=np.float32) * (1.5 / space.pretrained), 50
    return (centred.T @ centred + doubt * even) / (len(centred) + doubt)


def study(documents: Sequence[Text], settings: ModelSettings) -> Background:
    """Short documents share too few words for the stream's vectors to say much, so there they count less."""
    stream, words = learn_vectors(documents, settings)
    is_suited = load_encoder(settings.encoder).suits(documents)
    space = Space(
        settings.encoder, stream, (words / (words + _EVEN_WORDS)) ** 2 if is_suited else _NEARLY_ALL
    )
    vectors = space.encode_all(documents[:: -(-len(documents) // _MEASURED)], settings)
    mean = mean_of(vectors)
    covariance = covariance_of(space.centred(vectors, mean), space)
    return Background(
        len(documents), time.time(), stream, space.stream_share, space.encoder.fingerprint, mean, covariance
    )


@tight_kernel
def _scale_parts(vectors: Vectors, split: int, first_length: float, second_length: float) -> None:
    for document in range(len(vectors)):
        _scale(vectors[document, :split], first_length)
        _scale(vectors[document, split:], second_length)


@inline
def _scale(vector: Vectors, length: float) -> None:
    a = b = c = d = np.float32(0)  # Four sums, so that each addition need not wait for the last.
    quarter = len(vector) // 4
    for at in range(quarter):
        a, b = a + vector[at] ** 2, b + vector[at + quarter] ** 2
        c, d = c + vector[at + 2 * quarter] ** 2, d + vector[at + 3 * quarter] ** 2
    for at in range(4 * quarter, len(vector)):
        a += vector[at] ** 2
    factor = np.float32(length / max(np.sqrt(a + b + c + d), 1e-9))
    for at in range(len(vector)):
        vector[at] *= factor
