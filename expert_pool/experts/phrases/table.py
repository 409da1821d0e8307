"""The pool's memory: a hash table of phrases, each with a sorted row of cells, one for each of its labels."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from expert_pool.experts.phrases import PAGES
from expert_pool.kernels.compiler import inline, kernel, signed, tight_kernel
from expert_pool.kernels.hash_table import after, find, home

# `level` is how many documents held the phrase, on the scale of LEVEL_COUNTS. `era` is when it was last seen.
SLOT = np.dtype(
    [("key", np.uint64), ("row", np.uint32), ("length", np.uint16), ("level", np.uint8), ("era", np.uint8)],
    align=True,
)
CELL = np.dtype(
    [("label", np.uint16), ("is_changed", np.bool_), ("yes", "f4"), ("no", "f4"), ("linear", "f4")],
    align=True,
)
ERAS = 128
LEVEL_COUNTS = np.maximum(
    np.arange(256), np.floor(1.25 ** np.minimum(np.arange(256) + 1, 180)) * (np.arange(256) > 0)
)

# Places in `Table.counts`. Rows lie below ARENA_END, among ABANDONED cells that rows have moved out of.
COUNTS = 9
PHRASES, CELLS, ARENA_END, ABANDONED, CHANGED_PHRASES, CHANGED_CELLS = range(6)
ERA, NEXT_PAGE, LESSONS = range(6, COUNTS)

_PAGE_SHIFT = np.uint64(54)
MAX_LOAD = 0.6

# What the memory bound charges, with the average slack. It cannot use the arrays' own sizes, which
# depend on when the pool was last loaded.
PHRASE_BYTES = 40
CELL_BYTES = 24


class Table(NamedTuple):
    slots: NDArray[Any]  # A phrase's home is given by the top bits of its key, so a page is a run of slots.
    cells: NDArray[Any]
    counts: NDArray[np.int64]
    is_changed: NDArray[np.bool_]  # By slot, since the last checkpoint. Empty unless changes are tracked.


@inline
def find_or_add(table: Table, key: np.uint64) -> np.uint64:
    place = find(table.slots, key)
    table.counts[PHRASES] += table.slots[place]["key"] == 0
    table.slots[place]["key"] = key
    return place


@inline
def size_bytes(counts: NDArray[np.int64]) -> int:
    return counts[PHRASES] * PHRASE_BYTES + counts[CELLS] * CELL_BYTES


@inline
def mark_phrase(table: Table, place: np.uint64) -> None:
    if len(table.is_changed):
        table.counts[CHANGED_PHRASES] += not table.is_changed[place]
        table.is_changed[place] = True


@inline
def mark_cell(table: Table, place: np.uint64, cell: Any) -> None:
    if len(table.is_changed) and not cell["is_changed"]:
        mark_phrase(table, place)
        cell["is_changed"] = True
        table.counts[CHANGED_CELLS] += 1


@tight_kernel
def mark_keys(table: Table, keys: NDArray[np.uint64]) -> None:
    for key in keys:
        table.is_changed[find(table.slots, key)] = True


@inline
def find_or_add_cell(table: Table, slot: Any, label: int, may_add: bool) -> int:
    """The place of a label's cell in a phrase's row. A new cell has no weight. Zero for none."""
    cells, row, length = table.cells, signed(slot["row"]), signed(slot["length"])
    before, span = 0, length
    while span > 1:
        half = span >> 1
        before += half * (cells[np.uint64(row + before + half - 1)]["label"] < label)
        span -= half
    if length:
        before += cells[np.uint64(row + before)]["label"] < label
    if before < length and cells[np.uint64(row + before)]["label"] == label:
        return row + before

    if not may_add:
        return 0
    is_full = length & length - 1 == 0  # A row has room for a power of two.
    moved = take_row(table, length + 1) if is_full else row
    table.counts[ABANDONED] += length * is_full
    for place in range(length - 1, -1 if is_full else before - 1, -1):
        cells[np.uint64(moved + place + (place >= before))] = cells[np.uint64(row + place)]
    cell = cells[np.uint64(moved + before)]
    cell["label"], cell["is_changed"], cell["yes"], cell["no"], cell["linear"] = label, False, 0, 0, 0
    slot["row"], slot["length"] = moved, length + 1
    table.counts[CELLS] += 1
    return moved + before


@inline
def take_row(table: Table, length: int) -> int:
    row = table.counts[ARENA_END]
    table.counts[ARENA_END] += _room_for(length)
    return row


@tight_kernel
def drop(table: Table, place: np.uint64) -> None:
    """Remove a phrase. Those that had probed past it move back, so the slot may hold another."""
    slots, is_changed = table.slots, table.is_changed
    table.counts[PHRASES] -= 1
    table.counts[CELLS] -= slots[place]["length"]
    table.counts[ABANDONED] += _room_for(slots[place]["length"])
    mask = np.uint64(len(slots) - 1)
    later = after(slots, place)
    while slots[later]["key"]:
        if later - home(slots, slots[later]["key"]) & mask >= later - place & mask:
            slots[place] = slots[later]
            if len(is_changed):
                is_changed[place] = is_changed[later]
            place = later
        later = after(slots, later)
    slot = slots[place]
    slot["key"], slot["row"], slot["length"], slot["level"], slot["era"] = 0, 0, 0, 0, 0
    if len(is_changed):
        is_changed[place] = False


@kernel
def page_places(slots: NDArray[Any], page: int) -> NDArray[np.int64]:
    """The slots that hold a page's phrases. Probing may have carried some past the end of its run."""
    first, mask = page * (len(slots) // PAGES), len(slots) - 1
    end = first + len(slots) // PAGES
    while slots[end & mask]["key"]:
        end += 1
    places, count = np.empty(end - first + 1, np.int64), 0
    for place in range(first, end):
        places[count], key = place & mask, slots[place & mask]["key"]
        count += (key != 0) & (signed(key >> _PAGE_SHIFT) == page)
    return places[:count]


@kernel
def compact(table: Table, new_labels: NDArray[np.int64]) -> None:
    """Slide the rows down over abandoned cells. Each label becomes its `new_labels`, or goes for -1."""
    slots, cells, counts = table.slots, table.cells, table.counts
    owners = np.zeros(counts[ARENA_END], np.uint32)
    for place in range(len(slots)):
        owners[slots[place]["row"]] = place + 1
    counts[ARENA_END], counts[ABANDONED], counts[CELLS] = 1, 0, 0
    for row in range(1, len(owners)):
        if owners[row]:
            slot, first, length = slots[owners[row] - 1], counts[ARENA_END], 0
            for cell in range(row, row + slot["length"]):
                label = new_labels[cells[cell]["label"]]
                if label >= 0:
                    cells[first + length] = cells[cell]
                    cells[first + length]["label"] = label
                    length += 1
            slot["row"], slot["length"] = take_row(table, length) if length else 0, length
            counts[CELLS] += length


@inline
def _room_for(length: int) -> int:
    room = min(length, 1)
    while room < length:
        room *= 2
    return room
