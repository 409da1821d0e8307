"""Counting the verdicts on labelled documents, given just before they were learned."""

import numpy as np
from numpy.typing import NDArray

from expert_pool.ensemble.ensemble import Ensemble, Scored
from expert_pool.examples.taxonomy import Labels
from expert_pool.examples.truth import NO, YES
from expert_pool.experts.interface import Lessons
from expert_pool.settings import LEARNERS, Decision


class QualityCounts:
    def __init__(self, labels: Labels) -> None:
        self._labels, self._counts = labels, np.zeros((2, len(LEARNERS), len(labels.numbers), 3), np.int64)

    def add(self, ensemble: Ensemble, decision: Decision, lessons: Lessons, scored: Scored) -> None:
        counts, width = self._for(ensemble.labels), len(ensemble.labels.numbers)
        truth = lessons.truth * np.array([bool(lesson.identity) for lesson in lessons.items])[:, None]
        corrected = np.array([lesson.is_correction for lesson in lessons.items], np.int64)
        for place, learner in enumerate(LEARNERS if width else ()):
            log_odds = ensemble.log_odds_of(learner, scored)
            given = log_odds > ensemble.cuts(decision, learner)
            if decision.exclusive:
                given = log_odds.argmax(1)[:, None] == np.arange(width)
            cases = np.flatnonzero(given & (truth == NO) | (truth == YES))
            kinds = np.where(given.take(cases), truth.take(cases) == NO, 2)
            np.add.at(counts[:, place], (corrected[cases // width], cases % width, kinds), 1)

    def take(self, labels: Labels) -> NDArray[np.int64]:
        """Since the last call: `[(new, corrected), learner, label, (right, false alarm, missed)]`."""
        counts = self._for(labels)
        self._counts = np.zeros_like(counts)
        return counts

    def _for(self, labels: Labels) -> NDArray[np.int64]:
        if labels is not self._labels:
            with_none = np.pad(self._counts, ((0, 0), (0, 0), (0, 1), (0, 0)))
            self._labels, self._counts = labels, with_none[:, :, labels.places_in(self._labels.numbers)]
        return self._counts
