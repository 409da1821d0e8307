"""One label's update for one document: steps 4 to 7 of the paper's Figure 3, and a linear step."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from expert_pool.compiled import inline, tight_kernel
from expert_pool.pool.policy import LINEAR_START, Policy
from expert_pool.pool.table import (
    LABEL,
    LESSONS,
    LEVEL_COUNTS,
    LINEAR,
    NO,
    YES,
    Table,
    find_or_add_cell,
    mark_cell,
    mark_phrase,
)

MIN_WEIGHT = 1e-6  # A weight of zero could never recover.
DOUBT = 5.0  # How hard the documents that a phrase was in before count against a cell that wakes.
MOST_LINEAR_STEP = 2.0
# As in AROW, a phrase's linear weight moves less as evidence about it builds up. By level.
PLASTICITY = (1 + LEVEL_COUNTS / 10) ** -0.75


class History(NamedTuple):
    """By label."""

    since: NDArray[np.int64]  # Documents with an earlier horizon are not its negatives.
    positives: NDArray[np.int64]
    skipped: NDArray[np.int64]  # Documents that the pool had counted before the label's `since`.


@tight_kernel
def update(
    table: Table,
    policy: Policy,
    history: History,
    label: int,
    totals: NDArray[np.float32],
    places: NDArray[np.int64],
    awake: NDArray[np.int64],
) -> None:
    """`totals` has the truth, 1 or -1, in its LABEL lane. `places` are slots, and `awake` is scratch."""
    cells = table.cells
    truth, yes, no = totals[LABEL], np.float64(totals[YES]), np.float64(totals[NO])
    beta = policy.beta
    if policy.margin < math.inf:  # The surer the mistake, the harder the lesson.
        belief = (yes + policy.prior_yes) / (yes + no + policy.prior_yes + policy.prior_no)
        beta **= 2 * (1 - belief if truth > 0 else belief)

    # Step 4. A new phrase wakes with both weights at 1. One met before, without this label, doubts it.
    commonest = policy.commoner_in_positive if truth > 0 else policy.commoner_in_negative
    count, plasticity = 0, 0.0
    for place in places:
        slot = table.slots[np.uint64(place)]
        commoner = _times_commoner(LEVEL_COUNTS[slot["level"]], table.counts[LESSONS], history, label)
        cell = find_or_add_cell(table, slot, label, commoner <= commonest)
        if cell:
            if cells[cell, YES] == 0:
                cells[cell, YES], cells[cell, NO] = max(1 / (1 + DOUBT * commoner), MIN_WEIGHT), 1
                yes, no = yes + cells[cell, YES], no + cells[cell, NO]
            mark_phrase(table, slot)
            mark_cell(table, cell, label)
            awake[0, count], awake[1, count] = cell, slot["level"]
            plasticity += PLASTICITY[slot["level"]]
            count += 1

    # Steps 6 and 7. Those who were wrong are demoted, and the total weight of the awake stays the same.
    right, wrong = (YES, NO) if truth > 0 else (NO, YES)
    scale = (yes + no) / (yes + beta * no if truth > 0 else no + beta * yes)
    shortfall = max(1 - truth * (totals[LINEAR] + LINEAR_START), 0)
    step = truth * min(shortfall, MOST_LINEAR_STEP) / plasticity
    for expert in range(count):
        weights = cells[np.uint64(awake[0, expert])]
        weights[right] *= scale
        weights[wrong] = max(weights[wrong] * scale * beta, MIN_WEIGHT)
        weights[LINEAR] += step * PLASTICITY[awake[1, expert]]


@inline
def _times_commoner(documents: float, lessons: int, history: History, label: int) -> float:
    """How many times more documents a phrase has been in than a label."""
    if history.skipped[label]:
        # Stories from before a topic was declared may have been on it, so only common words count them.
        documents *= max(lessons - history.skipped[label], documents) / lessons
    return documents / (history.positives[label] + 1)
