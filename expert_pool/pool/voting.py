"""The master's prediction: the weights of a document's awake experts, added up by label."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from expert_pool.compiled import inline, tight_kernel
from expert_pool.lanes import add_row, prefetch
from expert_pool.pool.table import LABEL, LANES, find, home
from expert_pool.text.phrases import EXPERT

LOOK_AHEAD = 6  # Rows are far apart in memory, so each is asked for this many before its turn.


@tight_kernel
def vote(
    slots: NDArray[Any],
    cells: NDArray[np.float32],
    voting_level: int,
    starts: NDArray[np.int64],
    phrases: NDArray[Any],
    awake: NDArray[np.int64],
    votes: NDArray[np.float32],
) -> None:
    """Add into `votes[document, label, lane]`. `awake` is scratch space."""
    prefetch_slots(slots, starts, phrases, 0)
    for document in range(len(starts) - 1):
        count = 0
        for phrase in phrases[starts[document] : starts[document + 1]]:
            if phrase["roles"] & EXPERT:
                place = find(slots, phrase["key"])
                slot = slots[place]
                prefetch(cells, slot["row"])
                awake[np.uint64(count)] = place
                count += (slot["length"] > 0) & (slot["level"] >= voting_level)
        prefetch_slots(slots, starts, phrases, min(document + 1, len(starts) - 2))
        add_phrases(votes[document], slots, cells, awake[:count])


@inline
def prefetch_slots(
    slots: NDArray[Any], starts: NDArray[np.int64], phrases: NDArray[Any], document: int
) -> None:
    for phrase in phrases[starts[document] : starts[document + 1]]:
        prefetch(slots, home(slots, phrase["key"]) * (phrase["roles"] & EXPERT))


@inline
def add_phrases(
    totals: NDArray[np.float32], slots: NDArray[Any], cells: NDArray[np.float32], places: NDArray[np.int64]
) -> None:
    for index in range(len(places)):
        slot, later = (
            slots[np.uint64(places[index])],
            slots[np.uint64(places[min(index + LOOK_AHEAD, len(places) - 1)])],
        )
        prefetch_row(cells, later["row"])
        add_cells(totals, cells, slot["row"], slot["length"], np.float32(1))


@inline
def prefetch_row(cells: NDArray[np.float32], row: int) -> None:
    """The cache lines after a row's first. Always as many, since a wrong guess at a loop's end costs more."""
    for cell in range(4, 52, 4):
        prefetch(cells, row + cell)


@inline
def add_cells(
    totals: NDArray[np.float32], cells: NDArray[np.float32], row: int, length: int, factor: np.float32
) -> None:
    """Add each cell of a row to its label's totals. The LABEL lane of the totals means nothing."""
    for cell in range(row, row + length):
        add_row(totals, np.int32(cells[np.uint64(cell), LABEL]), cells, cell, factor, LANES)
