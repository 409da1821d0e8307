"""The pool's memory: an open-addressed table of phrases, each with a sorted row of cells, one per label."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from expert_pool.compiled import inline, signed, tight_kernel
from expert_pool.lanes import copy_row
from expert_pool.pool import PAGES

# `level` is how many documents held the phrase, on the scale of LEVEL_COUNTS. `era` is when it was last seen.
SLOT = np.dtype(
    [("key", np.uint64), ("row", np.uint32), ("length", np.uint16), ("level", np.uint8), ("era", np.uint8)],
    align=True,
)
ERAS = 128
CHANGED = 128  # The bit of `era` that is set while a phrase waits for a checkpoint.
LEVEL_COUNTS = np.maximum(
    np.arange(256), np.floor(1.25 ** np.minimum(np.arange(256) + 1, 180)) * (np.arange(256) > 0)
)

# A cell is four floats, so one instruction adds it to a label's totals.
LANES = 4
LABEL, YES, NO, LINEAR = range(LANES)
CHANGED_CELL = 0.5  # Added to LABEL while a cell waits for a checkpoint.

# Places in `Table.counts`. From FREE_ROWS on are the first free row of each size, a power of two.
PHRASES, CELLS, ARENA_END, CHANGED_PHRASES, CHANGED_CELLS, DROPPED, ERA, NEXT_PAGE, LESSONS = range(9)
FREE_CELLS, FREE_ROWS = 9, 10
COUNTS = FREE_ROWS + 17


_PAGE_SHIFT = np.uint64(54)
MAX_LOAD = 0.6

# What the memory bound charges, with the average slack. It cannot use the arrays' own sizes, which
# depend on when the pool was last loaded.
PHRASE_BYTES = 40
CELL_BYTES = 24


class Table(NamedTuple):
    slots: NDArray[Any]  # A phrase's home is given by the top bits of its key, so a page is a run of slots.
    cells: NDArray[np.float32]
    counts: NDArray[np.int64]
    changed: NDArray[np.uint64]  # Keys. Empty unless changes are tracked.
    dropped: NDArray[np.uint64]


@inline
def home(slots: NDArray[Any], key: np.uint64) -> np.uint64:
    return (key >> np.uint64(32)) * np.uint64(len(slots)) >> np.uint64(32)


@inline
def after(slots: NDArray[Any], place: np.uint64) -> np.uint64:
    return place + np.uint64(1) & np.uint64(len(slots) - 1)


@inline
def find(slots: NDArray[Any], key: np.uint64) -> np.uint64:
    """The slot that holds a key, or else the empty one where it would go."""
    place = home(slots, key)
    while slots[place]["key"] != key and slots[place]["key"] != 0:
        place = after(slots, place)
    return place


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
def mark_phrase(table: Table, slot: Any) -> None:
    """Have the next checkpoint store a phrase."""
    if len(table.changed) and not slot["era"] & CHANGED:
        slot["era"] |= CHANGED
        table.changed[table.counts[CHANGED_PHRASES]] = slot["key"]
        table.counts[CHANGED_PHRASES] += 1


@inline
def mark_cell(table: Table, cell: int, label: int) -> None:
    if len(table.changed):
        table.counts[CHANGED_CELLS] += table.cells[cell, LABEL] == label
        table.cells[cell, LABEL] = label + CHANGED_CELL


@inline
def find_or_add_cell(table: Table, slot: Any, label: int, may_add: bool) -> int:
    """The place of a label's cell in a phrase's row. A new cell has no weight. Zero for none."""
    cells, row, length = table.cells, signed(slot["row"]), signed(slot["length"])
    before, span = 0, length
    while span > 1:
        half = span >> 1
        before += half * (cells[np.uint64(row + before + half - 1), LABEL] < label)
        span -= half
    if length:
        before += cells[np.uint64(row + before), LABEL] < label
    if before < length and cells[np.uint64(row + before), LABEL] < label + 1:
        return row + before

    if not may_add:
        return 0
    is_full = length & length - 1 == 0
    moved = _take_row(table, length + 1) if is_full else row
    for cell in range(length - 1, -1 if is_full else before - 1, -1):
        copy_row(cells, moved + cell + (cell >= before), cells, row + cell, LANES)
    if is_full and length:
        _free_row(table, row, length)
    cell = moved + before
    cells[cell, LABEL], cells[cell, YES], cells[cell, NO], cells[cell, LINEAR] = label, 0, 0, 0
    slot["row"], slot["length"] = moved, length + 1
    table.counts[CELLS] += 1
    return cell


@inline
def reserve_row(table: Table, slot: Any, length: int) -> None:
    """Give a phrase with no cells a row, for the caller to fill."""
    slot["row"], slot["length"] = _take_row(table, length), length
    table.counts[CELLS] += length


@tight_kernel
def drop(table: Table, place: np.uint64) -> None:
    """Remove a phrase. Those that had probed past it move back, so the slot may hold another."""
    slots = table.slots
    if slots[place]["length"]:
        _free_row(table, slots[place]["row"], slots[place]["length"])
    table.counts[PHRASES] -= 1
    table.counts[CELLS] -= slots[place]["length"]
    mask = np.uint64(len(slots) - 1)
    later = after(slots, place)
    while slots[later]["key"]:
        if later - home(slots, slots[later]["key"]) & mask >= later - place & mask:
            slots[place] = slots[later]
            place = later
        later = after(slots, later)
    slot = slots[place]
    slot["key"], slot["row"], slot["length"], slot["level"], slot["era"] = 0, 0, 0, 0, 0


@tight_kernel
def page_span(slots: NDArray[Any], page: int) -> tuple[int, int]:
    """The run of slots that holds a page's phrases, among others. It may wrap past the table's end."""
    first = page * (len(slots) // PAGES)
    end = first + len(slots) // PAGES
    while slots[end % len(slots)]["key"]:
        end += 1
    return first, end


@tight_kernel
def rehash(old: NDArray[Any], new: NDArray[Any]) -> None:
    for place in range(len(old)):
        if old[place]["key"]:
            new[find(new, old[place]["key"])] = old[place]


@tight_kernel
def close_gaps(table: Table, places: NDArray[np.int64]) -> None:
    """Slide the rows down over the free ones. `places` are the slots that have rows, in the rows' order."""
    end = 1
    for place in places:
        slot = table.slots[place]
        for cell in range(signed(slot["length"])):
            copy_row(table.cells, end + cell, table.cells, signed(slot["row"]) + cell, LANES)
        slot["row"] = end
        end += 1 << _size_class(slot["length"])
    table.counts[ARENA_END] = end
    for count in range(FREE_CELLS, COUNTS):
        table.counts[count] = 0


