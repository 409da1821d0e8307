"""Making a version: the batch learners, and a combiner fitted on documents that no learner had seen.

For each held-out slice of the window a whole scratch model, pool and all, learns the rest and scores
the slice with the code that serves users. So one retrain is enough, in whatever order the labels came.
"""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from expert_pool.memory.memory import Memory
from expert_pool.memory.truth import Truth
from expert_pool.pool.pool import Pool
from expert_pool.settings import Decision
from expert_pool.text.batch import Phraser
from expert_pool.training.batch_learners import BatchLearners
from expert_pool.verdict import combiner, thresholds
from expert_pool.verdict import signals as s
from expert_pool.verdict.judge import Judge
from expert_pool.verdict.precedents import Precedents
from expert_pool.verdict.trust import Trust
from expert_pool.version import Calibration, Version
from expert_pool.version_info import Comparison, VersionInfo

_SLICES = 5
_ENOUGH_HELD_OUT = 3500
_CANDIDATES = 12  # Of a document's labels, the likeliest. The rest would only slow the fit.
_CANDIDATE_WEIGHTS = np.zeros(s.SIGNALS, np.float32)
_CANDIDATE_WEIGHTS[[s.EXPERTS, s.PLAIN, s.REFINED, s.NAME]] = 1, 3, 3, 2
_LEAST_KEPT = 0.02  # Held-out verdicts under this probability bear on no target precision.
_CLEARLY_WORSE_F1, _CLEARLY_WORSE_T = 0.05, 3.0


class Cases(NamedTuple):
    """Held-out documents, each with its candidate labels."""

    documents: NDArray[np.int64]
    numbers: NDArray[np.int64]
    signals: NDArray[np.float32]
    log_priors: NDArray[np.float32]
    applies: NDArray[np.bool_]


