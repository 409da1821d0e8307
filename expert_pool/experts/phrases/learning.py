"""Sleeping experts for phrases: the loop of the paper's Figure 3, for every label at once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from expert_pool.examples.truth import NOT_JUDGED, YES, Truth
from expert_pool.experts.phrases import table as layout
from expert_pool.experts.phrases.counting import NOT_COUNTED, count_words
from expert_pool.experts.phrases.table import ERA, LESSONS, LEVEL_COUNTS, Table, find_or_add, mark_phrase
from expert_pool.experts.phrases.update import update
from expert_pool.experts.phrases.voting import LINEAR, ODDS, add_votes, prefetch_slots, write_signals
from expert_pool.features.phrases import EXPERT, TERM, mix
from expert_pool.kernels.compiler import inline, tight_kernel
from expert_pool.kernels.intrinsics import prefetch
from expert_pool.presets import Policy


@tight_kernel
def learn(
    table: Table,
    policy: Policy,
    history: NDArray[Any],
    labels: NDArray[np.int64],
    lessons: tuple[NDArray[np.int64], NDArray[Any], Truth, NDArray[np.bool_]],
    counting: tuple[int, NDArray[np.int64], NDArray[np.int64], NDArray[np.float32]],
    first: int,
    scratch: tuple[NDArray[np.int64], NDArray[np.int64], NDArray[Any], NDArray[Any]],
    out: NDArray[np.float32],
) -> tuple[int, int]:
    """Learn the documents from `first` on, until the table is over its bound or may run out of room.

    Returns the next document to learn, and the cells that it may need. `labels` are by column.
    `counting` is what `count_words` takes, and each document's kind, and is given each one's evidence.
    """
    (starts, phrases, truths, is_new), (places, close_calls, awake, totals) = lessons, scratch
    (counts_label, counted, kinds, evidence), counts = counting, table.counts
    for document in range(first, len(starts) - 1):
        own, truth = phrases[starts[document] : starts[document + 1]], truths[document]
        if counts[layout.PHRASES] + len(own) > layout.MAX_LOAD * len(table.slots):
            return document, 0

        prefetch_slots(table.slots, starts, phrases, min(document + 1, len(starts) - 2))
        count, ready, row_cells = _find_experts(table, policy, own, places)
        add_votes(totals, table.slots, table.cells, places[:ready])
        write_signals(totals, policy, labels, out, document)
        updates = _find_close_calls(policy, truth, out[ODDS, document], out[LINEAR, document], close_calls)
        new_cells = ready * (updates + (kinds[document] != NOT_COUNTED))
        needed = 4 * (row_cells + new_cells) if new_cells else 0  # Rows double as they grow.
        if counts[layout.ARENA_END] + needed > len(table.cells):
            return document, needed
        for column in close_calls[:updates]:
            update(table, policy, history, totals, labels[column], truth[column], places[:ready], awake)

        if kinds[document] != NOT_COUNTED:
            evidence[document] = count_words(table, counts_label, counted, own, kinds[document])
        if is_new[document]:
            counts[LESSONS] += 1
            for column in range(len(truth)):
                if truth[column] == YES:
                    history[labels[column]]["positives"] += 1
        for place in places[:count]:
            _count_sighting(table, np.uint64(place), is_new[document])
        if layout.size_bytes(counts) > policy.bound_bytes:
            return document + 1, 0
    return len(starts) - 1, 0


@inline
def _find_experts(
    table: Table, policy: Policy, phrases: NDArray[Any], places: NDArray[np.int64]
) -> tuple[int, int, int]:
    """List their slots, with those ready to wake first. Returns the count, the ready, and their cells."""
    count, ready, row_cells = 0, 0, 0
    for phrase in phrases:
        if phrase["roles"] & EXPERT:
            place = find_or_add(table, phrase["key"])
            slot = table.slots[place]
            prefetch(table.cells, slot["row"])
            row_cells += slot["length"]
            is_ready = (slot["level"] >= policy.waking_level) | (phrase["roles"] & TERM > 0)
            places[count] = places[ready]
            places[ready if is_ready else count] = place
            ready += is_ready
            count += 1
    return count, ready, row_cells


@inline
def _find_close_calls(
    policy: Policy,
    truth: Truth,
    odds: NDArray[np.float32],
    linear: NDArray[np.float32],
    found: NDArray[np.int64],
) -> int:
    """List the columns that were wrong, or not right by enough, and return how many there are."""
    count = 0
    for column in range(len(truth)):
        sign = truth[column]
        is_close = (sign * odds[column] <= policy.margin) | (sign * linear[column] < policy.linear_margin)
        if is_close & (sign != NOT_JUDGED):
            found[count] = column
            count += 1
    return count


@inline
def _count_sighting(table: Table, place: np.uint64, is_new: bool) -> None:
    """Count a phrase's documents roughly, so that a common one seldom has to be stored again."""
    slot = table.slots[place]
    level, era = slot["level"], table.counts[ERA]
    chance = np.int64(mix(slot["key"] + np.uint64(table.counts[LESSONS])) >> np.uint64(11)) / 2.0**53
    rises = (level == 0) | is_new & (chance * (LEVEL_COUNTS[level + 1] - LEVEL_COUNTS[level]) < 1)
    slot["level"] += rises
    if rises | (slot["era"] != era):
        slot["era"] = era
        mark_phrase(table, place)
