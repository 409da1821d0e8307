"""Prototypes as an expert: Rocchio's, the refined ones, and the words of each label's own name."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from expert_pool.experts.interface import LEAST_CHANCE, BatchExpert, Floats, Signal, strongest_phrases
from expert_pool.experts.rocchio import plain, scoring
from expert_pool.experts.rocchio.refined import refine
from expert_pool.experts.rocchio.scoring import CELL, FOUND, IDF_UNIT, SLOT
from expert_pool.experts.rocchio.vectors import similarities, weighted_terms
from expert_pool.experts.training_set import Fold, TrainingSet
from expert_pool.features.featurizer import Features, Featurizer
from expert_pool.features.phrases import WHOLE_WORD
from expert_pool.kernels.hash_table import hash_table
from expert_pool.predictions import Explanation
from expert_pool.presets import PRESETS
from expert_pool.records import Document

_LEAST_REFINED = 0.06  # Smaller weights change no verdict.

_Cells = tuple[NDArray[np.int64], NDArray[Any]]  # Terms, and a cell for each.


class Prototypes(Struct):
    keys: np.ndarray  # By term,
    idf: np.ndarray
    lengths: np.ndarray  # which has this many of the cells.
    cells: np.ndarray  # As bytes.
    unknown_idf: float
    biases: np.ndarray  # By label.
    thresholds: np.ndarray  # For Rocchio alone.


class Rocchio(BatchExpert):
    name = "rocchio"
    signals = (
        Signal("rocchio", lead=0.0, spread=4.0),  # Cosines are small, so their weights are large.
        Signal("refined-rocchio", 4.0, lead=2.0),
        Signal("label-name", spread=1.0),
    )
    state_type = Prototypes

    def __init__(self, state: Prototypes, numbers: NDArray[np.int64]) -> None:
        super().__init__(state, numbers)
        terms = np.empty(len(state.keys), SLOT)
        terms["key"], terms["idf"] = state.keys, (state.idf / IDF_UNIT).round()
        terms["row"], terms["length"] = state.lengths.cumsum() - state.lengths, state.lengths
        slots = hash_table(terms, 2 * len(terms))
        self._index = scoring.Index(slots, state.cells.view(CELL), state.biases, state.unknown_idf)

    @staticmethod
    def fit(training: TrainingSet, folds: Sequence[Fold]) -> Iterator[Prototypes]:
        names = _name_cells(training)
        return (_fit(training, fold, names) for fold in folds)

    def score(self, features: Features, out: Floats) -> None:
        found, totals = np.empty(features.longest + 1, FOUND), np.empty(len(self.numbers), CELL)
        scoring.score(self._index, self.places, features.starts, features.phrases, found, totals, out)

    def log_odds_alone(self, signals: Floats) -> Floats:
        return np.log(np.maximum(signals[0], LEAST_CHANCE) / self.state.thresholds[self.places])

    def explain(
        self, features: Features, document: int, column: int, weights: Sequence[float], why: Explanation
    ) -> None:
        places = features.places_of(document)
        pulls = scoring.pulls(self._index, features.phrases[places], self.places[column], *weights[:2])
        why.prototype_terms += strongest_phrases(features, places.start, pulls)


def _fit(training: TrainingSet, fold: Fold, names: _Cells) -> Prototypes:
    settings, matrix, documents = training.settings, training.matrix, int(fold.use.sum())
    preset = PRESETS[settings.preset]
    power = preset.prototype_power
    vectors, idf = weighted_terms(matrix, fold.use)
    biases, thresholds = np.zeros((2, len(fold.is_trained)), np.float32)
    parts = [(names[0], names[1].copy())]
    parts[0][1]["name"] /= np.maximum(idf[names[0]], 1e-6)  # Scoring multiplies by idf.
    for columns, truth in training.truth(fold):
        refined, biases[columns] = refine(vectors, truth, settings.seed)
        shares = plain.shares(truth, settings.rocchio_beta, settings.rocchio_gamma)
        means, lengths = plain.prototypes(vectors, shares, power)
        kept = means > preset.least_prototype_weight
        kept |= (refined > _LEAST_REFINED) | (refined < -_LEAST_REFINED)
        means *= kept
        if fold.use.all():
            scores = similarities(vectors, means)
            if preset.leaves_one_out:
                plain.leave_one_out(vectors, means, shares / lengths ** (1 / power), power, scores)
            thresholds[columns] = plain.thresholds_for_loss(scores, truth, settings.training_loss_ratio)
        terms, labels = kept.nonzero()
        cells = np.zeros(len(terms), CELL)
        cells["label"], cells["plain"], cells["refined"] = labels + columns.start, means[kept], refined[kept]
        parts.append((terms, cells))
        del refined, means, kept  # Or two blocks would be in memory at once.
    terms, cells = (np.concatenate(column) for column in zip(*parts, strict=True))
    counts, known = np.bincount(terms, minlength=len(idf)).astype(np.uint32), idf > 0
    order = terms.argsort(kind="stable")
    cells = cells[order[known[terms[order]]]].view(np.uint8)
    unknown_idf = float(np.log(documents + 1))
    return Prototypes(matrix.keys[known], idf[known], counts[known], cells, unknown_idf, biases, thresholds)


def _name_cells(training: TrainingSet) -> _Cells:
    """A label's own name is often the best evidence for it, and the only evidence while it is rare.

    Each of its words has an equal share, with or without a final "s".
    """
    featurizer, keys, cells = Featurizer(training.settings), [], []
    for column, name in enumerate(training.labels.names):
        features = featurizer.batch([Document(text=name), Document(text=f"{name.removesuffix('s')} {name}s")])
        is_word = features.phrases["roles"] & WHOLE_WORD > 0
        for key in set(features.phrases["key"][is_word].tolist()):
            keys.append(key)
            cells.append((column, 0, 0, 1 / max(is_word[: features.starts[1]].sum(), 1)))
    terms = np.flatnonzero(np.isin(training.matrix.keys, np.array(keys, np.uint64)))
    term_of = dict(zip(training.matrix.keys[terms].tolist(), terms.tolist(), strict=True))
    found = [key in term_of for key in keys]
    return np.array([term_of.get(key, 0) for key in keys], np.int64)[found], np.array(cells, CELL)[found]
