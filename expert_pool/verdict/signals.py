"""What the combiner knows about a document and a label."""

import numpy as np
from numpy.typing import NDArray

from expert_pool import matching
from expert_pool.compiled import inline, tight_kernel
from expert_pool.pool import table
from expert_pool.pool.policy import LINEAR_START

# A lead is how far a label is ahead of the best other label, or behind it.
EXPERTS, PLAIN, REFINED, EXPERTS_LEAD, PLAIN_LEAD, REFINED_LEAD, LINEAR, RULE, NAME, CONSTANT = range(10)
SIGNALS = 10
# A label has a weight for each signal, then the two sums at which its slope changes, and by how much.
KNEES, BENDS = (10, 11), (12, 13)
WEIGHTS = 14
LONE_PRIOR = 20.0
_LEADERS = 3
_ROOT_HALF_BITS = np.float32(0.5**0.5).view(np.int32)
_LOG_TWO = np.float32(np.log(2))

# The signals of each part of an explanation, or of an ablation.
PARTS = {
    "baseline": [CONSTANT],
    "sleeping-experts": [EXPERTS, EXPERTS_LEAD],
    "linear": [LINEAR],
    "rocchio": [PLAIN, PLAIN_LEAD],
    "refined-rocchio": [REFINED, REFINED_LEAD],
    "ripper": [RULE],
    "label-name": [NAME],
}


@tight_kernel
def gather(
    votes: NDArray[np.float32],
    matches: NDArray[np.float32],
    numbers: NDArray[np.int64],
    rivals: NDArray[np.int64],
    priors: tuple[float, float],
    signals: NDArray[np.float32],
) -> None:
    """Fill `signals[document, signal, column]`, given the columns' labels. Leads are over `rivals`."""
    prior_yes, prior_no = np.float32(priors[0]), np.float32(priors[1])
    for document in range(len(signals)):
        row = signals[document]
        for column in range(len(numbers)):
            vote = votes[document, np.uint64(numbers[column])]
            row[EXPERTS, column], row[EXPERTS_LEAD, column] = vote[table.YES], vote[table.NO]
            row[LINEAR, column] = vote[table.LINEAR] + np.float32(LINEAR_START)
            match = matches[document, np.uint64(numbers[column])]
            row[PLAIN, column] = match[matching.PLAIN]
            row[REFINED, column] = match[matching.REFINED]
            row[RULE, column] = match[matching.RULE]
            row[NAME, column] = min(match[matching.NAME], np.float32(1))
            row[CONSTANT, column] = 1
        yes, no = row[EXPERTS], row[EXPERTS_LEAD]  # Side by side for a moment, for vector instructions.
        for column in range(len(numbers)):
            yes[column] = _log((yes[column] + prior_yes) / (no[column] + prior_no))
        for signal in range(_LEADERS if len(rivals) else 0):
            _leads(row[signal], rivals, row[signal + _LEADERS])
        if len(rivals) == 1:  # With no other label to lead, it leads "no label" by how much weight says so.
            vote = votes[document, numbers[rivals[0]]]
            odds = (vote[table.YES] + LONE_PRIOR) / (vote[table.NO] + LONE_PRIOR)
            row[EXPERTS_LEAD, rivals[0]] = _log(np.float32(odds))


@inline
def _log(value: np.float32) -> np.float32:
    """Right to float32's last digits, and unlike the C library's it compiles to vector instructions."""
    bits = np.float32(value).view(np.int32)
    exponent = np.int32(bits - _ROOT_HALF_BITS) >> 23
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)  # Between the roots of a half and of two.
    z = (mantissa - np.float32(1)) / (mantissa + np.float32(1))
    square = z * z
    series = np.float32(2) + square * (
        np.float32(2 / 3) + square * (np.float32(2 / 5) + square * np.float32(2 / 7))
    )
    return np.float32(np.int32(exponent)) * _LOG_TWO + z * series


@inline
def _leads(scores: NDArray[np.float32], rivals: NDArray[np.int64], leads: NDArray[np.float32]) -> None:
    leader, best, second = rivals[0], np.float32(-np.inf), np.float32(-np.inf)
    for column in rivals:
        score = scores[np.uint64(column)]
        if score > second:
            leader, best, second = column if score > best else leader, max(best, score), min(best, score)
    for column in range(len(scores)):
        leads[column] = scores[column] - best
    leads[leader] = best - second if len(rivals) > 1 else 0


@tight_kernel
def weigh(signals: NDArray[np.float32], weights: NDArray[np.float32], log_odds: NDArray[np.float32]) -> None:
    """Fill `log_odds[document, column]`, which starts as zeros, with `weights[weight, column]`."""
    for document in range(len(signals)):
        for signal in range(SIGNALS):
            for column in range(weights.shape[1]):
                log_odds[document, column] += signals[document, signal, column] * weights[signal, column]
        for column in range(weights.shape[1]):
            total = log_odds[document, column]
            for place in range(len(KNEES)):
                past_knee = max(total - weights[KNEES[0] + place, column], np.float32(0))
                log_odds[document, column] += past_knee * weights[BENDS[0] + place, column]
