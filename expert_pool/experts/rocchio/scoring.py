"""A document's similarity to every prototype, with one look-up of each of its terms."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from expert_pool.experts.rocchio.vectors import damped
from expert_pool.features.phrases import TERM, WHOLE_WORD
from expert_pool.kernels.compiler import inline, kernel, tight_kernel
from expert_pool.kernels.hash_table import find, home
from expert_pool.kernels.intrinsics import LOOK_AHEAD, add_cells, prefetch, prefetch_row

IDF_UNIT = 1 / 2048
SLOT = np.dtype([("key", np.uint64), ("row", np.uint32), ("length", np.uint16), ("idf", np.uint16)])
# A term's weights for one label. `name` is its share of the label's name, over its idf.
CELL = np.dtype([("label", "<u4"), ("plain", "<f4"), ("refined", "<f4"), ("name", "<f4")], align=True)
# A term of one document, with its tf-idf value.
FOUND = np.dtype([("place", np.uint32), ("row", np.uint32), ("length", np.uint32), ("value", np.float32)])


class Index(NamedTuple):
    slots: NDArray[Any]
    cells: NDArray[Any]
    biases: NDArray[np.float32]  # Of the refined prototypes.
    unknown_idf: float


@tight_kernel
def score(
    index: Index,
    places: NDArray[np.int64],
    starts: NDArray[np.int64],
    phrases: NDArray[Any],
    found: NDArray[Any],
    totals: NDArray[Any],
    out: NDArray[np.float32],
) -> None:
    """`found` is scratch, and so are `totals`, a cell for each fitted label."""
    cells = index.cells
    for document in range(len(starts) - 1):
        count, scale = _look_up(index, phrases[starts[document] : starts[document + 1]], found)
        for total in totals:
            total["plain"], total["refined"], total["name"] = 0, 0, 0
        for place in range(count):
            prefetch_row(cells, found[min(place + LOOK_AHEAD, count - 1)]["row"])
            add_cells(totals, cells, found[place]["row"], found[place]["length"], found[place]["value"])
        plain, refined, name = out[0, document], out[1, document], out[2, document]
        for column in range(len(places)):
            label = np.uint64(places[column])
            plain[column] = totals[label]["plain"] * scale
            refined[column] = totals[label]["refined"] * scale + index.biases[label]
            name[column] = min(totals[label]["name"], np.float32(1))


@kernel
def pulls(
    index: Index, phrases: NDArray[Any], label: int, plain: float, refined: float
) -> NDArray[np.float32]:
    """Each of one document's phrases' part in a weighted sum of its two similarities to a label."""
    found, parts = np.empty(len(phrases) + 1, FOUND), np.zeros(len(phrases), np.float32)
    count, scale = _look_up(index, phrases, found)
    for term in found[:count]:
        for cell in index.cells[term["row"] : term["row"] + term["length"]]:
            if cell["label"] == label:
                weight = plain * cell["plain"] + refined * cell["refined"]
                parts[term["place"]] += term["value"] * scale * weight
    return parts


@inline
def _look_up(index: Index, phrases: NDArray[Any], found: NDArray[Any]) -> tuple[int, np.float32]:
    """List the terms that have weights. Returns their count, and what scales the vector to unit length."""
    slots, terms, count, squares = index.slots, 0, 0, np.float32(1e-12)
    for place in range(len(phrases)):
        found[np.uint64(terms)]["place"] = place
        terms += phrases[place]["roles"] & TERM > 0
    for term in found[:terms]:
        prefetch(slots, home(slots, phrases[term["place"]]["key"]))
    for term in found[:terms]:
        place = term["place"]
        slot = slots[find(slots, phrases[place]["key"])]
        prefetch(index.cells, slot["row"])
        # An unknown word adds to a document's length, as the words seen once did in training. Pairs did not.
        is_unknown_word = (slot["key"] == 0) & (phrases[place]["roles"] & WHOLE_WORD > 0)
        idf = np.float32(slot["idf"]) * np.float32(IDF_UNIT) + np.float32(index.unknown_idf) * is_unknown_word
        kept, value = found[np.uint64(count)], damped(phrases[place]["count"]) * idf
        kept["place"], kept["row"], kept["length"], kept["value"] = place, slot["row"], slot["length"], value
        squares += value * value
        count += slot["length"] > 0
    return count, np.float32(1 / math.sqrt(squares))
