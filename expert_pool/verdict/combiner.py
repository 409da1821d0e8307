"""One small logistic model, shared by all labels.

A signal's weight for a label is `base + slope * commonness`, so rare labels can lean on other
learners than common ones do. Coefficients are `[signal, (base, slope)]`.
"""

import numpy as np
from numpy.typing import NDArray

from expert_pool.verdict import signals as s

# For the pool alone: before any retrain, and for labels that the version cannot be trusted with.
ONLINE_WEIGHTS = np.zeros(s.SIGNALS, np.float32)
ONLINE_WEIGHTS[[s.EXPERTS, s.EXPERTS_LEAD, s.LINEAR, s.CONSTANT]] = 1.7, 1.0, 2.3, 0.6

# A fit starts here, and moves only as far as its documents justify.
USUAL_COEFFICIENTS = np.zeros((s.SIGNALS, 2))
USUAL_COEFFICIENTS[[s.EXPERTS, s.LINEAR, s.REFINED], 0] = 0.8, 0.8, 2.0
USUAL_COEFFICIENTS[[s.EXPERTS_LEAD, s.REFINED_LEAD], 0] = 0.3, 1.0
# How far each coefficient is expected to stray. Cosines are small, so their weights are large.
_SPREADS = np.full((s.SIGNALS, 2), (0.5, 0.25))
_SPREADS[[s.PLAIN, s.PLAIN_LEAD]] *= 8
_SPREADS[[s.NAME, s.CONSTANT]] *= 2
_MOST_STEPS = 30


def commonness(log_priors: NDArray[np.float32]) -> NDArray[np.float32]:
    """Zero for a label on one document in twenty."""
    return (log_priors + 3) / 2


def label_weights(coefficients: NDArray[np.float64], log_priors: NDArray[np.float32]) -> NDArray[np.float32]:
    """As `[signal, label]`."""
    return (coefficients[:, :1] + coefficients[:, 1:] * commonness(log_priors)).astype(np.float32)


def sigmoid(log_odds: NDArray[np.floating]) -> NDArray[np.floating]:
    return np.exp(-np.logaddexp(0, -log_odds))


def fit(
    signals: NDArray[np.float32], log_priors: NDArray[np.float32], applies: NDArray[np.bool_]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The most probable coefficients for `signals[case, signal]`, by Newton's method, and the cases' log-odds."""
    inputs = np.stack([signals, signals * commonness(log_priors)[:, None]], 2, dtype=np.float64)
    inputs = inputs.reshape(len(signals), USUAL_COEFFICIENTS.size)
    usual, stiffness = USUAL_COEFFICIENTS.ravel(), _SPREADS.ravel() ** -2

    def loss(coefficients: NDArray[np.float64]) -> float:
        errors = np.logaddexp(0, np.where(applies, -1, 1) * (inputs @ coefficients))
        return errors.sum() + stiffness @ (coefficients - usual) ** 2 / 2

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
    return best.reshape(USUAL_COEFFICIENTS.shape), inputs @ best
