"""The probability above which each label is given."""

import numpy as np
from numpy.typing import NDArray

from expert_pool.ensemble.version import Calibration
from expert_pool.examples.taxonomy import Labels
from expert_pool.settings import Decision

USUAL = 0.4  # For the combined verdict, until there are held-out documents to learn one from.
# Names alone reach an F1 of about 0.4, and the best cut is half of that.
FOR_NAMES_ALONE = Calibration(0.2, np.zeros(0, np.int64), np.zeros(0, np.float32), np.zeros(0, np.bool_))
_CASES_TO_TRUST = 10  # With fewer held-out verdicts than this, the probabilities count for more.


def best_for_f1(right: NDArray[np.bool_], positives: int) -> float:
    """From held-out verdicts, highest first.

    With calibrated probabilities the best cut is half the best F1 (Lipton et al., 2014), which is far
    steadier than the place of the peak.
    """
    best_f1 = (2 * right.cumsum() / (np.arange(1, len(right) + 1) + positives)).max(initial=0)
    return float((best_f1 / 2 * positives + USUAL * _CASES_TO_TRUST) / (positives + _CASES_TO_TRUST))


def for_precision(probabilities: NDArray[np.float32], right: NDArray[np.bool_], target: float) -> float:
    """The lowest cut at which held-out verdicts, highest first, keep a precision.

    Never above the target itself, at which even the least likely label given meets it.
    """
    counts = np.arange(1, len(right) + 1)
    expected = (right.cumsum() + _CASES_TO_TRUST * probabilities.cumsum() / counts) / (
        counts + _CASES_TO_TRUST
    )
    return float(probabilities[expected >= target].min(initial=target))


def for_decision(
    decision: Decision,
    labels: Labels,
    calibration: Calibration | None,
    default: float,
) -> NDArray[np.float32]:
    def chosen(loss_ratio: float | None, precision: float | None, number: int | None) -> float | None:
        if loss_ratio:
            return 1 / (1 + loss_ratio)
        if not precision or calibration is None:
            return precision
        cases = slice(None) if number is None else calibration.labels == number
        return for_precision(calibration.probabilities[cases], calibration.right[cases], precision)

    usual = chosen(decision.loss_ratio, decision.target_precision, None) or (
        calibration.threshold if calibration else default
    )
    ratios, precisions = decision.label_loss_ratios, decision.label_target_precisions
    return np.array(
        [
            chosen(ratios.get(name), precisions.get(name), number) or usual
            for name, number in zip(labels.names, labels.numbers, strict=True)
        ],
        np.float32,
    )


def unmet_target(decision: Decision, labels: Labels, calibration: Calibration) -> str | None:
    """Says so if no held-out verdict, or under one in twenty of the right ones, passed a target's cut."""
    cuts, targets = for_decision(decision, labels, calibration, USUAL), decision.label_target_precisions
    for name, target in [(None, decision.target_precision), *targets.items()]:
        wanted = (
            labels.names == name if name else ~np.isin(labels.names, [*targets, *decision.label_loss_ratios])
        )
        if target and wanted.any():
            cases = np.isin(calibration.labels, labels.numbers[wanted])
            right, given = calibration.right[cases], calibration.probabilities[cases] >= cuts[wanted][0]
            if right[given].sum() <= right.sum() / 20 or right[given].mean() < target - 2 / np.sqrt(
                given.sum() * 4
            ):
                what = f"a precision of {target:g}" + (f" for {name!r}" if name else "")
                found = f"{right[given].sum():,} of the {given.sum():,} labels given were right"
                return f"{what} cannot be met yet: on held-out examples, {found}. Lower it, or add labels"
    return None
