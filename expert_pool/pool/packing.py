"""Phrases and cells to and from flat arrays, which is how a pool is stored and followed."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from expert_pool.compiled import tight_kernel
from expert_pool.errors import ExpertPoolError
from expert_pool.lanes import copy_row, prefetch
from expert_pool.pool.table import (
    ARENA_END,
    CHANGED,
    LABEL,
    LANES,
    Table,
    drop,
    find,
    find_or_add,
    find_or_add_cell,
    home,
    reserve_row,
)

_HEADER = np.dtype([(name, "<u4") for name in ("pool_phrases", "dropped", "phrases", "cells")])
PACKED_PHRASE = np.dtype([("key", "<u8"), ("length", "<u2"), ("level", "u1"), ("era", "u1")])
_LOOK_AHEAD = 16


class Packed(NamedTuple):
    """Keys to drop, then phrases to set, each with `length` of the cells, in order."""

    dropped: NDArray[np.uint64]
    phrases: NDArray[Any]
    cells: NDArray[np.float32]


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
            np.frombuffer(data, PACKED_PHRASE, phrases, cells_at + 4 * LANES * cells),
            np.frombuffer(data, "<f4", LANES * cells, cells_at).reshape(cells, LANES),
        )
    except ValueError as error:
        raise ExpertPoolError(f"the stored phrases are cut short: {error}") from error
    # Kernels do not check bounds, so their input is checked here.
    labels = packed.cells[:, LABEL]
    if (
        packed.phrases["length"].sum() != cells
        or not 0 <= labels.min(initial=0) <= labels.max(initial=0) < label_limit
    ):
        raise ExpertPoolError("the stored phrases are damaged")
    return packed, pool_phrases


@tight_kernel
def pack(
    table: Table, keys: NDArray[np.uint64], changes: bool, phrases: NDArray[Any], cells: NDArray[np.float32]
) -> tuple[int, int]:
    """Write whole rows or, for `changes`, the marked cells, which are then unmarked. Returns the counts."""
    slots, phrase_count, cell_count = table.slots, 0, 0
    for index in range(len(keys)):
        prefetch(slots, home(slots, keys[min(index + 2 * _LOOK_AHEAD, len(keys) - 1)]))
        prefetch(table.cells, slots[home(slots, keys[min(index + _LOOK_AHEAD, len(keys) - 1)])]["row"])
        slot = slots[find(slots, keys[index])]
        if not slot["key"] or (changes and not slot["era"] & CHANGED):
            continue
        first = cell_count
        for cell in range(slot["row"], slot["row"] + slot["length"]):
            label = np.floor(table.cells[cell, LABEL])
            if not changes or label != table.cells[cell, LABEL]:
                copy_row(cells, cell_count, table.cells, cell, LANES)
                cells[cell_count, LABEL] = label
                cell_count += 1
                if changes:
                    table.cells[cell, LABEL] = label
        phrase = phrases[phrase_count]
        phrase["key"], phrase["length"] = slot["key"], cell_count - first
        phrase["level"], phrase["era"] = slot["level"], slot["era"] & ~CHANGED
        phrase_count += 1
        if changes:
            slot["era"] = phrase["era"]
    return phrase_count, cell_count


@tight_kernel
def drop_keys(table: Table, keys: NDArray[np.uint64]) -> None:
    for key in keys:
        place = find(table.slots, key)
        if table.slots[place]["key"]:
            drop(table, place)


@tight_kernel
def unpack(table: Table, phrases: NDArray[Any], cells: NDArray[np.float32]) -> tuple[int, int]:
    """Set phrases and their cells until the arena is full. Returns how many of each were set."""
    slots, source = table.slots, 0
    for index in range(len(phrases)):
        prefetch(slots, home(slots, phrases[min(index + 2 * _LOOK_AHEAD, len(phrases) - 1)]["key"]))
        prefetch(
            table.cells, slots[home(slots, phrases[min(index + _LOOK_AHEAD, len(phrases) - 1)]["key"])]["row"]
        )
        phrase = phrases[index]
        slot = slots[find_or_add(table, phrase["key"])]
        if table.counts[ARENA_END] + 4 * (slot["length"] + phrase["length"]) > len(table.cells):
            return index, source
        slot["level"], slot["era"] = phrase["level"], phrase["era"]
        is_new = slot["length"] == 0
        if is_new and phrase["length"]:
            reserve_row(table, slot, phrase["length"])
        for offset in range(np.int64(phrase["length"])):
            cell = (
                np.int64(slot["row"]) + offset
                if is_new
                else find_or_add_cell(table, slot, int(cells[source, LABEL]), True)
            )
            copy_row(table.cells, cell, cells, source, LANES)
            source += 1
    return len(phrases), source
