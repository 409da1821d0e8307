"""How good the model has lately been, by its verdicts on new labelled documents before it learned them.

Evidence fades with further evidence and not with time, so a quiet stream keeps its figures. The learner
leaves them in the store, where they outlast it and where `status` and every worker can read them.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from expert_pool.settings import LEARNERS
from expert_pool.storage.store import Store

if TYPE_CHECKING:
    import numpy as np

COMMONEST_LABELS = 10
DRIFT_LIMIT = 0.25  # The quality alert's threshold.

_RECENT_HALF_LIFE = 200  # In labels. With half as many, chance alone can pass the drift limit.
_STEADY_HALF_LIFE = 2000
_USUAL_HALF_LIFE_SECONDS = 24 * 3600
_FEWEST = 10  # A ratio of fewer labels than this is not reported.
_ENOUGH_LABELS = 200  # Fewer can be all right by luck, and would set a standard that cannot be kept.
_LEAST_F1 = 0.4  # A share of a lower F1 than this is mostly noise.
_NOTES, _QUALITY, _NOTES_KEPT = "notes", b"quality", 16


class Tally(Struct, frozen=True, array_like=True):
    right: float = 0
    false_alarms: float = 0
    misses: float = 0

    @property
    def labels(self) -> float:
        """The mean of those given and those that were true, which is what F1 divides by."""
        return self.right + (self.false_alarms + self.misses) / 2

    def then(self, counts: Sequence[int], half_life: float) -> "Tally":
        new = Tally(*counts)
        kept = 0.5 ** (new.labels / half_life)
        return Tally(
            kept * self.right + new.right,
            kept * self.false_alarms + new.false_alarms,
            kept * self.misses + new.misses,
        )

    def measures(self) -> dict[str, float | None]:
        wholes = {
            "precision": self.right + self.false_alarms,
            "recall": self.right + self.misses,
            "f1": self.labels,
        }
        return {name: self.right / whole if whole >= _FEWEST else None for name, whole in wholes.items()}

    @property
    def f1(self) -> float:
        return self.right / self.labels if self.labels else 0.0


class Quality(Struct, frozen=True):
    """Precision, recall and F1 by learner and by label. None where there is too little to go on."""

    learners: dict[str, dict[str, float | None]]
    labels: dict[str, dict[str, float | None]]
    usual_f1: float | None
    drift: float
    measured_at: float


class QualityRecord(Struct, frozen=True):
    learners: dict[str, Tally] = {}
    labels: dict[str, Tally] = {}
    steady: Tally = Tally()
    usual_f1: float | None = None
    measured_at: float = 0.0

    def then(self, label_counts: Mapping[str, int], counts: "np.ndarray", now: float) -> "QualityRecord":
        """`counts` is `[learner, label, (right, false alarm, missed)]`, in the order of `label_counts`."""
        by_learner = dict(zip(LEARNERS, counts.sum(axis=1).tolist(), strict=True))
        by_label = dict(zip(label_counts, counts[LEARNERS.index("combined")].tolist(), strict=True))
        commonest = {name: by_label[name] for name, _ in Counter(label_counts).most_common(COMMONEST_LABELS)}
        steady = self.steady.then(by_learner["combined"], _STEADY_HALF_LIFE)
        # The standard rises at once but falls only by the clock, or a fast bad stream would soon be usual.
        kept = 0.5 ** (max(now - self.measured_at, 0) / _USUAL_HALF_LIFE_SECONDS)
        usual = steady.f1 + kept * max((self.usual_f1 or 0) - steady.f1, 0)
        return QualityRecord(
            _recent(self.learners, by_learner),
            _recent(self.labels, commonest),
            steady,
            usual if steady.labels >= _ENOUGH_LABELS else None,
            now,
        )

    def summary(self) -> Quality | None:
        if self.steady.labels < _FEWEST:
            return None
        usual = self.usual_f1 or 0
        return Quality(
            {name: tally.measures() for name, tally in self.learners.items()},
            {name: tally.measures() for name, tally in self.labels.items()},
            self.usual_f1,
            max(usual - self.learners["combined"].f1, 0) / max(usual, _LEAST_F1),
            self.measured_at,
        )

    @classmethod
    def read(cls, store: Store) -> "QualityRecord":
        packed = store.recall(_NOTES, _QUALITY)
        return msgspec.msgpack.decode(packed, type=cls) if packed else cls()

    def write(self, store: Store) -> None:
        store.remember(_NOTES, {_QUALITY: msgspec.msgpack.encode(self)}, _NOTES_KEPT)


def _recent(tallies: Mapping[str, Tally], counts: Mapping[str, Sequence[int]]) -> dict[str, Tally]:
    return {name: tallies.get(name, Tally()).then(new, _RECENT_HALF_LIFE) for name, new in counts.items()}
