"""Phrases and cells to and from flat arrays, which is how a pool is stored and followed."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from expert_pool.errors import ExpertPoolError
from expert_pool.experts.phrases import table as layout
from expert_pool.experts.phrases.table import Table, drop, find_or_add, find_or_add_cell, take_row
from expert_pool.kernels.compiler import inline, signed, tight_kernel
from expert_pool.kernels.hash_table import find, home
from expert_pool.kernels.intrinsics import prefetch

_HEADER = np.dtype([(name, "<u4") for name in ("pool_phrases", "dropped", "phrases", "cells")])
PACKED_PHRASE = np.dtype([("key", "<u8"), ("length", "<u2"), ("level", "u1"), ("era", "u1")])
PACKED_CELL = np.dtype([(name, "<f4") for name in ("label", "yes", "no", "linear")])
_LOOK_AHEAD = 16


class Packed(NamedTuple):
    """Keys to drop, then phrases to set, each with `length` of the cells, in order."""

    dropped: NDArray[np.uint64]
    phrases: NDArray[Any]
    cells: NDArray[Any]


def to_bytes(packed: Packed, pool_phrases: int) -> bytes:
    if not len(packed.dropped) and not len(packed.phrases):
        return b""
    header = np.array((pool_phrases, *map(len, packed)), _HEADER)
    return b"".join(part.data for part in (header, packed.dropped, packed.cells, packed.phrases))


def from_bytes(data: bytes, label_limit: int) -> tuple[Packed, int]:
    """Also returns the number of phrases in the pool that was packed."""
    try:
        pool_phrases, dropped, phrases, cells = np.frombuffer(data, _HEADER, 1)[0].item()
        cells_at = _HEADER.itemsize + 8 * dropped
        packed = Packed(
            np.frombuffer(data, "<u8", dropped, _HEADER.itemsize),
            np.frombuffer(data, PACKED_PHRASE, phrases, cells_at + PACKED_CELL.itemsize * cells),
            np.frombuffer(data, PACKED_CELL, cells, cells_at),
        )
    except ValueError as error:
        raise ExpertPoolError(f"the stored phrases are cut short: {error}") from error
    # Kernels do not check bounds, so their input is checked here.
    labels = packed.cells["label"]
    if (
        packed.phrases["length"].sum() != cells
        or not 0 <= labels.min(initial=0) <= labels.max(initial=0) < label_limit
    ):
        raise ExpertPoolError("the stored phrases are damaged")
    return packed, pool_phrases


@tight_kernel
def pack(
    table: Table, places: NDArray[np.int64], changes: bool, phrases: NDArray[Any], cells: NDArray[Any]
) -> int:
    """Write whole rows or, for `changes`, the marked cells, which are then unmarked. Returns the cells."""
    count = 0
    for index, phrase in enumerate(phrases):
        prefetch(table.slots, places[min(index + 2 * _LOOK_AHEAD, len(places) - 1)])
        prefetch(table.cells, table.slots[places[min(index + _LOOK_AHEAD, len(places) - 1)]]["row"])
        slot, first = table.slots[places[index]], count
        for cell in table.cells[slot["row"] : slot["row"] + slot["length"]]:
            if cell["is_changed"] or not changes:
                _copy_cell(cells[count], cell)
                cell["is_changed"] &= not changes
                count += 1
        phrase["key"], phrase["length"] = slot["key"], count - first
        phrase["level"], phrase["era"] = slot["level"], slot["era"]
    return count


@tight_kernel
def drop_keys(table: Table, keys: NDArray[np.uint64]) -> None:
    for key in keys:
        place = find(table.slots, key)
        if table.slots[place]["key"]:
            drop(table, place)


@tight_kernel
def unpack(table: Table, phrases: NDArray[Any], cells: NDArray[Any]) -> tuple[int, int]:
    """Set phrases and their cells until the arena is full. Returns how many of each were set."""
    slots, source, last = table.slots, 0, len(phrases) - 1
    for index, phrase in enumerate(phrases):
        prefetch(slots, home(slots, phrases[min(index + 2 * _LOOK_AHEAD, last)]["key"]))
        prefetch(table.cells, slots[home(slots, phrases[min(index + _LOOK_AHEAD, last)]["key"])]["row"])
        slot, length = slots[find_or_add(table, phrase["key"])], signed(phrase["length"])
        if table.counts[layout.ARENA_END] + 4 * (slot["length"] + length) > len(table.cells):
            return index, source
        slot["level"], slot["era"] = phrase["level"], phrase["era"]
        is_new = slot["length"] == 0
        if is_new and length:
            slot["row"], slot["length"] = take_row(table, length), length
            table.counts[layout.CELLS] += length
        for offset in range(length):
            label = int(cells[source]["label"])
            cell = table.cells[slot["row"] + offset if is_new else find_or_add_cell(table, slot, label, True)]
            _copy_cell(cell, cells[source])
            cell["is_changed"] = False
            source += 1
    return len(phrases), source


@inline
def _copy_cell(target: Any, source: Any) -> None:
    target["label"], target["linear"] = source["label"], source["linear"]
    target["yes"], target["no"] = source["yes"], source["no"]
