"""Recognising a close copy of a document from its MinHash sketch."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from expert_pool.experts.phrases.table import LEVEL_COUNTS
from expert_pool.features.phrases import EXPERT, TAGGED
from expert_pool.kernels.compiler import inline, kernel, signed
from expert_pool.kernels.hash_table import find

BINS = 64
CLOSE = 0.65  # The share of phrases that a copy has in common with its original, at least.
# A phrase in more documents than this, and than this share of them, may be a footer or a template.
BOILERPLATE_DOCUMENTS, BOILERPLATE_SHARE = 10, 0.05
# A first look compares this many bins with every known sketch. A copy has under 9 alike once in 500.
GLANCED_AT, LEAST_ALIKE = 24, 9
_EMPTY = 1 << 62
# Beside each sketch. `reader` is a hash of the only one for whom it holds, or zero for all.
KNOWN = np.dtype([("sequence", np.int64), ("reader", np.int64)])


@kernel
def next_copy(
    starts: NDArray[np.int64],
    phrases: NDArray[Any],
    first: int,
    stops: NDArray[np.bool_],
    readers: NDArray[np.int64],
    sketches: NDArray[np.uint8],
    known: NDArray[Any],
    pool: NDArray[Any],
    documents: int,
    sketch: NDArray[np.uint8],
) -> tuple[int, int, float]:
    """The next document from `first` that is a copy or is marked in `stops`, whose `sketch` is filled in.

    Also returns the closest of `sketches[bin, original]`, the newest of equals, or -1; and how close it is.
    Boilerplate makes no copy, going by the `pool`'s counts in `documents`, unless that is zero.
    """
    least, alike = np.empty(BINS, np.int64), np.empty(len(known), np.uint8)
    for document in range(first, len(starts) - 1):
        own = phrases[starts[document] : starts[document + 1]]
        _sketch(own, least, sketch)
        closest, best, newest, needed = -1, CLOSE, _EMPTY, _glance(sketch, sketches, alike)
        for original in range(len(alike) if needed else 0):
            if alike[original] >= needed and _holds_for(known[original], readers[document]):
                theirs, sequence = sketches[:, original], known[original]["sequence"]
                similarity = _similarity(sketch, theirs)
                if similarity < best or (similarity == best and sequence < newest):
                    continue
                if not (documents and _share_only_boilerplate(sketch, theirs, least, own, pool, documents)):
                    closest, best, newest = original, similarity, sequence
        if closest >= 0 or stops[document]:
            return document, closest, best
    return -1, -1, 0.0


@inline
def _holds_for(known: Any, reader: int) -> bool:
    return (known["sequence"] > 0) & ((known["reader"] == 0) | (known["reader"] == reader))


@inline
def _sketch(phrases: NDArray[Any], least: NDArray[np.int64], sketch: NDArray[np.uint8]) -> None:
    """For each bin of keys, a byte of the least key, or zero. `least` gets that phrase's place.

    Named fields are left out, since every message of a mailing list has the same headers.
    """
    for column in range(BINS):
        least[column] = _EMPTY
    for place in range(len(phrases)):
        key = signed(phrases[place]["key"])
        # The byte and the place ride in the low bits, so that finding the least needs no branch.
        ranked = (key >> 32 & 0x3FFFFFFF) << 32 | (key >> 8 & 0xFF) << 24 | place
        at = np.uint64(key >> 16 & BINS - 1)
        least[at] = min(least[at], ranked | (phrases[place]["roles"] & TAGGED > 0) << 62)
    for column in range(BINS):
        sketch[column] = max(least[column] >> 24 & 0xFF, 1) * (least[column] < _EMPTY)
        least[column] &= 0xFFFFFF


@inline
def _glance(sketch: NDArray[np.uint8], known: NDArray[np.uint8], alike: NDArray[np.uint8]) -> int:
    """Count the first few bins that each known sketch shares. Returns what a copy needs, or 0 if none has."""
    compared, most = 0, np.uint8(0)
    for original in range(len(alike)):
        alike[original] = 0
    for column in range(BINS):
        ours = sketch[column]
        if ours and compared < GLANCED_AT:
            compared += 1
            for original in range(len(alike)):
                alike[original] += known[column, original] == ours
    for original in range(len(alike)):
        most = max(most, alike[original])
    needed = LEAST_ALIKE if compared == GLANCED_AT else math.ceil(CLOSE * compared)
    return needed if most >= needed else 0


@inline
def _similarity(ours: NDArray[np.uint8], theirs: NDArray[np.uint8]) -> float:
    same, filled = 0, 0
    for column in range(BINS):
        same += (ours[column] == theirs[column]) & (ours[column] != 0)
        filled += ours[column] | theirs[column] != 0
    return same / filled


@inline
def _share_only_boilerplate(
    ours: NDArray[np.uint8],
    theirs: NDArray[np.uint8],
    places: NDArray[np.int64],
    phrases: NDArray[Any],
    pool: NDArray[Any],
    documents: int,
) -> bool:
    """Two short notes under one long footer have most phrases in common, but not their rare ones."""
    balance, fewest = 0.0, math.inf
    for column in range(BINS):
        if ours[column]:
            phrase = phrases[places[column]]
            seen = LEVEL_COUNTS[pool[find(pool, phrase["key"])]["level"]]
            rarity = math.log((documents + BOILERPLATE_DOCUMENTS) / (seen + 1)) ** 2
            if ours[column] != theirs[column]:
                balance -= rarity
            elif phrase["roles"] & EXPERT:  # The pool counts no others.
                balance, fewest = balance + rarity, min(fewest, seen)
    return balance <= 0 or fewest > max(BOILERPLATE_DOCUMENTS, BOILERPLATE_SHARE * documents)
