"""The master's prediction: the weights of a document's awake experts, added up by label."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from expert_pool.compiled import inline, tight_kernel
from expert_pool.lanes import add_row, prefetch
from expert_pool.pool.table import LABEL, LANES, find, home
from expert_pool.text.phrases import EXPERT


@tight_kernel
def vote(
    slots: NDArray[Any],
    cells: NDArray[np.float32],
    voting_level: int,
    starts: NDArray[np.int64],
    phrases: NDArray[Any],
    awake: NDArray[np.uint64],
    votes: NDArray[np.float32],
) -> None:
    """Add into `votes[document, label, lane]`. `awake` is scratch space."""
    for document in range(len(starts) - 1):
        prefetch_slots(slots, starts, phrases, document)
        count = 0
        for phrase in phrases[starts[document] : starts[document + 1]]:
            place = find(slots, phrase["key"])
            slot = slots[place]
            prefetch(cells, slot["row"])
            awake[count] = place
            count += (slot["length"] > 0) & (slot["level"] >= voting_level) & (phrase["roles"] & EXPERT)
        totals = votes[document]
        for place in awake[:count]:
            add_cells(totals, cells, slots[place]["row"], slots[place]["length"], np.float32(1))


@inline
def prefetch_slots(
    slots: NDArray[Any], starts: NDArray[np.int64], phrases: NDArray[Any], document: int
) -> None:
    for phrase in phrases[starts[document] : starts[document + 1]]:
        prefetch(slots, home(slots, phrase["key"]))


@inline
def add_cells(
    totals: NDArray[np.float32], cells: NDArray[np.float32], row: int, length: int, factor: np.float32
) -> None:
    """Add each cell of a row to its label's totals. The LABEL lane of the totals means nothing."""
    for cell in range(row, row + length):
        add_row(totals, np.int32(cells[np.uint64(cell), LABEL]), cells, cell, factor, LANES)
