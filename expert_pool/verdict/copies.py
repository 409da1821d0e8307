"""Recognising a close copy of a document from its MinHash sketch."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from expert_pool.compiled import inline, kernel, signed
from expert_pool.pool.table import LEVEL_COUNTS, find
from expert_pool.text.phrases import EXPERT, TAGGED

BINS = 64
CLOSE = 0.65  # The share of phrases that a copy has in common with its original, at least.
# A phrase in more documents than this, and than this share of them, may be a footer or a template.
BOILERPLATE_DOCUMENTS, BOILERPLATE_SHARE = 10, 0.05


@kernel
def sketches(starts: NDArray[np.int64], phrases: NDArray[Any]) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """For each document and bin of keys, a byte of the least key or else zero, and that phrase's place.

    Named fields are left out, since every message of a mailing list has the same headers.
    """
    found = np.zeros((len(starts) - 1, BINS), np.uint8)
    places, least = np.empty((len(starts) - 1, BINS), np.int64), np.empty(BINS, np.int64)
    for document in range(len(starts) - 1):
        for column in range(BINS):
            least[column] = 1 << 62
        for place in range(starts[document], starts[document + 1]):
            key = signed(phrases[place]["key"])
            # A phrase's place rides in the low bits, so that finding the least needs no branch.
            ranked = (key >> 32 & 0x3FFFFFFF) << 32 | place | (phrases[place]["roles"] & TAGGED > 0) << 62
            least[key >> 16 & BINS - 1] = min(least[key >> 16 & BINS - 1], ranked)
        for column in range(BINS):
            if least[column] < 1 << 62:
                place = places[document, column] = least[column] & 0xFFFFFFFF
                found[document, column] = max(signed(phrases[place]["key"]) >> 8 & 0xFF, 1)
    return found, places


@kernel
def originals(
    wanted: NDArray[np.uint8],
    places: NDArray[np.int64],
    phrases: NDArray[Any],
    known: NDArray[np.uint8],
    slots: NDArray[Any],
    documents: int,
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The known sketch that each wanted one is the closest copy of, or -1, and their similarity.

    `slots` is the pool's table, which has counted this many `documents`.
    """
    nearest, similarities, counts = np.full(len(wanted), -1), np.full(len(wanted), CLOSE), np.empty((2, BINS))
    for document in range(len(wanted)):
        is_counted = False
        for candidate in range(len(known)):
            same, filled = np.uint8(0), np.uint8(0)
            for column in range(BINS):
                ours, theirs = wanted[document, column], known[candidate, column]
                same = np.uint8(same + ((ours == theirs) & (ours != 0)))
                filled = np.uint8(filled + (ours | theirs != 0))
            if same and same >= similarities[document] * filled:
                if not is_counted:
                    _count(wanted[document], places[document], phrases, slots, documents, counts)
                    is_counted = True
                if _shares_what_is_rare(wanted[document], known[candidate], counts, documents):
                    nearest[document], similarities[document] = candidate, same / filled
    return nearest, similarities


@inline
def _count(
    sketch: NDArray[np.uint8],
    places: NDArray[np.int64],
    phrases: NDArray[Any],
    slots: NDArray[Any],
    documents: int,
    counts: NDArray[np.float64],
) -> None:
    """Each bin's phrase: its documents, or infinity if the pool does not count it there, and its rarity."""
    for column in range(BINS):
        counts[0, column], counts[1, column] = math.inf, 0
        if sketch[column]:
            phrase = phrases[places[column]]
            seen = LEVEL_COUNTS[slots[find(slots, phrase["key"])]["level"]]
            counts[0, column] = seen if phrase["roles"] & EXPERT else math.inf
            counts[1, column] = math.log((documents + BOILERPLATE_DOCUMENTS) / (seen + 1)) ** 2


@inline
def _shares_what_is_rare(
    ours: NDArray[np.uint8], theirs: NDArray[np.uint8], counts: NDArray[np.float64], documents: int
) -> bool:
    """Two short notes under one long footer have most phrases in common, but not their rare ones."""
    balance, fewest = 0.0, math.inf
    for column in range(BINS):
        if ours[column] != theirs[column]:
            balance -= counts[1, column]
        elif counts[0, column] < math.inf:
            balance, fewest = balance + counts[1, column], min(fewest, counts[0, column])
    return balance > 0 and fewest <= max(BOILERPLATE_DOCUMENTS, BOILERPLATE_SHARE * documents)
