"""The master's prediction: the weights of a document's awake experts, added up by label."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from expert_pool.features.phrases import EXPERT
from expert_pool.kernels.compiler import inline, tight_kernel
from expert_pool.kernels.hash_table import find, home
from expert_pool.kernels.intrinsics import LOOK_AHEAD, add_cells, prefetch, prefetch_row, vector_log
from expert_pool.presets import Policy

ODDS, LINEAR, CEILING = range(3)  # The signals.
LINEAR_START = -1.0  # The linear score of a document with no weights.


@tight_kernel
def vote(
    slots: NDArray[Any],
    cells: NDArray[Any],
    policy: Policy,
    labels: NDArray[np.int64],
    starts: NDArray[np.int64],
    phrases: NDArray[Any],
    awake: NDArray[np.int64],
    totals: NDArray[Any],
    out: NDArray[np.float32],
) -> None:
    """Fill `out[signal, document, column]`, given each column's label. `awake` and `totals` are scratch."""
    voting_level = int(policy.voting_level)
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
        add_votes(totals, slots, cells, awake[:count])
        write_signals(totals, policy, labels, out, document)


@inline
def prefetch_slots(
    slots: NDArray[Any], starts: NDArray[np.int64], phrases: NDArray[Any], document: int
) -> None:
    for phrase in phrases[starts[document] : starts[document + 1]]:
        prefetch(slots, home(slots, phrase["key"]) * (phrase["roles"] & EXPERT))


@inline
def add_votes(
    totals: NDArray[Any], slots: NDArray[Any], cells: NDArray[Any], places: NDArray[np.int64]
) -> None:
    """Make `totals`, a cell for each label, the sums over the phrases in some slots."""
    for total in totals:
        total["yes"], total["no"], total["linear"] = 0, 0, 0
    for index in range(len(places)):
        prefetch_row(cells, slots[np.uint64(places[min(index + LOOK_AHEAD, len(places) - 1)])]["row"])
        slot = slots[np.uint64(places[index])]
        add_cells(totals, cells, slot["row"], slot["length"], np.float32(1))


@inline
def write_signals(
    totals: NDArray[Any], policy: Policy, labels: NDArray[np.int64], out: NDArray[np.float32], document: int
) -> None:
    odds, linear = out[ODDS, document], out[LINEAR, document]
    prior_yes, prior_no = np.float32(policy.prior_yes), np.float32(policy.prior_no)
    for column in range(len(labels)):
        total = totals[np.uint64(labels[column])]
        odds[column] = (total["yes"] + prior_yes) / (total["no"] + prior_no)
        linear[column] = total["linear"] + np.float32(LINEAR_START)
    for column in range(len(labels)):  # Apart, for vector instructions.
        odds[column] = vector_log(odds[column])


@tight_kernel
def read_cells(
    slots: NDArray[Any],
    cells: NDArray[Any],
    policy: Policy,
    keys: NDArray[np.uint64],
    label: int,
    found: NDArray[Any],
) -> None:
    for index in range(len(keys)):
        slot = slots[find(slots, keys[index])]
        for cell in range(slot["row"], slot["row"] + slot["length"] * (slot["level"] >= policy.voting_level)):
            if cells[cell]["label"] == label:
                found[index] = cells[cell]
