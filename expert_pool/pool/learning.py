"""Sleeping experts for phrases: the loop of the paper's Figure 3, for every label at once."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from expert_pool.compiled import inline, tight_kernel
from expert_pool.lanes import prefetch
from expert_pool.pool.eviction import evict_page
from expert_pool.pool.policy import LINEAR_START, Policy
from expert_pool.pool.table import (
    ARENA_END,
    CHANGED,
    ERA,
    LABEL,
    LANES,
    LESSONS,
    LEVEL_COUNTS,
    LINEAR,
    NO,
    YES,
    Table,
    drop,
    find,
    find_or_add,
    has_room_for,
    mark_phrase,
    size_bytes,
)
from expert_pool.pool.update import History, update
from expert_pool.pool.voting import add_phrases, prefetch_slots
from expert_pool.text.phrases import EXPERT, TERM, mix


class Lessons(NamedTuple):
    """What each document of a batch teaches. `expert_pool.memory.example` explains labels and horizons."""

    starts: NDArray[np.int64]
    labels: NDArray[np.int64]
    label_counts: NDArray[np.int64]  # How many labels there were at the time.
    horizons: NDArray[np.int64]
    fresh: NDArray[np.bool_]  # False for a document that has been counted before.


@tight_kernel
def learn(
    table: Table,
    policy: Policy,
    history: History,
    starts: NDArray[np.int64],
    phrases: NDArray[Any],
    lessons: Lessons,
    first: int,
    scratch: NDArray[np.int64],
    label_scratch: NDArray[np.float32],
) -> tuple[int, int]:
    """Learn the documents from `first` on, until the table may run out of room.

    Returns the document that it stopped at, untouched, and the cells that this one may need.
    """
    counts, places = table.counts, scratch[0]
    for document in range(first, len(starts) - 1):
        while size_bytes(counts) > policy.bound_bytes:
            if not evict_page(table):
                return document, 0
        own = phrases[starts[document] : starts[document + 1]]
        if not has_room_for(table, len(own)):
            return document, 0

        prefetch_slots(table.slots, starts, phrases, min(document + 1, len(starts) - 2))
        count, ready, row_cells = _find_experts(table, policy, own, places)
        totals = label_scratch[: lessons.label_counts[document]]
        for label in range(len(totals)):
            for lane in range(LANES):
                totals[label, lane] = 0
        add_phrases(totals, table.slots, table.cells, places[:ready])

        listed = lessons.labels[lessons.starts[document] : lessons.starts[document + 1]]
        updates = _mark_close_calls(policy, totals, listed, lessons.horizons[document], history.since)
        needed = 4 * (row_cells + ready * updates) if updates else 0  # Rows double as they grow.
        if counts[ARENA_END] + needed > len(table.cells):
            _drop_unseen(table, own)
            return document, needed
        for label in range(len(totals) if updates else 0):
            if totals[label, LABEL]:
                update(table, policy, history, label, totals[label], places[:ready], scratch[1:])

        fresh = lessons.fresh[document]
        counts[LESSONS] += fresh
        for label in listed:
            history.positives[max(label, 0)] += fresh and label >= 0
        for place in places[:count]:
            _count_sighting(table, table.slots[np.uint64(place)], fresh)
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
def _mark_close_calls(
    policy: Policy,
    totals: NDArray[np.float32],
    listed: NDArray[np.int64],
    horizon: int,
    since: NDArray[np.int64],
) -> int:
    """Put the truth in the LABEL lane of each label that needs an update, else 0. Returns how many do."""
    for label in range(len(totals)):
        totals[label, LABEL] = -1 if horizon >= since[label] else 0
    for label in listed:
        totals[max(label, ~label), LABEL] = 1 if label >= 0 else -1
    odds, marked = math.exp(policy.margin), 0
    for label in range(len(totals)):
        truth = totals[label, LABEL]
        yes, no = totals[label, YES] + policy.prior_yes, totals[label, NO] + policy.prior_no
        right, wrong = (yes, no) if truth > 0 else (no, yes)
        linear = truth * (totals[label, LINEAR] + LINEAR_START)
        totals[label, LABEL] = truth * ((right <= odds * wrong) | (linear < policy.linear_margin))
        marked += totals[label, LABEL] != 0
    return marked


@inline
def _count_sighting(table: Table, slot: Any, fresh: bool) -> None:
    """Count a phrase's documents roughly, so that a common one seldom has to be stored again."""
    level, era = slot["level"], table.counts[ERA]
    chance = np.int64(mix(slot["key"] + np.uint64(table.counts[LESSONS])) >> np.uint64(11)) / 2.0**53
    rises = (level == 0) | fresh & (chance * (LEVEL_COUNTS[level + 1] - LEVEL_COUNTS[level]) < 1)
    slot["level"] += rises
    if rises | (slot["era"] & ~CHANGED != era):
        slot["era"] = slot["era"] & CHANGED | era
        mark_phrase(table, slot)


@inline
def _drop_unseen(table: Table, phrases: NDArray[Any]) -> None:
    """Take back a document's new phrases, which would otherwise count against the bound too early."""
    for phrase in phrases:
        place = find(table.slots, phrase["key"])
        if table.slots[place]["key"] and not table.slots[place]["level"]:
            drop(table, place)
