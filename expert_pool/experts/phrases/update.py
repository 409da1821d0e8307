"""One label's update for one document: steps 4 to 7 of the paper's Figure 3, and a linear step."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from expert_pool.examples.truth import YES
from expert_pool.experts.phrases.table import LESSONS, LEVEL_COUNTS, Table, find_or_add_cell, mark_cell
from expert_pool.experts.phrases.voting import LINEAR_START
from expert_pool.kernels.compiler import inline, tight_kernel
from expert_pool.presets import Policy

MIN_WEIGHT = 1e-6  # A weight of zero could never recover.
DOUBT = 5.0  # How hard the documents that a phrase was in before count against a cell that wakes.
MOST_LINEAR_STEP = 2.0
# As in AROW, a phrase's linear weight moves less as evidence about it builds up. By level.
PLASTICITY = (1 + LEVEL_COUNTS / 10) ** -0.75

# What the pool knows of a label. `skipped` is the documents counted before it was declared new.
HISTORY = np.dtype([("number", np.int64), ("positives", np.int64), ("skipped", np.int64)])
AWAKE = np.dtype([("cell", np.uint64), ("plasticity", np.float64)])


@tight_kernel
def update(
    table: Table,
    policy: Policy,
    history: NDArray[Any],
    totals: NDArray[Any],
    label: int,
    truth: int,
    places: NDArray[np.int64],
    awake: NDArray[Any],
) -> None:
    """`totals` are the votes of the phrases in the slots at `places`. `awake` is scratch."""
    cells, applies = table.cells, truth == YES
    yes, no = np.float64(totals[label]["yes"]), np.float64(totals[label]["no"])
    belief = (yes + policy.prior_yes) / (yes + no + policy.prior_yes + policy.prior_no)
    beta = policy.beta ** (2 * abs(applies - belief)) ** policy.focus

    # Step 4. A new phrase wakes with both weights at 1. One met before, without this label, doubts it.
    commonest = policy.commoner_in_positive if applies else policy.commoner_in_negative
    count, plasticity = 0, 0.0
    for place in places:
        slot = table.slots[np.uint64(place)]
        commoner = _times_commoner(LEVEL_COUNTS[slot["level"]], table.counts[LESSONS], history[label])
        at = find_or_add_cell(table, slot, label, commoner <= commonest)
        if at:
            cell = cells[np.uint64(at)]
            if cell["yes"] == 0:
                cell["yes"], cell["no"] = max(1 / (1 + DOUBT * commoner), MIN_WEIGHT), 1
                yes, no = yes + cell["yes"], no + cell["no"]
            mark_cell(table, np.uint64(place), cell)
            awake[count]["cell"], awake[count]["plasticity"] = at, PLASTICITY[slot["level"]]
            plasticity += PLASTICITY[slot["level"]]
            count += 1

    # Steps 6 and 7. Those who were wrong are demoted, and the total weight of the awake stays the same.
    yes_factor, no_factor = (1.0, beta) if applies else (beta, 1.0)
    scale = (yes + no) / (yes * yes_factor + no * no_factor)
    shortfall = max(1 - truth * (totals[label]["linear"] + LINEAR_START), 0)
    step = truth * min(shortfall, MOST_LINEAR_STEP) / plasticity
    for expert in awake[:count]:
        cell = cells[expert["cell"]]
        cell["yes"] = max(cell["yes"] * scale * yes_factor, MIN_WEIGHT)
        cell["no"] = max(cell["no"] * scale * no_factor, MIN_WEIGHT)
        cell["linear"] += step * expert["plasticity"]


@inline
def _times_commoner(documents: float, lessons: int, history: Any) -> float:
    """How many times more documents a phrase has been in than a label."""
    if history["skipped"]:
        # Stories from before a topic was declared may have been on it, so only common words count them.
        documents *= max(lessons - history["skipped"], documents) / lessons
    return documents / (history["positives"] + 1)
