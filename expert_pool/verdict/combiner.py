"""One small logistic model, shared by all labels.

A signal's weight for a label is `base + slope * commonness`, so rare labels can lean on other
learners than common ones do. The weighted sum is then bent at two points, since by itself it is
too shy of even odds and too sure of near certainties.
"""

import numpy as np
from numpy.typing import NDArray

from expert_pool.verdict import signals as s

Floats = NDArray[np.float64]

# For the pool alone: before any retrain, and for labels that the version cannot be trusted with.
ONLINE_WEIGHTS = np.zeros(s.WEIGHTS, np.float32)
ONLINE_WEIGHTS[[s.EXPERTS, s.EXPERTS_LEAD, s.LINEAR, s.CONSTANT]] = 1.6, 1.0, 2.3, 0.6

# As `[weight, (base, slope)]`. A fit starts here, and moves only as far as its documents justify.
USUAL_COEFFICIENTS = np.zeros((s.WEIGHTS, 2))
USUAL_COEFFICIENTS[[s.EXPERTS, s.LINEAR, s.REFINED], 0] = 0.8, 0.8, 2.0
USUAL_COEFFICIENTS[[s.EXPERTS_LEAD, s.REFINED_LEAD], 0] = 0.3, 1.0
# How far each is expected to stray. Cosines are small, so their weights are large.
_SPREADS = np.full((s.SIGNALS, 2), (0.5, 0.25))
_SPREADS[[s.PLAIN, s.PLAIN_LEAD]] *= 8
_SPREADS[[s.NAME, s.CONSTANT]] *= 2

_KNEES = np.array([-1.0, 1.5])
_BEND_SPREAD = 0.15
_LEAST_SLOPE = 0.25  # Bending must keep the labels in order.
_MOST_STEPS = 30


def label_weights(coefficients: Floats, log_priors: NDArray[np.float32]) -> Floats:
    """As `[weight, label]`."""
    return coefficients[:, :1] + coefficients[:, 1:] * _commonness(log_priors)


def sigmoid(log_odds: NDArray[np.floating]) -> NDArray[np.floating]:
    return np.exp(-np.logaddexp(0, -log_odds))


def fit(
    signals: NDArray[np.float32], log_priors: NDArray[np.float32], applies: NDArray[np.bool_]
) -> tuple[Floats, Floats]:
    """Coefficients for `signals[case, signal]`, and the log-odds that they give each case."""
    inputs = np.stack([signals, signals * _commonness(log_priors)[:, None]], 2, dtype=np.float64)
    inputs = inputs.reshape(len(signals), _SPREADS.size)
    straight = _most_probable(inputs, applies, USUAL_COEFFICIENTS[: s.SIGNALS].ravel(), _SPREADS.ravel())

    sums = inputs @ straight
    pieces = np.column_stack([np.ones(len(sums)), sums, np.maximum(sums[:, None] - _KNEES, 0)])
    curve = _most_probable(pieces, applies, np.array([0.0, 1, 0, 0]), np.full(4, _BEND_SPREAD))
    curve[1:] = np.diff(np.maximum(curve[1:].cumsum(), _LEAST_SLOPE), prepend=0)

    # The curve's first piece goes into the weights, so that only the bends are left to apply.
    shift, scale, coefficients = curve[0], curve[1], np.zeros_like(USUAL_COEFFICIENTS)
    coefficients[: s.SIGNALS] = scale * straight.reshape(_SPREADS.shape)
    coefficients[s.CONSTANT, 0] += shift
    coefficients[list(s.KNEES), 0], coefficients[list(s.BENDS), 0] = scale * _KNEES + shift, curve[2:] / scale
    return coefficients, pieces @ curve


def _commonness(log_priors: NDArray[np.float32]) -> NDArray[np.floating]:
    """Zero for a label on one document in twenty."""
    return (log_priors + 3) / 2


def _most_probable(inputs: Floats, applies: NDArray[np.bool_], usual: Floats, spreads: Floats) -> Floats:
    """Logistic regression with a Gaussian prior, by Newton's method."""
    stiffness, signs = spreads**-2, np.where(applies, 1, -1)

    def loss(weights: Floats) -> float:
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
