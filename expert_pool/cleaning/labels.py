"""Finding wrong and missing labels, from the scores of prototypes that had not seen them.

This is confident learning (Northcutt et al., 2021) in its simplest form.
"""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from expert_pool.examples.example import Example
from expert_pool.examples.truth import NO, NOT_JUDGED, YES, Truth
from expert_pool.experts.rocchio.refined import refine
from expert_pool.experts.rocchio.vectors import similarities, weighted_terms
from expert_pool.experts.teachers.disputes import SURE
from expert_pool.experts.training_set import BLOCK, Fold, TrainingSet

_FOLDS = 3
_FEWEST_TAGGED = 3  # With fewer examples of a label, its scores say little about their labels.
_FEWEST_TAGS = 200
_FEWEST_WRONG, _LEAST_WRONG_SHARE = 8, 0.025
# Each label's documents are ranked by score, in steps of a quarter of its tagged examples.
_STEPS_PER_TAGGED, _STEPS = 4, 20
_LEAST_TAGGED_SHARE, _LEAST_REACH = 0.25, 1.4
_FILLED_UP_TO, _DOUBTFUL_UP_TO = 0.7, 1.12  # Times as many documents as are thought to have the label.


class Cleaned(NamedTuple):
    examples: list[Example]
    set_aside: int = 0
    tagged_share: float = 1.0  # Of the labels that apply, those that the examples have.


class _Ranking(NamedTuple):
    """One label's likeliest documents first, and those whose labels are contradicted."""

    number: int
    tagged: int
    rows: NDArray[np.int64]
    is_tagged: NDArray[np.bool_]
    contradicted: NDArray[np.int64]


def clean_labels(training: TrainingSet) -> Cleaned:
    """Where many tags are missing, the likeliest are filled in. Otherwise contradicted ones are set aside."""
    examples, whole = list(training.examples), training.fold(np.ones(len(training.examples), np.bool_))
    is_ranked = whole.is_trained & (np.exp(whole.log_priors) * len(examples) >= _FEWEST_TAGGED)
    by_commonness = [column for column in (-whole.log_priors).argsort(kind="stable") if is_ranked[column]]
    # The commonest labels show whether tags are missing, and the others are ranked only if they are.
    rankings = _rankings(training, whole, by_commonness[:BLOCK])
    tagged_share, reach = _completeness(rankings)
    if reach > 1:
        rankings += _rankings(training, whole, by_commonness[BLOCK:])
    for number, tagged, rows, is_tagged, contradicted in rankings:
        doubtful, expected = contradicted, reach * tagged
        if reach > 1:
            ranks = np.flatnonzero(~is_tagged[: int(_DOUBTFUL_UP_TO * expected)])
            doubtful = rows[ranks[ranks >= _FILLED_UP_TO * expected]]
            for row in rows[ranks[ranks < _FILLED_UP_TO * expected]].tolist():
                if number not in examples[row].no:
                    examples[row] = replace(examples[row], yes=tuple(sorted({*examples[row].yes, number})))
        for row in doubtful.tolist():
            examples[row] = replace(examples[row], disputed=(*examples[row].disputed, number))
    return Cleaned(examples, sum(len(one.contradicted) for one in rankings) * (reach == 1), tagged_share)


def _rankings(training: TrainingSet, whole: Fold, columns: list[int]) -> list[_Ranking]:
    vectors, folds = weighted_terms(training.matrix, whole.use)[0], np.arange(len(whole.use)) % _FOLDS
    rankings, is_lone = list[_Ranking](), whole.is_trained.sum() == 1
    for numbers, truth in training.truth_of(np.array(sorted(columns), np.int64)):
        scores = np.empty(truth.shape, np.float32)
        for fold in range(_FOLDS):
            weights, biases = refine(vectors, truth * (folds != fold)[:, None], training.settings.seed)
            scores[folds == fold] = similarities(vectors, weights)[folds == fold] + biases
            del weights  # Or two folds' would be in memory at once.
        rankings += map(_ranking, numbers.tolist(), truth.T, scores.T, [is_lone] * len(numbers))
    return rankings


def _ranking(number: int, truth: Truth, scores: NDArray[np.float32], is_lone: bool) -> _Ranking:
    tagged, judged = int((truth == YES).sum()), np.flatnonzero(truth != NOT_JUDGED)
    rows = judged[(-scores[judged]).argsort(kind="stable")[: tagged * _STEPS // _STEPS_PER_TAGGED]]
    contradicted = np.zeros(len(truth), np.bool_)
    for answer, sure in ((NO, scores > SURE), (YES, (scores < -SURE) & is_lone)):
        # A few surprises are hard cases, which are worth the most. Many are wrong labels.
        if (found := sure & (truth == answer)).sum() >= max(_FEWEST_WRONG, _LEAST_WRONG_SHARE * sure.sum()):
            contradicted |= found
    return _Ranking(number, tagged, rows, truth[rows] == YES, np.flatnonzero(contradicted))


def _completeness(rankings: list[_Ranking]) -> tuple[float, float]:
    """The share of tags that were given, and how many documents have a label for each one tagged with it.

    If half were left out, then half of the likeliest documents are tagged, and that holds twice as far down
    the ranking as there are tagged ones. With a label that is merely hard, the share falls away at once.
    """
    tags, documents = np.zeros((2, _STEPS))
    for ranking in rankings:
        steps = np.arange(len(ranking.rows)) * _STEPS_PER_TAGGED // max(ranking.tagged, 1)
        tags += np.bincount(steps, ranking.is_tagged, _STEPS)
        documents += np.bincount(steps, minlength=_STEPS)
    shares = tags / np.maximum(documents, 1)
    top = float(shares[:_STEPS_PER_TAGGED].mean())
    step = max(int((shares < top / 2).argmax()), 1)
    # Labels that cannot be learned at all have the same share all the way down.
    falls_away = (
        documents[step:].sum() >= _FEWEST_TAGS and tags[step:].sum() < top / 3 * documents[step:].sum()
    )
    if (
        tags.sum() < _FEWEST_TAGS
        or top < _LEAST_TAGGED_SHARE
        or not (falls_away and shares[step] < top / 2 < shares[step - 1])
    ):
        return 1.0, 1.0
    reach = (
        step - 0.5 + (shares[step - 1] - top / 2) / (shares[step - 1] - shares[step])
    ) / _STEPS_PER_TAGGED
    return (top, float(reach)) if reach >= _LEAST_REACH else (1.0, 1.0)