class Trainer:
    def __init__(self, memory: Memory, live: Version | None, without: Sequence[str] = ()) -> None:
        """`without` names parts of the verdict to leave out, for ablations."""
        self._started = time.perf_counter()
        self._settings, self._state, self._live = memory.settings, memory.state, live
        self._muted = [signal for part in without for signal in s.PARTS[part]]
        self._examples = memory.shuffled_examples()
        self._phraser = Phraser(self._settings)
        self._learners = BatchLearners(self._examples, self._state.taxonomy, self._settings)
        self._positives = np.zeros(len(self._examples), np.int64)  # By held-out document.
        self._live_counts = np.full(
            (2, len(self._examples)), -1
        )  # The live version's labels, and its right ones.

    def train(self) -> Version:
        count = len(self._examples)
        size = min(math.ceil(count / _SLICES), _ENOUGH_HELD_OUT)
        starts = range(0, min(count, _ENOUGH_HELD_OUT), size) if count >= 2 * _SLICES else range(0)
        slices = [self._held_out(np.arange(start, min(start + size, count))) for start in starts]
        learned = self._learners.train(np.ones(count, np.bool_), to_publish=True)
        calibration, heldout_f1, comparison = _UNCALIBRATED, None, None
        if any(len(cases.documents) for cases in slices):
            calibration, heldout_f1, comparison = self._calibrate(
                Cases(*map(np.concatenate, zip(*slices, strict=True)))
            )
        info = VersionInfo(
            trained_at=time.time(),
            seconds=time.perf_counter() - self._started,
            documents=count,
            revision=self._state.revision,
            labels=int(learned.trained.sum()),
            rules=len(learned.rules),
            heldout_f1=heldout_f1,
            comparison=comparison,
        )
        return Version(info, learned, calibration)

    def _held_out(self, held: NDArray[np.int64]) -> Cases:
        use = np.ones(len(self._examples), np.bool_)
        use[held] = False
        learned, pool = self._learners.train(use, to_publish=False), Pool(self._settings)
        for since in self._state.taxonomy.since:
            pool.add_label(since)
        pool.replay(self._phraser, [self._examples[document] for document in np.flatnonzero(use)])
        judge = self._judge(pool, Version(_UNPUBLISHED, learned, _UNCALIBRATED))
        live = self._judge(pool, self._live)
        examples, parts = [self._examples[document] for document in held], []
        for part, batch in self._phraser.batches(examples):
            truth, signals = Truth(examples[part]).of(judge.numbers, judge.since), judge.hear(batch).signals
            signals[:, self._muted] = 0
            self._positives[held[part]] = (truth > 0).sum(1)
            usable = (truth != 0) & learned.trained[judge.numbers]
            promise = np.where(usable, _CANDIDATE_WEIGHTS @ signals, -np.inf)
            if promise.shape[1] > _CANDIDATES:
                usable &= promise > np.partition(promise, -_CANDIDATES - 1)[:, -_CANDIDATES - 1, None]
            rows, columns = usable.nonzero()
            numbers = judge.numbers[columns]
            parts.append(
                (
                    held[part][rows],
                    numbers,
                    signals[rows, :, columns],
                    learned.log_priors[numbers],
                    truth[rows, columns] > 0,
                )
            )
            if self._live:
                given = (live.log_odds(live.hear(batch), "combined") > live.cuts(_USUAL, "combined")) & (
                    truth != 0
                )
                self._live_counts[:, held[part]] = given.sum(1), (given & (truth > 0)).sum(1)
        return Cases(*map(np.concatenate, zip(*parts, strict=True)))

    def _judge(self, pool: Pool, version: Version | None) -> Judge:
        trust = Trust()
        trust.use(version)
        return Judge(self._state.taxonomy, pool, version, trust, Precedents())

    def _calibrate(self, cases: Cases) -> tuple[Calibration, float, Comparison | None]:
        coefficients, log_odds = combiner.fit(cases.signals, cases.log_priors, cases.applies)
        coefficients[self._muted] = 0
        probabilities = combiner.sigmoid(log_odds).astype(np.float32)
        order = (-probabilities).argsort(kind="stable")
        threshold = thresholds.best_for_f1(cases.applies[order], int(self._positives.sum()))
        kept = order[probabilities[order] > _LEAST_KEPT]
        calibration = Calibration(
            coefficients, threshold, cases.numbers[kept], probabilities[kept], cases.applies[kept]
        )
        given = probabilities > threshold
        counts = np.array(
            [
                np.bincount(cases.documents[chosen], minlength=len(self._examples))
                for chosen in (given, given & cases.applies)
            ]
        )
        return calibration, _f1(counts, self._positives), self._compare(counts)

    def _compare(self, counts: NDArray[np.int64]) -> Comparison | None:
        """A paired test on each document's errors, over held-out documents newer than the live version."""
        if not self._live:
            return None
        sequences = np.array([example.sequence for example in self._examples])
        unseen = (self._live_counts[0] >= 0) & (sequences > self._live.info.revision)
        if not unseen.any():
            return None
        ours, theirs, positives = counts[:, unseen], self._live_counts[:, unseen], self._positives[unseen]
        extra_errors = (ours[0] - 2 * ours[1]) - (theirs[0] - 2 * theirs[1])
        is_significant = extra_errors.sum() > _CLEARLY_WORSE_T * math.sqrt((extra_errors**2).sum())
        f1, live_f1 = _f1(ours, positives), _f1(theirs, positives)
        # A version that still holds forgotten documents has to go, however good it is.
        may_stay = self._state.forgot_at <= self._live.info.revision
        return Comparison(
            int(unseen.sum()),
            f1,
            live_f1,
            bool(is_significant and may_stay and f1 < live_f1 - _CLEARLY_WORSE_F1),
        )


def _f1(counts: NDArray[np.int64], positives: NDArray[np.int64]) -> float:
    given, right = counts.sum(1)
    return float(2 * right / max(given + positives.sum(), 1))


_USUAL = Decision()
_UNPUBLISHED = VersionInfo(trained_at=-1, seconds=0, documents=0, revision=0, labels=0, rules=0)
_UNCALIBRATED = Calibration(
    combiner.USUAL_COEFFICIENTS,
    thresholds.USUAL,
    np.zeros(0, np.int64),
    np.zeros(0, np.float32),
    np.zeros(0, np.bool_),
)
