"""Fitting the combiner: one small logistic model, shared by all labels.

A signal's weight for a label is `base + slope * commonness`, so rare labels can lean on other
experts than common ones do. The weighted sum is then bent at two points, since by itself it is
too shy of even odds and too sure of near certainties.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from expert_pool.ensemble.combiner import sigmoid
from expert_pool.ensemble.version import CombinerFit
from expert_pool.experts.interface import Floats, Signal

Doubles = NDArray[np.float64]

_KNEES = np.array([-1.0, 1.5])
_BEND_SPREAD = 0.15
_LEAST_SLOPE = 0.25  # Bending must keep the labels in order.
_MOST_STEPS = 30


def commonness(log_priors: Floats) -> NDArray[np.floating]:
    """Zero for a label on one document in twenty."""
    return (log_priors + 3) / 2


def fit(
    priors: Sequence[Signal], values: Floats, log_priors: Floats, applies: NDArray[np.bool_]
) -> tuple[CombinerFit, Doubles]:
    """Weights for `values[case, signal]`, the last of which is the baseline, and each case's log-odds."""
    inputs = np.stack([values, values * commonness(log_priors)[:, None]], 2, dtype=np.float64)
    inputs = inputs.reshape(len(values), -1)
    usual = np.ravel([(signal.weight, 0) for signal in priors])
    straight = _most_probable(
        inputs, applies, usual, np.outer([signal.spread for signal in priors], (1, 0.5)).ravel()
    )

    sums = inputs @ straight
    pieces = np.column_stack([np.ones(len(sums)), sums, np.maximum(sums[:, None] - _KNEES, 0)])
    curve = _most_probable(pieces, applies, np.array([0.0, 1, 0, 0]), np.full(4, _BEND_SPREAD))
    curve[1:] = np.diff(np.maximum(curve[1:].cumsum(), _LEAST_SLOPE), prepend=0)

    # The curve's first piece goes into the weights, so that only the bends are left to apply.
    shift, scale = curve[:2]
    weights = scale * straight.reshape(-1, 2)
    weights[-1, 0] += shift
    by_name = {signal.name: tuple(pair) for signal, pair in zip(priors, weights.tolist(), strict=True)}
    knees, bends = (scale * _KNEES + shift).tolist(), (curve[2:] / scale).tolist()
    return CombinerFit(by_name, tuple(knees), tuple(bends)), pieces @ curve


def _most_probable(inputs: Doubles, applies: NDArray[np.bool_], usual: Doubles, spreads: Doubles) -> Doubles:
    """Logistic regression with a Gaussian prior, by Newton's method."""
    stiffness, signs = spreads**-2, np.where(applies, 1, -1)

    def loss(weights: Doubles) -> float:
        return np.logaddexp(0, -signs * (inputs @ weights)).sum() + stiffness @ (weights - usual) ** 2 / 2

    best, least = usual, loss(usual)
    for _ in range(_MOST_STEPS):
        chances = sigmoid(inputs @ best)
        gradient = (chances - applies) @ inputs + stiffness * (best - usual)
        step = np.linalg.solve((inputs.T * (chances * (1 - chances))) @ inputs + np.diag(stiffness), gradient)
        if step @ gradient < 0.01:
            break
        while (stepped := loss(best - step)) > least:
            step /= 2
        best, least = best - step, stepped
    return best
