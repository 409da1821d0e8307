"""Each label's direction in the space, from its name and its examples.

Fifty examples are too few to learn how far to trust each kind of evidence, so those weights are fixed.
`python -m benchmarks.meaning_prior` fits them, on the training splits of public corpora.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from expert_pool.experts.meaning.space import Space

Vectors = NDArray[Any]  # Of floats, in either precision.

_RIDGE = 2.0
_FEW = 3  # With this many examples, a label is half way from new to known.
_YOUNG = 200  # The same for the documents that a label has been judged on.
_LABELS_PER_DOCUMENT = 1.3
_USUAL_SEPARATION = 2.0  # How many standard deviations nearer to its name a label's documents are.
_MOST_SEPARATION = 4.0

# The weight of each term that `evidence` returns.
PRIOR = {
    "ridge": 6.347,
    "ridge, standardised": 0.087,
    "ridge, known": 0.557,
    "centroid": 0.552,
    "centroid, known": -0.256,
    "name": 0.623,
    "name, overall": -0.091,
    "name, settled": -0.242,
    "stream name": 0.207,
    "stream name, overall": 0.001,
    "stream name, settled": -0.331,
    "constant": -0.258,
    "rate": 0.811,
    "seen": -0.731,
    "known": 0.065,
    "grown": 1.509,
    "seen, grown": -2.353,
    "name bias": -0.601,
    "name bias, grown": 0.408,
    "stream name bias": -0.094,
    "stream name bias, grown": -0.053,
}
# The weights of the sum of those, of its lead over the best other label, and of a constant.
SCALE, LEAD, SHIFT = 0.872, 0.177, 0.022
KNEE = -1.0  # Above these log-odds the sum is too sure, the more so the fewer examples a label has.
BEND_IF_NEW, BEND_IF_KNOWN = -0.361, -0.162


class Sums(NamedTuple):
    """All that is needed of the examples. The first four are by label."""

    yes: Vectors
    judged: Vectors
    of_yes: Vectors  # The sum of those examples' vectors.
    of_judged: Vectors
    documents: int
    gram: Vectors

    @property
    def known(self) -> Vectors:
        return self.yes / (self.yes + _FEW)


def evidence(
    space: Space, sums: Sums, names: Vectors, covariance: Vectors
) -> tuple[dict[str, Vectors], dict[str, Vectors]]:
    """The directions, as `[label, dimension]`, and the biases that PRIOR weighs."""

    def standardised(directions: Vectors) -> Vectors:
        variances = ((directions @ covariance) * directions).sum(1, keepdims=True)
        return directions / np.sqrt(np.maximum(variances, 1e-12))

    yes, judged, labels = sums.yes, sums.judged, len(sums.yes)
    known, grown = sums.known, judged / (judged + _YOUNG)
    inverse = np.linalg.inv(sums.gram + _RIDGE * np.eye(space.dimensions)).astype(np.float32)
    centroids = sums.of_yes - (yes / np.maximum(judged, 1))[:, None] * sums.of_judged
    ridge = centroids @ inverse
    directions: dict[str, Vectors] = {
        "ridge": ridge,
        "ridge, standardised": standardised(ridge),
        "ridge, known": standardised(ridge) * known[:, None],
        "centroid": standardised(centroids),
        "centroid, known": standardised(centroids) * known[:, None],
    }
    doubt = max(2, labels / 10)
    rates = (yes + doubt * min(0.5, _LABELS_PER_DOCUMENT / max(labels, 1))) / (judged + doubt)
    biases = {
        "constant": np.ones(labels, np.float32),
        "rate": np.log(rates / (1 - rates)),
        "seen": np.sign(yes),
        "known": known,
        "grown": grown,
        "seen, grown": np.sign(yes) * grown,
    }

    is_pretrained = np.arange(space.dimensions) < space.pretrained
    # What all the names share, such as being names, does not tell them apart.
    distinct = names - names.sum(0) / (labels + _FEW)
    for part, dimensions, usual in (
        ("name", is_pretrained, _USUAL_SEPARATION),
        ("stream name", ~is_pretrained, 1.5 * _USUAL_SEPARATION * space.stream_share**0.5),
    ):
        unit = standardised(distinct * dimensions * names[:, dimensions].any(1, keepdims=True))
        overall, separations = _separations(unit, sums, usual)
        trusted = unit * separations[:, None]
        # Ridge regression that starts from the name keeps only the part that the examples leave open.
        settled = trusted - _RIDGE * trusted @ inverse
        directions |= {
            part: trusted,
            f"{part}, overall": trusted * overall,
            f"{part}, settled": settled * (judged / max(sums.documents, 1))[:, None],
        }
        biases |= {f"{part} bias": separations, f"{part} bias, grown": separations * grown}
    return directions, biases


def fit(space: Space, sums: Sums, names: Vectors, covariance: Vectors) -> tuple[Vectors, Vectors]:
    """Each label's direction and bias."""
    directions, biases = (
        np.array(sum(PRIOR[name] * term for name, term in terms.items()), np.float32)
        for terms in evidence(space, sums, names, covariance)
    )
    return directions, biases


def bends(sums: Sums) -> Vectors:
    return BEND_IF_NEW * (1 - sums.known) + BEND_IF_KNOWN * sums.known


def _separations(names: Vectors, sums: Sums, usual: float) -> tuple[float, Vectors]:
    """How well names pick out their examples: over all labels, and for each.

    A name was not fitted to the examples, so they are a fair test. A name like "C17" fails it.
    """
    totals, shares = (sums.of_yes * names).sum(1), 1 / (sums.yes + _FEW)
    overall = float(np.clip((totals @ shares + usual) / (sums.yes @ shares + 1), 0, _MOST_SEPARATION))
    each = (totals + (_FEW + 1) * overall) / (sums.yes + _FEW + 1)
    return overall, each.clip(0, _MOST_SEPARATION) * names.any(1)
