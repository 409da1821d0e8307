"""Sleeping experts for phrases: Figure 3 of the paper, with a margin, and a linear score beside it."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from expert_pool.compiled import inline, tight_kernel
from expert_pool.lanes import prefetch
from expert_pool.pool.eviction import evict_page
from expert_pool.pool.table import (
    ARENA_END,
    CHANGED,
    CHANGED_CELL,
    CHANGED_CELLS,
    CHANGED_PHRASES,
    ERA,
    LABEL,
    LANES,
    LESSONS,
    LEVEL_COUNTS,
    LINEAR,
    MAX_LOAD,
    NO,
    PHRASES,
    YES,
    Table,
    find_or_add,
    find_or_add_cell,
    size_bytes,
)
from expert_pool.pool.voting import add_phrases, prefetch_slots
from expert_pool.text.phrases import EXPERT, TERM, mix

MIN_WEIGHT = 1e-6  # A weight of zero could never recover.
LINEAR_START = -1.0  # The linear score of a document with no weights.
_MOST_LINEAR_STEP = 2.0
# A phrase in far more documents than a label says little about it, and would have a cell for every label.
# These are the most times commoner that it may be and still wake, in a positive and in a negative.
_COMMONER_IN_POSITIVE, _COMMONER_IN_NEGATIVE = 4.0, 1.0
# As in AROW, a phrase's linear weight moves less as evidence about it builds up. By level.
_PLASTICITY = (1 + LEVEL_COUNTS / 10) ** -0.75


class Policy(NamedTuple):
    beta: float
    margin: float  # A label is updated only if its log-odds were not right by this much.
    prior_yes: float  # The weights of one expert that is always awake and never learns.
    prior_no: float
    doubt: float  # How hard the documents that a phrase was in before count against a waking cell.
    linear_margin: float  # Likewise for the linear score.
    frugal: (
        float  # 1 if cells that are unlikely to matter stay asleep, 0 if every phrase wakes as in Figure 3.
    )
    voting_level: float  # How many documents a phrase must have been in before it votes on others.
    bound_bytes: float


class Lessons(NamedTuple):
    """What each document of a batch teaches. See `expert_pool.memory.example` for the meaning."""

    starts: NDArray[np.int64]
    labels: NDArray[np.int64]  # A label, or ~label for one that is said not to apply.
    label_counts: NDArray[np.int64]  # How many labels there were at the time.
    horizons: NDArray[np.int64]
    fresh: NDArray[np.bool_]  # False for a document that has been counted before.


class History(NamedTuple):
    """By label."""

    since: NDArray[np.int64]  # Documents with an earlier horizon are not its negatives.
    positives: NDArray[np.int64]
    skipped: NDArray[np.int64]  # Documents that the pool had counted before the label's `since`.


@tight_kernel
def learn(
    table: Table,
    policy: Policy,
    history: History,
    starts: NDArray[np.int64],
    phrases: NDArray[Any],
    lessons: Lessons,
    first: int,
    active: NDArray[np.int64],
    totals: NDArray[np.float32],
) -> tuple[int, int]:
    """Learn the documents from `first` on, until the table may run out of room.

    Returns the document it stopped at and the cells that one may need. `active` and `totals` are scratch.
    """
    slots, cells, counts = table.slots, table.cells, table.counts
    places, woken = active[0], active[1:]
    for document in range(first, len(starts) - 1):
        while size_bytes(counts) > policy.bound_bytes:
            if not evict_page(table):
                return document, 0
        most = starts[document + 1] - starts[document]
        if (
            counts[PHRASES] + most > MAX_LOAD * len(slots)
            or 0 < len(table.changed) < counts[CHANGED_PHRASES] + most
        ):
            return document, 0

        prefetch_slots(slots, starts, phrases, min(document + 1, len(starts) - 2))
        count, ready, row_cells = 0, 0, 0
        for phrase in phrases[starts[document] : starts[document + 1]]:
            if phrase["roles"] & EXPERT:
                place = np.int64(find_or_add(table, phrase["key"]))
                prefetch(cells, slots[place]["row"])
                row_cells += slots[place]["length"]
                # Most pairs are never seen again. Those that must wait are kept behind the others.
                places[count] = place
                if (slots[place]["level"] > 0) | (phrase["roles"] & TERM > 0) | (policy.frugal == 0):
                    places[count], places[ready] = places[ready], place
                    ready += 1
                count += 1
        label_count = lessons.label_counts[document]
        for label in range(label_count):
            for lane in range(LANES):
                totals[label, lane] = 0
        add_phrases(totals, slots, cells, places[:ready])

        # From here the LABEL lane holds the truth: 1, -1, or 0 for a label to leave alone.
        for label in range(label_count):
            totals[label, LABEL] = -1 if lessons.horizons[document] >= history.since[label] else 0
        for label in lessons.labels[lessons.starts[document] : lessons.starts[document + 1]]:
            totals[max(label, ~label), LABEL] = 1 if label >= 0 else -1
        updates = _keep_close_calls(policy, totals[:label_count])
        needed = 4 * (row_cells + count * updates) if updates else 0
        if counts[ARENA_END] + needed > len(cells):
            return document, needed

        for label in range(label_count if updates and ready else 0):
            if totals[label, LABEL]:
                _update(table, policy, history, label, totals[label], places[:ready], woken)
        for label in lessons.labels[lessons.starts[document] : lessons.starts[document + 1]]:
            history.positives[max(label, 0)] += label >= 0 and lessons.fresh[document]
        counts[LESSONS] += lessons.fresh[document]
        for place in places[:count]:
            _note_sighting(table, slots[place], lessons.fresh[document], updates > 0)
    return len(starts) - 1, 0


@inline
def _keep_close_calls(policy: Policy, totals: NDArray[np.float32]) -> int:
    odds, kept = math.exp(policy.margin), 0
    for label in range(len(totals)):
        truth = totals[label, LABEL]
        yes, no = totals[label, YES] + policy.prior_yes, totals[label, NO] + policy.prior_no
        right, wrong = (yes, no) if truth > 0 else (no, yes)
        close = right <= odds * wrong or truth * (totals[label, LINEAR] + LINEAR_START) < policy.linear_margin
        totals[label, LABEL] = truth * close
        kept += totals[label, LABEL] != 0
    return kept


@tight_kernel
def _update(
    table: Table,
    policy: Policy,
    history: History,
    label: int,
    totals: NDArray[np.float32],
    places: NDArray[np.int64],
    woken: NDArray[np.int64],
) -> None:
    slots, cells = table.slots, table.cells
    truth, yes, no = totals[LABEL], np.float64(totals[YES]), np.float64(totals[NO])
    right, wrong = (YES, NO) if truth > 0 else (NO, YES)
    beta = policy.beta
    if policy.margin < math.inf:
        belief = (yes + policy.prior_yes) / (yes + no + policy.prior_yes + policy.prior_no)
        beta **= 2 * (1 - belief if truth > 0 else belief)

    # Step 4 of Figure 3. A phrase that was met before, without this label, wakes doubting it.
    commonest = (_COMMONER_IN_POSITIVE if truth > 0 else _COMMONER_IN_NEGATIVE) if policy.frugal else math.inf
    count, plasticity = 0, 0.0
    for place in places:
        slot = slots[np.uint64(place)]
        seen = LEVEL_COUNTS[slot["level"]]
        if history.skipped[
            label
        ]:  # Of the documents from before a topic was declared, only common words count.
            seen *= max(table.counts[LESSONS] - history.skipped[label], seen) / table.counts[LESSONS]
        commoner = seen / (history.positives[label] + 1)
        cell = find_or_add_cell(table, slot, label, commoner <= commonest)
        if cell == 0:
            continue
        woken[0, count], woken[1, count] = cell, slot["level"]
        count += 1
        plasticity += _PLASTICITY[slot["level"]]
        if cells[cell, YES] == 0:
            cells[cell, YES], cells[cell, NO] = max(1 / (1 + policy.doubt * commoner), MIN_WEIGHT), 1
            yes, no = yes + cells[cell, YES], no + cells[cell, NO]
    if not count:
        return

    # Steps 6 and 7: demote those who were wrong, and keep the awake experts' total weight.
    scale = (yes + no) / (yes + beta * no if truth > 0 else no + beta * yes)
    shortfall = max(1 - truth * (totals[LINEAR] + LINEAR_START), 0)
    step = truth * min(shortfall, _MOST_LINEAR_STEP) / plasticity
    for expert in range(count):
        cell = np.uint64(woken[0, expert])
        cells[cell, right] *= scale
        cells[cell, wrong] = max(cells[cell, wrong] * scale * beta, MIN_WEIGHT)
        cells[cell, LINEAR] += step * _PLASTICITY[woken[1, expert]]
        if len(table.changed):
            table.counts[CHANGED_CELLS] += cells[cell, LABEL] == label
            cells[cell, LABEL] = label + CHANGED_CELL


@inline
def _note_sighting(table: Table, slot: Any, fresh: bool, updated: bool) -> None:
    """Count a phrase's documents roughly, so that a common one seldom has to be stored again."""
    level = slot["level"]
    chance = mix(slot["key"] + np.uint64(table.counts[LESSONS])) >> np.uint64(11)
    rises = level == 0 or (
        fresh and np.int64(chance) * (LEVEL_COUNTS[level + 1] - LEVEL_COUNTS[level]) < 2.0**53
    )
    if rises or updated or slot["era"] & ~CHANGED != table.counts[ERA]:
        if len(table.changed) and not slot["era"] & CHANGED:
            table.changed[table.counts[CHANGED_PHRASES]] = slot["key"]
            table.counts[CHANGED_PHRASES] += 1
        slot["level"] += rises
        slot["era"] = table.counts[ERA] | (CHANGED if len(table.changed) else 0)