@inline
def _size_class(length: int) -> int:
    size_class = 0
    while 1 << size_class < length:
        size_class += 1
    return size_class


@inline
def _take_row(table: Table, length: int) -> int:
    size_class = _size_class(length)
    row = table.counts[FREE_ROWS + size_class]
    if row:
        table.counts[FREE_ROWS + size_class] = int(table.cells[row, YES]) << 16 | int(table.cells[row, NO])
        table.counts[FREE_CELLS] -= 1 << size_class
        return row
    row = table.counts[ARENA_END]
    table.counts[ARENA_END] += 1 << size_class
    return row


@inline
def _free_row(table: Table, row: int, length: int) -> None:
    """A free row names the next in its first cell, in two halves that a float holds exactly."""
    free = FREE_ROWS + _size_class(length)
    table.cells[row, YES], table.cells[row, NO] = table.counts[free] >> 16, table.counts[free] & 0xFFFF
    table.counts[free] = row
    table.counts[FREE_CELLS] += 1 << _size_class(length)


@tight_kernel
def read_cells(
    slots: NDArray[Any],
    cells: NDArray[np.float32],
    voting_level: int,
    keys: NDArray[np.uint64],
    label: int,
    found: NDArray[np.float32],
) -> None:
    for index in range(len(keys)):
        slot = slots[find(slots, keys[index])]
        for cell in range(slot["row"], slot["row"] + slot["length"] * (slot["level"] >= voting_level)):
            if int(cells[cell, LABEL]) == label:
                for lane in range(LANES):
                    found[index, lane] = cells[cell, lane]
