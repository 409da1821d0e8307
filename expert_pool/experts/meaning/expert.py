"""Meaning as an expert. Its signal is log-odds by itself, so it can decide on a label with no examples."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from expert_pool.errors import EncoderError
from expert_pool.examples.truth import NOT_JUDGED, YES
from expert_pool.experts.interface import BatchExpert, Floats, Signal, strongest_phrases
from expert_pool.experts.meaning import fitting
from expert_pool.experts.meaning.space import Background, Space, covariance_of, mean_of
from expert_pool.experts.meaning.table import Table
from expert_pool.experts.training_set import Fold, TrainingSet
from expert_pool.features.featurizer import Features
from expert_pool.kernels.compiler import tight_kernel
from expert_pool.predictions import Explanation
from expert_pool.records import Document

# Vectors are scored as integers of this length. Their sums are exact, so a batch's size changes no score.
_LENGTH = 1 << 14
_ROWS_AT_ONCE = 4096
_SAY, _SAY_WHILE_YOUNG = 2, 2000  # It has over 90% of the say at 50 examples, and two thirds at 1,000.
_ABSENT = -50.0  # The bias of a label that the expert is not asked about, and that is no rival.


class Directions(Struct):
    encoder: str
    fingerprint: str
    background: Background | None
    mean: np.ndarray
    directions: np.ndarray  # By label, as the next three are.
    scales: np.ndarray
    biases: np.ndarray
    bends: np.ndarray
    documents: int
    lead: float  # The weight of how far a label is ahead of the best other.
    is_suited: bool  # If not, it sleeps, unless some label has only its name to go by.


class Meaning(BatchExpert):
    name = "meaning"
    signals = (Signal("meaning", 1.0),)
    state_type = Directions
    knows_names = True
    state: Directions

    def __init__(self, state: Directions, numbers: NDArray[np.int64]) -> None:
        super().__init__(state, numbers)
        self._space = _space(state.encoder, state.background)
        if self._space.encoder.fingerprint != state.fingerprint:
            raise EncoderError(
                f"this machine's copy of the encoder {state.encoder} is not the one that the model was"
                " trained with: copy that one here, or retrain"
            )
        self.say = _SAY + _SAY_WHILE_YOUNG / (state.documents + 20) if state.is_suited else 1.0

    @staticmethod
    def fit(training: TrainingSet, folds: Sequence[Fold]) -> Iterator[Directions | None]:
        if not training.settings.uses_meaning:
            yield from [None] * len(folds)
            return
        fitter = Fitter(training)
        yield from map(fitter.fit, folds)

    def score(self, features: Features, out: Floats) -> None:
        state, space = self.state, self._space
        vectors = space.centred(space.encode(features), state.mean)
        scratch = np.empty(space.dimensions, np.int16), np.empty(len(state.biases), np.float32)
        by_label = state.directions, state.scales, state.biases, state.bends
        _score(vectors, *by_label, state.lead, self.places, *scratch, out[0])

    def explain(
        self, features: Features, document: int, column: int, weights: Sequence[float], why: Explanation
    ) -> None:
        """Each word's part of the pretrained vector, along the label's direction. An encoder has no parts."""
        table, place = self._space.encoder, self.places[column]
        if not isinstance(table, Table) or weights[0] <= 0:
            return
        words = table.encode_words(features, document)
        direction = self.state.directions[place, : table.dimensions] * self.state.scales[place] * _LENGTH
        factor = weights[0] * (1 - self._space.stream_share) ** 0.5 / max(np.linalg.norm(words.sum(0)), 1e-9)
        pulls = words @ direction * factor
        why.related_words += strongest_phrases(features, features.starts[document], pulls)


def background_in(states: Mapping[str, Any]) -> Background | None:
    """From the states of a version's experts."""
    return states[Meaning.name].background if Meaning.name in states else None


