"""A probability of spam as SpamAssassin's points, which mail servers' rules are written for."""

import math
from collections.abc import Mapping

from msgspec import Struct

from expert_pool.predictions import Explanation, Prediction
from producers.mail import SPAM

THRESHOLD = 5.0
POINTS_PER_LOG_ODDS = 1 / math.log(2)  # One point doubles the odds.

_WARMING_UP_CEILING = THRESHOLD - 0.1
_EARLY_CAUTION = 3.5  # Times the usual odds, for a model that marks mail before it has warmed up.
_NEAREST_TO_CERTAIN = 1e-15


class Verdict(Struct, frozen=True):
    points: float  # In whole tenths, as printed, because Exim compares the printed number.
    lacks: str | None = None  # Why a model that is warming up marks nothing.
    explanation: Explanation | None = None

    @property
    def is_spam(self) -> bool:
        return self.points >= THRESHOLD

    @property
    def symbol(self) -> str:
        if self.lacks:
            return "EXPERT_POOL_WARMING_UP"
        return "EXPERT_POOL_SPAM" if self.is_spam else "EXPERT_POOL_HAM"


def points_for(probability: float, loss_ratio: float) -> float:
    """THRESHOLD falls where marking a message and passing it have the same expected cost."""
    probability = min(max(probability, _NEAREST_TO_CERTAIN), 1 - _NEAREST_TO_CERTAIN)
    points = THRESHOLD + POINTS_PER_LOG_ODDS * math.log(loss_ratio * probability / (1 - probability))
    return math.floor(points * 10) / 10  # Down, so that rounding never marks a message.


def missing_examples(label_counts: Mapping[str, int], documents: int, minimum: int) -> str | None:
    spam = label_counts.get(SPAM, 0)
    lacking = [
        f"examples of {kind} (has {count}, needs {minimum})"
        for kind, count in (("spam", spam), ("good mail", documents - spam))
        if count < minimum
    ]
    return f"the model lacks {' and '.join(lacking)}" if lacking else None


def verdict_from(
    prediction: Prediction, loss_ratio: float, missing: str | None, is_flooded: bool = False
) -> Verdict:
    """`is_flooded` says that nearly all recent mail was reported spam, so good examples may never come."""
    lacks = missing or (None if is_flooded else prediction.warming_up)
    probability = prediction.scores.get(SPAM)
    if probability is None:
        return Verdict(0.0, lacks)
    is_early = prediction.warming_up and not lacks
    points = points_for(probability, loss_ratio / _EARLY_CAUTION if is_early else loss_ratio)
    explanation = (prediction.explanation or {}).get(SPAM)
    return Verdict(min(points, _WARMING_UP_CEILING) if lacks else points, lacks, explanation)
