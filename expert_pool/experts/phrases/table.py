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
COUNTS = 10
PHRASES, CELLS, ARENA_END, ABANDONED, CHANGED_PHRASES, CHANGED_CELLS, DROPPED = range(7)
ERA, NEXT_PAGE, LESSONS = range(7, COUNTS)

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
    # What the next checkpoint must store. All three are empty unless changes are tracked.
    is_changed: NDArray[np.bool_]  # By slot.
    changed: NDArray[np.uint64]  # Keys.
    dropped: NDArray[np.uint64]


@inline
def find_or_add(table: Table, key: np.uint64) -> np.uint64:
    place = find(table.slots, key)
    table.counts[PHRASES] += table.slots[place]["key"] == 0
    table.slots[place]["key"] = key
    return place


@inline
def page_of(key: np.uint64) -> int:
    return signed(key >> _PAGE_SHIFT)


@inline
def size_bytes(counts: NDArray[np.int64]) -> int:
    return counts[PHRASES] * PHRASE_BYTES + counts[CELLS] * CELL_BYTES


@inline
def has_room_for(table: Table, phrases: int) -> bool:
    fits_changes = not 0 < len(table.changed) < table.counts[CHANGED_PHRASES] + phrases
    return fits_changes and table.counts[PHRASES] + phrases <= MAX_LOAD * len(table.slots)


@inline
def mark_phrase(table: Table, place: np.uint64) -> None:
    if len(table.changed) and not table.is_changed[place]:
        table.is_changed[place] = True
        table.changed[table.counts[CHANGED_PHRASES]] = table.slots[place]["key"]
        table.counts[CHANGED_PHRASES] += 1


@inline
def mark_cell(table: Table, cell: Any) -> None:
    if len(table.changed):
        table.counts[CHANGED_CELLS] += not cell["is_changed"]
        cell["is_changed"] = True


@tight_kernel
def mark_again(table: Table) -> None:
    """Fill in `is_changed`, after phrases have moved to other slots."""
    for key in table.changed[: table.counts[CHANGED_PHRASES]]:
        place = find(table.slots, key)
        table.is_changed[place] = table.slots[place]["key"] != 0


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


@tight_kernel
def page_span(slots: NDArray[Any], page: int) -> tuple[int, int]:
    """The run of slots that holds a page's phrases, among others. It may wrap past the table's end."""
    first = page * (len(slots) // PAGES)
    end = first + len(slots) // PAGES
    while slots[end % len(slots)]["key"]:
        end += 1
    return first, end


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
