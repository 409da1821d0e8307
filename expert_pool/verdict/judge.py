"""Scoring a batch with a pool, a version and the precedents, for one set of labels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from expert_pool.memory.taxonomy import Taxonomy
from expert_pool.pool.pool import Pool
from expert_pool.pool.table import LANES
from expert_pool.rocchio.plain import NEVER
from expert_pool.settings import LEARNERS, Decision, InvalidSettingError, Learner
from expert_pool.text.batch import Batch
from expert_pool.verdict import combiner, thresholds
from expert_pool.verdict import signals as s
from expert_pool.verdict.precedents import Precedents
from expert_pool.verdict.trust import Trust
from expert_pool.version import Version

_LEAST = 1e-6  # Keeps the log-odds of "no rule fired" and "no term in common" finite.
_DEFAULT_THRESHOLDS = {"combined": thresholds.USUAL, "ripper": 2 * _LEAST}  # Any rule that fires decides.


class Hearing(NamedTuple):
    """What every learner made of a batch."""

    batch: Batch
    votes: NDArray[np.float32]
    fired: NDArray[np.bool_]
    signals: NDArray[np.float32]


class Judge:
    """Its columns are the labels in use when it was made. Make another when they, or the version, change."""

    def __init__(
        self, taxonomy: Taxonomy, pool: Pool, version: Version | None, trust: Trust, precedents: Precedents
    ) -> None:
        self.pool, self.version, self.trust, self.precedents = pool, version, trust, precedents
        self.names = np.array([name for name in taxonomy.names if name is not None], object)
        self.numbers = np.flatnonzero([name is not None for name in taxonomy.names])
        self.columns = {number: column for column, number in enumerate(self.numbers.tolist())}
        self.since = np.array(taxonomy.since, np.int64)[self.numbers]
        self.label_count = len(taxonomy.names)
        self.online_weights = combiner.ONLINE_WEIGHTS[:, None].repeat(len(self.numbers), 1)
        self.version_weights = self.online_weights.copy()
        self._rocchio_thresholds = np.full(len(self.numbers), NEVER, np.float32)
        self._rivals = np.arange(len(self.numbers))
        if version:
            learned = version.learned
            columns = np.flatnonzero(np.isin(self.numbers, np.flatnonzero(learned.trained)))
            numbers = self.numbers[columns]
            if len(columns):  # A label that is new to the version must not move the others' scores.
                self._rivals = columns
            self.version_weights[:, columns] = combiner.label_weights(
                version.calibration.coefficients, learned.log_priors[numbers]
            )
            self._rocchio_thresholds[columns] = learned.rocchio_thresholds[numbers]
        self._cuts: tuple[Decision, dict[Learner, NDArray[np.float32]]] = (Decision(), {})
        self.reweigh()

    def reweigh(self) -> None:
        """Hand labels over to the pool alone as far as the version has lost trust on them."""
        handed_over = self.trust.handed_over(self.numbers)
        self.weights = self.version_weights + handed_over * (self.online_weights - self.version_weights)

    def hear(self, batch: Batch) -> Hearing:
        documents, policy = len(batch.starts) - 1, self.pool.policy
        votes = self.pool.votes(batch, self.label_count)
        if self.version:
            matches, fired = self.version.matches(batch, self.label_count, self.trust.rule_weights)
        else:
            matches, fired = (
                np.zeros((documents, self.label_count, LANES), np.float32),
                np.zeros((documents, 0), np.bool_),
            )
        signals = np.empty((documents, s.SIGNALS, len(self.numbers)), np.float32)
        s.gather(votes, matches, self.numbers, self._rivals, (policy.prior_yes, policy.prior_no), signals)
        return Hearing(batch, votes, fired, signals)

    def weighed(self, signals: NDArray[np.float32], weights: NDArray[np.float32]) -> NDArray[np.float32]:
        log_odds = np.zeros((len(signals), len(self.numbers)), np.float32)
        s.weigh(signals, weights, log_odds)
        return log_odds

    def log_odds(self, hearing: Hearing, learner: Learner) -> NDArray[np.float32]:
        """As `[document, column]`. Only the combined ones are calibrated."""
        if learner == "combined":
            log_odds = self.weighed(hearing.signals, self.weights)
            for document, number, ruling in self.precedents.rulings(hearing.batch, self.pool):
                if (column := self.columns.get(number)) is not None:
                    log_odds[document, column] = (max if ruling > 0 else min)(
                        log_odds[document, column], ruling
                    )
            return log_odds
        if learner == "sleeping-experts":
            return hearing.signals[:, s.EXPERTS].copy()
        if learner == "rocchio":
            return np.log(np.maximum(hearing.signals[:, s.PLAIN], _LEAST) / self._rocchio_thresholds)
        if learner == "ripper":
            return _logit(np.maximum(hearing.signals[:, s.RULE], _LEAST))
        raise InvalidSettingError(f"the learner must be one of {', '.join(LEARNERS)}, not {learner!r}")

    def cuts(self, decision: Decision, learner: Learner) -> NDArray[np.float32]:
        """Each column's threshold, as log-odds."""
        if decision is not self._cuts[0]:
            self._cuts = (decision, {})
        if learner not in self._cuts[1]:
            calibration = self.version.calibration if self.version and learner == "combined" else None
            default = _DEFAULT_THRESHOLDS.get(learner, thresholds.EVEN)
            chosen = thresholds.for_decision(
                decision, self.names.tolist(), self.numbers, calibration, default
            )
            self._cuts[1][learner] = _logit(chosen)
        return self._cuts[1][learner]


def _logit(probabilities: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.log(probabilities / np.maximum(1 - probabilities, 1e-9))
