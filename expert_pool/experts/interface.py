"""What an expert is: something that gives each document and label a few named numbers, its signals.

It either learns online, or is fitted at each retrain. The combiner weighs its signals, and the model stores
its state, both by name. So a new expert needs only a class, and a line in `registry`.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from expert_pool.examples.store import Lesson
from expert_pool.examples.taxonomy import Labels
from expert_pool.examples.tracked import TrackedTable
from expert_pool.examples.truth import Truth
from expert_pool.experts.training_set import Fold, TrainingSet
from expert_pool.features.featurizer import Features
from expert_pool.predictions import Evidence, Explanation
from expert_pool.settings import ModelSettings

Floats = NDArray[np.float32]

LEAST_CHANCE = 1e-6  # Keeps the log-odds of "no evidence at all" finite.
_MOST_EVIDENCE = 5


class Signal(NamedTuple):
    name: str  # Also the name of its part in an explanation.
    weight: float = 0.0  # What it is worth in log-odds before any fit, if its expert had to decide alone.
    lead: float | None = None  # The same for how far a label is ahead of the best other, if that counts.
    spread: float = 0.5  # How far a fitted weight is expected to stray from the first.
    # A ceiling is the most that the log-odds may be. An override is the least if it is above zero, the
    # most if it is below, and otherwise nothing. Neither is weighed. They apply in the registry's order.
    role: Literal["weighed", "ceiling", "override"] = "weighed"


class Lessons(NamedTuple):
    """A batch to learn, in order."""

    items: Sequence[Lesson]
    features: Features
    truth: Truth
    is_new: NDArray[np.bool_]  # False for a document that has been learned before.


class Fitted(NamedTuple):
    """What the live version makes of a batch."""

    signals: Mapping[str, Floats]  # Each as `[document, column]`.
    counts: (
        Floats  # The examples that it saw, as `[(without, with), column]`. Zero for a label that it lacks.
    )


class Expert(ABC):
    name: ClassVar[str]
    signals: ClassVar[tuple[Signal, ...]]
    state_type: ClassVar[Any] = None  # Anything that msgspec encodes, and numpy arrays.
    threshold_alone: ClassVar[float] = 0.5
    knows_names: ClassVar[bool] = False  # Whether it can decide on a label that has no examples yet.
    say: float = 1.0  # Its share of the verdict before any fit, beside the others that could decide alone.

    def use_labels(self, labels: Labels) -> None:
        """From now on, these are the columns."""
        self.labels = labels

    @abstractmethod
    def score(self, features: Features, out: Floats) -> None:
        """Fill `out[signal, document, column]`."""

    def log_odds_alone(self, signals: Floats) -> Floats:
        """Its verdict, when it is asked for by name, from what `score` filled in."""
        return signals[0].copy()

    def explain(  # noqa: B027
        self, features: Features, document: int, column: int, weights: Sequence[float], why: Explanation
    ) -> None:
        """Add evidence to an explanation. A unit of each signal is worth `weights` in log-odds."""


class OnlineExpert(Expert):
    """What it stores must follow from the order of its lessons, and never from how they were batched."""

    tables: Mapping[str, TrackedTable[Any]] = {}  # For what is too large to store at every checkpoint.

    def __init__(self, settings: ModelSettings, earlier: Mapping[str, "OnlineExpert"]) -> None:
        """`earlier` holds the experts before it in the registry."""
        self.configure(settings)

    def configure(self, settings: ModelSettings) -> None:
        self.settings = settings

    def screen(self, lessons: Lessons, fitted: Fitted | None) -> Truth:
        """The part of a batch's truth that is to be learned."""
        return lessons.truth

    @abstractmethod
    def learn(self, lessons: Lessons, out: Floats) -> None:
        """Learn each document, and fill `out` with the signals that it had just before."""

    def learn_mistakes(self, lessons: Lessons, wrong: NDArray[np.bool_]) -> None:
        """Hear which of the combined verdicts on a batch were wrong, by `[document, column]`."""

    def forget(self, identities: Collection[bytes], teacher: str | None) -> None:
        """Drop what is kept of some documents. They are `teacher`'s, if that one's labels were undone."""
        for table in self.tables.values():
            for identity in filter(table.get, identities):
                table.pop(identity)

    def merge_labels(self, number: int, into: int) -> None:
        """Hear that one label has become part of another, whose examples will then be replayed."""

    def clear(self) -> None:
        """Unlearn all that `learn` taught."""

    def state(self) -> Any:
        return None

    def restore(self, state: Any) -> None:
        """Take back what `state` returned."""


class BatchExpert(Expert):
    def __init__(self, state: Any, numbers: NDArray[np.int64]) -> None:
        """`numbers` are the labels that `fit` knew as columns."""
        self.state, self.numbers = state, numbers

    def use_labels(self, labels: Labels) -> None:
        """`places` says which fitted column each is. Signals for a label that has none are ignored."""
        self.places = labels.places_in(self.numbers).clip(0)

    @staticmethod
    @abstractmethod
    def fit(training: TrainingSet, folds: Sequence[Fold]) -> Iterator[Any]:
        """A state for each fold, or None if the expert takes no part."""


def strongest_phrases(
    features: Features, first: int, pulls: Floats, sign: int = 1, limit: int = _MOST_EVIDENCE
) -> list[Evidence]:
    """Of the phrases from place `first` on, those that pull hardest one way."""
    evidence = []
    for place in (-sign * pulls).argsort(kind="stable")[:limit].tolist():
        if sign * pulls[place] > 0:
            field, words = features.spelled(first + place)
            evidence.append(Evidence(words if field is None else f"{field}: {words}", float(pulls[place])))
    return evidence