class Fitter:
    """Encodes the examples and the labels' names once, for every fold."""

    def __init__(self, training: TrainingSet) -> None:
        settings, self._training = training.settings, training
        self.space = _space(settings.encoder, training.background)
        self._vectors = self.space.encode_all(training.examples, settings)
        self.names = self.space.encode_all([Document(text=text) for text in training.labels.texts], settings)
        background = training.background
        if background and background.fingerprint == self.space.encoder.fingerprint:
            self.mean, self.covariance = background.mean, background.covariance
            self._centre()
        else:
            self.mean = mean_of(self._vectors)
            self._centre()
            self.covariance = covariance_of(self._vectors, self.space)
        self._gram = self._vectors.T @ self._vectors

    def sums(self, fold: Fold) -> fitting.Sums:
        vectors, labels, left_out = self._vectors, len(self.names), self._vectors[~fold.use]
        counts, totals = np.zeros((2, labels), np.float32), np.zeros((2, *self.names.shape), np.float32)
        for columns, truth in self._training.truth(fold._replace(is_trained=np.ones(labels, np.bool_))):
            for kind, cases in enumerate((truth == YES, truth != NOT_JUDGED)):
                counts[kind, columns], totals[kind, columns] = cases.sum(0), cases.T @ vectors
        gram = self._gram - left_out.T @ left_out
        return fitting.Sums(counts[0], counts[1], totals[0], totals[1], int(fold.use.sum()), gram)

    def fit(self, fold: Fold) -> Directions:
        sums, training = self.sums(fold), self._training
        directions, biases = fitting.fit(self.space, sums, self.names, self.covariance)
        lengths = np.maximum(np.linalg.norm(directions, axis=1), 1e-9)
        biases = fitting.SCALE * biases + fitting.SHIFT
        biases[~(fold.is_trained | fold.is_named)] = _ABSENT
        return Directions(
            training.settings.encoder,
            self.space.encoder.fingerprint,
            training.background,
            self.mean,
            np.rint(directions / lengths[:, None] * _LENGTH).astype(np.int16),
            fitting.SCALE * lengths / _LENGTH**2,
            biases,
            fitting.bends(sums),
            sums.documents,
            fitting.LEAD / fitting.SCALE if (biases > _ABSENT).sum() > 1 else 0.0,
            # A lone label is nearly always spam, which its style gives away, and not its subject.
            len(biases) > 1 and bool(self.space.stream_share or self.space.encoder.suits(training.examples)),
        )

    def _centre(self) -> None:
        for start in range(0, len(self._vectors), _ROWS_AT_ONCE):
            part = self._vectors[start : start + _ROWS_AT_ONCE]
            part[:] = self.space.centred(part, self.mean)


def _space(encoder: str, background: Background | None) -> Space:
    return Space(encoder, background.stream, background.stream_share) if background else Space(encoder)


@tight_kernel
def _score(
    vectors: Floats,
    directions: NDArray[np.int16],
    scales: Floats,
    biases: Floats,
    bends: Floats,
    lead: float,
    places: NDArray[np.int64],
    integers: NDArray[np.int16],
    scores: Floats,
    out: Floats,
) -> None:
    """A label also gains by how far it is ahead of the best other, or loses by how far behind."""
    for document in range(len(vectors)):
        vector = vectors[document]
        for at in range(len(vector)):
            integers[at] = np.int32(vector[at] * np.float32(_LENGTH))
        best = second = np.float32(_ABSENT)
        for label in range(len(scores)):
            direction, total = directions[label], np.int32(0)
            for at in range(len(integers)):
                total = np.int32(total + np.int32(direction[at]) * np.int32(integers[at]))
            scores[label] = score = np.float32(total) * scales[label] + biases[label]
            best, second = max(best, score), max(second, min(best, score))
        for column, place in enumerate(places):
            score = scores[place]
            score += lead * (score - (second if score == best else best))
            out[document, column] = score + bends[place] * max(score - fitting.KNEE, 0)
