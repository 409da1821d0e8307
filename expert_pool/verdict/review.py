"""Scoring labelled documents just before they are learned, and acting on how that went."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from expert_pool.memory.memory import Admission
from expert_pool.memory.truth import Truth
from expert_pool.settings import LEARNERS, Decision
from expert_pool.text.batch import Batch, Phraser
from expert_pool.verdict.copies import sketches
from expert_pool.verdict.judge import Judge
from expert_pool.verdict.precedents import Precedent

MOST_REVIEWED_WHOLE = 64  # More at once is a load, not a person's feedback, and a sample will do.
_SAMPLED_ONE_IN = 32


class Reviewer:
    def __init__(self) -> None:
        self._quality = np.zeros((2, len(LEARNERS), 0, 3), np.int64)  # By label number.

    def review(
        self, judge: Judge, decision: Decision, phraser: Phraser, admissions: Sequence[Admission]
    ) -> None:
        whole = len(admissions) <= MOST_REVIEWED_WHOLE
        if not whole:
            admissions = [
                one for one in admissions if one.is_correction or one.example.sequence % _SAMPLED_ONE_IN == 0
            ]
        for part, batch in phraser.batches([admission.example for admission in admissions]):
            self._review(judge, decision, batch, admissions[part], whole)

    def _review(
        self, judge: Judge, decision: Decision, batch: Batch, admissions: Sequence[Admission], whole: bool
    ) -> None:
        """`whole` says that these are all of the documents at hand, and so each error sets a precedent."""
        hearing = judge.hear(batch)
        truth = Truth([admission.example for admission in admissions]).of(judge.numbers, judge.since)
        corrected = np.array([admission.is_correction for admission in admissions])
        log_odds = np.array([judge.log_odds(hearing, learner) for learner in LEARNERS])
        given = log_odds > np.array([judge.cuts(decision, learner) for learner in LEARNERS])[:, None]
        if decision.exclusive and len(judge.numbers):
            given = log_odds.argmax(2)[..., None] == np.arange(len(judge.numbers))
        self._count(judge, given, truth, corrected)

        wrong = given[0] != (truth > 0)
        _set_precedents(judge, batch, admissions, truth, wrong & (truth != 0) & (corrected | whole)[:, None])
        if judge.version:
            # The learners have seen a relabelled document before, with the wrong labels.
            fair = truth * np.array([[admission.earlier is None] for admission in admissions])
            version_loss, online_loss = (
                np.logaddexp(0, -fair * judge.weighed(hearing.signals, weights))
                for weights in (judge.version_weights, judge.online_weights)
            )
            judge.trust.weigh_losses(judge.numbers, version_loss - online_loss)
            by_number = np.zeros(
                (len(truth), max(judge.label_count, len(judge.version.learned.biases))), np.int8
            )
            by_number[:, judge.numbers] = truth
            documents, rules = hearing.fired.nonzero()
            judge.trust.weigh_rules(rules, by_number[documents, judge.version.learned.rule_labels[rules]])
            judge.reweigh()

    def take_quality(self, judge: Judge) -> NDArray[np.int64]:
        self._fit_to(judge)
        quality = self._quality[:, :, judge.numbers]
        self._quality[:] = 0
        return quality

    def _count(
        self, judge: Judge, given: NDArray[np.bool_], truth: NDArray[np.int8], corrected: NDArray[np.bool_]
    ) -> None:
        self._fit_to(judge)
        learners, documents, columns = (given & (truth != 0) | (truth > 0)).nonzero()
        kinds = np.where(given[learners, documents, columns], truth[documents, columns] < 0, 2)
        np.add.at(
            self._quality, (corrected[documents].astype(np.int64), learners, judge.numbers[columns], kinds), 1
        )

    def _fit_to(self, judge: Judge) -> None:
        if (missing := judge.label_count - self._quality.shape[2]) > 0:
            self._quality = np.pad(self._quality, ((0, 0), (0, 0), (0, missing), (0, 0)))


def _set_precedents(
    judge: Judge,
    batch: Batch,
    admissions: Sequence[Admission],
    truth: NDArray[np.int8],
    wrong: NDArray[np.bool_],
) -> None:
    found = None
    for place, admission in enumerate(admissions):
        if not admission.earlier and not wrong[place].any():
            continue
        example, labels = admission.example, set(judge.numbers[wrong[place]].tolist())
        if admission.earlier:
            labels |= set(example.positives) ^ set(admission.earlier.positives)
        if before := judge.precedents.get(admission.identity):
            labels |= {max(label, ~label) for label in before.labels}
        rulings = tuple(
            label if truth[place, column] > 0 else ~label
            for label in sorted(labels)
            if (column := judge.columns.get(label)) is not None and truth[place, column]
        )
        if rulings:
            found = sketches(batch.starts, batch.phrases)[0] if found is None else found
            judge.precedents.set(
                admission.identity, Precedent(example.sequence, found[place].tobytes(), rulings)
            )
